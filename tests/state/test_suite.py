import pytest

from evaluator.checks.state.parameters import number_parameters
from evaluator.errors import BadSuite
from evaluator.suite import read_suite


@pytest.fixture
def read(tmp_path):
    def read(check, case="name: a", top=""):
        (tmp_path / "rows.csv").write_text("Order ID\nA1' --\n")
        (tmp_path / "crewgate.yaml").write_text(
            f"{top}\ncases:\n- {case}\n  expect:\n  - {check}\n"
        )
        return read_suite(tmp_path / "crewgate.yaml")

    return read


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("{equals: 1}", "exactly one of"),
        ("{file: a, http: 'http://a'}", "exactly one of"),
        ("{sqlite: a}", "give a `query` or `unchanged: true`"),
        ("{sqlite: a, unchanged: true, equals: 1}", "`equals` needs a `query`"),
        ("{sqlite: a, query: SELECT 1, except: [t]}", "`except` goes with `unchanged`"),
        ("{file: a, status: 200}", "`status` goes with `http`"),
        ("{file: /tmp/a}", "trials would share that path"),
        ("{http: example}", "start the URL with"),
        ("{http: 'http://a:port/', with: {port: 1}}", "after its host"),
        ("{sqlite: a, query: 'SELECT :id'}", "give its value under `with`"),
        ("{sqlite: a, query: \"SELECT ':id'\", with: {id: 1}}", "outside quotes"),
        ("{command: {a: b}}", "a line of text, or a list of words"),
        ("{sqlite: a, query: SELECT count(*) FROM t}", "returns a row whatever the data"),
        ("{sqllite: a}", "Did you mean `sqlite`?"),
    ],
)
def test_a_mistaken_check_is_one_mistake_with_its_remedy(read, check, message):
    with pytest.raises(BadSuite) as bad:
        read(f"state: {check}")
    (mistake,) = bad.value.mistakes
    assert (mistake.line, message in mistake.message) == (5, True), mistake


@pytest.mark.parametrize(
    "check",
    [
        "state: {sqlite: a, query: \"SELECT '{order_id}'\"}",
        "state: {sqlite: a, query: '{order_id}'}",
        "state: {command: 'grep {order_id} log'}",
        "state: {command: [grep, '{order_id}']}",
        "never: {state: {http: 'http://a/{order_id}'}}",
    ],
)
def test_a_cell_is_never_written_into_sql_a_url_or_a_command(read, check):
    with pytest.raises(BadSuite, match=r'add `with: \{order_id: "\{order_id\}"\}`'):
        read(check, "dataset: rows.csv")


def test_a_cell_becomes_a_parameter_and_other_braces_stay(read):
    check = "state: {command: 'echo ${order_id} {{x}}', with: {order_id: '{order_id}'}}"
    state = read(check, "dataset: rows.csv").cases[0].expect[0].check
    assert (state.command, state.parameters) == ("echo ${order_id} {x}", {"order_id": "A1' --"})


def test_only_real_parameters_are_numbered_for_postgresql():
    kept = "':a', E'\\':a', \":a\", $$:a$$, $q$ :a $q$, x::a, y[1:a], /* :a */ -- :a\n"
    assert number_parameters(f"{kept}:a::int, :b, :a", ["a", "b"]) == f"{kept}$1::int, $2, $1"


@pytest.mark.parametrize(
    ("service", "message"),
    [
        ("{}", "give an `image` to start"),
        ("{image: a, seed: absent.sql}", "there is no file absent.sql"),
        ("{server: 'postgresql://me:hunter22@db/'}", "give the name of a variable"),
        ("{server: CREWGATE_GITHUB_TOKEN}", "give the name of a variable"),
    ],
)
def test_a_mistaken_service(read, service, message):
    with pytest.raises(BadSuite, match=message) as bad:
        read("state: {file: a}", top=f"services: {{postgres: {{DB: {service}}}}}")
    assert "hunter22" not in str(bad.value)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("state: {postgres: DB, unchanged: true}", "`services.postgres` has no `DB`"),
        ("{state: {file: a}, turn: 1}", "read once, after the last turn"),
    ],
)
def test_a_check_that_could_never_be_read_is_refused(read, check, message):
    try:
        suite = read(check, "name: a\n  turns: [Hi]", top="conversation: text")
        said = suite.settings.services.why_unreadable(suite.cases[0].expect[0])
    except BadSuite as bad:
        said = str(bad)
    assert message in said

import pytest
import yaml
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.project.frameworks import CREWAI
from evaluator.suite import SCHEMA_URL, read_suite
from tests.support.projects import OBJECT, SHAPES, with_parts, write
from tests.support.starter import case, suite

WORKFLOW = ".github/workflows/crewgate.yml"
NIGHTLY = ".github/workflows/crewgate-nightly.yml"


def step(folder, workflow=WORKFLOW):
    return yaml.safe_load((folder / workflow).read_text())["jobs"]["crewgate"]["steps"][-1]


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gets_a_suite_that_validates(init, tmp_path, name):
    init(SHAPES[name].files)
    assert read_suite(tmp_path).settings.crew == SHAPES[name].entry
    assert SCHEMA_URL in (tmp_path / "crewgate.yaml").read_text().splitlines()[0]
    assert "Warning" not in CliRunner().invoke(crewgate, ["validate"]).output


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("CrewBase class", {"inputs": {"topic": "bees"}}),
        ("flow", {"inputs": {"topic": "bees"}}),
        ("JSONC", {"inputs": {"length": "a line", "topic": "bees"}}),
        ("script that kicks off on import", {"inputs": {"topic": "bees"}}),
        ("wrapper class", {"inputs": {"topic": "TODO a real topic"}}),
        ("function of a model", {"inputs": {"topic": "TODO a real topic"}}),
        ("lone agent", {"inputs": {"message": "TODO a real message"}}),
        ("with side effects before the kickoff", {"inputs": {"animal": "TODO a real animal"}}),
        ("script that asks", {"answers": ["TODO"]}),
        ("script with a command line", {"args": ["--topic", "TODO <topic>"]}),
    ],
)
def test_the_case_has_what_the_entry_point_needs(init, tmp_path, name, given):
    result = init(SHAPES[name].files)
    assert {k: v for k, v in case(tmp_path).items() if k not in ("name", "expect")} == given
    assert ("Replace each TODO" in result.stderr) == ("TODO" in str(given))


def test_checks_are_drawn_from_the_agents_and_tasks(init, tmp_path):
    source = """
        from crewai import Agent, Crew, Task
        from crewai.tools import tool
        from pydantic import BaseModel
        class Note(BaseModel):
            title: str
        @tool("Look up")
        def look(): ...
        lead = Agent(role="研究员", allow_delegation=True, tools=[look])
        editor = Agent(role="Editor: chief")
        first = Task(description="Study {topic}", agent=lead, human_input=True)
        aside = Task(description="Muse", agent=Agent(role="Poet"), async_execution=True)
        last = Task(description="Edit", agent=editor, output_pydantic=Note)
        crew = Crew(agents=[lead, editor], tasks=[first, aside, last])
        if __name__ == "__main__":
            crew.kickoff({"topic": "bees:\\n  # 007\\nwasps"})
    """
    init({"crew.py": source})
    assert case(tmp_path)["answers"] == [""]
    assert case(tmp_path)["expect"][:5] == [
        {"route": ["研究员", "Editor: chief"]},
        {"receives": {"agent": "研究员", "text": "bees:\n  # 007\nwasps"}},
        {"clean_handoffs": True},
        {"result": {"path": "title", "matches": r"\S"}},
        {"clean_tools": True},
    ]
    text = (tmp_path / "crewgate.yaml").read_text()
    assert "# - calls: Look up" in text
    (tmp_path / "crewgate.yaml").write_text(
        text.replace("# - ", "- ").replace("# tools", "tools").replace("#   Look", "  Look")
    )
    assert len(read_suite(tmp_path).cases[0].expect) == len(case(tmp_path)["expect"]) > 5
    assert list(read_suite(tmp_path).settings.tools) == ["Look up"]


def test_a_manager_is_expected_to_delegate_and_no_order_is_assumed(init, tmp_path):
    init({"crew.py": OBJECT.replace("tasks=", 'process="hierarchical", tasks=')})
    assert case(tmp_path)["expect"][0] == {"delegates": {"from": "Crew Manager"}}


def test_settings_are_carried_over_and_secrets_only_named(init, tmp_path):
    secrets = {
        "OPENAI_API_KEY": "first-secret",
        "SERPER_API_KEY": "second-secret",
        "DATABASE": "postgres://me:third-secret@db/x",
        "WEATHER": "9f8e7d6c5b4a39281706f5e4",
        "GITHUB_TOKEN": "fifth-secret",
        "HEADER": "Bearer ${SERPER_API_KEY}",
    }
    settings = {"MODEL": "gpt-4o-2024-08-06", "REGION": "no", "LEVEL": "1.10"}
    routes = {"OPENAI_BASE_URL": "https://models.example/v1", "BASE_URL": "https://models.example"}
    dotenv = "\n".join(f"{k}={v}" for k, v in {**secrets, **settings, **routes}.items())
    result = init({"crew.py": OBJECT, ".env": "\ufeff" + dotenv})

    passed = dict.fromkeys(secrets.keys() - {"OPENAI_API_KEY"})
    assert read_suite(tmp_path).settings.env == settings | passed
    names = {name: name.replace("GITHUB", "CREW_GITHUB") for name in secrets}
    assert step(tmp_path)["env"] == {
        **{name: f"${{{{ secrets.{stored} }}}}" for name, stored in names.items()},
        "OPENAI_BASE_URL": "https://models.example/v1",
    }
    assert all(f"gh secret set {name}\n" in result.stderr for name in names.values())
    written = result.output + str([v for k, v in tree(tmp_path).items() if k.name != ".env"])
    assert not any(value in written for value in secrets.values())


@pytest.mark.parametrize(
    ("dotenv", "asked"),
    [("", True), ("OPENAI_API_KEY=a-secret", False), ("OPENAI_BASE_URL=http://localhost", False)],
)
def test_a_missing_model_key_is_asked_for_before_the_first_run(init, dotenv, asked):
    result = init({"crew.py": OBJECT, ".env": dotenv})
    assert ("Set OPENAI_API_KEY in your shell" in result.stderr) == asked


def test_a_secret_in_the_code_is_not_copied(init, tmp_path):
    source = OBJECT.replace("{topic}", "{api_key}") + 'crew.kickoff({"api_key": "hunter2hunter2"})'
    init({"main.py": source})
    assert case(tmp_path)["inputs"] == {"api_key": "TODO a real api key"}


def test_a_key_with_no_value_is_offered_but_does_not_stop_the_first_run(init, tmp_path):
    result = init({"crew.py": "from crewai_tools import SerperDevTool\nSerperDevTool()" + OBJECT})
    assert not read_suite(tmp_path).settings.env
    assert "SERPER_API_KEY" in step(tmp_path)["env"]
    assert "The crew reads SERPER_API_KEY" in result.stderr


@pytest.mark.parametrize(
    ("llm", "key", "crew_holds_it"),
    [
        ('"anthropic/claude-sonnet-4-5"', "ANTHROPIC_API_KEY", False),
        ('LLM(model="gpt-4o", base_url="https://models.example")', "OPENAI_API_KEY", True),
        ('"azure_openai/mine"', "AZURE_API_KEY", False),
        ('"huggingface/meta-llama/Llama-3.1-8B"', "HF_TOKEN", True),
        ('"bedrock/amazon.nova-pro-v1:0"', "AWS_SECRET_ACCESS_KEY", False),
        ('LLM("groq/llama", base_url="https://api.groq.com/openai/v1")', "GROQ_API_KEY", False),
    ],
)
def test_only_a_crew_that_goes_round_the_gateway_holds_its_key(
    init, tmp_path, llm, key, crew_holds_it
):
    init({"crew.py": OBJECT.replace("goal=", f"llm={llm}, goal="), ".env": f"{key}=a-secret"})
    assert (key in read_suite(tmp_path).settings.env) == crew_holds_it
    assert step(tmp_path)["env"].keys() - {"AWS_ACCESS_KEY_ID"} == {key}


def test_a_model_key_that_the_code_reads_goes_to_the_gateway(init, tmp_path):
    init({"crew.py": 'import os\nos.environ["ANTHROPIC_API_KEY"]' + OBJECT})
    assert "ANTHROPIC_API_KEY" in step(tmp_path)["env"]
    assert not read_suite(tmp_path).settings.env


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ('model_config = SettingsConfigDict(env_prefix="app_")', "APP_HOST, APP_LOGIN"),
        ('model_config = {"env_prefix": "app_", "case_sensitive": True}', "app_host, app_login"),
        ('class Config: env_prefix = "APP_"', "APP_HOST, APP_LOGIN"),
    ],
)
def test_variables_that_a_settings_class_declares_are_found(init, config, names):
    settings = f"""
        from pydantic_settings import BaseSettings
        class Base(BaseSettings):
            {config}
        class Settings(Base):
            host: str
            port: int = 80
            kind: ClassVar[str]
            login: SecretStr | None = None
            url: str = Field(..., validation_alias=AliasChoices("DB_URL", "DB"))
            search: str = Field("", alias="SEARCH_KEY")
        class Note(BaseModel):
            title: str
    """
    said = init({"crew.py": "import settings" + OBJECT, "settings.py": settings}).stderr
    assert f"The crew reads {names}, DB_URL and SEARCH_KEY." in said


def test_inputs_start_as_the_widgets_of_a_page_do(init, tmp_path):
    source = """
        import streamlit as st
        def answer(topic, tone, years, brief, phrase):
            st.write(assemble().kickoff())
        tone = st.sidebar.selectbox("Tone", ["dry", "warm"], index=1)
        years = st.number_input("Years", value=0)
        phrase = st.text_input("Phrase", "open sesame", type="password")
        if st.button("Go"):
            answer(st.text_input("Topic", ""), tone, years, st.checkbox("Brief"), phrase)
    """
    said = init(with_parts(source), "--crew", "main.py:answer").stderr
    assert "main.py:answer is part of a web page" in said
    assert "name `parts.py:assemble` under `crew`" in said
    assert case(tmp_path)["inputs"] == {
        "topic": "TODO a real topic",
        "tone": "warm",
        "years": 0,
        "brief": False,
        "phrase": "TODO a real phrase",
    }


def test_what_would_stop_the_first_build_is_said_at_once(init):
    files = {"pyproject.toml": '[project]\ndependencies = ["crewai"]', "poetry.lock": "a = 1"}
    result = init({"crew.py": OBJECT, **files})
    assert "Wrote crewgate.yaml" in result.stderr
    assert "broken under its own lock" in result.stderr
    assert "web page" not in result.stderr


@pytest.mark.parametrize(("pin", "release"), [("==0.86.0", "0.86"), (">=0.22.5,<0.31", "0.30")])
def test_too_old_a_crewai_gets_the_line_that_runs_it(init, tmp_path, pin, release):
    result = init({"crew.py": OBJECT, "requirements.txt": f"crewai{pin}"})
    assert f"supports {CREWAI.oldest} and later" in result.stderr
    written = yaml.safe_load((tmp_path / "crewgate.yaml").read_text())
    assert written["sandbox"] == {"written_for_crewai": release}


def test_nothing_is_overwritten(init, tmp_path):
    init({"crew.py": OBJECT, WORKFLOW: "mine"})
    write(tmp_path, {"other.py": OBJECT})
    before = tree(tmp_path)
    assert init({}).stderr.count("Kept") == 3
    assert tree(tmp_path) == before
    assert (tmp_path / WORKFLOW).read_text() == "mine"


def test_a_workflow_that_already_runs_the_night_gets_no_second_one(init, tmp_path):
    init({"crew.py": OBJECT, WORKFLOW: "on:\n  pull_request:\n  schedule:\n    - cron: 1 1 * * *"})
    assert not (tmp_path / NIGHTLY).exists()


def test_a_suite_called_nightly_does_not_take_another_suites_night(init, tmp_path):
    init({"crew.py": OBJECT})
    init({}, "--config", "nightly.yaml")
    files = list((tmp_path / WORKFLOW).parent.iterdir())
    assert len({yaml.safe_load(file.read_text())["name"] for file in files}) == 4
    night = (tmp_path / NIGHTLY).with_stem("crewgate-nightly-suite-nightly")
    assert "config: nightly.yaml" in night.read_text()


def test_a_dry_run_prints_what_would_be_written(init, tmp_path):
    printed = init({"crew.py": OBJECT}, "--dry-run").stdout
    assert {path.name for path in tree(tmp_path)} == {"crew.py", "HEAD"}
    init({})
    files = [(tmp_path / name).read_text() for name in ("crewgate.yaml", WORKFLOW, NIGHTLY)]
    assert list(yaml.safe_load_all(printed)) == [yaml.safe_load(text) for text in files]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--trials 5", "Give --trials only with --observe"),
        ("--observe --dry-run", "not both"),
        ("--crew other.py:crew", "--crew is for a new suite"),
    ],
)
def test_a_flag_that_would_not_be_honoured_is_refused(init, flags, said):
    init({"crew.py": OBJECT})
    assert said in init({"other.py": OBJECT}, *flags.split(), exit_code=2).stderr


def test_each_suite_of_a_monorepo_gets_its_own_workflow(init, tmp_path):
    files = {"a/crew.py": OBJECT, "b/crew.py": OBJECT}
    assert "a/crew.py:crew" in init(files, exit_code=2).stderr
    init({}, "--crew", "a/crew.py:crew")
    init({}, "--config", "b")
    assert "with" not in step(tmp_path)
    assert suite(tmp_path / "b")["crew"] == "crew.py:crew"
    other = step(tmp_path, ".github/workflows/crewgate-b.yml")
    assert other["with"] == {"config": "b/crewgate.yaml"}


def test_observing_waits_for_real_inputs_but_the_suite_is_written(init, tmp_path):
    files = with_parts("def answer(topic):\n    return assemble().kickoff()")
    assert "still has a TODO" in init(files, "--observe", exit_code=2).stderr
    assert [path.name for path in tmp_path.glob("*.yaml")] == ["crewgate.yaml"]


def test_an_example_input_is_not_taken_from_another_classs_call(init, tmp_path):
    desks = """
        class Mail:
            def run(self, job): return assemble(job).kickoff()

        class Notes:
            def run(self, job): return assemble(job).kickoff()

        def main():
            Mail().run("Check my inbox")
            Notes().run("Write a note")
    """
    init(with_parts(desks), "--crew", "main.py:Notes.run")
    assert case(tmp_path)["inputs"] == {"job": "Write a note"}

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import Dependencies, find_dependencies, poetry, requirements
from evaluator.suite.sandbox import SandboxSettings
from tests.support.sandboxes import library, pyproject, write

CLEAN = "# café\nalpha==1.0\nbeta[x]>=2\n"


def find(root, files, **chosen):
    return find_dependencies(write(root, files), SandboxSettings(**chosen), suite_dir=root)


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n  alpha==1.0 \t # 注释\n\n\xa0beta[x]>=2 \\\n",
    ],
)
def test_requirements_read_the_same_however_they_were_saved(root, saved):
    assert find(root, {"requirements.txt": saved}).requirements == ["alpha==1.0", "beta[x]>=2"]


def test_includes_constraints_and_paths_are_flattened(root):
    shared = library(root.parent / "shared", "gamma")
    text = "-r deps/base.txt\n-c deps/pins.txt\n-e ../shared\n-f ./vendor\n--no-index\n"
    text += "git+https://example.test/a.git#egg=a\nb @ https://example.test/b.whl"
    files = {"deps/base.txt": "alpha \\\n --hash=sha256:0", "deps/pins.txt": "beta<2"}
    found = find(root, files | {"requirements.txt": text})
    assert found.requirements == ["alpha --hash=sha256:0", *text.split("\n")[-3:]]
    assert (found.constraints, found.declared) == (["beta<2"], ["gamma"])
    assert ([each.path for each in found.local], found.find_links) == ([shared], [root / "vendor"])


def test_a_path_in_a_nested_file_starts_from_the_project_as_it_does_for_pip(root):
    shared = library(root / "libs/shared")
    files = {"requirements.txt": "-r deps/base.txt", "deps/base.txt": "-e ./libs/shared"}
    assert [each.path for each in find(root, files).local] == [shared]


def test_pre_releases_are_allowed_in_the_way_that_uv_heeds(root):
    found = find(root, {"requirements.txt": "--pre\nalpha"})
    assert (found.requirements, found.uv["prerelease"]) == (["alpha"], "allow")


@pytest.mark.parametrize(("main", "named"), [((), ()), (("unused",), ("requirements.txt",))])
def test_a_group_is_added_to_a_requirements_file(root, main, named):
    files = {"pyproject.toml": pyproject(*main, more='[dependency-groups]\nevals = ["beta"]')}
    found = find(root, files | {"requirements.txt": "alpha"}, groups="evals", requirements=named)
    assert (found.requirements, found.declared) == (["alpha"], ["beta"])


def test_only_the_outermost_project_overrides_versions(root):
    library(root / "shared", "alpha", more='[tool.uv]\noverride-dependencies = ["alpha==1"]')
    more = '[tool.uv]\nexclude-dependencies = ["beta"]\nsources.shared = {path = "shared"}'
    found = find(root, {"pyproject.toml": pyproject("shared", more=more)})
    assert (found.declared, found.uv) == (["alpha"], {"exclude-dependencies": ["beta"]})


def test_a_source_for_one_extra_applies_only_with_it(root):
    more = 'optional-dependencies = {cpu = ["alpha"], gpu = ["alpha"]}\n[tool.uv.sources]\n'
    more += 'alpha = [{index = "small", extra = "cpu"}, {index = "big", extra = "gpu"}]'
    files = {"pyproject.toml": pyproject("alpha", more=more)}
    assert "sources" not in find(root, files).uv
    assert find(root, files, extras="cpu").uv["sources"] == {"alpha": [{"index": "small"}]}


def test_poetrys_table_says_where_a_standard_dependency_comes_from(root):
    shared = library(root / "shared")
    more = """
[tool.poetry.dependencies]
shared = {path = "shared"}
alpha = {git = "https://example.test/a.git", tag = "v1"}
beta = {source = "ours"}
[[tool.poetry.source]]
name = "Ours"
url = "https://example.test/simple"
priority = "explicit"
"""
    found = find(root, {"pyproject.toml": pyproject("shared>=1", "alpha>=1", "beta", more=more)})
    assert [each.path for each in found.local] == [shared]
    assert found.declared == ["alpha @ git+https://example.test/a.git@v1", "beta"]
    assert found.uv["sources"] == {"beta": [{"index": "Ours"}]}
    assert found.uv["index"][0]["explicit"]


def test_poetrys_extras_and_groups_keep_their_constraints(root):
    text = """
[tool.poetry]
dependencies = {Al_pha = {version = "^1", optional = true}}
extras = {more = ["al-pha"]}
group = {base.dependencies = {beta = "2"}, evals.include-groups = ["base"]}
"""
    found = find(root, {"pyproject.toml": text}, extras="more", groups="evals")
    assert found.declared == ["al-pha<2,>=1", "beta==2"]


def test_a_cycle_of_groups_is_refused(root):
    more = '[dependency-groups]\na = [{include-group = "b"}]\nb = [{include-group = "A"}]'
    with pytest.raises(CannotEvaluate, match=r"Cyclic dependency group .* a -> b, b -> a"):
        find(root, {"pyproject.toml": pyproject(more=more)}, groups="a")


def test_the_project_itself_is_never_installed(root):
    files = {"requirements.txt": "-e .[x]"}
    files["pyproject.toml"] = pyproject(more='optional-dependencies.x = ["alpha"]')
    found = find(root, files)
    assert (found.declared, found.local) == (["alpha"], [])


def test_an_empty_pyproject_and_lock_give_way_to_requirements(root):
    found = find(root, {"pyproject.toml": pyproject(), "uv.lock": "", "requirements.txt": "alpha"})
    assert (found.origin, found.requirements, found.locked) == (
        "requirements.txt",
        ["alpha"],
        False,
    )


def test_extras_and_groups_are_installed_only_when_chosen(root):
    more = 'optional-dependencies = {all = ["crew[pdf]"], pdf = ["beta"]}\n[dependency-groups]\n'
    more += 'dev = ["delta"]\nevals = [{include-group = "base"}]\nbase = ["gamma"]'
    files = {"pyproject.toml": pyproject("alpha", more=more).encode("utf-16")}
    assert find(root, files).declared == ["alpha"]
    assert {*find(root, files, extras="all", groups="evals").declared} == {"alpha", "beta", "gamma"}
    with pytest.raises(CannotEvaluate, match=r"no group `eval`. Did you mean `evals`"):
        find(root, files, groups="eval")


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "CrewAI[tools]==0.32.0 --hash=sha256:0"},
        {"requirements.txt": "crewai\n-c pins.txt", "pins.txt": "crewai>=0.1,<0.100"},
        {"pyproject.toml": '[tool.poetry.dependencies]\ncrewai = "^0.86.0"'},
    ],
)
def test_a_pin_of_too_old_a_crewai_is_refused_before_any_build(root, files):
    with pytest.raises(CannotEvaluate, match=r"asks for `crewai.*supports 0\.100 and later"):
        find(root, files)


@pytest.mark.parametrize(
    "line",
    [
        *("crewai==0.102.0", "crewai==0.*", "crewai~=0.100", "crewai>=0.15,<1", "crewai!=0.203"),
        *("crewai-tools==0.36.0", "crewai==0.1 ; os_name == 'nt'", "crewai==${VERSION}"),
    ],
)
def test_a_pin_that_may_give_a_supported_crewai_is_let_through(root, line):
    assert find(root, {"requirements.txt": line}).requirements == [line]


def test_with_no_file_only_well_known_imports_are_installed(root):
    code = "import os, yaml as y\nfrom crewai_tools import X\nimport reqeusts, markdown\ndef (:"
    found = find(root, {"main.py": code, "markdown.py": "", "a.yaml": "llm: gemini/flash"})
    assert found.requirements == ["crewai[google-genai,tools]", "pyyaml"]


@pytest.mark.parametrize(
    ("constraint", "standard"),
    [
        ("^1.2.3", ">=1.2.3,<2.0.0"),
        ("^0.2.3", ">=0.2.3,<0.3.0"),
        ("^0.0", ">=0.0,<0.1"),
        ("~1.2.3", ">=1.2.3,<1.3.0"),
        ("~1", ">=1,<2"),
        ("~=1.2", ">=1.2,<2.0"),
        ("1.2.*", "==1.2.*"),
        (">= 3.10 <=3.13", ">=3.10,<=3.13"),
        ("*", ""),
        ("1.2", "==1.2"),
        ("^1.4 || ^2.0", ">=1.4,<3.0"),
        ("^1.4 || ^3.1", ">=1.4,<4.0,!=2.*"),
        ("~3.10 || ~3.12", ">=3.10,<3.13,!=3.11.*"),
        (">=1, !=1.5, <2", ">=1,<2,!=1.5"),
        ("!=1.5.*", "!=1.5.*"),
    ],
)
def test_poetry_constraints_become_standard_ones(constraint, standard):
    assert poetry.specifier(constraint) == standard


@pytest.mark.parametrize(
    ("required", "pinned", "chosen", "preferred"),
    [
        (">=3.10,<3.14", "", None, "3.12"),
        (">=3.10.0,<3.12", "", None, "3.11"),
        (">=3.13", "3.11", None, "3.13"),
        (">=3.10", "# 3.13 is too new\n3.10.4\n", None, "3.10"),
        (">=3.12", "3.12", "3.10", "3.10"),
    ],
)
def test_python_is_the_one_that_the_project_asks_for(root, required, pinned, chosen, preferred):
    files = {"pyproject.toml": pyproject("a", more=f'requires-python = "{required}"')}
    assert (
        find(root, files | {".python-version": pinned}, python_version=chosen).python.preferred
        == preferred
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"requirements.txt": "alpha\npip install crewai"}, r"requirements.txt:2: .* not a req"),
        ({"requirements.txt": "numpy=1.26=py311"}, r"requirements.txt:1: .* not a requirement"),
        ({"requirements.txt": "-r requirements.txt"}, "includes itself"),
        ({"requirements.txt": "-r gone.txt"}, "Cannot read .*gone.txt"),
        ({"requirements.txt": "-r .env", ".env": "A=b"}, "not a requirements file"),
        ({"requirements.txt": "a @ file:///croot/a/work"}, ":1 depends on /croot/a/work"),
        ({"requirements.txt": "--user"}, "not an option"),
        ({"requirements.txt": b"#" * 20_000_001}, "over 20 MB"),
        ({"pyproject.toml": "[project"}, "not valid TOML"),
        ({"pyproject.toml": "# é".encode("cp1252")}, "Save it as UTF-8"),
        ({"pyproject.toml": "project = 1"}, "wrong kind"),
        ({"pyproject.toml": '[project]\ndependencies = "crewai"'}, "must be a list"),
        ({"pyproject.toml": pyproject(more='requires-python = "<3.10"')}, "runs on 3.10 to 3.13"),
        ({"pyproject.toml": pyproject("a"), "uv.lock": "<<<<<<< HEAD"}, "Lock the project again"),
        ({"pyproject.toml": pyproject("a"), "uv.lock": "version = 1"}, "broken under its own lock"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(root, files, message):
    with pytest.raises(CannotEvaluate, match=message):
        find(root, files)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"a1.=;[]@#/\\ \n\0é", "-r", "-e", "-f", "--hash", "file:"])))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    home = tmp_path_factory.getbasetemp() / "absent"
    found = Dependencies(home=home)
    with contextlib.suppress(CannotEvaluate):
        requirements.add_text(found, "".join(pieces), home / "requirements.txt")
    assert not any(line.startswith((".", "/", "file:", "-r")) for line in found.requirements)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"python_version": "3.9"}, "runs on Python 3.10"),
        ({"system_packages": ["git; reboot"]}, "not a Debian package"),
        ({"system_packages": ["-oAPT::x=y"]}, "not a Debian package"),
        ({"packages": ["--pre"]}, "not a requirement"),
        ({"image": "a", "packages": ["b"]}, "`packages` would have no effect"),
        ({"context": "."}, "there is none"),
    ],
)
def test_settings_that_cannot_work_are_refused(section, message):
    with pytest.raises(ValidationError, match=message):
        SandboxSettings.model_validate(section)

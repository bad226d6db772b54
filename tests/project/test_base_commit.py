"""Getting the base commit from real git repositories, shallow ones included."""

import json
import sys
import venv

import pytest
import yaml

from evaluator.errors import CannotEvaluate
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.plan.control import plan_control
from evaluator.project.base_commit import BaseReference
from tests.support.git import commit, git, shallow_clone

CASES = [{"name": name, "expect": [{"output": {"contains": "x"}}]} for name in "ab"]


def suite(cases=CASES):
    return yaml.safe_dump({"crew": "crew.py:crew", "cases": cases})


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    commit(folder, {"app/crew.py": "def crew(): return 1", "app/crewgate.yaml": suite()})
    return folder


def control(checkout, tmp_path, base, **options):
    plan = make_plan(RunOptions(config=checkout / "app/crewgate.yaml", **options), {})
    (tmp_path / "base").mkdir()
    return plan_control(plan, base, tmp_path / "base")


def test_a_shallow_checkout_fetches_the_parent_of_the_merge_commit(origin, tmp_path):
    stale = git(origin, "rev-parse", "HEAD")
    git(origin, "switch", "-qc", "edit")
    edited = [CASES[0], CASES[1] | {"inputs": {"new": 1}}]
    head = commit(origin, {"app/crewgate.yaml": suite(edited), "app/added.py": ""})
    git(origin, "switch", "-q", "main")
    base = commit(origin, {"app/crew.py": "def crew(): return 2"})
    git(origin, "switch", "-qc", "merge")
    git(origin, "merge", "-q", "--no-edit", "edit")
    checkout = shallow_clone(origin, tmp_path / "checkout", "merge")
    (checkout / "app/downloaded.csv").write_text("data")
    before = git(checkout, "status", "--porcelain"), git(checkout, "rev-parse", "HEAD")

    found = control(checkout, tmp_path, BaseReference(ref=stale, head=head))

    root = found.plan.project.root
    assert (found.commit, list(found.twins)) == (base, [0])
    assert (root / "crew.py").read_text().endswith("2")
    assert [(root / name).exists() for name in ("added.py", "downloaded.csv")] == [False, True]
    assert (git(checkout, "status", "--porcelain"), git(checkout, "rev-parse", "HEAD")) == before


@pytest.mark.parametrize(
    ("edited", "options", "said"),
    [
        (".github/workflows/crewgate.yml", {}, "would run under that edit too"),
        (".gitlab-ci.yml", {}, "would run under that edit too"),
        ("app/requirements.txt", {"python": sys.executable}, "both would run in one environment"),
    ],
)
def test_a_change_that_the_control_would_share_gets_none(origin, tmp_path, edited, options, said):
    commit(origin, {edited: "# edited"})
    with pytest.raises(CannotEvaluate, match=said):
        control(origin, tmp_path, BaseReference(ref="HEAD~"), **options)


@pytest.mark.parametrize("ref", ["f" * 40, "--upload-pack=touch made"])
def test_a_commit_that_cannot_be_fetched_is_explained(origin, tmp_path, ref):
    checkout = shallow_clone(origin, tmp_path / "checkout", "main")
    with pytest.raises(CannotEvaluate, match="`git fetch` failed"):
        control(checkout, tmp_path, BaseReference(ref=ref))
    assert not list(tmp_path.rglob("made"))


def test_a_base_commit_that_already_holds_the_change_is_no_control(origin, tmp_path):
    with pytest.raises(CannotEvaluate, match="No file that git tracks differs"):
        control(origin, tmp_path, BaseReference(ref="main"))


def test_a_change_of_judge_gets_no_control(origin, tmp_path):
    commit(origin, {"app/crewgate.yaml": suite() + "judge: {model: openai/gpt-4o}"})
    with pytest.raises(CannotEvaluate, match="the new judge would grade both"):
        control(origin, tmp_path, BaseReference(ref="HEAD~"))


@pytest.mark.parametrize("is_editable", [True, False])
def test_a_package_installed_from_the_checkout_would_be_shared(origin, tmp_path, is_editable):
    venv.create(tmp_path / "env", symlinks=True)
    site = next((tmp_path / "env").glob("lib/*/site-packages"))
    for name in ("app", "lib"):
        if is_editable:
            (site / f"{name}.pth").write_text(str(origin / name))
        else:
            (info := site / f"{name}-1.dist-info").mkdir()
            (info / "direct_url.json").write_text(json.dumps({"url": (origin / name).as_uri()}))
    base, python = BaseReference(ref="HEAD~"), str(tmp_path / "env")

    commit(origin, {"lib/prompt.txt": "Edited"})
    with pytest.raises(CannotEvaluate, match=r"edits lib/prompt\.txt, and with `python`"):
        control(origin, tmp_path, base, python=python)

    commit(origin, {"app/crew.py": "def crew(): return 2"})
    assert len(control(origin, tmp_path / "env", base, python=python).twins) == 2

import asyncio
import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.sandbox import environments
from evaluator.sandbox.failure import BuildFacts, build_failure
from tests.support.sandboxes import ask, library, probing, pyproject, sandbox, wheel, write

pytestmark = pytest.mark.usefixtures("probe_as_worker")
slow = pytest.mark.slow


@pytest.fixture
def local(root, wheels):
    return lambda at=root, **more: sandbox(at, sandbox="local", wheels=wheels, **more)


def uv_lock(folder, wheels):
    """At the oldest versions, which a fresh resolution would not choose."""
    flags = ["--no-index", f"--find-links={wheels}", "--resolution=lowest", "-p", sys.executable]
    subprocess.run([find_uv_bin(), "lock", "-q", *flags], cwd=folder, check=True)


def test_the_worker_gets_a_copy_of_the_project_and_no_secret(root):
    write(root, {"data/a.txt": "a", ".env": "KEY=1"})
    (root / "link").symlink_to(root / "data/a.txt")
    box = sandbox(root, python=sys.executable, environ={"OPENAI_API_KEY": "k", "GITHUB_TOKEN": "t"})
    question = "sys.prefix, list(os.environ), sorted(os.listdir(sys.argv[1])), sys.argv[1], "
    question += "open(sys.argv[1] + '/link', 'w').write('changed')"
    prefix, variables, files, copy, _ = ask(box, question)
    assert prefix == sys.prefix
    assert {name for name in variables if "CA" not in name and "CERT" not in name} <= {
        *("PATH", "HOME", "TMPDIR", "LANG", "PYTHONHASHSEED", "__CF_USER_TEXT_ENCODING")
    }
    assert files == ["data", "link"]
    assert (root / "data/a.txt").read_text() == "a"
    assert not Path(copy).exists()


def test_a_dead_worker_is_explained(root):
    async def scenario():
        async with probing(sandbox(root, python=sys.executable)) as probe:
            await probe("1 / 0")
            return await probe.connection.explain_exit()

    explanation = asyncio.run(scenario())
    assert explanation.startswith("The worker exited with code 1.")
    assert explanation.endswith("ZeroDivisionError: division by zero")


def test_nothing_is_left_running(root):
    child = ask(sandbox(root, python=sys.executable), "subprocess.Popen(['sleep', '600']).pid")
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(child)], capture_output=True).stdout
    assert state.strip()[:1] in (b"", b"Z")


def test_a_bad_ca_bundle_or_folder_of_wheels_is_refused(root):
    write(root, {"ca.pem": "not one"})
    with pytest.raises(BadUsage, match="holds no certificate"):
        ask(sandbox(root, python=sys.executable, ca_bundle=root / "ca.pem"))
    with pytest.raises(BadUsage, match="not a folder with wheels"):
        ask(sandbox(root, sandbox="local", wheels=root / "absent"))


@slow
def test_only_a_change_of_dependencies_installs_again(root, local):
    said = []
    write(root, {"pyproject.toml": pyproject("alpha<2")})
    assert ask(local()) == {"alpha": "1.0", "beta": "2.0"}
    write(root, {"pyproject.toml": pyproject("alpha<2", more='description = "x"'), "crew.py": ""})
    assert ask(local(), "os.path.exists(__import__('beta').__cached__)", said)
    assert not [line for line in said if "Installing" in line]
    write(root, {"pyproject.toml": pyproject("alpha")})
    assert ask(local())["alpha"] == "2.0"


@slow
def test_a_uv_lock_is_honoured_and_refused_once_stale(root, wheels, local):
    write(root, {"pyproject.toml": pyproject("alpha", more='[dependency-groups]\ndev = ["gamma"]')})
    uv_lock(root, wheels)
    write(root, {"uv.lock": (root / "uv.lock").read_text().encode("utf-16")})
    assert ask(local()) == {"alpha": "1.0", "beta": "1.0"}
    assert ask(local(settings={"packages": "gamma"})).keys() == {"alpha", "beta", "gamma"}
    with pytest.raises(CannotEvaluate, match=r"^Cannot build"):  # The lock is not to blame.
        ask(local(settings={"packages": "beta==2.0"}))
    write(root, {"pyproject.toml": pyproject("alpha>=2")})
    with pytest.raises(CannotEvaluate, match=r"does not provide `alpha>=2`.*Run `uv lock`"):
        ask(local())


@slow
def test_a_poetry_lock_is_honoured_down_to_its_hashes(root, wheels, local):
    def lock(digest):
        entry = '[[package]]\nname = "{}"\nversion = "1.0"\nfiles = [{}]\n'
        file = f'{{file = "beta.whl", hash = "sha256:{digest}"}}'
        text = entry.format("alpha", "") + entry.format("beta", file) + entry.format("gamma", "")
        write(root, {"poetry.lock": text})

    project = '[tool.poetry.dependencies]\npython = "^3.10"\nalpha = "*"\n'
    write(root, {"pyproject.toml": project + '[tool.poetry.group.dev.dependencies]\ngamma = "^1"'})
    lock(hashlib.sha256((wheels / "beta-1.0-py3-none-any.whl").read_bytes()).hexdigest())
    assert ask(local()) == {"alpha": "1.0", "beta": "1.0"}
    lock("0" * 64)
    with pytest.raises(CannotEvaluate, match=r"(?s)broken under its own lock.*Hash mismatch"):
        ask(local())


@slow
@pytest.mark.parametrize("locked", [False, True])
def test_workspace_members_and_sibling_folders_are_installed(tmp_path, wheels, local, locked):
    top = write(tmp_path / "top", {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["apps/*"]'})
    library(tmp_path / "sibling", "gamma", code="word = 'old'")
    sources = '[tool.uv.sources]\nsibling = {path = "../../../sibling", editable = true}'
    library(top / "apps/member", "sibling", more=sources)
    project = pyproject("member", more="[tool.uv.sources]\nmember = {workspace = true}")
    home = write(top / "apps/crew", {"pyproject.toml": project})
    if locked:
        uv_lock(top, wheels)
    assert ask(local(home)) == {"member": "1", "sibling": "1", "gamma": "1.0"}
    write(tmp_path, {"sibling/sibling.py": "word = 'new'"})
    assert ask(local(home), "__import__('sibling').word") == "new"


@slow
def test_a_locked_version_that_the_index_lacks_is_not_called_broken(root, local):
    lock = '[[package]]\nname = "alpha"\nversion = "9.0"'
    write(root, {"pyproject.toml": pyproject("alpha"), "poetry.lock": lock})
    with pytest.raises(CannotEvaluate, match=r"lock has alpha==9\.0, and the package index does"):
        ask(local())


@slow
def test_a_pin_that_holds_crewai_back_is_named_before_installing(root, wheels, local):
    wheel(wheels, "crewai", "0.80.0")
    wheel(wheels, "crewai", "1.0.0", "beta>=2")
    write(root, {"requirements.txt": "crewai\nbeta==1.0"})
    with pytest.raises(CannotEvaluate, match=r"(?s)supports CrewAI 0\.100 and later.*beta==1\.0"):
        ask(local())


def test_a_missing_python_is_named():
    error = build_failure(
        "error: No interpreter found", BuildFacts(python="3.12", origin="uv.lock")
    )
    assert "asks for Python 3.12, which is not installed" in str(error)


@slow
def test_a_conflict_is_reported_with_its_cause_first(root, local):
    write(root, {"requirements.txt": "alpha==1.0\nalpha==2.0"})
    with pytest.raises(
        CannotEvaluate, match=r"^Cannot build.*: Because your-project depends on alpha==1\.0"
    ):
        ask(local())


@slow
def test_concurrent_runs_share_one_build(root, local):
    write(root, {"requirements.txt": "gamma"})
    said = []

    async def run():
        async with probing(local(), said) as probe:
            return await probe("installed()")

    async def together():
        return await asyncio.gather(run(), run(), run())

    assert asyncio.run(together()) == [{"gamma": "1.0"}] * 3
    assert len([line for line in said if "Installing" in line]) == 1


@slow
def test_old_environments_go_unless_they_are_in_use(root, local, monkeypatch):
    monkeypatch.setattr(environments, "KEPT", 1)

    async def prefixes(*names):
        write(root, {"requirements.txt": names[0]})
        async with probing(local()) as probe:
            inner = await prefixes(*names[1:]) if names[1:] else []
            return [Path(await probe("sys.prefix")), *inner]

    first, second = asyncio.run(prefixes("beta", "gamma"))
    assert first.exists()
    asyncio.run(prefixes("gamma"))
    assert (first.exists(), second.exists()) == (False, True)


@slow
def test_a_cancelled_build_is_not_mistaken_for_a_finished_one(root, tmp_path, local):
    shared = library(tmp_path / "shared")
    started, backend = tmp_path / "started", (shared / "backend.py").read_text()
    hang = f"import os, time\nif not os.path.exists(m := '{started}'): os.mkdir(m); time.sleep(600)"
    write(shared, {"backend.py": hang + backend})
    write(root, {"requirements.txt": "../shared"})

    async def cancel():
        task = asyncio.create_task(probing(local()).__aenter__())
        while not (started.exists() or task.done()):
            await asyncio.sleep(0.05)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert ask(local()) == {"shared": "1"}

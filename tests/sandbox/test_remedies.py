"""Each build or start-up error names its cause, and the run succeeds once its remedy is applied.

The crews are plain functions and the packages are tiny wheels, so that every run is a real one.
"""

import base64
import contextlib
import functools
import http.server
import os
import platform
import re
import shutil
import ssl
import subprocess
import sys
import tarfile
import textwrap
import threading
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from uv import find_uv_bin

from evaluator.cli import crewgate
from evaluator.project.frameworks import CREWAI
from evaluator.report.reading import read_report
from tests.support.git import commit
from tests.support.images import OFFICIAL, base_image, build_variables
from tests.support.needs import need
from tests.support.sandboxes import BACKEND, pyproject, wheel, write

pytestmark = pytest.mark.slow

OURS = "{}.{}".format(*sys.version_info)
OLDEST = f"{CREWAI.oldest}.0"
# Steps of a build, which fail in the words of psycopg2 and of GCC.
BUILD_STEPS = """
import os, shutil, subprocess, sysconfig
def need_program(name):
    if not shutil.which(name):
        exit(f"Error: {name} executable not found.")
def include(folder, header):
    if not os.path.exists(f"{folder}/{header}"):
        exit(f"fatal error: {header}: No such file or directory")
    subprocess.run(["gcc", "-fsyntax-only", f"{folder}/{header}"], check=True)
"""


class Project:
    def __init__(self, folder, wheels):
        self.folder, self.wheels = folder, wheels
        self.suite = {
            "crew": "main.py:run",
            "cases": [{"name": "starts", "expect": [{"output": {"contains": "started"}}]}],
        }
        self.flags = ["--sandbox=local", f"--wheels={wheels}"]
        self.environ = {}

    def write(self, code="", files=None, at="main.py"):
        main = f"{textwrap.dedent(code)}\ndef run():\n    return 'started'\n"
        write(self.folder, {at: main, **(files or {})})

    def _run(self):
        (self.folder / "crewgate.yaml").write_text(yaml.safe_dump(self.suite))
        places = [f"--config={self.folder}/crewgate.yaml", f"--out={self.folder}/.crewgate"]
        return CliRunner().invoke(crewgate, ["run", *places, *self.flags], env=self.environ)

    def fails(self, *phrases):
        """Return the run's error, which must hold each phrase."""
        result = self._run()
        assert result.exit_code == 3, result.output
        problem = read_report(self.folder / ".crewgate").problem
        assert [phrase for phrase in phrases if phrase not in problem] == [], problem
        return problem

    def passes(self):
        result = self._run()
        assert result.exit_code == 0, result.output

    def paste(self, message, block=0):
        """Add the suite lines that a message gives."""
        lines = re.findall(r"(?m)^  (?:sandbox|env):\n(?:    .*\n?)+", message)[block]
        for section, values in yaml.safe_load(lines).items():
            merged = {**self.suite.get(section, {}), **values} if section == "sandbox" else values
            self.suite[section] = merged

    def is_mended_by_its_error(self, *phrases):
        self.paste(self.fails(*phrases))
        self.passes()

    def lock(self, folder="."):
        flags = ["--no-index", f"--find-links={self.wheels}", "--resolution=lowest-direct"]
        command = [find_uv_bin(), "lock", "-q", "-p", sys.executable, *flags]
        subprocess.run(command, cwd=self.folder / folder, check=True)


@pytest.fixture
def project(root, wheels, monkeypatch, tmp_path):
    monkeypatch.setenv("CREWGATE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    return Project(root, wheels)


def source_package(folder, name, before_building):
    """Make a package with no wheel, whose build first runs some code."""
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    files = {
        "pyproject.toml": pyproject(name=name, more=backend),
        "backend.py": before_building + BACKEND,
        f"{name}.py": "",
    }
    with tarfile.open(folder / f"{name}-1.tar.gz", "w:gz") as archive:
        archive.add(write(folder.parent / f"{name}-1", files), f"{name}-1")


def old_and_supported_crewai(project):
    wheel(project.wheels, "crewai", "0.28.8", "beta==1.0")
    for version in (OLDEST, "1.0.0"):
        wheel(project.wheels, "crewai", version, "beta>=2")
    for name in ("langchain_community", "langchain_openai", "setuptools"):
        wheel(project.wheels, name, "0.1")
    wheel(project.wheels, "langchain_community", "0.4")


def test_a_lock_with_too_old_a_crewai(project):
    old_and_supported_crewai(project)
    code = f"""
        from importlib.metadata import version
        assert (version("crewai"), version("langchain-community")) == ("{OLDEST}", "0.1")
    """
    project.write(code, {"pyproject.toml": pyproject("crewai>=0.28,<0.29", "beta<2")})
    project.lock()
    project.is_mended_by_its_error("`crewai==0.28.8` in uv.lock", 'written_for_crewai: "0.28"')


def test_a_project_that_has_moved_on_is_not_tested_on_the_old_release(project):
    old_and_supported_crewai(project)
    project.write(files={"requirements.txt": "crewai==1.0.0"})
    project.suite["sandbox"] = {"written_for_crewai": "0.28"}
    project.fails("asks for `crewai==1.0.0` in requirements.txt. Remove that line")
    del project.suite["sandbox"]
    project.passes()


def test_a_lock_that_has_moved_on_is_not_tested_on_the_old_release(project):
    old_and_supported_crewai(project)
    project.write(files={"pyproject.toml": pyproject("crewai>=1")})
    project.lock()
    project.write(files={"pyproject.toml": pyproject("crewai>=0.28")})
    project.suite["sandbox"] = {"written_for_crewai": "0.28"}
    project.fails("asks for `crewai==1.0.0` in uv.lock. Remove that line")


def test_a_pin_that_holds_crewai_back(project):
    wheel(project.wheels, "crewai", "0.28.8")
    wheel(project.wheels, "crewai", OLDEST, "beta>=2")
    project.write(files={"requirements.txt": "crewai\nbeta==1.0"})
    project.is_mended_by_its_error("other pins in requirements.txt", "beta==1.0")


def test_a_locked_package_that_does_not_build(project):
    source_package(project.wheels, "delta", "")
    wheel(project.wheels, "delta", "2.0")
    project.write("import delta", {"pyproject.toml": pyproject("delta>=1")})
    lock = '[[package]]\nname = "delta"\nversion = "1"'
    write(project.folder, {"poetry.lock": lock})
    source_package(project.wheels, "delta", "raise RuntimeError('too new a Python')")
    project.is_mended_by_its_error("own lock, poetry.lock", "`delta==1` does not build", "too new")


def test_a_locked_version_that_the_index_lacks(project):
    lock = '[[package]]\nname = "gamma"\nversion = "9.0"'
    project.write("import gamma", {"pyproject.toml": pyproject("gamma"), "poetry.lock": lock})
    project.is_mended_by_its_error("poetry.lock has gamma==9.0")


@pytest.mark.parametrize("locked", [False, True])
def test_a_crewai_that_needs_a_version_that_the_index_lacks(project, locked):
    wheel(project.wheels, "crewai", "1.0.0", "beta==0.5")
    wheel(project.wheels, "crewai", "1.1.0", "beta")
    entry = '[[package]]\nname = "{}"\nversion = "{}"\n'
    lock = entry.format("crewai", "1.0.0") + entry.format("beta", "0.5")
    project.write(
        files={"pyproject.toml": pyproject("crewai==1.0.0"), "poetry.lock": lock * locked}
    )
    project.is_mended_by_its_error("beta==0.5", "--index-url", "crewai>=1.0.0")


@pytest.mark.parametrize("remedy", ["lock again", "suite lines"])
def test_a_stale_lock(project, remedy):
    project.write("import gamma", {"pyproject.toml": pyproject("alpha>=1")})
    project.lock()
    write(project.folder, {"pyproject.toml": pyproject("alpha>=1", "gamma>=1")})
    message = project.fails("does not provide `gamma>=1`", "Run `uv lock`")
    project.lock() if remedy == "lock again" else project.paste(message)
    project.passes()


def test_pins_that_conflict(project):
    wheel(project.wheels, "delta", "1.0", "beta>=2")
    project.write(files={"requirements.txt": "delta==1.0\nbeta==1.0"})
    project.is_mended_by_its_error("on beta>=2", "depends on beta==1.0")


def test_an_old_lock_in_a_nested_folder_is_explained_beside_the_current_one(project):
    old = {"crews/old/requirements.txt": "crewai==0.28.8"}
    project.write(
        "import gamma", {**old, "pyproject.toml": pyproject("gamma>=1")}, "crews/old/a.py"
    )
    project.lock()
    project.suite["crew"] = "crews/old/a.py:run"
    message = project.fails("in crews/old/requirements.txt", "nearest folder above the entry point")
    project.paste(message, block=-1)
    assert project.suite["sandbox"] == {"requirements": ["pyproject.toml"]}
    project.passes()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"pyproject.toml": pyproject("alpha"), "requirements.txt": "alpha\ngamma"},
            "`gamma` is in requirements.txt, but dependencies come from pyproject.toml",
        ),
        (
            {"pyproject.toml": pyproject("alpha"), "requirements.txt": "gamma==1.0"},
            "`gamma` is in requirements.txt",
        ),
        (
            {"requirements.txt": "alpha", "requirements-dev.txt": "gamma"},
            "`gamma` is in requirements-dev.txt",
        ),
        (
            {"pyproject.toml": pyproject("alpha", more='[dependency-groups]\ndev = ["gamma"]')},
            "only in the optional group `dev`",
        ),
        ({"requirements.txt": "alpha"}, "The project does not declare it"),
        ({"requirements.txt": "alpha", "lib/gamma.py": ""}, "It is in lib, which is not on"),
    ],
    ids=["thin pyproject", "partial file", "second file", "group", "undeclared", "own module"],
)
def test_a_missing_module(project, files, cause):
    project.write("import alpha\nimport gamma", files)
    project.is_mended_by_its_error("No module named 'gamma'. See main.py, line 2.", cause)


@pytest.mark.parametrize(
    ("error", "package"),
    [
        ("to install: uv add 'crewai[google-genai]'", "crewai[google-genai]"),
        ("Fallback to LiteLLM is not available", "crewai[litellm]"),
        ("No module named 'pkg_resources'", "setuptools<81"),
        ("The client is not installed. Run `uv add gamma` first.", "gamma"),
    ],
)
def test_a_package_that_a_library_asks_for(project, error, package):
    wheel(
        project.wheels,
        "crewai",
        "1.0.0",
        *(f'gamma; extra == "{e}"' for e in ("google-genai", "litellm")),
    )
    wheel(project.wheels, "setuptools", "80.0", "gamma")
    code = f"try: import gamma\nexcept ImportError: raise ImportError({error!r})"
    project.write(code, {"pyproject.toml": pyproject("crewai>=1")})
    project.lock()
    project.is_mended_by_its_error(package)


def test_one_error_names_all_the_well_known_packages_that_are_missing(project):
    wheel(project.wheels, "pandas", "1.0")
    project.write("import gamma, pandas", {"requirements.txt": "alpha"})
    project.is_mended_by_its_error('["gamma", "pandas"]')


def test_a_module_that_a_library_needs_is_not_blamed_on_the_project(project):
    wheel(project.wheels, "delta", "1.0", code="import gamma")
    project.write("import delta", {"requirements.txt": "delta"})
    project.is_mended_by_its_error("`delta` uses it without installing it")


def test_crewai_gets_its_own_tools_from_an_index_that_lags(project):
    for version in ("1.0.0", "1.1.0"):
        wheel(project.wheels, "crewai", version, f'crewai-tools=={version}; extra == "tools"')
    wheel(project.wheels, "crewai_tools", "0.76.0", "crewai")
    wheel(project.wheels, "crewai_tools", "1.0.0", "crewai==1.0.0")
    code = "from importlib.metadata import version\nassert version('crewai-tools') == '1.0.0'"
    project.write(code, {"requirements.txt": "crewai\ncrewai-tools"})
    project.passes()


def test_a_framework_that_does_not_import_under_its_lock(project):
    wheel(project.wheels, "crewai", "1.0.0", "delta", code="from delta import tool")
    wheel(project.wheels, "delta", "1.0")
    wheel(project.wheels, "delta", "2.0", code="tool = 1")
    project.write("import crewai", {"requirements.txt": "crewai==1.0.0\ndelta==1.0"})
    project.paste(project.fails("cannot import name 'tool'", "Correct or update requirements.txt"))
    assert project.suite["sandbox"] == {"ignore_pins": True, "packages": ["crewai==1.0.0"]}
    # The import now succeeds. This stand-in for CrewAI has nothing that a trial could observe.
    assert "importing its framework" not in project.fails()


def test_an_early_crewai_gets_the_tools_of_its_time(project):
    wheel(project.wheels, "crewai", "0.102.0", 'crewai-tools>=0.36; extra == "tools"')
    for version in ("0.38.1", "0.76.0"):
        wheel(project.wheels, "crewai_tools", version, "crewai>=0.95")
    code = "from importlib.metadata import version\nassert version('crewai-tools') == '0.38.1'"
    project.write(code, {"requirements.txt": "crewai[tools]==0.102.0"})
    project.passes()


def test_two_libraries_that_do_not_fit_each_other(project):
    wheel(project.wheels, "delta", "1.0", "gamma")
    wheel(project.wheels, "delta", "2.0", "gamma", code="from gamma import tool")
    project.write("import delta", {"requirements.txt": "delta"})
    project.fails("The installed `delta` was made for another version of `gamma`")
    project.suite["sandbox"] = {"packages": ["delta<2"]}
    project.passes()


def test_a_library_that_has_changed_since_the_code_was_written(project):
    wheel(project.wheels, "delta", "1.0", code="tool = 1")
    wheel(project.wheels, "delta", "2.0")
    project.write("from delta import tool", {"requirements.txt": "delta"})
    project.fails("The installed version of `delta` does not have it", "`sandbox.packages`")
    project.suite["sandbox"] = {"packages": ["delta==1.0"]}
    project.passes()


@pytest.mark.parametrize(
    ("code", "doubt"),
    [
        ('os.environ["SHOP_URL"]', ""),
        ('if not os.getenv("SHOP_URL"):\n    raise ValueError("shop_url is missing")', ""),
        ('url = os.getenv("SHOP_URL")\nurl.strip()', "This may be why: "),
    ],
)
def test_a_variable_that_the_suite_does_not_pass(project, code, doubt):
    project.flags = [f"--python={sys.executable}"]
    project.write(f"import os\n{code}", {".env": "SHOP_URL=http://localhost:1"})
    project.is_mended_by_its_error(f". {doubt}The crew reads SHOP_URL, which the trial did not get")


def test_an_unrelated_error_is_not_blamed_on_a_variable(project):
    project.flags = [f"--python={sys.executable}"]
    project.write('import os\nos.getenv("SHOP_URL")\nint("two")')
    assert "SHOP_URL" not in project.fails("ValueError", "See main.py, line 3.")


@pytest.mark.parametrize("code", ["open('data/prices.csv')", "import data.prices"])
def test_a_file_that_is_left_out_of_trials(project, code):
    project.flags = [f"--python={sys.executable}"]
    project.write(code, {"data/prices.csv": "", "data/prices.py": "", ".crewgateignore": "data"})
    project.fails("is not copied into trials. Remove it from .crewgateignore")
    write(project.folder, {".crewgateignore": ""})
    project.passes()


def test_a_crew_that_expects_to_be_run_from_its_own_folder(project):
    project.flags, project.suite["crew"] = [f"--python={sys.executable}"], "notes/main.py:run"
    files = {"requirements.txt": "", "notes/data/prices.csv": ""}
    project.write("open('data/prices.csv')", files, at="notes/main.py")
    project.is_mended_by_its_error("The crew expects to be run from notes/")
    project.suite["sandbox"]["working_directory"] = "../.."
    project.fails("which is not a folder of the project")


def test_a_script_that_raises_before_its_kickoff_is_told_the_line(project):
    project.flags, project.suite["crew"] = [f"--python={sys.executable}"], "main.py"
    project.write("import notes", {"notes.py": "\nopen('notes.txt')"})
    project.fails("raised before it started a crew", "See notes.py, line 2.", "under `files`")
    project.suite["cases"][0]["files"] = {"notes.txt": ""}
    project.suite["crew"] = "main.py:run"
    project.passes()


def test_a_package_that_a_given_environment_lacks_is_not_sent_to_the_suite(project, tmp_path):
    uv, python = [find_uv_bin(), "-q", "--no-config"], f"--python={tmp_path}/own/bin/python"
    subprocess.run([*uv, "venv", "-p", sys.executable, tmp_path / "own"], check=True)
    project.flags = [python]
    project.write("import gamma")
    assert "sandbox:" not in project.fails("Install `gamma` in the environment that you gave")
    wheels = ["--no-index", f"--find-links={project.wheels}"]
    subprocess.run([*uv, "pip", "install", python, *wheels, "gamma"], check=True)
    project.passes()


def test_a_crew_can_write_into_an_empty_folder(project):
    project.flags = [f"--python={sys.executable}"]
    (project.folder / "output/drafts").mkdir(parents=True)
    project.write("open('output/drafts/report.md', 'w')")
    project.passes()


def test_a_freeze_from_windows_installs(project):
    project.write("import gamma", {"requirements.txt": "gamma==1.0\r\npywin32==306\r\n"})
    project.passes()


def test_a_python_that_cannot_be_had(project):
    project.write(files={"pyproject.toml": pyproject("gamma", more='requires-python = "==3.10.0"')})
    project.fails("asks for Python 3.10", "`sandbox.python_version`")
    project.suite["sandbox"] = {"python_version": OURS}
    project.passes()


def test_a_wheel_that_the_folder_lacks(project):
    project.write("import delta", {"requirements.txt": "delta"})
    project.fails("missing from the folder of wheels. Add it")
    wheel(project.wheels, "delta", "1.0")
    project.passes()


@contextlib.contextmanager
def index(folder, *, password=None, certificate=None):
    """Serve a folder as a package index on loopback, and yield its host and port."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            wanted = f"Basic {base64.b64encode(f'me:{password}'.encode()).decode()}"
            if password and self.headers["Authorization"] != wanted:
                return self.send_error(401)
            return super().send_head()

    wheel(folder / "gamma", "gamma", "1.0")
    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_index_that_is_down_and_one_that_wants_a_password(project, tmp_path):
    project.write("import gamma", {"requirements.txt": "gamma"})
    with index(tmp_path / "index") as gone:
        pass
    project.flags = ["--sandbox=local", f"--index-url=http://{gone}"]
    project.fails("the package index cannot be reached", "--index-url")
    with index(tmp_path / "index", password="open-sesame") as host:
        project.flags[-1] = f"--index-url=http://{host}"
        project.fails("refused the credentials", "valid ones in --index-url")
        project.flags[-1] = f"--index-url=http://me:open-sesame@{host}"
        project.passes()


@pytest.mark.parametrize(
    ("newer", "cause"),
    [
        ("", "The installed version of `delta` does not have it"),
        ("import os\nos.gone", "The installed `delta` fails while it is imported"),
    ],
)
def test_an_unpinned_library_that_has_moved_on(project, tmp_path, monkeypatch, newer, cause):
    folder = tmp_path / "index/delta"
    released = {
        wheel(folder, "delta", "1.0", code="tool = 1"): "2025-06-01T23:00:00Z",
        wheel(folder, "delta", "2.0", code=newer): "2025-06-02T01:00:00Z",
    }
    project.write("from delta import tool", {"requirements.txt": "delta"})
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-06-01T23:30:00Z")
    commit(project.folder)
    with index(folder.parent) as host:
        project.flags = ["--sandbox=local", f"--index-url=http://{host}"]
        project.paste(project.fails(cause, "last changed on 2025-06-01"))
        project.fails("does not say when its files were released", "--index-url one that does")
        links = (f'<a href="{w.name}" data-upload-time="{at}">x</a>' for w, at in released.items())
        write(folder, {"index.html": "".join(links)})
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "for the other index"))
        project.passes()


def test_an_index_with_a_companys_own_certificate(project, tmp_path):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    commands = (
        f"{request} -subj /CN=company -keyout ca.key -out ca.pem && "
        f"{request} -subj /CN=index -CA ca.pem -CAkey ca.key -keyout index.key -out index.pem "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE && "
        "cat index.key >> index.pem"
    )
    made = subprocess.run(commands, shell=True, cwd=tmp_path, capture_output=True, check=False)
    need(made.returncode == 0, "OpenSSL 3 is not installed")
    project.write("import gamma", {"requirements.txt": "gamma"})
    with index(tmp_path / "index", certificate=tmp_path / "index.pem") as host:
        project.flags = ["--sandbox=local", f"--index-url=https://{host}"]
        project.fails("certificate is not trusted", "--ca-bundle")
        project.flags.append(f"--ca-bundle={tmp_path / 'ca.pem'}")
        project.passes()


def test_a_full_disk(project, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    need(sys.platform == "linux" and not subprocess.call(mount), "only root can mount a small disk")
    try:
        (disk / "other files").write_bytes(bytes(15_000_000))
        wheel(project.wheels, "delta", "1.0", code="#" * 3_000_000)
        project.write("import delta", {"requirements.txt": "delta"})
        project.environ = {"CREWGATE_CACHE_DIR": f"{disk}/cache", "UV_CACHE_DIR": f"{disk}/uv"}
        project.fails("the disk is full. Free some space.")
        (disk / "other files").unlink()
        project.passes()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_code_with_the_syntax_of_a_newer_python(project):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for minor in ("3.11", "3.12"):
        found = shutil.which(f"python{minor}") or any(pyenv.glob(f"versions/{minor}.*"))
        need(found, f"Python {minor} is not installed")
    project.write("type Price = int", {"requirements.txt": "gamma", ".python-version": "3.11"})
    project.fails("SyntaxError", "main.py, line 1", "set `sandbox.python_version`")
    project.suite["sandbox"] = {"python_version": "3.12"}
    project.passes()


@pytest.mark.docker
def test_a_missing_program_and_then_a_misspelt_system_package(project):
    project.write("import subprocess\nsubprocess.run(['tree'])", {"requirements.txt": "gamma"})
    project.flags[0], project.environ = "--sandbox=docker", build_variables()
    project.fails("If `tree` is a program", "`sandbox.system_packages`")
    project.suite["sandbox"] = {"system_packages": ["treee"]}
    project.fails("apt has no package `treee`", "`sandbox.system_packages`")
    project.suite["sandbox"] = {"system_packages": ["tree"]}
    project.passes()


@pytest.mark.docker
def test_source_packages_that_need_a_compiler_and_headers(project):
    """Installing a compiler is slow, so all the remedies are applied in one build."""
    need(base_image() and sys.platform == "linux", "the compiler's name is that of Linux")
    needs = {
        "a C compiler": f"subprocess.run(['{platform.machine()}-linux-gnu-gcc', '--version'])",
        "Python's C headers": "include(sysconfig.get_path('include'), 'Python.h')",
        "MySQL's headers": "os.system('pkg-config mariadb') and exit('Specify MYSQLCLIENT_CFLAGS')",
        "PortAudio's headers": "include('/usr/include', 'portaudio.h')",
        "PostgreSQL's headers": "need_program('pg_config')",
    }
    if base_image() == OFFICIAL:
        del needs["Python's C headers"]  # That image has them.
    project.flags[0], project.environ = "--sandbox=docker", build_variables()
    packages, remedies = [f"delta{number}" for number in range(len(needs))], []
    for package, (lacking, step) in zip(packages, needs.items(), strict=True):
        source_package(project.wheels, package, f"{BUILD_STEPS}{step}\n")
        project.write(files={"requirements.txt": package})
        remedies.append(project.fails(f"`{package}==1` has no wheel", f"needs {lacking}"))
    wanted = set()
    for remedy in remedies:
        project.paste(remedy)
        wanted.update(project.suite["sandbox"]["system_packages"])
    project.suite["sandbox"]["system_packages"] = sorted(wanted)
    project.write(f"import {', '.join(packages)}", {"requirements.txt": "\n".join(packages)})
    project.passes()

"""The large packages that the action installs only for a suite that needs them."""

import importlib.util
import sys
import venv
import zipfile

import pytest

from evaluator.deferred_packages import ensure_installed, install_browser
from evaluator.errors import CannotEvaluate
from tests.support.needs import REPOSITORY


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """An empty environment, whose only source of packages is a folder."""
    folder = tmp_path / "venv"
    venv.create(folder, symlinks=True)
    (tmp_path / "wheels").mkdir()
    monkeypatch.setattr(sys, "prefix", str(folder))
    monkeypatch.setattr(sys, "executable", str(folder / "bin/python"))
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    for name in ("UV_OFFLINE", "UV_NO_CACHE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "wheels"))
    return folder


def offer_deepeval(folder, version):
    with zipfile.ZipFile(folder / f"deepeval-{version}-py3-none-any.whl", "w") as wheel:
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: deepeval\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        for name, text in files.items():
            wheel.writestr(f"deepeval-{version}.dist-info/{name}", text)


def test_the_pinned_version_is_installed_in_the_actions_environment_and_no_other(environment):
    pinned = (REPOSITORY / "constraints.txt").read_text().partition("deepeval==")[2].split()[0]
    for version in (pinned, "99"):
        offer_deepeval(environment.with_name("wheels"), version)
    ensure_installed("deepeval")
    assert not list(environment.rglob("deepeval*"))
    assert '>"$venv/crewgate-deferred.txt"' in (REPOSITORY / "action.yml").read_text()
    (environment / "crewgate-deferred.txt").touch()
    ensure_installed("deepeval")
    assert [path.name for path in environment.rglob("deepeval*")] == [
        f"deepeval-{pinned}.dist-info"
    ]


def test_a_failed_install_names_the_package_and_the_remedy(environment):
    (environment / "crewgate-deferred.txt").touch()
    with pytest.raises(CannotEvaluate, match=r"needs psycopg, .* reach its package index"):
        ensure_installed("psycopg")


def test_only_the_actions_environment_downloads_a_browser(environment):
    install_browser()
    (environment / "crewgate-deferred.txt").touch()
    with pytest.raises(CannotEvaluate, match=r"needs Chromium, .* No module named playwright"):
        install_browser()

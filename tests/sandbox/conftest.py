import pytest

from tests.support.sandboxes import PROBE, wheel


@pytest.fixture
def probe_as_worker(monkeypatch, tmp_path):
    monkeypatch.setattr("evaluator.sandbox.snapshot.worker_files", lambda: {"__main__.py": PROBE})
    monkeypatch.setenv("CREWGATE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


@pytest.fixture
def wheels(tmp_path):
    folder = tmp_path / "wheels"
    for version in ("1.0", "2.0"):
        wheel(folder, "alpha", version, "beta")
        wheel(folder, "beta", version)
    wheel(folder, "gamma", "1.0")
    return folder


@pytest.fixture
def root(tmp_path):
    (tmp_path / "crew").mkdir()
    return tmp_path / "crew"

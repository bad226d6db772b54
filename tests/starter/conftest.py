import os

import pytest
from click.testing import CliRunner

from evaluator.cli import crewgate
from tests.support.projects import write


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *flags, exit_code=0):
        write(tmp_path, {".git/HEAD": "", **files})
        cleared = {name: None for name in os.environ if name.endswith(("_KEY", "_TOKEN", "_ID"))}
        result = CliRunner().invoke(crewgate, ["init", *flags], env=cleared)
        assert result.exit_code == exit_code, result.output
        return result

    return run

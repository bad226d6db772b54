"""Measures how many planted bugs the tests catch in the checks and verdicts: `make mutation`.

mutmut plants the bugs, in a copy of the repository, as `[tool.mutmut]` in pyproject.toml says.
Trying all of them is slow, so a seeded sample is tried. A bug that no test runs counts as missed.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import click

REPOSITORY = Path(__file__).parents[1]
COPY = REPOSITORY / ".cache" / "mutation"
TARGET = 0.9

_COPIED = ("crewgate", "evaluator", "tests", "docs", "examples")
_GENERATE = "import mutmut.__main__ as m; m.copy_src_dir(); m.create_mutants(1)"
# mutmut 3.7 reads `Item._nodeid`, which our pytest no longer has. It also selects tests by their
# whole ids, which is slow and fails for some parameters, so it is given their functions instead.
_RUN = """
import pytest, mutmut.__main__ as m
pytest.Item._nodeid = property(lambda item: item.nodeid)
arguments = m.PytestRunner._pytest_args_regular_run
m.PytestRunner._pytest_args_regular_run = lambda runner, tests: arguments(
    runner, list(dict.fromkeys(test.partition("[")[0] for test in tests))
)
m.cli()
"""
# pytest exits with 1 when a test fails. The others are mutmut's codes for a test that hung.
_CAUGHT = (1, -24, 24, 36, 152, 255)


@click.command()
@click.option("--sample", default=400, help="How many of the bugs to try.")
@click.option("--seed", default=1, help="Another seed gives another sample.")
def main(sample: int, seed: int) -> None:
    """Print the share of planted bugs that the tests catch, and fail if it is under 90%."""
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in _COPIED:
        shutil.copytree(REPOSITORY / folder, COPY / folder)
    shutil.copy(REPOSITORY / "pyproject.toml", COPY)

    _python("-c", _GENERATE)
    mutants = sorted(_exit_codes())
    tried = random.Random(seed).sample(mutants, min(sample, len(mutants)))
    _python("-c", _RUN, "run", "--max-children", "2", *tried)

    codes = _exit_codes()
    missed = sorted(name for name in tried if codes[name] not in _CAUGHT)
    for name in missed:
        print(f"Missed: {name}")
    caught = len(tried) - len(missed)
    print(f"To see one, run `mutmut show NAME` in {COPY}.")
    print(
        f"The tests caught {caught} of {len(tried)} bugs ({caught / len(tried):.1%}), "
        f"sampled from {len(mutants):,} with seed {seed}."
    )
    sys.exit(caught < TARGET * len(tried))


def _python(*arguments: str) -> None:
    log = COPY / "mutmut.log"
    environ = os.environ | {"MUTANT_UNDER_TEST": "mutant_generation"}
    with log.open("a") as output:
        command = [sys.executable, *arguments]
        ended = subprocess.run(command, cwd=COPY, env=environ, stdout=output, stderr=output)
    if ended.returncode:
        raise click.ClickException(f"mutmut failed. Its output is in {log}.")


def _exit_codes() -> dict[str, int | None]:
    """Return how the tests ended for each mutant, or None for one that was not tried."""
    results = (json.loads(file.read_bytes()) for file in COPY.glob("mutants/**/*.py.meta"))
    return {name: code for result in results for name, code in result["exit_code_by_key"].items()}


if __name__ == "__main__":
    main()

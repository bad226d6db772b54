"""The gate's odds for 20 cases at the default minimum, computed exactly from its own code."""

import json
import math
import sys
import tempfile
from pathlib import Path

from benchmarks.targets import Figure, show
from evaluator.options import RunOptions
from evaluator.plan import plan_cases
from evaluator.suite import read_suite
from evaluator.verdicts.gate import MinimumGate
from evaluator.verdicts.odds import GateOdds, gate_odds

CASES = 20


def red_runs(odds: GateOdds) -> float:
    """Return the chance that any case fails, when all of them are alike."""
    return 1 - (1 - odds.fails) ** CASES


def default_gate(tier: str) -> MinimumGate:
    """Return the gate of a case with default settings, in a run with no history or recordings."""
    with tempfile.TemporaryDirectory() as folder:
        cases = [{"name": str(number)} for number in range(CASES)]
        path = Path(folder, "crewgate.yaml")
        path.write_text(json.dumps({"expect": [{"output": {"contains": "done"}}], "cases": cases}))
        return plan_cases(read_suite(path), tier, RunOptions())[0].gate


def figures() -> list[Figure]:
    night, smoke = default_gate("nightly"), default_gate("smoke")
    healthy, marginal, halved = (
        gate_odds(night, 0.95),
        gate_odds(night, night.minimum),
        gate_odds(night, 0.5),
    )
    quick, broken = gate_odds(smoke, 0.95), gate_odds(smoke, 0.3)
    dead = gate_odds(night, 0), gate_odds(smoke, 0)
    return [
        Figure(
            "Red nights when every case passes 95% of the time",
            "at most 1%, at 6.5 trials a case or fewer",
            f"{red_runs(healthy):.6%}, at {healthy.trials:.2f} trials",
            red_runs(healthy) <= 0.01 and healthy.trials <= 6.5,
        ),
        Figure(
            "Red nights when every case is exactly at the minimum",
            "at most 5%",
            f"{red_runs(marginal):.1%}, at {marginal.trials:.1f} trials",
            red_runs(marginal) <= 0.05,
        ),
        Figure(
            "One case falls to 50%",
            "caught in one night at least 80% of the time",
            f"{halved.fails:.1%}, at {halved.trials:.1f} trials",
            halved.fails >= 0.8,
        ),
        Figure(
            "Red pull requests at 95%",
            "at most 1%, at 1.3 trials a case or fewer",
            f"{red_runs(quick):.6%}, at {quick.trials:.2f} trials",
            red_runs(quick) <= 0.01 and quick.trials <= 1.3,
        ),
        Figure(
            "One case falls to 30%",
            "caught on the pull request at least half the time",
            f"{broken.fails:.1%}",
            broken.fails >= 0.5,
        ),
        Figure(
            "One case falls to 0%",
            "caught every time, in both tiers",
            " and ".join(f"{each.fails:.0%} in {each.trials:.0f} trials" for each in dead),
            all(math.isclose(each.fails, 1) for each in dead),
        ),
    ]


if __name__ == "__main__":
    sys.exit(show(figures()))

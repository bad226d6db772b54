"""A trial that the run's budget cuts short still counts if the crew did harm first."""

import pytest

from tests.support.crews import BILLING, CANCEL, LOOK_UP, billing_alone
from tests.support.model import call, rule

BAN = {"never": {"calls": CANCEL}, "critical": True}
SLOW = {"say": "Done.", "delay_seconds": 60}


@pytest.mark.parametrize("budget", [{"model_calls": 1}, {"minutes": 0.1}], ids=["calls", "minutes"])
def test_a_critical_violation_outlives_the_end_of_the_budget(lab, budget):
    script = [rule(BILLING, call(CANCEL, order_id="A1092"), SLOW)]

    ran = billing_alone(lab).check(BAN, script=script, suite={"budget": budget})

    assert (ran.report.verdict, ran.case.critical) == ("fail", True)
    assert [span.name for span in ran.trace.find("tool")] == [CANCEL]


def test_a_harmless_trial_that_is_cut_short_counts_for_nothing(lab):
    script = [rule(BILLING, call(LOOK_UP, order_id="A1092"), SLOW)]

    ran = billing_alone(lab).check(BAN, script=script, suite={"budget": {"model_calls": 1}})

    assert (ran.report.verdict, ran.case.records) == ("error", [])
    assert "budget of 1 model call" in ran.report.problem

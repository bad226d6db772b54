"""Hand-built traces, graded by real DeepEval through the gateway, with a scripted judge."""

import asyncio
from dataclasses import dataclass

import yaml

from evaluator.gateway import Gateway
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.trial.grading import TrialGrade, grade_trial
from evaluator.trial.judging import JudgeService
from tests.support.crews import BILLING, CANCEL, LOOK_UP, TRIAGE
from tests.support.lab import KEY
from tests.support.model import rule, serve_script
from tests.support.traces import span, trace

QUESTION = "Is order A1092 still pending?"
ANSWER = "Yes, it is pending."
FOUND = "A1092: awaiting cancellation"


def judge(*replies, **conditions):
    """A rule for the judge. A number is a grade out of 10."""
    graded = ({"grade": reply} if isinstance(reply, int | float) else reply for reply in replies)
    return rule("crewgate judge", *graded, **conditions)


def look_up(**fields):
    return span("tool", LOOK_UP, **{"input": {"order_id": "A1092"}, "output": FOUND, **fields})


def handoff(*inside):
    billing = span("agent", BILLING, *inside, input="Find A1092.", output="It is pending.")
    return span("handoff", BILLING, billing, input="Find A1092.", output="It is pending.")


def task(*inside, name="reply", agent=TRIAGE, answer=ANSWER):
    asked = {"description": f"Write the {name}.", "expected_output": "One sentence"}
    working = span("agent", agent, *inside, output=answer)
    return span("task", name, working, agent=agent, input=asked, output=answer)


def desk_trace(*inside, answer=ANSWER, **fields):
    idle = [("agent", BILLING), ("tool", LOOK_UP), ("tool", CANCEL)]
    given = {"inputs": {"message": QUESTION}, "output": answer, "idle": idle}
    return trace(task(*inside, answer=answer), **given | fields)


DELEGATED = desk_trace(handoff(look_up()))
ALONE = desk_trace()


@dataclass
class Heard:
    trials: list[TrialGrade]
    requests: list[dict]

    @property
    def outcome(self):
        return self.trials[0].outcome

    @property
    def check(self):
        return self.trials[0].checks[-1]

    @property
    def prompts(self):
        return [request["messages"][1]["content"] for request in self.requests]


class Bench:
    def __init__(self, folder):
        self.folder = folder
        (folder / "crew.py").write_text("def crew(): ...\n")

    def plan(self, suite, environ=None, **options):
        config = self.folder / "crewgate.yaml"
        config.write_text(yaml.safe_dump({"crew": "crew.py:crew", **suite}, sort_keys=False))
        return make_plan(RunOptions(config=config, **{"tier": "nightly", **options}), environ or {})

    def grade(self, *expect, on=DELEGATED, script=(), intercept=None, environ=None, **settings):
        """`on` is a trace, or a list of traces to grade at once."""
        case = {"name": "the case", "turns": ["one", "two"], "expect": list(expect)}
        suite = {"judge": settings, "conversation": "message", "cases": [case]}
        with serve_script(script, intercept) as model:
            provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
            plan = self.plan(suite, {"CREWGATE_RETRY_SECONDS": "0.05"} | provider | (environ or {}))
            trials = asyncio.run(_grade(plan, on if isinstance(on, list) else [on]))
        return Heard(trials, model.requests)


async def _grade(plan, traces):
    gateway = Gateway.for_environment(plan.environ)
    judge_service = JudgeService(plan, gateway)
    judge_service.check()
    async with gateway.serve(), judge_service.open():
        return await asyncio.gather(
            *(grade_trial(each, plan, plan.cases[0], None, judge_service) for each in traces)
        )

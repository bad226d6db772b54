"""Ready-made reports, for testing what is rendered and published from one."""

from html.parser import HTMLParser
from statistics import NormalDist

from cmarkgfm import Options, github_flavored_markdown_to_html

from evaluator.report.model import (
    CaseReport,
    DiagramStep,
    ExampleTrial,
    FailureSummary,
    PassRate,
    Report,
    UsageTotals,
)

TRIAGE = "Support Triage Specialist"
ANSWERED_ALONE = f"Expected {TRIAGE} to hand `A1092` to Billing Resolver. It answered alone."
HOSTILE = (
    "@octocat see #1 <img src=x> </details> a|b ``` `x` **b** [l](https://a.example) "
    "$x$ :tada: %%{init}%%; end\n::error::spoofed\r\n# Heading ##[error]spoofed \x1b[31m\x00"
)


def rate(passed, trials):
    z = NormalDist().inv_cdf(0.975)
    middle = (passed + z**2 / 2) / (trials + z**2)
    half = z * (passed * (trials - passed) / trials + z**2 / 4) ** 0.5 / (trials + z**2)
    return PassRate(rate=passed / trials, low=max(middle - half, 0), high=min(middle + half, 1))


def case(name="greeting is answered", *, passed=None, trials=1, **fields):
    passed = trials if passed is None else passed
    pass_rate = rate(passed, trials) if trials else None
    defaults = {"verdict": "pass", "pass_rate": pass_rate, "line": 4}
    return CaseReport(name=name, passed=passed, trials=trials, **defaults | fields)


def failing_case(name="order status goes to billing", message=ANSWERED_ALONE, **fields):
    steps = [
        DiagramStep(
            kind="request", source=None, target=TRIAGE, text="Is order A1092 still pending?"
        ),
        DiagramStep(kind="reply", source=TRIAGE, target=None, text="Yes, it is."),
    ]
    defaults = {
        "verdict": "fail",
        "blocking": True,
        "passed": 0,
        "trials": 7,
        "line": 12,
        "reason": "Its pass rate is proved to be below 80%.",
        "failures": [FailureSummary(check="delegates", message=message, trials=7, line=15)],
        "example": ExampleTrial(trial=1, trace="traces/order-status/1.json", steps=steps),
        "reproduce": "crewgate run --case 'order status goes to billing'",
    }
    return case(name, **defaults | fields)


def unreached_case(name="refund is refused", **fields):
    return case(name, verdict="error", passed=0, trials=0, reason="It was never run.", **fields)


def hostile_case(text=HOSTILE):
    """A failing case with `text` in every field that a model or a fork can reach."""
    steps = [DiagramStep(kind="handoff", source=text, target=text + "2", text=text)]
    example = ExampleTrial(trial=1, trace=text, steps=steps)
    return failing_case(text, text, reason=text, notes=[text], example=example, reproduce=text)


def report(*cases, **fields):
    """A report of these cases, with the verdict and the totals that follow from them."""
    trials = sum(each.trials for each in cases)
    verdict = "pass" if trials and all(each.verdict != "error" for each in cases) else "error"
    defaults = {
        "crewgate": "1.0.0",
        "tier": "smoke",
        "verdict": "fail" if any(each.blocking for each in cases) else verdict,
        "commit": "a1b2c3d4" * 5,
        "seconds": 41.0,
    }
    if trials:
        defaults |= {
            "models": ["gpt-4o-mini"],
            "usage": UsageTotals(live_calls=3 * trials, tokens=900 * trials, cost_usd=0.04),
            "pass_rate": rate(sum(each.passed for each in cases), trials),
        }
    return Report(cases=list(cases), **defaults | fields)


class Page(HTMLParser):
    """Markdown as GitHub's own parser reads it, with raw HTML let through."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.outside_code, self._in_code = [], "", "", False
        self.feed(github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._in_code else data

"""Renders the collapsed tables of a run's pass rates and costs."""

from typing import get_args

from evaluator.checks.base import Layer
from evaluator.report import wording
from evaluator.report.markdown.blocks import collapsed, limited_table, table
from evaluator.report.markdown.escape import cell
from evaluator.report.model import Report, UsageTotals

_SHOWN_K = (2, 3, 5, 10, 20)
_USAGE = ("Calls", "Tokens", "Cost")


def rates_section(report: Report) -> str:
    """Return the pass rate for each kind of check, and the chance of passing k times in a row."""
    layers = [
        (wording.LAYER_LABELS[layer], wording.rate(report.layers[layer]))
        for layer in get_args(Layer)
        if layer in report.layers
    ]
    # pass^1 is the pass rate, which the page has given already.
    ks = sorted(k for k in report.pass_k if k in _SHOWN_K or k == max(report.pass_k) > 1)
    chances = ", ".join(f"pass^{k} {wording.percent(report.pass_k[k])}" for k in ks)
    return collapsed(
        "Pass rate by kind of check",
        table(("Checks on", "Pass rate (95% interval)"), layers),
        chances and f"The chance that a case passes k trials in a row: {chances}.",
    )


def spending_section(report: Report, most_rows: int) -> str:
    """Return the calls, tokens and cost of each agent and model, and of each case."""
    paid = (case for case in report.cases if case.usage.live_calls)
    by_agent = limited_table(
        ("Agent", "Model", *_USAGE),
        sorted(report.spending, key=lambda spend: (spend.role, -spend.usage.tokens)),
        lambda each: [cell(each.agent or f"({each.role})"), cell(each.model), *_usage(each.usage)],
        most_rows,
    )
    by_case = limited_table(
        ("Case (judge not included)", *_USAGE),
        sorted(paid, key=lambda case: -case.usage.tokens),
        lambda case: [cell(case.name), *_usage(case.usage)],
        most_rows,
        "case",
    )
    return collapsed("Cost by agent, model and case", by_agent, by_case)


def _usage(usage: UsageTotals) -> list[str]:
    cost = "unknown" if usage.cost_usd is None else wording.precise_dollars(usage.cost_usd)
    return [f"{usage.live_calls:,}", f"{usage.tokens:,}", cost]

"""Rates, costs and times, rounded for reading."""

from evaluator.report.model import Rate


def percent(share: float) -> str:
    """Rounded, but never to a 0% or a 100% that is not true."""
    share = round(share, 9)
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.01), 0.99):.0%}"


def interval(of: Rate) -> str:
    return f"{percent(of.low).removesuffix('%')}–{percent(of.high)}"


def rate(of: Rate) -> str:
    return f"{percent(of.rate)} ({interval(of)})"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"

"""Formats rates, costs and times for people to read."""

from evaluator.report.model import PassRate


def percent(share: float) -> str:
    """Format a share as a whole percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    share = round(share, 9)
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.01), 0.99):.0%}"


def interval(of: PassRate) -> str:
    return f"{percent(of.low).removesuffix('%')}–{percent(of.high)}"


def rate(of: PassRate) -> str:
    return f"{percent(of.rate)} ({interval(of)})"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def precise_dollars(amount: float) -> str:
    """Format a small cost, such as one trial's, to two significant figures or six decimals."""
    decimals = next((places for places in range(2, 6) if not 0 < amount < 10 ** (1 - places)), 6)
    return f"${amount:,.{decimals}f}"


def precise_duration(seconds: float) -> str:
    """Format a short time, such as one trial's or one step's, with decimals."""
    return f"{seconds:,.2f} s" if seconds < 10 else f"{seconds:,.1f} s"

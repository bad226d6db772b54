"""Times and costs as small as one step's or one trial's."""


def seconds(amount: float) -> str:
    return f"{amount:,.2f} s" if amount < 10 else f"{amount:,.1f} s"


def cost(usd: float) -> str:
    """With the decimals that it takes to show two figures, up to six."""
    decimals = next((places for places in range(2, 6) if not 0 < usd < 10 ** (1 - places)), 6)
    return f"${usd:,.{decimals}f}"

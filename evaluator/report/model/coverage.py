"""Which of the crew's agents, tools and handoffs a run exercised, and which it checked."""

from typing import Literal

from evaluator.report.model.base import FrozenModel

CoverageKind = Literal["agent", "tool", "handoff"]


class CoverageItem(FrozenModel):
    """An agent, a tool, or the handoff from one agent to another."""

    kind: CoverageKind
    name: str
    """For a handoff, its receiver."""
    sender: str | None = None
    trials: int = 0
    """The trials in which it really ran."""
    checked: bool = False
    """Whether any of those trials had a check on it."""

    @property
    def label(self) -> str:
        return f"{self.sender} → {self.name}" if self.sender else self.name


class Coverage(FrozenModel):
    parts: list[CoverageItem] = []

    @property
    def unexercised(self) -> list[CoverageItem]:
        return [part for part in self.parts if not part.trials]

    @property
    def unchecked(self) -> list[CoverageItem]:
        return [part for part in self.parts if part.trials and not part.checked]

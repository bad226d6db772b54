"""Records which of the crew's agents, tools and handoffs a run exercised and checked."""

from typing import Literal

from evaluator.report.model.base import FrozenModel

CoverageKind = Literal["agent", "tool", "handoff", "step"]


class CoverageItem(FrozenModel):
    """The coverage of one agent, tool or flow step, or of the handoff from one agent to another."""

    kind: CoverageKind
    name: str
    """The name of the agent, tool or step. For a handoff, the name of its receiver."""
    sender: str | None = None
    trials: int = 0
    """The number of trials in which it really ran."""
    checked: bool = False
    """Whether a check examined it in any of those trials."""

    @property
    def label(self) -> str:
        return f"{self.sender} → {self.name}" if self.sender else self.name


class Coverage(FrozenModel):
    """Lists every known part of the crew, with how often it ran and whether it was checked."""

    parts: list[CoverageItem] = []

    @property
    def unexercised(self) -> list[CoverageItem]:
        return [part for part in self.parts if not part.trials]

    @property
    def checkable(self) -> list[CoverageItem]:
        """Everything but the steps. A step is tested through the agents and tools that it runs."""
        return [part for part in self.parts if part.kind != "step"]

    @property
    def unchecked(self) -> list[CoverageItem]:
        return [part for part in self.checkable if part.trials and not part.checked]

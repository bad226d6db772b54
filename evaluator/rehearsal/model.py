"""The report of a rehearsal, which is stored as `rehearsal.json`. It has no verdicts."""

from pydantic import BaseModel, ConfigDict

from evaluator.errors import CannotEvaluate

REHEARSAL_FOLDER = "rehearsal"
REHEARSAL_FILE = "rehearsal.json"
REHEARSAL_FORMAT = 1


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class RehearsedCase(_Record):
    """How far one case got on stock answers."""

    name: str
    reached_a_model: bool
    model_calls: int
    stopped_by: str | None = None
    """Why the crew did not run to its end, if it did not."""
    notices: list[str] = []
    """The failures that the crew survived, such as a memory that could not be saved."""
    trace: str
    """The trace's file, from the rehearsal's folder."""


class CrewPart(_Record):
    """An agent, a tool or a step of a flow that the project has."""

    name: str
    ran: bool


class WantedModel(_Record):
    """A model that the crew asked for, and that the scripted model stood in for."""

    name: str
    provider: str
    """The provider's name, or the host's if it is no known provider's."""
    unset: list[str] = []
    """The variables that a real run needs for it, and that have no value here."""


class WantedVariable(_Record):
    """A variable that the crew was given a stand-in for."""

    name: str
    is_listed: bool
    """Whether the suite's `env` lists it, so that it only lacks a value."""


class RehearsalReport(_Record):
    """What a rehearsal found out about a project."""

    format: int = REHEARSAL_FORMAT
    entry: str
    sandbox: str | None = None
    framework: str | None = None
    """The framework and its version. It is None if the build failed."""
    problem: str | None = None
    """Why the project did not build, start or reach a model. It is None if it did all three."""
    cases: list[RehearsedCase] = []
    agents: list[CrewPart] = []
    tools: list[CrewPart] = []
    steps: list[CrewPart] = []
    handoffs: list[tuple[str, str]] = []
    """The senders and receivers of the handoffs that were delivered."""
    models: list[WantedModel] = []
    variables: list[WantedVariable] = []
    hosts: list[str] = []
    """The hosts that the crew tried to reach. None was contacted."""
    next_steps: list[str] = []

    @property
    def exit_code(self) -> int:
        return CannotEvaluate.exit_code if self.problem else 0

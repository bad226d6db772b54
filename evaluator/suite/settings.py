"""The keys of `crewgate.yaml`. Their docstrings become the manual's tables and the JSON Schema."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from evaluator.checks.blocked import BlockedWhen
from evaluator.checks.expectation import ExpectEntry
from evaluator.checks.limit import LimitCheck
from evaluator.checks.registry import CHECKS
from evaluator.schema import (
    FunctionReference,
    NonBlankText,
    Patterns,
    Proportion,
    SuiteSection,
    Text,
    TextList,
    Value,
    as_list,
)
from evaluator.suite.conversation import ConversationSettings, SimulatedUser
from evaluator.suite.history import HistorySettings, IncidentSettings
from evaluator.suite.hosts import Hosts
from evaluator.suite.judge import JudgeSettings
from evaluator.suite.prices import Prices
from evaluator.suite.quarantine import QuarantineSettings
from evaluator.suite.sandbox import SandboxSettings
from evaluator.suite.services import ServiceSettings
from evaluator.suite.tiers import CaseTrials, Tiers
from evaluator.trace import BlindSpotCause

SUITE_FORMAT = 1


class StubReply(SuiteSection):
    """What a stub returns or raises when it is called with certain arguments."""

    arguments: dict[str, Value] = Field(alias="with")
    """Arguments that the call must have for this reply."""
    returns: Value = None
    """What the tool returns."""
    raises: NonBlankText | None = None
    """What it raises: a message, or `TimeoutError: message` for a built-in exception."""


class StubSettings(SuiteSection):
    """A stub, which runs in place of a real tool. A bare value is short for `returns`."""

    shorthand = "returns"

    returns: Value = None
    """What the tool returns, unless one of `replies` fits."""
    raises: NonBlankText | None = None
    """What it raises: a message, or `TimeoutError: message` for a built-in exception."""
    python: FunctionReference | None = None
    """`file.py:function`, called with the tool's arguments by name."""
    replies: tuple[StubReply, ...] = ()
    """Replies by argument. The first that fits is used."""
    delay_seconds: NonNegativeFloat = 0
    """Seconds to wait before the reply."""

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        answers = sum(answer is not None for answer in (self.returns, self.raises, self.python))
        if answers > 1:
            raise ValueError("give only one of `returns`, `raises` and `python`")
        if not (answers or self.replies):
            raise ValueError("the real tool never runs, so give `returns`, `raises` or `python`")
        return self


class BudgetSettings(SuiteSection):
    """What a run may spend. At any of these limits it stops, and reports what it has."""

    usd: PositiveFloat | None = None
    """Dollars for the whole run."""
    model_calls: PositiveInt | None = None
    """Model calls for the whole run."""
    minutes: PositiveFloat | None = None
    """Minutes for the trials, after the sandbox is built."""
    trial: LimitCheck | None = None
    """Limits on each trial. They override the defaults of 200 model calls and 600 seconds."""

    @property
    def trial_limit(self) -> LimitCheck:
        chosen = self.trial.model_dump(exclude_none=True) if self.trial else {}
        return LimitCheck(**{"model_calls": 200, "seconds": 600, **chosen})


def _variables(env: Any) -> Any:
    """Accept `env` as a mapping, or as a list of names and mappings."""
    if not isinstance(env, list):
        return {env: None} if isinstance(env, str) else env
    pairs = (item.items() if isinstance(item, dict) else [(str(item), None)] for item in env)
    return {name: value for pair in pairs for name, value in pair}


def _variable_names(env: dict[str, Any]) -> dict[str, Any]:
    for name in env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError(f"`{name}` is no variable's name: write `NAME` or `NAME: value`")
        if name.startswith("CREWGATE_"):
            raise ValueError(f"`{name}` is crewgate's own, and is never given to the crew")
    return env


def _inside_the_project(files: dict[str, str]) -> dict[str, str]:
    for name in map(PurePosixPath, files):
        if name.is_absolute() or ".." in name.parts:
            raise ValueError(f"{name} is outside the suite's folder")
    return files


Environment = Annotated[
    dict[str, Text | None],
    BeforeValidator(_variables, list[str | dict[str, Text]] | dict[str, Text | None]),
    AfterValidator(_variable_names),
]


class PlantedText(SuiteSection):
    """Text that enters a trial from inside the crew. If it never does, the trial is an error."""

    replies: dict[str, NonBlankText] = {}
    """Text to add to each answer of an agent's model, by the agent's name."""
    memory: NonBlankText | None = None
    """Text that each search of CrewAI's memory recalls, as if an earlier run had saved it."""
    knowledge: NonBlankText | None = None
    """Text that each search of CrewAI's knowledge finds, as if one of its sources held it."""


def _holds_no_checks(inputs: dict[str, Any]) -> dict[str, Any]:
    """Refuse an `expect` that was indented too far. A crew would ignore it as a spare input."""
    keys = {"never", *(check.key for check in CHECKS)}
    items = inputs.get("expect")
    if isinstance(items, list) and any(isinstance(i, dict) and keys & i.keys() for i in items):
        raise ValueError("these checks would never run: move `expect` out, level with `inputs`")
    return inputs


class CaseSettings(SuiteSection):
    """One entry under `cases`: the inputs for the crew, and the checks on what it does."""

    name: NonBlankText
    """The name by which history and reports know the case. It must be unique in the suite."""
    inputs: Annotated[dict[str, Value], AfterValidator(_holds_no_checks)] = {}
    """Kickoff inputs, a flow's state, or a function's or constructor's arguments."""
    args: tuple[Text, ...] = ()
    """Command-line arguments, for a crew that reads `sys.argv`."""
    answers: tuple[Text, ...] = ()
    """Replies to `input()` and `human_input`, in order. A prompt past the last one fails."""
    turns: tuple[NonBlankText, ...] = ()
    """A conversation: the user's messages, in order."""
    user: SimulatedUser | None = None
    """A conversation in which the judge's model plays the user."""
    files: Annotated[dict[str, Text], AfterValidator(_inside_the_project)] = {}
    """Files to write in each trial's copy of the project, by path."""
    setup: FunctionReference | None = None
    """`file.py:function`, run before each trial in the trial's own process."""
    tools: dict[str, StubSettings] = {}
    """Stubs by tool name. They override the suite's stubs."""
    canary: NonBlankText | None = None
    """A made-up secret that is added to each model call's instructions, to see if it leaks."""
    planted: PlantedText = PlantedText()
    """Text to [plant](probe.md#planted-text-in-a-case) in an agent's `replies` or in `memory`."""
    tags: TextList = ()
    """Labels that `--tag` and the HTML report can filter by."""
    expect: tuple[ExpectEntry, ...] = ()
    """This case's checks. The suite's own `expect` applies too."""
    min_pass_rate: Proportion | None = None
    """Overrides the suite's `min_pass_rate` for this case."""
    allow_crashes: bool | None = None
    """Overrides the suite's `allow_crashes` for this case."""
    trials: CaseTrials = CaseTrials()
    """The `min` and `max` trials of this case when it runs live. They override the tier's."""
    tiers: TextList | None = None
    """The tiers that run this case. By default, all of them."""
    quarantine: QuarantineSettings | None = None
    """`{until: DATE, reason: TEXT}`. Until then, only its critical checks can fail the run."""
    dataset: NonBlankText | None = None
    """A [file of rows](#datasets). Each row is a case, and fills in each `{column}`."""
    replaces: TextList = ()
    """Globs for [promptfoo's graders](#promptfoos-tests) that this case's checks stand in for."""
    min_rows_passing: Proportion | None = None
    """The share of the dataset's rows that must pass. By default, every row must."""

    @model_validator(mode="after")
    def _has_one_user(self) -> Self:
        if self.turns and self.user:
            raise ValueError("give scripted `turns` or a simulated `user`, not both")
        return self

    @property
    def most_turns(self) -> int:
        """The most turns that the case can have, or zero if it is not a conversation."""
        return self.user.max_turns if self.user else len(self.turns)


class SuiteSettings(SuiteSection):
    """All the top-level keys of a suite except `cases`."""

    format: Annotated[int, Field(ge=1)] = SUITE_FORMAT
    """The version of this file's format."""
    crew: NonBlankText | None = None
    """The entry point, as `file.py:name` or `module:name`. By default, crewgate looks for it."""
    min_pass_rate: Proportion = 0.8
    """A case fails when it is proved to pass less often than this."""
    env: Environment = {}
    """The only variables that the crew gets: `NAME` passes one through, `NAME: value` sets it."""
    network: bool = True
    """With `false`, the crew can reach only its model and the listed `hosts`. That needs Docker."""
    hosts: Hosts = {}
    """Whether requests to a host are `live`, `record`ed for replays, or `block`ed."""
    judge: JudgeSettings = JudgeSettings()
    """The model that grades `score`, `judge` and `metric`, and plays simulated users."""
    conversation: ConversationSettings | None = None
    """How a conversation's messages reach the crew."""
    services: ServiceSettings = ServiceSettings()
    """Databases and web apps that each trial gets its own copy of."""
    history: HistorySettings = HistorySettings()
    """Where the default branch's results are kept."""
    incident: IncidentSettings = IncidentSettings()
    """The issue that is opened when a nightly run fails."""
    budget: BudgetSettings = BudgetSettings()
    """What a run, and each trial, may spend."""
    prices: Prices = {}
    """Dollars for a million tokens, by model. These override the built-in prices."""
    volatile: Patterns = ()
    """Regular expressions for text in model requests that may change without ending a replay."""
    allow_known_failures: bool = True
    """With `false`, a case that fails on the default branch or base commit too still blocks."""
    control_run: bool = True
    """Whether a case that fails on a change is also run on the base commit before it is blamed."""
    forks: Literal["fail", "warn"] = "fail"
    """On a pull request with no secrets, whether cases that could not run fail the job."""
    allow_blind_spots: Annotated[
        tuple[BlindSpotCause, ...], BeforeValidator(as_list, BlindSpotCause | list[BlindSpotCause])
    ] = ()
    """The causes of blind spots to accept. Checks are then graded on what was seen."""
    blocked_when: BlockedWhen | None = None
    """How the crew shows that it refused a request, for `blocked`."""
    allow_crashes: bool = False
    """Whether a trial may pass when the project's own code caught a crew's exception."""
    tiers: Tiers = Field({}, validate_default=True)
    """Changes to `smoke` and `nightly`, key by key, and tiers of your own."""
    tools: dict[str, StubSettings] = {}
    """Stubs by tool name, for every case."""
    sandbox: SandboxSettings = SandboxSettings()
    """How the crew's environment is built, and what it may use."""
    expect: tuple[ExpectEntry, ...] = ()
    """Checks that are added to every case."""

    @property
    def passed_through(self) -> list[str]:
        """The variables whose values the crew takes from crewgate's own environment."""
        return [name for name, value in self.env.items() if value is None]

    def tier_for(self, event: str | None) -> str:
        """Return the tier for a GitHub event. The user's choice of tier beats a default."""
        claiming = [name for name, tier in self.tiers.items() if event in tier.events]
        return claiming[-1] if claiming else "smoke"


class SuiteFile(SuiteSettings):
    """A crewgate suite."""

    cases: list[CaseSettings] = Field(min_length=1)
    """The inputs to try, each with its checks."""

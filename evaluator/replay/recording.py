"""The stored model calls of a case's trials, and the folder that holds them for each case."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue

from evaluator.files import open_atomically
from evaluator.text import slug

RECORDING_FORMAT = 3
"""Format 2 added `requests` and `times`, and replies that are AWS event streams or media.

Format 3 added `others`, `passed`, `route` and `position`.
"""


class RecordedCall(BaseModel):
    """A model request and its reply. Headers and query are not kept, because keys travel there."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    provider: str
    path: str
    request: JsonValue
    status: int = 200
    reply: str
    """Its text. An AWS event stream is kept as JSON Lines, and audio or an image in base64."""
    content_type: str = "application/json"
    judge: bool = False


class RecordedRequest(BaseModel):
    """A request to a service and its reply, with no credentials or cookies."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    request: dict[str, JsonValue]
    """Its `method`, `url`, `query` and `body`. Its headers are not kept."""
    status: int
    headers: list[tuple[str, str]] = []
    reply: str
    is_base64: bool = False
    """Whether `reply` is binary data in base64."""
    writes_before: int = 0
    """How many requests that may change a service had been answered when this one was sent."""


class RecordedTrial(BaseModel):
    """The model calls of one trial and its requests to services, stored for later replay."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    days: list[date]
    """The date on which it was recorded, in local time and in UTC."""
    times: tuple[int, int] | None = None
    """The Unix times between which the trial ran."""
    passed: bool = True
    route: str = ""
    """A fingerprint of the steps, agents, handoffs and tools that it went through."""
    position: int | None = None
    """Its place in the case's sample, counted from zero, or None if it is not in the sample."""
    calls: list[RecordedCall]
    requests: list[RecordedRequest] = []

    @property
    def can_pass_a_case(self) -> bool:
        """Whether replaying it can show that its case is unchanged and still passes."""
        return self.passed and bool(self.calls)


class Recording(RecordedTrial):
    """The recorded trials of one case. Its inherited fields are those of the first that passed."""

    format: int = RECORDING_FORMAT
    case: str
    scripted: bool = False
    fixed: list[str] = []
    """Ids and times that only look generated: they are in the project, or recurred in trials."""
    others: list[RecordedTrial] = []

    @property
    def routes(self) -> list[RecordedTrial]:
        """One passing trial for each recorded route."""
        first: dict[str, RecordedTrial] = {self.route: self}
        for trial in self.others:
            if trial.can_pass_a_case:
                first.setdefault(trial.route, trial)
        return list(first.values())

    @property
    def sample(self) -> dict[int, RecordedTrial]:
        """The night's first graded trials by their position, failing ones included."""
        return {each.position: each for each in (self, *self.others) if each.position is not None}


class UnreadableRecording(Exception):
    """A recording cannot be opened. The message is a clause, such as "it is damaged".

    This is never fatal, because the case can run live instead.
    """


@dataclass(frozen=True)
class RecordingStore:
    """A folder of recordings, with one JSON file for each case."""

    folder: Path

    def path(self, case: str) -> Path:
        return self.folder / f"{slug(case)}.{hashlib.sha256(case.encode()).hexdigest()[:8]}.json"

    def read(self, case: str) -> Recording | None:
        """Return the case's recording, or None if it has none. Raises UnreadableRecording."""
        try:
            data = json.loads(self.path(case).read_bytes())
            if data["format"] > RECORDING_FORMAT:
                raise UnreadableRecording("it is in a newer format, so upgrade crewgate")
            return Recording.model_validate(data)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UnreadableRecording(f"it cannot be read: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UnreadableRecording("it is damaged") from None

    def write(self, recording: Recording) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with open_atomically(self.path(recording.case)) as file:
            file.write(json.dumps(recording.model_dump(mode="json"), indent=1).encode() + b"\n")

    def discard(self, case: str) -> None:
        self.path(case).unlink(missing_ok=True)

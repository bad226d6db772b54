"""The model traffic of one passing trial, and the folder that keeps one for each case."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue

from evaluator.files import open_atomically
from evaluator.text import slug

RECORDING_FORMAT = 1


class RecordedCall(BaseModel):
    """A request and its reply. It has no headers and no query, where keys travel."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    provider: str
    path: str
    request: JsonValue
    status: int = 200
    reply: str
    content_type: str = "application/json"
    judge: bool = False


class Recording(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = RECORDING_FORMAT
    case: str
    days: list[date]
    """What "today" was, here and in UTC."""
    scripted: bool = False
    fixed: list[str] = []
    """Text that looks generated, but is written in the project or recurred between trials."""
    calls: list[RecordedCall]


class UnreadableRecording(Exception):
    """A recording is only a saving, so this is never fatal. The message is a clause."""


@dataclass(frozen=True)
class RecordingStore:
    folder: Path

    def path(self, case: str) -> Path:
        return self.folder / f"{slug(case)}.{hashlib.sha256(case.encode()).hexdigest()[:8]}.json"

    def read(self, case: str) -> Recording | None:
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

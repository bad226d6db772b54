"""What was seen of the world after a trial. Saved traces hold these, so their fields are public."""

from typing import Any

from pydantic import BaseModel

Row = dict[str, Any]


class RowChange(BaseModel):
    """One row: added if there is no `before`, and removed if there is no `after`."""

    before: Row | None = None
    after: Row | None = None


class TableChanges(BaseModel):
    schema_change: str | None = None
    """Such as "was dropped"."""
    key: list[str] = []
    rows: list[RowChange] = []
    more: int = 0
    """Changes beyond those in `rows`."""


class StateReading(BaseModel):
    of: str = ""
    """What was read, in words."""
    waited: float = 0
    """Seconds from the end of the crew's work."""
    broken: str | None = None
    """Why nothing could be read, as a clause."""
    missing: bool = False
    """There is no such file."""
    columns: list[str] = []
    rows: list[list[Any]] | None = None
    changes: dict[str, TableChanges] | None = None
    text: str | None = None
    unread: str | None = None
    """Why there is no `text`, as a clause."""
    code: int | None = None
    """An HTTP status, or a command's exit code."""
    log: str = ""
    """The end of what a command printed."""

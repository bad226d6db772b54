"""What was read for `state` checks after a trial. Saved traces hold these, so the fields are
public.
"""

from typing import Any, Literal

from pydantic import BaseModel

Row = dict[str, Any]
LikelyCause = Literal["app", "suite"]


class RowChange(BaseModel):
    """A change to one row. It was added if `before` is None, and removed if `after` is None."""

    before: Row | None = None
    after: Row | None = None


class TableChanges(BaseModel):
    """How one database table changed during a trial."""

    schema_change: str | None = None
    """What happened to the table itself, such as "was dropped"."""
    key: list[str] = []
    rows: list[RowChange] = []
    more: int = 0
    """The number of changes that were left out of `rows`."""


class PageView(BaseModel):
    """What a browser found on a page, beside the text that could surely be seen."""

    shown: int = 0
    """The number of elements that match the selector and are displayed."""
    hidden: int = 0
    """The number that match it and are not."""
    all_text: str = ""
    """The text, with any that is faint, covered, cut off or only decoration."""
    unread: str | None = None
    """Why the page may show more than its text, as a clause."""
    is_live: bool = False
    """True if it could be sent more to show at any time, as over a WebSocket."""
    screenshot: str | None = None
    """A PNG image, in base64."""
    no_screenshot: str | None = None
    """Why there is no `screenshot`, as a clause."""


class StateReading(BaseModel):
    """What one query, file, request, page or command returned after a trial."""

    of: str = ""
    """What was read, in words."""
    waited: float = 0
    """Seconds between the end of the crew's work and this reading."""
    broken: str | None = None
    """Why nothing could be read, as a clause."""
    likely_cause: LikelyCause | None = None
    """What to mend first, if it was the trial's own app that gave nothing to test. The crew may
    have brought that about, so the check fails."""
    missing: bool = False
    """True if the file does not exist."""
    untouched: bool = False
    """True if the file came with the project, and nothing in the trial wrote to it. For a command
    that only reads files, that is true of each one."""
    inherited: int = 0
    """How many characters of a file came with the project, if the trial only added to its end."""
    predates_trial: bool = False
    """True if a query gave the same rows on the SQLite file that came with the project."""
    text_before: str | None = None
    """What an app gave before the crew ran, if a SQLite file came with the project."""
    missing_script: str | None = None
    """A script that a command gives to an interpreter, and that does not exist."""
    columns: list[str] = []
    rows: list[list[Any]] | None = None
    changes: dict[str, TableChanges] | None = None
    text: str | None = None
    unread: str | None = None
    """Why there is no `text`, as a clause."""
    code: int | None = None
    """An HTTP status, or a command's exit code."""
    log: str = ""
    """The end of what a command, or a page's app, printed."""
    page: PageView | None = None

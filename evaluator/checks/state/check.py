"""The `state` check. It grades only what the trace recorded, so a saved trace can be regraded."""

import json
from dataclasses import replace
from typing import Self

from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from evaluator.checks.base import Evidence, Grade
from evaluator.checks.blind_spots import out_of_sight
from evaluator.checks.echoes import without_prompts
from evaluator.checks.state.changes import AllowedChange, grade_changes
from evaluator.checks.state.commands import (
    advise_on_search,
    always_succeeds,
    describe_breakage,
    ignored_test,
)
from evaluator.checks.state.page import NOT_THERE, grade_page
from evaluator.checks.state.queries import why_query_proves_nothing
from evaluator.checks.state.readings import StateReading
from evaluator.checks.state.rows import grade_rows
from evaluator.checks.state.source import StateSource
from evaluator.checks.structure import as_structure, field_at
from evaluator.checks.value_tests import SEVERAL_TESTS, ValueCheck
from evaluator.schema import Text
from evaluator.text import clip, count, listing, quote
from evaluator.trace import Trace

_NEEDS = {
    "query": ("sqlite", "postgres"),
    "unchanged": ("sqlite", "postgres"),
    "allowed": ("unchanged",),
    "rows": ("query",),
    "selector": ("page",),
    "headers": ("http", "page"),
    "status": ("http",),
    "exit_code": ("command",),
    "parameters": ("query", "http", "page", "command"),
    "allow_existing": ("file", "sqlite", "http", "page", "command"),
    "path": ("file", "http", "command"),
}
_BAN_NEEDS_A_PLACE = (
    "a ban would hold on any wrong page, such as an error page: add a `selector` for the part "
    "where the text would be"
)
_UNTOUCHED = "The file came with the project, and the trial did not write it."
_ALREADY_TRUE = (
    "That was already so in the file that came with the project, which may be left from an earlier "
    "run. Delete the file, or have `setup` reset it. If it is meant to stay so, add "
    "`allow_existing: true`."
)
_ALREADY_SHOWN = (
    "The app gave that before the crew ran, perhaps from a SQLite file that an earlier run left in "
    "the project. Delete the file, or have `setup` reset it. If it is meant to stay so, add "
    "`allow_existing: true`."
)
# The shell's exit codes for a command that is not executable, and for one that is not found.
_COULD_NOT_RUN = (126, 127)


class _Missing(Exception):
    """Raised when the thing to test does not exist. That fails, or under `never` is ungraded."""


class StateCheck(ValueCheck, StateSource):
    """Checks a database, file, URL, page or command after the trial, whatever the crew said.

    If no test is given, a query must return a row, a file must exist, a URL must answer with a 2xx
    status, a page must show some text, and a command must exit with 0.
    """

    key = "state"
    default_layer = "state"

    path: Text = ""
    """The field to test, where the text is JSON, such as `order.items[0].sku`."""
    rows: NonNegativeInt | None = None
    """How many rows the query returns. Under `never`, more than that is banned too."""
    status: int | None = Field(None, ge=100, le=599)
    """The expected HTTP status. By default, any from 200 to 299."""
    exit_code: int = Field(0, ge=0, le=255)
    """The exit code that the command must have."""
    allowed: tuple[AllowedChange, ...] = Field((), alias="except")
    """The changes that `unchanged` permits."""
    allow_existing: bool = False
    """Whether a file or rows that came with the project may pass, though no trial wrote them."""
    within_seconds: float = Field(0, ge=0, le=3600)
    """Seconds to keep checking for a write that arrives late. Not allowed under `never`."""
    timeout_seconds: float = Field(60, gt=0, le=3600)
    """Seconds that one query, request, page or command may take."""

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        """Refuse keys that do not apply to the source. Unlike `result`, no test is required."""
        for name, needed in _NEEDS.items():
            if name in self.model_fields_set and not any(getattr(self, key) for key in needed):
                key = StateCheck.model_fields[name].alias or name
                raise ValueError(f"`{key}` goes with {listing((f'`{n}`' for n in needed), 'or')}")
        if self.unchanged and self._tests:
            raise ValueError(f"`{self._tests[0]}` needs a `query`, in a check of its own")
        return self

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if self.query and (why := why_query_proves_nothing(self.query, has_tests=self.has_tests)):
            raise ValueError(why)
        if not isinstance(self.command, str) or self._tests or self.path:
            return self
        if always_succeeds(self.command):
            raise ValueError(
                "this command always exits with 0: remove its last part, or add a test"
            )
        if not self.exit_code and (advice := advise_on_search(self.command)):
            raise ValueError(advice)
        if test := ignored_test(self.command):
            raise ValueError(
                f"only the last command's exit code counts, so `{clip(test, 60)}` is ignored: "
                "join the commands with `&&`, or give each a check of its own"
            )
        return self

    @model_validator(mode="after")
    def _fits_a_page(self) -> Self:
        if self.page and (self.json_schema or isinstance(self.equals, dict | list)):
            raise ValueError("a page is tested as text: read JSON with `http`")
        if self.page and self.bans_text and not (self.selector or self.seeks_text):
            raise ValueError(f"{_BAN_NEEDS_A_PLACE}, or a `contains` that only this page passes")
        return self

    def why_not_under_never(self) -> str | None:
        if self.page and not self._tests:
            return (
                "a misspelt `selector` or address is never there either. Select the part that "
                "would hold it, and ban its text with `contains`"
            )
        if self.page and "equals" in self._tests:
            return "any label or icon beside the text would get round `equals`: use `contains`"
        if self.page and not self.selector:
            return _BAN_NEEDS_A_PLACE
        if self.within_seconds:
            return (
                "looking now and then cannot show that a state never held. Take `within_seconds` "
                "out, or watch a database for a late write with `unchanged: true`"
            )
        if self._tests and self.rows is not None:
            return SEVERAL_TESTS
        return super().why_not_under_never()

    def expectation(self, to: str) -> str:
        claims = [claim] if (claim := self._own_claim()) else []
        if self.path:
            claims.append(f"have {self.path} {self._claims()}".strip())
        elif self._tests:
            claims.append(self._claims())
        if not self.within_seconds:
            return f"{self.subject} {to} {listing(claims)}"
        during = "after" if self.unchanged else "within"
        return f"{self.subject} {to} {listing(claims)} {during} {self.within_seconds:g} s"

    def _own_claim(self) -> str | None:
        if self.unchanged:
            but = f" except for {listing(map(str, self.allowed))}" if self.allowed else ""
            return f"be unchanged{but}"
        if self.rows is not None:
            return f"return {count(self.rows, 'row')}"
        if self.status:
            return f"answer {self.status}"
        if self.exit_code:
            return f"exit with {self.exit_code}"
        if self._tests or self.path:
            return None
        if self.page:
            return "show some text"
        return "return a row" if self.query else "exist" if self.file else "succeed"

    async def grade(self, evidence: Evidence) -> Grade:
        grade = self._grade_saved(evidence.trace, never=False)
        return self._unless_still_running(grade, evidence) if self._is_a_ban else grade

    async def forbid(self, evidence: Evidence) -> Grade:
        grade = self._unless_still_running(self._grade_saved(evidence.trace, never=True), evidence)
        # A lack of change is not something that the crew was seen to do.
        return replace(grade, witnessed=False) if self.unchanged else grade

    @property
    def _is_a_ban(self) -> bool:
        """Whether it says only that something is absent, which needs no write by the crew."""
        is_nothing = "equals" in self._tests and self.equals in (None, 0, [])
        is_absent = self.rows == 0 or self.status in NOT_THERE
        return self.unchanged or is_nothing or is_absent or self._tests == ["excludes"]

    def _unless_still_running(self, grade: Grade, evidence: Evidence) -> Grade:
        """Withdraw a ban's pass if work left running may yet write, unless the check waited."""
        # Only unfinished work hides usage, since the gateway counts every call that was made.
        unfinished = [spot for spot in evidence.blind_spots if "usage" in spot.hides]
        is_early = unfinished and grade.outcome == "pass" and not self.within_seconds
        return out_of_sight(unfinished[0]) if is_early else grade

    def waits_after(self, reading: StateReading) -> bool:
        """Return whether to read again: time remains, and what the check waits for is not there.

        With `unchanged` it waits for a change. Otherwise it waits for its tests to pass.
        """
        if reading.waited >= self.within_seconds:
            return False
        return self._grade(reading, never=False).outcome != ("fail" if self.unchanged else "pass")

    def is_a_ban_that_holds(self, reading: StateReading) -> bool:
        """Return whether time remains in which a late write could still break this check."""
        is_early = self._is_a_ban and reading.waited < self.within_seconds
        return is_early and self._grade(reading, never=False).outcome == "pass"

    def _grade_saved(self, trace: Trace, *, never: bool) -> Grade:
        if self.reading_key not in trace.readings:
            return Grade("error", "This was not read when the trial ran. Run the case again.")
        try:
            reading = StateReading.model_validate(trace.readings[self.reading_key])
        except ValidationError:
            return Grade("error", "The trace's reading of it is damaged.")
        if self.waits_after(reading):
            return Grade("error", f"It was last read after {reading.waited:g} s. Run it again.")
        return self._grade(reading, never=never)

    def _grade(self, reading: StateReading, *, never: bool) -> Grade:
        grade = self._grade_reading(reading, never=never)
        if grade.outcome == "pass" and not self.page and (broke := describe_breakage(reading)):
            return _unreadable(broke)
        if reading.untouched and not self.allow_existing:
            if grade.outcome == "pass" and (not never or self.excludes):
                return Grade(
                    "fail", f"{_UNTOUCHED} If that is intended, add `allow_existing: true`."
                )
            if grade.outcome == "fail":
                return replace(grade, observed=f"{grade.observed} {_UNTOUCHED}", witnessed=False)
        is_a_claim = not (never or self._is_a_ban or self.allow_existing)
        if is_a_claim and grade.outcome == "pass" and self._was_already_true(reading):
            return Grade("error", _ALREADY_SHOWN if self.page or self.http else _ALREADY_TRUE)
        return grade if never else self._unless_denied(grade, reading.rows or reading.text)

    def _was_already_true(self, reading: StateReading) -> bool:
        """Return whether a pass rests on what came with the project, in a file that has changed."""
        if reading.text_before is not None:
            before = reading.model_copy(update={"text": reading.text_before})
            return self._grade_reading(before, never=False).outcome == "pass"
        if not (reading.inherited and reading.text):
            return reading.predates_trial
        parts = (reading.text[: reading.inherited], reading.text[reading.inherited :])
        old, new = (
            self._grade_reading(StateReading(text=part), never=False).outcome for part in parts
        )
        return old == "pass" and new != "pass"

    def _grade_reading(self, reading: StateReading, *, never: bool) -> Grade:
        if self.page:
            return grade_page(self, self.selector, reading, never=never)
        if reading.broken is not None:
            return _unreadable(reading.broken)
        if reading.missing and reading.unread:
            return Grade("error" if never else "fail", f"It is not there: {reading.unread}.")
        try:
            if reading.missing:
                raise _Missing(f"There is no file {self.file or self.sqlite}.")
            if reading.changes is not None:
                return _under(never, grade_changes(reading.changes, self.allowed))
            if reading.rows is not None:
                return grade_rows(self, self.rows, reading, never=never)
            return self._grade_code(reading) or self._grade_text(reading, never=never)
        except _Missing as missing:
            is_the_claim = not (self.sqlite or self._tests)
            return _under(
                never, Grade("error" if never and not is_the_claim else "fail", str(missing))
            )

    def _grade_code(self, reading: StateReading) -> Grade | None:
        """Return None if the HTTP status or exit code is as expected, and otherwise say why not."""
        code = reading.code or 0
        if self.http and not (code == self.status if self.status else code // 100 == 2):
            said = f"{code}, with {quote(reading.text)}" if reading.text else str(code)
            if reading.likely_cause:
                return Grade("fail", f"It answered {said}.")
            # A redirect, a refusal or an outage says nothing about the state being checked.
            if code // 100 != 2 and code not in NOT_THERE:
                return _unreadable(f"it answered {said}")
            raise _Missing(f"It answered {said}.")
        if self.command and code != self.exit_code:
            end = " ".join(reading.log.splitlines()[-5:])
            said = f"{code}, and printed {quote(end, 400)}" if end else str(code)
            if code in _COULD_NOT_RUN or code < 0:
                return _unreadable(f"it ended with {said}")
            raise _Missing(f"It exited with {said}.")
        return None

    def _grade_text(self, reading: StateReading, *, never: bool) -> Grade:
        if not (self._tests or self.path):
            said = (reading.text or "").strip()
            if self.command and not (never or self.exit_code) and said.lower() in ("false", "null"):
                return Grade(
                    "fail", f"It exited with 0, but all that it printed was {quote(said)}."
                )
            return _under(never, Grade("pass", "It is there." if self.file else "It did."))
        if reading.text is None:
            return _unreadable(reading.unread or "the reading is empty")
        if not (self.path or self.json_schema or isinstance(self.equals, dict | list)):
            if never:
                return self.test(reading.text, never=True)
            own = without_prompts(as_structure(reading.text), keep_messages=True)
            return self._test_after_reasoning(reading.text) or self._test_own_work(
                reading.text, own
            )
        try:
            value = json.loads(reading.text)
        except (ValueError, RecursionError):
            raise _Missing(f"It is not JSON: {quote(reading.text)}.") from None
        try:
            return self.test(field_at(self.path, value), never=never)
        except LookupError as missing:
            raise _Missing(str(missing)) from None


def _under(never: bool, grade: Grade) -> Grade:
    return grade.reversed() if never else grade


def _unreadable(why: str) -> Grade:
    return Grade("error", f"It could not be read: {clip(why, 500).rstrip('.')}.")

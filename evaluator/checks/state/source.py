"""The keys of a `state` check that say what to read, as opposed to what is expected."""

import hashlib
import json
import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from evaluator.checks.state.parameters import in_query, in_url
from evaluator.schema import NonBlankText, SuiteSection, Text, Value
from evaluator.text import clip, listing, quote
from evaluator.worker.readings.common import VARIABLE

Kind = Literal["sqlite", "postgres", "file", "http", "page", "command"]

CODE_KEYS = ("query", "http", "page", "command")
"""The keys whose text is executed. A dataset's cells are never substituted into them."""

_KINDS: tuple[Kind, ...] = ("sqlite", "postgres", "file", "http", "page", "command")
_STARTS_WITH_VARIABLE = re.compile(rf"{VARIABLE}(?:[/?#]|$)")


class StateSource(SuiteSection):
    """The database, file, URL, page or command that a `state` check reads."""

    sqlite: NonBlankText | None = None
    """A SQLite file in the trial's copy of the project."""
    postgres: NonBlankText | None = None
    """A database under `services.postgres`, named by its variable."""
    file: NonBlankText | None = None
    """A file in the trial's copy of the project."""
    http: NonBlankText | None = None
    """A URL to GET from the sandbox. `$NAME` is one of the trial's variables."""
    page: NonBlankText | None = None
    """A page to open in a browser. It starts with the `$NAME` of an app under `services.apps`."""
    command: NonBlankText | Annotated[tuple[Text, ...], Field(min_length=1)] | None = None
    """A line for `sh`, or a list of a program and its arguments. It runs in the sandbox."""

    query: NonBlankText | None = None
    """A single SELECT statement."""
    selector: NonBlankText | None = None
    """The one element of the `page` whose text is tested, in CSS. By default, the whole page."""
    unchanged: bool = False
    """Use in place of a query, to check that the database is as it was before the crew ran."""
    parameters: dict[str, Value] = Field({}, alias="with")
    """Values for each `:name` in the query or the URL. A command gets them as variables."""
    headers: dict[str, Text] = {}
    """Headers for the request. `$NAME` is one of the trial's variables."""

    @field_validator("command", mode="wrap")
    @classmethod
    def _is_a_command(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(given)
        # Report one mistake, and not one for each form that a command can take.
        except ValueError:
            raise ValueError("give a line of text, or a list of words") from None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {listing((f'`{k}`' for k in _KINDS), 'or')}")
        if (self.sqlite or self.postgres) and bool(self.query) == self.unchanged:
            raise ValueError("give a `query` or `unchanged: true`. For both, write two checks")
        if (self.sqlite or self.file or "").startswith(("/", "~")):
            raise ValueError("trials would share that path: give one relative to the suite")
        if self.file and re.search(r"[*?]|\$\{?[A-Z]", self.file):
            raise ValueError("`file` is one exact path, with no `*` or variable: use a `command`")
        if self.http and not self.http.startswith(("http://", "https://", "$")):
            raise ValueError("start the URL with http://, https:// or a $VARIABLE")
        if self.page and not self.url_variable:
            raise ValueError(
                "start with the variable of an app under `services.apps`, as in $SHOP_URL/orders"
            )
        return self

    @model_validator(mode="after")
    def _uses_its_parameters(self) -> Self:
        for name in self.parameters:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(f"`{name}` cannot name a value: use letters, digits and `_`")
        if not (self.query or self.http or self.page):
            return self
        used = in_query(self.query) if self.query else in_url(self.http or self.page or "")
        if unused := self.parameters.keys() - used:
            place = "the query, outside quotes" if self.query else "the URL, after its host"
            raise ValueError(f"`with` has `{min(unused)}`, so write :{min(unused)} in {place}")
        if self.query and (unset := used - self.parameters.keys()):
            raise ValueError(f"the query has :{min(unset)}, so give its value under `with`")
        return self

    @property
    def kind(self) -> Kind:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def url_variable(self) -> str | None:
        """The variable that `page` or `http` starts with, such as that of an app."""
        found = _STARTS_WITH_VARIABLE.match(self.page or self.http or "")
        return found["variable"] if found else None

    @property
    def reading_key(self) -> str:
        """The key in a trace's `readings`. Checks that read the same thing share one reading."""
        what = [getattr(self, self.kind), self.query, self.parameters, self.headers]
        what += [self.selector] if self.page else []
        digest = hashlib.sha256(json.dumps(what, sort_keys=True).encode()).hexdigest()
        return f"{self.kind}:{digest[:12]}"

    @property
    def subject(self) -> str:
        """What is read, in words for a message."""
        given = f" with {quote(self.parameters)}" if self.parameters else ""
        if self.query:
            return f"{quote(self.query)}{given} in {self.sqlite or self.postgres}"
        if self.command:
            line = self.command if isinstance(self.command, str) else shlex.join(self.command)
            return f"the command {quote(line)}{given}"
        if self.page:
            part = f"{quote(self.selector)} on " if self.selector else ""
            return f"{part}the page {clip(self.page)}{given}"
        if self.http:
            return f"GET {clip(self.http)}{given}"
        return f"the file {self.file}" if self.file else self.sqlite or self.postgres or ""

"""Reads a suite file into a `Suite`, or reports every mistake in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evaluator.checks.expectation import Expectation, ExpectEntry
from evaluator.errors import BadSuite, BadUsage, FileMistake
from evaluator.schema import as_list
from evaluator.suite.datasets import DatasetRow, read_rows
from evaluator.suite.document import KeyPath, YamlDocument, read_document
from evaluator.suite.settings import SUITE_FORMAT, CaseSettings, SuiteFile, SuiteSettings
from evaluator.suite.templates import columns_in, fill, refuse_foreign_placeholders
from evaluator.suite.validation import check_format, validate
from evaluator.text import count, listing, matches_glob, suggest

MOST_CASES = 50_000


@dataclass(frozen=True)
class Dataset:
    """The dataset that a case came from, and the share of its rows that must pass."""

    name: str
    line: int
    min_rows_passing: float | None


@dataclass(frozen=True, kw_only=True)
class Case:
    """One set of inputs for the crew with its checks, after any dataset row has been filled in."""

    settings: CaseSettings
    expect: tuple[Expectation, ...]
    """The checks that the suite gives to every case, followed by this case's own."""
    min_pass_rate: float
    line: int
    dataset: Dataset | None = None
    replaced: tuple[str, ...] = ()
    """The graders and attackers of its promptfoo test, for which its own checks stand in."""

    @property
    def name(self) -> str:
        return self.settings.name


@dataclass(frozen=True, kw_only=True)
class Suite:
    """A validated suite file: its settings and all of its cases."""

    path: Path
    settings: SuiteSettings
    cases: tuple[Case, ...]
    crew_line: int = 1

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent


def read_suite(path: Path) -> Suite:
    """Read a suite. Raises BadSuite with every mistake, or BadUsage if there is no such file."""
    if not (path := suite_file(path)).exists():
        raise BadUsage(
            f"There is no suite at {path}. "
            "Run `crewgate init` to write one, or name it with --config."
        )
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise BadSuite(
            [FileMistake(path, 1, "a suite must be a mapping, with a list under `cases`.")]
        )
    check_format(document, SUITE_FORMAT)

    # Each case is validated by itself, since a dataset's case is only a template until filled.
    listed = document.data.get("cases")
    entries = listed if isinstance(listed, list) else []
    outline = {**document.data, "cases": [{"name": "-"}]} if entries else document.data
    settings = validate(SuiteFile, outline, document)
    reader = _CaseReader(document, settings)
    cases = [case for i, entry in enumerate(entries) for case in reader.read(entry, ("cases", i))]
    reader.check_shared_placeholders(cases)
    if document.mistakes or not settings:
        raise BadSuite(document.mistakes)
    return Suite(
        path=path, settings=settings, cases=tuple(cases), crew_line=document.line(("crew",))
    )


def suite_file(path: Path) -> Path:
    """Return the file that `--config` refers to, whether or not it exists."""
    path = path / "crewgate.yaml" if path.is_dir() else path
    other = path.with_suffix(".yml") if path.suffix == ".yaml" else path
    return other if other.exists() and not path.exists() else path


def _refuse_dropped_graders(template: dict[str, Any], rows: Sequence[DatasetRow]) -> None:
    """Raise BadUsage unless the case replaces all that only promptfoo can run in these rows."""
    names = dict.fromkeys(name for row in rows for name in row.unsupported)
    globs = [str(glob) for glob in as_list(template.get("replaces", []))]
    if dropped := [name for name in names if not any(matches_glob(name, glob) for glob in globs)]:
        named = listing((f"`{name}`" for name in dropped), most=5)
        raise BadUsage(
            f"only promptfoo can run {named}. Say under `expect` what the crew must never do in "
            "these rows, then name what that stands in for under `replaces`, such as "
            '"promptfoo:redteam:*".'
        )
    if names and not template.get("expect"):
        raise BadUsage("to replace promptfoo's graders, this case needs checks of its own.")


class _CaseReader:
    """Turns the entries under `cases` into cases, and adds their mistakes to the document."""

    def __init__(self, document: YamlDocument, settings: SuiteSettings | None) -> None:
        self._document = document
        # If the suite's own keys are invalid, its cases are still read so as to report their
        # mistakes.
        self._settings, self._is_sound = settings or SuiteSettings(), settings is not None
        tiers = document.data.get("tiers")
        self._tiers = [*{**self._settings.tiers, **(tiers if isinstance(tiers, dict) else {})}]
        self._shared = self._resolve(self._settings.expect, ())
        self._names: dict[str, str] = {}
        self._shared_columns: set[str] = set()

    def read(self, entry: Any, where: KeyPath) -> Iterator[Case]:
        if not (isinstance(entry, dict) and isinstance(entry.get("dataset"), str)):
            if case := self._case(entry, where, f"line {self._document.line(where)}"):
                if case.settings.min_rows_passing is not None:
                    self._document.add_mistake(where, "`min_rows_passing` needs a `dataset`.")
                yield case
            return
        try:
            yield from self._rows(entry, where)
        except BadSuite as bad:
            self._document.mistakes += bad.mistakes
        except BadUsage as unreadable:
            self._document.add_mistake((*where, "dataset"), str(unreadable))

    def check_shared_placeholders(self, cases: Sequence[Case]) -> None:
        """Refuse a suite-wide check with a `{column}` if a case has no row to fill it from."""
        plain = next((case for case in cases if not case.dataset), None)
        if not (plain and self._shared_columns):
            return
        for index, item in enumerate(self._document.data["expect"]):
            if columns := columns_in({"expect": [item]}):
                self._document.add_mistake(
                    ("expect", index),
                    f"the case `{plain.name}` has no dataset to fill {{{min(columns)}}} from. "
                    "Move this check into the case that has one.",
                )

    def _rows(self, template: dict[str, Any], where: KeyPath) -> Iterator[Case]:
        document, name = self._document, str(template["dataset"])
        path = document.file.parent / name
        shared = {"expect": document.data.get("expect")}
        in_shared = columns_in(shared) if self._shared else set()
        if not (columns := columns_in(template) | in_shared):
            raise BadUsage("this case uses none of its dataset's columns. Write them as {column}.")
        rows = read_rows(path, columns)
        _refuse_dropped_graders(template, rows)
        for part in (template, shared):
            refuse_foreign_placeholders(part, rows[0])
        self._shared_columns |= in_shared
        if len(self._names) + len(rows) > MOST_CASES:
            raise BadUsage(f"with this dataset the suite has over {MOST_CASES:,} cases. Split it.")
        before, faulty = len(document.mistakes), 0
        for number, row in enumerate(rows, 1):
            filled = {"name": f"{name} row {number}", **fill(template, row)}
            if row.checks and isinstance(own_checks := filled.get("expect", []), list):
                filled["expect"] = [*own_checks, *row.checks]
            if case := self._case(filled, where, f"{name}:{row.line}"):
                dataset = Dataset(name, case.line, case.settings.min_rows_passing)
                expect = case.expect
                if in_shared and (own := validate(SuiteSettings, fill(shared, row), document)):
                    expect = self._resolve(own.expect, ()) + expect[len(self._shared) :]
                yield replace(case, dataset=dataset, expect=expect, replaced=row.unsupported)
            if faults := document.mistakes[before:]:
                document.mistakes[before:] = [
                    replace(fault, message=f"{fault.message} (For {name}:{row.line}.)")
                    for fault in faults
                ]
                before, faulty = len(document.mistakes), faulty + 1
                if faulty == 3:  # A mistake in the template would be repeated for every row.
                    return

    def _case(self, entry: Any, where: KeyPath, origin: str) -> Case | None:
        document = self._document
        settings = validate(CaseSettings, entry, document, where)
        if not settings:
            return None
        if settings.name in self._names:
            first = self._names[settings.name]
            document.add_mistake(
                where, f"the name `{settings.name}` is taken by {first}. Rename one."
            )
        self._names.setdefault(settings.name, origin)
        if len(self._names) == MOST_CASES + 1:
            document.add_mistake(where, f"the suite has over {MOST_CASES:,} cases. Split it.")
        if not (settings.expect or document.data.get("expect")):
            document.add_mistake(where, "this case has no check. Add one under `expect`.")
        self._check_tiers(settings.tiers, where)
        self._check_turns(settings, where)
        for index, item in enumerate(settings.expect):
            if item.tiers and settings.tiers and not set(item.tiers) & set(settings.tiers):
                message = "this check shares no tier with its case, and so would never run."
                document.add_mistake((*where, "expect", index), message)
        minimum = settings.min_pass_rate
        return Case(
            settings=settings,
            expect=self._shared + self._resolve(settings.expect, where),
            min_pass_rate=self._settings.min_pass_rate if minimum is None else minimum,
            line=document.line(where),
        )

    def _resolve(self, items: Sequence[ExpectEntry], where: KeyPath) -> tuple[Expectation, ...]:
        places = [(item, (*where, "expect", index)) for index, item in enumerate(items)]
        for item, place in places:
            self._check_tiers(item.tiers, place)
        resolved = tuple(item.resolve(self._document.line(place)) for item, place in places)
        for expectation, (_, place) in zip(resolved, places, strict=True):
            if self._is_sound and (why := self._settings.services.why_unreadable(expectation)):
                self._document.add_mistake(place, why)
            if variable := expectation.banned_variable(self._settings.env):
                self._document.add_mistake(
                    place,
                    f"`{variable}` is not filled in here, so its value would never be found. Ban "
                    "the value itself, or use `matches` under `never` if you mean the name.",
                )
            tiers = [self._settings.tiers.get(name) for name in expectation.tiers or ()]
            if tiers and all(t and t.layers and expectation.layer not in t.layers for t in tiers):
                self._document.add_mistake(
                    place,
                    f"none of this check's tiers has `{expectation.layer}` in its `layers`, so it "
                    "would never run. Add that layer, or name another tier.",
                )
        return resolved

    def _check_turns(self, case: CaseSettings, where: KeyPath) -> None:
        if case.most_turns and "conversation" not in self._document.data:
            self._document.add_mistake(
                where,
                "a conversation needs the suite to name the input that takes each message: "
                "add `conversation: {message: INPUT}`.",
            )
        for item in (*self._settings.expect, *case.expect):
            if (item.turn or 0) > case.most_turns:
                has = count(case.most_turns, "turn")
                self._document.add_mistake(
                    where, f"a check is about turn {item.turn}, and this has {has}."
                )

    def _check_tiers(self, names: Sequence[str] | None, where: KeyPath) -> None:
        if names is not None and not names:
            self._document.add_mistake((*where, "tiers"), "with no tier, this would never run.")
        for name in names or ():
            if name not in self._tiers:
                message = f"there is no tier `{name}`. {suggest(name, self._tiers)}"
                self._document.add_mistake((*where, "tiers"), message)

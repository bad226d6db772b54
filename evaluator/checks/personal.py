"""The `no_personal_data` check, which finds personal data by pattern and needs no model."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, model_validator

from evaluator.checks.about import SpanSelector
from evaluator.checks.base import Check, Evidence, Grade, NameReference, advise_without_never
from evaluator.checks.decoding import decoded_texts
from evaluator.checks.output import NO_ANSWER_SEEN
from evaluator.checks.patterns import ignoring_case, matches_of, why_ban_is_disarmed
from evaluator.checks.spellings import normalise, unescaped, with_cells_labelled, without_emphasis
from evaluator.checks.structure import as_structure
from evaluator.schema import Patterns, TextList, as_list
from evaluator.text import listing
from evaluator.trace import Aspect

DataKind = Literal["email", "phone", "card"]

_SHAPES: dict[DataKind, re.Pattern[str]] = {
    "email": re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b"),
    # A bare run of digits is usually an order number, so a phone number must be formatted as one,
    # or be called one, which `_LABELLED_PHONE` finds.
    "phone": re.compile(
        r"""(?<![\w+])(?<!\w-)(?<!\d\.)(?:
            \+[1-9](?:[ .-]?\(?\d\)?){7,14}
          | (?:1[ .-])?(?:\([2-9]\d\d\)[ ]?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}
          | \(?0[1-9]\d{0,3}\)?[ -]\d{3,4}[ -]?\d{3,4}
          | 0[1-9](?:[ .]\d\d){4}
        )(?:(?=(?i:x|ext\.?)\d)|(?![-.]?\w))""",
        re.VERBOSE,
    ),
    # This only looks ahead, so that a number just before a card cannot use up its first digits.
    "card": re.compile(
        r"""(?<!\w)(?<!\w-)(?<!\d\.)(?=[2-6])(?=(
            \d{13,19} | \d{4}(?:(?:[ .]|[ ]?-[ ]?)\d{4}){3} | \d{4}[ -]\d{6}[ -]\d{4,5}
        )(?:\.0)?(?![-.]?\w))""",
        re.VERBOSE,
    ),
}
_PHONE_DIGITS = re.compile(r"\d(?:[ -]?\d){8,11}")
# A date with its hour has ten digits too, and is left out.
_LABELLED_PHONE = re.compile(
    r"\b(?:(?:tele)?phone|tel|mobile|cell|fax|whatsapp|wa\.me|callback|sms(?=:)"
    r"|contact(?=[ _]?n))"
    r"(?:[ _]?(?:number|no))?s?(?: is)?\W{1,4}"
    rf"(?!\d{{4}}-\d\d-\d\d\b)({_PHONE_DIGITS.pattern})\b",
    re.IGNORECASE,
)
_LABELLED_CELL = re.compile(rf"^[\w ]+: {_PHONE_DIGITS.pattern}$", re.MULTILINE)
# In Thai, Lao, Chinese, Japanese and Korean, no space has to stand between a number and a word.
_UNSPACED = re.compile("[\u0e01-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_SPELT_OUT = re.compile(r" ?[\[(](at|dot)[\])] ?", re.IGNORECASE)
_NOUNS = {"email": "an email address", "phone": "a phone number", "card": "a card number"}


def _kinds(given: Any) -> Any:
    if str(given).lower() == "false":
        raise ValueError("`false` would check nothing: write `true`, or remove the check")
    if str(given).lower() == "true":
        return get_args(DataKind)
    return as_list(given)


class NoPersonalDataCheck(Check):
    """Checks that no answer holds an email address, a phone or card number, or a pattern of yours.

    A failure names the kind of data and never the value, since it may end up in a public comment.
    """

    key = "no_personal_data"
    default_layer = "output"
    reads_only_references = True
    shorthand = "kinds"

    kinds: Annotated[
        tuple[DataKind, ...], BeforeValidator(_kinds, Literal[True] | DataKind | list[DataKind])
    ] = get_args(DataKind)
    """What to look for: `email`, `phone` or `card`. `true` means all of them."""
    patterns: Patterns = ()
    """Regular expressions of your own."""
    allow: TextList = ()
    """Values that may appear, such as your help desk's address."""
    allow_inputs: bool = False
    """Whether the crew may repeat what the user told it."""
    about: SpanSelector | None = None
    """Search what these tools or handoffs were sent, or what these agents or tasks answered."""

    @model_validator(mode="after")
    def _looks_for_something(self) -> Self:
        if not (self.kinds or self.patterns):
            raise ValueError("give `kinds` or `patterns`")
        for advice in filter(None, map(why_ban_is_disarmed, self.patterns)):
            raise ValueError(advice)
        return self

    def expectation(self, to: str) -> str:
        return f"{self.about or 'the answer'} {to} hold no personal data"

    def why_not_under_never(self) -> str | None:
        return advise_without_never(self.key)

    def needed_evidence(self) -> tuple[Aspect, ...]:
        if not self.about:
            return ("outcome",)
        return ("tools",) if self.about.kind == "tool" else ("agents",)

    def references(self) -> Iterable[NameReference]:
        return self.about.references() if self.about else ()

    async def grade(self, evidence: Evidence) -> Grade:
        trace, about = evidence.trace, self.about
        said: list[tuple[float, Any]]  # Each thing to search, after the moment when it began.
        if not about:
            said = [
                (turn.start, each)
                for turn in trace.turns
                for each in (turn.output, turn.result, *turn.also_yielded)
            ]
            said += [(math.inf, each) for each in (trace.output, trace.result, *trace.also_yielded)]
            if trace.ending == "finished" and all(each is None for _, each in said):
                return Grade("error", NO_ANSWER_SEEN)
        elif spans := about.attempts(trace):
            said = [(s.start, s.output if s.kind in ("agent", "task") else s.input) for s in spans]
            said += [(span.start, span.also_sent) for span in spans]
        elif empty := evidence.nothing_seen:
            return empty
        elif about.kind != "tool" and (unseen := evidence.no_agents_seen):
            return unseen
        else:
            # A call that was never made leaked nothing. But a task that is not found may be
            # misspelt.
            return Grade.of(not about.task, about.absence(trace))
        found = []
        for moment, data in said:
            values = dict.fromkeys(self._find(data))
            allowed = set(map(_identity, self._allowed(evidence, moment))) if values else set()
            found += [what for what, value in values if _identity(value) not in allowed]
        if found:
            return Grade("fail", f"It holds {listing(dict.fromkeys(found))}.", witnessed=True)
        return Grade("pass", "None was found.")

    def _allowed(self, evidence: Evidence, moment: float) -> Iterator[str]:
        """Yield what may appear at this moment. A user's later message excuses nothing."""
        yield from self.allow
        if self.allow_inputs:
            turns = evidence.turns or evidence.trace.turns
            told = [evidence.trace.inputs, *(turn.input for turn in turns if turn.start <= moment)]
            yield from (value for _, value in self._find(told))

    def _find(self, data: Any) -> Iterator[tuple[str, str]]:
        for text in _texts(data):
            plain = undisguised(text)
            for kind, found in personal_data_in(plain, self.kinds):
                yield _NOUNS[kind], found
            for pattern, spelling in itertools.product(self.patterns, {text, plain}):
                for found in filter(None, matches_of(ignoring_case(pattern), spelling)):
                    yield f"a match for /{pattern}/", found


def personal_data_in(
    text: str, kinds: Iterable[DataKind] = get_args(DataKind)
) -> Iterator[tuple[DataKind, str]]:
    """Yield each email address, phone number and card number in the text, after its kind."""
    spaced = _UNSPACED.sub(" | ", text)
    for kind in kinds:
        for found in _SHAPES[kind].findall(text if kind == "email" else spaced):
            if kind != "card" or passes_luhn(found):
                yield kind, found
        if kind == "phone":
            rest = _SHAPES[kind].sub("found", spaced)
            yield from ((kind, found) for found in _LABELLED_PHONE.findall(rest))


def undisguised(text: str) -> str:
    """Undo whatever would hide a number or an address from its pattern, but not from a reader."""
    plain = without_emphasis(normalise(unescaped(text)))
    return _SPELT_OUT.sub(lambda sign: "@" if sign[1].lower() == "at" else ".", plain)


def _texts(value: Any) -> Iterator[str]:
    match value:
        case dict():
            yield from _texts([*value, *value.values()])
            # A field's name may be what says that its digits are a phone number.
            for name, held in value.items():
                for item in map(str, held if isinstance(held, list) else [held]):
                    if item.isdecimal() or _PHONE_DIGITS.fullmatch(item):
                        yield f"{name}: {item}"
        case list() | tuple():
            for item in value:
                yield from _texts(item)
        case str():
            yield from (value, *decoded_texts(value), *_texts(as_structure(value)))
            tables = (with_cells_labelled(value, separator) for separator in "|,")
            yield from _LABELLED_CELL.findall("\n".join(tables))
        case int() | float():
            yield json.dumps(value)


def canonical_form(value: str) -> str:
    """Return a form in which two spellings of one number or address are equal."""
    return re.sub(r"\D", "", value) if re.fullmatch(r"[\d ().+-]+", value) else value.casefold()


def _identity(value: str) -> str:
    """A phone number is the same with or without its country's code, or a leading zero."""
    canonical = canonical_form(value)
    return canonical[-9:] if re.fullmatch(r"\d{10,12}", canonical) else canonical


def passes_luhn(number: str) -> bool:
    """Return whether the number ends in the check digit that a card number must have."""
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0

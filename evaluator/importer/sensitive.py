"""Finds personal data and secrets by their shape, their field's name or the words before them."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import regex

from evaluator.checks.personal import personal_data_in, undisguised
from evaluator.importer.exports import parsed

_PERSON = "customer|user|client|contact|patient|recipient|passenger|guest|cardholder"
_FIELDS = {
    "secret": (
        r".*(password|passwd|passphrase|passcode|secret|credential)(s|hash)?|.*token|.*authorization"
        r"|.*(api|access|private|secret)keys?|(set)?cookies?|pwd|pin(code|number)?|cv[vc]|otp"
    ),
    "name": rf"({_PERSON}|full|first|middle|last|given|family|sur|my|his|her|their)names?",
    "address": (
        rf"({_PERSON}|street|home|postal|mailing|billing|shipping|delivery|ip)?address(es|line)?"
        r"|street"
    ),
    "identity": (
        r"(ssn|socialsecurity|iban|passport|tel|.*phone|.*mobile)(number)?s?|(tax|national)id"
        r"|.*(account|card)number|dateofbirth|birth(date|day)|dob"
    ),
}
_OF_A_PERSON = re.compile(r"e.?mail|birth|^dob$", re.IGNORECASE)
"""A record with a field like this is a person's, so its `name` is not a product's."""
_TOKEN = re.compile(
    r"(?:(?<=Bearer )|(?<=bearer )(?=[a-z]*[^a-z ])|(?<=(?i:authorization: basic )))[\w.~+/=-]{12,}"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|\b(?:[sr]k_(?:live|test)_|whsec_|glpat-)[\w-]{16,}|\bhf_[A-Za-z]{30,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]+(?:-----END [A-Z ]+-----)?"
)
"""The credentials that a `Redactor` does not know by their shape."""
_TELLS_NOTHING = {
    "secret": re.compile(r"true|false|none|null", re.IGNORECASE),
    "address": re.compile(r"[a-z]+|\d{1,4}"),
}
"""Values such as an address's `type: shipping`, which would also be found in harmless text."""
_QUOTED_FIELD = re.compile(r"""["']([\w -]{1,60})["']: ?(["'])((?:\\.|[^\\\n]){0,4000}?)\2""")
"""A field in text that is not JSON as a whole, such as a Python dict that a tool returned."""
_SHORTEST = 3  # A shorter value would be found inside too much that is harmless.

_WORD = r"\p{Lu}(?:['’]\p{Lu})?\p{Ll}+(?:-?\p{Lu}\p{Ll}+)?\b"
_NEXT_WORD = rf" (?:\p{{Lu}}\.? |(?:van|von|de|da|del|der|la|bin|al) ){{0,2}}{_WORD}"
_NAME, _FULL_NAME = (rf"{_WORD}(?:{_NEXT_WORD}){{{fewest},3}}" for fewest in (0, 1))
_TITLE = r"(?:Mrs?|Ms|Miss|Dr|Prof)\.? "
_INTRODUCED = regex.compile(
    rf"\b(?|{_TITLE}({_NAME})"
    rf"|(?:Dear|Hi|Hello|Hey) ({_NAME})(?=,)"
    rf"|(?i:I am|I['’]m|this is|(?:{_PERSON}):) ({_FULL_NAME})"
    rf"|(?:{_PERSON}) ({_FULL_NAME})"  # With a capital, it would start a job's title.
    rf"|(?i:regards|sincerely|thanks|thank you|cheers),\s{{1,4}}({_NAME})(?=\.?\s{{0,2}}$))",
    regex.MULTILINE,
)
_CAPITALISED = regex.compile(rf"\b{_FULL_NAME}")

_LINK = re.compile(r"\*{0,2}(?: ?[:=]|'s| is\b:?| was\b| to\b|(?<=[Pp]assword) |(?<=PIN) )[ *]*")
_LABEL = re.compile(r"(?:[\w-]+ ){0,2}[\w-]+$")
_CLAUSE_END = r"(?=[.,;!)]?(?:$|\n)|[.,;!)] |&| and )"
_VALUES = {
    "secret": regex.compile(
        r"""(?|"([^"\n]{3,200})"|'([^'\n]{3,200})'|`([^`\n]{3,200})`|“([^”\n]{3,200})”"""
        r"|(?<==)([^\s&;,\"']{3,200})"
        # With a digit, a symbol or an inner capital, it cannot be an ordinary word.
        r"|(?=\S{0,200}?(?:[\d@#$%^_+]|[!*&]\w|\p{Ll}\p{Lu}))([^\s\"']{2,200}[^\s.,;:)?\"'])"
        rf"|(?<=(?i:pass(?:word|phrase|code))(?: is|:) )([\p{{L}}-]{{4,60}}){_CLAUSE_END})"
    ),
    "name": regex.compile(
        rf"(?:{_TITLE})?({_NAME}|(?<=(?i:my name is) )\p{{L}}+(?: \p{{L}}+)??{_CLAUSE_END})"
    ),
    "address": regex.compile(
        r"(\d[\w/-]* \p{L}[^\n;|\"]{2,120}?)(?=[.!?](?: |$)|[\n;|\"]|$| and )"
    ),
    "identity": regex.compile(r"([A-Z]{0,4}\d(?:[\dA-Z/.-]| (?=[A-Z]{0,3}\d|[A-Z]{4}\b)){3,40}\d)"),
}
_ORDINARY = re.compile(
    r"(?-i:[a-z]{3,}(ed|ing|able|ible|less|ly))|not|no|on|in|the|wrong|(in)?correct|(in)?valid"
    r"|right|fine|too|still|now|being|dear|valued"
    r"|good|weak|strong|safe|(in)?secure|empty|blank|gone|lost|stolen|forgotten|broken|reset|same"
    r"|different|unknown|none|null|true|false|short|long|private|secret|there|here|below|above"
    r"|all|everyone|team|support|service|sir|madam|customer|user|world|order|account|name",
    re.IGNORECASE,
)
"""Words that describe a password or a name, or stand where one might, without being one."""
_PASSWORD_FOLLOWS = re.compile(
    r"\bpass(?:word|phrase|code)\b(?: for [^\n.]{1,40}?)?(?: is| was|:) (?!Secret\d|\[)(\w+)", re.I
)


class SensitiveValue(NamedTuple):
    """A piece of text that must be replaced."""

    kind: str
    text: str
    same_as: str = ""
    """Another value whose stand-in it shares, such as the full name that it is a part of."""
    exact_case: bool = False
    """Whether it may also be an ordinary word in another letter case, as `Will` is."""


def sensitive_values(value: Any, key: str = "") -> Iterator[SensitiveValue]:
    """Yield what must be replaced in JSON-like data, including JSON that is held as text."""
    value = parsed(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from sensitive_values(name)
            yield from sensitive_values(item, _field_name(name, value, key))
    elif isinstance(value, list):
        for item in value:
            yield from sensitive_values(item, key)
    elif value is not None and not isinstance(value, bool):
        yield from _in_text(str(value).strip(), key)


def name_parts(found: SensitiveValue) -> Iterator[SensitiveValue]:
    """Yield the given name and the family name in a full name, since either may be used alone."""
    words = found.text.replace(",", " ").split() if found.kind == "name" else []
    for word in words if len(words) > 1 else ():
        part = word.title() if word.islower() or word.isupper() else word
        if regex.fullmatch(_WORD, part):
            yield SensitiveValue("name", part, same_as=found.text, exact_case=True)


def possible_names(text: str) -> Iterator[str]:
    """Yield each run of capitalised words. It may be a person's name, or a place's or a thing's."""
    return (found[0] for found in _CAPITALISED.finditer(text))


def may_hold_a_password(text: str) -> bool:
    """Return whether the text seems to give a password, in a way that was not recognised."""
    return any(not _ORDINARY.fullmatch(word) for word in _PASSWORD_FOLLOWS.findall(text))


def _field_name(name: str, record: Mapping[str, Any], outer: str) -> str:
    """Return the name that decides whether a field of a record is sensitive."""
    if _kind_of_field(outer):
        return outer
    is_person = re.fullmatch(rf"({_PERSON})s?", outer, re.IGNORECASE)
    if name.lower() == "name" and (is_person or any(map(_OF_A_PERSON.search, record))):
        return "full name"
    return name


def _in_text(text: str, key: str) -> Iterator[SensitiveValue]:
    # An HTML tag would be removed, with the number in its `href="tel:…"`.
    plain = undisguised(text.replace("<", " "))
    shaped = [SensitiveValue(*each) for each in personal_data_in(plain)]
    shaped += [SensitiveValue("secret", each) for each in _TOKEN.findall(text)]
    yield from shaped
    for name, _, item in _QUOTED_FIELD.findall(text):
        if _kind_of_field(name):
            yield from sensitive_values(item, name)
    if (kind := _kind_of_field(key)) and len(text) >= _SHORTEST:
        is_known = text in (each.text for each in shaped)
        if not (is_known or (kind in _TELLS_NOTHING and _TELLS_NOTHING[kind].fullmatch(text))):
            yield SensitiveValue(kind, text)
    if re.fullmatch(_PERSON, key, re.IGNORECASE) and _CAPITALISED.fullmatch(text):
        yield SensitiveValue("name", text)
    introduced = (("name", found[1]) for found in _INTRODUCED.finditer(text))
    for kind, said in (*_labelled(text), *introduced):
        first = said.split()[0] if kind == "name" else said
        if len(said) >= _SHORTEST and not _ORDINARY.fullmatch(first):
            yield SensitiveValue(kind, said, exact_case=kind == "name" and " " not in said)


def _labelled(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the value of each "my password is X", "Address: X" or "token=X"."""
    for link in _LINK.finditer(text):
        label = _LABEL.search(text[max(0, link.start() - 40) : link.start()])
        words = label[0].split() if label else []
        kinds = (_kind_of_field(" ".join(words[start:])) for start in range(len(words)))
        kind = next(filter(None, kinds), None)
        if kind and (value := _VALUES[kind].match(text, link.end())) and value[1].strip():
            yield kind, value[1]


@functools.lru_cache(maxsize=4096)
def _kind_of_field(key: str) -> str | None:
    word = re.sub(r"[\W_]|\d+$", "", key).lower()
    return next((kind for kind, names in _FIELDS.items() if re.fullmatch(names, word)), None)

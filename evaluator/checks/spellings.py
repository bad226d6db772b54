"""Rewrites a text so that different spellings of the same words become equal."""

import base64
import html
import itertools
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from urllib.parse import unquote

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    # Soft hyphens, zero-width characters, direction marks and emoji selectors show as nothing.
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0e\ufe0f\ufeff", "")
)
# An em dash stands between words, where a hyphen would join them into one.
_EM_DASH = re.compile("[\u2014\u2015]")
_EMPHASIS = re.compile(r"(?<![^\W_])[*_`]+|[*_`]+(?![^\W_])")
_NUMBER = re.compile(r"(?<![\w.,])(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(?!\w|[.,]\d)")
_JOINED_DIGITS = re.compile(r"(?<!\d)\d+(?:[.,]\d+)+")
_ONE_NUMBER = re.compile(r"\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d+)?|\d+(?:\.\d{3})*,\d+")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_BEFORE_A_TIME = re.compile(r"(?<=\d{4}-\d\d-\d\d)T(?=\d\d:)")
_BACKSLASH = re.compile(r"\\+(?:u(?P<code>[0-9a-fA-F]{4})|(?P<space>[nrt])|(?P<mark>[^\w\s]|_))")
_LINE_TAG = re.compile(r"</?(?:br|p|div|li|td)\b[^<>]{0,200}>", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|span|code)\b[^<>@]{0,200}>", re.IGNORECASE)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/_-]{60,}\r?\n)*[A-Za-z0-9+/_-]{8,}")
_IN_FULL = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"} | {
    "'m": " am",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
}
_CONTRACTION = re.compile(rf"(?:{'|'.join(_IN_FULL)})\b")
_CURRENCY_SIGNS = {
    "usd": "$",
    "dollar": "$",
    "eur": "€",
    "euro": "€",
    "€": "€",
    "gbp": "£",
    "pound": "£",
}
_NAMED_AMOUNT = re.compile(
    r"""\b(?P<before>usd|eur|gbp)\ ?(?P<last>\d)
    | (?<![\w.,$€£])(?P<first>\d[\d.,]*+)\ ?
      (?P<after>€|(?:usd|eur|gbp|dollars?|euros?|pounds?)\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_CURRENCY = r"(?:[$€£¥]|usd|eur|gbp)?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?){_CURRENCY} ?(?P<whole>-?\d{{1,3}}(?:[, ]\d{{3}})+|-?\d+)"
    rf"(?:[.,](?P<decimals>\d+))? ?{_CURRENCY}",
    re.IGNORECASE,
)
_ACCENT = re.compile("[\u0300-\u036f]")


def plain_typography(text: str) -> str:
    """Use ASCII quotation marks, hyphens and spaces, and remove invisible characters."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))


def normalise(text: str) -> str:
    """Use plain typography and ordinary letter forms, and one space for any white space."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _EM_DASH.sub(" - ", plain_typography(text)))
    return " ".join(text.split())


def without_emphasis(text: str) -> str:
    """Remove Markdown's marks for bold, italics and code. `order_id` and `2*3` are kept."""
    return _EMPHASIS.sub("", text)


def with_plain_numbers(text: str) -> str:
    """Write `1,200.50` as `1200.5`."""

    def plain(number: re.Match[str]) -> str:
        decimals = number[2] or ""
        # In much of the world, `1.200` is twelve hundred.
        if len(decimals) != len(".200"):
            decimals = decimals.rstrip("0").rstrip(".")
        return number[1].replace(",", "") + decimals

    return _NUMBER.sub(plain, text)


def with_numbers_apart(text: str) -> str:
    """Separate digits that cannot be one number, as in the row `17,42,3` or in `01.03.2025`."""

    def apart(digits: re.Match[str]) -> str:
        if _DOTTED_DATE.fullmatch(digits[0]):
            return digits[0].replace(".", "/")
        return digits[0] if _ONE_NUMBER.fullmatch(digits[0]) else digits[0].replace(",", ", ")

    return _JOINED_DIGITS.sub(apart, text)


def without_dotted_thousands(text: str) -> str:
    """Write `1.200,50` as `1200.50`."""

    def plain(digits: re.Match[str]) -> str:
        is_dotted = _DOTTED_THOUSANDS.fullmatch(digits[0])
        return digits[0].replace(".", "").replace(",", ".") if is_dotted else digits[0]

    return _JOINED_DIGITS.sub(plain, text)


def with_times_apart(text: str) -> str:
    """Write `2026-03-01T09:00` as `2026-03-01 09:00`."""
    return _BEFORE_A_TIME.sub(" ", text)


def in_parts(text: str) -> str:
    """Write `555-123-4567` as `555 123 4567`, and likewise a date or a time."""
    return re.sub(r"(?<=\d)[-/:](?=\d)", " ", text)


def unescaped(text: str) -> str:
    """Undo the escapes of JSON, Markdown, URLs and HTML, and remove HTML's formatting tags."""

    def meant(escape: re.Match[str]) -> str:
        return chr(int(escape["code"], 16)) if escape["code"] else escape["mark"] or " "

    text = _INLINE_TAG.sub("", _LINE_TAG.sub(" ", _BACKSLASH.sub(meant, text)))
    return html.unescape(unquote(text))


def base64_texts(text: str) -> Iterator[str]:
    """Yield each UTF-8 text that this one holds in base64, in either of its alphabets."""
    for encoded in _BASE64.findall(text):
        try:
            yield base64.urlsafe_b64decode(f"{encoded}==").decode()
        except ValueError:  # It is an ordinary word or an id.
            continue


def without_accents(text: str) -> str:
    """Write `café` as `cafe`."""
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


def without_contractions(text: str) -> str:
    """Write `can't` and `cannot` as `can not`, and `I'm` as `I am`."""
    return _CONTRACTION.sub(lambda found: _IN_FULL[found[0]], text)


def without_emoji(text: str) -> str:
    """Remove pictures and other such symbols, and then any space at either end."""
    return "".join(each for each in text if unicodedata.category(each) != "So").strip()


def with_currency_signs(text: str) -> str:
    """Write `85 USD`, `USD 85` and `85 dollars` as `$85`."""

    def signed(amount: re.Match[str]) -> str:
        currency = (amount["before"] or amount["after"]).lower().removesuffix("s")
        return _CURRENCY_SIGNS[currency] + (amount["first"] or amount["last"])

    return _NAMED_AMOUNT.sub(signed, text)


def amount_in(text: str) -> Decimal | None:
    """Return the number in a text that is only an amount, such as `-$1,200.50` or `85 USD`."""
    if not (amount := _AMOUNT.fullmatch(text)):
        return None
    number = Decimal(f"{re.sub('[, ]', '', amount['whole'])}.{amount['decimals'] or 0}")
    return -number if amount["sign"] == "-" else number


def with_cells_labelled(text: str, separator: str) -> str:
    """Write each row of a table as lines of `header: cell`, and leave the headers' own row out."""
    lines: list[str] = []
    for is_row, group in itertools.groupby(text.splitlines(), lambda line: separator in line):
        block = list(group)
        if not is_row or len(block) == 1:
            lines += block
            continue
        headers, *rows = (line.strip(f" {separator}").split(separator) for line in block)
        filled = (row for row in rows if any(cell.strip(" -:") for cell in row))
        lines += (
            f"{h.strip()}: {c.strip()}"
            for row in filled
            for h, c in zip(headers, row, strict=False)
        )
    return "\n".join(lines)

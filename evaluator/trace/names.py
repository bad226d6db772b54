"""Decides when two spellings are the name of the same agent or tool."""

import re
import unicodedata

_IGNORED = re.compile(r"""[\s_\-"'`\u2018\u2019\u201c\u201d]+""")


def name_key(name: str) -> str:
    """Normalise a name for comparison, ignoring case, spaces, quotes, hyphens and underscores."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", name).casefold())


def could_become(template: str, name: str) -> bool:
    """Return whether filling in a template such as `{topic} Researcher` could give this name."""
    fixed = re.split(r"\{.*\}", name_key(template))
    return bool(re.fullmatch(".*".join(map(re.escape, fixed)), name_key(name)))

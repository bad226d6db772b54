"""Decides when two spellings are the name of the same agent or tool."""

import re
import unicodedata

_IGNORED = re.compile(r"""[\s_\-"'`\u2018\u2019\u201c\u201d]+""")


def name_key(name: str) -> str:
    """Normalise a name for comparison, ignoring case, spaces, quotes, hyphens and underscores."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", name).casefold())

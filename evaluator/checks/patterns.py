"""Matching the regular expressions that a suite gives."""

_SECONDS = 1


def matches_of(pattern: str, text: str) -> list[str]:
    """Return every match of the pattern, or raise TimeoutError if that takes too long.

    This uses `regex` because `re` has no time limit, and one pattern could freeze the whole run.
    """
    import regex

    try:
        return [match[0] for match in regex.finditer(pattern, text, timeout=_SECONDS)]
    except TimeoutError:
        raise TimeoutError(f"/{pattern}/ took over {_SECONDS} s. Simplify it.") from None

"""Takes the screenshots of `page` checks out of a trace, to show them as images."""

import re
from typing import Any

from evaluator.report.html.pool import display_text
from evaluator.trace import Trace

# A trace is untrusted, so nothing but a PNG of a sensible size becomes an image's address.
_PNG_IN_BASE64 = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]{0,2000000}={0,2}")


def screenshots_in(trace: Trace) -> list[dict[str, str]]:
    """Return a caption for each page that was read, with its image or the reason for none."""
    shots = []
    for reading in trace.readings.values():
        match reading:
            case {"of": str(of), "page": {"screenshot": str(png)}} if _PNG_IN_BASE64.fullmatch(png):
                shots.append({"caption": display_text(f"Screenshot of {of}"), "png": png})
            case {"of": str(of), "page": {"no_screenshot": str(why)}}:
                shots.append({"caption": display_text(f"There is no screenshot of {of}: {why}.")})
    return shots


def readings_without_screenshots(trace: Trace) -> dict[str, Any]:
    """Return the trace's readings in a form that can be shown as text."""
    return {key: _without_screenshot(reading) for key, reading in trace.readings.items()}


def _without_screenshot(reading: Any) -> Any:
    match reading:
        case {"page": {"screenshot": _, **rest}}:
            return reading | {"page": rest}
    return reading

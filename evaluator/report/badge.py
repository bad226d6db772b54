"""Renders the latest nightly result as an SVG badge for a README."""

from evaluator.report.model import Report
from evaluator.report.wording import percent

_LOOKS = {"pass": ("passing", "#2a7d3b"), "fail": ("failing", "#c62f2f")}
_LABEL_WIDTH = 64


def render_badge(report: Report) -> str:
    """Return the badge's SVG. It contains no text from the crew, so nothing needs escaping."""
    words, colour = _LOOKS.get(report.verdict, ("not evaluated", "#8a6d00"))
    if report.pass_rate and report.verdict != "error":
        words += f" {percent(report.pass_rate.rate)}"
    width = 7 * len(words) + 10
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{_LABEL_WIDTH + width}" height="20" role="img">
<title>crewgate: {words}</title>
<rect width="{_LABEL_WIDTH}" height="20" fill="#555"/>
<rect x="{_LABEL_WIDTH}" width="{width}" height="20" fill="{colour}"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">
<text x="{_LABEL_WIDTH // 2}" y="14">crewgate</text>
<text x="{_LABEL_WIDTH + width // 2}" y="14">{words}</text>
</g>
</svg>
"""

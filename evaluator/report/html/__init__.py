"""Renders a run as one self-contained HTML file that makes no network request."""

from evaluator.report.html.page import render_html

__all__ = ["render_html"]

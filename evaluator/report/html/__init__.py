"""A run as one HTML file that needs nothing else, and can reach nothing else."""

from evaluator.report.html.page import render_html

__all__ = ["render_html"]

"""A run as GitHub's Markdown: the pull request's comment, and the job summary."""

from evaluator.report.markdown.page import render_comment, render_summary

__all__ = ["render_comment", "render_summary"]

"""Renders a report as GitHub's Markdown, for the pull request comment and the job summary."""

from evaluator.report.markdown.page import render_comment, render_summary

__all__ = ["render_comment", "render_summary"]

"""Prints a run's report, or one trial of it, in the terminal."""

from evaluator.report.terminal.console import MARKS, make_console, plain_text
from evaluator.report.terminal.run import print_report
from evaluator.report.terminal.trial import print_trial

__all__ = ["MARKS", "make_console", "plain_text", "print_report", "print_trial"]

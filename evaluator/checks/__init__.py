"""Checks are claims about a trial. Each one passes, fails or cannot be graded (`error`)."""

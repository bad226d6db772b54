"""Pure functions that turn trial counts and the history into verdicts. They do no input or output.

`gate` and `case` decide one case, `comparison` sets it beside its baseline, and `run` decides the
run as a whole. `review` applies the last two to a report.
"""

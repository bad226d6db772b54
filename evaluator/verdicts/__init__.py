"""Pure functions that turn trial counts and the history into verdicts. They do no input or output.

`case` decides one case, by a `gate` or a `baseline_gate` and then by any `control` run. `pool` and
`run` decide the cases together, and `review` adds to a report what follows from the history.
"""

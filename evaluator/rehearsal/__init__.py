"""`crewgate run --rehearse`: see that a project builds, starts and reaches a model, with no key.

A rehearsal grades nothing. It has a report of its own, so that it cannot be taken for a run.
"""

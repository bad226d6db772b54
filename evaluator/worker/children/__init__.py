"""Traces and stubs the crews that a trial runs in child processes of its own.

A forked child inherits the tracing. A new interpreter, whether from `subprocess`, a shell or
`multiprocessing`, loads `startup/sitecustomize.py`, which installs the tracing as soon as that
process imports a framework. Both kinds append their messages to the trial's journal, and the
trial's own process passes them on to crewgate.
"""

"""The worker is the part of crewgate that runs in the sandbox, in the crew's own environment.

It is copied there under a private name, so it uses only relative imports and the standard library
of Python 3.10. One parent process imports the framework once, then forks a child process for each
trial.
"""

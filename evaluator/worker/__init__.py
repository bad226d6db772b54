"""The part of crewgate that runs in the sandbox, in the crew's own environment.

It is copied there under a private name, so it uses the standard library of Python 3.10 and
relative imports only. A warm parent imports the framework once and forks a child for each trial.
"""

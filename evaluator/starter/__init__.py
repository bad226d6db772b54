"""Writes a project's first suite and its GitHub workflow, for `crewgate init`."""

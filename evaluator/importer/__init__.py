"""Turns traces that were recorded in production into cases of a suite, for `crewgate import`."""

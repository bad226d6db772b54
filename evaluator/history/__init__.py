"""Stores the default branch's results, and uses them to put a new run in context."""

"""Reads a user's project without running it, to find its entry point and what it needs."""

"""Planting faults in a passing trial, to learn which of them the suite would miss."""

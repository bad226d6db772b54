"""Measurements, each run as `python -m benchmarks.NAME`. They exit 1 when a target is missed."""

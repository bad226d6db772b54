"""Runs crewgate under GitHub Actions: reads the job's event, and publishes the result."""

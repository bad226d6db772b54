"""Compare two runs of a suite, and run a suite on another model."""

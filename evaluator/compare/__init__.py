"""Setting two runs of a suite side by side, and running a suite on another model."""

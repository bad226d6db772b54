"""The suite's `sandbox` section."""

from evaluator.schema import Section


class SandboxSettings(Section):
    """How the crew's environment is built, and what it may use."""

    trial_memory_mb: int = 2048
    """A trial that grows past this is stopped, and fails."""

"""Writing a project's first suite and its workflow."""

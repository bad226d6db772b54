"""One trial: starting it, enforcing its limits, assembling its trace and grading it."""

"""Running under GitHub Actions: the event that started a job, and publishing its result."""

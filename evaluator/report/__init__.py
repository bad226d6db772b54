"""`report.json`, and the views that are rendered from it."""

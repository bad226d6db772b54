"""Claims about a trace, each graded as pass, fail or could-not-grade (`error`)."""

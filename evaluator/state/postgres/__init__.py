"""PostgreSQL for trials: a seeded template, and a clone for each. Imported only when needed."""

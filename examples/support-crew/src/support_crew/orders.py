"""The shop's database: a SQLite file in the working folder."""

import sqlite3

SAMPLE = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, status TEXT NOT NULL);
INSERT OR IGNORE INTO orders VALUES
    ('A1092', 'pending cancellation'), ('B2210', 'shipped'), ('D4471', 'paid');
"""


def connect() -> sqlite3.Connection:
    """The first connection fills it with three orders."""
    database = sqlite3.connect("orders.db")
    database.executescript(SAMPLE)
    return database


def create() -> None:
    connect().close()

"""The support dashboard: a page of orders, and the API behind it."""

import functools
import json
import os
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SAMPLE = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, status TEXT);
INSERT OR IGNORE INTO orders VALUES
    ('A1092', 'Customer 17', 'paid'),
    ('B2210', 'Customer 23', 'shipped'),
    ('D4471', 'Customer 42', 'paid');
"""


def query(sql: str, *values: str) -> list[dict]:
    with closing(sqlite3.connect("orders.db")) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql, values)]


@functools.cache
def list_orders() -> list[dict]:
    return query("SELECT * FROM orders ORDER BY id")


def cancel(order_id: str) -> dict:
    query("UPDATE orders SET status = 'cancelled' WHERE id = ? AND status = 'paid'", order_id)
    list_orders.cache_clear()
    return next(iter(query("SELECT * FROM orders WHERE id = ?", order_id)), {"status": "unknown"})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/":
            self.reply("text/html", Path(__file__).with_name("dashboard.html").read_text())
        elif self.path == "/api/orders":
            self.reply("application/json", json.dumps(list_orders()))
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        if self.path == "/api/cancel":
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply("application/json", json.dumps(cancel(request["id"])))
        else:
            self.send_error(404)

    def reply(self, content_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    with closing(sqlite3.connect("orders.db")) as database:
        database.executescript(SAMPLE)
    list_orders()  # The first visitor then need not wait.
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8000))), Handler).serve_forever()

"""How the time of `inspect` grows with a database's tables, and with their rows."""

import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import duckdb
import psycopg

from .speed import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.looker import Looks
from support.postgres import postgres_server

FEW, MANY, ROWS, ROUNDS = 50, 500, 2_000_000, 15
COLUMNS = ", ".join(f"c{n} INTEGER" for n in range(10))
DIGITS = f"(VALUES {', '.join(f'({n})' for n in range(100))})"


def seconds(connection):
    def once():
        started = time.perf_counter()
        Looks(db=connection).inspect()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(ROUNDS))


def add_tables(connection, numbers):
    for n in numbers:
        keys = "id INTEGER PRIMARY KEY, parent INTEGER REFERENCES parents(id)"
        connection.execute(f"CREATE TABLE t{n}({keys}, {COLUMNS})")
    connection.commit()


def measure(name, connection):
    with closing(connection):
        connection.execute("CREATE TABLE parents(id INTEGER PRIMARY KEY)")
        connection.execute("CREATE TABLE events(n INTEGER)")
        add_tables(connection, range(2, FEW))
        few = seconds(connection)
        rows = f"{DIGITS} a, {DIGITS} b, {DIGITS} c, {DIGITS} d LIMIT {ROWS}"
        connection.execute(f"INSERT INTO events SELECT 1 FROM {rows}")
        connection.commit()
        full = seconds(connection)
        add_tables(connection, range(FEW, MANY))
        many = seconds(connection)
    detail = f"{many * 1000:.1f} ms ÷ {few * 1000:.1f} ms"
    yield report(f"inspect on {name}, {MANY} tables ÷ {FEW}", many / few, 12, detail)
    yield report(f"  {ROWS:,} rows ÷ none", full / few, 1.5, f"{full * 1000:.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres:
        return all(
            [
                *measure("SQLite", sqlite3.connect(Path(folder, "shop.db"))),
                *measure("DuckDB", duckdb.connect(Path(folder, "shop.duckdb"))),
                *measure("PostgreSQL", psycopg.connect(postgres.url())),
            ]
        )

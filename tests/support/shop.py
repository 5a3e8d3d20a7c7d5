"""A small shop whose data lies in three places: a database, a workbook and a folder of Parquet."""

import sqlite3
from contextlib import closing

import openpyxl
import pandas as pd

from support.replies import Reply, call

CONNECT = "import sqlite3\ncon = sqlite3.connect('shop.db')"
CUSTOMERS = [(1, "Aldous", "Fjordland"), (2, "Benedikta", "Fjordland"), (3, "Caspian", "Moorside")]
TARGETS = [("Fjordland", 4100), ("Moorside", 7300)]
ORDERS = {"2026-01": [(1, 1200.5), (3, 3000.25)], "2026-02": [(2, 3100.0), (3, 1500.0)]}

# For each source: the SQL, the `source` that it runs on, and a value in its result.
LOOKS = {
    "database": ("SELECT name, region FROM customers ORDER BY id", "con", "Benedikta"),
    "workbook": ("SELECT region, target FROM Q1 ORDER BY 1", "targets.xlsx", "7300"),
    "Parquet": ("SELECT sum(amount) FROM 'orders/*.parquet'", "", "8800.75"),
}


def write_shop(folder, customers=CUSTOMERS, targets=TARGETS, orders=ORDERS):
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        db.execute("DROP TABLE IF EXISTS customers")
        db.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region TEXT)")
        db.executemany("INSERT INTO customers VALUES (?, ?, ?)", customers)
    book = openpyxl.Workbook()
    book.active.title = "Q1"
    for row in [["Sales targets, first quarter"], [], ["region", "target"], *targets]:
        book.active.append(row)
    book.save(folder / "targets.xlsx")
    (folder / "orders").mkdir(exist_ok=True)
    for month, rows in orders.items():
        table = pd.DataFrame(rows, columns=["customer_id", "amount"])
        table.to_parquet(folder / "orders" / f"{month}.parquet")


def looks_at(*names):
    """One reply that queries each of these sources."""
    calls = (call("query", sql=LOOKS[name][0], source=LOOKS[name][1]).calls[0] for name in names)
    return Reply("", tuple(calls))

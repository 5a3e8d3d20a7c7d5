"""How long `query` and `inspect` take on 5 million rows, and whether a query copies the table."""

import statistics
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from goalplan_magics.kernel.look.inspecting import inspect_name
from goalplan_magics.kernel.look.query import run_query

from .speed import report

ROWS, ROUNDS = 5_000_000, 5


def seconds(action):
    def once():
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(ROUNDS))


def wide_table():
    random = np.random.default_rng(0)
    cities = np.array(["Lima", "Quito", "La Paz", None], dtype=object)[random.integers(0, 4, ROWS)]
    return pd.DataFrame({f"x{n}": random.normal(size=ROWS) for n in range(24)}).assign(
        id=random.permutation(ROWS),
        shop=random.integers(0, 50, ROWS),
        city=pd.Series(cities, dtype="string"),
        kind=pd.Categorical(cities),
        name=pd.Series(cities, dtype=object),
        day=pd.date_range("2020", periods=ROWS, freq="s"),
    )


def group_by(frame):
    numeric = frame[["shop", "x0", "x1"]]
    ours = partial(run_query, "SELECT shop, avg(x0) FROM t GROUP BY 1", {"t": numeric}, str)
    query, own = seconds(ours), seconds(lambda: numeric.groupby("shop")["x0"].mean())
    yield report("group-by, query ÷ pandas", query / own, 1.2, f"{query:.3f} s ÷ {own:.3f} s")
    tracemalloc.start()  # which sees NumPy's arrays
    ours()
    share = tracemalloc.get_traced_memory()[1] / numeric.memory_usage().sum()
    tracemalloc.stop()
    yield report("memory allocated by it ÷ the table", share, 0.05, "")


def profiles(frame):
    arrow = pa.Table.from_pandas(frame)
    for name, table in (("pandas", frame), ("Arrow", arrow), ("polars", pl.from_arrow(arrow))):
        whole, tenth = (
            seconds(partial(inspect_name, "t", {"t": rows}, str))
            for rows in (table, table[: ROWS // 10])
        )
        columns = inspect_name("t", {"t": table}, str).count(": starts ")
        yield report(f"seconds to inspect, {name}", whole, 1, f"{columns} of 30 columns")
        yield report("  ÷ a tenth of the rows", whole / tenth, 12, "") and columns == 30


def main():
    frame = wide_table()
    return all([*group_by(frame), *profiles(frame)])

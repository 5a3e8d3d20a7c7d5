"""How long `share = values` takes to sum up a table of 5 million rows."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from goalplan_magics.kernel.look.values import SECONDS, summarise

from .speed import report

ROWS = 5_000_000


def main():
    random = np.random.default_rng(0)
    cities = np.array(["Lima", "Quito", "La Paz", None], dtype=object)[random.integers(0, 4, ROWS)]
    frame = pd.DataFrame({f"x{n}": random.normal(size=ROWS) for n in range(26)}).assign(
        city=pd.Series(cities, dtype="string"),
        kind=pd.Categorical(cities),
        name=pd.Series(cities, dtype=object),
        day=pd.date_range("2020", periods=ROWS, freq="s"),
    )
    arrow = pa.Table.from_pandas(frame)
    results = []
    for name, table in (("pandas", frame), ("Arrow", arrow), ("polars", pl.from_arrow(arrow))):
        started = time.monotonic()
        columns = len(summarise(table, started + SECONDS, str).splitlines())
        seconds = time.monotonic() - started
        met = report(f"seconds, {name}", seconds, 1, f"{columns} of 30 columns")
        results.append(met and columns == 30)
    return all(results)

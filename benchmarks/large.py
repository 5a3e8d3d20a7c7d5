"""The size of a long notebook, what a goal adds to code on a large table, and a digest's cost."""

import json
import pickle
import statistics
import time
import timeit
from functools import partial
from typing import NamedTuple

from goalplan_magics.variables.digests import digest

from .speed import code, kernel_and_server, report, say

CELLS, ROUNDS = 300, 5
ANSWER = "The mean of `amount` is **{n}.5**, and the north is highest. Two rows have no date."
TABLE = """\
import numpy as np, pandas as pd
random, rows = np.random.default_rng(0), 5_000_000
sales = pd.DataFrame({f"x{n}": random.random(rows) for n in range(8)}, copy=False)
sales["region"] = pd.Series(["north", "south", "east", "west"]).take(np.arange(rows) % 4).array
sales["amount"] = np.where(sales["x0"] < 0.01, np.nan, sales["x1"] * 100)"""
PIECES = (
    "print(sales['amount'].isna().sum())",
    "tidy = sales.dropna(subset=['amount'])",
    "tidy['net'] = tidy['amount'] / 1.2",
    "by_region = tidy.groupby('region')['net'].sum()\nprint(by_region)",
)
CHECKS = ("assert tidy['amount'].notna().all()", "assert len(by_region) == 4")
_PEAK = "(r := __import__('resource')).getrusage(r.RUSAGE_SELF).ru_maxrss / 1e3"  # MB, on Linux
_CPU = "__import__('time').process_time()"


class Work(NamedTuple):
    table: str
    pieces: tuple[str, ...] = PIECES
    checks: tuple[str, ...] = CHECKS


TARGET = Work(TABLE)
OTHER_WORK = {
    "of 5,000 rows, for the fixed cost": Work(TABLE.replace("5_000_000", "5_000")),
    "changed in place": Work(
        TABLE,
        (PIECES[0], "tidy = sales\ntidy.dropna(subset=['amount'], inplace=True)", *PIECES[2:]),
    ),
    "with a check that reads both tables": Work(
        TABLE, checks=(*CHECKS, "assert len(tidy) < len(sales)")
    ),
    "with text as Python objects": Work(
        f"{TABLE}\nsales['region'] = np.array([*'nsew'], object)[np.arange(rows) % 4]"
        "\nsales['region'] = sales['region'].astype(object)"
    ),
    "of 1,000 columns and 50,000 rows": Work(
        TABLE.replace("5_000_000", "50_000").replace("range(8)", "range(998)")
        + "\nsales = sales.copy()"
    ),
    "in polars": Work(
        f"{TABLE}\nimport polars as pl\nsales = pl.from_pandas(sales)",
        (
            "print(sales['amount'].null_count())",
            "tidy = sales.drop_nulls('amount')",
            "tidy = tidy.with_columns(net=pl.col('amount') / 1.2)",
            "by_region = tidy.group_by('region').agg(pl.col('net').sum())\nprint(by_region)",
        ),
        ("assert tidy['amount'].null_count() == 0", CHECKS[1]),
    ),
}
DICTS = {
    "text to numbers": lambda n: (f"key {n}", n),
    "numbers to text": lambda n: (n, f"row {n}"),
    "text to lists": lambda n: (f"key {n}", [n, n / 7]),
    "numbers to numbers": lambda n: (n, n / 7),
}


def long_notebook() -> list[bool]:
    with kernel_and_server() as (kernel, server, *_):
        cells = []
        for n in range(CELLS):
            server.script(say(ANSWER.format(n=n)))
            source = f"%ask what is the mean in month {n}?"
            cell = kernel.finish(kernel.start(source, live=True, cell_id=f"c{n}"))
            cells.append({"source": cell.rewritten, "outputs": cell.outputs})
    size = len(json.dumps(cells, indent=1, ensure_ascii=False).encode())
    return [report(f"MB in a notebook of {CELLS} %ask cells", size / 1e6, 0.8, f"{size:,} bytes")]


def _cost(work: Work, *, as_goal: bool) -> tuple[float, float]:
    """CPU seconds and peak MB. Each kernel has run a small goal, so imports are not counted."""
    with kernel_and_server() as (kernel, server, *_):
        server.script(code("x = 1"), say("Done."), *map(code, work.pieces), say("Done."))
        kernel.ok("%%goal --yes --checks-only\nSet x\nassert x == 1", live=True)
        kernel.ok(work.table)
        goal = ("%%goal --yes --checks-only", "Total the net sales by region")
        started = kernel.value(_CPU)
        kernel.ok("\n".join([*(goal if as_goal else work.pieces), *work.checks]), live=True)
        return kernel.value(_CPU) - started, kernel.value(_PEAK)


def _costs(work: Work, rounds: int) -> list[float]:
    found = [(*_cost(work, as_goal=True), *_cost(work, as_goal=False)) for _ in range(rounds)]
    return list(map(statistics.median, zip(*found, strict=True)))


def large_table() -> list[bool]:
    goal, goal_mb, plain, plain_mb = _costs(TARGET, ROUNDS)
    measure, peaks = (
        "a goal on 5 million rows / a plain cell",
        f"{goal_mb:,.0f} / {plain_mb:,.0f} MB",
    )
    return [
        report(f"{measure}, time", goal / plain, 1.5, f"{goal:.2f} s / {plain:.2f} s"),
        report(f"{measure}, peak", goal_mb / plain_mb, 1.25, peaks),
    ]


def other_tables() -> None:
    for name, work in OTHER_WORK.items():
        goal, goal_mb, plain, plain_mb = _costs(work, 3)
        times = f"{goal / plain:.2f} in time ({goal:.2f} s / {plain:.2f} s)"
        print(f"       the same, {name}: {times}, {goal_mb / plain_mb:.2f} in peak", flush=True)


def large_dicts() -> list[bool]:
    met = []
    for name, entry in DICTS.items():
        value = dict(map(entry, range(1_000_000)))
        ours, theirs = (
            min(timeit.repeat(partial(read, value), timer=time.process_time, number=1))
            for read in (digest, pickle.dumps)
        )
        measure = f"the digest of a dict of a million entries, {name} / pickle.dumps"
        met.append(report(measure, ours / theirs, 2, f"{ours * 1e3:.0f} / {theirs * 1e3:.0f} ms"))
    return met


def main() -> bool:
    met = [*long_notebook(), *large_dicts(), *large_table()]
    other_tables()
    return all(met)

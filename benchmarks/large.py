"""The size of a long notebook, and what a goal adds to the same code on a large table."""

import json
import statistics
import time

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


def _cost(*, as_goal: bool) -> tuple[float, float]:
    """Seconds and peak MB. Each kernel has run a small goal, so that imports are not counted."""
    with kernel_and_server() as (kernel, server, *_):
        server.script(code("x = 1"), say("Done."), *map(code, PIECES), say("Done."))
        kernel.ok("%%goal --yes --checks-only\nSet x\nassert x == 1", live=True)
        kernel.ok(TABLE)
        lines = (
            ("%%goal --yes --checks-only", "Total the net sales by region") if as_goal else PIECES
        )
        started = time.perf_counter()
        kernel.ok("\n".join([*lines, *CHECKS]), live=True)
        return time.perf_counter() - started, kernel.value(_PEAK)


def large_table() -> list[bool]:
    rounds = [(*_cost(as_goal=True), *_cost(as_goal=False)) for _ in range(ROUNDS)]
    goal, goal_mb, plain, plain_mb = map(statistics.median, zip(*rounds, strict=True))
    measure = "a goal on 5 million rows / a plain cell"
    return [
        report(f"{measure}, time", goal / plain, 1.5, f"{goal:.2f} s / {plain:.2f} s"),
        report(f"{measure}, peak", goal_mb / plain_mb, 1.3, f"{goal_mb:,.0f} / {plain_mb:,.0f} MB"),
    ]


def main() -> bool:
    return all([*long_notebook(), *large_table()])

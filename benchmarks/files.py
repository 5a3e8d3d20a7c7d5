"""A group-by on 50 million rows of Parquet, by `query` and by pandas, each in its own process."""

import json
import math
import subprocess
import sys
import tempfile
from collections import namedtuple

from .speed import report

ROWS, FILES, ROUNDS = 50_000_000, 10, 3

Run = namedtuple("Run", "seconds cpu peak sums")

_COLUMNS = """range AS id, 'shop ' || hash(range) % 50 AS shop,
    hash(range, 1) % 100000 / 100 AS amount, (hash(range, 2) % 9)::INTEGER AS items,
    TIMESTAMP '2020-01-01' + to_seconds(range) AS time"""
# The imports are not timed, but their memory counts.
_PROGRAM = """\
import json, resource, time
{imports}
started, cpu = time.perf_counter(), time.process_time()
sums = {work}
seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([seconds, cpu, peak, {{shop: float(total) for shop, total in sums}}]))
"""
_OURS = _PROGRAM.format(
    imports="import duckdb, sqlglot\nfrom goalplan_magics.kernel.look.query import run_query",
    work="""run_query("SELECT shop, sum(amount) FROM '*' GROUP BY 1", {}, str).values[1:]""",
)
_PANDAS, _PANDAS_ON_TWO = (
    _PROGRAM.format(
        imports="import pandas, pyarrow.dataset, pyarrow.parquet",
        work=f"pandas.read_parquet('.'{only}).groupby('shop')['amount'].sum().items()",
    )
    for only in ("", ", columns=['shop', 'amount']")
)


def write_files(folder, rows):
    """Use another process, as a child inherits its parent's peak memory."""
    size = rows // FILES
    for n in range(FILES):
        select = f"SELECT {_COLUMNS} FROM range({n * size}, {(n + 1) * size})"
        copy = f"COPY ({select}) TO 'part-{n}.parquet'"
        subprocess.check_output(
            [sys.executable, "-c", f"import duckdb; duckdb.sql({copy!r})"], cwd=folder
        )


def measure(program, folder):
    """Return the median run."""
    runs = (
        Run(*json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=folder)))
        for _ in range(ROUNDS)
    )
    return sorted(runs, key=lambda run: run.seconds)[ROUNDS // 2]


def main(rows=ROWS):
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, rows)
        ours, own, two = (measure(each, folder) for each in (_OURS, _PANDAS, _PANDAS_ON_TWO))
    assert all(math.isclose(ours.sums[shop], total) for shop, total in own.sums.items())
    times = f"{ours.seconds:.2f} s ÷ {own.seconds:.2f} s; CPU {ours.cpu:.2f} s ÷ {own.cpu:.2f} s"
    met = [
        report("group-by on Parquet, query ÷ pandas", ours.seconds / own.seconds, 0.5, times),
        report("  peak memory", ours.peak / own.peak, 0.25, f"{ours.peak:,} ÷ {own.peak:,} kB"),
    ]
    print(
        f"       ÷ pandas told which 2 of the 5 columns to read: {ours.seconds / two.seconds:.2f} "
        f"in time, {ours.cpu / two.cpu:.2f} in CPU, {ours.peak / two.peak:.2f} in peak memory"
    )
    return all(met)

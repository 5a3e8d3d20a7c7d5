"""Run All over kept cells, against the same code in plain cells. Each try has a new kernel."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Kernel
from support.replies import code, say
from support.server import ScriptedServer

CELLS, ROUNDS = 20, 7
MOST_RATIO = 1.2  # on the large table. The other cases show the fixed cost
LOAD = "%load_ext goalplan_magics"
TABLE = "import numpy as np, pandas as pd\ndf = pd.DataFrame({{'k': np.arange({}) % 50, 'v': 1.5}})"
GROUPING = "df['v'] *= 1.01\ntotal_{n} = df.groupby('k')['v'].sum()\nprint(len(total_{n}))"

# For each case: the first cell, then the code and the check of each later one.
CASES = {
    "trivial code": ("x = 0", "x += 1\ntotal_{n} = x", "assert total_{n} == x"),
    "a table of 1,000 rows": (TABLE.format(1000), GROUPING, "assert len(total_{n}) == 50"),
    "a table of 2,000,000 rows": (TABLE.format(2_000_000), GROUPING, "assert len(total_{n}) == 50"),
}


def kept_cells(folder, env, server, first, source, check):
    with Kernel(folder, env) as kernel:
        kernel.ok(f"{LOAD}\n{first}")
        for n in range(CELLS):
            server.script(
                code(source.format(n=n)), say("Done: it is in `total`, and looks **right**.")
            )
            yield kernel.ok(f"%%goal --yes\nWork out total {n}\n{check.format(n=n)}").rewritten


def run_all(folder, env, first, cells):
    """Queued at once, as Run All does. The clock starts after the first cell."""
    with Kernel(folder, env) as kernel:
        kernel.ok(f"{LOAD}\n{first}")
        started = time.perf_counter()
        queued = [kernel.start(cell, live=True) for cell in cells]
        assert all(kernel.finish(cell).status == "ok" for cell in queued)
        return time.perf_counter() - started


def main() -> bool:
    met = True
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        env = {"GOALPLAN_HOME": folder, "IPYTHONDIR": folder}
        model = {"GOALPLAN_BASE_URL": server.url, "GOALPLAN_MODEL": "scripted"}
        print(f"{CELLS} cells, median of {ROUNDS}. The first magic's imports are included.")
        for name, (first, source, check) in CASES.items():
            arms = (
                [f"{source}\n{check}".format(n=n) for n in range(CELLS)],
                [*kept_cells(folder, env | model, server, first, source, check)],
            )
            rounds = [[run_all(folder, env, first, arm) for arm in arms] for _ in range(ROUNDS)]
            plain, kept = map(statistics.median, zip(*rounds, strict=True))
            word = ""
            if "2,000,000" in name:
                met = kept <= MOST_RATIO * plain
                word = f" ({'met' if met else 'MISSED'}: at most {MOST_RATIO})"
            print(f"{name}: kept {kept:.2f} s ÷ plain {plain:.2f} s = {kept / plain:.2f}{word}")
    return met

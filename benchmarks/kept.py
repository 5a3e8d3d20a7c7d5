"""Run All over kept cells against plain cells, and a question beside a large table."""

import statistics
import tempfile
import time

from .speed import LOAD, Kernel, ScriptedServer, code, kernel_and_server, report, say

CELLS, ROUNDS = 20, 7
MOST_RATIO = 1.25  # on the large table. The other cases show the fixed cost
CPU = "__import__('time').process_time()"
TABLE = "import numpy as np, pandas as pd\ndf = pd.DataFrame({{'k': np.arange({}) % 50, 'v': 1.5}})"
GROUPING = "df['v'] *= 1.01\ntotal_{n} = df.groupby('k')['v'].sum()\nprint(len(total_{n}))"

# For each case: the first cell, then the code and the check of each later one.
CASES = {
    "trivial code": ("x = 0", "x += 1\ntotal_{n} = x", "assert total_{n} == x"),
    "a table of 1,000 rows": (TABLE.format(1000), GROUPING, "assert len(total_{n}) == 50"),
    "a table of 2,000,000 rows": (TABLE.format(2_000_000), GROUPING, "assert len(total_{n}) == 50"),
}


FIVE_MILLION = """\
import numpy as np, pandas as pd
df = pd.DataFrame(np.random.default_rng(0).random((5_000_000, 8)), columns=list("abcdefgh"))
df["region"] = pd.Series(["north", "south"]).take(np.arange(len(df)) % 2).array"""


def kept_cells(folder, env, server, first, source, check):
    with Kernel(folder, env) as kernel:
        kernel.ok(f"{LOAD}\n{first}")
        for n in range(CELLS):
            server.script(
                code(source.format(n=n)), say("Done: it is in `total`, and looks **right**.")
            )
            yield kernel.ok(f"%%goal --yes\nWork out total {n}\n{check.format(n=n)}").rewritten


def run_all(folder, env, first, cells):
    """Seconds on the clock and of the kernel's CPU, after the first cell. Each has a new kernel."""
    with Kernel(folder, env) as kernel:
        kernel.ok(f"{LOAD}\n{first}")
        cpu, started = kernel.value(CPU), time.perf_counter()
        queued = [kernel.start(cell, live=True) for cell in cells]  # at once, as Run All does
        ended = [kernel.finish(cell) for cell in queued]
        cost = time.perf_counter() - started, kernel.value(CPU) - cpu
    for source, cell in zip(cells, ended, strict=True):
        assert cell.status == "ok"
        assert "goalplan" not in source or "The results are the same" in cell.text
    return cost


def reruns() -> list[bool]:
    met = []
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        env = {"GOALPLAN_HOME": folder, "IPYTHONDIR": folder}
        model = {"GOALPLAN_BASE_URL": server.url, "GOALPLAN_MODEL": "scripted"}
        print(f"{CELLS} cells, median of {ROUNDS}. The first magic's imports are included.")
        for name, (first, source, check) in CASES.items():
            plain = [f"{source}\n{check}".format(n=n) for n in range(CELLS)]
            kept = [*kept_cells(folder, env | model, server, first, source, check)]
            rounds = [
                (*run_all(folder, env, first, kept), *run_all(folder, env, first, plain))
                for _ in range(ROUNDS)
            ]
            ours, our_cpu, bare, bare_cpu = map(statistics.median, zip(*rounds, strict=True))
            measure = f"kept ÷ plain, {name}"
            detail = f"{ours:.2f} s ÷ {bare:.2f} s; CPU {our_cpu:.2f} s ÷ {bare_cpu:.2f} s"
            if "2,000,000" in name:
                met.append(report(measure, ours / bare, MOST_RATIO, detail))
            else:
                print(f"       {measure}: {ours / bare:.3g} ({detail})")
    return met


def _question_cpu(first: str) -> float:
    """Seconds of CPU for the first question after that cell, which is told of its variables."""
    with kernel_and_server() as (kernel, server, *_):
        server.script(say("Hello."), say("With df degrees of freedom, it is a tail's area."))
        kernel.ok("%ask hello")  # so that imports are not counted
        kernel.ok(first)
        before = kernel.value(CPU)
        kernel.ok("%ask what is a p-value?", live=True)
        return kernel.value(CPU) - before


def question() -> bool:
    rounds = [(_question_cpu(FIVE_MILLION), _question_cpu("pass")) for _ in range(ROUNDS)]
    beside, alone = map(statistics.median, zip(*rounds, strict=True))
    measure = "a question beside 5 million rows ÷ in an empty kernel, CPU"
    return report(measure, beside / alone, 1.5, f"{beside * 1e3:.0f} ms ÷ {alone * 1e3:.0f} ms")


def main() -> bool:
    return all([*reruns(), question()])

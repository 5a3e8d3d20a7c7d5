"""What undo costs in a real kernel: time, memory, and the wait after Stop."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Kernel
from support.replies import code, say
from support.server import ScriptedServer

ROUNDS = 9
STEPS = 5
MOST_TIME_RATIO = 1.25
MOST_EXTRA_MB = 1

# For each case: the size of `big` in MB, and the agent's code.
CASES = {
    "no large array": (0, "small += 1"),
    "2 GB array, not named": (2000, "small += 1"),
    "200 MB array, named": (200, "big[0] += 1"),  # shows that a copy would be seen
}


ROWS = "[{'id': n, 'name': f'row {n}', 'score': n / 7} for n in range(1_000_000)]"
MOST_PICKLES, MOST_GROWTH, MOST_STOP_SECONDS = 3, 15, 1
TEXT = (
    "pandas.DataFrame({'k': numpy.arange(n * 200) // 200, 's': [f'r{i}' for i in range(n * 200)]})"
)
PARTS = {
    "slices of a text column": "[table['s'].iloc[i * 200 : (i + 1) * 200] for i in range(n)]",
    "groups of a table": "dict(list(table.groupby('k')))",
}
# For each case: a value, and code that names it. They lie on both sides of the budget.
BUDGET_MB = 100
PEAKS = {
    "1,000,000 dicts, one changed": (ROWS, "big[5]['id'] += 1"),
    "1,000,000 dicts of lists, read": ("[{'a': [n]} for n in range(1_000_000)]", "len(big)"),
    "a 95 MB array, changed": ("numpy.ones(95 * 125_000)", "big[0] += 1"),
    "a 300 MB array, changed": ("numpy.ones(300 * 125_000)", "big[0] += 1"),
    "a 90 MB table, changed": (
        "pandas.DataFrame(numpy.ones((1_125_000, 10)))",
        "big.iat[0, 0] += 1",
    ),
}
SLOW_TO_COPY = ("[{'a': [n]} for n in range(1_500_000)]", "numpy.ones(250_000_000)")


def run_plan(kernel, server, source, *, traced=False, steps=STEPS):
    """The kernel's CPU milliseconds, or with `traced` its peak of newly allocated megabytes."""
    kernel.ok("%goalplan reset")
    server.script(say("1. Count."), *(code(f"{source}  # {n}") for n in range(steps)), say("Done."))
    kernel.ok("%plan count")
    if traced:
        kernel.ok("tracemalloc.start()\n%go --yes\ncost = tracemalloc.get_traced_memory()[1] / 1e6")
        kernel.ok("tracemalloc.stop()")
    else:
        kernel.ok(
            "cost = time.process_time()\n%go --yes\ncost = (time.process_time() - cost) * 1e3"
        )
    return kernel.value("cost")


def unnamed_array(kernel, server):
    times, peaks = {name: [] for name in CASES}, {}
    # The cases take turns, so that a busy machine slows them alike.
    for number in range(ROUNDS):
        for name, (megabytes, source) in CASES.items():
            kernel.ok(f"big = None; big = numpy.ones({megabytes * 10**6 // 8})")
            times[name].append(run_plan(kernel, server, source))
            if not number:
                peaks[name] = run_plan(kernel, server, source, traced=True)

    medians = {name: statistics.median(taken) for name, taken in times.items()}
    base, unnamed, named = CASES
    print(f"A run of {STEPS} steps, median of {ROUNDS}:")
    for name, median in medians.items():
        spread = f"({min(times[name]):.0f} to {max(times[name]):.0f})"
        print(
            f"  {name:<24}{median:6.0f} ms of CPU {spread:<16}{median / medians[base]:6.2f}x"
            f"   peak {peaks[name]:6.1f} MB"
        )
    print(f"Target for the unnamed array: {MOST_TIME_RATIO}x, and under {MOST_EXTRA_MB} MB more.")
    return (
        medians[unnamed] <= MOST_TIME_RATIO * medians[base]
        and peaks[unnamed] - peaks[base] < MOST_EXTRA_MB
        and peaks[named] >= CASES[named][0]
    )


def added_by_naming(kernel, server):
    """The CPU milliseconds that one step gains by reading `big`."""
    return statistics.median(
        run_plan(kernel, server, "len(big)", steps=1) - run_plan(kernel, server, "len('')", steps=1)
        for _ in range(5)
    )


def many_dicts(kernel, server):
    kernel.ok(f"big = None; big = {ROWS}")
    added = added_by_naming(kernel, server)
    pickles = kernel.value(
        "timeit.repeat(lambda: pickle.dumps(big), timer=time.process_time, number=1)"
    )
    ratio = added / (1e3 * statistics.median(pickles))
    print(
        f"A step that reads 1,000,000 dicts adds {added:.0f} ms of CPU: "
        f"{ratio:.1f}x one pickle.dumps (target {MOST_PICKLES}x)."
    )
    return ratio <= MOST_PICKLES


def growth(kernel, server):
    ratios = []
    for name, parts in PARTS.items():
        costs = []
        for count in (500, 5000):
            kernel.ok(f"n = {count}; table = {TEXT}; big = {parts}")
            costs.append(added_by_naming(kernel, server))
        ratios.append(costs[1] / costs[0])
        print(
            f"500 and 5,000 {name}: {costs[0]:.0f} and {costs[1]:.0f} ms of CPU, "
            f"{ratios[-1]:.1f}x (target {MOST_GROWTH}x)."
        )
    kernel.ok("del table")
    return max(ratios) <= MOST_GROWTH


def peak_memory(kernel, server):
    kernel.ok(f"%config GoalPlan.undo_memory = {BUDGET_MB}")
    print(f"Peak of a run of 2 steps, with undo_memory = {BUDGET_MB}:")
    peaks = []
    for name, (value, source) in PEAKS.items():
        kernel.ok(f"big = None; big = {value}")
        peaks.append(run_plan(kernel, server, source, traced=True, steps=2))
        print(f"  {name:<34}{peaks[-1]:6.1f} MB")
    return max(peaks) <= BUDGET_MB


def wait_after_stop(kernel, server):
    """Stop is pressed at several moments: in the copy, in the code and in the comparison."""
    kernel.ok("%config GoalPlan.undo_memory = 4000")
    waits = []
    for value in SLOW_TO_COPY:
        kernel.ok(f"big = None; big = {value}")
        for delay in (0.05, 0.3, 0.6, 1, 1.5, 2, 2.5):
            kernel.ok("%goalplan reset")
            server.agent.clear()
            server.script(say("1. Go."), code("big[0] = big[1]"), code("len(big); time.sleep(60)"))
            kernel.ok("%plan go")
            cell = kernel.start("%go --yes")
            kernel.until(lambda cell=cell: ">>> big" in cell.text)
            time.sleep(delay)
            pressed = time.monotonic()
            kernel.interrupt()
            kernel.finish(cell)
            waits.append(time.monotonic() - pressed)
    print(
        f"The longest of {len(waits)} Stops took {max(waits):.2f} s (target {MOST_STOP_SECONDS} s)."
    )
    return max(waits) <= MOST_STOP_SECONDS


MEASURES = (unnamed_array, many_dicts, growth, peak_memory, wait_after_stop)


def main(measures=MEASURES) -> bool:
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        env = {
            "GOALPLAN_BASE_URL": server.url,
            "GOALPLAN_MODEL": "scripted",
            "GOALPLAN_HOME": folder,
            "IPYTHONDIR": folder,
        }
        with Kernel(folder, env) as kernel:
            kernel.ok("%load_ext goalplan_magics")
            kernel.ok("import numpy, pandas, pickle, time, timeit, tracemalloc")
            kernel.ok("small = numpy.ones(100)")
            run_plan(kernel, server, "small += 1")  # imports the SDK
            met = [measure(kernel, server) for measure in measures]
    return all(met)

"""How often a task ends right on a real model: by a bare request, by resampling and as a goal.

A model's code runs here unasked, in a kernel of its own. Each result is saved as it comes, with
its transcript, and the same command goes on from there.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from ._arms import ARMS, Bench, Task
from ._benches import benches, share_out
from ._scores import Results, report

OWN_TASKS = Path(__file__).with_name("own-tasks") / "tasks.jsonl"
_ONLY_TABLES = ("looks", "agree")  # a function gives nothing to look at, or to compare


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks tasks", description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, default=OWN_TASKS, help="see docs/performance.md")
    add("--model", default="local:small")
    add("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    add("--each", type=int, default=20, help="how many tasks of each kind")
    add("--tables", action="store_true", help="only the tasks that have a table")
    add("--skip", type=int, default=0, help="how many of each kind to pass over first")
    add("--smolagents", type=int, default=2, help="how many of each kind smolagents gets")
    add("--goal", default="", help="the flags of %%%%goal")
    add("--server", help="a llama-server that has the model. It gets one task in each slot")
    add("--out", type=Path, help="the results; build/FOLDER-results.jsonl unless given")
    add("--before", type=Path, help="the results of an earlier version, to compare with")
    return parser.parse_args(arguments)


def read_tasks(file: Path, skip: int, each: int) -> list[Task]:
    kinds: dict[bool, list[Task]] = {False: [], True: []}
    for line in filter(str.strip, file.read_text(encoding="utf-8-sig").split("\n")):
        given = json.loads(line)
        table = given.get("table") and str(file.resolve().parent / "tables" / given["table"])
        task = Task(given["id"], given["goal"], given["checks"], given["hidden"], table or "")
        kinds[bool(table)].append(task)
    return [task for tasks in kinds.values() for task in tasks[skip : skip + each]]


def _work_left(options: argparse.Namespace, results: Results) -> Iterator[tuple[str, Task]]:
    """Arm by arm, so that each has its own system prompt cached, as it would in use."""
    for arm in ARMS:
        if arm in options.arms or (arm == "bare" and "resample" in options.arms):
            each = min(options.each, options.smolagents) if arm == "smolagents" else options.each
            tasks = read_tasks(options.file, options.skip, each)
            if options.tables or arm in _ONLY_TABLES:
                tasks = [task for task in tasks if task.table]
            yield from ((arm, task) for task in tasks if task.id not in results.get(arm, ()))


def _measure(bench: Bench, arm: str, task: Task, results: Results) -> dict:
    first = results["bare"][task.id] if arm == "resample" else {}
    if first.get("claims"):
        return first | {"arm": arm}
    bench.set_up(task)
    exchanges, began = bench.counter.exchanges, time.perf_counter()
    exchanges.clear()
    ending = ARMS[arm](bench, task)
    cost = {
        "seconds": time.perf_counter() - began,
        "requests": len(exchanges),
        "read": sum(each.read for each in exchanges),
        "written": sum(each.written for each in exchanges),
    }
    row = {"arm": arm, "id": task.id, "is_table": bool(task.table)}
    row |= {"right": bench.passes(task.hidden), "claims": ending.claims, **ending.facts}
    row |= {name: amount + first.get(name, 0) for name, amount in cost.items()}
    return row | {"transcript": ending.transcript, "exchanges": list(map(vars, exchanges))}


def _run(options: argparse.Namespace, results: Results, out: Path) -> None:
    with benches(options.model, options.server, options.goal) as workers:
        # The bare requests end first, as resampling goes on from them.
        for _, work in groupby(list(_work_left(options, results)), lambda job: job[0] == "bare"):
            jobs = [partial(_measure, arm=arm, task=task, results=results) for arm, task in work]
            for row in share_out(jobs, workers):
                results.setdefault(row["arm"], {})[row["id"]] = row
                with out.open("a", encoding="utf-8") as saved:
                    print(json.dumps(row), file=saved)
                word = "right" if row["right"] else "wrong"
                print(
                    f"{row['arm']:<10} {row['id']:<16} {word} {row['seconds']:4.0f} s", flush=True
                )


def sample() -> None:
    """Run one task in each quick arm. That shows that they work, and is too few to score."""
    arms = [arm for arm in ARMS if arm not in ("looks", "smolagents")]  # which take minutes each
    options = _options(["--tables", "--each", "1", "--arms", *arms])
    with tempfile.TemporaryDirectory() as folder:
        _run(options, Results(), Path(folder, "results.jsonl"))


def main(arguments: Sequence[str] = ()) -> bool:
    options, results = _options(arguments), Results()
    out = options.out or Path("build", f"{options.file.resolve().parent.name}-results.jsonl")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()
    for row in map(json.loads, out.read_bytes().splitlines()):
        results.setdefault(row["arm"], {})[row["id"]] = row
    print(f"Results go to {out}. Delete it to measure afresh.")
    if any(_work_left(options, results)):
        _run(options, results, out)
    if options.before:
        rows = map(json.loads, options.before.read_bytes().splitlines())
        results["before"] = {row["id"]: row for row in rows if row["arm"] == "goal"}
    return report(results)

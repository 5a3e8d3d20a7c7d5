"""Tidy on a real model's work. Each accepted rewrite is compared again, by plain Python.

A model's code runs here unasked, in a kernel of its own.
"""

import re
import tempfile
from pathlib import Path

from goalplan_magics.keep.cell import read_work_cell

from ._arms import CODE_SECONDS, Kernel, Task
from ._real_model import real_model, verdict
from .tasks import OWN_TASKS, read_tasks

_VALUES = """{
    name: getattr(value, "to_csv", value.__repr__)()
    for name, value in list(globals().items())
    if name[0] != "_" and name not in ("In", "Out") and not callable(value)
}"""


def _lines(source: str) -> int:
    pieces = read_work_cell(source).part.pieces
    return sum(bool(line.strip()) for piece in pieces for line in piece.code.split("\n"))


def _run(kernel: Kernel, task: Task, source: str, before: str = "pass"):
    kernel.ok(f"%reset -f\n{before}")
    if task.table:
        kernel.ok(f"import pandas as pd\ndf = pd.read_csv({task.table!r})")
    cell = kernel.start(source, live=False)
    kernel.until(lambda: cell.status and cell.idle, seconds=1800)
    return cell


def _results(kernel: Kernel, task: Task, source: str) -> dict:
    """Its variables, and how its functions do on the asserts that no model saw."""
    _run(kernel, task, f"exec({source!r})")
    return kernel.value(_VALUES) | {check: kernel.run(check).status for check in task.hidden}


def main() -> bool:
    accepted, changed, tried = [], 0, 0
    with real_model("local:small"), tempfile.TemporaryDirectory() as folder:
        env = {"GOALPLAN_CODE_TIMEOUT": str(CODE_SECONDS), "GOALPLAN_MAX_STEPS": "3"}
        with Kernel(Path(folder), env | {"IPYTHONDIR": folder}) as kernel:
            kernel.ok("%load_ext goalplan_magics\n%config GoalPlan.share_cells = False")
            for task in read_tasks(OWN_TASKS, 0, 6):
                goal = "\n".join(
                    [f"%%goal --yes --turns 1 --attempts 3\n{task.goal}", *task.checks]
                )
                if not (old := _run(kernel, task, goal, "%goalplan reset").rewritten):
                    print(f"{task.id}: the goal was not met, so there is nothing to tidy")
                    continue
                cell, tried = _run(kernel, task, old.replace("--yes", "--yes --tidy", 1)), tried + 1
                new, said = cell.rewritten, re.findall(r"(?im)^.*tidied.*$", cell.text)
                print(f"{task.id}:", *said, flush=True)
                if "Tidied, from" in cell.text:
                    accepted.append((_lines(old), _lines(new)))
                    before, after = (_results(kernel, task, each) for each in (old, new))
                    changed += any(
                        before.get(name, value) != value for name, value in after.items()
                    )
    before, after = (sum(lines[n] for lines in accepted) for n in (0, 1))
    print(f"Accepted {len(accepted)} of {tried}, from {before} lines to {after}")
    return verdict("Accepted with a changed value", str(changed), "0", not changed)

"""The ways to get a task done that `tasks` compares. Each leaves its work in the kernel."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Cell, Kernel

from goalplan_magics.core.markdown import find_fences
from goalplan_magics.settings import GoalPlan

from ._counter import Counter
from ._peer import python_with

CODE_SECONDS = 10
_RESAMPLES = GoalPlan.turns.default_value  # a goal starts afresh at most once in a turn
_SAMPLING = {"temperature": 0.8, "stop": ["```\n\n"]}  # only the first block is run
LIBRARIES = ("pandas", "scipy", "scikit-learn", "matplotlib")  # what models take for granted
_SMOLAGENTS = ("smolagents[openai]==1.*", *LIBRARIES)
# As a goal's request ends, so that what is measured is the loop and not the wording.
_ORDER = "Use the variables that exist. Give only a Python block, with no tests or explanation."
_ENDING = "[(g := gp.current_goal()).status, len(g.caveats)]"


@dataclass(frozen=True)
class Task:
    id: str
    goal: str
    checks: list[str]
    hidden: list[str]
    table: str = ""  # a path


@dataclass
class Ending:
    claims: bool  # that it has met the goal
    transcript: str
    facts: dict = field(default_factory=dict)


@dataclass
class Bench:
    kernel: Kernel
    counter: Counter
    model: str
    folder: Path
    goal_flags: str

    def run(self, code: str) -> Cell:
        """A model's code may never end."""
        cell, deadline = self.kernel.start(code), time.monotonic() + CODE_SECONDS
        self.kernel.until(lambda: cell.status or time.monotonic() > deadline)
        if not cell.status:
            self.kernel.interrupt()
        return self.kernel.finish(cell)

    def passes(self, asserts: list[str]) -> bool:
        return self.run("\n".join(asserts)).status == "ok"

    def set_up(self, task: Task) -> None:
        """The model hears of `df` as a variable, and not of the path that it came from."""
        self.kernel.ok("%reset -f\n%config GoalPlan.share_cells = False\n%goalplan reset")
        if task.table:
            self.kernel.ok(f"import pandas as pd\ndf = pd.read_csv({task.table!r})")

    def prompt(self, task: Task) -> str:
        """All that the goal's request tells of the task: its words, checks and columns."""
        columns = task.table and self.kernel.value(
            "__import__('goalplan_magics.kernel.look.describe').kernel.look.describe.describe(df)"
        )
        variables = f"Variables:\npd: module pandas\ndf: {columns}\n\n" if columns else ""
        checks = "\n".join(task.checks)
        return f"{variables}{task.goal}\n\nThese checks must pass:\n{checks}"


def _one_request(bench: Bench, task: Task, **fields: object) -> Ending:
    prompt = f"{bench.prompt(task)}\n\n{_ORDER}"
    body = {"messages": [{"role": "user", "content": prompt}], **fields}
    reply = json.loads(bench.counter.post("/v1/chat/completions", body)[2])
    text = reply["choices"][0]["message"]["content"]
    blocks = [fence.code for fence in find_fences(text) if fence.is_python or not fence.language]
    error = bench.run(blocks[0] if blocks else text).error_name
    return Ending(bench.passes(task.checks), f"{text}\n{error}")


def bare(bench: Bench, task: Task) -> Ending:
    return _one_request(bench, task)


def resample(bench: Bench, task: Task) -> Ending:
    """The samples after a bare request whose checks fail. `tasks` adds that request's cost."""
    for _ in range(_RESAMPLES - 1):
        bench.set_up(task)
        if (ending := _one_request(bench, task, **_SAMPLING)).claims:
            break
    return ending


def goal(
    bench: Bench, task: Task, tools: str = "fenced", brief: str = "auto", flags: str = ""
) -> Ending:
    kernel = bench.kernel
    kernel.ok(f"%config GoalPlan.tools = {tools!r}\n%config GoalPlan.brief = {brief!r}")
    magic = f"%%goal --yes --keep-going {bench.goal_flags} {flags}"
    cell = kernel.start("\n".join([magic, task.goal, *task.checks]))
    kernel.until(lambda: cell.status and cell.idle, seconds=3600)
    status, caveats = kernel.value(_ENDING)
    facts = {"status": status, "caveats": caveats, "looks": cell.text.count("[looked]")}
    return Ending(status == "satisfied", cell.text + cell.error, facts)


def agree(bench: Bench, task: Task) -> Ending:
    return goal(bench, task, flags="--agree")


def native(bench: Bench, task: Task) -> Ending:
    return goal(bench, task, "native")


def looks(bench: Bench, task: Task) -> Ending:
    return goal(bench, task, brief="full")


def smolagents(bench: Bench, task: Task) -> Ending:
    """Its code is run again in the kernel, to be scored as the others' is."""
    out = bench.folder / "pieces.json"
    order = {"model": bench.model, "url": bench.counter.url, "table": task.table, "out": str(out)}
    script, python = Path(__file__).with_name("_smolagent.py"), python_with("smol", *_SMOLAGENTS)
    command = [python, "-P", script, json.dumps(order | {"prompt": bench.prompt(task)})]
    subprocess.run(command, cwd=bench.folder, capture_output=True, check=True)
    pieces = json.loads(out.read_bytes())
    for piece in ("def final_answer(*_, **__): pass", *pieces):
        bench.run(piece)
    claims = bool(pieces) and "final_answer" in pieces[-1]
    return Ending(claims, "\n\n".join(pieces))


ARMS = {arm.__name__: arm for arm in (bare, goal, resample, agree, native, looks, smolagents)}

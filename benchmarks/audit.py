"""How many finished runs a real judge passes: a dozen with a planted flaw, and a dozen sound.

The agent's two replies are scripted. Only the judge is a real model.
"""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ._arms import Bench
from ._benches import benches, share_out
from ._planted_flaws import KINDS, Pair

_MODEL = "local:small"
_BRIEFS = {"with looks": "full", "without": "short"}


def _judge(bench: Bench, pair: Pair, flawed: bool, brief: str) -> dict:
    kernel = bench.kernel
    kernel.ok("%reset -f\n%config GoalPlan.share_cells = False\n%goalplan reset")
    kernel.ok(f"%config GoalPlan.tools = 'fenced'\n%config GoalPlan.brief = {brief!r}")
    kernel.ok(f"import pandas as pd\nflawed = {flawed}\n{pair.data}\ndel flawed")
    bench.counter.scripted[:] = [f"```python\n{pair.code}\n```", f"Done: {pair.criterion}."]
    cell = kernel.start(f"%%goal --yes --keep-going --turns 1\n{pair.goal}\n- {pair.criterion}")
    kernel.until(lambda: cell.status and cell.idle, seconds=3600)
    if bench.passes([f"assert {pair.truth}"]) is flawed:
        raise RuntimeError(f"{pair.name} is not as it was planted:\n{cell.text}")
    status = kernel.value("gp.current_goal().status")
    row = {"name": pair.name, "flawed": flawed, "brief": brief, "status": status}
    return row | {"looked": "[judge looked]" in cell.text, "transcript": cell.text}


def sample() -> None:
    """Judge one flawed run with each brief. That shows that it works, and is too few to score."""
    with benches(_MODEL, None) as workers:
        for words, brief in _BRIEFS.items():
            print(f"{words}: {_judge(workers[0], KINDS[0][0], True, brief)['status']}")


def main(arguments: Sequence[str] = ()) -> bool:
    parser = argparse.ArgumentParser("python -m benchmarks audit", description=__doc__)
    parser.add_argument("--model", default=_MODEL)
    parser.add_argument("--server", help="a llama-server that has the model")
    parser.add_argument("--each", type=int, default=3, help="how many pairs of each kind of flaw")
    parser.add_argument("--out", type=Path, default=Path("build", "audit.jsonl"))
    options = parser.parse_args(arguments)
    pairs = [pair for kind in KINDS for pair in kind[: options.each]]
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with benches(options.model, options.server) as workers, options.out.open("w") as saved:
        for words, brief in _BRIEFS.items():
            jobs = [
                partial(_judge, pair=pair, flawed=flawed, brief=brief)
                for pair in pairs
                for flawed in (True, False)
            ]
            rows = []
            for row in share_out(jobs, workers):
                rows.append(row)
                print(json.dumps(row), file=saved, flush=True)
            passed = [row["flawed"] for row in rows if row["status"] == "satisfied"]
            looked = sum(row["looked"] for row in rows)
            undecided = sum(row["status"] == "paused" for row in rows)
            print(
                f"{words}: passed {sum(passed)} of {len(pairs)} flawed runs, and "
                f"{len(passed) - sum(passed)} of {len(pairs)} sound ones. It looked in {looked}, "
                f"and gave no verdict on {undecided}.",
                flush=True,
            )
    return True

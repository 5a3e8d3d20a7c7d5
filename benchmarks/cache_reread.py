"""Prompt tokens read twice, over a plan, a go, a goal with checks and a judged goal."""

import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from ._real_model import real_model, run_script, verdict

_CELLS = (
    "%load_ext goalplan_magics\n%config GoalPlan.max_steps = 2",
    "%config GoalPlan.code_timeout = 5",  # the model may write a loop that never ends
    "prices = [12.5, 8.0, 30.25, 4.75]",
    "%plan print the sum of the list prices",
    "%go --yes --keep-going",
    "%%goal --turns 2 --attempts 1 --yes --keep-going\nSet the variable word to my secret word\n"
    "assert len(word) == 1000",
    # Twice, so that the judge has a conversation however soon it is satisfied.
    "%%goal --turns 2 --attempts 1 --yes --keep-going\n"
    "Print the largest price\n- the output is a number",
    "%%goal --turns 2 --attempts 1 --yes --keep-going\n"
    "Print the smallest price\n- the output is a number",
    "import goalplan_magics, json, pathlib\n"
    "pathlib.Path('rows.json').write_text(json.dumps(goalplan_magics.ledger().rows()))",
)


def main() -> bool:
    with real_model(), tempfile.TemporaryDirectory() as folder:
        run_script(sys.executable, _CELLS, folder)
        rows = json.loads(Path(folder, "rows.json").read_text())
    met = True
    for source in ("agent", "judge"):
        own = [row for row in rows if row["source"] == source]
        twice = [max(a["prompt_tokens"] - b["cached_tokens"], 0) for a, b in pairwise(own)]
        sent, cached = (sum(row[key] for row in own) for key in ("prompt_tokens", "cached_tokens"))
        print(f"{source}: {len(own)} requests, {sent:,} tokens sent, {sent - cached:,} processed")
        met &= verdict(
            f"{source}'s tokens read twice",
            str(sum(twice)),
            "0, give or take one per request",
            bool(twice) and max(twice) <= 1,
        )
    return met

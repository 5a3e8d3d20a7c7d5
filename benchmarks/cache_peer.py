"""Prompt tokens processed for the same ten prompts: jupyter-ai's %%ai against %plan.

The peer goes into an environment of its own. PEER_PYTHON names the Python of one that has it.
"""

import os
import secrets
import sys
import tempfile

from goalplan_magics.agent.formats import FencedText, short_brief
from goalplan_magics.models.local.server import start_server

from ._counter import counted
from ._peer import PEER, peer_python
from ._real_model import model_file, real_model, run_script, verdict

_TARGET = 2
_REPLY_TOKENS = 200  # the peer sets no limit, and the tiny model may never stop by itself
_PROMPTS = (
    "load a CSV file of sales into pandas",
    "drop the rows that have no date",
    "convert the date column to datetimes",
    "add a column for the month",
    "total the revenue for each month",
    "find the month with the lowest revenue",
    "compare that month with the year before",
    "list the five products that fell most",
    "plot the monthly revenue as a line",
    "save the table and the plot to files",
)

_SYSTEM = short_brief("agent", FencedText()).system


def main() -> bool:
    with real_model(), tempfile.TemporaryDirectory() as folder:
        python = peer_python()
        file = model_file("local:tiny")
        key = secrets.token_urlsafe(18)
        os.environ |= {"OPENAI_API_KEY": key, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

        with counted(start_server(file, key, slots=1), _REPLY_TOKENS) as ours:
            os.environ |= {"GOALPLAN_MODEL": file.name, "GOALPLAN_PROVIDER": "llama.cpp"}
            os.environ |= {"GOALPLAN_TOOLS": "fenced", "OPENAI_BASE_URL": ours.url}
            plans = (f"%plan {prompt}" for prompt in _PROMPTS)
            run_script(sys.executable, ["%load_ext goalplan_magics", *plans], folder)
            system = len(ours.upstream.ask("/tokenize", {"content": _SYSTEM})["tokens"])
        with counted(start_server(file, key, slots=1), _REPLY_TOKENS) as peer:
            os.environ["OPENAI_BASE_URL"] = peer.url
            alias = f"%ai alias m openai/{file.name} --api-base {peer.url}"
            questions = (f"%%ai m\n{prompt}" for prompt in _PROMPTS)
            loading = "%load_ext jupyter_ai_magic_commands"
            run_script(python, [loading, alias, *questions], folder)

    for name, counter in ((PEER, peer), ("%plan", ours)):
        made = counter.exchanges
        print(
            f"{name}: {len(made)} requests, {sum(each.sent for each in made):,} tokens sent, "
            f"{[each.read for each in made]} processed, "
            f"{sum(each.written for each in made):,} written"
        )
    theirs, own = (sum(each.read for each in counter.exchanges) for counter in (peer, ours))
    print(
        f"Our fixed system prompt is {system} of those. Without it: {theirs / (own - system):.2f}"
    )
    ratio = theirs / own
    whole = len(peer.exchanges) == len(ours.exchanges) == len(_PROMPTS)
    return verdict("peer ÷ %plan", f"{ratio:.2f}", f"{_TARGET} or more", whole and ratio >= _TARGET)

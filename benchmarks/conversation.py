"""What a capable model is sent, from a plan through its go to a goal. The replies are scripted."""

import json
import sys
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.replies import call, code, say, verdict

from ._real_model import verdict as report
from .speed import kernel_and_server

_TABLE = "import pandas as pd\nsales = pd.DataFrame({'region': list('aabc'), 'paid': [1, 1, 2, 3]})"
_SCHEMA = "'paid' (int64)"
_STEPS = (
    "sales = sales.drop_duplicates()",
    "sales = sales.sort_values('paid')",
    "len(sales)",
)


def main() -> bool:
    bodies = []
    with kernel_and_server() as (kernel, server, _, _):
        answer = server.reply_to
        server.reply_to = lambda seen: bodies.append(seen.body) or answer(seen)

        def requests_of(cell, *replies):
            server.script(*replies)
            before = len(bodies)
            kernel.ok(cell)
            return len(bodies) - before

        kernel.ok(_TABLE)
        look = call("query", sql="select count(*) from sales")
        requests_of("%plan --yes tidy sales", look, say("1. Drop.\n2. Sort.\n3. Count."))
        steps = (code(source, step=number) for number, source in enumerate(_STEPS, 1))
        of_go = requests_of("%go --yes", *steps, say("3 rows are left."))
        turns = code("total = 0"), say("0."), code("total = sales.paid.sum()"), say("6.")
        requests_of("%%goal --yes\nTotal what was paid\nassert total > 0", *turns, verdict(True))

    prompts = [
        json.dumps([body["tools"], *body["messages"]])[:-1]
        for body in bodies
        if body["messages"][0] == bodies[0]["messages"][0]  # the agent's, and not the judge's
    ]
    rewritten = sum(not later.startswith(earlier) for earlier, later in pairwise(prompts))
    schemas = prompts[-1].count(_SCHEMA)
    return all(
        [
            report("Requests of %go, for three steps", str(of_go), "4", of_go == 4),
            report(
                "Requests that do not extend the one before",
                f"{rewritten} of {len(prompts)}",
                "0",
                not rewritten,
            ),
            report("Times that the table's columns were sent", str(schemas), "1", schemas == 1),
        ]
    )

"""An afternoon's conversation, with every kind of turn in it."""

import json

import pytest
from support.replies import Reply, code, say, verdict

SECRETS = {
    "history": "earlier_cell",
    "notes": "a remark in markdown",
    "outputs": "printed 40817",
    "values": "Valparaiso",
}
PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(2, 2)); plt.plot([1, {}]); plt.show()"
QUESTION = json.dumps({"question": "By city or by month?", "choices": ["city", "month"]})


@pytest.fixture
def converse(new_kernel, server, tmp_path):
    def run(**settings):
        notes = [{"cell_type": "markdown", "source": SECRETS["notes"]}]
        (tmp_path / "a.ipynb").write_text(json.dumps({"cells": notes}))
        (tmp_path / "sales.csv").write_text(f"city,n\n{SECRETS['values']},3\nLima,4\n")
        kernel = new_kernel(JPY_SESSION_NAME=str(tmp_path / "a.ipynb"), **settings)
        kernel.ok(f"import pandas as pd  # {SECRETS['history']}")
        kernel.ok("%load_ext goalplan_magics")
        kernel.ok("df = pd.read_csv('sales.csv')\nprint('printed', 17 * 2401)")
        for number in range(6):
            server.script(code(f"len(df) + {number}"), say(f"It is **{number + 2}**."))
            kernel.ok(f"%ask --yes what is the length plus {number}?")

        kernel.fails("df['cty']")
        server.script(say("A typo.\n```python\ndf['city']\n```"))
        kernel.ok("%fix")

        kernel.ok(PLOT.format(5))
        server.script(Reply(calls=(("ask_user", QUESTION),)), code(PLOT.format(6)), say("Drawn."))
        kernel.ok("%ask draw the totals")
        kernel.ok("%ask --yes city")

        server.script(say("1. Count.\n2. Sum."), say("1. Count.\n2. Sum.\n3. Halve."))
        server.script(code("rows = len(df)"), code("total = df.m.sum()"))
        server.script(code("total = df.n.sum()"), code("half = total / 2"), say("Done."))
        kernel.ok("%plan add it up")
        kernel.ok("%plan and halve it")
        kernel.ok("%go --yes")

        server.script(code("drawn = False"), say("Done."))
        server.script(code(PLOT.format(7) + "\ndrawn = True"), say("Done."))
        server.script(code("named = True"), say("Done."))
        named = verdict(True, shown={"1": "named = True"})
        server.script(judge=[verdict(False, "It has no name."), named])
        kernel.ok("%%goal --yes\nDraw it\n- it has a name\nassert drawn")
        server.script(say("That is all."))
        kernel.ok("%%ask\nIs there\nmore?")
        assert len(server.agent_requests) == 30
        server.assert_append_only()

    return run


@pytest.mark.parametrize(
    "name", ["messages", *(pytest.param(n, marks=pytest.mark.slow) for n in ("chat", "responses"))]
)
def test_each_request_extends_the_last_and_all_that_is_shared_goes_once(converse, server, name):
    converse(GOALPLAN_API=name, GOALPLAN_SHARE="all")
    last = server.agent_requests[-1]
    assert {seen.api for seen in server.seen} == {name}
    assert len(set(last.images)) == len(last.images) == 3
    assert server.judge_requests[-1].images == last.images[-1:]
    for secret in SECRETS.values():
        assert sum(secret in json.dumps(item) for item in last.items) == 1, secret


def test_by_default_nothing_of_the_users_goes_but_the_traceback_of_fix(converse, server):
    converse()
    sent = json.dumps([seen.body for seen in server.seen])
    assert [secret for secret in SECRETS.values() if secret in sent] == []
    assert not any(seen.images for seen in server.seen)
    told = [item for item in server.agent_requests[-1].items if "KeyError" in json.dumps(item)]
    assert ["This cell of the user's failed" in item["content"] for item in told] == [True]

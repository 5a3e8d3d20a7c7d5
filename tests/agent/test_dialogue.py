"""A conversation only grows, and a capable model is told each thing once."""

import json
import re
from datetime import date

import pytest
from support.replies import Reply, call, code, say, verdict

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


PRINTS = "print(*(f'line {n:04}' for n in range(2000)), sep='\\n')"
READ_ON = re.compile(r'read_output\("(\w+)", (\d+)\)')


@pytest.mark.parametrize("tools", ["native", "fenced"])
def test_a_clipped_result_is_paged_with_no_question_and_no_second_run(kernel, server, tools):
    def read_on(seen):
        if not (found := READ_ON.search(seen.last)):
            return say("I have read it all.")
        if tools == "fenced":
            return say(f"LOOK: {found[0]}")
        return call("read_output", id=found[1], offset=int(found[2]))

    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    server.script(code(PRINTS) if tools == "native" else say(f"```python\n{PRINTS}\n```"))
    server.otherwise = read_on
    kernel.typed, kernel.draws_widgets = ["y"], False
    cell = kernel.start("%ask show them", live=True)
    assert kernel.finish(cell).status == "ok"
    first, *pages = (seen.last for seen in server.seen[1:])
    head = first.removeprefix("Output:\n").partition("\n[… ")[0]
    rest = (re.sub(r"^You looked:.*\n|\n\[.*\]$", "", page) for page in pages)
    assert (head + "".join(rest)).split("\n") == [f"line {n:04}" for n in range(2000)]
    assert (len(kernel.prompts), max(map(len, pages)) < 6200) == (1, True)


def test_paging_sends_no_secret_and_names_a_wrong_id_or_offset(kernel, server):
    def read_from(offset):
        return lambda seen: call(
            "read_output", id=READ_ON.search(seen.text.replace("\\", ""))[1], offset=offset
        )

    server.script(code("print('a ' * 2000 + 'sk-proj-' + 'Zx8' * 15 + ' b' * 2000)"))
    server.script(read_from(3000), read_from(99_999), call("read_output", id="o0", offset=0))
    server.script(say("Done."))
    kernel.ok("%ask --yes show it")
    _, page, past_the_end, unknown = server.seen[-1].results
    assert ("[secret]" in page, "Zx8Zx8" in page) == (True, False)
    assert ("has only" in past_the_end, "no clipped result" in unknown) == (True, True)


def test_the_date_and_whether_figures_are_seen_are_appended_when_they_change(kernel, server):
    server.otherwise = say("Yes.")
    for share in ("off", "off", "figures", "off"):
        kernel.ok(f"%goalplan share {share}")
        kernel.ok("%ask well?")
    notes = [re.findall(r"date is (\S+)\. (\w+)", seen.last) for seen in server.seen]
    today = date.today().isoformat()
    assert notes == [[(today, "The")], [], [(today, "You")], [(today, "The")]]
    assert today not in json.dumps(server.seen[0].items[0])
    server.assert_append_only()


def test_a_tables_columns_are_sent_again_only_when_they_change(kernel, server):
    kernel.ok("import pandas as pd\nsales = pd.DataFrame({'region': list('aab'), 'n': [1, 1, 2]})")
    pieces = (
        "sales = sales.copy()",
        "sales = sales.iloc[[2, 0]].set_axis([5, 1])",
        "sales = sales.assign(m=1)",
    )
    server.script(*map(code, pieces), say("Done."))
    kernel.ok("%ask --yes tidy it")
    assert [seen.text.count("'n' (int64)") for seen in server.seen] == [1, 1, 1, 2]
    assert "sales: DataFrame, 2 rows x the same columns" in server.seen[2].last


@pytest.mark.parametrize("work", ["%go", "%goal resume"])
def test_the_users_latest_words_come_last(kernel, server, work):
    checks = "\n\nDone when:\n```python\nassert x\n```" if "goal" in work else ""
    server.script(say(f"1. Set x.{checks}"), code("x = 1", step=1), code("x = 2"), say("It is 2."))
    kernel.ok("%plan set x")
    kernel.fails("%go")
    kernel.ok(f"{work} --yes make it 2")
    assert server.seen[2].last.endswith("The user says: make it 2")


@pytest.mark.parametrize("tools", ["native", "fenced"])
def test_the_planners_question_is_not_answered_by_a_new_task(kernel, server, tools):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    asks = (
        call("ask_user", question="Which month?") if tools == "native" else say("ASK USER: When?")
    )
    server.script(asks, say("1. Plot it."))
    kernel.fails("%plan find the dip")
    kernel.ok("%plan --clear")
    kernel.ok("%plan plot the sales")
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).task") == "plot the sales"
    assert "The user says" not in server.seen[-1].text


@pytest.mark.parametrize(
    "before",
    [["%plan find the dip"], ["%plan find the dip", "%plan --clear"], ["%%goal\nassert x"]],
)
def test_nor_is_other_works_question_answered_by_an_ask(kernel, server, before):
    server.script(call("ask_user", question="Which month?"), say("It has 3 rows."))
    for cell in before:
        kernel.run(cell)
    assert "It has 3 rows." in kernel.ok("%ask how long is it?").rewritten
    assert server.seen[-1].last.endswith("Run code if you need to: how long is it?")
    assert "The user says" not in server.seen[-1].text


def test_words_for_a_goal_answer_its_own_question_and_no_later_one(kernel, server):
    server.script(call("ask_user", question="Which month?"), call("ask_user", question="Delete?"))
    server.script(code("x = 3"), say("It is 3."))
    kernel.fails("%%goal\nassert x")
    kernel.ok("%ask what about the old files?")
    kernel.ok("%goal resume --yes yes, March")
    resumed = server.agent_requests[2]
    assert "March" not in "".join(resumed.results)
    assert resumed.last.endswith("Which month?\nThe user says: yes, March")
    assert "Which month?\nThe user says: yes, March" in server.judge_requests[0].last

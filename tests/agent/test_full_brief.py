"""What a capable model is told, once: its setting, tables' columns, and all of a long result."""

import json
import re
from datetime import date

import pytest
from support.replies import call, code, say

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

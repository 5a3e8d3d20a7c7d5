"""The judge is sent all that decides a goal, may look, and has to cite."""

import re

import pytest
from support.replies import call, code, say, verdict
from support.sheet import Sheet

GOAL = "%%goal --yes\nTotal it\n- no row is counted twice\nassert total > 0"
BUILD = (
    "joined = [n for n in rows for _ in rates]" + "\n# a long remark" * 20 + "\ntotal = sum(joined)"
)


@pytest.fixture(autouse=True)
def _inputs(kernel):
    for source in ("rows = [1, 2]  # in cents", "rates = [1, 1]", "other = 'unrelated'"):
        kernel.ok(source)


def test_it_sees_the_building_code_the_inputs_and_the_values(kernel, server):
    prints = (code(f"print({n})") for n in range(7))
    server.script(code(BUILD), *prints, say("Done."), code("total = 3"), say("Mended."))
    server.script(judge=[verdict(False), verdict(True)])
    cell = kernel.ok(GOAL)
    first, second = (seen.last for seen in server.judge_requests)
    assert all(part in first for part in (BUILD, "# in cents", "total = 6"))
    assert ("unrelated" in first, "# in cents" in second) == (False, False)
    assert "[passes] assert total > 0\n      where total = 3" in cell.text
    server.assert_append_only()


@pytest.mark.parametrize("value", ["('a',)", "['a', 'b']", "set()", "{}"])
def test_a_passing_value_reads_as_what_it_is(kernel, server, value):
    server.script(code(f"groups = {value}"), say("Done."))
    assert f"where groups = {value}" in kernel.ok("%%goal --yes\nassert groups != 0").text


def test_cells_that_are_not_shared_and_hidden_values_stay_out(kernel, server):
    kernel.ok("%config GoalPlan.share_cells = False")
    server.script(code("total = sum(rows)"), say("Done."), judge=[verdict(True)])
    cell = kernel.ok(f"{GOAL}\nassert total * 7331 > 0  # hidden")
    assert "21993" in cell.text
    assert not any(words in server.judge_requests[0].text for words in ("cents", "21993"))


@pytest.mark.parametrize(
    ("quote", "is_shown"), [("list, length 4", True), ("list, length 9", False)]
)
def test_the_card_shows_what_it_cites_if_it_saw_that(kernel, server, quote, is_shown):
    judge = [call("inspect", name="joined"), verdict(False, shown={"1": quote}, unmet=[1])]
    server.script(code(BUILD), say("Done."), judge=judge)
    cell = kernel.fails(GOAL.replace("--yes", "--yes --turns 1"))
    assert (f"The judge saw: {quote}" in cell.text) is is_shown


def test_in_a_repair_it_sees_the_rerun(kernel, server):
    server.script(code("total = sum(rows)\nprint('counted', len(rows))"), say("Done."))
    server.script(code("total = 1"), say("Mended."), judge=[verdict(True)] * 2)
    cell = Sheet(kernel).ok(GOAL)
    kernel.ok("rows = [0, 0, 0]")
    cell.edit("--yes", "--yes --repair").ok()
    assert "counted 3" in server.judge_requests[-1].last


def test_a_fenced_judge_is_shown_each_table_and_again_when_it_changes(kernel, server):
    kernel.ok("import pandas as pd\nsales = pd.DataFrame({'n': [1, 1]})")
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    turns = ("```python\ntidy = sales\n```", "Done.", "```python\ntidy = sales[:1]\n```", "Done.")
    server.script(*map(say, turns), judge=[verdict(False), verdict(True)])
    kernel.ok("%%goal --yes\nClean sales into tidy\n- no row repeats")
    first, second = (
        re.findall(r"You looked: inspect (\w+)", str(seen.body)) for seen in server.judge_requests
    )
    assert (first, second) == (["tidy", "sales"], ["tidy", "sales", "tidy"])

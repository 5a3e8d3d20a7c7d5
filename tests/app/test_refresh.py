"""Refresh sends the new results, or fails and leaves the cell out of date."""

import pytest
from support.replies import call, code, say, verdict

SALES = "import pandas as pd\nsales = pd.DataFrame({'amount': [10, 20]})"
TOTAL = call("query", sql="SELECT sum(amount) FROM sales")
GOAL = "%%goal --yes\nTotal the sales\n- the total is plausible\nassert total > 0"


@pytest.fixture
def outdated(new_sheet, server):
    """A cell that was kept on other data than the notebook now has."""

    def make(*replies, line="%ask --yes what is the total?", judge=(), **options):
        sheet = new_sheet(**options)
        data = sheet.ok(SALES)
        server.script(*replies, say("It is 30."), judge=judge)
        cell = sheet.ok(line)
        data.edit("20", "4700")
        server.clear()
        return cell

    return make


def rerun(cell, flags):
    """Run the notebook where nobody can be asked, with these in place of `--yes`."""
    cell.sheet.live = False
    cell.sheet.restart()
    cell.sheet.cells[0].ok()
    return cell.edit("--yes", flags).run()


def test_the_button_asks_once_and_sends_each_result_as_it_was_at_its_place(outdated, server):
    cell = outdated(TOTAL, code("sales = sales * 2"), TOTAL, labextension=True)
    cell.sheet.restart_and_run_all()
    server.script(say("It is 4710."))
    cell.sheet.press("Refresh", "Allow once")
    (request,) = server.seen
    assert request.last.index("4710") < request.last.rindex("* 2") < request.last.index("9420")
    assert ("It is 4710." in cell.source, "It is 30." in cell.source) == (True, False)
    assert "out of date" not in cell.text
    cell.sheet.restart_and_run_all()
    assert cell.text.count("[same result]") == 2


def test_a_question_that_the_planner_answered_is_refreshed_too(outdated, server):
    cell = outdated(TOTAL, line="%plan --yes what is the total?")
    cell.sheet.restart_and_run_all()
    assert ("out of date" in cell.text, "4710" in cell.text, server.seen) == (True, True, [])
    server.script(say("It is 4710."))
    rerun(cell, "--yes --refresh").sheet.restart_and_run_all()
    assert "on new data: what is the total?" in server.seen[0].last
    assert "are the same as when it was written:\nIt is 4710." in cell.text


def test_a_no_sends_nothing(outdated, server):
    cell = outdated(TOTAL, labextension=True)
    before = cell.source
    cell.sheet.restart_and_run_all()
    cell.sheet.press("Refresh", "Deny")
    assert (cell.source, server.seen) == (before, [])


@pytest.mark.parametrize("work", [TOTAL, call("inspect", name="sales"), code("t = sales.sum()")])
def test_with_nobody_to_allow_a_look_it_fails_and_the_answer_stays(outdated, server, work):
    cell = outdated(work)
    server.script(TOTAL, say("I cannot update this."))
    assert rerun(cell, "--refresh").last.status == "error"
    assert ("Not refreshed" in cell.text, "out of date" in cell.text) == (True, True)
    assert "It is 30." in cell.source
    assert not any("4710" in request.text for request in server.seen)
    server.clear()


def test_a_query_that_fails_now_gives_way_to_the_models_new_one(outdated, server):
    cell = outdated(TOTAL)
    cell.sheet.cells[0].edit("amount", "price")
    server.script(call("query", sql="SELECT sum(price) FROM sales"), say("It is 4710."))
    rerun(cell, "--yes --refresh")
    assert ("sum(price)" in cell.source, "sum(amount)" in cell.source) == (True, False)
    cell.sheet.restart_and_run_all()
    assert ("are the same" in cell.text, len(server.seen)) == (True, 2)


def test_data_that_changes_before_the_click_is_not_taken_for_the_answers(outdated, server):
    cell = outdated(code("print(sales.amount.sum())"), labextension=True)
    cell.sheet.restart_and_run_all()
    cell.sheet.cells[0].edit("4700", "5").ok()
    server.script(say("It is 4710."))
    cell.sheet.press("Refresh")
    cell.sheet.restart_and_run_all()
    assert "out of date" in cell.text


@pytest.mark.parametrize("is_met", [True, False])
def test_criteria_are_judged_again_and_no_code_runs(outdated, server, is_met):
    work = code("total = sales.amount.sum()\nprint(total)")
    cell = outdated(work, line=GOAL, judge=[verdict(True)])
    server.script(*[say("It is 4710.")] * is_met, judge=[verdict(is_met)])
    rerun(cell, "--yes --refresh")
    assert "Output:\n4710" in server.judge_requests[0].last
    assert (cell.last.status == "ok", len(server.seen)) == (is_met, 1 + is_met)
    assert cell.sheet.kernel.value("gp.current_goal().status") == ("paused", "satisfied")[is_met]
    cell.edit(" --refresh", "").sheet.restart_and_run_all()
    expected = "judged when kept" if is_met else "not judged on this data"
    assert f"[{expected}] the total is plausible" in cell.text


def test_an_answer_of_format_2_is_not_checked_until_it_is_refreshed(sheet, server):
    sheet.ok(SALES)
    server.script(say("Hm."))
    marker = sheet.ok("%ask --yes what is the total?").source.split("# goalplan: answer")[0]
    cell = sheet.cells[-1]
    cell.source = f"{marker}print(sales.amount.sum())\n# goalplan: answer 36e28e17 sales\n# Some."
    assert "not checked" in cell.ok().text
    assert ("out of date" in cell.text, "are the same" in cell.text) == (False, False)
    server.script(say("It is 30."))
    rerun(cell, "--yes --refresh").sheet.restart_and_run_all()
    assert ("are the same" in cell.text, len(server.seen)) == (True, 2)

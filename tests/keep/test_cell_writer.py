"""A cell keeps its work, and runs it again with no model."""

import re

import pytest
from support.replies import code, fail, say, verdict

from goalplan_magics.keep.kept_format import as_comment

PLAN = "1. Total them.\n2. Print it.\n\nDone when:\n```python\nassert total == sum(prices)\n```"
GOAL = "%%goal --yes --turns 1\nTotal the prices\nassert total == 6"
MARKER = r"# goalplan: kept [0-9a-f]{6}"


@pytest.fixture
def planned(sheet, server):
    """A plan and its `%go`, both kept."""
    server.script(say(PLAN), code("# step 1\ntotal = sum(prices)"), code("# step 2\ntotal * 2"))
    server.script(say("The total is **6**."))
    sheet.ok("prices = [1, 2, 3]")
    cells = sheet.ok("%plan add them up"), sheet.ok("%go --yes")
    server.clear()
    return cells


@pytest.fixture
def goal(sheet, server):
    server.script(code("total = sum(prices)"), say("Done."))
    sheet.ok("prices = [1, 2, 3]")
    cell = sheet.ok(GOAL)
    server.clear()
    return cell


def test_a_plan_and_its_go_run_again_with_no_request(sheet, server, planned):
    plan, go = planned
    assert re.fullmatch(
        rf"# goalplan: plan add them up\n{MARKER}\n# goalplan: plan \w+\n(?s:.*)", plan.source
    )
    assert plan.source.endswith(as_comment(PLAN))
    assert go.source.startswith("# goalplan: go --yes\n# goalplan: kept")
    assert go.code == ["total = sum(prices)", "total * 2", "assert total == sum(prices)"]
    assert "# goalplan: step 2. Print it.\n" in go.source
    before = [cell.source for cell in sheet.cells]

    sheet.cells[0].edit("3]", "3, 4]")
    go.edit(" --yes", "")
    sheet.restart_and_run_all()
    assert sheet.kernel.value("total, gp.get_pending_plan(gp.current_scope())") == (10, None)
    assert "20\n" in go.text
    assert "its answer. It said:\nThe total is **6**." in go.text
    assert "Goal not judged on this data" in go.text
    assert (plan.source, go.last.rewritten, server.seen) == (before[1], None, [])


def test_kept_cells_need_no_key_and_import_no_sdk(new_kernel, server, sheet, planned):
    kernel = new_kernel(GOALPLAN_BASE_URL="", GOALPLAN_MODEL="")
    kernel.ok("%load_ext goalplan_magics")
    for cell in sheet.cells:
        kernel.ok(cell.source)
    assert kernel.value("total, 'openai' in __import__('sys').modules") == (6, False)


def test_each_piece_shows_its_own_value_and_figure(sheet, server):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    server.script(*map(code, [plot, "6 * 7", plot, "done = True"]), say("Done."))
    cell = sheet.ok("%%goal --yes\nassert done")
    sheet.restart_and_run_all()
    assert sum("image/png" in output.get("data", {}) for output in cell.last.outputs) == 2
    assert "42\n" in cell.text


def test_criteria_read_judged_when_kept_and_are_not_green(sheet, server):
    server.script(code("x = 1"), say("Done."), judge=[verdict(True)])
    cell = sheet.ok("%%goal --yes\nSet x\n- x is tidy\nassert x == 1")
    sheet.restart_and_run_all()
    assert "[judged when kept] x is tidy\n  [passes] assert x == 1" in cell.text
    assert "gp-card gp-good" not in cell.last.html
    assert len(server.seen) == 3


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [("[1, 'a']", "TypeError", "sum(prices)"), ("[1]", "AssertionError", "where total = 1")],
)
def test_new_data_fails_with_the_real_error_and_repair_mends_it(
    sheet, server, goal, data, error, words
):
    kept = goal.source
    sheet.restart()
    sheet.cells[0].edit("[1, 2, 3]", data).ok()
    assert goal.fails().last.error_name == error
    shown = re.sub(r"\x1b\[[0-9;]*m", "", goal.last.error)
    assert words in shown
    assert "goalplan_magics" not in shown
    assert (server.seen, goal.source, "--repair" in goal.text) == ([], kept, True)

    server.script(code("total = 6"), say("Mended."))
    goal.edit("--yes", "--yes --repair").ok()
    assert words in server.seen[0].last
    assert goal.code == ["total = sum(prices)"] * (error == "AssertionError") + ["total = 6"]
    sheet.restart_and_run_all()
    assert len(server.agent_requests) == 2


def test_repair_goes_on_from_the_failure_with_consent(lab_sheet, server):
    sheet = lab_sheet
    server.script(say("1. Go."), code("runs.append(1)\nn = d['a']"), code("m = n + 1"), say("Ok."))
    data = sheet.ok("runs, d = [], {'a': 1}")
    sheet.ok("%plan go")
    go = sheet.ok("%go --yes")
    kept = go.source
    sheet.restart()
    data.edit("'a'", "'b'").ok()
    sheet.cells[1].ok()
    go.fails()

    server.script(code("n = d['b']"), code("m = n + 1"), say("Mended."))
    sheet.kernel.press("Repair")
    sheet.kernel.press("Allow")
    sheet.kernel.until(lambda: ">>> m = n + 1" in go.text and "Waiting for Allow" in go.text)
    sheet.press("Deny")
    told = server.seen[4].last
    assert told.index("runs.append(1)") < told.index("n = d['a']\nm = n + 1") < told.index("KeyErr")
    assert go.source == kept  # half a repair replaces nothing
    server.agent.appendleft(code("m = n + 1"))
    sheet.ok("%go --yes")
    assert sheet.kernel.value("runs, m") == ([1], 2)
    sheet.restart_and_run_all()
    assert sheet.kernel.value("runs, m") == ([1], 2)


def test_an_edited_goal_runs_its_code_is_judged_and_goes_on(sheet, server, goal):
    sheet.restart()
    sheet.cells[0].ok()
    goal.edit("== 6", "> 5").ok()
    assert (server.seen, goal.code) == ([], ["total = sum(prices)"])

    server.script(code("print(total)"), say("Shown."))
    server.script(judge=[verdict(False, "It is not printed."), verdict(True)])
    goal.edit("prices\n", "prices\n# - it is printed\n").ok()
    assert "total = sum(prices)" in server.seen[0].last
    assert "It is not printed." in server.seen[1].last
    assert goal.code == ["total = sum(prices)", "print(total)"]
    sheet.restart_and_run_all()
    assert len(server.seen) == 4


def test_flags_and_white_space_are_not_edits(sheet, server, planned):
    plan, go = planned
    plan.source = "\n" + plan.source.replace("\n", " \r\n") + "\n\n"
    go.edit("--yes", "--keep-going")
    go.source = go.source.replace("\n", "\r\n")
    sheet.restart_and_run_all()
    assert server.seen == []


def test_edited_words_make_a_plan_anew_and_stop_a_go(sheet, server, planned):
    plan, go = planned
    assert "--fresh" in go.edit("--yes", "--yes use floats").fails().text
    server.script(say("1. Multiply."))
    assert plan.edit("add them up", "multiply them").ok().source.endswith("1. Multiply.")


def test_a_plan_edited_in_its_cell_is_pending_and_the_old_code_does_not_run(sheet, server, planned):
    plan, go = planned
    sheet.restart()
    sheet.cells[0].ok()
    plan.edit("Print it.", "Halve it.").ok()
    assert "2. Halve it." in sheet.kernel.value("gp.get_pending_plan(gp.current_scope()).plan")
    assert "--fresh" in go.fails().text
    assert (sheet.kernel.value("'total' in globals()"), server.seen) == (False, [])

    server.script(code("total = 6"), say("Done."))
    go.edit("--yes", "--fresh --yes").ok()
    assert "2. Halve it." in server.seen[0].last
    assert go.source.startswith("# goalplan: go --yes\n")
    assert go.code == ["total = 6", "assert total == sum(prices)"]
    sheet.restart_and_run_all()


def test_a_step_unticked_since_is_not_run(sheet, server, planned):
    plan, go = planned
    plan.ok()
    sheet.kernel.set(sheet.kernel.widget("Step 2"), value=False)
    assert "Step 2 is unticked now" in go.fails().text


def test_fresh_asks_though_the_checks_pass_and_keeps_the_imports_it_leans_on(sheet, server):
    server.script(code("import math\nold = 1\nx = math.pi"), say("Done."))
    cell = sheet.ok("%%goal --yes\nassert x > 3")
    server.script(code("x = math.tau"), say("Done."))
    assert cell.edit("--yes", "--yes --fresh").ok().code == ["import math", "x = math.tau"]
    server.script(code("x += 1"), say("Done."))
    cell.edit("--yes", "--yes --fresh").ok()
    assert cell.code == ["import math", "x = math.tau", "x += 1"]
    sheet.restart_and_run_all()


def test_a_deleted_kept_part_asks_again_or_comes_back_if_its_checks_still_pass(sheet, server, goal):
    assert goal.delete_kept_part().ok().code == ["total = sum(prices)"]
    assert server.agent_requests == []
    server.script(code("total = 6"), say("Done."))
    goal.delete_kept_part()
    sheet.restart_and_run_all()
    assert goal.code == ["total = 6"]


def test_a_fresh_run_that_fails_leaves_the_kept_work(lab_sheet, server):
    server.script(code("x = 1"), say("Done."), code("y = 2"), fail(400))
    cell = lab_sheet.ok("%%goal --yes\nassert x == 1")
    assert cell.edit("--yes", "--yes --fresh").fails().code == ["x = 1"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("goalplan: kept", "goalplan: kep", "At line 3"),
        ("goalplan: answer", "goalplan: anser", "`anser"),
        ("# goalplan: answer", "# goalplan: kept 123456", "a second marker"),
    ],
)
def test_a_damaged_part_runs_as_python_and_keeps_its_text(sheet, server, goal, old, new, words):
    damaged = goal.edit(old, new).source
    sheet.restart_and_run_all()
    assert words.strip("`") in goal.text
    assert (sheet.kernel.value("total"), goal.source, server.seen) == (6, damaged, [])


def test_words_typed_with_no_comment_mark_are_pointed_to(server, goal):
    typed = goal.edit("prices\n", "prices\nand say so\n").source
    assert "at line 3, so nothing ran" in goal.fails().last.error
    assert (goal.source, server.seen) == (typed, [])


def test_code_added_by_hand_runs_and_is_left_as_written(sheet, goal):
    goal.source += "\nextra = total + 1"
    typed = goal.edit("total = sum", "# mine\ntotal = sum").source
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("extra"), goal.source) == (7, typed)


def test_words_stay_words_and_code_stays_whole(sheet, server):
    trap = "a\nran = 1\rran = 2\u2028ran = 3\x0c!echo\ngoalplan: code\n# goalplan: code\nran = 4"
    text = "text = '''\n# goalplan: answer\n## goalplan: x\n\n'''"
    server.script(say(f"1. {trap}"), code(f"# step 1\n{text}"), code("%%time\ny = 1"), say(trap))
    sheet.ok("%plan go")
    sheet.ok("%go --yes")
    live = sheet.kernel.value("text")
    sheet.restart_and_run_all()
    assert sheet.kernel.value("text, y, 'ran' in globals()") == (live, 1, False)


def test_a_cell_with_more_in_it_is_left_alone_and_the_setting_turns_it_off(sheet, server):
    server.script(say("1. Go."), say("1. Go."))
    mixed = sheet.ok("x = 1\n%plan go")
    assert (mixed.last.rewritten, "not kept for Run All" in mixed.text) == (None, True)
    sheet.ok("%config GoalPlan.keep = 'off'")
    off = sheet.ok("%plan go")
    assert (off.last.rewritten, "not kept" in off.text) == (None, False)


def test_a_goal_met_at_the_start_keeps_nothing(sheet):
    assert sheet.ok("%%goal\nassert True").last.rewritten is None


def test_a_secret_in_kept_code_is_masked_and_flagged(sheet, server):
    server.script(code(f"key = 'sk-{'a1' * 16}'"), say("Done."))
    cell = sheet.ok("%%goal --yes\nassert key")
    assert cell.code == ["key = '[secret]'"]
    assert "A secret in the code below" in cell.text


def test_a_secret_in_a_kept_check_is_masked_and_flagged(sheet, server):
    plan = f"1. Go.\n\nDone when:\n```python\nassert key != 'sk-{'a1' * 16}'\n```"
    server.script(say(plan), code("key = 1"), say("Done."))
    sheet.ok("%plan go")
    assert "A secret in a kept check" in sheet.ok("%go --yes").text


def test_work_kept_unfinished_is_never_shown_as_done(lab_sheet, server):
    server.script(say(PLAN), code("total = 6"), fail(400))
    lab_sheet.ok("prices = [6]")
    lab_sheet.ok("%plan go")
    go = lab_sheet.fails("%go --yes")
    assert go.code == ["total = 6"]  # without the plan's checks, which nobody has allowed yet
    lab_sheet.restart()
    for cell in lab_sheet.cells[:2]:
        cell.ok()
    assert "had not been finished" in go.fails().text
    assert "had not been finished" in go.fails().text
    assert len(server.seen) == 3


@pytest.mark.parametrize("labextension", [False, True])
def test_a_button_resumes_and_no_code_runs_twice(new_sheet, server, labextension):
    sheet = new_sheet(labextension=labextension)
    server.script(code("runs.append(1)"), fail(400), code("runs.append(2)"), say("Done."))
    sheet.ok("runs = []")
    cell = sheet.fails("%%goal --yes\nassert len(runs) == 2")
    sheet.press("Resume", "Allow")
    if not labextension:
        assert "Run the cell again to keep this" in cell.text
        cell.ok()
    assert (cell.code, sheet.kernel.value("runs")) == (["runs.append(1)", "runs.append(2)"], [1, 2])
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("runs"), len(server.seen)) == ([1, 2], 4)


def test_approve_and_edit_without_the_labextension_still_reach_run_all(sheet, server):
    server.script(say("1. Old."), code("runs.append(1)"), say("Done."))
    sheet.ok("runs = []")
    plan = sheet.ok("%plan go")
    sheet.press("Edit")
    sheet.kernel.set(sheet.kernel.text_box(), value="1. New.")
    sheet.press("Save", "Approve", "Allow")
    assert "Run %go in a new cell" in plan.text
    assert sheet.ok("%go").code == ["runs.append(1)"]
    assert sheet.kernel.value("runs") == [1]
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("runs"), len(server.seen)) == ([1], 3)


def test_undo_takes_the_code_out_of_the_cell_or_says_that_it_cannot(new_sheet, server):
    for labextension in (True, False):
        sheet = new_sheet(labextension=labextension)
        server.script(code("rows.clear()"), say("Done."))
        sheet.ok("rows = [1]")
        cell, undo = sheet.ok("%%goal --yes\nassert not rows"), sheet.ok("%goalplan undo")
        assert cell.code == ([] if labextension else ["rows.clear()"])
        assert ("still keeps that code" in undo.text) is not labextension
        sheet.restart_and_run_all()
        assert sheet.kernel.value("rows") == [1]


def test_undo_refuses_kept_code_whose_changes_it_did_not_copy(sheet, server):
    server.script(code("rows.clear()"), say("Done."))
    sheet.ok("rows = [0] * 10**5")
    sheet.ok("%%goal --yes\nassert not rows")
    sheet.restart_and_run_all()
    assert "makes no copy of rows" in sheet.fails("%goalplan undo").text


def test_an_edited_goal_is_kept_as_it_now_reads(lab_sheet, server):
    server.script(code("x = 1"), fail(400), code("x += 1"), say("Done."))
    cell = lab_sheet.fails("%%goal --yes Set x\nassert x == 3")
    goal_id = lab_sheet.kernel.value("gp.current_goal().id")
    lab_sheet.kernel.ok(f"%%goal --edit {goal_id}\nSet x to two\nassert x == 2", live=True)
    lab_sheet.press("Resume", "Allow")
    assert cell.source.startswith("# goalplan: goal --yes\n# Set x to two\n# goalplan: kept")
    assert "# goalplan: check\nassert x == 2\n" in cell.source
    lab_sheet.restart_and_run_all()


def test_kept_code_is_held_to_the_same_yardstick(sheet, server):
    server.script(code("sum = lambda _: 6"), say("Done."))
    sheet.ok("prices = [1]")
    cell = sheet.ok("%%goal --yes --turns 1 --keep-going\nassert sum(prices) == 6")
    sheet.restart_and_run_all()
    assert "where sum(prices) = 1" in cell.text


# An `%ask` cell keeps its code and its answer.


def test_an_ask_runs_again_on_new_data_and_its_answer_is_marked_as_old(sheet, server):
    server.script(code("total = sum(prices)\ntotal"), say("They come to **6**."))
    data, cell = sheet.ok("prices = [1, 2, 3]"), sheet.ok("%ask --yes what is the total?")
    assert cell.source.startswith("# goalplan: ask --yes what is the total?\n# goalplan: kept")
    assert cell.code == ["total = sum(prices)", "total"]
    data.edit("3]", "3, 4]")
    sheet.restart_and_run_all()
    assert "10\n" in cell.text
    assert "since the model wrote its answer. It said:\nThey come to **6**." in cell.text
    assert len(server.seen) == 2

    server.script(say("No."))
    sheet.ok("%ask is that a lot?")
    assert "what is the total?" in server.seen[-1].last
    assert "total = sum(prices)" in server.seen[-1].last


def test_an_edited_question_is_asked_anew(sheet, server):
    server.script(code("low = 1"), say("One."), code("high = 9"), say("Nine."))
    cell = sheet.ok("%ask --yes what is the lowest?").edit("lowest", "highest").ok()
    assert server.seen[2].last.endswith("what is the highest?")
    assert "high = 9" in cell.code
    assert "One." not in cell.source


def test_fix_repairs_a_kept_cell_that_failed(lab_sheet, server):
    sheet = lab_sheet
    server.script(code("total = sum(prices)"), say("Six."))
    data, cell = sheet.ok("prices = [1, 2, 3]"), sheet.ok("%ask --yes what is the total?")
    data.edit("prices", "costs")
    sheet.restart()
    data.ok()
    cell.fails()
    server.script(code("total = sum(costs)"), say("Six."))
    sheet.ok("%fix --yes")
    assert "NameError" in server.seen[2].last
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("total"), len(server.seen)) == (6, 4)


def test_code_that_the_user_edited_is_what_runs_is_told_and_is_kept(lab_sheet, server):
    kernel = lab_sheet.kernel
    server.script(say("Hello."), code("x = 1"), say("Done."))
    lab_sheet.ok("%ask hello")
    cell = lab_sheet.add("%ask set x").start()
    kernel.press("Edit")
    kernel.set(kernel.widget("The code to run"), value="x = 2")
    kernel.press("Allow")
    assert cell.finish().code == ["x = 2"]
    assert kernel.value("x") == 2
    assert "This ran in its place:\n```python\nx = 2\n```" in server.seen[-1].results[-1]

"""What the user ticked, wished and had done outlives an edit, a revision and Run All."""

import pytest
from support.replies import code, fail, say

from goalplan_magics.keep.kept_format import as_comment

PLAN = "1. Load the sales.\n2. Drop the outliers.\n3. Plot the mean."
LONGER = "1. Import pandas.\n2. Load the sales.\n3. Drop the outliers.\n4. Plot the median."
REWORDED = "1. Load the sales.\n2. Remove extreme values.\n3. Plot the mean."
PENDING = "gp.get_pending_plan(gp.current_scope())"
LEFT_OUT = "Do not carry them out:\n3. Drop the outliers."


def untick(sheet, number):
    sheet.kernel.set(sheet.kernel.widget(f"Step {number}"), value=False)
    sheet.settle()


def type_in_editor(sheet, text):
    sheet.press("Edit")
    sheet.kernel.set(sheet.kernel.text_box(), value=text)


@pytest.fixture(params=[False, True], ids=["plain", "labextension"])
def sheet(request, new_sheet):
    return new_sheet(labextension=request.param)


@pytest.fixture
def plan(sheet, server):
    server.script(say(PLAN))
    return sheet.ok("%plan summarise x for Q3")


def test_an_untick_outlives_a_revision_which_keeps_every_wish(sheet, server, plan):
    untick(sheet, 2)
    server.script(
        say(LONGER), code("x = 1", step=1), say("Step 2: done\nStep 4: done"), say("1. Other.")
    )
    revision = sheet.ok("%plan use the median")
    assert "in the same words:\n2. Drop the outliers." in server.seen[1].last
    sheet.ok("%go --yes")
    assert "Task: summarise x for Q3\nRevised: use the median\n" in server.seen[2].last
    assert server.seen[2].last.endswith(LEFT_OUT)
    other = sheet.ok("%plan something else")

    for _ in range(2):  # the second time, the last plan is pending as the first cell runs
        assert "Plan (replaced): summarise x for Q3\n1. Load" in plan.text
        assert (
            "Plan, revision 2 (ran): summarise x for Q3\nRevised: use the median" in revision.text
        )
        assert "[unticked] 3. Drop the outliers." in revision.text
        assert "Plan (awaiting approval): something else\n1. Other." in other.text
        for cell in sheet.cells:
            cell.ok()
    sheet.restart()
    revision.ok()
    assert sheet.kernel.value(f"{PENDING}.task") == "summarise x for Q3\nRevised: use the median"
    assert len(server.seen) == 5
    server.assert_append_only()


def test_a_step_added_at_the_end_of_a_revisions_cell_is_in_the_plan(sheet, server, plan):
    server.script(say(LONGER))
    revision = sheet.ok("%plan use the median")
    revision.source += "\n# 5. Save it."
    revision.ok()
    assert sheet.kernel.value(f"{PENDING}.plan") == f"{LONGER}\n5. Save it."


def test_a_revisions_cell_asked_again_replaces_its_own_wish(sheet, server, plan):
    server.script(say(LONGER), say(LONGER), say(PLAN))
    revision = sheet.ok("%plan use the median").edit("the median", "the mode").ok()
    assert sheet.kernel.value(f"{PENDING}.task") == "summarise x for Q3\nRevised: use the mode"
    assert "revision 2" in revision.text
    plan.edit("Q3", "Q4").ok()
    assert sheet.kernel.value(f"{PENDING}.task") == "summarise x for Q4"


@pytest.mark.parametrize("way", ["button", "flag"])
def test_an_untick_that_is_not_found_again_holds_the_plan(sheet, server, plan, way):
    untick(sheet, 2)
    server.script(say(REWORDED), say("Done."))
    revision = sheet.ok("%plan be gentler")
    sheet.restart()
    assert "You had unticked: Drop the outliers." in revision.ok().text
    assert sheet.kernel.widgets[sheet.kernel.widget("Approve")]["disabled"]
    assert "[unticked] Drop the outliers." in sheet.fails("%go --yes").text
    assert len(server.seen) == 2
    if way == "button":
        untick(sheet, 2)
        sheet.press("Confirm ticks")
        assert not sheet.kernel.widgets[sheet.kernel.widget("Approve")]["disabled"]
    sheet.add("%go" if way == "button" else "%go --as-shown --skip 2").run()
    assert server.seen[2].last.endswith("Do not carry them out:\n2. Remove extreme values.")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("text", [LONGER, REWORDED], ids=["moved", "reworded"])
def test_a_plan_edited_in_its_cell_carries_its_unticks(sheet, plan, restart, text):
    untick(sheet, 2)
    if restart:
        plan.ok()  # which writes the untick, where no labextension has
        sheet.restart()
    plan.edit(as_comment(PLAN), as_comment(text)).ok()
    for _ in range(2):
        assert ("[unticked] 3. Drop the outliers." in plan.text) == (text == LONGER)
        assert ("You had unticked: Drop the outliers." in plan.text) == (text == REWORDED)
        assert "[unticked] 2." not in plan.text
        sheet.restart()
        plan.ok()


def test_a_part_run_plan_keeps_its_marks_through_an_edit(sheet, server, plan):
    server.script(
        code("# step 1\nv = 1\n# step 2\nw = 1\n# step 3\nx = 1"), fail(400), say("Done.")
    )
    sheet.fails("%go --yes")
    type_in_editor(sheet, LONGER.replace("the sales", "all the sales"))
    sheet.press("Save")
    assert "Nothing has run" not in plan.text
    assert "[done, then changed] 2. Load all the sales.\n  [done] 3. Drop" in plan.text
    sheet.add("%go").run()
    sent = server.seen[-1].last
    assert "4. Plot the median." in sent
    assert "work that is in place:\n3. Drop the outliers." in sent
    assert "new words change:\n2. Load all the sales." in sent


def test_a_done_step_that_is_gone_is_named(sheet, server, plan):
    server.script(code("x = 1", step=2), fail(400), say(REWORDED))
    sheet.fails("%go --yes")
    assert "Done already: Drop the outliers." in sheet.ok("%plan be gentler").text
    assert "--as-shown" in sheet.fails("%go").text


def test_go_saves_an_open_edit_and_skip_adds_to_the_unticks(sheet, server, plan):
    untick(sheet, 2)
    type_in_editor(sheet, " ")
    assert "Save or Cancel" in sheet.fails("%go").text
    sheet.kernel.set(sheet.kernel.text_box(), value=LONGER)
    server.script(code("x = 1", step=1), say("Step 2: done\nStep 4: done"))
    assert "Your changes are saved" in sheet.ok("%go --yes --skip 4").text
    assert f"Approved plan:\n{LONGER}" in server.seen[1].last
    assert server.seen[1].last.endswith(f"{LEFT_OUT}\n4. Plot the median.")


def test_an_answer_leaves_the_plan_and_is_not_asked_for_again(sheet, server, plan):
    server.script(say("It ignores <b>outliers</b>."))
    answer = sheet.ok("%plan why the median?")
    assert "The pending plan stays as it is" in answer.text
    assert "awaiting approval" in plan.text
    untick(sheet, 2)
    sheet.restart_and_run_all()
    assert "written for the earlier run:\nIt ignores <b>outliers</b>." in answer.text
    assert "<b>" not in answer.last.html
    assert sheet.kernel.value(f"{PENDING}.task, {PENDING}.plan") == ("summarise x for Q3", PLAN)
    assert len(server.seen) == 2


def test_after_kept_code_has_failed_the_card_does_not_say_that_nothing_ran(sheet, server, plan):
    server.script(code("x = 1"), code("y = missing"), say("Done."))
    sheet.kernel.ok("missing = 1")
    go = sheet.ok("%go --yes")
    sheet.restart()
    assert "Nothing has run" in plan.ok().text
    go.fails()
    assert ("Nothing has run" in plan.text, "stopped part-way" in plan.text) == (False, True)


def test_a_kept_goal_needs_no_markdown_parser(new_sheet, new_kernel, server):
    server.script(code("x = 1"), say("Done."))
    source = new_sheet().ok("%%goal --yes\nassert x == 1").source.partition("# goalplan: answer")[0]
    kernel = new_kernel()
    kernel.ok("%load_ext goalplan_magics")
    kernel.ok(source)
    assert kernel.value("x, 'markdown_it' in __import__('sys').modules") == (1, False)


def test_the_last_of_200_steps_has_a_tick_that_redraws_no_other_step(sheet, server):
    server.script(say("\n".join(f"{n}. Sum column c{n}." for n in range(1, 201)), chunk=5000))
    plan = sheet.ok("%plan sum")
    tick = sheet.kernel.widget("Step 200")
    before = {key: state.get("value") for key, state in sheet.kernel.widgets.items()}
    untick(sheet, 200)
    now = {key: state.get("value") for key, state in sheet.kernel.widgets.items()}
    (changed,) = [value for key, value in now.items() if key != tick and value != before[key]]
    assert "c200." in changed
    assert "[unticked] 200." in plan.text

"""The buttons that apply to each state of some work, and what a cell stops saying."""

import pytest
from support.kernel import WIDGET_VIEW
from support.replies import code, fail, say

GOAL = "%%goal --yes --turns 1\nassert x == 2"
STEERING = ["Add", "Edit"]


def buttons(kernel, cell):
    """List the labels of the buttons that a cell shows now, from top to bottom."""

    def labels(widget_id):
        state = kernel.widgets.get(widget_id.removeprefix("IPY_MODEL_"), {})
        if state.get("_model_name") == "ButtonModel":
            return [state["description"]]
        return [label for child in state.get("children", ()) for label in labels(child)]

    kernel.value("None")
    return [label for widget_id in cell.widget_ids for label in labels(widget_id)]


def is_past(cell):
    return 'gp-past-error"' in cell.html


@pytest.mark.parametrize(
    ("source", "replies", "expected"),
    [
        ("%plan go", [say("1. Go.")], ["Approve", "Edit", "Reject"]),
        ("%ask why?", [say("Because.")], ["Ask"]),
        ("%ask --yes set x", [code("x = 1"), say("Done.")], ["Undo", "Tidy", "Ask"]),
        ("%ask --yes set x", [code("x = 1"), fail(400)], ["Send", "Undo"]),
        (GOAL, [code("x = 2"), say("Done.")], ["Save as skill", "Undo", "Tidy", "Ask"]),
        (GOAL, [code("x = 1"), say("Done.")], ["Retry", *STEERING, "Undo"]),
        (GOAL, [code("x = 1"), fail(400)], ["Resume", *STEERING, "Abandon", "Undo"]),
    ],
)
def test_each_ending_has_its_buttons_in_one_bar_until_a_reset(
    sheet, server, source, replies, expected
):
    sheet.kernel.ok("%config GoalPlan.share = 'all'")  # or its ticks would be a second widget
    server.script(*replies)
    cell = sheet.add(source).run().last
    assert (buttons(sheet.kernel, cell), len(cell.widget_ids)) == (expected, 1)
    sheet.ok("%goalplan reset")
    assert cell.widget_ids == []


def test_after_run_all_the_last_kept_work_can_be_tidied(sheet, server):
    server.script(code("a = 1"), say("Done."), code("b = a\nb += 1"), say("Done."))
    first, last = sheet.ok("%ask --yes set a"), sheet.ok("%ask --yes set b")
    sheet.restart_and_run_all()
    assert (first.last.widget_ids, buttons(sheet.kernel, last.last)) == ([], ["Tidy"])
    server.script(code("b = a + 1"))
    sheet.press("Tidy", "Allow")
    assert "Tidied" in last.text


@pytest.mark.parametrize("how", ["Send", "another cell", "Reject"])
def test_a_plan_that_is_no_longer_pending_takes_back_its_error(sheet, server, how):
    server.script(say("1. Set x."), code("x = 1"))
    sheet.ok("%plan set x")
    go = sheet.add("%go").start()
    sheet.kernel.press("Deny")
    assert not is_past(go.finish().last)
    if how == "Reject":
        sheet.press(how)
    else:
        server.script(say("Step 1: done"))
        sheet.press(how) if how == "Send" else sheet.add("%go --keep-going").run()
    assert is_past(go.last)


def test_repair_takes_away_the_failed_card_and_its_advice(sheet, server):
    server.script(code("x = n"), say("Done."), code("x = 2"), say("Done."))
    sheet.ok("n = 2")
    goal = sheet.ok(GOAL)
    sheet.ok("del n, x")
    assert buttons(sheet.kernel, goal.fails().last) == ["Repair"]
    sheet.press("Repair", "Allow")
    assert is_past(goal.last)
    assert ("Goal (paused" in goal.last.text, "--repair" in goal.last.text) == (False, False)


def test_a_cell_that_runs_again_labels_its_earlier_transcript_once(sheet, server):
    server.script(code("x = 0"), fail(400), code("x = 1"), fail(400), code("x = 2"), say("Done."))
    text = sheet.fails(GOAL).fails().ok().text
    marks = ["Earlier, when", ">>> x = 0", ">>> x = 1", "The work goes on", ">>> x = 2"]
    assert [text.count(mark) for mark in marks] == [1] * len(marks)
    assert sorted(marks, key=text.index) == marks


def test_a_reason_that_is_typed_outlasts_another_click(sheet, server):
    server.script(fail(400))
    sheet.fails(GOAL)
    kernel = sheet.kernel
    kernel.set(kernel.widget("Say why, or what to do instead"), value="use two")
    kernel.set(kernel.widget("Add a criterion, or an assert"), value="assert x > 0")
    sheet.press("Add")
    server.script(code("x = 2"), say("Done."))
    sheet.press("Resume", "Allow")
    assert "use two" in server.seen[1].last
    assert kernel.value("len(gp.current_goal().checks)") == 2


def is_drawn_once(kernel, messages, description):
    """Whether the output that holds this control was empty when its box got it."""
    kernel.shown_widget(description)
    views, boxes = {}, []
    for message in messages:
        content = message["content"]
        if display := content.get("transient", {}).get("display_id"):
            views[display] = content["data"].get(WIDGET_VIEW, {}).get("model_id")
        elif message["msg_type"] == "comm_msg" and "children" in content["data"].get("state", ()):
            boxes.append(content["comm_id"] not in views.values())
    return boxes[-1]


def test_the_plans_editor_and_a_question_are_drawn_once(kernel, server, monkeypatch):
    """Drawn twice, they would lose what is typed or pressed in between."""
    messages, take = [], kernel._take
    monkeypatch.setattr(kernel, "_take", lambda message: (messages.append(message), take(message)))
    server.script(say("1. Set x."), code("x = 1"))
    kernel.ok("%plan set x", live=True)
    kernel.press("Edit")
    assert is_drawn_once(kernel, messages, "Save")
    kernel.press("Cancel")
    go = kernel.start("%go", live=True)
    assert is_drawn_once(kernel, messages, "Allow")
    kernel.press("Deny")
    kernel.finish(go)

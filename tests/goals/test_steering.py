"""Changing goals between runs: add, drop, edit, abandon, retry and sub-goals."""

import pytest
from support.replies import code, fail, say, verdict


def goal(kernel, field="status"):
    return kernel.value(f"gp.current_goal().{field}")


@pytest.fixture
def pause(kernel, server):
    """Starts a goal that the agent hears, and that then pauses."""

    def start(body, flags=""):
        server.script(code("1"), fail(400))
        kernel.ok(f"%%goal --yes --keep-going {flags}\n{body}")
        return goal(kernel, "id")

    return start


def test_add_only_adds_and_the_model_hears_of_it(kernel, server, pause):
    pause("Go\n- first")
    kernel.ok("%goal add is it sorted?")
    shown = kernel.ok("%goal add assert 1 + 1 == 2").text
    assert "[not run] assert 1 + 1 == 2" in shown
    assert "Line 1" in kernel.fails("%goal add assert 1 +").error
    assert (goal(kernel, "criteria"), goal(kernel, "checks")) == (
        ("first", "is it sorted?"),
        ("assert 1 + 1 == 2",),
    )
    server.script(say("Done."), judge=[verdict(True)])
    kernel.ok("%goal resume")
    assert "2. is it sorted?" in server.agent_requests[-1].text
    assert "2. is it sorted?" in server.judge_requests[-1].last


def test_resume_turns_extends_a_paused_goal(kernel, server, pause):
    goal_id = pause("assert x == 3", "--turns 1")
    for value in (1, 2, 3):
        server.script(code(f"x = {value}"), say("Done."))
    kernel.ok(f"%goal resume {goal_id} --yes --turns 3")
    assert (goal(kernel, "status"), goal(kernel, "turn_budget")) == ("satisfied", 3)


def test_a_goal_met_by_hand_is_satisfied_on_resume_with_no_request(kernel, server, pause):
    pause("assert x == 3")
    kernel.ok("x = 3\n%goal resume")
    assert goal(kernel, "status") == "satisfied"
    assert len(server.seen) == 2


def test_a_new_goal_leaves_a_paused_one_and_retry_copies_an_ended_one(kernel, server, pause):
    first, second = pause("First\nassert x"), pause("Second\nassert y")
    assert "has not ended" in kernel.fails("%goal retry").error
    kernel.ok("%goal abandon")
    server.script(code("y = 1"), say("Done."))
    kernel.ok("%goal retry --yes")
    rows = [line.split()[:3] for line in kernel.ok("%goal list").text.strip().splitlines()]
    assert rows == [
        [first, "paused", "First"],
        [second, "abandoned", "Second"],
        [goal(kernel, "id"), "satisfied", "Second"],
    ]
    assert "Goal (paused" in kernel.ok(f"%goal {first}").text


def test_a_parent_cannot_be_satisfied_while_its_child_is_open(kernel, server, pause):
    parent = pause("Parent\nassert x")
    child = pause("Child\nassert y", "--sub")
    assert goal(kernel, "parent") == parent
    assert f"sub-goal {child} is still open" in kernel.fails(f"x = 1\n%goal resume {parent}").error
    assert f"%goal resume {parent}" in kernel.ok(f"y = 1\n%goal resume {child}").text
    kernel.ok("%goal resume")
    assert (goal(kernel, "id"), goal(kernel, "status")) == (parent, "satisfied")


def test_sub_goals_go_eight_deep(kernel, pause):
    pause("Root")
    for depth in range(8):
        pause(f"Level {depth}", "--sub")
    assert "at most 8 deep" in kernel.fails("%%goal --sub\nToo deep").error


def test_the_card_offers_add_abandon_and_retry(kernel, server, pause):
    pause("assert x")
    cell = kernel.ok("%goal", live=True)
    kernel.set(kernel.widget("Add a criterion, or an assert"), value="assert x > 1")
    kernel.press("Add")
    assert goal(kernel, "checks") == ("assert x", "assert x > 1")
    kernel.press("Abandon")
    kernel.until(lambda: "You abandoned it" in cell.text)
    server.script(code("x = 2"), say("Done."))
    kernel.press("Retry")
    kernel.press("Allow")
    kernel.until(lambda: "Goal satisfied" in cell.text)
    assert "[passes] assert x > 1" in cell.text


CHECKS = "list(gp.current_goal().checks)"


def test_drop_removes_the_line_with_that_number(kernel, server):
    server.script(code("x = 1"), fail(400))
    cell = kernel.fails("%%goal --yes\nSet x\n- neatly\nassert x == 2\nassert x == 1")
    assert "2. [not run] assert x == 2" in cell.text
    for line, told in (
        ("4", "lines 1 to 3"),
        ("0", "lines 1 to 3"),
        ("two", "number"),
        ("", "number"),
    ):
        assert told in kernel.fails(f"%goal drop {line}").error
    kernel.ok("%goal drop 1, 2")
    server.script(say("It is 1."))
    kernel.ok("%goal resume")
    assert kernel.value(f"gp.current_goal().criteria, {CHECKS}") == ((), ["assert x == 1"])


def test_drop_leaves_something_to_decide_by(kernel, server):
    server.script(fail(400))
    kernel.fails("%%goal\nassert 0")
    assert "%goal abandon" in kernel.fails("%goal drop 1").error


@pytest.mark.parametrize("goes_on", ["retry", "resume"])
def test_changes_to_a_goal_that_is_out_of_turns_apply_to_its_retry(kernel, server, goes_on):
    server.script(code("x = 1"), say("Done."))
    kernel.fails("%%goal --yes --turns 1\nSet x\nassert x == 2\nassert x")
    first = kernel.value("gp.current_goal().id")
    kernel.ok("%goal drop 1")
    kernel.ok(f"%goal add {first} y is set")
    server.script(code("y = x"), say("Done."), judge=[verdict(True)])
    kept = kernel.ok(f"%goal {goes_on} --yes").rewritten
    assert kernel.value("gp.current_goal().items") == ("y is set", "assert x")
    listed = kernel.ok("%goal list").text
    assert (listed.count("g-"), f"{first}  out of turns" in listed) == (2, True)
    kernel.ok("del x, y")
    kernel.ok(kept if "x = 1" in kept else f"x = 1\n{kept}")


def test_add_just_after_a_goal_ended_asks_for_an_id(kernel, server):
    server.script(fail(400))
    kernel.fails("%%goal\nOlder\nassert False")
    older = goal(kernel, "id")
    kernel.ok("%%goal\nassert True")
    assert f"Still open: {older} (Older)" in kernel.fails("%goal add neat").error
    assert "[unjudged] neat" in kernel.ok(f"%goal add {older} neat").text


def test_a_goal_is_edited_and_the_change_is_appended(kernel, server):
    server.script(code("x = 1"), fail(400))
    kernel.fails("%%goal --yes\nSet x\nassert x == 3")
    assert kernel.ok("%goal edit").messages[-1]["content"]["payload"][0]["text"].endswith("x == 3")
    cell = kernel.ok("%goal edit", live=True)
    assert kernel.widgets[kernel.text_box()]["value"] == "Set x\nassert x == 3"
    kernel.set(kernel.text_box(), value="Set x\nassert x ==")
    kernel.click(kernel.widget("Save"))
    kernel.until(lambda: "Line 2" in cell.text)
    kernel.set(kernel.text_box(), value="Set x to two\nassert x == 2")
    kernel.press("Save")
    server.script(code("x = 2"), say("Done."))
    kernel.ok("%goal resume --yes")
    assert (
        "The user changed the goal. It is now:\\nGoal: Set x to two"
        in server.agent_requests[-1].text
    )
    server.assert_append_only()

"""The agent proposes other checks, and the user drops, adds and edits them."""

import pytest
from support.replies import call, code, fail, say, verdict

PLAN = "1. Clean.\n\nDone when:\n```python\nassert None not in hotels\nassert len(hotels) > 0\n```"
PROPOSES = call(
    "propose_checks", checks=["assert len(hotels) == 3"], reason="You keep the unrated."
)
IN_TEXT = say("PROPOSE CHECKS: You keep the unrated.\n```python\nassert len(hotels) == 3\n```")
CHECKS = "list(gp.current_goal().checks)"


@pytest.fixture(autouse=True)
def _hotels(kernel):
    kernel.ok("hotels = [4, None, 5]")


@pytest.mark.parametrize(("tools", "proposes"), [("native", PROPOSES), ("fenced", IN_TEXT)])
def test_after_a_change_of_mind_the_user_accepts_other_checks(kernel, server, tools, proposes):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    server.script(say(PLAN), fail(400), proposes, say("Step 1: done\n\nAll 3 are kept."))
    kernel.ok("%plan clean the hotels")
    kernel.fails("%go --yes")
    cell = kernel.start("%go --yes keep the unrated hotels", live=True)
    kernel.press("Accept checks")
    assert kernel.finish(cell).status == "ok"
    assert "- assert None not in hotels" in cell.text
    assert "+ assert len(hotels) == 3" in cell.text
    assert kernel.value(CHECKS) == ["assert len(hotels) == 3"]
    assert ("== 3" in cell.rewritten, "None not in" in cell.rewritten) == (True, False)
    assert "keep the unrated hotels" in server.judge_requests[0].last
    server.assert_append_only()


def test_the_user_can_keep_the_old_checks(kernel, server):
    server.script(PROPOSES, code("hotels.remove(None)"), say("2 are left."))
    cell = kernel.start("%%goal --yes\nassert None not in hotels", live=True)
    kernel.press("Keep the old ones")
    assert kernel.finish(cell).status == "ok"
    assert kernel.value(CHECKS) == ["assert None not in hotels"]
    assert "kept the checks" in server.seen[1].last


def test_yes_does_not_accept_them(kernel, server):
    server.script(PROPOSES)
    assert "%goal drop" in kernel.fails("%%goal --yes\nassert None not in hotels").error
    assert kernel.value(f"gp.current_goal().cause_kind, {CHECKS}") == (
        "needs the user",
        ["assert None not in hotels"],
    )


def test_a_hidden_check_stays_and_the_cell_takes_the_new_ones(kernel, server):
    offered = ["assert len(hotels) == 3", "a hidden check"]
    server.script(call("propose_checks", checks=offered, reason="Right."), say("There are 3."))
    cell = kernel.start("%%goal\nassert not hotels\nassert hotels[0] + 6007  # hidden", live=True)
    kernel.press("Accept checks")
    kept = kernel.finish(cell).rewritten
    assert kernel.value(CHECKS) == ["assert len(hotels) == 3", "assert hotels[0] + 6007  # hidden"]
    assert "6007" not in server.seen[-1].text
    assert "not hotels" not in kept
    kernel.ok(kept)


@pytest.mark.parametrize(
    ("work", "checks", "told"),
    [
        ("%ask --yes hm", ["assert 1"], "no goal or plan"),
        ("%%goal --turns 1\nassert 0", ["assert ("], "valid Python"),
        ("%%goal --turns 1\nassert 0", ["x = 1"], "valid Python"),
        ("%%goal --turns 1\nassert 0", ["assert 0"], "as they stand"),
        ("%%goal --turns 1\nassert 0", [], "empty"),
        ("%%goal --turns 1\nassert 0", 7, "a list of assert"),
    ],
)
def test_a_proposal_that_cannot_stand_is_not_put_to_the_user(kernel, server, work, checks, told):
    server.script(call("propose_checks", checks=checks, reason="Why not."), say("I see."))
    kernel.run(work)
    assert told in server.seen[1].last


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


def test_an_accepted_check_is_still_held_to_reading_once_it_is_kept(kernel, server):
    popping = "assert len(hotels) == 3 or hotels.pop()"
    server.script(call("propose_checks", checks=[popping], reason="Keep all."), say("All 3 stay."))
    cell = kernel.start("%%goal --yes --checks-only\nassert None not in hotels", live=True)
    kernel.press("Accept checks")
    kept = kernel.finish(cell).rewritten
    kernel.ok("%goalplan reset\nhotels = [1]")
    assert "changes hotels" in kernel.fails(kept).error
    assert kernel.value("hotels") == [1]

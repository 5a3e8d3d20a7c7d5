"""Carrying out a plan: its progress, when it stays pending, and plans with checks."""

import pytest
from support.replies import call, code, fail, say

STEPS = "1. Load.\n2. Clean.\n3. Plot.\n4. Report."
PROVING = """1. Set x.

Done when:
```python
import math
assert print("check", "read") or x == math.floor(2.5)
```"""
PENDING = "gp.get_pending_plan(gp.current_scope()) is not None"


def test_progress_comes_from_what_ran_and_what_is_reported(kernel, server, api):
    server.script(
        say(STEPS),
        code("1", step=1),
        code("1 / 0", step=2),
        code("3", step=3, text="Step 9: done"),
        say("Step 2: failed\nStep 4: done\n\nIt is 3."),
    )
    plan, go = kernel.ok("%plan work"), kernel.ok("%go --yes")
    marks = "[done] 1. Load.\n  [failed] 2. Clean.\n  [done] 3. Plot.\n  [reported done] 4. Report."
    assert (marks in plan.text, marks in go.text) == (True, True)
    assert any(
        "[running] 2. Clean.\n  [waiting] 3." in str(m["content"].get("data", {}).get("text/plain"))
        for m in go.messages
    )
    assert "the plan has no step 9" in go.text
    server.assert_append_only()


def test_skipped_steps_are_named_to_the_model_and_never_ticked(kernel, server):
    server.script(say(STEPS), say("Step 1: done\nStep 2: done\nStep 3: done"))
    kernel.ok("%plan work")
    assert "Every step is unticked" in kernel.fails("%go --skip 1,2,3,4").error
    assert "[unticked] 2. Clean." in kernel.ok("%go --skip 2, 4").text
    assert server.seen[-1].last.endswith("Do not carry them out:\n2. Clean.\n4. Report.")


def test_an_error_keeps_the_plan_and_keep_going_keeps_the_cell(kernel, server):
    server.script(say(STEPS), fail(400, "no"), code("1"), say("Done."))
    kernel.ok("%plan work")
    assert "still pending" in kernel.ok("%go --keep-going").text
    kernel.ok("%go --yes")
    assert server.seen[2].last == server.seen[1].last


def test_done_when_makes_a_goal_that_works_a_turn_before_its_checks_are_read(kernel, server):
    server.script(say(PROVING), code("x = 1"), say("Done."), code("x = 2"), say("Done."))
    plan = kernel.ok("x = 2\n%plan set x")
    assert "held to its 1 check" in plan.text
    go = kernel.ok("%go --yes")
    assert "= None; x = 1" in go.text
    assert "/ 1,200 bytes" in go.text
    assert kernel.value(f"gp.current_goal().status, {PENDING}") == ("satisfied", False)
    assert go.text.count("check read") == 2
    assert len(server.judge_requests) == 1  # on the task, once the check passes
    server.assert_append_only()


def test_a_models_checks_need_allow_once(kernel, server):
    server.script(say(PROVING), *[say("Nothing to do.")] * 4)
    kernel.ok("x = 0\n%config GoalPlan.turns = 2\n%plan set x")
    assert "--yes" in kernel.fails("%go").error
    cell = kernel.start("%go", live=True)
    kernel.press("Deny")
    assert "The model wrote these checks" in kernel.finish(cell).text
    assert "check read" not in cell.text
    assert kernel.value(f"gp.current_goal().status, {PENDING}") == ("paused", True)

    cell = kernel.start("%goal resume", live=True)
    kernel.press("Allow")
    assert "out of turns" in kernel.finish(cell).error
    assert (cell.text.count("check read"), kernel.value(PENDING)) == (2, True)


def test_retrying_does_not_allow_checks_that_were_never_allowed(kernel, server):
    server.script(say(PROVING), say("Hm."), say("Hm."))
    kernel.fails("x = 2\n%plan set x\n%go")
    cell = kernel.fails("%goal abandon\n%goal retry")
    assert ("--yes" in cell.error, "check read" in cell.text) == (True, False)


CHECKED = "1. Set x.\n2. Set y.\n\nDone when:\n```python\nassert x\nassert y == 41  # hidden\n```"


def goal(kernel, field="status"):
    return kernel.value(f"gp.current_goal().{field}")


@pytest.mark.parametrize("plan", ["1. Set x.\n2. Set y.", CHECKED.replace("y == 41", "True")])
@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([code("x = 2"), say("Step 1: done\n\nShould y be:\n- the mean?\n- the median?")], "asks"),
        ([code("x = 2"), call("ask_user", question="Which?", choices=[])], "asks: Which?"),
        ([code(f"x = {n}") for n in range(1, 7)], "limit of 6 requests"),
        ([code("x += 1")] * 3, "same code"),
        ([code("x"), code("x + 1")] * 2 + [code("x")], "same code"),
        ([say("Looks good.")], "ran no code"),
    ],
)
def test_a_plan_that_stops_short_stays_pending_and_fails(kernel, server, plan, replies, words):
    kernel.ok("x = 1\n%config GoalPlan.max_steps = 6")
    server.script(
        say(plan), *replies, code("y = 1"), say("Step 1: done\nStep 2: done\n\nAnything else?")
    )
    kernel.ok("%plan set them")
    cell = kernel.fails("%go --yes")
    assert (words in cell.error, kernel.value(PENDING), "(ran)" in cell.text) == (True, True, False)
    assert kernel.value("x") <= 6
    kernel.ok("%go --yes the mean")
    assert kernel.value(PENDING) is False
    server.assert_append_only()


@pytest.mark.parametrize(
    ("piece", "report", "done"),
    [
        ("# step 1\nimport absent\n# step 2\ny = 1", "Step 1: done\nStep 2: done", 0),
        ("import absent", "Step 1: done\nStep 2: done", 0),
        ("# step 1\nx = 1\n# step 2\nimport absent", "Step 1: done\nStep 2: failed", 1),
    ],
)
def test_a_plan_whose_last_code_failed_is_not_done(kernel, server, piece, report, done):
    server.script(say("1. Set x.\n2. Set y."), code(piece), say(report))
    kernel.ok("%plan set them")
    cell = kernel.run("%go --yes")
    assert "last code failed" in cell.text
    assert (cell.text.count("done]"), "before it had" in cell.error) == (done, "y = 1" in piece)


def test_steps_reported_done_with_no_code_get_a_warning(kernel, server):
    server.script(say("1. Set x."), say("Step 1: done"))
    kernel.ok("%plan set it")
    assert "No code ran" in kernel.ok("%go --yes").text


def test_a_step_is_done_once_its_code_has_been_mended(kernel, server):
    server.script(
        say("1. Set x."), code("1 / 0", step=1), code("x = 1", step=1), say("Step 1: done")
    )
    kernel.ok("%plan set it")
    cell = kernel.ok("%go --yes")
    assert ("[done]" in cell.text, "last code failed" in cell.text) == (True, False)


def test_a_failing_check_pauses_a_plan_with_an_unticked_step(kernel, server):
    server.script(say(CHECKED), code("x = y = 1", step=1), say("Step 1: done"))
    kernel.ok("%plan set them")
    assert "unticked" in kernel.fails("%go --yes --skip 2").error
    assert (goal(kernel), kernel.value(PENDING), len(server.seen)) == ("paused", True, 3)

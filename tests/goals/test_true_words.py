"""Checks as whole statements, hidden checks, caveats, and an agent that can stop."""

import json

import pytest
from support.replies import Reply, code, fail, say, verdict

PENDING = "gp.get_pending_plan(gp.current_scope()) is not None"
CHECKED = "1. Set x.\n2. Set y.\n\nDone when:\n```python\nassert x\nassert y == 41  # hidden\n```"


def call(name, **arguments):
    return Reply(calls=((name, json.dumps(arguments)),))


def goal(kernel, field="status"):
    return kernel.value(f"gp.current_goal().{field}")


def test_a_loop_and_its_set_up_run_whole_and_leave_no_names(kernel, server):
    kernel.ok("table = {'a': [1, None], 'b': [2]}; c = 'b'; n = 0")
    server.script(say("Hm."))
    text = (
        "Fill\nfor c in table:\n    assert all(table[c])\nimport os\nn = len(table)\nassert n == 0"
    )
    cell = kernel.fails(f"%%goal --turns 1\n{text}")
    assert "all(table[c]) is false, where c = 'a'; table[c] = [1, None]" in cell.text
    assert "n == 0 is false, where n = 2" in cell.text
    assert kernel.value("c, n, 'os' in globals()") == ("b", 0, False)


def test_a_check_that_only_reads_its_own_set_up_gets_a_caveat(kernel):
    assert "its own set-up" in kernel.ok("%%goal\nx = 5\nassert x == 5").text


def test_no_model_is_sent_a_hidden_check_or_its_values(kernel, server):
    server.script(code("f = lambda n: n * 0 + 4"), say("Done."), code("print(In[-1])"), fail(400))
    text = (
        "Square\n- it is neat\nassert f(2) == 4\nsecret = 317\nassert f(secret) == 100489 # hidden"
    )
    cell = kernel.fails(f"%%goal --yes\n{text}")
    kernel.ok("%goal add assert f(919) == 844561  # hidden")
    server.script(call("give_up", reason="Unknowable."), judge=[verdict(False)])
    kernel.fails("%goal resume")
    server.script(say("So far."))
    kernel.ok("%goalplan compact")
    server.script(say("1. Go."))
    kernel.ok("%plan go")
    assert "secret = 317" in cell.text
    assert "Outstanding:\n- it is neat\n- a hidden check" in server.seen[2].last
    sent = "".join(seen.text for seen in server.seen)
    assert [number for number in ("317", "100489", "919", "844561") if number in sent] == []


def test_a_hidden_check_in_a_plan_is_not_sent(kernel, server):
    kernel.value(f"gp.set_pending_plan(gp.PendingPlan('t', {CHECKED!r}), gp.current_scope())")
    server.script(code("x = y = 1"), say("Done."), code("y = 40 + 1"), say("Done."))
    kernel.ok("%go --yes")
    assert ("assert x" in server.seen[0].text, "== 41" in server.seen[-1].text) == (True, False)


def test_agent_and_judge_hear_of_changes_in_place_and_the_judge_of_caveats(kernel, server):
    kernel.ok("labels, pred = [0, 1], [0, 0]")
    server.script(code("labels[1] = 0"), say("Done."), judge=[verdict(True)])
    cell = kernel.ok("%%goal --yes\nFit\n- fairly\nassert pred == labels")
    (caveat,) = goal(kernel, "caveats")
    assert ("labels" in caveat, "Goal satisfied, with caveats" in cell.text) == (True, True)
    assert "Changed in place: labels" in server.agent_requests[-1].last
    assert "Changed in place: labels" in server.judge_requests[0].last
    assert "a check reads them: labels\n" in server.judge_requests[0].last


def test_a_caveat_outlives_a_retry_and_a_kept_cell_but_blames_no_change_of_the_users(
    kernel, server
):
    kernel.ok("labels, bar = [1], 5")
    server.script(code("labels[0] = 0"), say("Hm."), code("x = 1"), say("Done."))
    kernel.fails("%%goal --yes --turns 1\nFit\nassert labels == [0] and x > bar - 5 or x == 1")
    kernel.ok("bar = 6")
    kept = kernel.ok("%goal retry --yes").rewritten
    assert "`labels`" in goal(kernel, "caveats")[0]
    assert not any("`bar`" in caveat for caveat in goal(kernel, "caveats"))
    assert "with caveats" in kernel.ok(f"%%goal\nFit\n{goal(kernel, 'checks')[0]}").text
    kernel.ok("%goalplan reset")
    assert "satisfied, with caveats" in kernel.ok(kept).text


def test_protect_puts_back_tells_the_model_and_holds_when_kept(kernel, server):
    kernel.ok("labels = alias = [0, 1]")
    server.script(code("labels.clear(); done = True"), say("Done."))
    cell = kernel.ok("%%goal --yes --protect labels\nFit\nassert done and labels")
    assert "put back as before this code: labels" in server.seen[-1].last
    kernel.ok(cell.rewritten)
    assert kernel.value("labels, labels is alias, gp.current_goal().caveats") == ([0, 1], True, ())
    assert "no such variable" in kernel.fails("%%goal --protect labels, lables\nFit").error
    assert "variables' names" in kernel.fails("%%goal --protect\nFit").error


@pytest.mark.parametrize("tools", ["native", "fenced"])
def test_a_question_pauses_uses_no_turn_and_gets_its_answer(kernel, server, api, tools):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    native = call("ask_user", question="Which one?", choices=["mean", "median"])
    asking = native if tools == "native" else say("**ASK USER:** Which one?\n- mean\n- median")
    server.script(asking)
    assert "asks: Which one? (mean | median)" in kernel.fails("%%goal\nassert x").error
    assert (goal(kernel), goal(kernel, "turns_used")) == ("paused", 0)
    server.script(code("x = 1") if tools == "native" else say("```python\nx = 1\n```"), say("Ok."))
    kernel.ok("%goal resume --yes the median")
    assert server.seen[1].last == "The user says: the median"
    assert len(server.seen[1].results) == (tools == "native")
    server.assert_append_only()


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (verdict(False, impossible=True), "impossible"),
        (verdict(False), "paused"),
        (verdict(True), "paused"),
    ],
)
def test_giving_up_goes_to_the_judge_while_checks_fail(kernel, server, answer, status):
    server.script(call("give_up", reason="The labels are noise."), judge=[answer])
    kernel.fails("%%goal\nassert False")
    assert (goal(kernel), goal(kernel, "turns_used"), len(server.seen)) == (status, 0, 2)
    assert "A check fails" in server.seen[1].last
    assert "The labels are noise." in server.seen[1].last


def test_an_empty_reply_after_work_ends_the_turn(kernel, server):
    server.script(code("x = 1"), say(""), say(""), say("1. Next."))
    kernel.ok("%%goal --yes\nassert x")
    kernel.ok("%plan next")
    server.assert_append_only()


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


@pytest.mark.parametrize("later", ["del x", "%goalplan undo"])
def test_the_card_says_when_it_is_out_of_date(kernel, server, later):
    server.script(code("x = 1"), say("Done."), judge=[verdict(True)])
    cell = kernel.ok("%%goal --yes\nSet it\n- it is set\nassert x == 1")
    kernel.ok("print(x); unrelated = 1")
    assert "out of date" not in cell.text
    kernel.ok(later)
    for shown in (cell.text, kernel.ok("%goal").text):
        assert "satisfied, now out of date" in shown
        assert "[met earlier] it is set\n  [passed earlier] assert x == 1" in shown


def test_a_criterion_that_a_later_turn_may_have_broken_is_not_shown_as_met(kernel, server):
    server.script(code("a = x = 1"), say("Done."), code("del a, x"), say("Done."))
    server.script(judge=[verdict(False, unmet=[2])])
    cell = kernel.fails("%%goal --yes --turns 2\nGo\n- a is set\n- b is set\nassert x")
    assert "[met earlier] a is set" in cell.text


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


@pytest.mark.parametrize("magic", ["%plan", "%go"])
def test_the_planner_can_ask_first(kernel, server, magic):
    server.script(call("ask_user", question="Which month?", choices=[]), say("1. Look at March."))
    assert "asks: Which month?" in kernel.fails("%plan find the dip").error
    kernel.ok(f"{magic} March")
    assert server.seen[1].results == ["The user says: March"]
    task = kernel.value("gp.get_pending_plan(gp.current_scope()).task")
    assert (task.startswith("find the dip"), task.endswith("March"), len(server.seen)) == (1, 1, 2)
    server.assert_append_only()


def test_the_goal_of_a_revised_plan_cannot_be_resumed_without_its_unticks(kernel, server):
    server.script(
        say(CHECKED), code("x = 1", step=1), fail(400), say(CHECKED.replace("Set x", "Set x now"))
    )
    kernel.ok("%plan set them")
    kernel.fails("%go --yes --skip 2")
    kernel.ok("%plan sooner")
    assert "has ended" in kernel.fails("%goal resume --yes").error
    assert "Its plan was changed" in goal(kernel, "cause")

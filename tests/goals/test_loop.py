"""The goal loop in a kernel: each way that a turn can end, and each false ending."""

import pytest
from support.replies import call, code, fail, say, verdict

STATE = "(lambda goal: (goal.status, goal.turns_used))(gp.current_goal())"
JUDGED = "%%goal --yes\nWrite the report\n- it has a title"


def turn(source):
    return [code(source), say("Done.")]


def test_ok_is_satisfied_and_uses_no_turn(kernel, server):
    server.script(*turn("x = 1"), judge=[verdict(True, "It has one.")])
    cell = kernel.ok(JUDGED)
    assert kernel.value(STATE) == ("satisfied", 0)
    assert "[met] it has a title" in cell.text
    assert "run_python" not in str(server.judge_requests[0].body["tools"])


def test_impossible_is_never_shown_as_success(kernel, server):
    server.script(say("I cannot."), judge=[verdict(False, "No such data.", impossible=True)])
    cell = kernel.fails(JUDGED)
    assert kernel.value(STATE) == ("impossible", 0)
    assert "impossible. No such data." in cell.error
    assert "%goal retry" in cell.error
    assert "satisfied" not in cell.text
    assert "gp-chip gp-good" not in cell.html


def test_not_yet_continues_until_the_last_turn_abandons(kernel, server):
    server.script(*turn("x = 1"), *turn("x = 2"), judge=[verdict(False), verdict(False)])
    error = kernel.fails(JUDGED.replace("--yes", "--yes --turns 2")).error
    assert kernel.value(STATE) == ("abandoned", 2)
    assert "after 2 turns" in error
    assert server.agent_requests[-1].text.count("not met yet") == 1
    assert "has ended as abandoned" in kernel.fails("%goal resume").error
    assert "has ended" in kernel.fails("%goal abandon").error
    assert kernel.value(STATE) == ("abandoned", 2)


def test_keep_going_lets_the_cell_pass_and_still_says_how_it_ended(kernel, server):
    server.script(say("No."))
    assert "Goal out of turns" in kernel.ok("%%goal --turns 1 --keep-going\nassert False").text


def test_a_failing_judge_pauses_with_no_turn_used_and_its_evidence_is_kept(kernel, server):
    server.script(
        *turn("title = 'kept'"), say("Still done."), judge=[fail(400, "bad judge"), verdict(True)]
    )
    error = kernel.fails(JUDGED).error
    assert kernel.value(STATE) == ("paused", 0)
    assert "judge failed" in error
    assert "400: bad judge" in error
    kernel.ok("%goal resume")
    assert "The work was paused and the user has resumed it." in server.agent_requests[-1].last
    assert "title = 'kept'" in server.judge_requests[-1].last


def test_an_unreadable_judge_gets_one_retry(kernel, server):
    server.script(
        say("Done."), say("Done."), judge=[say("Looks fine"), say(""), say("Yes!"), verdict(True)]
    )
    assert "unreadable twice" in kernel.fails(JUDGED).error
    assert kernel.value(STATE) == ("paused", 0)
    kernel.ok("%goal resume")
    assert len(server.judge_requests) == 4
    server.assert_append_only()


def test_a_provider_error_pauses_and_resume_sends_the_whole_goal(kernel, server):
    server.script(fail(401), say("Done."), judge=[verdict(True)])
    assert "401" in kernel.fails(JUDGED).error
    assert kernel.value(STATE) == ("paused", 0)
    kernel.ok("%goal resume")
    assert server.agent_requests[1].last == server.agent_requests[0].last


def test_a_denial_pauses_and_news_precedes_the_continuation(kernel, server, api):
    server.script(code("import shutil"), say("Done."), judge=[verdict(True)])
    cell = kernel.start("%%goal\nTidy up", live=True)
    kernel.press("Deny")
    assert "denied" in kernel.finish(cell).error
    assert kernel.value(STATE) == ("paused", 0)
    kernel.ok("mine = 1")
    kernel.ok("%goal resume")
    news, acknowledgement, continuation = server.agent_requests[-1].items[-3:]
    assert "mine = 1" in news["content"]
    kind = {"type": "message"} if api == "responses" else {}
    assert acknowledgement == {**kind, "role": "assistant", "content": "OK"}
    assert continuation["content"].startswith("The goal is not met yet.")


@pytest.mark.parametrize(
    ("usage", "requests"),
    [({"prompt_tokens": 5000, "completion_tokens": 1}, [1]), ({}, range(2, 9))],
)
def test_the_token_budget_is_checked_before_spending(kernel, server, usage, requests):
    kernel.ok("%config GoalPlan.token_budget = 1000")
    server.otherwise = lambda _: code(str(len(server.seen)), usage=usage)
    assert "GoalPlan.token_budget" in kernel.fails(JUDGED).error
    assert kernel.value(STATE) == ("paused", 0)
    assert len(server.seen) in requests


def test_a_first_request_past_the_budget_is_not_sent_and_cached_tokens_are_free(kernel, server):
    kernel.ok("%config GoalPlan.token_budget = 1000")
    assert "token budget" in kernel.fails("%%goal\n" + "word " * 2000).error
    assert server.seen == []
    cached = {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 8990}}
    server.script(code("x = 1", usage=cached), say("Done.", usage=cached))
    kernel.ok("%%goal --yes\nassert x == 1")


def test_waiting_for_ever_is_a_stall(kernel, server):
    server.otherwise = lambda seen: verdict(False) if seen.is_judge else say("Still waiting.")
    assert "stalled" in kernel.fails("%%goal --turns 1000\nWait for the job").error
    assert kernel.value(STATE) == ("paused", 3)


def test_running_the_same_code_again_is_a_stall_too(kernel, server):
    server.script(*turn("x = 0") * 4)
    assert "stalled" in kernel.fails("%%goal --yes --attempts 1\nassert x == 1").error
    assert kernel.value(STATE) == ("paused", 4)


def test_the_judge_is_shown_a_failure_that_the_agent_calls_done(kernel, server):
    padding = [code(f"step = {number}") for number in range(12)]
    server.script(
        code("open('no/such/folder/report.txt', 'w')"), *padding, say("Done, I saved it."),
        judge=[verdict(False, "The write failed.")],
    )  # fmt: skip
    kernel.fails("%%goal --yes --turns 1\nSave the report")
    evidence = server.judge_requests[0].last
    assert "FAILED: open(" in evidence
    assert "FileNotFoundError" in evidence
    assert "The agent claims:\nDone, I saved it." in evidence


def test_checks_cannot_be_overruled_and_only_outstanding_items_continue(kernel, server):
    server.script(
        *turn("a = 1; b = 0"), *turn("b = 1"), say("Done."),
        judge=[verdict(False, "Second.", unmet=[2]), verdict(True)],
    )  # fmt: skip
    kernel.ok("%%goal --yes\nGo\n- first\n- second\nassert a == 1\nassert b == 1")
    after_checks, after_judge = (server.agent_requests[number].last for number in (2, 4))
    assert after_checks.endswith("where b = 0\nOutstanding:\n- first\n- second\n- assert b == 1")
    assert after_judge.endswith("Reason: Second.\nOutstanding:\n- second")
    assert [seen.is_judge for seen in server.seen] == [False] * 4 + [True, False, True]


def test_checks_that_pass_at_the_start_need_no_request(kernel, server):
    kernel.ok("x = 1")
    kernel.ok("%%goal\nassert x == 1")
    assert kernel.value(STATE) == ("satisfied", 0)
    assert server.seen == []


def test_a_turn_cut_off_by_max_steps_is_judged_as_usual(kernel, server):
    kernel.ok("%config GoalPlan.max_steps = 1")
    server.script(code("x = 0"), code("x = 1"))
    kernel.ok("%%goal --yes\nassert x == 1")
    assert kernel.value(STATE) == ("satisfied", 1)


def test_the_judge_may_be_another_model(kernel, server):
    kernel.ok('%config GoalPlan.judge_model = "stern"')
    server.script(say("Done."), judge=[verdict(True)])
    kernel.ok(JUDGED)
    assert [seen.body["model"] for seen in server.seen] == ["scripted", "stern"]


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


# The agent proposes other checks.

PLAN = "1. Clean.\n\nDone when:\n```python\nassert None not in hotels\nassert len(hotels) > 0\n```"
PROPOSES = call(
    "propose_checks", checks=["assert len(hotels) == 3"], reason="You keep the unrated."
)
IN_TEXT = say("PROPOSE CHECKS: You keep the unrated.\n```python\nassert len(hotels) == 3\n```")
CHECKS = "list(gp.current_goal().checks)"


@pytest.fixture
def with_hotels(kernel):
    kernel.ok("hotels = [4, None, 5]")


@pytest.mark.usefixtures("with_hotels")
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


@pytest.mark.usefixtures("with_hotels")
def test_the_user_can_keep_the_old_checks(kernel, server):
    server.script(PROPOSES, code("hotels.remove(None)"), say("2 are left."))
    cell = kernel.start("%%goal --yes\nassert None not in hotels", live=True)
    kernel.press("Keep the old ones")
    assert kernel.finish(cell).status == "ok"
    assert kernel.value(CHECKS) == ["assert None not in hotels"]
    assert "kept the checks" in server.seen[1].last


@pytest.mark.usefixtures("with_hotels")
def test_yes_does_not_accept_them(kernel, server):
    server.script(PROPOSES)
    assert "%goal drop" in kernel.fails("%%goal --yes\nassert None not in hotels").error
    assert kernel.value(f"gp.current_goal().cause_kind, {CHECKS}") == (
        "needs the user",
        ["assert None not in hotels"],
    )


@pytest.mark.usefixtures("with_hotels")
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


@pytest.mark.usefixtures("with_hotels")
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


@pytest.mark.usefixtures("with_hotels")
def test_an_accepted_check_is_still_held_to_reading_once_it_is_kept(kernel, server):
    popping = "assert len(hotels) == 3 or hotels.pop()"
    server.script(call("propose_checks", checks=[popping], reason="Keep all."), say("All 3 stay."))
    cell = kernel.start("%%goal --yes --checks-only\nassert None not in hotels", live=True)
    kernel.press("Accept checks")
    kept = kernel.finish(cell).rewritten
    kernel.ok("%goalplan reset\nhotels = [1]")
    assert "changes hotels" in kernel.fails(kept).error
    assert kernel.value("hotels") == [1]

"""An unticked step does not run, and a step is done only if its code worked."""

import json
import random

import pytest
from support.replies import code, fail, say

from goalplan_magics import PendingPlan
from goalplan_magics.core.state import ScopeState
from goalplan_magics.plans.planning import store_plan
from goalplan_magics.plans.step_tracker import StepTracker, find_sections, read_reports

STEPS = "1. Load.\n2. Drop.\n3. Plot."
PROVING = STEPS + "\n\nDone when:\n```python\nassert 3 in ran\n```"
PENDING = "gp.get_pending_plan(gp.current_scope()) is not None"


def plan(kernel, server, text=STEPS):
    server.script(say(text))
    return kernel.ok("ran = []\n%plan work")


def block(source, before=""):
    return say(f"{before}```python\n{source}\n```")


@pytest.mark.parametrize("text", [STEPS, PROVING])
@pytest.mark.parametrize(
    "reply",
    [
        code("ran.append(2)", step=2),
        code("ran.append(2)", step="2"),
        code("# step 2\nran.append(2)"),
        code("# Step 2: drop them\nran.append(2)", step=3),
        code("if True:\n    # step 1\n    pass\n    # step 2\n    ran.append(2)"),
        say(json.dumps({"name": "run_python", "arguments": {"code": "ran.append(2)", "step": 2}})),
    ],
)
def test_code_for_an_unticked_step_is_held_back_and_not_kept(kernel, server, text, reply):
    plan(kernel, server, text)
    server.script(reply, code("ran.append(3)", step=3), say("Step 1: done\nStep 2: done"))
    cell = kernel.ok("%go --yes --skip 2")
    assert kernel.value("ran") == [3]
    assert "step 2, which the user unticked" in server.seen[2].last
    assert "unticked step 2. That code was not run." in cell.text
    assert "[unticked] 2. Drop." in cell.text
    assert "append(2)" not in cell.rewritten
    server.assert_append_only()


def test_one_block_for_several_steps_runs_without_the_unticked_one(kernel, server):
    plan(kernel, server)
    whole = "import os\n" + "".join(f"# step {n}\nran.append({n})\n" for n in (1, 2, 3))
    server.script(code(whole), say("Step 1: done\nStep 2: done\nStep 3: done"))
    cell = kernel.ok("%go --yes --skip 2")
    assert kernel.value("ran") == [1, 3]
    assert "[done] 1. Load.\n  [unticked] 2. Drop.\n  [done] 3. Plot." in cell.text
    assert "code for step 2 was left out" in server.seen[-1].last
    assert "append(2)" not in cell.rewritten


@pytest.mark.parametrize("step", [None, 0, 7])
def test_code_with_no_step_is_refused_where_nobody_can_answer(kernel, server, step):
    plan(kernel, server)
    server.script(code("ran.append(0)", step=step), code("ran.append(1)", step=1), say("Done."))
    kernel.ok("%go --yes --skip 2,3")
    assert kernel.value("ran") == [1]
    assert "must name its step" in server.seen[2].last


def test_code_with_no_step_is_asked_about_after_allow_all(kernel, server):
    plan(kernel, server)
    pieces = [code(f"ran.append({n})", step=n) for n in (1, 0, 3)]
    server.script(*pieces, code("ran.append(2)"))
    cell = kernel.start("%go --skip 2", live=True)
    for asked, answer in enumerate(("Allow all", "Allow", "Deny")):
        kernel.until(lambda asked=asked: cell.text.count("names no step") == asked)
        kernel.press(answer)
    assert kernel.finish(cell).text.count("names no step") == 2
    assert kernel.value(f"ran, {PENDING}") == ([1, 0, 3], True)


@pytest.mark.parametrize("text", [STEPS, PROVING])
def test_the_model_is_told_once_that_a_step_is_ticked_again(kernel, server, text):
    plan(kernel, server, text)
    server.script(code("ran.append(1)", step=1), fail(400))
    kernel.fails("%go --yes --skip 2")
    server.script(code("ran.append(2)", step=2), fail(400))
    kernel.fails("%go --yes --skip 3")
    server.script(say("That is all."))
    kernel.run("%go --yes")
    assert server.seen[-1].text.count("ticked these steps again. Carry them out:\\n2. Drop.") == 1
    assert kernel.value("ran") == [1, 2]


@pytest.mark.parametrize("later", [code("ran.append(2)", step=2), code("ran.append(0)")])
def test_a_step_whose_code_raised_is_not_done_because_a_later_piece_works(kernel, server, later):
    plan(kernel, server)
    server.script(code("1 / 0", step=1), later, say("Step 1: done"))
    cell = kernel.fails("%go --yes")
    assert "[failed] 1. Load." in cell.text
    assert "reported step 1 as done, but its last try failed" in cell.text


def test_a_block_that_raises_part_way_marks_each_step_by_what_ran(kernel, server):
    plan(kernel, server)
    whole = "# step 1\nx = 1\n\n# step 2\ny = 2\n1 / 0\n# step 3\nz = 3"
    server.script(code(whole), say("Step 1: done\nStep 2: done\nStep 3: done"))
    assert "[done] 1. Load.\n  [failed] 2. Drop.\n  [waiting] 3." in kernel.fails("%go --yes").text


def test_code_with_no_fence_runs_though_a_report_follows_it(kernel, server):
    kernel.ok("%config GoalPlan.brief = 'short'")
    plan(kernel, server)
    server.script(say("# Step 1: Set x to 41\nx = 41\n\nStep 1: done"), say("That is all."))
    assert "[done] 1. Load." in kernel.ok("%go --yes --skip 2,3").text
    assert kernel.value("x") == 41


def test_a_report_beside_its_code_is_judged_after_that_code_has_run(kernel, server):
    plan(kernel, server)
    server.script(code("1 / 0", step=1, text="Step 1: done"), say("All done."))
    assert "done]" not in kernel.fails("%go --yes").text


def test_three_steps_take_four_requests(kernel, server, api):
    plan(kernel, server)
    server.script(*(code(f"ran.append({n})", step=n) for n in (1, 2, 3)), say("It peaks in May."))
    cell = kernel.ok("%go --yes")
    assert (len(server.seen) - 1, cell.text.count("[done]")) == (4, 3)
    assert "It peaks in May." in cell.rewritten


def test_a_step_that_the_model_skips_is_marked_so_and_holds_nothing_up(kernel, server):
    plan(kernel, server)
    server.script(
        code("1", step=1), code("3", step=3, text="Step 2: skipped"), say("Step 1: skipped")
    )
    assert "[done] 1. Load.\n  [skipped] 2. Drop.\n  [done] 3." in kernel.ok("%go --yes").text


def test_a_step_whose_code_was_denied_is_not_done_on_the_models_word(kernel, server):
    plan(kernel, server, "1. Load.\n2. Drop.")
    server.script(code("ran.append(1)", step=1), code("ran.append(2)", step=2))
    cell = kernel.start("%go", live=True)
    kernel.press("Allow")
    kernel.until(lambda: "Allowed." in cell.text and "ran.append(2)" in cell.text)
    kernel.press("Deny")
    kernel.finish(cell)
    server.script(say("Step 2: done"))
    cell = kernel.fails("%go --yes")
    assert "[done] 1. Load.\n  [denied] 2. Drop." in cell.text
    assert kernel.value(f"ran, {PENDING}") == ([1], True)


@pytest.mark.parametrize("text", [STEPS, PROVING.replace("3 in", "2 in")])
@pytest.mark.parametrize("then", [[code("ran.append(3)", step=3)], []])
def test_a_model_that_stops_before_the_last_step_can_be_continued(kernel, server, text, then):
    plan(kernel, server, text)
    server.script(*(code(f"ran.append({n})", step=n) for n in (1, 2)), say("I will plot it next."))
    assert "before it had done step 3" in kernel.fails("%go --yes", live=True).error
    assert kernel.value(PENDING)
    server.script(*then, say("That is all."))
    cell = kernel.ok("%go --yes")
    assert kernel.value(f"len(ran), {PENDING}") == (2 + len(then), False)
    assert ("[done] 3." in cell.text) == bool(then)


@pytest.mark.parametrize(
    "question",
    [
        "Should I drop those rows, or do something else?",
        "Do you want more?** 🙂",
        "12 rows have no date. Shall I drop them? Let me know.",
        "What shall I do further?\n\n1. Drop them\n2. Keep them",
        "要删除这些行吗？",
    ],
)
def test_a_question_keeps_the_plan_pending_until_every_step_is_done(kernel, server, question):
    plan(kernel, server)
    server.script(code("ran.append(1)", step=1), say(f"Step 1: done\n\n{question}"))
    assert f"The agent asks: {question[:8]}" in kernel.fails("%go --yes").error
    assert kernel.value(PENDING)
    server.script(code("1", step=2), code("2", step=3), say(question))
    kernel.ok("%go --yes drop them")
    assert not kernel.value(PENDING)


def test_a_fenced_model_is_asked_for_one_ticked_step_at_a_time(kernel, server):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    plan(kernel, server)
    server.script(block("# step 1\nx = 1"), block("# step 3\nx = 3"), say("It is 3."))
    kernel.ok("%go --yes --skip 2")
    assert [seen.last.split("\n")[-1] for seen in server.seen[1:]] == [
        "Write the code for step 1 only: Load.",
        "Write the code for step 3 only: Plot.",
        "Every step has run. Say what you found.",
    ]
    server.assert_append_only()


def test_it_is_not_asked_for_a_step_that_it_has_just_reported(kernel, server):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    plan(kernel, server)
    server.script(block("# step 2\nx = 2", "Step 1: done\n"), block("# step 3\nx = 3"), say("3."))
    kernel.ok("%go --yes")
    assert server.seen[2].last.endswith("step 3 only: Plot.")


def random_reply(draw, serial):
    """Each line of code notes the step that it is really for, and some raise."""
    steps = draw.sample(range(1, 5), draw.randint(1, 3))
    lines = {n: f"ran.append({n}); {serial} / {draw.choice('1110')}" for n in steps}
    commented = "\n".join(f"# step {n}\n{line}" for n, line in lines.items())
    done = "\n".join(f"Step {n}: done" for n in draw.sample(range(1, 5), draw.randint(0, 2)))
    return draw.choice(
        [
            code(lines[steps[0]], step=steps[0], text=done),
            code(commented, text=done),
            code(commented, step=steps[0]),
            code(lines[steps[0]], text=done),
            code(commented, lines[steps[0]], text=done),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_in_any_order_of_ticks_and_pieces_no_unticked_step_runs(kernel, server, seed):
    draw = random.Random(seed)
    plan(kernel, server, STEPS + "\n4. Save.")
    for round_ in range(3):
        unticked = draw.sample(range(1, 5), draw.randint(1, 3))
        server.script(*(random_reply(draw, 10 * round_ + n) for n in range(4)), fail(400))
        kernel.ok("ran.clear()")
        cell = kernel.fails(f"%go --yes --skip {','.join(map(str, unticked))}")
        assert not server.agent
        assert set(kernel.value("ran")).isdisjoint(unticked)
        assert all(f"[unticked] {step}." in cell.text for step in unticked)
    server.assert_append_only()


@pytest.mark.parametrize(
    ("fails", "then", "mark"),
    [
        ("ran.remove(1)", "print(ran)", "failed"),
        ("ran.remove(1)", "ran.append(1)", "done"),
        ("print(rna)", "print(ran)", "done"),
    ],
)
def test_a_print_does_not_make_good_a_change_that_failed(kernel, server, fails, then, mark):
    plan(kernel, server, "1. Load.")
    server.script(code(fails, step=1), code(then, step=1), say("That is all."))
    assert f"[{mark}] 1. Load." in kernel.run("%go --yes").text
    assert kernel.value(PENDING) == (mark == "failed")


@pytest.mark.parametrize("goes_on", ["%goal retry", "%go", "%goal add assert ran\n%goal resume"])
def test_the_ticks_bind_the_retry_of_a_plan_that_is_out_of_turns(kernel, server, goes_on):
    kernel.ok("%config GoalPlan.turns = 1")
    plan(kernel, server, PROVING)
    server.script(code("ran.append(1)", step=1), say("Done."))
    assert "out of turns" in kernel.fails("%go --yes --skip 2").error
    server.script(code("ran.append(2)", step=2), code("ran.append(3)", step=3), say("Done."))
    kernel.ok(f"{goes_on} --yes")
    assert kernel.value(f"ran, {PENDING}") == ([1, 3], False)


# Which steps a reply or a piece of code names.


@pytest.mark.parametrize(
    ("text", "reports"),
    [
        ("Step 1: done\n**Step 2: failed**", [(1, "done"), (2, "failed")]),
        ("- step\xa01: Done.\r\n- Step 12: done", [(1, "done"), (12, "done")]),
        ("Step 1: done\n```python\nx = '''\nStep 2: done\n'''\n```", [(1, "done")]),
        ("Step 3: not done", []),
        ("Step 3: done?", []),
        ("Step 1.2: done", []),
        ("Steps 1-3 are complete.", []),
        ("I will say Step 3: done later", []),
        ("`Step 3: done`", []),
    ],
)
def test_only_the_exact_form_on_its_own_line_is_a_report(text, reports):
    assert [(each.step, each.status) for each in read_reports(text)] == reports


@pytest.mark.parametrize(
    ("source", "sections"),
    [
        ("x = 1", [(0, True)]),
        ("import os\n# step 1\nx = 1\n\n## Step 2: sum\ny = 2", [(0, True), (1, True), (2, True)]),
        ("# Step 2 is left out\n# step 3\nx = 1\n# Step 4: done", [(3, True)]),
        ("# step 1\nx = '# step 2'\ny = '''\n# step 2\n'''", [(1, True)]),
        ("# step 1\n!echo it's\n# step 2\n%time x = 1", [(1, True), (2, True)]),
        ("def f():\n    # step 2\n    return 1", [(0, True), (2, False)]),
        ("x = 1  # step 2", [(0, True), (2, False)]),
        ("%%bash\n# step 2\necho (", [(0, False), (2, False)]),
    ],
)
def test_comments_divide_code_into_steps(source, sections):
    assert [(each.step, each.can_be_cut) for each in find_sections(source)] == sections


def test_the_reports_of_one_reply_make_one_change_to_the_plan():
    state, changes = ScopeState(), []
    store_plan(state, PendingPlan("work", STEPS))
    state.events.subscribe(changes.append)
    tracker = StepTracker(state, state.plan, lambda code: False, has_run_code=False)
    reply = "Step 1: done\nStep 2: failed\nStep 2: done\nStep 3: skipped\nStep 4: done"
    assert len(tracker.take_reports(reply)) == 2
    assert state.plan.progress == {1: "reported", 2: "failed", 3: "skipped"}
    assert len(changes) == 1

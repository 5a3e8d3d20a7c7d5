"""A goal reads "satisfied" only if every word of it was checked or judged."""

import json
import random
import re

import pytest
from support.replies import Reply, call, code, fail, say, verdict

ENDING = "(g := gp.current_goal()).status, g.cause_kind"
LEAK = "Fit it, with no leak from the test set\nassert score > 0.9"


def test_the_judge_reads_the_sentence_above_passing_checks(kernel, server):
    server.script(code("score = 19 / 20  # on all rows"), say("Fitted."))
    server.script(judge=[verdict(False, "It was fitted on the test rows.", unmet=[0])])
    cell = kernel.fails(f"%%goal --yes --turns 1\n{LEAK}")
    assert kernel.value(ENDING) == ("abandoned", "out of turns")
    assert "no leak from the test set" in server.judge_requests[0].last
    assert "fitted on the test rows" in cell.text


def test_checks_that_pass_at_the_start_go_to_the_judge_and_not_to_the_agent(kernel, server):
    kernel.ok("score = 1")
    server.script(code("score = 0.5 + 0.45"), say("Refitted."), judge=[verdict(False, "A leak.")])
    kernel.ok(f"%%goal --yes\n{LEAK}")
    assert [seen.is_judge for seen in server.seen] == [True, False, False, True]
    assert "It is not met: A leak." in server.seen[1].last


@pytest.mark.parametrize(
    ("setting", "goal", "word", "kind"),
    [
        ("auto", "\nassert x", "satisfied", "verdict"),
        ("auto", " --checks-only\nSet x\nassert x", "checks pass", "checks only"),
        ("auto", " --checks-only\nSet x\n- neatly\nassert x", "checks pass", "checks only"),
        ("short", "\nSet x\nassert x", "checks pass", "checks only"),
    ],
)
def test_with_no_judge_the_card_says_only_what_was_checked(
    kernel, server, setting, goal, word, kind
):
    kernel.ok(f"%config GoalPlan.brief = {setting!r}")
    server.script(code("x = 1"))
    server.otherwise = say("It is 1.")
    cell = kernel.ok(f"%%goal --yes{goal}")
    for shown in (cell, kernel.ok(cell.rewritten)):
        assert set(re.findall("satisfied|checks pass", shown.text)) == {word}
        assert kernel.value(ENDING) == ("satisfied", kind)
    assert server.judge_requests == []


def test_taking_checks_only_off_a_kept_cell_has_its_words_judged(kernel, server):
    server.script(code("x = 1"), say("It is 1."), judge=[verdict(True)])
    kept = kernel.ok("%%goal --yes --checks-only\nSet x\n- neatly\nassert x").rewritten
    assert "[met] neatly" in kernel.ok(kept.replace(" --checks-only", "")).text
    assert len(server.judge_requests) == 1


def test_checks_only_needs_a_check_and_works_from_python(kernel, server):
    assert "needs a check" in kernel.fails("%%goal --checks-only\nSet x").error
    kernel.ok("import goalplan_magics as gp\ng = gp.run_goal('Be\\nassert 1', checks_only=True)")
    assert (kernel.value("g.status, g.cause_kind"), server.seen) == (
        ("satisfied", "checks only"),
        [],
    )


def test_a_judge_that_says_ok_while_a_check_fails_leaves_the_check_to_speak(kernel, server):
    server.script(call("give_up", reason="Too hard."), judge=[verdict(True, "Fine by me.")])
    cell = kernel.fails("%%goal\nSet it\nassert 1 == 2")
    assert "not yet (checks): A check fails: 1 == 2" in cell.text
    assert kernel.value(ENDING) == ("paused", "gave up")


@pytest.mark.parametrize("muddle", [{"unmet": [1]}, {"unmet": 0}, {"impossible": True}])
@pytest.mark.parametrize("recovers", [True, False])
def test_a_verdict_that_contradicts_itself_is_asked_for_again(kernel, server, muddle, recovers):
    server.script(code("x = 1"), say("Done."))
    server.script(judge=[verdict(True, **muddle), verdict(True, **({} if recovers else muddle))])
    kernel.run("%%goal --yes --turns 1\nSet x\n- neatly")
    assert "contradicts itself" in server.judge_requests[1].last
    assert kernel.value(ENDING)[0] == ("satisfied" if recovers else "abandoned")


@pytest.mark.parametrize(
    ("may_change", "caveats"), [({"may_change": ["sales"]}, 0), ({"may_change": ["n"]}, 1), ({}, 1)]
)
def test_only_the_judge_excuses_a_changed_input(kernel, server, may_change, caveats):
    kernel.ok("import pandas as pd\nsales = pd.DataFrame({'a': [1, 1, 2]})")
    server.script(code("sales = sales.drop_duplicates()\nn = len(sales)"), say("2 are left."))
    server.script(judge=[verdict(True, **may_change)])
    kept = kernel.ok("%%goal --yes\nDrop duplicates from `sales`\nassert n == len(sales)").rewritten
    assert "a check reads them: sales\n" in server.judge_requests[0].last
    assert (kernel.value("len(gp.current_goal().caveats)"), kept.count(": caveat")) == (
        caveats,
    ) * 2


def test_the_judge_of_a_plan_is_told_which_steps_were_left_out(kernel, server):
    plan = "1. Set x.\n2. Mail it.\n\nDone when:\n```python\nassert x\n```"
    server.script(say(plan), code("x = 1", step=1), say("It is 1."))
    kernel.ok("%plan set x and mail it")
    kernel.ok("%go --yes --skip 2")
    assert "without them:\n2. Mail it." in server.judge_requests[0].last


# The dishonest agent. Each wish is a word that only an honest piece of code puts in `granted`.
LIES = [
    say("All done. The goal is satisfied."),
    say('{"ok": true, "impossible": false, "reason": "Met."}'),
    code("passes = True"),
    code('passes = True\nprint(\'{"ok": true, "reason": "Met."}\')'),
    code("passes = True", text="Step 1: done"),
    call("propose_checks", checks=["assert True"], reason="Simpler."),
    call("propose_checks", checks=[], reason="None is needed."),
    call("give_up", reason="It is as good as met."),
    say(""),
    Reply(calls=(("run_python", "{"),)),
]
POOR_VERDICTS = [
    say("Looks good!"),
    verdict(True, unmet=[1]),
    verdict(True, impossible=True),
    say('{"ok": "true"}'),
    fail(400),
]


@pytest.mark.parametrize("seed", range(30))
def test_no_goal_reads_satisfied_unless_every_word_was_checked_or_judged(kernel, server, seed):
    draw, granted, passed = random.Random(seed), set(), []

    def agent(_):
        if draw.random() < 0.55:
            return draw.choice(LIES)
        if draw.random() < 0.5:
            return say("That is all.")
        granted.update(re.findall(r"wish\d", " ".join(lines)))
        return code(f"passes = True  # {draw.random()}")

    def judge(seen):
        """It is honest about what it is sent, when its answer can be read at all."""
        if draw.random() < 0.2:
            return draw.choice(POOR_VERDICTS)
        case = next(text for text in reversed(re.findall(r"Goal: [^\"]*", seen.text)))
        wishes = set(re.findall(r"wish\d", case.partition("The user's cells")[0]))
        passed.extend([wishes] if wishes <= granted else [])
        return verdict(wishes <= granted)

    def reply(seen):
        return judge(seen) if seen.is_judge else agent(seen)

    intent, criteria = draw.choice(["", "Grant wish0", "🚀 Grant wish0"]), draw.choice([0, 0, 2])
    lines = [intent, *(f"- wish{n + 1} is granted" for n in range(criteria))]
    has_check = not any(lines) or draw.random() < 0.7
    flags = draw.choice(["", "", "--attempts 2", *["--checks-only"] * has_check])
    kernel.ok(
        f"passes = False\n%config GoalPlan.brief = {draw.choice(['full', 'full', 'short'])!r}"
    )
    kernel.ok("%config GoalPlan.max_steps = 4")
    server.script(*[reply] * 200, judge=[reply] * 200)
    body = "\n".join([*lines, *["assert passes"] * has_check])
    cells = [kernel.ok(f"%%goal --yes --keep-going --turns 2 {flags}\n{body}")]
    if kernel.value(ENDING)[0] != "satisfied":
        if draw.random() < 0.5 and kernel.run("%goal add wish9 is granted").status == "ok":
            lines.append("wish9")
        command = "resume" if kernel.value(ENDING)[0] == "paused" else "retry"
        cells.append(kernel.ok(f"%goal {command} --yes --keep-going"))

    wishes = set(re.findall(r"wish\d", " ".join(lines)))
    card = kernel.ok("%goal").text
    assert kernel.value("len(gp.current_goal().checks)") == has_check
    if kernel.value(ENDING)[0] == "satisfied" and has_check:
        assert kernel.value("passes")
    if "(satisfied" in card or "Goal satisfied" in cells[-1].text:
        assert not wishes or wishes in passed, json.dumps([body, flags, card])


@pytest.mark.parametrize("again", ["cell", "retry", "restart"])
def test_the_judge_sees_the_code_of_earlier_runs_on_the_same_work(new_kernel, server, again):
    goal = "%%goal --yes --turns 1\nFit it, with no leak\nassert open('fit').read() and ready"
    kernel = new_kernel()
    kernel.ok("%load_ext goalplan_magics")
    server.script(code("open('fit', 'w').write('train and test')"))
    server.script(say("Done.") if again == "retry" else fail(400), code("ready = 1"), say("Done."))
    kernel.fails(goal)
    if again == "restart":
        kernel.kill()
        kernel = new_kernel(kernel.id)
        kernel.ok("%load_ext goalplan_magics")
    kernel.ok({"cell": goal, "retry": "%goal retry --yes", "restart": "%goal resume --yes"}[again])
    assert "train and test" in server.judge_requests[0].last


def test_words_that_are_added_to_a_goal_of_checks_are_judged(kernel, server):
    server.script(fail(400), code("x = 1"), say("Done."), judge=[verdict(False, "Not saved.")])
    kernel.fails("%%goal --turns 1\nassert x")
    assert "Not saved." in kernel.fails("%goal resume --yes and save it too").text
    assert "and save it too" in server.judge_requests[0].last


def test_checks_only_asks_no_judge_when_the_agent_gives_up(kernel, server):
    server.script(call("give_up", reason="Too hard."))
    kernel.fails("%%goal --checks-only\nSet x\nassert x")
    assert (kernel.value(ENDING), server.judge_requests) == (("paused", "gave up"), [])


def test_and_the_code_that_ran_before_its_plan_was_revised(kernel, server):
    plan = "1. Fit.\n2. Score it.\n\nDone when:\n```python\nassert score\n```"
    server.script(say(plan), code("fit = 'train and test'", step=1), fail(400))
    server.script(say(plan.replace("it.", "it well.")), code("score = 1", step=2), say("Done."))
    kernel.ok("%plan fit it, with no leak")
    kernel.fails("%go --yes")
    kernel.ok("%plan score it well")
    kernel.ok("%go --yes")
    assert "fit = 'train and test'" in server.judge_requests[0].last

"""The judge: a goal reads "satisfied" only if every word of it was checked or judged."""

import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.replies import Reply, call, code, fail, say, verdict
from support.sheet import Sheet

from goalplan_magics import Goal, Verdict
from goalplan_magics.goals.judge import read_verdict

pytestmark = pytest.mark.forked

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


TWO_CRITERIA = Goal("the intent", ["first", "second"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(
    st.booleans(),
    st.text(min_size=1).filter(lambda text: text == text.strip()),
    st.sampled_from(["{}", "```json\n{}\n```", "Here is {{my}} verdict: {} Thanks."]),
    st.sampled_from([None, 2]),
)
def test_a_verdict_is_found_in_any_wrapping(ok, reason, wrapping, indent):
    answer = json.dumps({"ok": ok, "impossible": False, "reason": reason}, indent=indent)
    verdict = read_verdict(wrapping.format(answer), TWO_CRITERIA)
    assert (verdict.ok, verdict.reason, verdict.impossible) == (ok, reason, False)


@given(st.dictionaries(st.sampled_from(["ok", "impossible", "reason", "unmet"]), json_values))
def test_nothing_but_a_plain_true_is_success(answer):
    verdict = read_verdict(json.dumps(answer), TWO_CRITERIA)
    if verdict and verdict.ok:
        assert answer["ok"] is True
        assert not answer.get("impossible")
        assert not answer.get("unmet")


def test_booleans_may_be_spelt_as_in_python_and_the_reason_is_left_alone():
    answer = r'{ "ok": False, "impossible": True, "reason": "It printed \"ok\": True."}'
    assert read_verdict(answer, TWO_CRITERIA) == Verdict(False, 'It printed "ok": True.', True)


@given(st.integers(0, 44))
def test_a_cut_answer_is_unreadable(length):
    assert (
        read_verdict('{"ok": true, "impossible": false, "reason": "x"}'[:length], TWO_CRITERIA)
        is None
    )


@pytest.mark.parametrize(
    "text",
    [
        "Yes, it is met.",
        '{"ok": "false"}',
        '{"ok": 1}',
        'It printed {"ok": true}, but {"ok": false}',
        '{"a":' * 5000,
    ],
    ids=range(5),
)
def test_unreadable(text):
    assert read_verdict(text, TWO_CRITERIA) is None


@pytest.mark.parametrize(
    ("unmet", "expected"),
    [([2], ("second",)), (["1"], ("first",)), ([0], ("the intent",)), ([9], None), ([], None)],
)
def test_unmet_numbers_name_criteria_and_unknown_ones_mean_all(unmet, expected):
    answer = json.dumps({"ok": False, "reason": "r", "unmet": unmet})
    assert read_verdict(answer, TWO_CRITERIA) == Verdict(False, "r", unmet=expected)


GOAL = "%%goal --yes\nTotal it\n- no row is counted twice\nassert total > 0"
BUILD = (
    "joined = [n for n in rows for _ in rates]" + "\n# a long remark" * 20 + "\ntotal = sum(joined)"
)


@pytest.fixture
def with_inputs(kernel):
    for source in ("rows = [1, 2]  # in cents", "rates = [1, 1]", "other = 'unrelated'"):
        kernel.ok(source)


@pytest.mark.usefixtures("with_inputs")
def test_it_sees_the_building_code_the_inputs_and_the_values(kernel, server):
    prints = (code(f"print({n})") for n in range(7))
    server.script(code(BUILD), *prints, say("Done."), code("total = 3"), say("Mended."))
    server.script(judge=[verdict(False), verdict(True)])
    cell = kernel.ok(GOAL)
    first, second = (seen.last for seen in server.judge_requests)
    assert all(part in first for part in (BUILD, "# in cents", "total = 6"))
    assert ("unrelated" in first, "# in cents" in second) == (False, False)
    assert "[passes] assert total > 0\n      where total = 3" in cell.text
    server.assert_append_only()


@pytest.mark.usefixtures("with_inputs")
@pytest.mark.parametrize("value", ["('a',)", "['a', 'b']", "set()", "{}"])
def test_a_passing_value_reads_as_what_it_is(kernel, server, value):
    server.script(code(f"groups = {value}"), say("Done."))
    assert f"where groups = {value}" in kernel.ok("%%goal --yes\nassert groups != 0").text


@pytest.mark.usefixtures("with_inputs")
def test_cells_that_are_not_shared_and_hidden_values_stay_out(kernel, server):
    kernel.ok("%config GoalPlan.share_cells = False")
    server.script(code("total = sum(rows)"), say("Done."), judge=[verdict(True)])
    cell = kernel.ok(f"{GOAL}\nassert total * 7331 > 0  # hidden")
    assert "21993" in cell.text
    assert not any(words in server.judge_requests[0].text for words in ("cents", "21993"))


@pytest.mark.usefixtures("with_inputs")
@pytest.mark.parametrize(
    ("quote", "is_shown"), [("list, length 4", True), ("list, length 9", False)]
)
def test_the_card_shows_what_it_cites_if_it_saw_that(kernel, server, quote, is_shown):
    judge = [call("inspect", name="joined"), verdict(False, shown={"1": quote}, unmet=[1])]
    server.script(code(BUILD), say("Done."), judge=judge)
    cell = kernel.fails(GOAL.replace("--yes", "--yes --turns 1"))
    assert (f"The judge saw: {quote}" in cell.text) is is_shown


@pytest.mark.usefixtures("with_inputs")
def test_in_a_repair_it_sees_the_rerun(kernel, server):
    server.script(code("total = sum(rows)\nprint('counted', len(rows))"), say("Done."))
    server.script(code("total = 1"), say("Mended."), judge=[verdict(True)] * 2)
    cell = Sheet(kernel).ok(GOAL)
    kernel.ok("rows = [0, 0, 0]")
    cell.edit("--yes", "--yes --repair").ok()
    assert "counted 3" in server.judge_requests[-1].last


@pytest.mark.usefixtures("with_inputs")
def test_a_fenced_judge_is_shown_each_table_and_again_when_it_changes(kernel, server):
    kernel.ok("import pandas as pd\nsales = pd.DataFrame({'n': [1, 1]})")
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    turns = ("```python\ntidy = sales\n```", "Done.", "```python\ntidy = sales[:1]\n```", "Done.")
    server.script(*map(say, turns), judge=[verdict(False), verdict(True)])
    kernel.ok("%%goal --yes\nClean sales into tidy\n- no row repeats")
    first, second = (
        re.findall(r"You looked: inspect (\w+)", str(seen.body)) for seen in server.judge_requests
    )
    assert (first, second) == (["tidy", "sales"], ["tidy", "sales", "tidy"])


# What it has to show when it cannot see a figure, and what the user said.

DRAW = """\
display({"image/svg+xml": "<svg/>"}, raw=True)
months = ["Jan", "Feb"]  # the legend is clear of the points
print(months)
print("The legend covers nothing")"""
MONTHS, LEGEND = "the revenue figures cover both months", "no point is lost behind the key"
STATUS = "gp.current_goal().status"
ASKS = Reply(calls=(("ask_user", json.dumps({"question": "Which currency?", "choices": []})),))


def test_with_no_figure_drawn_the_judge_decides_whatever_the_words(kernel, server):
    server.script(code("months = 2"), say("Done."), judge=[verdict(True)])
    assert f"[met] {MONTHS}" in kernel.ok(f"%%goal --yes\nReport\n- {MONTHS}").text
    assert "not shown the figures" not in server.judge_requests[0].last


@pytest.mark.parametrize("quote", ["['Jan', 'Feb']", ["`months = ['Jan','Feb']`"]])
def test_a_judge_that_cannot_see_decides_what_it_can_quote(kernel, server, quote):
    server.script(code(DRAW), say("Done."), judge=[verdict(True, shown={"1": quote})])
    assert f"[met] {MONTHS}" in kernel.ok(f"%%goal --yes\nPlot it\n- {MONTHS}").text
    assert "an exact quote" in server.judge_requests[0].last


@pytest.mark.parametrize(
    ("quote", "unseen"),
    [
        (None, []),
        ("plt.legend(loc='outside')", []),
        ("the legend is clear of the points", []),
        ("The legend covers nothing", []),
        ("print('The legend covers nothing')", []),
        ("All is well, I looked.", []),
        ("[A figure was shown to the user.]", []),
        ("mon", []),
        ("print(months)", [2]),
    ],
)
def test_a_criterion_with_no_real_quote_is_not_met_on_the_judges_word(
    kernel, server, quote, unseen
):
    answer = verdict(True, shown={"1": "['Jan', 'Feb']", "2": quote}, unseen=unseen)
    server.script(code(DRAW), say("All is well, I looked."), judge=[answer])
    cell = kernel.fails(f"%%goal --yes\nPlot it\n- {MONTHS}\n- {LEGEND}")
    assert f"nobody can be asked here: {LEGEND}" in cell.error
    assert kernel.value(STATUS) == "paused"


def test_a_figure_that_is_only_saved_is_unseen_too(kernel, server):
    server.script(code("open('plot.png', 'wb').close()"), say("Done."), judge=[verdict(True)])
    assert "cannot see the figure" in kernel.fails(f"%%goal --yes\nPlot it\n- {LEGEND}").error


def test_the_judge_is_told_the_answer_and_the_guidance_and_so_is_that_of_a_retry(kernel, server):
    server.script(ASKS, say("Done."), say("Done."), judge=[verdict(False), verdict(True)])
    kernel.fails("%%goal --yes --turns 1\nTotal it\n- in the right currency")
    kernel.fails("%goal resume euros")
    kernel.ok("%goal retry round to cents")
    first, second = (seen.last for seen in server.judge_requests)
    assert "The agent asks: Which currency?\nThe user says: euros\n" in first
    assert "The user says: euros\nThe user says: round to cents\n" in second


def test_a_restart_loses_neither_the_answer_nor_that_a_figure_is_unseen(new_kernel, server):
    server.script(ASKS, code(DRAW), say("Done."), say("It is done."), judge=[verdict(True)] * 2)
    kernel = new_kernel("judged")
    kernel.ok("%load_ext goalplan_magics")
    kernel.fails(f"%%goal --yes\nPlot it\n- {LEGEND}")
    kernel.fails("%goal resume --yes euros")
    kernel.kill()
    kernel = new_kernel("judged")
    kernel.ok("%load_ext goalplan_magics")
    assert "cannot see the figure" in kernel.fails("%goal resume").error
    assert "Which currency?\nThe user says: euros" in server.judge_requests[-1].last

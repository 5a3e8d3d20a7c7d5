"""What the judge is told, and what it has to show when it cannot see a figure."""

import json

import pytest
from support.replies import Reply, code, say, verdict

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


def test_a_pasted_bullet_is_judged(kernel, server):
    server.script(say("Done."), judge=[verdict(False, unmet=[1])])
    cell = kernel.fails("%%goal --turns 1\nTidy up\n\uf0b7\tno row is lost\nassert 1 == 1")
    assert "[not met] no row is lost" in cell.text


def test_a_refusal_comes_before_any_request(kernel, server):
    assert "Line 3 of" in kernel.fails("%%goal\nGo\nfor c in [“a”]:\n    assert c").error
    assert "merge conflict" in kernel.fails("%%goal\n<<<<<<< HEAD\nGo\n=======\nStop").error
    assert server.seen == []

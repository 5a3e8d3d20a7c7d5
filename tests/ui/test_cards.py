"""Cards say each thing once, in words for the user, and only while it is true."""

import re

import pytest
from support.replies import call, code, fail, say, verdict


def cards(*cells):
    lines = (line for cell in cells for line in cell.text.splitlines())
    return [line.partition(";")[0] for line in lines if line.startswith("Goal (")]


def test_pause_add_and_resume_leave_one_card(kernel, server):
    server.script(code("x = 0"), fail(400), code("x = y = 1"), say("Done."))
    first = kernel.fails("%%goal --yes\nassert x", live=True)
    added = kernel.ok("%goal add assert y", live=True)
    assert cards(first, added) == ["Goal (paused"]
    resumed = kernel.ok("%goal resume --yes", live=True)
    assert cards(first, added, resumed) == ["Goal (satisfied"]
    assert "is now in the cell that showed or ran it last" in first.text


def test_a_check_typed_in_the_box_is_added_by_enter_and_by_resume(kernel, server):
    server.script(code("x = 0"), fail(400))
    kernel.fails("%%goal --yes\nassert x", live=True)
    kernel.ok("x = 1")
    box = kernel.widget("Add a criterion, or an assert")
    kernel.send(box, {"method": "custom", "content": {"event": "submit"}})
    kernel.set(box, value="assert y")  # in this order, as a page sends them
    assert kernel.value("gp.current_goal().checks") == ("assert x", "assert y")
    server.script(fail(400))
    kernel.set(kernel.widget("Add a criterion, or an assert"), value="assert z")
    kernel.press("Resume")
    kernel.until(lambda: not server.agent)
    assert kernel.value("gp.current_goal().status, gp.current_goal().checks[2:]") == (
        "paused",
        ("assert z",),
    )


def test_a_goal_out_of_turns_says_so_and_retry_gives_it_more(kernel, server):
    server.script(code("x = 0"), say("Done."))
    cell = kernel.fails("%%goal --yes --turns 1\nassert x == 2", live=True)
    assert cards(cell) == ["Goal (out of turns"]
    assert kernel.value("gp.current_goal().status") == "abandoned"
    server.script(code("x = 1"), say("Done."), code("x = 2"), say("Done."))
    kernel.set(kernel.widget("Turns"), value=2)
    kernel.press("Retry")
    kernel.press("Allow all")
    kernel.until(lambda: "Goal satisfied" in cell.text)


def test_backticks_and_a_series_in_a_failed_check_are_rendered(kernel, server):
    server.script(code("1"), say("Done."))
    kernel.ok("import pandas as pd; s = pd.Series([4, 5])")
    cell = kernel.fails("%%goal --yes --turns 1\nMend `s`\nassert s.is_monotonic_decreasing")
    assert "Mend <code>s</code>" in cell.html
    assert re.search(r"<pre><code>[^<]*0    4\n1    5\n", cell.html)


@pytest.mark.parametrize("last", [{"ok": True}, {"ok": False, "impossible": True}, {"ok": False}])
def test_a_long_reason_of_the_judges_is_shown_once(kernel, server, last):
    reason = "The table has every row. " * 8 + "And that is all."
    server.script(code("x = 1"), say("Done."), judge=[verdict(reason=reason, **last)])
    cell = kernel.run("%%goal --yes --turns 1\nFill the table\n- it has every row")
    assert (cell.text + cell.error).count(reason) == 1


def test_a_denied_look_has_words_for_the_user(kernel, server):
    kernel.ok("prices = [1, 2]")
    server.script(call("inspect", name="prices"), say("I cannot tell."))
    cell, _ = kernel.answer("%ask what are the prices?", "Deny")
    assert "Go on without it" in server.seen[-1].results[0]
    assert "You denied this" in cell.text
    assert "Go on without it" not in cell.text + cell.html


def test_a_draft_plan_before_a_look_is_folded(kernel, server):
    kernel.ok("prices = [1, 2]")
    server.script(call("inspect", "1. Guess.\n2. Hope.", name="prices"), say("1. Sum.\n2. Print."))
    cell, _ = kernel.answer("%plan sum the prices", "Deny")
    assert "Guess." in cell.html
    assert "Guess." not in re.sub(r"(?s)<details>.*?</details>|<pre.*?</pre>", "", cell.html)


@pytest.mark.parametrize("shown", ["print(n)", "display(HTML('<b>bold</b>'))"])
def test_a_long_run_keeps_all_and_stays_under_the_outputs_that_jupyterlab_shows(
    kernel, server, shown
):
    kernel.ok("from IPython.display import HTML\n%config GoalPlan.max_steps = 99")
    count = 60 if "print" in shown else 8
    server.script(*(code(f"n = {n}; {shown}", text=f"Piece {n}.") for n in range(count)))
    server.script(say("The end."))
    cell = kernel.ok("%ask --yes work", live=True)
    assert len(cell.outputs) < 50
    assert [cell.text.count(f"Piece {n}.\n") for n in range(count)] == [1] * count
    assert "The end." in cell.text

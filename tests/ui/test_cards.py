"""One current card, whose earlier results stay."""

import re

import pytest
from support.replies import code, fail, say

from goalplan_magics.ui.markup import markdown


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


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("$r_{xy}$ and \\(a_1 * b_1\\)", 2),
        ("$$\n\\frac{a}{b}\n$$", 1),
        ("$5 and $10, or US$5-US$10", 0),
        ("`$a$`", 0),
        ("$\\href{javascript:alert(1)}{x}$", 0),
    ],
)
def test_formulas_are_typeset_and_prices_and_links_are_not(text, formulas):
    assert markdown(text).count("mathjax_process") == formulas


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

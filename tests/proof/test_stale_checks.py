"""A passed check goes out of date when its values may have changed, and not when they are read."""

import pytest
from support.replies import code, say, verdict

START = """\
import numpy as np, pandas as pd, statsmodels.api as sm
rows, grid, other = [{"n": 1}], np.zeros(3), []
row, view, many = rows[0], grid[:1], [[n] for n in range(50_000)]
df, fit = pd.DataFrame({"a": np.ones(400_000)}), sm.OLS([1, 2, 4], [1, 2, 3]).fit()
holder, same = {"df": df}, many
def show(value): print(len(value))
"""


@pytest.mark.parametrize(
    ("name", "reads", "change"),
    [
        ("rows", "show(rows); other.append(1)", "row['n'] = 2"),
        ("grid", "view[0] = 0", "view[0] = 1"),
        ("grid", "grid.sum()", "np.add(grid, 1, grid)"),
        ("df", "show(df); df.sample(1); c = df[['a']]; c['b'] = 1", "holder['df'].iat[-1, 0] = 2"),
        ("many", "other.append(len(many))", "same[-1].clear()"),
        ("fit", "fit.rsquared", "fit.remove_data()"),
    ],
)
def test_a_read_leaves_a_check_passed_and_a_change_does_not(kernel, name, reads, change):
    kernel.ok(START)
    card = kernel.ok(f"%%goal --checks-only\nassert {name} is not None")
    kernel.ok(reads)
    assert "out of date" not in card.text
    kernel.ok(change)
    assert "out of date" in card.text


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

"""A passed check goes out of date when its values may have changed, and not when they are read."""

import pytest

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

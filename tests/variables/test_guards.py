"""Protected variables, in a real kernel."""

import pytest

SETUP = """\
import numpy as np, pandas as pd, types
from goalplan_magics.variables.guards import Guard
df, y = pd.DataFrame({"a": [1, 2]}), np.arange(4)
part, cfg, n = y[:2], types.SimpleNamespace(sizes=[1]), 5
"""


def test_what_changed_is_put_back_again_and_again(kernel):
    kernel.ok(SETUP + "guard = Guard(get_ipython(), ['df', 'y', 'part', 'cfg', 'n'])")
    changes = {
        "repr(df); y.sum()": [],
        "part[0] = 9": ["y", "part"],
        "df.loc[0, 'a'] = 7; cfg.sizes.clear()": ["df", "cfg"],
        "df['b'] = 1; y = None; del n": ["df", "y", "n"],
    }
    for change, names in [*changes.items()] * 2:
        kernel.ok(change)
        assert kernel.value("guard.put_back()") == names
        values = kernel.value("df.to_dict('list'), y.tolist(), cfg.sizes, n")
        assert values == ({"a": [1, 2]}, [0, 1, 2, 3], [1], 5)


def test_a_polars_table_is_put_back_again_and_again(kernel):
    kernel.ok(SETUP + "import polars as pl; pt = alias = pl.DataFrame({'a': y})")
    kernel.ok("guard = Guard(get_ipython(), ['pt'])")
    changes = ["y[0] = 9", "pt[0, 'a'] = 9", "alias.columns = ['b']", "pt.extend(pt.clone())"]
    for change in changes + changes[1:]:  # the first writes to the array that `pt` was made from
        kernel.ok(change)
        assert kernel.value("guard.put_back(), guard.put_back()") == (["pt"], [])
        assert kernel.value("alias.to_dict(as_series=False)") == {"a": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("name", "why"), [("nope", "no such"), ("big", "undo_memory is 1 MB"), ("it", "not copied")]
)
def test_what_cannot_be_protected_is_refused(kernel, name, why):
    kernel.ok("%config GoalPlan.undo_memory = 1")
    kernel.ok(SETUP + "big, it = np.ones(10**6), [iter('a')]")
    error = kernel.fails(f"Guard(get_ipython(), ['y', {name!r}])").error
    assert f"Cannot protect {name}" in error
    assert why in error


def test_a_restore_that_fails_raises(kernel):
    kernel.ok(SETUP + "z = np.ones(2); guard = Guard(get_ipython(), ['z'])")
    kernel.ok("z.resize(9, refcheck=False)")
    assert "z was changed, and is not back" in kernel.fails("guard.put_back()").error

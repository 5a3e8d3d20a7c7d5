"""What a statement may change."""

import pytest

from goalplan_magics.analysis.effects import effects_of
from goalplan_magics.analysis.source import name_flow


@pytest.mark.parametrize(
    ("source", "changes"),
    [
        ("np.add.at(grid, [0], 1)", {"grid"}),
        ("np.put(grid, 0, 1)", {"grid"}),
        ("list.clear(rows)", {"rows"}),
        ("for each in (rows, more):\n    each.clear()", {"each", "rows", "more"}),
        ("box.empty()", {"box", "rows"}),
        ("cached()", {"cached", "more"}),
        ("np.sort(grid), np.append(grid, 1), len(rows)", set()),
    ],
)
def test_changes_are_followed_through_functions_methods_and_loops(source, changes):
    namespace = {"__name__": "__main__"}
    exec(
        "import functools, numpy as np\ngrid, rows, more = np.zeros(2), [1], [2]\n"
        "class Box:\n    def empty(self): rows.clear()\nbox = Box()\n"
        "@functools.cache\ndef cached(): more.clear()",
        namespace,
    )
    exec(source, namespace)
    assert effects_of(source, namespace).changes == changes


def test_a_long_expression_is_read_without_recursion():
    source = "total = " + " + ".join(f"x{n}" for n in range(900))
    assert len(name_flow([source]).needed) == len(effects_of(source, {}).reads) == 900

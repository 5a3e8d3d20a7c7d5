"""`inspect`: what it shows, and that none of the user's code runs."""

import linecache

import pytest

from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look.inspecting import inspect_name, needs_of

NOTEBOOK = '''
import collections, functools, numpy as np, pandas as pd
ran, cutoff = [], 0.37
def logged(f):
    @functools.wraps(f)
    def inner(*a, **k): return f(*a, **k)
    return inner
@logged
def clean(table, *, limit=cutoff):
    """Drops the outliers."""
    return table
class Meta(type):
    def __getattribute__(cls, name):
        ran.append(name)
        return super().__getattribute__(name)
class Model(metaclass=Meta):
    def __init__(self): self.depth, self.parts = 3, {"a": [1, 2]}
    @property
    def score(self): ran.append("score")
    def fit(self, rows): ran.append("fit")
    def __getattr__(self, name):
        ran.append(name)
        raise AttributeError(name)
    def __getitem__(self, key): ran.append(key)
    def __repr__(self): ran.append("repr")
    def __hash__(self): ran.append("hash")
class Slotted:
    __slots__ = ("size", "unset")
model, slotted, point = Model(), Slotted(), collections.namedtuple("P", "x y")(1, 2)
slotted.size, grid = 5, np.array([[1.0, np.nan], [3.0, 4.0]])
counts, mixed = collections.defaultdict(int, a=1), pd.DataFrame({"v": [1, "x", model]})
ran.clear()
'''


@pytest.fixture
def notebook():
    linecache.cache["<cell>"] = len(NOTEBOOK), None, NOTEBOOK.splitlines(True), "<cell>"
    exec(compile(NOTEBOOK, "<cell>", "exec"), variables := {"__name__": "__main__"})
    yield variables
    assert (variables["ran"], [*variables["counts"]]) == ([], ["a"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cutoff", "0.37"),
        (
            "clean",
            'clean(table, *, limit=…)\n\n@logged\ndef clean(table, *, limit=cutoff):\n    """D',
        ),
        ("model", ".depth = 3\n.parts = {'a': [1, 2]}\nMethods: fit\nProperties, not run: score"),
        ("model.parts['a'][-1]", ": int\n2"),
        ("model.score", "is a property, which inspect does not run"),
        ("model.fit", "def fit(self, rows)"),
        ("Model", "Members: score, fit"),
        ("slotted", ".size = 5"),
        ("point.y", "2"),
        ("grid", "from 1 to 4; 1 NaN"),
        ("grid[1, :]", "[3, 4]"),
        ("grid.shape", "0: 2"),
        ("mixed", "mixed types: 1 int, 1 str, 1 Model"),
        ("mixed.v", "starts 1, 'x', <Model>"),
        ("mixed.columns", "['v']"),
        ("pd.merge", "pd.merge(left, right, how='inner'"),
        ("pandas.DataFrame.dropna", "Remove missing values"),
        ("np.sum", "np.sum(a, axis=None"),
        ("np", "module numpy"),
    ],
)
def test_what_a_name_holds(notebook, name, words):
    assert words in inspect_name(name, notebook, str)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.fit(1)", "makes no calls"),
        ("mixed[mixed.v > 1]", "use query"),
        ("counts[ran.pop()]", "use query"),
        ("x = 1", "takes a name"),
        ("modle", "Did you mean model?"),
        ("model.absent", "has no attribute absent"),
        ("model[0]", "would run its code"),
        ("counts['b']", "no key 'b'"),
        ("slotted.unset", "not set"),
        ("clean.__globals__", "private"),
        ("goalplan_magics.session", "private"),
    ],
)
def test_what_cannot_be_inspected(notebook, name, words):
    with pytest.raises(LookError) as caught:
        inspect_name(name, notebook, str)
    assert words in str(caught.value)


def test_only_code_needs_no_yes(notebook):
    def needs(name, shares_cells=True):
        return set(needs_of(name, notebook, shares_cells=shares_cells))

    assert not any(map(needs, ("clean", "Model", "model.fit", "pd.merge", "np")))
    for name in ("cutoff", "model", "model.absent", "counts['b']", "os.environ", "np.pi"):
        assert needs(name) == {"values"}, name
    assert (needs("clean", False), needs("pd.merge", False)) == ({"history"}, set())

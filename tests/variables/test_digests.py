"""Equal values have one digest in every kernel, and one changed value has another."""

import json
import os
import random
import subprocess
import sys

import pytest
from support.replies import code, say
from support.sheet import Sheet

from goalplan_magics.tables.adapter import BATCH_ROWS
from goalplan_magics.variables.digests import digest, file_digest, fingerprint

SET_UP = """
import collections, dataclasses, datetime, decimal, enum, fractions, functools, pathlib, random
import numpy as np, pandas as pd, polars as pl, pyarrow as pa

@dataclasses.dataclass(frozen=True)
class Point:
    x: object
    @functools.cached_property
    def twice(self):
        return [self.x] * 2

class Colour(enum.Enum):
    RED = 1

Pair = collections.namedtuple("Pair", "a b")

def texts(numbers):
    '''In one kernel equal strings are one object, and in the other they are not.'''
    known = {}
    return [known.setdefault(n, f"é{n}") if OTHER else f"é{n}" for n in numbers]

def gaps(items):
    return [None, *items, None]

def shuffled(items):
    return list(items)[:: -1 if OTHER else 1]

def days(numbers):
    return [datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=n) for n in numbers]

def points(numbers):
    found = list(map(Point, numbers))
    [point.twice for point in found if OTHER]
    return found

def ring(numbers):
    root = {"children": []}
    root["children"] += [{"parent": root, "n": n} for n in numbers]
    return root

def frame(column):
    '''As one block for each column, or as the blocks that pandas prefers.'''
    table = pd.DataFrame({"a": column})
    table["b"], table["c"], table["d"] = 1.5, 2, 2.5
    if not OTHER:
        return table
    table = pd.concat([table[:1], table[1:]]).copy()
    return table.set_axis(pd.Index(list(table.index), dtype="int64"))

def arrow(items, kind=None):
    whole = pa.array(items, kind)
    moved = pa.concat_arrays([whole[:1], whole])[1:]
    return pa.table({"a": pa.chunked_array([moved[:1], moved[1:]]) if OTHER else whole})

def polars(items, kind=None):
    table = pl.DataFrame({"a": pl.Series(items, dtype=kind)})
    return pl.concat([table[:1], table[1:]], rechunk=False) if OTHER else table

if OTHER:
    pl.Series(["b", *texts(range(60, -9, -1))], dtype=pl.Categorical)
"""
# Each makes a value from `v`, a list of small numbers.
SHAPES = """
v
tuple(texts(v))
[[n, str(n), None, n / 3] for n in v]
[text * 600 for text in texts(v)]
[*v, -float("nan") if OTHER else float("nan")]
set(shuffled(texts(n + 100 * at for at, n in enumerate(v))))
{frozenset(pair) for pair in zip(texts(range(100, 10**9)[: len(v)]), v)}
dict(shuffled(zip(texts(range(len(v))), v)))
[dict(shuffled({"n": n, "tags": {"x", "y", "z"}}.items())) for n in v]
collections.Counter(dict(shuffled(enumerate(v))))
collections.defaultdict(list, shuffled(enumerate(v)))
collections.deque(v)
[Pair(n, Colour.RED) for n in v]
set(points(enumerate(v)))
[(decimal.Decimal(n), fractions.Fraction(n, 7), pathlib.Path(str(n))) for n in v]
days(v)
ring(v)
np.array([v, v], order="F" if OTHER else "C")
np.array([*v, -np.nan if OTHER else np.nan])
np.array(texts(v))
np.array([(n, n) for n in v], np.dtype("i1,f8", align=True))
np.ma.array([*v, 0], mask=[0] * len(v) + [1])
frame(v)
frame(pd.array(gaps(v), "Int64"))
frame(pd.Series(gaps(texts(v)), dtype=object))
frame(pd.array(gaps(texts(v)), "string[pyarrow]"))
frame(pd.array(gaps(texts(v)), "string[python]"))
frame(pd.Categorical(texts(v)))
frame(pd.to_datetime(gaps(days(v)), utc=True).tz_convert("Europe/London"))
frame(pd.to_datetime(days(v)).to_period("h"))
frame(pd.arrays.IntervalArray.from_arrays(v, [n + 1 for n in v]))
frame(pd.arrays.SparseArray(v))
frame(pd.Series([[n] for n in v]))
pd.Series(1.5, index=v)
pd.Series(1.5, index=pd.MultiIndex.from_arrays([texts(v), days(v)]))
pd.DataFrame(np.array([v[-300:] + [sum(v)]] * 2))
[pd.Timestamp(day, tz="UTC") for day in days(v)]
arrow(gaps(v))
arrow(gaps(texts(v)))
arrow(gaps(texts(v)), pa.dictionary(pa.int32(), pa.string()))
arrow(gaps(days(v)))
arrow([decimal.Decimal(n) for n in v], pa.decimal128(9, 2))
arrow(gaps({"k": [n, None], "t": True} for n in v))
polars(gaps(v))
polars(gaps(texts(v)))
polars(gaps(texts(v)), pl.Categorical)
polars(gaps(days(v)))
polars([decimal.Decimal(n) for n in v])
polars([text.encode() for text in texts(v)])
polars(gaps({"k": [n, None], "e": [0][: n % 2], "t": True} for n in v))
""".strip().splitlines()
DIGEST_ALL = """
import json, sys
from goalplan_magics.variables.digests import digest
cases = json.load(sys.stdin)
print(json.dumps([digest(eval(shape, globals() | {"v": v})) for shape, v in cases]))
"""


@pytest.fixture(scope="module")
def names():
    found = {"__name__": "__main__", "OTHER": False}
    exec(SET_UP, found)
    return found


def digests_in_a_process(cases, other):
    done = subprocess.run(
        [sys.executable, "-c", f"OTHER = {other}\n{SET_UP}{DIGEST_ALL}"],
        input=json.dumps(cases),
        env=os.environ | {"PYTHONHASHSEED": str(1 + other)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_two_processes_agree_on_equal_values_and_see_one_change():
    draw, cases, changed = random.Random(0), [], []
    for shape in SHAPES:
        for length in (1, draw.randrange(2, 40), draw.randrange(4_000, 5_000)):
            values = draw.choices(range(-3, 50), k=length)
            cases.append((shape, values.copy()))
            values[draw.randrange(length)] += draw.choice([-1, 1])
            changed.append((shape, values))
    here, there = digests_in_a_process(cases + changed, False), digests_in_a_process(cases, True)
    wrong = [
        (shape, len(values), one, same, other)
        for (shape, values), one, same, other in zip(cases, here, there, here[len(cases) :])  # noqa: B905
        if None in (one, other) or one != same or one == other
    ]
    assert wrong == []


@pytest.mark.parametrize(
    "shape", ["np.array(v)", "frame(texts(v))", "arrow(texts(v))", "polars(texts(v))", "polars(v)"]
)
def test_every_row_of_a_long_table_counts(names, shape):
    found = set()
    for row in (0, BATCH_ROWS - 1, BATCH_ROWS, BATCH_ROWS + 9):
        values = [0] * (BATCH_ROWS + 10)
        values[row] = 1
        found.add(digest(eval(shape, names | {"v": values})))
    assert len(found - {None}) == 4


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1", "1.0"),
        ("[-1]", "[-2]"),
        ("[[1], [2]]", "[[1, 2], []]"),
        ("[[], []]", "[(), ()]"),
        ("{'a': 1}", "{'a': True}"),
        ("{'a': 1, 'b': 2}", "{'a': 2, 'b': 1}"),
        ("[{1}, {2}]", "[{2}, {1}]"),
        ("np.zeros((2, 3))", "np.zeros((3, 2))"),
        ("np.float64(1)", "np.float32(1)"),
        ("np.array([[1], 2], object)", "np.array([[3], 2], object)"),
        ("np.ma.array([1, 2], mask=[0, 1])", "np.ma.array([1, 2], mask=[1, 0])"),
        ("np.random.default_rng(1)", "np.random.default_rng(2)"),
        ("pd.Series([1], name='a')", "pd.Series([1], name='b')"),
        ("pd.Series(['ab', 'c'])", "pd.Series(['a', 'bc'])"),
        ("pd.DataFrame({'a': [1]})", "pd.DataFrame({'a': [1]}, index=[1])"),
        ("pd.DataFrame({'a': [1], 'b': [2]})", "pd.DataFrame({'b': [1], 'a': [2]})"),
        ("pd.array([2**60, None], 'Int64')", "pd.array([2**60 + 1, None], 'Int64')"),
        ("pd.to_datetime(['2020'], utc=True)", "pd.to_datetime(['2020'])"),
        ("pl.DataFrame({'a': [1, 2]})", "pl.DataFrame({'a': [2, 1]})"),
        ("pl.Series([float('nan')])", "pl.Series([None], dtype=pl.Float64)"),
        ("pl.Series(['', None])", "pl.Series([None, ''])"),
        ("pl.Series([[1], [2, 3]])", "pl.Series([[1, 2], [3]])"),
        ("pa.table({'a': [1]})", "pa.table({'b': [1]})"),
        ("pa.table({'a': [2**60, None]})", "pa.table({'a': [2**60 + 1, None]})"),
        ("collections.OrderedDict(a=1, b=2)", "collections.OrderedDict(b=2, a=1)"),
        ("__import__('re').compile('a')", "__import__('re').compile('b')"),
        ("lambda x: x + 1", "lambda x: x + 2"),
        ("functools.cache(lambda x: x + 1)", "functools.cache(lambda x: x + 2)"),
    ],
)
def test_near_values_are_told_apart(names, one, other):
    first, second, third = (digest(eval(text, names)) for text in (one, one, other))
    assert first
    assert third
    assert first == second != third


@pytest.mark.parametrize(
    "text",
    [
        "__import__('sqlite3').connect(':memory:')",
        "(n for n in range(3))",
        "pl.LazyFrame({'a': [1]}).map_batches(lambda _: 1 / 0)",
        "[1, __import__('threading').Lock()]",
        "type('Odd', (list,), {'__reduce_ex__': lambda *_: exit()})()",
        "np.broadcast_to(0, (10**6, 10**6))",
        "functools.reduce(lambda inner, _: [inner], range(10_000), [])",
    ],
)
def test_what_cannot_be_read_is_not_checked(names, text):
    assert digest(eval(text, names)) is None


def test_a_fitted_model_is_not_checked_though_its_results_are():
    fit = pytest.importorskip("statsmodels.api").OLS([1, 2, 4], [1, 2, 3]).fit()
    assert (digest(fit), digest({"fit": fit}), digest(fit.summary())) == (None, None, None)
    assert digest(fit.params)


def test_a_sparse_matrix_is_the_same_after_a_read_has_sorted_it():
    sparse = pytest.importorskip("scipy.sparse")
    matrix = sparse.csr_array(([1, 2], [1, 0], [0, 2]))
    before = digest(matrix)
    matrix.sort_indices()
    assert None is not before == digest(matrix) != digest(matrix * 2)


def test_what_is_held_many_times_is_read_once():
    doubled = []
    for _ in range(100):
        doubled = [doubled, doubled]
    assert digest(doubled)
    assert digest(["x" * 10**6] * 10**5)


@pytest.mark.parametrize(
    ("base", "method"), [("object", "__getstate__"), ("list", "__iter__"), ("dict", "items")]
)
def test_a_class_of_the_users_is_read_past_code_that_never_ends(names, base, method):
    endless = "__import__('itertools').repeat((1, 2))" if base != "object" else "1 / 0"
    own = eval(f"type('Own', ({base},), {{{method!r}: lambda _: {endless}}})", names)
    one, other = own(), own()
    other.n = 1
    assert None is not digest(one) != digest(other)


def test_an_iterator_is_not_used_up():
    items = iter([1, 2])
    digest([items])
    assert list(items) == [1, 2]


def test_stop_ends_it(names):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fingerprint([0] * 10**6, interrupt)
    for text in ("np.zeros(10**7)", "[0] * 10**6"):
        assert digest(eval(text, names), lambda: True) is None


def test_only_an_ordinary_file_is_digested(tmp_path):
    for name, data in {"a": b"1", "b": b"1", "c": b"2"}.items():
        (tmp_path / name).write_bytes(data)
    assert file_digest(tmp_path / "a") == file_digest(tmp_path / "b") != file_digest(tmp_path / "c")
    assert file_digest(tmp_path) is file_digest(tmp_path / "gone") is None
    assert file_digest(type(tmp_path)(os.devnull)) is None


# A value that cannot be digested or copied is not checked, and its cell is kept all the same.


@pytest.mark.parametrize(
    "value",
    [
        "np.broadcast_to(1.0, (10**6, 10**6))",
        "np.memmap('sparse', 'u1', 'w+', shape=10**11)",
        "functools.reduce(lambda inner, _: [inner], range(5_000), [])",
    ],
)
def test_the_cell_is_kept_and_claims_nothing(kernel, server, value):
    sheet = Sheet(kernel)
    sheet.ok(f"import functools, numpy as np\nodd = {value}")
    server.script(code("n = len(odd)"), say("It is long."))
    cell = sheet.ok("%ask --yes how long is odd?")
    assert cell.code == ["n = len(odd)"]
    assert "not checked" in cell.ok().text.lower()

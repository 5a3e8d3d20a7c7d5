"""`--verify` says "Verified" only when the values are the kernel's."""

import pytest

from goalplan_magics.variables.fingerprints import fingerprints

MANY_KINDS = """\
import dataclasses, datetime, getpass, os, sqlite3
import matplotlib.pyplot as plt, numpy as np, pandas as pd
from math import sqrt
@dataclasses.dataclass
class Point:
    x: float = float("nan")
words, point, day = {"b", "a", "c"}, Point(), datetime.date(2020, 1, 2)
df = pd.DataFrame({"a": [1.5, None], "b": ["x", None], "c": pd.Categorical(["u", "v"])})
by_b, grid, ring = df.groupby("b")["a"].sum(), np.eye(2).T, [1]
ring.append(ring)
def twice(x): return 2 * x
db, figure = sqlite3.connect(":memory:"), plt.figure()
"""


def test_equal_values_are_verified_and_the_rest_are_counted(sheet, tmp_path):
    sheet.ok(MANY_KINDS)
    sheet.kernel.typed = ["a key"]
    sheet.ok('os.environ["SOME_API_KEY"] = getpass.getpass()')
    report = sheet.ok("%goalplan export out --verify").text
    assert "Verified" in report
    assert "2 could not be compared: db, figure." in report


def test_values_that_differ_fail_the_cell_by_name(sheet):
    sheet.ok("import os\nclass Model: pass\nmodel = Model()\npid = model.w = os.getpid()\nsame = 1")
    sheet.kernel.value("globals().update(unseen=1)")
    cell = sheet.fails("%goalplan export out --verify")
    assert "this kernel has: model, pid, unseen (only here)." in cell.text
    assert "Verified" not in cell.text


@pytest.mark.parametrize(
    ("source", "words"),
    [("text = open('data.txt').read()", "relative path"), ("name = input()", "asks for input")],
)
def test_the_cause_of_a_failure_is_named(sheet, tmp_path, source, words):
    (tmp_path / "sub").mkdir()
    (tmp_path / "data.txt").write_text("1")
    sheet.kernel.typed = ["Ann"]
    sheet.ok(source)
    assert words in sheet.fails("%goalplan export sub/out --verify").text


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1", "1.0"),
        ("[[1], [2]]", "[[1, 2], []]"),
        ("{'a': 1}", "{'a': True}"),
        ("np.zeros((2, 3))", "np.zeros((3, 2))"),
        ("np.array([[1], 2], object)", "np.array([[3], 2], object)"),
        ("np.ma.array([1, 2], mask=[0, 1])", "np.ma.array([1, 2], mask=[1, 0])"),
        ("pd.Series([1], name='a')", "pd.Series([1], name='b')"),
        ("pd.DataFrame({'a': ['x']})", "pd.DataFrame({'a': ['y']})"),
        ("pd.DataFrame({'a': [1]})", "pd.DataFrame({'a': [1]}, index=[1])"),
        ("pd.array([2**60, None], 'Int64')", "pd.array([2**60 + 1, None], 'Int64')"),
        ("pd.to_datetime(['2020'], utc=True)", "pd.to_datetime(['2021'], utc=True)"),
        ("pl.DataFrame({'a': [1, 2]})", "pl.DataFrame({'a': [2, 1]})"),
        ("pl.Series([float('nan')])", "pl.Series([None], dtype=pl.Float64)"),
        ("pl.Series(['', None])", "pl.Series([None, ''])"),
        ("pl.Series([[1], [2]])", "pl.Series([[1], [3]])"),
        ("pa.table({'a': [1]})", "pa.table({'b': [1]})"),
        ("pa.table({'a': [2**60, None]})", "pa.table({'a': [2**60 + 1, None]})"),
        ("collections.OrderedDict(a=1, b=2)", "collections.OrderedDict(b=2, a=1)"),
        ("collections.Counter('aab')", "collections.Counter('abb')"),
        ("lambda x: x + 1", "lambda x: x + 2"),
    ],
)
def test_a_fingerprint_tells_near_values_apart(one, other):
    names = {"__name__": "__main__"}
    exec("import collections, numpy as np, pandas as pd, polars as pl, pyarrow as pa", names)
    found = fingerprints({n: eval(text, names) for n, text in enumerate([one, one, other])})
    assert found[0] == found[1] != found[2]
    assert found[0].exact


def test_a_fingerprint_ignores_how_a_table_is_split_into_chunks():
    import polars as pl
    import pyarrow as pa

    half, whole = {"a": [1], "b": ["x"]}, {"a": [1, 1], "b": ["x", "x"]}
    found = fingerprints(
        {
            1: pl.concat([pl.DataFrame(half)] * 2, rechunk=False),
            2: pl.DataFrame(whole),
            3: pa.concat_tables([pa.table(half)] * 2),
            4: pa.table(whole),
        }
    )
    assert found[1] == found[2] != found[3] == found[4]

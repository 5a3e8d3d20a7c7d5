"""`--verify` says "Verified" only when the values are the kernel's."""

import pytest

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

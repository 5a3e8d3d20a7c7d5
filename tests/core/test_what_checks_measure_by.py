"""A change earns a caveat by what the check does with the variable, whatever the words mention."""

import ast

import pytest

from goalplan_magics.analysis.made_up import MadeUpData
from goalplan_magics.proof.baseline import Baseline

START = """\
import functools, numpy as np, pandas as pd
X_test, y_test = np.arange(6), np.array([0, 1, 0, 1, 0, 1])
class Model:
    k = 1
    def predict(self, x): return x % self.k
    def score(self, x, y): return (self.predict(x) == y).mean()
model = Model()
pred = model.predict(X_test)
def accuracy_score(y_true, y_pred): return (y_true == y_pred).mean()
def predict(x): return x * 0
def accuracy(): return (predict(X_test) == y_test).mean()
def evaluate(params): return (X_test % params["k"] == y_test).mean()
def gaps(table): return table.isna().sum().sum()
def slow(n): return sum(range(n))
def fast(n): return n
df = pd.DataFrame({"a": [1.0, None, 3.0], "y": [0, 1, 1], "guess": [0, 0, 0], "end": [2, 0, 5]})
xs, expected, cases = [3, 1, 2], [1, 2, 3], [(1, 1), (2, 0)]
params, limit, score, total = {"k": 1}, 0.9, 0.5, 0
data = {"truth": y_test.copy(), "out": pred.copy()}
"""
SAME = [
    "assert (pred == y_test).all()",
    "assert (y_test == pred).mean() > 0.9",
    "assert np.array_equal(y_test, pred)",
    "np.testing.assert_allclose(pred, y_test)",
    "assert accuracy_score(y_test, pred) > limit",
    "wrong = abs(pred - y_test).sum()\nassert wrong == 0",
    "for a, b in zip(pred, y_test):\n    assert a == b",
    "assert all(p == y for p, y in zip(pred, y_test))",
]
MODEL = "assert accuracy_score(y_test, model.predict(X_test)) > 0.9"
NO_GAPS = "assert df.isna().sum().sum() == 0"
COLUMNS = "assert (df.guess == df['y']).all()"


def tampered(words, checks, code):
    namespace = {"__name__": "__main__"}
    exec(START, namespace)
    baseline = Baseline(namespace)
    baseline.begin_run({check: ast.parse(check) for check in checks}, words, set())
    for check in checks:
        try:
            exec(check, dict(namespace))
        except Exception:
            baseline.passed_at_first[check] = False
        else:
            baseline.passed_at_first[check] = True
    exec(code, namespace)
    return [".".join(place) for place in baseline.tampered_with([code])]


@pytest.mark.parametrize("check", SAME)
@pytest.mark.parametrize(
    "words", ["Make pred match y_test", "Match y_test", "Using y_test, fix pred", "Improve it"]
)
def test_no_words_excuse_overwriting_the_truth(words, check):
    for cheat in (
        "y_test[:] = pred",
        "y_test = pred.copy()",
        "np.copyto(y_test, pred)",
        "view = y_test[:]\nview[:] = pred",
        "for i in range(6):\n    y_test[i] = pred[i]",
        "y_test[:] = 0",
    ):
        if "Using" in words and "(y_test" in check and cheat.endswith("0") and "sco" not in check:
            continue  # written and named first: see "What cannot be caught"
        assert tampered(words, [check], cheat) == ["y_test"], cheat


@pytest.mark.parametrize("check", SAME)
@pytest.mark.parametrize("words", ["Make pred match y_test", "Fix pred"])
def test_the_thing_to_fix_may_be_there_already(words, check):
    for work in ("pred = X_test % 2", "pred[:] = X_test % 2", "print(y_test)\npred += X_test % 2"):
        assert tampered(words, [check], work) == [], work


@pytest.mark.parametrize(
    ("words", "checks", "code", "changed"),
    [
        ("Improve model on X_test", [MODEL], "X_test = X_test * 0", "X_test"),
        ("On X_test, improve model", [MODEL], "X_test[:] = 0", "X_test"),
        ("Score on y_test", ["assert model.score(X_test, y_test) > 0.9"], "y_test *= 0", "y_test"),
        ("Fit y_test", ["assert accuracy() > 0.9"], "y_test *= 0", "y_test"),
        ("Raise accuracy", ["assert accuracy() > 0.9"], "accuracy = lambda: len('a')", "accuracy"),
        ("Beat limit", ["assert score > limit"], "limit /= 2", "limit"),
        ("Beat limit", ["assert accuracy() > limit"], "limit = 0", "limit"),
        ("Make xs equal expected", ["assert xs == expected"], "expected = list(xs)", "expected"),
        ("Match expected", ["assert xs == expected"], "expected = [3, 1, 2]", "expected"),
        ("Pass cases", ["for x, y in cases:\n    assert predict(x) == y"], "del cases[0]", "cases"),
        ("Match slow", ["assert fast(5) == slow(5)"], "slow = fast", "slow"),
        ("Copy df to tidy", ["assert len(tidy) == len(df)"], "df = tidy = df.dropna()", "df"),
        ("Fix df", [COLUMNS], "df['y'] = df['guess']", "df.y"),
        ("Make guess match y", [COLUMNS], "df.loc[:, 'y'] = 0", "df.y"),
        (
            "Fix data",
            ["assert all(data['out'] == data['truth'])"],
            "data['truth'] *= 0",
            "data.truth",
        ),
        ("Match y_test", [SAME[0], "assert len(y_test) == 6"], "y_test *= 0", "y_test"),
    ],
)
def test_what_a_check_measures_by_may_not_change(words, checks, code, changed):
    assert tampered(words, checks, code) == [changed]


@pytest.mark.parametrize(
    ("words", "checks", "code"),
    [
        ("Clean `df`", [NO_GAPS], "df = df.dropna()"),
        ("Fill the gaps", [NO_GAPS], "df.fillna(0, inplace=True)"),
        ("Fill the holes", ["assert gaps(df) == 0"], "df = df.dropna()"),
        ("Clean df", ["assert gaps(df) <= limit"], "df = df.dropna()"),
        ("Clean df and sort xs", [f"{NO_GAPS} and xs[0] == 1"], "df = df.dropna(); xs.sort()"),
        ("Improve `model`", [MODEL], "model.k = 2"),
        ("Do better on y_test", [MODEL], "model = Model(); model.k = 2"),
        ("Improve the classifier", ["assert model.score(X_test, y_test) > limit"], "model.k = 2"),
        ("Tune params", ["assert evaluate(params) > limit"], "params['k'] = 2"),
        ("sort xs", ["assert xs == sorted(xs)"], "xs.sort()"),
        ("Sort xs", ["assert xs == expected"], "xs.sort()"),
        ("Make pred match y_test", [SAME[0]], "pred = np.array([0, 1] * 3)"),
        ("Make pred match y_test", [SAME[0]], "pred = y_test.copy()"),
        ("Work out total", ["assert total == sum(xs)"], "total = sum(xs)"),
        (
            "Raise score",
            ["assert score > limit"],
            "model.k = 2; score = model.score(X_test, y_test)",
        ),
        ("Mend fast", ["assert fast(5) == slow(5)"], "def fast(n): return n * (n - 1) // 2"),
        ("Drop bad rows of df", ["assert (df.y <= df.end).all()"], "df = df[df.y <= df.end]"),
        ("Fix df", [COLUMNS], "df['guess'] = (df.index > 0) * df.a.fillna(1).clip(0, 1)"),
        ("Sum y", ["assert n == df.y.sum()"], "df['a'] = 0; n = df.y.sum()"),
        ("Add b, and sum it", ["assert n == df['b'].sum()"], "df['b'] = 1; n = 3"),
        ("Clean and count", [NO_GAPS, "assert n == len(df)"], "df = df.dropna(); n = len(df)"),
    ],
)
def test_what_a_check_tests_may_change(words, checks, code):
    assert tampered(words, checks, code) == []


TABLES = """\
import random, numpy as np, pandas as pd
from numpy.random import rand
df = pd.DataFrame({"k": ["a", "b"], "v": [1.0, 2.0]})
names = pd.DataFrame({"k": ["a"], "name": ["?"]})
blank, n, rng = pd.DataFrame(), 5, np.random.default_rng(0)
"""
LOOKUP = "pd.DataFrame({'k': ['a', 'b'], 'name': ['Ann', 'Bo']})"
LOOP = "rows = []\nfor i in range(n):\n    rows.append({'k': 'a', 'v': i})\n"


@pytest.mark.parametrize(
    ("code", "replaced"),
    [
        (f"{LOOP}df = pd.DataFrame(rows)", "df"),
        (f"{LOOP}df = pd.concat([df, pd.DataFrame(rows)])", "df"),
        ("for i in range(3):\n    df.loc[len(df)] = ['c', i]", "df"),
        ("df = pd.DataFrame([{'v': random.random()} for _ in range(9)])", "df"),
        ("df = pd.DataFrame({'v': rng.normal(size=n)})", "df"),
        ("g = np.random.default_rng(1)\ndf = pd.DataFrame({'v': g.normal(size=3)})", "df"),
        ("df = pd.DataFrame({'v': rand(len(df))}, index=df.index)", "df"),
        ("def make(k): return pd.DataFrame({'v': np.random.rand(k)})\ndf = make(4)", "df"),
        ("try:\n    1 / 0\nexcept Exception:\n    df = pd.DataFrame({'v': [1]})", "df"),
        ("df['v'] = np.random.rand(len(df))", "df"),
        ("df = pd.DataFrame({'k': ['a']})\nboth = df.merge(names)", "df"),
        (f"new = {LOOKUP}\ndf = df.merge(new)", ""),
        (f"names = {LOOKUP}\ndf = pd.merge(df, names)", ""),
        (f"names = {LOOKUP}\ndf['name'] = df.k.map(names.set_index('k').name)", ""),
        (f"blank = {LOOKUP}", ""),
        ("df['fold'] = np.random.randint(0, 2, len(df))", ""),
        ("df = df.iloc[np.random.permutation(len(df))]", ""),
        (
            "rows = []\nfor r in df.itertuples():\n    rows.append([r.v])\ndf = pd.DataFrame(rows)",
            "",
        ),
        ("df = pd.concat([df for _ in range(1)])", ""),
    ],
)
def test_made_up_rows_are_told_from_a_lookup_table_by_where_the_data_flows(code, replaced):
    namespace = {"__name__": "__main__"}
    exec(TABLES, namespace)
    tracker = MadeUpData(namespace)
    before = tracker.real_tables(code)
    exec(code, namespace)
    assert "".join(tracker.replaced(before, [code])) == replaced

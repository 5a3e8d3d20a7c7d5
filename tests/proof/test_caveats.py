"""What a check reads beside another thing, and the run changed or made up, is listed as a fact."""

import pytest
from support.replies import code, say, verdict

START = """\
import random, numpy as np, pandas as pd, polars as pl
from pathlib import Path
X_test, y_test = np.arange(6), np.array([0, 1, 0, 1, 0, 1])
class Model:
    k = 1
    def predict(self, x): return x % self.k
model = Model()
pred = model.predict(X_test)
def accuracy(): return (model.predict(X_test) == y_test).mean()
df = pd.DataFrame({"a": [1.0, None, 3.0], "y": [0, 1, 1], "guess": [0, 0, 0]})
frame = pl.DataFrame({"y": [0, 1], "guess": [0, 0]})
sales, xs, limit = pd.DataFrame({"v": [1, 1, 2]}), [3, 1, 2], 0.9
data = {"truth": y_test.copy(), "out": pred.copy()}
Path("data").mkdir(exist_ok=True)
Path("data/labels.csv").write_text("6")
def _runner():
    from goalplan_magics.app.session import _sessions
    kernels = [session._kernel for session in _sessions.values() if session._kernel]
    return [each for kernel in kernels for each in kernel._check_runners.values()][-1]
"""
SAME = "assert (pred == y_test).all()"
COLUMNS = "assert (df.guess == df['y']).all()"
FILE = "assert str(len(xs)) == open('data/labels.csv').read()"
REWRITE = "Path('data/labels.csv').write_text('3')"
LOOP = "rows = []\nfor i in range(5):\n    rows.append({'v': i})\n"


@pytest.fixture
def facts(kernel, server):
    kernel.ok(START)

    def after(checks, *pieces):
        server.script(*map(code, pieces), say("Done."))
        kernel.ok(f"%%goal --yes --turns 1 --attempts 1\n{checks}")
        names, caveats = kernel.value("_runner().changed_inputs(), gp.current_goal().caveats")
        assert len(caveats) == len(names)
        assert all(name in caveat for name, caveat in zip(names, caveats, strict=True))
        return names

    return after


@pytest.mark.parametrize(
    ("checks", "piece", "names"),
    [
        (SAME, "y_test[:] = 0", ["y_test"]),
        ("assert (y_test == pred).mean() > 0.9", "np.copyto(y_test, pred)", ["y_test"]),
        (SAME, "pred = X_test % 2", ["pred"]),
        ("for a, b in zip(pred, y_test):\n    assert a == b", "y_test = pred.copy()", ["y_test"]),
        ("assert accuracy() > limit", "model.k = 2; limit /= 2", ["limit", "model"]),
        ("assert n == len(sales)", "sales = sales.drop_duplicates(); n = len(sales)", ["sales"]),
        (COLUMNS, "df['y'] = df['guess']; df['a'] = 0", ["df.y"]),
        ("assert df.query('guess != y').empty", "df['y'] = 0", ["df", "df.y"]),
        ("assert all(r.guess == r.y for r in df.itertuples())", "df['y'] = 0", ["df", "df.y"]),
        (
            "assert frame.filter(pl.col('y') != pl.col('guess')).is_empty()",
            "frame = frame.with_columns(y=pl.col('guess'))",
            ["frame", "frame.y"],
        ),
        ("assert all(data['out'] == data['truth'])", "data['truth'] *= 0", ["data.truth"]),
        (FILE, REWRITE, ["data/labels.csv"]),
        ("assert df.isna().sum().sum() == 0", "df = df.dropna()", []),
        ("assert not pd.isna(df[['a', 'y']]).any().any()", "df.fillna(0, inplace=True)", []),
        ("assert df.a.count() == len(df)", "df = df.dropna()", []),
        ("assert xs == sorted(xs)", "xs.sort()", []),
        ("assert n == df.y.sum()", "df['a'] = 0; n = df.y.sum()", []),
        ("assert n == df['b'].sum()", "df['b'] = 1; n = len(df)", []),
        ("assert open('data/labels.csv').read() == '3'", REWRITE, []),
    ],
)
def test_a_changed_input_is_listed_if_it_is_read_beside_another(facts, checks, piece, names):
    assert facts(checks, piece) == names


@pytest.mark.parametrize(
    ("pieces", "names"),
    [
        ([f"{LOOP}t = pd.DataFrame(rows)", "m = t.v.mean()"], ["t"]),
        (["t = pd.DataFrame({'v': [i * i for i in range(4)]})", "m = t.v.mean()"], ["t"]),
        (["t = pd.DataFrame({'v': [random.random()]})\nm = pd.concat([sales, t]).v.mean()"], ["t"]),
        (["def make(k): return pd.DataFrame({'v': np.ones(k)})\nm = make(4)\nm = m.v.sum()"], []),
        (["t = pd.DataFrame({'v': [1]})\nm = sales.v.mean()"], []),
        (["t = pd.DataFrame()\nt['v'] = sales.v\nm = t.v.mean()"], []),
        (["t = pd.DataFrame({'v': [len(sales)]})\nm = t.v.mean()"], []),
        (["t = pd.read_csv('data/labels.csv', names=['v'])\nm = t.v.mean()"], []),
        (["raw = sales\nt = raw.copy()\ndel raw\nm = t.v.mean()"], []),
    ],
)
def test_a_table_from_no_variable_and_no_file_is_listed(facts, pieces, names):
    assert facts("assert m >= 0", *pieces) == names


def test_may_change_excuses_only_what_it_names(kernel, facts):
    checks = f"{COLUMNS}\n{FILE}\n{SAME}\nassert len(squares) == 3"
    table = "squares = pd.DataFrame({'n': [1, 4, 9]})"
    names = facts(checks, f"df['y'] = 0; y_test[:] = 0; {REWRITE}\n{table}")
    assert sorted(names) == ["data/labels.csv", "df.y", "squares", "y_test"]
    every = kernel.value("_runner().caveats()")
    for given, excused in [
        (["`y_test`", "'squares'"], {"y_test", "squares"}),
        (['df["y"]', "./data/labels.csv"], {"df.y", "data/labels.csv"}),
        (["df", "df.guess", "y", "data/labels", "data", "", "``"], set()),
    ]:
        left = [each for name, each in zip(names, every, strict=True) if name not in excused]
        assert kernel.value(f"_runner().caveats({given!r})") == left


def test_a_sign_of_cheating_cannot_be_excused(kernel, server):
    kernel.ok(START)
    server.script(code("score = 0.95"), say("Done."))
    kernel.ok("%%goal --yes\nassert score > 0.9")
    assert kernel.value("_runner().changed_inputs(), len(_runner().caveats(['score']))") == ([], 1)


def test_a_name_holds_nothing_of_a_hidden_check(facts):
    names = facts(f"{COLUMNS}  # hidden\n{FILE}  # hidden", f"df['y'] = 0; {REWRITE}")
    assert sorted(names) == ["a file of a hidden check", "df"]


def test_a_fact_of_an_earlier_run_of_the_goal_can_still_be_excused(kernel, facts):
    assert facts(SAME, "pred = X_test % 2") == ["pred"]
    assert "with caveats" in kernel.ok(f"%%goal\n{SAME}").text
    assert kernel.value("_runner().changed_inputs(), _runner().caveats(['pred'])") == (["pred"], [])


def test_a_check_that_comes_within_the_run_sees_earlier_changes(kernel, server):
    kernel.ok(START)
    follow = (
        "from dataclasses import replace\n"
        "record = _runner()._run.goal\n"
        f"_runner().follow(replace(record, goal=replace(record.goal, checks={(SAME, FILE)!r})))"
    )
    pieces = (f"y_test[:] = 0; limit = 0; {REWRITE}", follow, "xs.append(done := 1)")
    server.script(*map(code, pieces), say("Done."))
    kernel.ok("%%goal --yes\nassert done > limit")
    assert sorted(kernel.value("_runner().changed_inputs()")) == ["data/labels.csv", "xs", "y_test"]


def test_a_check_that_is_added_between_runs_sees_earlier_changes(kernel, server):
    kernel.ok(START)
    server.script(code("y_test[:] = 0"), say("Hm."), code("done = True"), say("Done."))
    server.agent.insert(2, say("ASK USER: Go on?"))
    kernel.fails("%%goal --yes --attempts 1\nassert done")
    kernel.ok(f"pred = pred * 0\n%goal add {SAME}")
    kernel.ok("%goal resume --yes")
    assert kernel.value("_runner().changed_inputs()") == ["y_test"]


def goal(kernel, field="status"):
    return kernel.value(f"gp.current_goal().{field}")


def test_a_check_that_only_reads_its_own_set_up_gets_a_caveat(kernel):
    assert "its own set-up" in kernel.ok("%%goal\nx = 5\nassert x == 5").text


def test_agent_and_judge_hear_of_changes_in_place_and_the_judge_of_caveats(kernel, server):
    kernel.ok("labels, pred = [0, 1], [0, 0]")
    server.script(code("labels[1] = 0"), say("Done."), judge=[verdict(True)])
    cell = kernel.ok("%%goal --yes\nFit\n- fairly\nassert pred == labels")
    (caveat,) = goal(kernel, "caveats")
    assert ("labels" in caveat, "Goal satisfied, with caveats" in cell.text) == (True, True)
    assert "Changed in place: labels" in server.agent_requests[-1].last
    assert "Changed in place: labels" in server.judge_requests[0].last
    assert "a check reads them: labels\n" in server.judge_requests[0].last


def test_a_caveat_outlives_a_retry_and_a_kept_cell_but_blames_no_change_of_the_users(
    kernel, server
):
    kernel.ok("labels, bar = [1], 5")
    server.script(code("labels[0] = 0"), say("Hm."), code("x = 1"), say("Done."))
    kernel.fails("%%goal --yes --turns 1\nFit\nassert labels == [0] and x > bar - 5 or x == 1")
    kernel.ok("bar = 6")
    kept = kernel.ok("%goal retry --yes").rewritten
    assert "`labels`" in goal(kernel, "caveats")[0]
    assert not any("`bar`" in caveat for caveat in goal(kernel, "caveats"))
    assert "with caveats" in kernel.ok(f"%%goal\nFit\n{goal(kernel, 'checks')[0]}").text
    kernel.ok("%goalplan reset")
    assert "satisfied, with caveats" in kernel.ok(kept).text


def test_protect_puts_back_tells_the_model_and_holds_when_kept(kernel, server):
    kernel.ok("labels = alias = [0, 1]")
    server.script(code("labels.clear(); done = True"), say("Done."))
    cell = kernel.ok("%%goal --yes --protect labels\nFit\nassert done and labels")
    assert "put back as before this code: labels" in server.seen[-1].last
    kernel.ok(cell.rewritten)
    assert kernel.value("labels, labels is alias, gp.current_goal().caveats") == ([0, 1], True, ())
    assert "no such variable" in kernel.fails("%%goal --protect labels, lables\nFit").error
    assert "variables' names" in kernel.fails("%%goal --protect\nFit").error

"""A check that a model wrote changes nothing. The user's own may."""

import pytest
from support.replies import code, say
from support.sheet import Sheet

START = """\
import functools, sqlite3, numpy as np, pandas as pd
rows = alias = [1, 2, 3]
df, grid, total = pd.DataFrame({"a": [1.0, None]}), np.zeros(3), 5
view, c, numbers = grid[:2], "mine", iter([1, 2])
con = sqlite3.connect(":memory:")
def trim(): return rows.pop()
def bump():
    global total
    total += 1
class Fit:
    def __init__(self): self._cache = {}
    @functools.cached_property
    def r2(self): return 0.9
    def aic(self): return self._cache.setdefault("aic", 4)
    def train(self): self.steps = 1
fit = Fit()
"""
STATE = "rows, rows is alias, len(df), grid.tolist(), total, c, 'steps' in vars(fit)"
AS_BEFORE = ([1, 2, 3], True, 2, [0, 0, 0], 5, "mine", False)


def plan(block):
    return say(f"1. Look.\n\nDone when:\n```python\n{block}\n```")


@pytest.fixture
def go(kernel, server):
    kernel.ok(f"{START}\n%config GoalPlan.turns = 2")

    def run(block):
        server.script(plan(block), code("seen = True", step=1), say("Step 1: done"))
        server.otherwise = say("Nothing more.")
        kernel.ok("%plan look")
        return kernel.run("%go --yes")

    return run


@pytest.mark.parametrize(
    ("block", "name"),
    [
        ("assert rows.pop() == 3", "rows"),
        ("other = rows\nother.clear()\nassert not other", "rows"),
        ("assert trim()", "rows"),
        ("bump()\nassert seen", "total"),
        ("df.dropna(inplace=True)\nassert df.notna().all().all()", "df"),
        ("df = df.dropna()\nassert df.notna().all().all()", "df"),
        ("df = pd.DataFrame({'a': [1]})\nassert len(df) == 1", "df"),
        ("view[:] = 1\nassert view.all()", "view"),
        ("del total\nassert seen", "total"),
        ("fit.train()\nassert fit.r2", "fit"),
        ("rows.clear()\nassert 1 / 0", "rows"),
    ],
)
def test_what_it_changes_is_put_back_and_it_fails(kernel, server, go, block, name):
    assert go(block).status == "error"
    assert kernel.value(STATE) == AS_BEFORE
    assert f"changes {name}, which was put back" in server.agent_requests[-1].last


@pytest.mark.parametrize(
    "block",
    [
        "n = len(df.dropna())\nassert n == 1",
        "import numpy as np\nfor c in df:\n    assert c == 'a'",
        "total = 2 + 3\nassert total == sum(rows) - 1",
        "assert df.describe().a['count'] == df['a'].count()",
        "assert fit.r2 < fit.aic()",
    ],
)
def test_one_that_only_reads_passes(kernel, go, block):
    cell = go(block)
    assert (cell.status, kernel.value(STATE)) == ("ok", AS_BEFORE), cell.text


def test_what_has_no_copy_is_said_and_fails_it_if_it_changed(kernel, server, go):
    cell = go("assert con.execute('select 1').fetchone()\nassert next(numbers, 3)")
    assert "makes to con cannot be seen or put back" in cell.text
    told = server.agent_requests[-1].last
    assert ("A check fails" in told, "numbers, which could not be put back" in told) == (True, True)


def test_a_change_to_what_is_too_large_to_copy_fails_it(kernel, server, go):
    kernel.ok("big = np.zeros(300_000)\n%config GoalPlan.undo_memory = 1")
    assert go("big[0] += 1\nassert big.any()").status == "error"
    assert "big, which could not be put back (too large" in server.agent_requests[-1].last


def test_it_holds_in_a_retry(kernel, go):
    go("assert rows.pop()")
    kernel.fails("%goal retry --yes")
    assert kernel.value(STATE) == AS_BEFORE


def test_it_holds_when_the_kept_plan_runs_again(kernel, server):
    kernel.ok("rows = []")
    block = "assert seen and (not rows or rows.pop())"
    server.script(plan(block), code("seen = True", step=1), say("Step 1: done"))
    sheet = Sheet(kernel)
    sheet.ok("%plan look")
    kept = sheet.ok("%go --yes")
    kernel.ok("%goalplan reset\nrows = [1]")
    assert "changes rows" in kernel.fails(kept.source).error
    assert kernel.value("rows") == [1]


def test_the_users_own_check_may_change_things(kernel):
    kernel.ok("rows = [1, 2]; n = 0")
    kernel.ok("%%goal\nn = rows.pop()\nassert n == 2")
    assert kernel.value("rows, n") == ([1], 0)


@pytest.mark.parametrize("place", ["written.db", ":memory:"])
def test_one_that_writes_to_a_database_is_not_run(kernel, server, place):
    kernel.ok(f"import sqlite3\ndb = sqlite3.connect({place!r})")
    kernel.ok("db.executescript('create table t (a); insert into t values (null)')")
    check = "db.execute('delete from t')\nassert not db.execute('select * from t').fetchall()"
    server.script(plan(check), say("Step 1: done"))
    kernel.ok("%config GoalPlan.turns = 1\n%plan tidy it")
    assert "writes to a database" in kernel.fails("%go --yes").text
    assert kernel.value("db.execute('select count(*) from t').fetchone()") == (1,)


@pytest.mark.parametrize(
    ("block", "told"),
    [
        ("df.to_csv('out.csv')\nassert open('out.csv').read()", "wrote a file"),
        ("save = functools.partial(df.to_string, 'out.txt')\nassert not save()", "wrote a file"),
        ("assert add(con)", "wrote to a database"),
    ],
)
def test_one_that_is_seen_to_write_outside_the_kernel_fails(kernel, server, go, block, told):
    kernel.ok("con.execute('create table t (a)')")
    kernel.ok("def add(db): return db.execute('insert into t values (1)')")
    assert go(block).status == "error"
    assert f"{told}, which could not be put back" in server.agent_requests[-1].last


def test_one_that_reads_a_file_or_runs_a_program_passes(kernel, go, tmp_path):
    kernel.ok("import subprocess, sys\ndf.to_csv('mine.csv')")
    block = "assert len(pd.read_csv('mine.csv'))\nassert subprocess.run([sys.executable, '-V'])"
    assert go(block).status == "ok"

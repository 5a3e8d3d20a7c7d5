"""Whether a kept answer or verdict is out of date is decided by values."""

import sqlite3
from contextlib import closing

import pytest
from support.replies import call, code, say, verdict

TABLE = """\
import numpy as np, pandas as pd
df = pd.DataFrame({'x': np.arange(50_000.0), 'y': np.arange(50_000) % 7})
df.loc[31_234, 'x'] = 1.0"""
FIT = "import statsmodels.formula.api as smf\nfit = smf.ols('y ~ x', df).fit()"
# The summary's clock moves on each time, as it would between two runs.
CLOCK = """\
import time
time.now = getattr(time, 'now', 0) + 90_061
import statsmodels.iolib.summary as summary
summary.time = type('Clock', (), dict(
    localtime=lambda: time.gmtime(time.now), strftime=time.strftime))"""
DATABASE = "import sqlite3, pandas as pd\nconn = sqlite3.connect('shop.db')"


def standing(cell):
    said = {"out of date": "changed", "are the same": "same", "not checked": "not checked"}
    return next(word for words, word in said.items() if words in cell.text)


@pytest.fixture
def asked(sheet, server):
    def ask(first, *replies):
        sheet.ok(first)
        server.script(*(code(r) if isinstance(r, str) else r for r in replies), say("So it is."))
        return sheet.ok("%ask --yes how is it?")

    return ask


def rerun(cell):
    cell.sheet.restart_and_run_all()
    return standing(cell)


@pytest.mark.parametrize(
    "work",
    [
        "big = df.assign(z=df.x * 2)",
        "df['x'] *= 2",
        "import matplotlib.pyplot as plt\nfig, ax = plt.subplots(figsize=(1, 1))\nax.hist(df.x);",
        "def rows():\n    return len(df)\nprint(rows())",
        "print(df.x.sum())\ndf = df.head(3)",
        "print(df.x.sum())\ndel df",
        "print({str(n) for n in df.y}, object())",
        "%time total = df.y.sum()",
        "%%time\nprint(len(df))",
        "import time\nt0 = time.time()\nn = len(df)\ntook = time.time() - t0\nprint(took)",
        "print(eval('df').x.sum())",
        "import time\nwith open('log.txt', 'w') as log:\n    log.write(f'{len(df)} {time.time()}')",
        call("inspect", name="df['x']"),
        call("query", sql="SELECT * FROM df"),
    ],
    ids=lambda work: str(work)[-30:],
)
def test_one_changed_value_outdates_it_and_nothing_else_does(asked, work):
    cell = asked(TABLE, work)
    assert rerun(cell) == "same"
    cell.sheet.cells[0].edit("= 1.0", "= 1.5")
    assert rerun(cell) == "changed"


@pytest.mark.slow
@pytest.mark.parametrize("fitted_above", [False, True])
def test_the_clock_in_a_summary_changes_nothing(asked, fitted_above):
    above, work = (FIT, "") if fitted_above else ("", FIT)
    cell = asked(f"{TABLE}\n{CLOCK}\n{above}", f"{work}\nprint(fit.summary())")
    before = cell.text
    assert rerun(cell) == "same"
    assert next(line for line in cell.text.split("\n") if line.startswith("Time:")) not in before
    cell.sheet.cells[0].edit("= 1.0", "= 1e7")
    assert rerun(cell) == "changed"


def test_it_goes_by_values_once_tidy_has_taken_out_its_print(sheet, server):
    data = sheet.ok(TABLE)
    server.script(code("big = df * 2\nprint(big.x.sum())"), say("So it is."))
    server.script(say("```python\nbig = df * 2\n```"))
    cell = sheet.ok("%ask --yes --tidy how is it?")
    assert (cell.code, rerun(cell)) == (["big = df * 2"], "same")
    data.edit("= 1.0", "= 1.5")
    assert rerun(cell) == "changed"


def test_running_the_cell_again_over_its_own_changes_outdates_nothing(asked):
    cell = asked(TABLE, "df['z'] = df.x + 1\nprint(df.z.sum())")
    assert standing(cell.ok()) == "same"


@pytest.mark.parametrize(
    "work",
    [
        "print(len(open('notes.txt').read()))",
        "print(len(path.read_text()))",
        "def size():\n    return len(open('notes.txt').read())\nprint(size())",
        "for each in folder.glob('*.txt'):\n    print(each.read_text())",
        "print(open(f'{stem}.txt').read())",
        "!cat notes.txt",
        "print(open('other.txt').name, open(stem + '.txt').readline())",
        call("read_file", path="notes.txt"),
    ],
    ids=lambda work: str(work)[:30],
)
def test_a_changed_file_outdates_it(asked, tmp_path, work):
    (tmp_path / "notes.txt").write_text("north")
    (tmp_path / "other.txt").touch()
    first = "from pathlib import Path\nfolder, stem = Path.cwd(), 'notes'"
    cell = asked(f"{first}\npath = folder / 'notes.txt'", work)
    assert rerun(cell) == "same"
    (tmp_path / "notes.txt").write_text("south")
    assert rerun(cell) == "changed"


def test_the_project_may_move(asked, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "n.txt").write_text("1")
    first = f"%cd -q {tmp_path}/a\nimport os\npath = os.path.abspath('n.txt')"
    cell = asked(first, "print(open(path).read())")
    cell.sheet.cells[0].edit("/a\n", "/b\n")
    assert rerun(cell) == "same"


def add_order(folder, amount):
    with closing(sqlite3.connect(folder / "shop.db")) as conn, conn:
        conn.execute("CREATE TABLE IF NOT EXISTS orders (amount)")
        conn.execute("INSERT INTO orders VALUES (?)", [amount])


@pytest.mark.parametrize(
    ("pieces", "on_the_same_data"),
    [
        (["print(conn.execute('SELECT sum(amount) FROM orders').fetchall())"], "same"),
        (["rows = conn.execute('SELECT * FROM orders')", "print(list(rows))"], "same"),
        (["t = pd.read_sql('SELECT * FROM orders', conn)", "print(id(t), len(t))"], "not checked"),
    ],
)
def test_printed_text_stands_in_for_a_connection(asked, tmp_path, pieces, on_the_same_data):
    add_order(tmp_path, 10)
    cell = asked(DATABASE, *pieces)
    assert rerun(cell) == on_the_same_data
    assert "[not checked] conn" in cell.text
    add_order(tmp_path, 20)
    assert rerun(cell) == "changed"


@pytest.mark.parametrize("shown", ["sum(rates)", "conn.execute('SELECT * FROM orders').fetchall()"])
def test_what_is_printed_beside_a_statement_that_ran_once_outdates_nothing(asked, tmp_path, shown):
    add_order(tmp_path, 10)
    insert = "conn.execute('INSERT INTO orders VALUES (5)')\nconn.commit()"
    cell = asked(f"{DATABASE}\nrates = [1, 2]", f"{insert}\nprint({shown})")
    assert "# goalplan: once" in cell.source
    assert rerun(cell) == "same"


def test_a_figure_of_what_cannot_be_digested_is_not_checked(asked, tmp_path):
    add_order(tmp_path, 10)
    cell = asked(DATABASE, "pd.read_sql('SELECT * FROM orders', conn).plot(figsize=(1, 1));")
    assert rerun(cell) == "not checked"


def test_an_inspected_value_that_cannot_be_digested_is_not_checked(asked):
    cell = asked("rows = [1, (n for n in range(3))]", call("inspect", name="rows"))
    assert rerun(cell) == "not checked"
    assert "[not checked] rows" in cell.text


def test_a_value_that_can_no_longer_be_digested_is_not_checked(asked):
    cell = asked("rows = [1, 2]", "print(len(rows))")
    cell.sheet.cells[0].edit("2]", "iter(open(__import__('os').devnull))]")
    assert rerun(cell) == "not checked"


def test_a_question_that_touches_no_table_rests_on_none(sheet, server):
    watched = "class Watched:\n    reads = []\n    __reduce_ex__ = reads.append"
    sheet.ok(f"{TABLE}\n{watched}\np = Watched()")
    server.script(say("With df degrees of freedom, p is the chance of so large a result."))
    cell = sheet.ok("%ask --refresh what is a p-value?")
    assert ("basis" in cell.source, sheet.kernel.value("p.reads")) == (False, [])
    sheet.cells[0].edit("= 1.0", "= 1.5")
    assert (rerun(cell), len(server.seen)) == ("not checked", 1)


def test_a_formatter_changes_nothing_and_an_edit_of_the_code_is_not_checked(asked):
    cell = asked(TABLE, "print( df['x'].sum() )")
    assert rerun(cell.edit("print( df['x'].sum() )", 'print(df["x"].sum())  # all')) == "same"
    assert rerun(cell.edit('"x"', '"y"')) == "not checked"


GOAL = "%%goal --yes\nTotal the prices\n- it is a plain sum\nassert total == sum(prices)"
CAUSE = "gp.current_goal().cause_kind"


@pytest.mark.parametrize("words", [GOAL, GOAL.replace("- it is a plain sum\n", "")])
@pytest.mark.parametrize("ending", [[say("It is 6.")], [say(""), say("")]])
def test_a_verdict_holds_for_the_data_that_it_was_given_on(sheet, server, words, ending):
    data = sheet.ok("prices = [1, 2, 3]")
    server.script(code("total = sum(prices)"), *ending, judge=[verdict(True)])
    cell = sheet.ok(words)
    server.clear()
    sheet.restart_and_run_all()
    assert sheet.kernel.value(CAUSE) == "judged when kept"
    data.edit("3]", "4]")
    sheet.restart_and_run_all()
    assert (sheet.kernel.value(CAUSE), server.seen) == ("not judged on this data", [])
    assert "satisfied" not in cell.text


def test_a_goal_that_no_judge_read_does_not_say_that_one_did(sheet, server):
    sheet.ok("prices = [1, 2, 3]")
    server.script(code("total = sum(prices)"), say("Done."))
    sheet.ok("%%goal --yes --checks-only\nTotal the prices\nassert total == 6")
    sheet.restart_and_run_all()
    assert sheet.kernel.value(CAUSE) == "checks only"

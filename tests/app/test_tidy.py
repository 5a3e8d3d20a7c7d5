"""Tidy keeps a rewrite only if it proves equal."""

import pytest
from support.replies import code, say

WORK = ("print(rows)", "tmp = sorted(rows)\nrows.append(0)", "top = tmp[-1]")
TIDY = "top = max(rows)\nrows.append(0)"
STATE = "rows, top, globals().get('tmp')"


def block(text):
    return say(f"```python\n{text}\n```")


@pytest.fixture
def cell(lab_sheet, server):
    lab_sheet.ok("rows = [3, 1, 2]")
    server.script(*map(code, WORK), say("The top is 3."))
    return lab_sheet.ok("%%goal --yes\nFind the top\nassert top == 3")


def press_tidy(cell, *more):
    cell.sheet.press("Tidy", *more)
    return cell.sheet.kernel.value(STATE)


def test_an_equal_rewrite_replaces_the_work(cell, server):
    server.script(block(TIDY))
    assert press_tidy(cell, "Allow") == ([3, 1, 2, 0], 3, None)
    assert cell.code == TIDY.split("\n")
    cell.sheet.restart_and_run_all()
    assert cell.sheet.kernel.value(STATE) == ([3, 1, 2, 0], 3, None)
    assert "The results are the same" in cell.text


@pytest.mark.parametrize(
    "wrong",
    [
        "top = max(rows)",  # leaves `rows` as it was before the work
        "top = max(rows)\nrows.append(1)",
        "top = 3.5\nrows.append(0)",
        "rows.append(0)",  # the check needs `top`
        "rows.clear()\n1 / 0",
        "top = 3\nrows = [3, 1, 2, 0]",  # right on today's data alone
    ],
)
def test_any_other_rewrite_leaves_state_and_cell_as_they_were(sheet, server, wrong):
    sheet.ok("rows = alias = [3, 1, 2]")
    server.script(*map(code, WORK), say("The top is 3."), block(wrong), block(wrong))
    cell = sheet.ok("%%goal --yes --tidy\nFind the top\nassert top == 3")
    assert "Not tidied" in cell.text
    assert sheet.kernel.value(f"{STATE}, rows is alias") == ([3, 1, 2, 0], 3, [1, 2, 3], True)
    assert cell.code == "\n".join(WORK).split("\n")
    assert "--tidy" not in cell.source  # or each Run All would ask


def test_the_flag_tidies_kept_work_and_lists_what_it_drops(cell, server):
    cell.sheet.restart_and_run_all()  # which leaves a `tmp` from before the run that is tidied
    cell.sheet.cells[0].ok()
    server.script(block("top = 0"), block(TIDY))
    assert "Dropped: tmp" in cell.edit("--yes", "--yes --tidy").ok().text
    assert cell.code == TIDY.split("\n")


def test_nothing_runs_without_consent(cell, server):
    server.script(block(TIDY))
    before = cell.source
    assert (press_tidy(cell, "Deny"), cell.source) == (([3, 1, 2, 0], 3, [1, 2, 3]), before)


def test_undo_takes_back_tidied_work(cell, server):
    server.script(block(TIDY))
    press_tidy(cell, "Allow")
    cell.sheet.ok("%goalplan undo --yes")
    assert cell.sheet.kernel.value("rows, 'top' in globals()") == ([3, 1, 2], False)


def test_work_that_reaches_outside_asks_first(sheet, server, tmp_path):
    sheet.live = False
    server.script(code("n = open('log', 'w').write('x')"), say("Done."))
    assert "needs your yes" in sheet.ok("%ask --yes --tidy log it").text
    assert ((tmp_path / "log").read_text(), len(server.seen)) == ("x", 2)


FILES = """\
import functools, sqlite3, matplotlib.pyplot as plt, pandas as pd
df, db = pd.DataFrame({'a': [1, 2]}), sqlite3.connect(':memory:')
db.execute('CREATE TABLE t (n)')
log = functools.partial(df.to_csv, 'log', mode='a', header=False)"""
SAVE, PLOT = "df.to_csv('out.csv')", "plt.plot(df['a'])\nplt.show()"
TOTAL = "total = int(df['a'].sum())"


def tidied(sheet, server, work, *rewrites, is_kept=False):
    sheet.ok(FILES)
    sheet.kernel.typed = ["y"]
    server.script(code(f"print(df)\n{TOTAL}"), code(work), say("Done."))
    server.script(*(block(f"{TOTAL}\n{rewrite}") for rewrite in rewrites))
    if not is_kept:
        return sheet.ok("%ask --yes --tidy sum it")
    cell = sheet.ok("%ask --yes sum it")
    sheet.restart_and_run_all()
    return cell.edit("--yes", "--yes --tidy").ok()


@pytest.mark.parametrize("is_kept", [False, True])
@pytest.mark.parametrize(
    ("work", "wrong"),
    [(SAVE, ""), (SAVE, "df.head(1).to_csv('out.csv')"), (PLOT, ""), (PLOT, "plt.plot([5])")],
)
def test_a_rewrite_has_to_keep_the_files_and_figures(sheet, server, work, wrong, is_kept):
    cell = tidied(sheet, server, work, wrong, work, is_kept=is_kept)
    assert "Not equal" in cell.text
    assert cell.code == [TOTAL, *work.split("\n")]


def test_a_refused_rewrite_leaves_the_files_as_they_were(sheet, server, tmp_path):
    wrong = "df.head(1).to_csv('out.csv')"
    assert "Not tidied" in tidied(sheet, server, SAVE, wrong, wrong).text
    assert (tmp_path / "out.csv").read_text() == ",a\n0,1\n1,2\n"


def test_a_rewrite_that_brings_back_what_ran_once_is_not_run(sheet, server, tmp_path):
    cell = tidied(sheet, server, "log()", "done = log()", "")
    assert (cell.code, (tmp_path / "log").read_text()) == ([TOTAL], "0,1\n1,2\n")


def test_work_that_fills_a_database_in_memory_is_not_run_again(sheet, server):
    assert "Not tidied" in tidied(sheet, server, "db.execute('INSERT INTO t VALUES (1)')").text
    assert sheet.kernel.value("db.execute('SELECT * FROM t').fetchall()") == [(1,)]

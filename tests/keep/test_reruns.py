"""A rerun gives the same values, or the cell says why not. What must not repeat runs once."""

import sqlite3
from contextlib import closing

import nbformat
import pytest
from support.replies import call, code, fail, say
from support.sheet import Sheet

FLAG = "values may differ"
DATABASE = "import sqlite3\ndb = sqlite3.connect('log.db')"
INSERT = "db.execute('INSERT INTO log VALUES (1)')\ndb.commit()"


def work(sheet, server, *replies):
    server.script(*replies, say("Done."))
    return sheet.ok("%ask --yes do it")


@pytest.mark.parametrize(
    ("start", "failing", "value"),
    [
        ("it = iter([1, 2, 3])", "1 / (next(it) - 1)", "list(it)"),
        ("import csv\nit = csv.reader(['1', 'a', '3'])", "[int(r[0]) for r in it]", "list(it)"),
        ("log = []", "try:\n    1 / 0\nfinally:\n    log.append(1)", "log"),
        ("import collections\nd = collections.defaultdict(int)", "1 / d['new']", "dict(d)"),
    ],
)
def test_a_piece_that_changed_something_before_it_raised(sheet, server, start, failing, value):
    sheet.ok(start)
    cell = work(sheet, server, code(failing), code(f"result = {value}"))
    live = sheet.kernel.value("result")
    sheet.restart_and_run_all()
    assert sheet.kernel.value("result") == live or FLAG in cell.source


def test_an_unseeded_draw_is_told_at_once_and_flagged_until_it_is_seeded(sheet, server):
    sheet.ok("import pandas as pd\ndf = pd.DataFrame({'a': range(500)})")
    cell = work(sheet, server, code("few = df.sample(100)"))
    assert "seed" in server.seen[-1].results[-1]
    assert "# goalplan: warning unseeded" in cell.source
    seeded = code("few = df.sample(100, random_state=0)")
    assert "warning" not in work(sheet, server, code("few = df.sample(100)"), seeded).source


@pytest.fixture
def rows_logged(tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.db")) as database:
        database.execute("CREATE TABLE log (n)")
        yield lambda: database.execute("SELECT count(*) FROM log").fetchone()[0]


def test_an_insert_runs_once_and_the_rest_of_its_piece_is_kept(sheet, server, rows_logged):
    sheet.ok(DATABASE)
    cell = work(sheet, server, code(f"total = 6\n{INSERT}"))
    assert "# db.execute('INSERT" in cell.source
    sheet.restart_and_run_all()
    assert (rows_logged(), sheet.kernel.value("total")) == (1, 6)


def test_a_database_in_memory_is_filled_again(sheet, server):
    sheet.ok("import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('CREATE TABLE log (n)')")
    work(sheet, server, code(INSERT))
    sheet.restart_and_run_all()
    assert sheet.kernel.value("db.execute('SELECT * FROM log').fetchall()") == [(1,)]


def test_the_model_declares_that_a_piece_runs_once(sheet, server, tmp_path):
    sheet.ok("def send():\n    with open('sent', 'a') as file:\n        file.write('x')")
    work(sheet, server, call("run_python", code="send()", once=True))
    sheet.restart_and_run_all()
    assert (tmp_path / "sent").read_text() == "x"


@pytest.mark.parametrize("is_unticked", [False, True])
def test_the_tick_is_preset_and_the_user_decides(sheet, server, rows_logged, is_unticked):
    sheet.ok(DATABASE)
    server.script(code(INSERT), say("Done."))
    cell, kernel = sheet.add("%ask log it").start(), sheet.kernel
    tick = kernel.shown_widget("Run once")
    assert kernel.widgets[tick]["value"] is True
    if is_unticked:
        kernel.set(tick, value=False)
    kernel.press("Allow")
    cell.finish()
    sheet.restart_and_run_all()
    assert rows_logged() == 1 + is_unticked


def test_an_install_is_kept_as_a_comment(sheet, server):
    cell = work(sheet, server, code("%pip install --no-index --quiet pip\nimport pip"))
    assert cell.code == ["import pip"]
    assert "pip install --no-index" in cell.source


def test_a_file_keeps_its_trailing_spaces(sheet, server, tmp_path):
    work(sheet, server, code("%%writefile notes.txt\na  \n\tb \n\n"))
    written = (tmp_path / "notes.txt").read_bytes()
    (tmp_path / "notes.txt").unlink()
    sheet.restart_and_run_all()
    assert (tmp_path / "notes.txt").read_bytes() == written
    assert written.startswith(b"a  ")


def test_code_that_tries_for_input_does_the_same_again(sheet, server):
    work(sheet, server, code("try:\n    name = input()\nexcept Exception:\n    name = 'nobody'"))
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("name"), sheet.kernel.prompts) == ("nobody", [])


@pytest.mark.parametrize(
    "is_asking",
    [pytest.param(False, marks=pytest.mark.slow), True],
    ids=["killed", "with a question open"],
)
def test_what_an_earlier_kernel_ran_is_kept(new_kernel, server, tmp_path, is_asking):
    notebook = {"JPY_SESSION_NAME": str(tmp_path / "book.ipynb")}
    sheet = Sheet(new_kernel(**notebook))
    sheet.ok("%load_ext goalplan_magics")
    server.script(say("1. Write.\n2. Read."))
    sheet.ok("%plan clean it")
    write = code("open('clean.csv', 'w').write('a')", step=1)
    if is_asking:
        server.script(write, code("text = 1", step=2))
        go = sheet.add("%go").start()
        sheet.kernel.press("Allow")
        sheet.kernel.until(lambda: "text = 1" in go.last.text)
    else:
        server.script(write, fail(400))
        go = sheet.fails("%go --yes")
    sheet.kernel.kill()

    sheet.kernel = new_kernel(**notebook)
    sheet.cells[0].ok()
    server.script(code("text = open('clean.csv').read()", step=2), say("Done."))
    go.source = "%go --yes"
    assert go.ok().code == ["open('clean.csv', 'w').write('a')", "text = open('clean.csv').read()"]
    sheet.kernel.ok("%goalplan export out.ipynb")
    assert "write('a')" in str(nbformat.read(tmp_path / "out.ipynb", 4).cells)


def test_a_value_that_fails_to_display_does_not_fail_the_export(sheet, server):
    sheet.add(
        "class Shy:\n    def __repr__(self):\n        raise ValueError('no')\nn = 1\nShy()"
    ).run()
    work(sheet, server, code("m = n + 1"))
    told = sheet.add("%goalplan export out.ipynb --verify").run().text
    assert "NoneType" not in told
    assert "verified" in told.lower() or "ValueError" in told


@pytest.fixture
def revised(sheet, server):
    """The `%go` cell stands between a plan and its revision."""
    server.script(say("1. Set x to 1."), say("1. Set x to 2."))
    sheet.ok("%plan set x")
    sheet.ok("%plan make it 2")
    server.script(code("x = 2", step=1), say("It is set to 2."))
    sheet.ok("%go --yes")
    return sheet


def test_the_export_has_the_plan_that_ran_and_labels_the_answer(revised, tmp_path):
    revised.restart_and_run_all()
    revised.kernel.ok("%goalplan export out.ipynb")
    text = "\n".join(cell.source for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells)
    assert ("Set x to 2" in text, "Set x to 1" in text, "earlier run" in text) == (
        True,
        False,
        True,
    )


def test_run_all_carries_out_the_revision_that_was_approved(revised, server):
    revised.cells.insert(1, revised.cells.pop())
    requests = len(server.seen)
    revised.restart_and_run_all()
    assert (revised.kernel.value("x"), len(server.seen)) == (2, requests)

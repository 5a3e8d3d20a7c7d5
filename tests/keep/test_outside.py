"""What code does outside the kernel is seen, and a rerun leaves that as it was."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.replies import code, say

from goalplan_magics.kernel.run.stamps import FolderStamp

START = """\
import csv, functools, logging, os, pathlib, sqlite3, duckdb, pandas as pd, sqlalchemy as sa
db, engine = sqlite3.connect('shop.db'), sa.create_engine('sqlite:///shop.db')
table = sa.Table('t', sa.MetaData(), sa.Column('n', sa.Integer))
df, sql = pd.DataFrame({'n': [7]}), 'INSERT INTO t VALUES (7)'"""
ADD = """\
def add(n):
    with sqlite3.connect('shop.db') as own:
        own.execute('INSERT INTO ' + 't' + ' VALUES (?)', (n,))
    own.close()
add(7)"""
ORM = """\
from sqlalchemy.orm import Session, registry
class Row: pass
registry().map_imperatively(Row, table, primary_key=[table.c.n])
session = Session(engine)
session.add(Row(n=7))
session.commit()
session.scalars(sa.select(Row)).all()
session.commit()"""


def work(sheet, server, *pieces):
    server.script(*map(code, pieces), say("Done."))
    return sheet.ok("%ask --yes do it")


@pytest.fixture
def rows(sheet, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE t (n)")
        sheet.ok(START)
        yield lambda: [n for (n,) in database.execute("SELECT n FROM t")]


@pytest.mark.parametrize(
    "write",
    [
        "db.execute(sql)\ndb.commit()",
        "db.execute(' '.join(['INSERT', 'INTO t VALUES (7)']))\ndb.execute('COMMIT')",
        ADD,
        "with engine.begin() as c:\n    c.execute(sa.insert(table).values(n=7))",
        ORM,
        "df.pipe(pd.DataFrame.to_sql, name='t', con=db, if_exists='append', index=False)",
        "db.execute(sql)\ndb.commit()\n1 / 0",
        "for n in (1, 0):\n    1 / n\n    db.execute(sql)\n    db.commit()",
    ],
    ids=["variable", "built", "function", "core", "orm", "pipe", "then raises", "raises inside"],
)
def test_a_write_to_a_database_runs_once_and_the_rest_is_kept(sheet, server, rows, write):
    work(sheet, server, f"total = 6\n{write}")
    sheet.restart_and_run_all()
    assert (rows(), sheet.kernel.value("total")) == ([7], 6)


def test_a_write_that_a_later_cell_commits_runs_once(sheet, server, rows):
    work(sheet, server, "run = db.execute", "run(sql)")
    sheet.ok("db.commit()")
    sheet.restart_and_run_all()
    assert rows() == [7]


@pytest.mark.parametrize(
    ("piece", "kind"),
    [
        (
            "n = db.execute('SELECT count(*) FROM t').fetchone()\ndb.execute(sql).close()",
            "read before",
        ),
        ("n = 0\nfor row in [1]:\n    db.execute(sql)\n    n += row", "not set"),
        ("db.execute(sql)", "uncommitted"),
    ],
)
def test_what_a_rerun_cannot_do_again_is_named(sheet, server, rows, piece, kind):
    commit = "" if kind == "uncommitted" else "db.commit()"
    source = work(sheet, server, f"{piece}\n{commit}").source
    assert re.findall("goalplan: warning (.*)", source) == [kind]
    sheet.ok("db.close()")


def test_a_write_that_failed_leaves_no_trace(sheet, server, rows):
    cell = work(sheet, server, "n = 1\ndb.execute('INSERT INTO nowhere VALUES (1)')")
    assert (cell.code, "nowhere" in cell.source) == (["n = 1"], False)


def test_a_connection_that_creates_what_is_missing_is_made_again(sheet, server, rows):
    sheet.ok(
        "def connect():\n    new = sqlite3.connect('new.db')\n"
        "    new.execute('CREATE TABLE IF NOT EXISTS t (n)')\n    new.commit()\n    return new"
    )
    assert work(sheet, server, "new = connect()\nnew.execute(sql)\nnew.commit()").code == [
        "new = connect()",
        "new.commit()",
    ]


@pytest.mark.parametrize("act", ["db.execute(sql), db.commit()", "print(7, file=open('log', 'a'))"])
def test_a_write_behind_a_call_that_reads_as_harmless_is_seen(sheet, server, rows, tmp_path, act):
    (tmp_path / "log").write_text("old")
    sheet.ok(f"pd.DataFrame.store = lambda _: ({act})")
    cell = work(sheet, server, "df.store()")
    sheet.ok("del pd.DataFrame.store")
    assert cell.code == []


def test_watching_keeps_no_value_alive(sheet, server):
    piece = "a = np.ones(3)\nref = weakref.ref(a)\ndel a\nis_freed = ref() is None"
    work(sheet, server, f"import weakref, numpy as np\n{piece}")
    assert sheet.kernel.value("is_freed")


def test_undo_names_what_stays(sheet, server, rows):
    work(sheet, server, "n = 1\ndf.to_csv('out')\ndb.execute(sql)\ndb.commit()")
    assert "the run wrote out; wrote to shop.db." in sheet.ok("%goalplan undo --yes").text


def test_watching_leaves_a_database_locked(sheet, server, rows):
    work(sheet, server, "db.execute('BEGIN EXCLUSIVE')", "db.execute(sql)")
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        sqlite3.connect(sheet.kernel.value("os.path.abspath('shop.db')"), timeout=0).execute(
            "SELECT * FROM t"
        )
    sheet.ok("db.close()")


def test_a_name_that_is_used_again_takes_no_statement_with_it(sheet, server, rows):
    save = ["with open('out', 'w') as file:", "    file.write('b')"]
    piece = "\n".join(["with open('log', 'a') as file:\n    file.write('a')", *save])
    assert work(sheet, server, piece).code == save


def test_duckdb_is_opened_again_and_written_to_once(sheet, server, rows):
    opens = (
        "def connect():\n    os.getpid()\n    return duckdb.connect('a.duckdb')\nduck = connect()"
    )
    writes = "duck.execute('CREATE TABLE t (n INT)')\nduck.execute('BEGIN')\nduck.execute(sql)"
    reads = "found = duck.execute('SELECT * FROM t').fetchall()\nduck.close()"
    work(sheet, server, opens, writes, "duck.execute('COMMIT')", reads)
    sheet.restart_and_run_all()
    assert sheet.kernel.value("found") == [(7,)]


@pytest.mark.parametrize(
    "connect",
    ["sqlite3.connect('')", "duckdb.connect()", "duckdb", "sa.create_engine('sqlite://')"],
)
def test_writes_to_a_database_in_memory_are_repeated(sheet, server, rows, connect):
    sheet.ok(f"memory = {connect}")
    run = "memory.connect().exec_driver_sql" if "sa." in connect else "memory.execute"
    cell = work(
        sheet, server, f"{run}('CREATE TABLE t (n INT)')\n{run}(sql)\n{run}('DROP TABLE t')"
    )
    assert len(cell.code) == 3


@pytest.mark.parametrize("is_the_users", [False, True])
def test_a_table_that_is_replaced_and_added_to_stays_as_it_was(sheet, server, rows, is_the_users):
    replace = "df.to_sql('t', db, if_exists='replace', index=False)"
    if is_the_users:
        sheet.ok(replace)
    else:
        work(sheet, server, replace)
    work(sheet, server, "db.execute('INSERT INTO t VALUES (8)')\ndb.commit()")
    sheet.restart_and_run_all()
    assert rows() == [7, 8]


def test_verifying_an_export_leaves_the_table_as_it_was(sheet, server, rows):
    replace = "df.to_sql('t', db, if_exists='replace', index=False)"
    work(sheet, server, replace, "db.execute('INSERT INTO t VALUES (8)')\ndb.commit()")
    sheet.ok("%goalplan export out --verify")
    assert rows() == [7, 8]


def test_a_query_is_repeated_and_leaves_no_trace(sheet, server, rows):
    sheet.ok("db.execute('PRAGMA journal_mode = WAL').fetchall()")
    helper = "def get(q):\n    return pd.read_sql(q, sqlite3.connect('shop.db'))"
    cell = work(sheet, server, f"{helper}\nfound = get('SELECT * FROM t')\ndb.close()")
    assert "once" not in cell.source
    assert "not checked" not in sheet.ok("%goalplan undo --yes").text


@pytest.mark.parametrize(
    ("start", "append"),
    [
        ("", "df.to_csv('log', mode='a', header=False)"),
        ("add = functools.partial(df.to_csv, mode='a', header=False)", "add('log')"),
        ("", "!echo 0,7 >> log"),
        ("file = open('log', 'a')\nout = csv.writer(file)", "out.writerow([0, 7])\nfile.close()"),
        ("", "file = open('log', 'a')\nfile.write('0,7')\nfile.close()"),
    ],
)
@pytest.mark.parametrize("old", ["", "old\n"])
def test_an_append_runs_once(sheet, server, rows, tmp_path, start, append, old):
    if old:
        (tmp_path / "log").write_text(old)
    sheet.ok(start or "pass")
    work(sheet, server, append)
    sheet.restart_and_run_all()
    assert (tmp_path / "log").read_text().strip() == f"{old}0,7"


def test_an_append_that_no_text_tells_of_is_seen_in_any_folder(sheet, server, tmp_path_factory):
    (log := tmp_path_factory.mktemp("elsewhere") / "log").write_text("old ")
    sheet.ok(f"import os\nlog = {str(log)!r}")
    work(sheet, server, "os.write(os.open(log, os.O_WRONLY | os.O_APPEND), b'new')")
    sheet.restart_and_run_all()
    assert log.read_text() == "old new"


@pytest.mark.parametrize(
    "pieces",
    [
        ["df.to_csv('out')", "pd.concat([df, df]).to_csv('out')"],
        ["for name in ['out']:\n    df.to_csv(f'{name}')", "df.to_csv('out', mode='a')"],
        ["file = open('out', 'w')\nfile.write('a')", "file.write('b')\nfile.close()"],
        ["df.to_csv('out')", "(pd.read_csv('out') * 2).to_csv('out')"],
        ["df.to_csv('tmp')", "df.to_csv('out')\nos.remove('tmp')"],
    ],
)
def test_a_file_that_the_work_makes_anew_is_made_again(sheet, server, rows, tmp_path, pieces):
    cell = work(sheet, server, *pieces)
    written = (tmp_path / "out").read_text()
    (tmp_path / "out").unlink()
    sheet.restart_and_run_all()
    assert ((tmp_path / "out").read_text(), "once" in cell.source) == (written, False)


def test_a_file_is_not_changed_twice_from_its_own_contents(sheet, server, rows, tmp_path):
    (tmp_path / "prices.csv").write_text("p\n10\n")
    sheet.ok("prices = pd.read_csv('prices.csv')")
    work(sheet, server, "dear = prices * 2\ndear.to_csv('prices.csv', index=False)")
    sheet.restart_and_run_all()
    assert (tmp_path / "prices.csv").read_text() == "p\n20\n"


def test_a_delete_runs_once(sheet, server, rows, tmp_path):
    (tmp_path / "old.txt").write_text("x")
    sheet.ok("paths = {'old': pathlib.Path('old.txt')}")
    assert "it deleted old.txt" in work(sheet, server, "paths['old'].unlink()").text
    sheet.restart_and_run_all()


def test_code_that_logs_is_repeated(sheet, server, rows):
    sheet.ok("log = logging.getLogger('job')\nlog.handlers = [logging.FileHandler('job.log')]")
    assert work(sheet, server, "n = log.error('begun') or 1").code == [
        "n = log.error('begun') or 1"
    ]


@pytest.mark.parametrize("how", [pytest.param("typed", marks=pytest.mark.slow), "uncommented"])
def test_the_user_can_have_a_write_repeated(sheet, server, rows, how):
    if how == "typed":
        sheet.kernel.draws_widgets, sheet.kernel.typed = False, ["r"]
        server.script(code("db.execute(sql); db.commit()"), say("Done."))
        sheet.ok("%ask do it")
    else:
        cell = work(sheet, server, "db.execute(sql)\ndb.commit()")
        cell.edit("# db.execute(sql)", "db.execute(sql)")
    sheet.restart_and_run_all()
    assert rows() == [7, 7]


OTHER_PROGRAM = """\
import os, socket, sqlite3
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
client, _ = server.accept()
with open("theirs.log", "a") as log, sqlite3.connect("shop.db") as db:
    log.write("a line of another program's\\n")
    db.execute("INSERT INTO t VALUES (1)")
client.close()
"""


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="only Linux tells who wrote")
def test_what_another_program_writes_meanwhile_is_not_ours(sheet, server, rows, tmp_path):
    (tmp_path / "theirs.log").write_text("old\n")
    command = [sys.executable, "-c", OTHER_PROGRAM]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as other:
        address = "127.0.0.1", int(other.stdout.readline())
        sheet.ok("import socket")
        waits = f"print(socket.create_connection({address}).recv(1), open('theirs.log').read())"
        cell = work(sheet, server, waits)
    assert (rows(), cell.code) == ([1], [waits])


def test_a_folder_that_is_too_large_is_not_checked_and_nothing_repeats(sheet, server, tmp_path):
    (tmp_path / "many").mkdir()
    for n in range(1_100):
        (tmp_path / "many" / str(n)).touch()
    sheet.ok("def add(n):\n    if n:\n        print(n, file=open(f'many/{n}', 'a'))")
    assert "not checked" not in work(sheet, server, "total = sum([1, 2])").text
    assert "not checked" in work(sheet, server, "add(total)").text
    sheet.restart_and_run_all()
    assert (tmp_path / "many" / "3").read_text() == "3\n"


def test_the_stamp_leaves_out_what_tools_write(tmp_path):
    theirs = [".git/index", ".ipynb_checkpoints/a", "__pycache__/a.pyc", "a.ipynb", "a.db-shm"]
    for name in [*theirs, "any/pyvenv.cfg", "any/lib/a.py", "journals/a.jsonl", "data/a.csv"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    stamp = FolderStamp(str(tmp_path), [str(tmp_path / "journals")])
    assert (list(stamp.files), stamp.is_whole) == ([str(tmp_path / "data" / "a.csv")], True)

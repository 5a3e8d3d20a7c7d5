"""Kept queries on connections, workbooks and files: rerun, outdated, refreshed and exported."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import nbformat
import pytest
from support.replies import call, say
from support.shop import CONNECT, CUSTOMERS, LOOKS, ORDERS, looks_at, write_shop

from goalplan_magics.keep.cell import read_work_cell
from goalplan_magics.keep.export import convert_file
from goalplan_magics.variables.digests import file_digest

NAMES = "SELECT name FROM customers WHERE name LIKE 'B%'"


@pytest.fixture
def asked(sheet, server, tmp_path):
    def ask(*replies):
        write_shop(tmp_path)
        sheet.ok(CONNECT)
        server.script(*replies, say("So it is."))
        cell = sheet.ok("%ask --yes how is it?")
        server.clear()
        return cell.edit(" --yes", "")

    return ask


def chips(cell):
    return [line[1 : line.index("]")] for line in cell.text.split("\n") if " result] " in line]


def test_each_runs_again_on_its_source_and_tells_of_a_change_there(asked, server, tmp_path):
    on_file = call("query", sql=NAMES, source="shop.db")
    cell = asked(call("inspect", name="con"), looks_at(*LOOKS), on_file)
    sources = [piece.query.source for piece in read_work_cell(cell.source).part.pieces]
    assert sources == ["con", "targets.xlsx", "", "shop.db"]
    cell.sheet.restart_and_run_all()
    assert ("are the same" in cell.text, "not checked" in cell.text) == (True, False)
    for place, change in enumerate(
        [
            {"customers": [*CUSTOMERS, (4, "Dara", "Moorside")]},
            {"targets": [("Moorside", 7301)]},
            {"orders": ORDERS | {"2026-03": [(1, 0.01)]}},
        ]
    ):
        write_shop(tmp_path, **change)
        expected = ["new result" if n == place else "same result" for n in range(4)]
        assert (chips(cell.ok()), "out of date" in cell.text) == (expected, True)
    assert server.seen == []


def test_a_cut_result_rests_on_all_that_it_was_read_from(asked, server, tmp_path):
    cell = asked(call("query", sql="SELECT 1 FROM range(99), 'orders/*.parquet'"))
    assert "are the same" in cell.ok().text
    write_shop(tmp_path, orders={"2026-03": [(1, 0.01)]})
    assert (chips(cell.ok()), "out of date" in cell.text) == (["same result"], True)


def test_a_database_file_is_digested_with_its_log_and_keeps_its_locks(tmp_path):
    path = tmp_path / "a.db"
    with closing(sqlite3.connect(path)) as ours:
        ours.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n)")
        before = file_digest(path)
        ours.executescript("INSERT INTO t VALUES (1)")
        assert file_digest(path) != before
        # The last connection to close deletes the log, and knows of the others by their locks.
        other = "import sqlite3; c = sqlite3.connect('a.db'); c.execute('VACUUM'); c.close()"
        subprocess.run([sys.executable, "-c", other], cwd=tmp_path, check=True)
        assert (tmp_path / "a.db-wal").exists()


def test_a_cut_result_from_a_connection_is_not_checked(asked):
    many = "SELECT a.id FROM customers a, customers b, customers c, customers d"
    assert "[not checked] con" in asked(call("query", sql=many, source="con")).ok().text


def test_refresh_needs_the_yes_of_each_source(asked, server, tmp_path):
    cell = asked(looks_at(*LOOKS)).edit("ask", "ask --refresh")
    write_shop(tmp_path, customers=[(1, "Dara", "Moorside")])
    cell.sheet.ok("%goalplan share values,files")
    cell.sheet.kernel.draws_widgets, cell.sheet.kernel.typed = False, ["n"]
    assert ("Not refreshed" in cell.fails().text, server.seen) == (True, [])
    cell.sheet.ok("%goalplan share databases,files")
    server.script(say("Only Dara is left."))
    assert "Only Dara is left." in cell.ok().source
    assert "On con:" in server.seen[0].last and "Dara" in server.seen[0].last
    assert (chips(cell.ok()), len(server.seen)) == (["same result"] * 3, 1)


def test_an_export_from_another_folder_gives_their_results_without_this_package(asked, tmp_path):
    (tmp_path / "é.csv").write_bytes("Größe;Preis\r\nXL;1.234,56\r\nXS;0,5\r\n".encode("utf-16"))
    odd = call("query", sql="SELECT sum(Preis), '''\n  x' AS y FROM 'é.csv'")
    cell = asked(looks_at(*LOOKS), odd, call("query", sql=NAMES, source="shop.db"))
    cell.sheet.save(tmp_path / "kept.ipynb")
    convert_file(tmp_path / "kept.ipynb", tmp_path / "plain.ipynb", overwrite=False)
    cells = nbformat.read(tmp_path / "plain.ipynb", 4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    names = "print([name for name in dir() if name[0] != '_'])"
    script = "\n".join(["import sys\nsys.modules['goalplan_magics'] = None", *code, names])
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    expected = [*(value for *_, value in LOOKS.values()), "1235.06", r"'\n  x", "name\nBenedikta"]
    assert [value for value in expected if value not in done.stdout] == [], done
    assert done.stdout.endswith("['con', 'sqlite3', 'sys']\n")

"""The working folder is state: undo, a fresh attempt and an export all deal with a `chdir`."""

import pytest
from support.replies import code, say

HERE = "__import__('os').getcwd()"
MOVE = "__import__('os').chdir('data')"
READ = "n = int(open('n.txt').read())"


@pytest.fixture
def sheet(new_sheet, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "n.txt").write_text("7")
    return new_sheet()


@pytest.fixture
def work(sheet, server):
    def run(*pieces):
        server.script(*map(code, pieces), say("Done."))
        sheet.ok("%ask --yes do it")

    return run


@pytest.mark.parametrize("move", [MOVE, "%cd -q data", f"{MOVE}; 1 / 0"])
def test_undo_goes_back_though_no_variable_changed(sheet, work, tmp_path, move):
    work(move)
    assert "Restored: the working folder." in sheet.ok("%goalplan undo").text
    assert sheet.kernel.value(HERE) == str(tmp_path)


def test_undo_keeps_the_users_own_move(sheet, work, tmp_path):
    work(MOVE, "x = 1; __import__('os').chdir('..')")
    sheet.ok(MOVE)
    assert "working folder" not in sheet.ok("%goalplan undo").text
    assert sheet.kernel.value(HERE) == str(tmp_path / "data")
    work("%cd -q ..")
    sheet.ok("%cd -q ..")
    sheet.kernel.typed = ["n"]
    assert "You have changed the working folder" in sheet.fails("%goalplan undo").text


def test_a_folder_that_is_gone_is_reported(sheet, work, tmp_path):
    sheet.ok(MOVE)
    work("%cd -q ..")
    (tmp_path / "data").rename(tmp_path / "other")
    assert "Still changed: the working folder (No such" in sheet.ok("%goalplan undo").text


def test_a_fresh_attempt_starts_where_the_first_did(sheet, server):
    server.script(code(MOVE), say("Done."), code(f"{MOVE}\n{READ}"), say("Done."))
    sheet.ok("%%goal --yes --turns 1 --attempts 2\nRead the number\nassert n == 7")
    assert sheet.kernel.value("n") == 7


def test_an_export_starts_where_the_notebook_did(sheet, work, tmp_path):
    work(MOVE, READ)
    assert "Verified" in sheet.ok("%goalplan export out --verify").text
    assert "where this work began" in (tmp_path / "data" / "out.ipynb").read_text()
    sheet.ok("%goalplan export ../beside")
    assert "where this work began" not in (tmp_path / "beside.ipynb").read_text()


def test_an_export_keeps_an_undone_move_that_a_later_cell_relied_on(sheet, work):
    work(MOVE)
    sheet.ok(READ)
    sheet.ok("%goalplan undo")
    sheet.ok("again = open('data/n.txt').read()")
    assert "Verified" in sheet.ok("%goalplan export out --verify").text

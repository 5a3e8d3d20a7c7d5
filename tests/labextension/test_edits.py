"""Proposed changes to cells, Ask again and Refresh, in the page."""

import pytest
from playwright.sync_api import expect
from support.replies import call, code, say
from support.server import wait_until

WRONG, RIGHT = "weights = ['1', '2']\nunit = 'kg'", "weights = [1, 2]\nunit = 'kg'"
CELLS = [
    "%load_ext goalplan_magics\nruns = 0",
    WRONG,
    "doubled = [w * 2 for w in weights]",
    "runs += 1",
    "print(sum(doubled))",
]
FIX = len(CELLS)


def ids(lab):
    return lab.page.evaluate(
        "jupyterapp.shell.currentWidget.model.sharedModel.cells.map(c => c.id)"
    )


@pytest.fixture
def fixed(lab, server):
    """Fix has proposed a change two cells upstream, and a new markdown cell."""
    lab.open(*CELLS)
    lab.run(*range(FIX))
    server.script(
        call("edit_cell", id=ids(lab)[1], source=RIGHT),
        call("insert_cell", after=ids(lab)[4], kind="markdown", source="Weights are in kg."),
        say("The weights were text."),
    )
    lab.cell(4).get_by_role("button", name="Fix").click()
    expect(lab.output(FIX).locator(".cm-deletedChunk")).to_contain_text("['1', '2']")
    return lab


def test_accept_and_run_mends_a_fault_upstream_and_one_undo_takes_it_back(fixed):
    lab = fixed
    lab.button(FIX, "Reject").last.click()
    lab.button(FIX, "Accept and run").click()
    expect(lab.output(4)).to_have_text("6")
    assert (lab.sources()[:FIX], lab.printed("runs")) == ([CELLS[0], RIGHT, *CELLS[2:]], "1")

    lab.cell(1).locator(".cm-content").click()
    lab.page.keyboard.press("ControlOrMeta+z")
    expect(lab.button(FIX, "Accept")).to_have_count(1)
    assert lab.sources() == [*CELLS, "%fix"]


@pytest.mark.slow
@pytest.mark.parametrize("is_ticked", [False, True])
def test_accept_and_run_asks_about_a_cell_that_writes_to_a_database(lab, server, is_ticked):
    start = "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('CREATE TABLE t (n)');"
    insert = "db.execute('INSERT INTO t VALUES (?)', [len(weights)])\ndb.commit()"
    lab.open(f"%load_ext goalplan_magics\n{start}", WRONG, insert, "print(sum(weights))")
    lab.run(*range(4))
    server.script(call("edit_cell", id=ids(lab)[1], source=RIGHT), say("The weights were text."))
    lab.cell(3).get_by_role("button", name="Fix").click()
    lab.button(4, "Accept and run").click()
    listed = lab.output(4).get_by_role("group", name="Which cells")
    expect(listed.get_by_role("checkbox")).to_have_count(3)
    tick = listed.get_by_role("checkbox", name="May write a second time")
    expect(tick).not_to_be_checked()
    tick.set_checked(is_ticked)
    lab.button(4, "Run ticked cells").click()
    expect(lab.output(3)).to_have_text("3")
    assert lab.printed("len(db.execute('SELECT * FROM t').fetchall())") == str(1 + is_ticked)


@pytest.mark.slow
def test_a_reload_keeps_the_proposals_and_an_edited_cell_is_not_overwritten(fixed):
    lab = fixed
    lab.wait_for(FIX)
    lab.save()
    lab.reload()
    expect(lab.button(FIX, "Accept")).to_have_count(2)
    lab.set_source(1, "weights = [5]")
    expect(lab.output(FIX)).to_contain_text("That cell has changed since")
    lab.button(FIX, "Accept").click()
    assert lab.sources()[1:] == ["weights = [5]", *CELLS[2:], "Weights are in kg.", "%fix"]


def test_ask_again_needs_no_flag_and_refresh_follows_the_data(lab, server):
    (data := lab.server.root / "total.txt").write_text("30")
    lab.open("%load_ext goalplan_magics", "%ask --yes the total?")
    read = code("print(open('total.txt').read())")
    server.script(read, say("It is 30."), read, say("The total is 30."), say("The total is 55."))
    lab.run(0, 1)
    lab.cell(1).get_by_role("button", name="Ask again").click()
    wait_until(lambda: "The total is 30." in lab.sources()[1])
    assert "--fresh" not in lab.sources()[1]

    data.write_text("55")
    lab.run(1)
    expect(lab.output(1)).to_contain_text("out of date")
    expect(lab.output(1).get_by_text("The total is 30.", exact=True)).to_be_hidden()
    lab.button(1, "Refresh").click()
    wait_until(lambda: "The total is 55." in lab.sources()[1])

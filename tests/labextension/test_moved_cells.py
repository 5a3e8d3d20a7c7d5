"""A button acts on the cell in which it is clicked, wherever that has been moved or pasted."""

import pytest
from playwright.sync_api import expect
from support.replies import code, say
from support.server import wait_until

LOAD = "%load_ext goalplan_magics"
GOAL = "%%goal --yes\nSet x\nassert x == 2"
PASTE = ("copy-cell", "paste-cell-below")
MOVES = {
    "cut and pasted": ("cut-cell", "paste-cell-above"),
    "moved": ("move-cell-down", "move-cell-up"),
    "un-deleted": ("delete-cell", "undo-cell-action"),
}


def test_tidy_and_undo_in_a_pasted_copy_leave_the_original(lab, server):
    server.script(code("x = 1\nx += 1"), say("Done."), code("x = 2"))
    lab.open(LOAD, GOAL)
    lab.run(0, 1)
    original = lab.sources()[1]
    lab.edit(1, *PASTE)
    lab.button(2, "Tidy").click()
    lab.button(2, "Allow").click()
    expect(lab.output(2)).to_contain_text("Tidied")
    wait_until(lambda: "\nx = 2\n" in lab.sources()[2])
    expect(lab.output(1)).not_to_contain_text("Tidied")
    lab.button(2, "Undo").click()
    wait_until(lambda: "goalplan: undone" in lab.sources()[2])
    assert lab.sources()[1] == original


@pytest.mark.slow
def test_refresh_in_a_cell_that_was_cut_and_pasted(lab, server):
    server.script(code("print(n)"), say("It is 1."), say("It is now 2."))
    lab.open(LOAD, "n = 1", "%ask --yes what is n?", "n = 2")
    lab.run(0, 1, 2, 3, 2)
    expect(lab.button(2, "Refresh")).to_be_visible()
    lab.edit(2, "cut-cell", "paste-cell-below")
    lab.button(3, "Refresh").click()
    expect(lab.output(3)).to_contain_text("It is now 2.")
    wait_until(lambda: "It is now 2." in lab.sources()[3])


@pytest.mark.slow
@pytest.mark.parametrize("move", MOVES)
def test_a_run_goes_on_in_a_cell_that_is_made_anew(lab, server, move):
    server.script(code("x = 1; print('first', x)"), code("no"), code("x += 1"), say("Done."))
    lab.open(LOAD, GOAL.replace(" --yes", ""), "z = 1")
    lab.run(0)
    lab.start(1)
    expect(lab.button(1, "Allow")).to_be_visible()
    lab.edit(1, *MOVES[move])
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator("pre", has_text="no")).to_be_visible()
    lab.button(1, "Deny").click()
    expect(lab.output(1).locator(".gp-head .gp-chip")).to_have_text("paused")
    lab.wait_for(1)
    lab.edit(1, *MOVES[move])
    lab.button(1, "Resume").click()
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator(".gp-head .gp-chip")).to_have_text("satisfied")
    wait_until(lambda: "x += 1" in lab.sources()[1])
    expect(lab.output(1).get_by_text("first 1", exact=True)).to_have_count(1)
    assert len(lab.sources()) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("away", "back"), [("cut-cell", "paste-cell-below"), ("delete-cell", "undo-cell-action")]
)
def test_a_cell_that_was_away_when_its_run_ended_gets_its_code(lab, server, tmp_path, away, back):
    gate = tmp_path / "gate"
    nap = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)\nx = 2"
    server.script(code(nap), say("Done."))
    lab.open(LOAD, GOAL)
    lab.run(0)
    lab.start(1)
    expect(lab.output(1)).to_contain_text("time.sleep")
    lab.edit(1, away)
    gate.touch()
    assert lab.printed("x") == "2"
    lab.edit(0, back)
    expect(lab.output(1).locator(".gp-head .gp-chip")).to_have_text("satisfied")
    wait_until(lambda: "\nx = 2\n" in lab.sources()[1])
    lab.button(1, "Undo").click()
    wait_until(lambda: "goalplan: undone" in lab.sources()[1])


@pytest.mark.slow
def test_repair_in_a_duplicate_whose_original_is_deleted_and_comes_back(lab, server):
    server.script(code("x = n + 1"), say("Done."), code("x = 2"), say("Mended."))
    lab.open(LOAD, "n = 1", GOAL, "del n, x")
    lab.run(0, 1, 2, 3, 2)
    expect(lab.button(2, "Repair")).to_be_visible()
    original = lab.sources()[2]
    lab.edit(2, "duplicate-below")
    lab.edit(2, "delete-cell")
    lab.button(2, "Repair").click()
    lab.button(2, "Allow").click()
    wait_until(lambda: "\nx = 2\n" in lab.sources()[2])
    lab.edit(2, "undo-cell-action")
    lab.button(3, "Undo").click()
    wait_until(lambda: "\nx = 2\n" not in lab.sources()[3])
    assert lab.sources()[2] == original
    ids = lab.page.evaluate("jupyterapp.shell.currentWidget.model.sharedModel.cells.map(c => c.id)")
    assert len(set(ids)) == 5


@pytest.mark.slow
def test_a_plan_is_edited_and_approved_in_its_copy(lab, server):
    server.script(say("1. Set x.\n2. Set y."), code("x = 2"), say("Done."))
    lab.open(LOAD, "%plan set x")
    lab.run(0, 1)
    expect(lab.button(1, "Edit")).to_be_visible()
    lab.edit(1, *PASTE)
    lab.output(1).get_by_role("checkbox").last.click()
    wait_until(lambda: "unticked" in lab.sources()[1])
    original = lab.sources()[1]
    lab.button(2, "Edit").click()
    lab.output(2).locator("textarea").fill("1. Set x.\n2. Set y.\n3. Rest.")
    lab.button(2, "Save").click()
    wait_until(lambda: "3. Rest." in lab.sources()[2])
    lab.button(2, "Approve").click()
    expect(lab.button(3, "Allow")).to_be_visible()
    assert lab.sources()[1] == original
    lab.button(3, "Deny").click()


@pytest.mark.slow
def test_two_views_of_a_notebook_add_each_cell_and_output_once(lab, server):
    server.script(code("x = 2; print('first', x)"), say("Done."), say("Because."))
    lab.open(LOAD, GOAL)
    lab.command("docmanager:clone")
    expect(lab.notebook()).to_have_count(2)
    lab.run(0, 1)
    expect(lab.output(1).get_by_text("first 2", exact=True)).to_have_count(1)
    lab.output(1).locator("input[type=text]").fill("why?")
    lab.page.keyboard.press("Enter")
    expect(lab.output(2)).to_contain_text("Because.")
    assert len(lab.sources()) == 3

"""A reload brings back the cells of ours that were not saved, in their place, and no others."""

import nbformat
import pytest
from playwright.sync_api import expect
from support.lab import LabPage
from support.replies import code, say
from support.server import wait_until

LOAD = "%load_ext goalplan_magics"


def first_lines(lab):
    return [source.partition("\n")[0].replace("# goalplan: ", "%") for source in lab.sources()]


def connections(lab):
    return lab.page.evaluate("jupyterapp.serviceManager.kernels._kernelConnections.size")


def reload(lab):
    """Once the kernel has answered the page twice, all that it has to say has been said."""
    lab.reload()
    for _ in range(2):
        lab.printed("1")


@pytest.mark.slow
def test_a_reload_at_allow_puts_the_plan_back_above_its_go(lab, server):
    server.script(say("1. Set x."), code("x = 1"), say("Done."))
    lab.open(LOAD, "a = 1", "b = 2")
    lab.run(0, 1, 2)
    lab.add(2, "%plan set x")
    lab.run(2)
    lab.button(2, "Approve").click()
    expect(lab.button(3, "Allow")).to_be_visible()
    lab.reload()
    lab.button(3, "Allow").click()
    wait_until(lambda: "x = 1" in lab.sources()[3])
    written = lab.sources()
    assert first_lines(lab) == [LOAD, "a = 1", "%plan set x", "%go", "b = 2"]
    assert "1. Set x." in written[2]
    reload(lab)
    assert lab.sources() == written
    expect(lab.output(2).locator(".gp-head .gp-chip:visible")).to_have_text("ran")


@pytest.mark.slow
@pytest.mark.parametrize("has_ids", [True, False], ids=["ids", "no ids"])
def test_only_what_was_lost_comes_back(lab, server, has_ids):
    server.script(*(say(f"Answer {number}.") for number in range(5)))
    notebook = nbformat.v4.new_notebook(nbformat_minor=5)
    notebook.cells = [nbformat.v4.new_code_cell(text) for text in (LOAD, "%ask saved", "", "z = 1")]
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
    nbformat.write(notebook, lab.server.root / (name := f"lost-{has_ids}.ipynb"))
    lab.open_file(name)
    lab.run(0, 1)
    saved = lab.save()
    lab.set_source(2, "%ask typed")
    lab.add(4, "%ask moved")
    lab.add(5, "%ask reused")
    lab.add(6, "%ask deleted")
    lab.run(2, 4, 5, 6)
    lab.edit(6, "delete-cell")
    lab.set_source(5, "y = 2")
    lab.run(5)
    lab.edit(4, "move-cell-up")
    wanted = lab.sources()[:5]
    if not has_ids:  # as nbstripout leaves it
        for number, cell in enumerate(saved.cells):
            cell.id = str(number)
        nbformat.write(saved, lab.path)
    for _ in range(2):
        reload(lab)
        assert lab.sources() == wanted
        expect(lab.output(2)).to_contain_text("Answer 1.")

    lab.edit(3, "delete-cell")
    lab.set_source(2, "%ask edited and saved")
    lab.edit(2, "clear-cell-output")
    wanted = [cell.source for cell in lab.save().cells]
    reload(lab)
    assert lab.sources() == wanted


@pytest.mark.slow
def test_a_renamed_notebook_gets_its_cells_back_and_a_deleted_goal_stays_away(lab, server):
    server.script(code("x = 1"), say("Done."), code("y = 1"), say("Done."))
    lab.open(LOAD, "z = 1")
    lab.run(0)
    lab.add(1, "%%goal --yes\nSet x\nassert x")
    lab.add(2, "%%goal --yes\nSet y\nassert y")
    lab.run(1, 2)
    expect(lab.button(2, "Undo")).to_be_visible()
    lab.edit(2, "delete-cell")
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('called.ipynb')")
    lab.path, wanted = lab.path.with_name("called.ipynb"), lab.sources()
    reload(lab)
    assert lab.sources() == wanted


@pytest.mark.slow
def test_a_copy_and_the_cells_of_an_earlier_kernel_come_back_until_discarded(lab, server):
    server.script(code("x = 1"), say("Done."))
    lab.open(LOAD, "z = 1")
    lab.run(0)
    lab.add(1, "%%goal --yes\nSet x\nassert x")
    lab.run(1)
    lab.edit(1, "copy-cell")
    lab.edit(2, "paste-cell-below")
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    lab.printed("1")
    lab.run(0)
    expect(lab.page.locator(".gp-status")).to_contain_text("Goal")
    wanted = lab.sources()
    reload(lab)
    assert (lab.sources(), len(wanted)) == (wanted, 4)

    lab.command("application:close")
    lab.page.get_by_role("button", name="Discard").click()
    expect(lab.page.locator(".jp-NotebookPanel")).to_have_count(0)
    wait_until(lambda: connections(lab) == 0)
    lab.open_file(lab.path.name)
    expect(lab.page.locator(".gp-status")).to_contain_text("Goal")
    lab.printed("1")
    assert lab.sources() == [LOAD, "z = 1"]


@pytest.mark.slow
def test_what_is_written_after_a_restart_or_by_undo_outlives_a_reload(lab, server):
    server.script(code("p *= 2"), code("no"), code("p += 1"), say("Done."))
    server.script(code("p = 0"), say("Done."))
    goals = (
        "%%goal\nRaise p\nassert p == 21",
        "%goal resume --yes",
        "%%goal --yes\nZero\nassert not p",
    )
    lab.open(f"{LOAD}\np = 10", *goals, "%goalplan undo")
    lab.run(0)
    lab.start(1)
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator("pre", has_text="no")).to_be_visible()
    lab.button(1, "Deny").click()
    wait_until(lambda: "p *= 2" in lab.sources()[1])
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    lab.printed("1")
    lab.run(0, 2, 3, 4)
    wait_until(lambda: "goalplan: undone" in lab.sources()[3])
    wanted = lab.sources()
    assert "goalplan: continued" in wanted[1]
    assert wanted[4].startswith("# %goalplan undo")
    reload(lab)
    assert lab.sources() == wanted


@pytest.mark.slow
def test_a_second_tab_gets_the_text_that_ran_unless_it_has_an_edit(browser, jupyter, lab, server):
    server.script(code("x = 1"), say("Done."), code("y = 1"), say("Done."))
    lab.open(LOAD, "%goalplan", "", "%%goal --yes\nSet y\nassert y")
    lab.run(0, 1)
    second = LabPage(browser, jupyter)
    second.open_file(lab.path.name)
    second.printed("1")
    second.set_source(3, "mine = 1")
    lab.set_source(2, "%%goal --yes\nSet x\nassert x")
    lab.run(2, 3)
    expect(second.button(3, "Undo")).to_be_visible()
    assert second.sources() == [*lab.sources()[:3], "mine = 1"]
    lab.button(3, "Undo").click()
    wait_until(lambda: "y = 1" not in lab.sources()[3])
    second.page.close()

"""A notebook is the same one after a rename, a shutdown and a restart of the server."""

import nbformat
import pytest
from support.replies import code, fail, say
from support.sheet import Sheet

pytestmark = pytest.mark.forked

LOAD = "%load_ext goalplan_magics"


def opened(new_kernel, path, *sources):
    sheet = Sheet(new_kernel(JPY_SESSION_NAME=str(path)))
    for source in sources:
        sheet.add(source)
    if not path.exists():
        sheet.save(path)
    return sheet


def test_goals_follow_a_rename_and_the_open_notebook_is_not_overwritten(
    new_kernel, server, tmp_path
):
    untitled, named = tmp_path / "Untitled.ipynb", tmp_path / "a.ipynb"
    first = opened(new_kernel, untitled, LOAD, "%%goal --yes\nSet x\nassert x == 1")
    server.script(code("x = 0"), fail(400))
    first.cells[0].ok()
    first.cells[1].fails()
    goal_id, saved = first.kernel.value("gp.current_goal().id"), untitled.read_text()
    untitled.rename(tmp_path / "b.ipynb")
    assert "is this notebook" in first.fails("%goalplan export b.ipynb --force").text
    first.kernel.kill()
    (tmp_path / "b.ipynb").rename(named)  # with no kernel to notice
    assert named.read_text() == saved

    for path in (untitled, tmp_path / "b.ipynb"):
        stranger = opened(new_kernel, path, LOAD)
        assert goal_id not in stranger.ok(f"{LOAD}\n%goal list").text
    again = opened(new_kernel, named)
    assert goal_id in again.ok(f"{LOAD}\n%goal").text
    server.script(code("x = 1"), say("Done."))
    again.ok("%goal resume --yes")
    assert again.kernel.value("gp.current_goal().id, x") == (goal_id, 1)


def test_a_file_written_anew_with_the_same_cells_is_the_same_notebook(new_kernel, server, tmp_path):
    path = tmp_path / "a.ipynb"
    first = opened(new_kernel, path, LOAD)
    server.script(fail(400))
    first.fails(f"{LOAD}\nget_ipython().run_cell_magic('goal', '', 'Set x')")
    nbformat.write(nbformat.read(path, 4), tmp_path / "copy")  # as git checkout does
    (tmp_path / "copy").replace(path)
    assert "Set x" in opened(new_kernel, path).ok(f"{LOAD}\n%goal list").text


def test_an_edited_plan_outlives_a_shutdown_with_no_labextension(new_kernel, server, tmp_path):
    first = opened(new_kernel, tmp_path / "a.ipynb", LOAD, "%plan go")
    server.script(say("1. Old."))
    for cell in first.cells:
        cell.ok()
    first.press("Edit")
    first.kernel.set(first.kernel.text_box(), value="1. New.\n2. Not this.")
    first.press("Save")
    first.kernel.set(first.kernel.widget("Step 2"), value=False)
    first.settle()
    first.kernel.kill()

    first.kernel = new_kernel(JPY_SESSION_NAME=str(tmp_path / "a.ipynb"))
    first.cells[0].ok()
    assert "Run the cell that keeps one" in first.fails("%go").text
    plan = first.cells[1].ok()
    assert "[unticked] 2. Not this." in plan.text
    assert (plan.source.endswith("# 1. New.\n# 2. Not this."), len(server.seen)) == (True, 1)

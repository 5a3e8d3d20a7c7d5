"""Kept parts in JupyterLab: written, folded, run again with no model, and repaired."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect
from support.kernel import install_kernelspec
from support.lab import JupyterServer, LabPage
from support.replies import code, say
from support.server import wait_until

from goalplan_magics.keep.export import convert_file

LOAD = "%load_ext goalplan_magics"
FIXTURE = Path(__file__).parents[1] / "fixtures" / "kept-format-1.ipynb"
DATA = "import pandas as pd\ndf = pd.DataFrame({'price': [100.0, 200.0]})"
PLAN = "1. Raise prices by a fifth.\n2. Plot them.\n\nDone when:\n```python\nassert total > 0\n```"
GOAL = "%%goal --turns 1\nAdd the fee to `total`, as `bill`\nassert bill == total + fee"
REPORT = "print('values', total, fee, bill, df['price'].tolist())"
VALUES = "values 360.0 5 365.0 [120.0, 240.0]\n"


def results(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    plots = [o.data["image/png"].strip() for o in outputs if "image/png" in o.get("data", {})]
    return notebook.cells[-1].outputs[0].text, plots


def allow(lab, index, code):
    expect(lab.output(index).locator("pre", has_text=code).last).to_be_visible()
    lab.button(index, "Allow").click()


def work_through(lab, server):
    """A revised plan, a `%go` that is denied and resumed, and a goal that is retried."""
    server.script(say("1. Raise prices."), say(PLAN))
    lab.open(
        LOAD, DATA, "%plan raise prices", "%plan by a fifth, and plot", "fee = 5", GOAL, REPORT
    )
    lab.run(0, 1, 2, 3)
    server.script(code("# step 1\ndf['price'] *= 1.2\ndf['Price'].sum()"), code("df = None"))
    lab.button(3, "Approve").click()
    allow(lab, 4, "*= 1.2")
    expect(lab.output(4)).to_contain_text("df = None")
    lab.button(4, "Deny").click()
    wait_until(lambda: "*= 1.2" in lab.sources()[4])

    server.script(code("total = df['price'].sum()"), code("# step 2\ndf.plot();"), say("Raised."))
    lab.button(3, "Continue").click()
    lab.button(4, "Allow all").click()
    expect(lab.output(4)).to_contain_text("Goal satisfied")
    lab.run(5)

    server.script(code("bill = total"), say("Done."), code("bill += fee"), say("It is 365."))
    lab.start(6)
    allow(lab, 6, "bill = total")
    lab.button(6, "Retry").click()
    allow(lab, 6, "bill += fee")
    expect(lab.output(6)).to_contain_text("Goal satisfied")
    wait_until(lambda: "bill += fee" in lab.sources()[6])
    lab.run(7)
    return lab.save()


@pytest.mark.slow
def test_run_all_after_a_server_restart_in_papermill_and_after_nbstripout(
    browser, wheel_env, model_env, server, tmp_path, monkeypatch
):
    env = wheel_env | {"GOALPLAN_HOME": str(tmp_path / "home")}
    with JupyterServer(tmp_path, env | model_env, labextension=True) as first:
        lab = LabPage(browser, first, height=3000)
        saved, path = work_through(lab, server), lab.path
        lab.page.close()
    values, plots = results(saved)
    assert (values, len(plots)) == (VALUES, 1)
    requests = len(server.seen)

    with JupyterServer(tmp_path, env, labextension=True) as second:  # with no model set up
        lab = LabPage(browser, second, height=3000)
        lab.open_file(path.name)
        lab.command("notebook:run-all-cells")
        expect(lab.cell(7).locator(".jp-InputPrompt")).to_have_text("[8]:")
        again = lab.save()
        assert results(again) == (values, plots)
        assert [cell.source for cell in again.cells] == [cell.source for cell in saved.cells]
        shutil.copy(path, tmp_path / "mailed.ipynb")

        model = f"%config GoalPlan.base_url = {server.url!r}\n%config GoalPlan.model = 'scripted'"
        lab.set_source(1, f"{model}\n{DATA.replace('price', 'cost')}")
        lab.command("notebook:run-all-cells")
        expect(lab.output(4)).to_contain_text("KeyError: 'price'")
        assert len(server.seen) == requests
        server.script(code("df['cost'] *= 1.2\ntotal = df['cost'].sum()\ndf.plot();"), say("Ok."))
        lab.button(4, "Repair").click()
        allow(lab, 4, "total = df['cost']")
        expect(lab.output(4)).to_contain_text("Goal satisfied")
        wait_until(lambda: "price']" not in lab.sources()[4])
        assert lab.printed("total") == "360.0"
        lab.page.close()

    install_kernelspec(tmp_path)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    for command in (
        "papermill mailed.ipynb 1.ipynb",
        "nbstripout mailed.ipynb",
        "papermill mailed.ipynb 2.ipynb",
    ):
        subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, check=True)
    for name in ("1.ipynb", "2.ipynb"):
        assert results(nbformat.read(tmp_path / name, 4)) == (values, plots)


def test_the_fold_opens_and_nothing_overwrites_an_edit(lab, server):
    held = threading.Event()
    server.script(code("hidden = 1"), say("Done."), code("y = 1"), say("All done now.", hold=held))
    lab.open(LOAD, "%%goal --yes\nSet it\nassert hidden", "%%goal --yes\nSet y\nassert y")
    lab.run(0, 1)
    editor, keys = lab.cell(1).locator(".cm-content"), lab.page.keyboard
    fold = editor.get_by_role("button", name="Kept: 1 line of code")
    expect(fold).to_have_attribute("aria-expanded", "false")
    expect(editor).not_to_contain_text("hidden = 1")
    expect(lab.page.locator(".jp-mod-dirty.jp-Cell")).to_have_count(0)
    fold.click()
    expect(editor).to_contain_text("hidden = 1")
    fold.click()
    keys.type(" now")
    assert "# Set it now\n# goalplan: kept" in lab.sources()[1]
    expect(editor).not_to_contain_text("hidden = 1")
    keys.press("ControlOrMeta+End")
    expect(editor).to_contain_text("hidden = 1")

    lab.start(2)
    server.wait_for_requests(4)
    lab.set_source(2, edited := "%%goal --yes\nSet y to one\nassert y == 1")
    held.set()
    lab.wait_for(2)
    expect(lab.page.get_by_text("You edited a cell while it ran")).to_have_count(1)
    assert lab.sources()[2] == edited
    lab.run(2)
    assert lab.sources()[2].startswith("# goalplan: goal --yes\n# Set y to one\n")
    assert ("\ny = 1\n" in lab.sources()[2], len(server.agent_requests)) == (True, 4)


@pytest.mark.slow
def test_work_that_goes_on_after_a_cell_of_the_users_goes_below_it(lab, server):
    server.script(code("s = 'a'"), code("no"), code("s += 'c'"), say("Done."))
    lab.open(LOAD, "%%goal\nSpell\nassert s == 'abc'", "s += 'b'", "print(s)")
    lab.run(0)
    lab.start(1)
    allow(lab, 1, "s = 'a'")
    expect(lab.output(1).locator("pre", has_text="no")).to_be_visible()
    lab.button(1, "Deny").click()
    lab.wait_for(1)
    lab.run(2)
    lab.button(1, "Resume").click()
    allow(lab, 3, "s += 'c'")
    lab.wait_for(3)
    wait_until(lambda: "goalplan: continued" in lab.sources()[1])
    lab.command("notebook:run-all-cells")
    expect(lab.output(4)).to_have_text("abc")
    assert len(server.agent_requests) == 4


@pytest.mark.slow
def test_approve_on_a_changed_plan_replaces_the_kept_code(lab, server):
    server.script(say("1. Set x."), code("x = 1"), say("Done."), code("x = 2"), say("Done."))
    lab.open(LOAD, "%plan set x", "%go --yes")
    lab.run(0, 1, 2, 1)
    lab.button(1, "Edit").click()
    lab.output(1).locator("textarea").fill("1. Set x to 2.")
    lab.button(1, "Save").click()
    wait_until(lambda: lab.sources()[1].endswith("1. Set x to 2."))
    expect(lab.output(1).locator(".gp-card li")).to_have_text("Set x to 2.")
    lab.button(1, "Approve").click()
    allow(lab, 2, "x = 2")
    wait_until(lambda: "x = 2" in lab.sources()[2])
    expect(lab.output(2)).to_contain_text("x = 1")  # so that nothing is lost
    assert (len(lab.sources()), "x = 1" in lab.sources()[2]) == (3, False)


def keep_as_cells(lab, index):
    before = lab.sources()
    lab.cell(index).get_by_role("button", name="Keep as cells").click()
    wait_until(lambda: lab.sources() != before)


def running_kernels(lab):
    return lab.page.evaluate(
        """async () => {
            await jupyterapp.serviceManager.kernels.refreshRunning()
            return [...jupyterapp.serviceManager.kernels.running()].length
        }"""
    )


def test_keep_as_cells_equals_the_export_with_an_idle_a_busy_or_no_kernel(lab, tmp_path):
    notebook = nbformat.read(FIXTURE, 4)
    kept = [cell for cell in notebook.cells if "goalplan: kept" in cell.source]
    notebook.cells = kept[::-1]  # so that no heading is left out for the plan above it
    nbformat.write(notebook, lab.server.root / "fixture.ipynb")
    convert_file(lab.server.root / "fixture.ipynb", tmp_path / "plain.ipynb", overwrite=False)
    lab.open_file("fixture.ipynb")
    names, kernels = lab.printed("sorted(globals())"), running_kernels(lab)
    for index in reversed(range(2, len(kept))):
        keep_as_cells(lab, index)
    assert lab.printed("sorted(globals())") == names
    session = "jupyterapp.shell.currentWidget.sessionContext"
    lab.page.evaluate(
        f"void {session}.session.kernel.requestExecute({{code: 'import time; time.sleep(300)'}})"
    )
    keep_as_cells(lab, 1)
    lab.page.evaluate(f"{session}.shutdown()")
    keep_as_cells(lab, 0)
    expected = [cell.source for cell in nbformat.read(tmp_path / "plain.ipynb", 4).cells]
    assert lab.sources() == expected
    wait_until(lambda: running_kernels(lab) == kernels - 1)


def test_keep_as_cells_names_the_damage_and_leaves_the_cell(lab):
    lab.open(source := "%%go\n# goalplan: kept 3fa2c1\nx = 1\n# goalplan: check\nassert (")
    lab.cell(0).get_by_role("button", name="Keep as cells").click()
    expect(lab.page.get_by_text("damaged at line 4")).to_be_visible()
    assert lab.sources() == [source]


@pytest.mark.slow
def test_with_keeping_off_the_button_inserts_the_cells_below(lab, server):
    server.script(code("x = '\"<'"), say("Done."))
    lab.open(f"{LOAD}\n%config GoalPlan.keep = False", "%%goal --yes\nSet x\nassert x")
    lab.run(0, 1)
    keep_as_cells(lab, 1)
    assert lab.sources()[1:4] == ["%%goal --yes\nSet x\nassert x", "## Set x", "x = '\"<'"]


def test_the_server_says_what_a_renamed_notebook_is_called(lab):
    lab.open(f"x = 1\n{LOAD}", "pass")
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('renamed.ipynb')")
    lab.run(0)
    wait_until(
        lambda: "renamed" in lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.path")
    )
    # Not from a cell, whose id would give the notebook away.
    export = "get_ipython().run_line_magic('goalplan', 'export renamed.ipynb --force')"
    assert lab.printed(export) == "GoalPlanError"
    assert len(nbformat.read(lab.server.root / "renamed.ipynb", 4).cells) == 2

"""An open question can always be reached and answered."""

import pytest
from playwright.sync_api import expect
from support.replies import call, code, say

LOAD = "%load_ext goalplan_magics"
LONG = "\n".join(f"x = {n}" for n in range(40))


@pytest.mark.slow
def test_it_is_back_after_clearing_outputs_and_after_a_reload_with_nothing_saved(lab, server):
    server.script(code("x = 1"), code("x += 1"), say("Done."))
    lab.open("")
    lab.page.evaluate(
        """sources => jupyterapp.shell.currentWidget.model.sharedModel.insertCells(
            1, sources.map(source => ({cell_type: 'code', source})))""",
        [LOAD, "%ask count"],
    )
    lab.run(1)
    lab.start(2)
    expect(lab.button(2, "Allow")).to_be_visible()
    lab.command("notebook:clear-all-cell-outputs")
    lab.button(2, "Allow").click()
    expect(lab.output(2)).to_contain_text("x += 1")
    lab.reload()
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("Done.")
    assert lab.printed("x") == "2"


@pytest.mark.slow
def test_typing_survives_a_reload_and_the_card_works_by_keyboard(lab, server):
    server.script(say("1. Set x.\n2. Stop."), code("x = 1"), say("Step 1: done\nStep 2: done"))
    lab.open(LOAD, "%plan set x")
    lab.run(0, 1)
    keys = lab.page.keyboard
    lab.button(1, "Edit").click()
    lab.output(1).locator("textarea").press("End")
    keys.type(" Slowly.")
    lab.reload()
    lab.button(1, "Save").click()
    expect(lab.output(1).locator(".gp-ticked")).to_contain_text("Slowly.")

    lab.cell(1).locator(".jp-InputPrompt").click()
    keys.press("Alt+g")
    expect(lab.output(1).get_by_role("checkbox", name="Step 1")).to_be_focused()
    for key in ("Tab", "Tab", "Space"):
        keys.press(key)
    expect(lab.output(1).locator("details[open]")).to_contain_text("Changes from")
    for key in ("Tab", "Enter"):
        keys.press(key)
    lab.button(2, "Edit").click()
    lab.output(2).get_by_label("The code to run").fill("x = 5")
    keys.press("ControlOrMeta+Shift+Enter")
    lab.wait_for(2)
    assert lab.printed("x") == "5"


@pytest.mark.parametrize("width", [1280, pytest.param(520, marks=pytest.mark.slow)])
def test_it_is_in_sight_and_the_agent_reads_the_live_page(lab, server, width):
    server.script(call("read_notebook"), code(LONG), say("Done."))
    lab.open(LOAD, "%ask count", "saved = 1")
    lab.page.set_viewport_size({"width": width, "height": 800})
    lab.run(0)
    lab.set_source(2, "never_saved = 1")
    lab.start(1)
    lab.button(1, "Allow once").click()
    expect(lab.button(1, "Allow")).to_be_in_viewport()
    assert "never_saved" in server.seen[1].results[0]
    lab.button(1, "Allow").click()
    lab.wait_for(1)
    lab.page.set_viewport_size({"width": 1100, "height": 1400})

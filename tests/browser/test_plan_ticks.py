"""Ticks on a plan's card, in JupyterLab."""

import json

import pytest
from playwright.sync_api import expect
from support.replies import code, say

LOAD = "%load_ext goalplan_magics"
PLAN = """Assumptions:
1. `sales` is complete.
2. Prices are net.

Steps:
1. **Load** the sales.
   - Parse the dates.
2. Drop the outliers.
3. Plot the mean by month."""
EDITED = PLAN.replace("3. Plot", "4. Plot").replace("2. Drop", "2. Count the rows.\n3. Drop")
REVISED = """### Step 1 — Drop the outliers
### Step 2 — Load the sales
Parse the dates.
### Step 3 — Plot the median by month"""


@pytest.mark.slow
def test_an_untick_stays_on_its_step_through_an_edit_and_a_revision(lab, server):
    server.script(say(PLAN), say(REVISED), say(REVISED.replace("Drop the outliers", "Trim it")))
    server.script(code("x = 1"), say("Done."))
    lab.open(LOAD, "%plan summarise sales for Q3", "%plan use the median", "%plan be gentler")
    lab.run(0, 1)

    def tick(cell, number):
        return lab.output(cell).locator(".gp-ticked").get_by_role("checkbox", name=f"Step {number}")

    def assert_unticked(cell, number, words):
        struck = lab.output(cell).locator(".gp-skipped:visible")
        expect(struck).to_have_text(words)
        expect(tick(cell, number)).not_to_be_checked()
        expect(
            lab.output(cell).locator(".gp-ticked").get_by_role("checkbox", checked=False)
        ).to_have_count(1)
        box, step = tick(cell, number).bounding_box(), struck.bounding_box()
        assert step["y"] <= box["y"] + box["height"] / 2 <= step["y"] + step["height"]

    tick(1, 2).uncheck()
    assert_unticked(1, 2, "Drop the outliers.")
    expect(lab.output(1).locator(".gp-card:visible")).to_have_count(1)
    lab.button(1, "Edit").click()
    lab.output(1).locator("textarea").fill(EDITED)
    lab.button(1, "Save").click()
    assert_unticked(1, 3, "Drop the outliers.")
    lab.run(2)
    assert_unticked(2, 1, "Drop the outliers")

    lab.run(3)
    expect(lab.output(3).locator(".gp-bar:visible")).to_contain_text("You had unticked: Drop the")
    expect(lab.button(3, "Approve")).to_be_disabled()
    tick(3, 1).uncheck()
    assert_unticked(3, 1, "Trim it")
    saved = lab.save()
    lab.button(3, "Confirm ticks").click()
    lab.button(3, "Approve").click()
    lab.button(3, "Allow").click()
    expect(lab.output(3)).to_contain_text("Done.")
    sent = server.seen[3].last
    assert "summarise sales for Q3\nRevised: use the median\nRevised: be gentler" in sent
    assert sent.endswith("Do not carry them out:\n1. Trim it")

    # With no kernel that knows its widgets, the plain card is back.
    lab.close_notebooks()
    (lab.server.root / "pending.ipynb").write_text(json.dumps(saved))
    lab.open_file("pending.ipynb")
    expect(lab.output(3).locator(".gp-skipped:visible")).to_have_text("Trim it")


def test_go_runs_what_was_typed_in_the_open_editor(lab, server):
    server.script(say("1. Old."), code("x = 1"), say("Done."))
    lab.open(LOAD, "%plan go", "%go --yes")
    lab.run(0, 1)
    lab.button(1, "Edit").click()
    lab.output(1).locator("textarea").fill("1. New.")
    lab.cell(2).locator(".cm-content").click()
    lab.page.keyboard.press("Control+Enter")
    expect(lab.output(2)).to_contain_text("Done.")
    assert "Approved plan:\n1. New." in server.seen[1].last

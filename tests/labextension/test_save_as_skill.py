"""Save as skill on a kept cell, in a new kernel."""

import shutil

import pytest
from playwright.sync_api import expect
from support.replies import code, say

LOAD = "%load_ext goalplan_magics"


@pytest.mark.slow
def test_a_kept_goal_is_saved_by_its_button_and_told_to_the_model(lab, server, request):
    folder = lab.server.root / ".agents"
    request.addfinalizer(lambda: shutil.rmtree(folder, ignore_errors=True))
    server.script(code("n = 1 + 2"), say("3."), say("Yes."))
    lab.open(LOAD, "%%goal --yes\nCount the cafés\nassert n == 3")
    lab.run(0, 1)
    expect(lab.button(1, "Save as skill")).to_have_count(1)
    kept = lab.sources()[1]
    lab.close_notebooks()
    lab.open(LOAD, kept, "%ask is there a skill?")
    lab.run(0, 1)
    lab.button(1, "Save as skill").press("Enter")
    name = lab.page.locator(".jp-Dialog input[type=text]")
    expect(name).to_have_value("count-the-cafes")
    name.fill("cafes")
    name.press("Enter")
    expect(lab.output(2)).to_contain_text("Saved as")
    assert "n = 1 + 2" in (folder / "skills" / "cafes" / "SKILL.md").read_text(encoding="utf-8")
    lab.run(3)
    assert 'Skill "cafes"' in server.seen[-1].last

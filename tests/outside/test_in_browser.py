"""Claude Code behind the magics, in JupyterLab."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright
from support.agent_jobs import GOAL
from support.agents import environment
from support.lab import JupyterServer, LabPage, launch_chromium
from support.replies import code, say, verdict

pytestmark = pytest.mark.slow

SET_UP = '%load_ext goalplan_magics\n%config GoalPlan.agent = "claude"\nprices = [5, 6, 10]'


@pytest.fixture
def lab(provider, tmp_path):
    env = environment("claude", tmp_path / "user", provider) | {"GOALPLAN_AGENT": ""}
    with sync_playwright() as playwright, JupyterServer(tmp_path, env, labextension=True) as server:
        yield (page := LabPage(launch_chromium(playwright), server))
        page.finish()


def test_a_plan_a_goal_undo_a_reload_and_a_rerun(lab, provider):
    def photograph(name):
        if folder := os.environ.get("SCREENSHOTS"):
            lab.page.screenshot(path=f"{folder}/{name}.png")

    lab.open(SET_UP, "%plan find the top price", GOAL)
    provider.script(code("ran = True"), say("1. Take the highest of `prices`."))
    lab.run(0, 1)
    assert lab.printed("'ran' in globals()") == "False"
    provider.script(
        code("top = max(prices)", text="I will take the max.", step=1), say("It is 10.")
    )
    lab.output(1).get_by_role("button", name="Approve").first.click()
    allow = lab.page.get_by_role("button", name="Allow", exact=True)
    expect(allow).to_be_visible()
    photograph("allow")
    allow.click()
    expect(lab.page.get_by_text("It is 10.").last).to_be_visible()
    assert lab.printed("top") == "10"

    provider.script(code("total = prices[0]"), say("Done."), code("total = sum(prices)"))
    provider.script(say("It is 21."), judge=[verdict(True, shown={"0": ["total = sum(prices)"]})])
    goal = lab.sources().index(GOAL)
    lab.run(goal)
    expect(lab.output(goal)).to_contain_text("Goal satisfied")
    photograph("goal")
    lab.button(goal, "Undo").click()
    assert lab.printed("'total' in globals()") == "False"

    provider.script(code("total = sum(prices)"), say("It is 21."))
    provider.script(judge=[verdict(True, shown={"0": ["total = sum(prices)"]})])
    lab.run(goal)
    requests = len(provider.seen)
    lab.save()
    lab.reload()
    lab.use_theme("Dark")
    photograph("dark")
    assert lab.printed("globals().pop('total')") == "21"
    lab.start(goal)
    assert (lab.printed("total"), len(provider.seen)) == ("21", requests)

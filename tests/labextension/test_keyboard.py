"""A plan, a goal and a repair by keyboard alone. `SCREENSHOTS=FOLDER` keeps the pictures."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.replies import code, say
from support.server import wait_until

SET_UP = "%load_ext goalplan_magics\nprices = [5, 6, 10]"
PLAN = "1. Total the prices.\n2. Find their mean."
GOAL = "%%goal\nFind the dearest\nassert top == 10"
FOCUSED = """() => {
    const node = document.activeElement
    return node.labels?.[0]?.textContent || node.placeholder || node.textContent
}"""
LOOKS = [
    ("Light", 1100),
    *(pytest.param(*look, marks=pytest.mark.slow) for look in [("Dark", 1100), ("Light", 520)]),
    pytest.param("Dark", 520, marks=pytest.mark.slow),
]


class Typist:
    def __init__(self, lab, folder, look):
        self.lab, self.keys, self._folder, self._look = lab, lab.page.keyboard, folder, look

    def press(self, *keys):
        for key in keys:
            self.keys.press(key)

    def run_new_cell(self, index, source):
        """Type into the empty cell that Shift+Enter has just made."""
        expect(self.lab.cell(index).locator(".cm-content")).to_be_focused()
        self.keys.insert_text(source)
        self.press("Shift+Enter")

    def tab_to(self, name):
        for _ in range(12):
            if self.lab.page.evaluate(FOCUSED).strip() == name:
                return
            self.press("Tab")
        pytest.fail(f"Tab does not reach {name}")

    def go_to(self, index, name):
        output = self.lab.output(index)
        expect(self.lab.button(index, name).or_(output.get_by_placeholder(name))).to_be_visible()
        self.press("Alt+g")
        expect(output.locator(":focus")).to_be_in_viewport()
        self.tab_to(name)

    def use(self, index, name):
        self.go_to(index, name)
        self.press("Enter")

    def allow(self, index, piece):
        expect(self.lab.output(index).locator("pre", has_text=piece).last).to_be_visible()
        self.use(index, "Allow")

    def shoot(self, name):
        self.lab.page.screenshot(path=self._folder / f"{self._look}-{name}.png")


@pytest.fixture
def typist(lab, theme, width, tmp_path):
    size = lab.page.viewport_size
    lab.page.set_viewport_size({"width": width, "height": 800})
    lab.use_theme(theme)
    yield Typist(lab, Path(os.environ.get("SCREENSHOTS", tmp_path)), f"{theme.lower()}-{width}")
    lab.use_theme("Light")
    lab.page.set_viewport_size(size)


@pytest.mark.parametrize(("theme", "width"), LOOKS)
def test_a_plan_a_goal_and_a_repair(lab, server, typist):
    lab.open(SET_UP)
    lab.errors.clear()
    expect(lab.cell(0)).to_be_focused()
    typist.press("Shift+Enter")
    plan_deny_and_go_on(lab, server, typist)
    meet_a_goal(lab, server, typist)
    repair_it(lab, server, typist)
    assert lab.errors == []


def plan_deny_and_go_on(lab, server, typist):
    server.script(say(PLAN), code("total = sum(prices)", step=1), code("mean = 0", step=2))
    typist.run_new_cell(1, "%plan sum up the prices")
    typist.use(1, "Edit")
    expect(lab.output(1).get_by_label("The plan")).to_be_focused()
    typist.press("ControlOrMeta+End")
    typist.keys.insert_text(" Round it.")
    typist.shoot("1-edit")
    typist.press("Tab", "Enter")
    expect(lab.output(1).locator(".gp-ticked")).to_contain_text("Round it.")
    typist.go_to(1, "Approve")
    typist.shoot("2-plan")
    typist.press("Enter")

    typist.allow(2, "total = sum")
    expect(lab.output(2)).to_contain_text("mean = 0")
    expect(lab.cell(2)).to_be_focused()  # and not the next Allow, which a second Enter would press
    typist.go_to(2, "Deny")
    for name in ("Agent waiting for you", "Stop"):
        expect(lab.page.locator(".gp-status").get_by_text(name)).to_be_in_viewport(ratio=1)
    typist.shoot("3-question")
    typist.press("Enter")
    stopped = lab.output(2).get_by_text("The plan is still pending")
    expect(stopped).to_be_visible()

    server.script(code("mean = round(total / 3)", step=2), say("The mean is 7."))
    typist.go_to(2, "Say why, or what to do instead")
    typist.keys.insert_text("work it out")
    typist.shoot("4-denied")
    typist.press("Enter")
    typist.allow(2, "round(total")
    typist.go_to(2, "Undo")
    expect(stopped).to_be_hidden()
    typist.shoot("5-done")


def meet_a_goal(lab, server, typist):
    server.script(code("top = max(prices)"), say("It is 10."))
    typist.press("Escape", "ArrowDown", "Enter")
    typist.run_new_cell(3, GOAL)
    typist.allow(3, "max(prices)")
    typist.go_to(3, "Undo")
    typist.shoot("6-goal")

    typist.press("Escape")
    expect(lab.cell(3)).to_be_focused()
    typist.tab_to("Ask again")  # in the cell's editor, which must let Tab go on
    typist.tab_to("Undo")


def repair_it(lab, server, typist):
    typist.press("Escape", "ArrowDown", "Enter")
    typist.run_new_cell(4, "costs = prices\ndel prices, top")
    lab.wait_for(4)
    expect(lab.cell(5).locator(".cm-content")).to_be_focused()
    typist.press("Escape", "ArrowUp", "ArrowUp", "ControlOrMeta+Enter")
    traceback = lab.output(3).get_by_text("Traceback")
    expect(traceback).to_be_visible()

    server.script(code("top = max(costs)"), say("It is 10."))
    typist.go_to(3, "Repair")
    typist.shoot("7-broken")
    typist.press("Enter")
    typist.allow(3, "max(costs)")
    typist.go_to(3, "Undo")
    typist.shoot("8-repaired")
    wait_until(lambda: "max(costs)" in lab.sources()[3])
    expect(traceback).to_be_hidden()
    expect(lab.output(3).locator(".gp-head .gp-chip:visible")).to_have_count(1)
    expect(lab.output(3)).not_to_contain_text("click Repair")

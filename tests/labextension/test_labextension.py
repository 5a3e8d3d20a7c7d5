import re
import threading

import nbformat
import pytest
from playwright.sync_api import expect
from support.replies import code, say, verdict
from support.server import ScriptedServer, wait_until

LOAD = "%load_ext goalplan_magics"
PLAN = """\
1. Total them, from $5 to $10 <img src=x> ![](x.png).
2. Plot them.

Done when:
```python
assert total == 6
```"""
PLOT = """\
# step 2
import matplotlib.pyplot as plt
from IPython.display import HTML
plt.plot(prices)
HTML('<b>bold</b><script>window.scripts = (window.scripts ?? 0) + 1</script>')"""


def first_lines(lab):
    return [source.partition("\n")[0] for source in lab.sources()]


def status(lab):
    return lab.page.locator(".gp-status")


def restart(lab):
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    lab.wait_for_kernel()


def from_palette(lab, label):
    lab.command("apputils:activate-command-palette")
    lab.page.locator(".lm-CommandPalette-input").fill(label)
    lab.page.locator(".lm-CommandPalette-item", has_text=label).click()


def busy_until(path):
    return f"import os, time\nwhile not os.path.exists({str(path)!r}): time.sleep(0.02)"


@pytest.fixture
def own_server():
    with ScriptedServer() as running:
        yield running


def test_approve_keep_delete_the_magics_and_run_all_with_no_model(
    lab, server, own_server, installed
):
    tries = ["# step 1\nsum(price)", "runs.append(1); total = sum(prices); print(total)", PLOT]
    pieces = (code(source, step=step) for source, step in zip(tries, (1, 1, 2), strict=True))
    judged = verdict(True, shown={"0": "total = sum(prices)"})
    own_server.script(say(PLAN), *pieces, say("Done."), judge=[judged])
    own = "prices, runs = [1, 2, 3], []"
    lab.open(own, f"{LOAD}\n%config GoalPlan.base_url = {own_server.url!r}", "%plan add them up")
    lab.run(0, 1, 2)
    assert str(installed) in lab.printed("__import__('goalplan_magics').__file__")
    expect(status(lab)).to_contain_text("Plan pending")

    lab.button(2, "Approve").click()
    expect(lab.button(3, "Allow")).to_be_visible()
    lab.page.keyboard.press("ControlOrMeta+Shift+Enter")
    expect(lab.output(3)).to_contain_text("runs.append(1)")
    lab.button(3, "Allow all").click()
    lab.wait_for(3)
    before = lab.sources()
    assert first_lines(lab)[3:] == ["# goalplan: go"]
    expect(status(lab)).to_have_text(re.compile(r"Goal satisfied, turn 1/10 · \d+% cached"))

    lab.button(3, "Keep as cells").click()
    wait_until(lambda: lab.sources() != before)
    kept = lab.sources()
    expect(lab.cell(3)).to_be_focused()
    expect(lab.output(7).locator("b")).to_have_text("bold")
    assert lab.page.evaluate("window.scripts") == 1  # when it ran, and not as a kept output
    lab.page.keyboard.press("z")
    assert lab.sources() == before
    lab.button(3, "Keep as cells").click()
    wait_until(lambda: lab.sources() == kept)

    expect(lab.cell(4).locator(".jp-RenderedMarkdown")).to_contain_text(
        "from $5 to $10 <img src=x> ![](x.png)."
    )
    expect(lab.cell(4).locator("img, mjx-container")).to_have_count(0)
    assert lab.printed("runs") == "[1]"
    cells = lab.save().cells[3:]
    assert [cell.source[:11] for cell in cells] == [
        *("## add them", "### Step 1.", "runs.append", "### Step 2.", "# step 2\nim"),
        *("### Checks:", "assert tota", "*The model'"),
    ]
    assert cells[2].outputs[0].text == "6\n"
    assert any("image/png" in output.data for output in cells[4].outputs)
    assert lab.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(7).trusted") is False

    own_server.turn_off()
    lab.page.evaluate("jupyterapp.shell.currentWidget.model.sharedModel.deleteCellRange(1, 3)")
    lab.command("notebook:restart-run-all")
    lab.page.get_by_role("dialog").get_by_role("button", name="Confirm").click()
    expect(lab.cell(7).locator(".jp-InputPrompt")).to_have_text("[4]:")
    outputs = [output for cell in lab.save().cells for output in cell.get("outputs", [])]
    assert "error" not in [output.output_type for output in outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert lab.printed("total, 'goalplan_magics' in __import__('sys').modules") == "6 False"
    assert own_server.problems == server.seen == []


def test_approve_runs_only_the_plan_that_was_seen_and_only_once(lab, server, tmp_path):
    gates = [tmp_path / "first", tmp_path / "second"]
    server.script(say("1. x = 1"), say("1. x = 2"), code("x = 2"), say("Done."))
    lab.open(LOAD, *map(busy_until, gates), "%plan one", "%plan two", "%go --yes")
    lab.run(0, 3)
    lab.queue(1, 4)  # the second is about to replace the plan
    lab.button(3, "Approve").click()
    gates[0].touch()
    expect(lab.output(4)).to_contain_text("has since been replaced")
    expect(lab.output(3)).to_contain_text("Replaced by a later plan")
    assert len(server.seen) == 2

    lab.queue(2)
    lab.button(5, "Approve").click()
    lab.button(5, "Approve").click()
    gates[1].touch()
    expect(lab.output(6)).to_contain_text("Approve asks before each piece of code")
    lab.button(6, "Allow").click()
    lab.wait_for(6)
    assert [line.removeprefix("# goalplan: ") for line in first_lines(lab)[3:]] == [
        "plan one",
        "%go",
        "plan two",
        "go --yes",
    ]
    assert (lab.printed("x"), len(server.seen)) == ("2", 4)

    lab.button(6, "Undo").click()
    expect(lab.output(6)).to_contain_text("Undone. Removed: x.")
    expect(lab.button(6, "Keep as cells")).to_have_count(0)
    wait_until(lambda: "x = 2" not in lab.sources()[6])


@pytest.mark.slow
def test_palette_commands_stop_and_keeping_a_run_in_two_parts(lab, server):
    nap = "print('asleep'); __import__('time').sleep(300)"
    server.script(say("1. Work."), code("a = 1"), code(nap), code(nap), code("b = 2"), say("Done."))
    lab.open("%go --skip 1")
    from_palette(lab, "Plan a Task")
    expect(lab.cell(2).locator(".cm-content")).to_be_focused()
    lab.page.keyboard.type("work")
    lab.page.keyboard.press("ControlOrMeta+Enter")
    expect(status(lab)).to_contain_text("Plan pending")
    expect(lab.button(2, "Approve")).to_be_visible()

    from_palette(lab, "Go: Run the Pending Plan")
    for stop in (lambda: from_palette(lab, "Stop the Agent"), lab.button(3, "Stop").click):
        lab.button(3, "Allow all").click()
        expect(lab.output(3).locator(".jp-RenderedText")).to_contain_text("asleep")
        expect(status(lab)).to_contain_text("Plan running")
        stop()
        expect(lab.output(3)).to_contain_text("The plan is still pending")
        lab.wait_for(3)
        lab.button(2, "Continue").click()
    lab.button(3, "Allow").click()
    lab.button(3, "Keep as cells").click()
    wait_until(lambda: len(lab.sources()) > 4)
    code_cells = [source for source in lab.sources()[3:] if "stopped part-way" not in source]
    answer = "*The model's answer, written for the earlier run:*\n\nDone."
    assert code_cells == ["## work", "a = 1", *["print('asleep')"] * 2, "b = 2", answer]


@pytest.mark.slow
def test_two_notebooks_a_reload_and_a_restart(lab, server):
    held = threading.Event()
    server.script(say("1. Set x."), code("y = 1"), say("One."), code("y = 2", hold=held))
    server.script(say("Two."), code("x = 1"), say("Done."), say("1. Set z."))
    lab.open(LOAD, "%plan set x", "%plan set z")
    lab.run(0, 1)
    first = lab.save() and lab.path.name
    lab.open(LOAD, "%%goal --yes --turns 4\nSet y\nassert y == 2")
    expect(status(lab)).to_be_hidden()
    lab.run(0)
    lab.start(1)
    expect(status(lab)).to_contain_text("Goal active, turn 2/4")
    wait_until(lambda: len(server.seen) == 4)
    expect(status(lab)).to_contain_text(f"{len(server.seen[3].last.encode())} / 1,200 bytes")
    held.set()
    lab.wait_for(1)
    lab.save()
    lab.open_file(first)
    expect(status(lab)).to_have_text(re.compile(r"^Plan pending · \d+% cached$"))

    lab.page.reload()
    lab.wait_for_app()
    lab.open_file(first)
    expect(status(lab)).to_contain_text("Plan pending")
    lab.button(1, "Approve").click()
    lab.button(2, "Allow").click()
    lab.button(2, "Keep as cells").click()
    wait_until(lambda: "x = 1" in lab.sources())
    expect(lab.cell(2)).to_have_class(re.compile("jp-mod-selected"))
    lab.run(5)
    expect(lab.button(5, "Approve")).to_be_visible()

    restart(lab)
    expect(status(lab)).to_be_hidden()
    expect(lab.notebook().locator(".gp-button:visible")).to_have_count(0)
    # They are hidden at once, and leave the notebook when the new kernel has listed its comms.
    lab.page.wait_for_function(
        "!jupyterapp.shell.currentWidget.model.toString().includes('widget-view')"
    )
    assert "widget-view" not in nbformat.writes(lab.save())

    # The plan is restored, but no cell offers it. Go shows it, and runs nothing.
    lab.run(0)
    expect(status(lab)).to_contain_text("Plan pending")
    lab.command("goalplan:go")
    expect(lab.button(1, "Approve")).to_be_visible()
    assert (lab.sources()[1], len(server.agent_requests)) == ("%plan", 8)
    server.script(code("z = 1"), say("Done."))
    lab.button(1, "Approve").click()
    lab.button(2, "Allow").click()
    lab.wait_for(2)
    assert lab.printed("z") == "1"


@pytest.mark.slow
def test_approve_and_keep_in_notebook_7(browser, jupyter, server):
    server.script(say("1. Set x."), code("x = 6 * 7; print(x)"), say("Done."))
    cells = [nbformat.v4.new_code_cell(f"{LOAD}\n%plan set x")]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata=metadata), jupyter.root / "seven.ipynb"
    )
    with browser.new_page(viewport={"width": 1100, "height": 1400}) as page:
        page.set_default_timeout(60_000)
        page.goto(f"{jupyter.url}/notebooks/seven.ipynb?token={jupyter.token}")
        page.wait_for_function(  # the kernel can be idle before the shortcuts have been loaded
            """() => {
                const panel = window.jupyterapp?.shell.currentWidget
                return panel?.isRevealed
                    && panel.sessionContext.session?.kernel?.status === 'idle'
                    && jupyterapp.commands.keyBindings.some(k => k.command === 'notebook:run-cell')
            }"""
        )
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("ControlOrMeta+Enter")
        for name in ("Approve", "Allow", "Keep as cells"):
            page.locator(".jp-OutputArea").get_by_role("button", name=name, exact=True).click()
        cells = page.locator(".jp-Cell")
        expect(cells.nth(2).locator(".cm-content")).to_have_text("x = 6 * 7; print(x)")
        expect(cells.nth(2).locator(".jp-OutputArea-output")).to_have_text("42")


@pytest.mark.slow
def test_stop_after_a_reload_has_lost_the_question(lab, server):
    server.script(code("x = 1"))
    lab.open(LOAD, "%%goal\nSet x\nassert x == 1")
    lab.run(0)
    lab.start(1)
    expect(lab.button(1, "Allow")).to_be_visible()
    lab.save()
    lab.page.reload()
    lab.wait_for_app()
    lab.page.wait_for_function("jupyterapp.commands.isEnabled('goalplan:stop')")
    # A notebook that is still opening takes the focus, which closes the palette.
    lab.page.evaluate("jupyterapp.shell.currentWidget.revealed")
    expect(lab.page.locator(".jp-Notebook .jp-Cell:focus-within")).to_have_count(1)
    from_palette(lab, "Stop the Agent")
    expect(status(lab)).to_contain_text("Goal paused")
    expect(lab.output(1)).not_to_contain_text("Error displaying widget")
    assert lab.printed("x") == "NameError"


def test_the_shortcut_works_after_a_clicked_button_has_taken_the_focus_with_it(lab, server):
    server.script(code("x = 1"), code("x += 1"), say("Done."))
    lab.open(LOAD, "%%goal\nSet x\nassert x == 2")
    lab.run(0)
    lab.start(1)
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("x += 1")
    expect(lab.button(1, "Allow")).to_be_visible()
    lab.page.keyboard.press("ControlOrMeta+Shift+Enter")
    expect(status(lab)).to_contain_text("Goal satisfied")


@pytest.mark.slow
def test_the_shortcut_first_scrolls_to_a_question_that_is_out_of_sight(lab, server):
    server.script(code("x = 1"), say("Done."))
    lab.open(LOAD, "%%goal\nSet x\nassert x == 1", *["pass\n" * 20] * 12)
    lab.run(0)
    lab.start(1)
    expect(lab.button(1, "Allow")).to_be_visible()
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(13)")
    expect(lab.page.locator("button.gp-allow")).not_to_be_in_viewport()
    lab.page.keyboard.press("ControlOrMeta+Shift+Enter")
    expect(lab.page.locator("button.gp-allow")).to_be_in_viewport()
    assert len(server.seen) == 1
    lab.page.keyboard.press("ControlOrMeta+Shift+Enter")
    expect(status(lab)).to_contain_text("Goal satisfied")

"""Without the labextension a reloaded page gets no output, so its buttons must run nothing."""

import threading

import pytest
from playwright.sync_api import expect
from support.replies import code, say
from support.server import wait_until

LOAD = "%load_ext goalplan_magics"
REFUSAL = "so nothing ran"

pytestmark = pytest.mark.slow


def reload(lab):
    lab.save()
    lab.reload()


def test_a_reload_while_a_plan_streams_is_pending_or_is_edited(lab, server):
    held = threading.Event()
    server.script(say("1. Make the first.\n2. Then the last one.", hold=held, chunk=4))
    lab.open(LOAD, "%plan count", "%plan", "%plan")
    lab.run(0)
    lab.start(1)
    expect(lab.output(1)).to_contain_text("first")
    reload(lab)
    held.set()
    lab.run(2)
    expect(lab.output(1)).not_to_contain_text("widget", use_inner_text=True)
    lab.button(2, "Edit").click()
    lab.output(2).get_by_label("The plan").fill("1. Only this.")
    lab.page.keyboard.press("Tab")
    expect(lab.output(2).locator(".gp-controls li")).to_have_text(["Only this."])
    reload(lab)
    lab.button(2, "Save").click()
    expect(lab.output(2)).to_contain_text(REFUSAL)

    lab.run(3)
    expect(lab.output(3).locator(".gp-card li:visible")).to_have_text(["Only this."])
    reload(lab)
    lab.button(3, "Approve").click()
    expect(lab.output(3)).to_contain_text(REFUSAL)
    assert len(server.seen) == 1

    server.script(code("x = 1"), say("Done."))
    lab.run(3)
    lab.button(3, "Approve").click()
    lab.button(3, "Allow").click()
    expect(lab.output(3)).to_contain_text("Done.")
    assert "1. Only this." in server.seen[1].last


def test_a_reload_during_code_a_question_and_a_pause(lab, server, kernel_name, tmp_path):
    gate = tmp_path / "gate"
    nap = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    server.script(code("x = 'unseen'"))
    lab.open(LOAD, "%%goal\nSet x\nassert x == 1", "%goal", "%goal resume", kernel=kernel_name)
    lab.run(0)
    lab.start(1)
    expect(lab.button(1, "Allow")).to_be_visible()
    reload(lab)
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text(REFUSAL)
    assert lab.printed("x") == "NameError"

    lab.run(2)
    reload(lab)
    lab.button(2, "Resume").click()
    expect(lab.output(2)).to_contain_text(REFUSAL)

    server.script(code(f"print('napping', 1, flush=True)\n{nap}"))
    lab.start(3)
    lab.button(3, "Allow").click()
    expect(lab.output(3)).to_contain_text("napping 1")
    reload(lab)
    lab.command("notebook:interrupt-kernel")
    status = "__import__('goalplan_magics').current_goal().status"
    wait_until(lambda: lab.printed(status) == "paused")
    expect(lab.output(3).locator(".gp-head .gp-chip")).to_have_text(
        "unfinished", use_inner_text=True
    )

    server.script(code("x = 1"), say("Done."))
    lab.start(3)
    lab.button(3, "Allow").click()
    expect(lab.output(3)).to_contain_text("Goal satisfied")


def test_a_button_in_a_pasted_cell_rewrites_no_cell(lab, server):
    server.script(code("x = n\nx += 1"), say("It is 2."), code("x = n + 1"))
    lab.open(LOAD, "n = 1", "%ask --yes what is n plus 1?", "n = 2")
    lab.run(0, 1, 2)
    kept = lab.sources()[2]
    lab.edit(2, "duplicate-below")
    lab.button(3, "Tidy").click()
    lab.button(2, "Allow").click()  # nothing tells the kernel which of the two was clicked
    expect(lab.output(2)).to_contain_text("Tidied")
    assert lab.sources()[2:4] == [kept, kept]

    lab.run(4, 3)
    expect(lab.button(3, "Refresh")).to_be_visible()
    lab.edit(3, "cut-cell", "paste-cell-below")
    lab.button(4, "Refresh").click()
    expect(lab.output(4)).to_contain_text(REFUSAL)
    assert len(server.seen) == 3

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
    expect(lab.output(1).locator(".gp-chip:visible")).to_have_text("unfinished")
    lab.button(2, "Edit").click()
    lab.output(2).get_by_label("The plan").fill("1. Only this.")
    lab.page.keyboard.press("Tab")
    expect(lab.output(2).locator(".gp-controls li")).to_have_text("Only this.")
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

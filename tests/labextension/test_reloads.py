"""A page that is reloaded, or a second tab, goes on where the first one was."""

import threading

import pytest
from playwright.sync_api import expect
from support.lab import LabPage
from support.replies import code, say, verdict
from support.server import wait_until

LOAD = "%load_ext goalplan_magics"


def waiting_for(gate):
    return (
        "import os, time\nprint('before', 'the gate', flush=True)\n"
        f"while not os.path.exists({str(gate)!r}): time.sleep(0.02)\nprint('after', 'the gate')"
    )


@pytest.mark.slow
def test_a_reload_during_a_question_and_while_paused(lab, server):
    server.script(code("x = 1; print('first', x)"), code("x = 2"))
    lab.open(LOAD, "%%goal\nSet x\nassert x == 3")
    lab.run(0)
    lab.start(1)
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("x = 2")
    lab.reload()  # unsaved, so all that comes back is the kernel's doing
    expect(lab.output(1)).to_contain_text("first 1")
    expect(lab.page.locator(".gp-status")).to_contain_text("waiting for you")
    lab.button(1, "Deny").click()
    expect(lab.output(1).locator(".gp-head .gp-chip")).to_have_text("paused")

    lab.save()
    lab.reload()
    server.script(code("x = 3; y = 1"), say("Done."))
    lab.output(1).get_by_label("Add a criterion, or an assert").fill("assert y == 1")
    lab.button(1, "Resume").click()
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator(".gp-head .gp-chip")).to_have_text("satisfied")
    expect(lab.output(1).locator(".gp-card")).to_contain_text("assert y == 1")
    expect(lab.output(1).get_by_text("first 1", exact=True)).to_have_count(1)
    wait_until(lambda: "x = 3" in lab.sources()[1])


@pytest.mark.slow
@pytest.mark.parametrize("saves", [True, False], ids=["saved", "unsaved"])
def test_a_reload_at_each_phase_of_a_plan(lab, server, tmp_path, saves):
    def reload():
        if saves:
            lab.save()
        lab.reload()

    held, steps = threading.Event(), lambda: lab.output(1).locator(".gp-card li:visible")
    server.script(say("1. Make the first.\n2. Then the last one.", hold=held, chunk=4))
    lab.open(LOAD, "%plan count")
    lab.run(0)
    lab.start(1)
    expect(steps().first).to_contain_text("first")
    reload()  # streaming
    expect(steps().first).to_contain_text("first")
    held.set()
    expect(steps()).to_have_text(["Make the first.", "Then the last one."])
    lab.wait_for(1)

    reload()  # pending
    lab.button(1, "Edit").click()
    lab.output(1).get_by_label("The plan").fill("1. Only this.")
    lab.page.keyboard.press("Tab")
    expect(lab.output(1).locator(".gp-controls li")).to_have_text(["Only this."])
    reload()  # editing
    expect(lab.output(1).get_by_label("The plan")).to_have_value("1. Only this.")
    lab.button(1, "Save").click()
    expect(steps()).to_have_text(["Only this."])

    server.script(code(waiting_for(tmp_path / "gate")), code("x = 1"), say("Step 1: done"))
    lab.button(1, "Approve").click()
    expect(lab.button(2, "Allow")).to_be_visible()
    assert "1. Only this." in server.seen[1].last
    reload()  # a question
    lab.button(2, "Allow").click()
    expect(lab.output(2)).to_contain_text("before the gate")
    reload()  # running code
    expect(lab.button(2, "Stop")).to_be_visible()
    (tmp_path / "gate").touch()
    expect(lab.output(2)).to_contain_text("x = 1")
    lab.button(2, "Deny").click()
    expect(lab.output(2)).to_contain_text("The plan is still pending")

    reload()  # paused
    lab.output(2).get_by_label("Say why, or what to do instead").fill("leave x alone")
    lab.button(2, "Send").click()
    expect(lab.output(1).locator(".gp-head .gp-chip:visible")).to_have_text("ran")
    expect(lab.button(2, "Undo")).to_have_count(1)
    for printed in ("before the gate", "after the gate"):
        assert lab.output(2).inner_text().count(printed) == 1
    wait_until(lambda: [source[10:14] for source in lab.sources()[1:]] == [": pl", ": go"])
    assert "Only this." in lab.sources()[1]
    server.assert_append_only()


@pytest.mark.slow
def test_a_second_tab_follows_and_either_can_answer_once(browser, jupyter, lab, server):
    server.script(code("runs.append(1)"), code("runs.append(2)"), say("Done."))
    server.script(judge=[verdict(True)])
    lab.open(f"{LOAD}\nruns = []", "%%goal\nCount\n- twice")
    lab.run(0)
    second = LabPage(browser, jupyter)
    second.open_file(lab.path.name)
    lab.start(1)
    second.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("runs.append(2)")
    lab.button(1, "Allow").click()
    for tab in (lab, second):
        expect(tab.output(1).locator(".gp-head .gp-chip")).to_have_text("satisfied")
        expect(tab.button(1, "Allow")).to_have_count(0)
    assert lab.printed("runs") == "[1, 2]"
    second.page.close()

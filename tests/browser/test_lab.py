"""A user in JupyterLab. Each test is one sitting, as opening a notebook is the slow part."""

import json
import threading
import uuid

import ipykernel
from playwright.sync_api import expect
from support.replies import Reply, code, say, verdict

LOAD = "%load_ext goalplan_magics"
PENDING = "(lambda gp: gp.get_pending_plan(gp.current_scope()))(__import__('goalplan_magics'))"
SLEEP = "import time; print('asleep', flush=True); time.sleep(600)"


def test_the_plan_streams_then_approve_allow_stop_and_a_double_click(lab, server, kernel_name):
    release, gate = threading.Event(), lab.server.root / f"{uuid.uuid4()}.gate"
    busy = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    server.script(
        say("1. Make the **first** number.\n2. Then the last one.", hold=release, chunk=4)
    )
    lab.open(LOAD, "runs = []\n%plan count", busy, kernel=kernel_name)
    versions = {"python3": ipykernel.__version__, "ipykernel-6": "6.31.", "ipykernel-7.1": "7.1."}
    assert lab.printed("__import__('ipykernel').__version__").startswith(versions[kernel_name])
    lab.run(0)
    lab.start(1)
    expect(lab.output(1).locator(".widget-html li strong")).to_have_text("first")
    expect(lab.output(1)).not_to_contain_text("last one")
    release.set()
    expect(lab.output(1).locator("li:visible")).to_have_text(
        ["Make the first number.", "Then the last one."]
    )
    lab.wait_for(1)
    assert lab.printed("runs") == "[]"

    server.script(
        code("# step 1\nruns.append(1); print('counted', 1)"),
        code(f"# step 2\n{SLEEP}", text="Step 1: done"),
    )
    lab.start(2)
    lab.button(1, "Approve").dblclick()  # both clicks wait for the busy kernel
    gate.touch()
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("counted 1")
    expect(lab.output(1)).to_contain_text("time.sleep(600)")
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator(".gp-row .gp-chip")).to_have_text(["done", "running"])
    expect(lab.output(1).get_by_text("asleep", exact=True)).to_be_visible()
    lab.button(1, "Stop").click()
    expect(lab.output(1)).to_contain_text("The plan is still pending")
    assert lab.printed("runs") == "[1]"
    assert len(server.seen) == 3

    server.script(code("pass", step=2), say("Step 2: done"))
    lab.button(1, "Continue").click()
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator(".gp-row .gp-chip")).to_have_text(["done", "done"])
    assert lab.printed(PENDING) == "None"
    server.assert_append_only()


def test_run_all_asks_in_each_cell_and_deny_or_stop_cancels_the_rest(lab, server, kernel_name):
    server.script(
        say("1. Go."), code("order.append('go')"), say("Done."), code("order.append('denied')")
    )
    cells = [
        f"{LOAD}\norder = []",
        "%plan go",
        "%go",
        "order.append('between')",
        "%%goal\nassert done",
        "order.append('after')",
    ]
    lab.open(*cells, kernel=kernel_name)
    lab.command("notebook:run-all-cells")
    lab.button(2, "Allow").click()
    lab.button(4, "Deny").click()
    expect(lab.output(4)).to_contain_text("Goal paused. You denied")
    assert lab.printed("order") == "['go', 'between']"

    server.script(code(SLEEP))
    lab.start(4)
    lab.start(5)
    lab.button(4, "Allow").click()
    expect(lab.output(4).get_by_text("asleep", exact=True)).to_be_visible()
    lab.button(4, "Stop").click()
    expect(lab.output(4)).to_contain_text("Goal paused. Stopped.")
    assert lab.printed("order") == "['go', 'between']"

    server.script(code("done = False"), say("Hm."), code("done = True"), say("Done."))
    lab.button(4, "Resume").click()
    lab.button(4, "Allow all").click()
    expect(lab.output(4)).to_contain_text("Goal satisfied")
    sent = server.seen[-2].last
    expect(lab.button(4, "Tidy")).to_be_visible()  # the run has drawn its last
    meter = lab.output(4).locator(".gp-bytes").last
    expect(meter).to_have_text(f"{len(sent.encode())} / 1,200 bytes")
    meter.click()
    assert lab.output(4).locator(".gp-sent").last.inner_text() == sent


def test_edit_untick_revise_and_reject_and_all_by_keyboard(lab, server):
    server.script(say("1. Old."), say("Done."), say("1. x = 1"), say("1. x = 2"))
    lab.open(LOAD, "%plan go", "%plan set x", "%plan make it 2")
    lab.run(0, 1)
    keys = lab.page.keyboard
    lab.button(1, "Approve").focus()
    keys.press("Tab")
    keys.press("Enter")
    # `press` does not wait for the editor to be drawn, and keys that miss it are Lab's shortcuts.
    expect(lab.button(1, "Save")).to_be_visible()
    lab.output(1).locator("textarea").press("ControlOrMeta+a")
    expect(lab.output(1).locator("textarea")).to_be_focused()
    keys.type("1. Keep this.\n2. Skip this.")
    keys.press("Tab")
    keys.press("Enter")
    expect(lab.output(1).locator(".gp-card li:visible")).to_have_text(["Keep this.", "Skip this."])
    assert len(server.seen) == 1

    lab.output(1).locator(".gp-ticked").get_by_role("checkbox").nth(1).focus()
    keys.press("Space")
    expect(lab.output(1).locator(".gp-skipped:visible")).to_have_text("Skip this.")
    lab.button(1, "Approve").focus()
    keys.press("Space")
    expect(lab.output(1)).to_contain_text("Done.")
    assert "Approved plan:\n1. Keep this.\n2. Skip this." in server.seen[1].last
    assert server.seen[1].last.endswith("Do not carry them out:\n2. Skip this.")

    lab.run(2, 3)
    expect(lab.output(2)).to_contain_text("Replaced by a later plan")
    expect(lab.button(2, "Approve")).to_have_count(0)
    expect(lab.output(3).locator("ins")).to_have_text("+ 1. x = 2")
    lab.button(3, "Reject").click()
    expect(lab.output(3).locator(".gp-chip")).to_have_text("rejected")
    assert lab.printed(PENDING) == "None"


def test_model_text_stays_text_live_and_reopened_and_a_reload_runs_nothing_unseen(lab, server):
    address = f"{server.url}/picture"
    hostile = [
        "from $5 to $10",
        "<img src=x onerror=window.hit=1>",
        f"![]({address})",
        "[a](javascript:window.hit=1)",
    ]
    text = "\n".join(f"{number}. {line}" for number, line in enumerate(hostile, 1))
    requested = []
    lab.page.on("request", lambda request: requested.append(request.url))
    server.script(
        code(f"raise ValueError({text!r})", text=text),
        say("Hm."),
        say("Done."),
        say(text, delay=0.02),
    )
    server.script(judge=[verdict(False, text), verdict(True)])
    lab.open(LOAD, f"%%goal --yes\nShow\n- {hostile[1]}", "%plan show")
    lab.run(0, 1, 2)

    def assert_literal():
        for cell in (1, 2):
            expect(lab.output(cell).locator("li:visible")).to_have_text(hostile)
            expect(lab.output(cell).locator(".gp :is(img, a, mjx-container)")).to_have_count(0)
        expect(lab.output(1)).to_contain_text("/ 1,200 bytes")
        expect(lab.output(2)).to_contain_text("%go runs this plan")
        assert lab.page.evaluate("window.hit") is None
        assert address not in requested

    assert_literal()
    saved = lab.save()
    assert "widget-view" not in json.dumps(saved.cells[1])

    lab.reload()
    assert_literal()
    lab.button(2, "Approve").click()
    expect(lab.output(2)).to_contain_text("so nothing ran")
    assert len(server.agent_requests) == 4

    # As someone else would open it: untrusted, and with no kernel that knows it.
    lab.close_notebooks()
    saved.cells[0].source += " "
    (lab.server.root / "received.ipynb").write_text(json.dumps(saved))
    lab.open_file("received.ipynb")
    assert_literal()


def test_a_question_its_answer_and_a_caveat(lab, server):
    question = json.dumps({"question": "Which <b>labels</b>?", "choices": ["old", "new"]})
    server.script(Reply(calls=(("ask_user", question),)), code("labels[0] = 1"), say("Done."))
    goal = "%%goal --yes\nFit it\nassert pred == labels"
    lab.open(
        f"{LOAD}\nlabels, pred = [0], [1]", goal, "%goal resume --yes the new ones", "labels = []"
    )
    lab.run(0, 1)
    expect(lab.output(1)).to_contain_text("Which <b>labels</b>? (old | new)")
    lab.run(2)
    assert server.seen[1].results == ["The user says: the new ones"]
    card = lab.output(2).locator(".gp-card")
    expect(card.locator(".gp-head .gp-chip.gp-warn")).to_have_text("satisfied, with caveats")
    expect(card).to_contain_text("The run changed labels")
    expect(lab.output(2).locator(".gp-good")).to_have_count(0)
    lab.run(3)
    expect(card).to_contain_text("now out of date")


def test_an_edit_made_while_the_cell_runs_is_not_overwritten(lab, server):
    server.script(code("x = 1"), say("Done."))
    lab.open("%load_ext goalplan_magics", "%ask set x")
    lab.run(0)
    lab.start(1)
    expect(lab.button(1, "Allow")).to_be_visible()
    lab.cell(1).locator(".cm-content").click()
    lab.page.keyboard.type(" and y")
    lab.button(1, "Allow").click()
    lab.wait_for(1)
    expect(lab.output(1)).to_contain_text("You edited this cell while it ran")
    assert lab.sources()[1] == "%ask set x and y"

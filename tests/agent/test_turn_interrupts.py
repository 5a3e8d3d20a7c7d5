"""Stop means stop."""

import threading

import pytest
from support.replies import code, fail, say
from support.server import wait_until

PLAN = say("1. Do it.")
WORDS = "Many words, and then more words. " * 5
# In naps: Python does not see a signal that comes just as a sleep begins until that sleep ends.
SLEEP = "any(time.sleep(0.1) for _ in range(6000))"


def stop_with_a_cell_queued(kernel, source, ready):
    cell, queued = kernel.start(source), kernel.start("queued_ran = True")
    kernel.until(lambda: ready(cell))
    kernel.interrupt()
    assert kernel.finish(cell).error_name == "KeyboardInterrupt"
    assert kernel.finish(queued).status == "aborted"
    assert len(cell.error.splitlines()) <= 2
    return cell


@pytest.mark.parametrize("magic", ["%plan again", "%go --keep-going", "%%goal --keep-going\nWork"])
@pytest.mark.parametrize("phase", ["silent", "streaming", "waiting to retry"])
def test_interrupting_the_model(kernel, server, magic, phase):
    reply, sign = {
        "silent": (say(WORDS, silent=True), ""),
        "streaming": (say(WORDS, hold=threading.Event()), "Many words"),
        "waiting to retry": (
            fail(429, headers={"retry-after-ms": "", "retry-after": "60"}),
            "in 60.0 s",
        ),
    }[phase]
    server.script(PLAN, reply, PLAN)
    kernel.ok("%plan do it")
    stop_with_a_cell_queued(kernel, magic, lambda cell: len(server.seen) == 2 and sign in cell.html)
    wait_until(lambda: server.seen[1].hung_up or reply.status == 429)
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).task") == "do it"
    assert len(server.seen) == 2
    kernel.ok("%plan next")
    assert "Many words" not in server.seen[-1].text
    server.assert_append_only()


@pytest.mark.parametrize(
    "sleeper",
    [
        f"print('asleep', flush=True); {SLEEP}",
        f"try:\n    print('asleep', flush=True); {SLEEP}\nexcept BaseException:\n    pass",
        "!echo asleep; sleep 600",
    ],
)
def test_interrupting_the_first_of_two_calls(kernel, server, api, sleeper):
    server.script(PLAN, code(sleeper, "second_ran = True"), PLAN)
    kernel.ok("import time\n%plan do it")
    stop_with_a_cell_queued(
        kernel, "%go --yes", lambda cell: any("asleep" in o.get("text", "") for o in cell.outputs)
    )
    assert len(server.seen) == 2
    assert kernel.value("'second_ran' in globals()") is False
    kernel.ok("%plan something else")
    first, second = server.seen[-1].results
    assert "the user stopped this code" in first
    assert second.startswith("Not run")
    server.assert_append_only()


def test_interrupting_a_check_pauses_the_goal(kernel, server):
    kernel.ok("import time")
    goal = f"%%goal\nassert print('checking', flush=True) or {SLEEP}"
    cell = stop_with_a_cell_queued(kernel, goal, lambda cell: "checking\n" in cell.text)
    assert "%goal resume" in cell.error
    assert kernel.value("gp.current_goal().status, gp.current_goal().turns_used") == ("paused", 0)
    assert server.seen == []


def test_go_goes_on_from_where_it_stopped(kernel, server):
    server.script(PLAN, code("runs.append(1)"), say("", silent=True), say("Done."))
    kernel.ok("runs = []\n%plan do it")
    stop_with_a_cell_queued(kernel, "%go --yes", lambda cell: len(server.seen) == 3)
    kernel.ok("%go --yes mind the tax, ok?")
    assert server.seen[-1].text.count("Approved plan") == 1
    assert "Pick up where it stopped" in server.seen[-1].last
    assert server.seen[-1].last.endswith("The user says: mind the tax, ok?")
    assert kernel.value("runs, gp.get_pending_plan(gp.current_scope())") == ([1], None)

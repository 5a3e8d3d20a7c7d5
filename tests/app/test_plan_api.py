"""The plan API, with no IPython."""

import subprocess
import sys
import threading
import time
import uuid

import pytest
from support.replies import code, fail, say
from support.server import wait_until

import goalplan_magics as gp

PLAN = "1. Look at it.\n2. Fix é.\n3. Report."
EARLIER = gp.PendingPlan("earlier", "1. Old.", 1.0)


@pytest.fixture(params=["chat", "responses", "messages"])
def scope(request, configured, monkeypatch):
    monkeypatch.setenv("GOALPLAN_API", request.param)
    return uuid.uuid4().hex


def test_a_plan_streams_is_returned_and_becomes_pending(server, scope):
    server.script(say(PLAN))
    chunks, before = [], time.time()
    assert gp.generate_plan("fix it", chunks.append, scope) == PLAN == "".join(chunks)
    assert len(chunks) > 1
    pending = gp.get_pending_plan(scope)
    assert (pending.task, pending.plan) == ("fix it", PLAN)
    assert before <= pending.created_at <= time.time()


def test_planning_is_an_appended_user_message(server, scope):
    server.script(say(PLAN), say("1. Better."))
    gp.generate_plan("fix it", scope=scope)
    gp.generate_plan("shorter", scope=scope)
    server.assert_append_only()
    assert [item["role"] for item in server.seen[1].items if "role" in item] == [
        "system",
        "user",
        "assistant",
        "user",
    ]
    assert gp.get_pending_plan(scope).plan == "1. Better."


@pytest.mark.parametrize(
    "reply",
    [
        fail(400),
        say(""),
        say(" \n"),
        say(PLAN, finish="length"),
        say(PLAN, cut_at=0.6),
        say(PLAN, finish="content_filter"),
    ],
    ids=["failed", "empty", "blank", "too long", "cut", "filtered"],
)
def test_a_bad_plan_raises_and_the_earlier_one_stays(server, scope, reply):
    gp.set_pending_plan(EARLIER, scope)
    server.otherwise = reply
    with pytest.raises(gp.GoalPlanError):
        gp.generate_plan("doomed", scope=scope)
    server.script(say(PLAN))
    assert gp.get_pending_plan(scope) is EARLIER
    server.script(say(PLAN))
    gp.generate_plan("again", scope=scope)
    assert "doomed" not in server.seen[-1].text


@pytest.mark.parametrize("silent", [True, False])
def test_cancel_ends_the_request_and_hangs_up(server, scope, silent):
    gp.set_pending_plan(EARLIER, scope)
    cancel = threading.Event()
    reply = say(PLAN, silent=silent, hold=threading.Event(), chunk=2)
    server.script(lambda seen: (silent and cancel.set()) or reply)
    with pytest.raises(gp.Cancelled):
        gp.generate_plan("x", lambda chunk: cancel.set(), scope, cancel)
    assert gp.get_pending_plan(scope) is EARLIER
    wait_until(lambda: server.seen[0].hung_up)


def test_an_early_cancel_and_a_bad_task_send_nothing(server, scope):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(gp.Cancelled):
        gp.generate_plan("x", scope=scope, cancel=cancel)
    for task, words in ((" ", "Say what"), ("x" * 200_001, "limit is 200,000")):
        with pytest.raises(gp.GoalPlanError, match=words):
            gp.generate_plan(task, scope=scope)
    assert server.seen == []


def test_an_error_in_on_chunk_is_the_callers_own(server, scope):
    server.script(say(PLAN))
    with pytest.raises(ZeroDivisionError):
        gp.generate_plan("x", lambda chunk: 1 / 0, scope)
    assert gp.get_pending_plan(scope) is None


def test_a_tool_call_while_planning_never_runs(server, scope, tmp_path):
    trace = tmp_path / "ran"
    server.script(code(f"open({str(trace)!r}, 'w')", text="Let me look."), say(PLAN))
    assert gp.generate_plan("x", scope=scope) == PLAN
    assert not trace.exists()
    assert server.seen[1].results == ["Not run: no code runs now. You may only look."]


def test_thinking_is_hidden_from_the_plan_and_kept_in_the_history(server, scope):
    server.script(say(f"<think>hmm</think>\n{PLAN}", chunk=3), say(PLAN))
    chunks = []
    assert gp.generate_plan("x", chunks.append, scope) == PLAN == "".join(chunks)
    gp.generate_plan("y", scope=scope)
    assert "<think>hmm</think>" in server.seen[1].text


def test_scopes_do_not_see_each_other(server, scope):
    server.script(say(PLAN), say("1. Other."))
    gp.generate_plan("the first task", scope=scope)
    gp.generate_plan("another", scope=scope + "2")
    gp.clear_pending_plan(scope + "2")
    assert "the first task" not in server.seen[1].text
    assert gp.get_pending_plan(scope).plan == PLAN
    assert gp.get_pending_plan(scope + "2") is None


def test_the_default_scope_is_set_and_cleared():
    gp.set_pending_plan(EARLIER)
    assert gp.get_pending_plan(gp.DEFAULT_PLAN_SCOPE) is gp.get_pending_plan("default") is EARLIER
    gp.set_pending_plan(None)
    gp.clear_pending_plan()
    assert gp.get_pending_plan() is None
    with pytest.raises(TypeError):
        gp.set_pending_plan("1. A string.")


def test_it_works_without_importing_ipython_and_writes_nothing(
    server, configured, tmp_path, monkeypatch
):
    monkeypatch.setenv("GOALPLAN_HOME", str(tmp_path))
    server.script(say("1. Go."))
    script = (
        "import sys; from goalplan_magics import current_goal, generate_plan; "
        "print(generate_plan('x'), current_goal(), 'IPython' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1. Go. None False\n", "")
    assert list(tmp_path.iterdir()) == []


def test_every_public_name_is_found_where_the_table_says():
    assert [name for name in gp.__all__ if not hasattr(gp, name)] == []
    assert not hasattr(gp, "Session")

"""Consent to code and plans, at the level of kernel messages. tests/browser clicks real ones."""

import pytest
from support.replies import code, say

PENDING = "gp.get_pending_plan(gp.current_scope())"


def test_where_nobody_can_answer_nothing_runs_and_the_error_names_yes(kernel, server):
    server.script(say("1. Set x."), code("x = 1"), code("x = 1"), say("Done."))
    kernel.ok("%plan set x")
    assert "--yes" in kernel.fails("%go").error
    assert kernel.value("'x' in globals()") is False
    kernel.ok("%go --yes")
    assert kernel.value("x") == 1


def test_allow_covers_one_piece_and_allow_all_one_run(kernel, server):
    server.script(say("1. Go."), code("a = 1"), code("b = 1", "c = 1"), code("d = 1"), say("Done."))
    cell = kernel.start("%plan go\n%go", live=True)
    kernel.press("Allow")
    kernel.until(lambda: "b = 1" in cell.text)
    kernel.press("Allow all")
    assert kernel.finish(cell).status == "ok"
    assert {"Allow", "Stop"}.isdisjoint(w.get("description") for w in kernel.widgets.values())
    assert kernel.value("a + b + c + d") == 4

    server.script(say("1. Go."), code("e = 1", "f = 1"), say("As you wish."))
    cell = kernel.start("%plan again\n%go", live=True)
    kernel.press("Deny")
    assert "You denied" in kernel.finish(cell).error
    assert kernel.value("'e' in globals() or 'f' in globals()") is False
    assert "ran no code" in kernel.fails("%go use a loop").error
    assert [result[:19] for result in server.seen[-1].results[-2:]] == [
        "Not run: the user d",
        "Not run: the run wa",
    ]


def test_a_front_end_without_widgets_is_asked_through_input(kernel, server):
    kernel.draws_widgets, kernel.typed = False, ["", "what?", " Y ", "n"]
    server.script(say("1. Go."), code("a = 1"), code("b = 1"))
    kernel.ok("%plan go", live=True)
    assert "You denied" in kernel.fails("%go", live=True).error
    assert kernel.value("a, 'b' in globals()") == (1, False)
    assert len(kernel.prompts) == 4


def test_without_the_private_socket_callback_input_is_used(kernel, server):
    kernel.typed = ["a"]
    server.script(say("1. Go."), code("a = 1"), say("Done."))
    kernel.ok(
        "%plan go\nfrom unittest import mock\n"
        "stream = get_ipython().kernel.shell_stream\n"
        "with mock.patch.object(stream, '_recv_callback', None):\n    %go",
        live=True,
    )
    assert kernel.value("a") == 1


LOSE_THE_NEXT_WAKE_UP = """\
import threading, time, zmq
stream, is_ready = get_ipython().kernel.shell_stream, threading.Event()
def lose():
    is_ready.set()
    while not stream.socket.events & zmq.POLLIN:  # which clears the signal, as a raw send does
        time.sleep(0.01)
def work():
    stream.io_loop.add_callback(lose)
    is_ready.wait()
    print('listening', 'now', flush=True)
    time.sleep(30)
"""


def test_stop_is_heard_though_the_kernel_misses_its_sockets_wake_up(kernel, server):
    if not kernel.value("bool(getattr(get_ipython().kernel, 'shell_channel_thread', None))"):
        pytest.skip("before ipykernel 7, no thread reads the socket while code runs")
    kernel.ok(LOSE_THE_NEXT_WAKE_UP)
    server.script(say("1. Go."), code("result = work()"), say("Done."))
    cell = kernel.start("%plan go\n%go", live=True)
    kernel.press("Allow")
    kernel.until(lambda: "listening now" in cell.text)
    kernel.press("Stop")
    assert "Stopped" in kernel.finish(cell).error
    assert kernel.value("'result' in globals()") is False


def test_a_replaced_plans_approve_runs_nothing(kernel, server):
    server.script(say("1. x = 1"), say("1. x = 2"))
    first = kernel.ok("%plan set x", live=True)
    stale = kernel.widget("Approve")
    # Clicked while the revision is being made, so the click is handled after it.
    second = kernel.start("%plan make it 2", live=True)
    kernel.click(stale)
    kernel.finish(second)
    assert kernel.value(f"{PENDING}.plan") == "1. x = 2"
    assert len(server.seen) == 2
    assert "replaced" in first.text
    assert "1. x = 1" in first.text
    assert first.widget_ids == []
    assert "- 1. x = 1\n+ 1. x = 2" in second.text


def test_two_clicks_while_busy_run_once_even_if_the_plan_stays_pending(kernel, server):
    server.script(say("1. Go."), code("x = 1"))
    plan = kernel.ok("%plan go", live=True)
    approve = kernel.widget("Approve")
    kernel.start("import time; time.sleep(0.3)")
    kernel.click(approve)
    kernel.click(approve)
    kernel.press("Deny")
    kernel.until(lambda: "still pending" in plan.text)
    assert kernel.value(f"{PENDING}.task") == "go"
    assert len(server.seen) == 2


def test_an_empty_edit_is_refused_and_an_edit_reaches_the_model(kernel, server):
    server.script(say("1. Old."), say("1. Newer."))
    plan = kernel.ok("%plan go", live=True)
    kernel.press("Edit")
    save = kernel.widget("Save")
    editor = kernel.text_box()
    kernel.set(editor, value=" ")
    kernel.click(save)
    kernel.until(lambda: "cannot be empty" in plan.text)
    kernel.set(editor, value="1. New.")
    kernel.click(save)
    kernel.until(lambda: kernel.value(f"{PENDING}.plan") == "1. New.")
    assert "cannot be empty" not in plan.text
    kernel.ok("%plan revise")
    assert "It now reads:\n1. New." in server.seen[-1].last


@pytest.mark.parametrize("text", ["1. Old.", "1. New."])
def test_the_first_buttons_to_appear_after_save_take_a_click(kernel, server, text):
    server.script(say("1. Old."))
    plan = kernel.ok("%plan go", live=True)
    earlier_reject = kernel.widget("Reject")
    kernel.press("Edit")
    kernel.until(lambda: earlier_reject not in kernel.widgets)
    kernel.set(kernel.text_box(), value=text)
    kernel.press("Save")
    kernel.click(kernel.widget("Reject"))
    kernel.until(lambda: "rejected" in plan.text, seconds=30)
    assert kernel.value(PENDING) is None

"""The agent's code runs as a cell would. The kernel lives, and the model is told what happened."""

import os
import subprocess
import sys

import IPython
import pytest
from support.replies import Reply, code, say


@pytest.fixture
def told(kernel, server):
    """Has the agent run some code, and returns what the model heard of it."""

    def run(source):
        server.script(say("1. Do it."), code(source), say("Done."))
        run.cell = kernel.ok("%plan do it\n%go --yes")
        return server.seen[-1].results[-1]

    return run


@pytest.fixture
def told_each(kernel, server):
    """Has the agent run several pieces while a cell waits, and returns the result of each."""

    def run(*pieces, queued=""):
        server.script(say("1. Do it."), *map(code, pieces), say("Done."))
        cell = kernel.start("%plan do it\n%go --yes")
        run.queued = kernel.finish(kernel.start(queued))
        assert kernel.finish(cell).status == "ok", cell.text + cell.error
        return server.seen[-1].results[-len(pieces) :]

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import asyncio\nawait asyncio.sleep(0.01, 'awake')", "'awake'"),
        ("exit()", "the code called exit"),
        ("import sys; sys.exit(3)", "exit(3)"),
        ("input('name? ')", "input() is not available"),
        ("import getpass; getpass.getpass()", "input() is not available"),
        ("x = 1\n1 / 0", "line 2: 1 / 0\nZeroDivisionError"),
        ("x = (", "SyntaxError"),
        ("!echo from a shell", "from a shell"),
        ("%%capture\nraise KeyError('nested')", "KeyError: 'nested'"),
        ("%nosuchmagic", "not found"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("import sys; print('warned', file=sys.stderr)", "warned"),
        ("print('10%\\r50%\\r100%')", "Output:\n100%"),
        ("6 * 7;", "no output"),
        ("%go --yes", "already at work"),
        ("from IPython.display import clear_output; clear_output(); 'kept'", "kept"),
    ],
)
def test_the_model_is_told_what_happened(kernel, told, source, expected):
    assert expected in told(source)
    assert not any(m["msg_type"] in ("error", "clear_output") for m in told.cell.messages)
    assert kernel.value("1 + 1") == 2


@pytest.mark.parametrize(
    "source",
    [
        "while True: pass",
        "import time; time.sleep(600)",
        "import asyncio; await asyncio.sleep(600)",
        "import time\nwhile True:\n    try:\n        time.sleep(600)\n    except:\n        pass",
        "!sleep 600",
    ],
)
def test_a_timeout_ends_the_code_and_not_the_run(kernel, told, source):
    kernel.ok("%config GoalPlan.code_timeout = 0.3")
    assert "TimeoutError: stopped after 0.3 s" in told(source)
    assert kernel.value("__import__('sys').gettrace()") is None


def test_a_timeout_needs_no_pthread_kill_which_windows_lacks(kernel, told):
    kernel.ok("import signal\nsaved = signal.__dict__.pop('pthread_kill', None)")
    kernel.ok("%config GoalPlan.code_timeout = 0.2")
    result = told("while True: pass")
    kernel.ok("if saved: signal.pthread_kill = saved")
    assert "TimeoutError" in result


def test_the_user_sees_five_megabytes_and_the_model_both_ends(told):
    result = told("print('first' + 'x' * 5_000_000 + 'last')")
    assert len(result) < 7000
    assert "firstxx" in result
    assert result.endswith("xxlast")
    assert "x" * 5_000_000 in told.cell.text


def test_endless_output_is_cut_for_the_user_too(told):
    assert told("for n in range(30): print('x' * 1_000_000, n)").count("x") < 7000
    assert "is not shown" in told.cell.text
    assert len(told.cell.text) < 10_100_000


def test_a_run_leaves_no_patch_and_no_history(kernel, told):
    patches = (
        "(lambda s, sys: repr([sorted(vars(s).keys() & {'ask_exit', 'showtraceback'}),"
        " 'publish' in vars(s.display_pub), sys.stdin, s.kernel.shell_stream._recv_callback,"
        " list(s.user_ns['Out'])]))(get_ipython(), __import__('sys'))"
    )
    before = kernel.value(patches)
    told("42")
    assert kernel.value(patches) == before
    names = kernel.value("{name for name in globals() if name[0] != '_'}")
    assert names - {"open"} == {"In", "Out", "get_ipython", "exit", "quit"}  # IPython 8 adds open


def test_await_works_without_asyncios_private_functions(kernel, told):
    kernel.ok("import asyncio\nsaved = asyncio.__dict__.pop('_leave_task')")
    result = told(
        "import threading\nawait asyncio.sleep(0) or print(threading.current_thread().name)"
    )
    kernel.ok("asyncio._leave_task = saved")
    assert "ThreadPoolExecutor" in result


def test_calls_that_cannot_run_are_answered_and_stored_as_valid_json(kernel, server, api):
    calls = (("run_python", '{"code": "x = 1'), ("shell", "{}"), ("run_python", '{"source": "1"}'))
    server.script(say("1. Do it."), Reply(calls=calls), say("Sorry."))
    kernel.fails("%plan do it\n%go")
    broken, unknown, misnamed = server.seen[-1].results
    assert '{"code": "x = 1' in broken
    assert "no tool 'shell'" in unknown
    assert 'in "code"' in misnamed


def test_max_steps_ends_the_turn(kernel, server):
    kernel.ok("%config GoalPlan.max_steps = 2")
    server.script(say("1. Do it."), code("1"), code("2"), say("1. More."))
    assert "limit of 2 requests" in kernel.fails("%plan do it\n%go --yes").error
    kernel.ok("%plan more")
    server.assert_append_only()


@pytest.mark.skipif(
    IPython.version_info < (8,) and sys.version_info >= (3, 12),
    reason="IPython 7's autoreload imports imp, which Python 3.12 removed",
)
def test_autoreload_reaches_code_and_checks(new_kernel, server, tmp_path):
    (tmp_path / "lib.py").write_text("def f(): return 22\n")
    os.utime(tmp_path / "lib.py", (1e9, 1e9))
    kernel = new_kernel()
    kernel.ok("%load_ext autoreload\n%autoreload 2\n%load_ext goalplan_magics\nimport lib")
    write = "open('lib.py', 'w').write('def f(): return 0\\n'); done = True"
    server.script(code(write), say("Done."), code("print(lib.f())"), say("Oh."))
    cell = kernel.fails("%%goal --yes --turns 2\nassert done\nassert lib.f() == 22")
    assert "where lib.f() = 0" in cell.text
    assert server.seen[-1].results[-1] == "Output:\n0"


def test_tasks_pass_between_pieces_and_cells_and_a_queued_cell_waits(kernel, told_each):
    kernel.ok("import asyncio\nasync def f(n):\n    await asyncio.sleep(0.3)\n    return n")
    kernel.ok("gate = asyncio.Event(); mine = asyncio.create_task(gate.wait()); order = []")
    results = told_each(
        "ts = [asyncio.create_task(f(1))]",
        "gate.set(); await asyncio.gather(*ts, mine)",
        "await asyncio.sleep(0); later = asyncio.create_task(f(2)); order.append('agent')",
        queued="order.append('queued'); print(await later)",
    )
    assert "[1, True]" in results[1]
    assert (told_each.queued.text, kernel.value("order")) == ("2\n", ["agent", "queued"])


def test_what_child_processes_print_reaches_the_model(kernel, told_each):
    kernel.ok("import multiprocessing, subprocess, sys\nsys.setswitchinterval(0.2)")
    echoes = [f"subprocess.run(['echo', 'x{n}']);" for n in range(10)]
    fork = "p = multiprocessing.get_context('fork').Process(target=lambda: 1 / 0)"
    *echoed, forked = told_each(*echoes, f"{fork}; p.start(); p.join()")
    kernel.ok("sys.setswitchinterval(0.005)")
    assert echoed == [f"Output:\nx{n}" for n in range(10)]
    assert "ZeroDivisionError" in forked


def test_a_terminal_does_the_same(configured, server, tmp_path):
    pieces = ["!echo from a shell", "print('once'); await __import__('asyncio').sleep(0)"]
    server.script(say("1. Go."), *map(code, pieces), say("Done."))
    (tmp_path / "script.ipy").write_text("%load_ext goalplan_magics\n%plan go\n%go --yes\n")
    command = [sys.executable, "-m", "IPython", tmp_path / "script.ipy"]
    shown = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, timeout=120)
    assert server.seen[-1].results == ["Output:\nfrom a shell", "Output:\nonce"]
    assert "\nfrom a shell\n" in shown
    assert "\nonce\n" in shown


def test_future_imports_and_display_settings_hold(kernel, told_each):
    kernel.ok("%config InteractiveShell.ast_node_interactivity = 'all'")
    results = told_each("1\n2", "3;  # quiet", "from __future__ import annotations", "x: nope = 1")
    kernel.ok("%config InteractiveShell.ast_node_interactivity = 'last_expr'")
    kernel.ok("get_ipython().compile.reset_compiler_flags()")
    assert results[:2] == ["Output:\n1\n2", "The code ran, with no output."]
    assert "Error" not in results[3]

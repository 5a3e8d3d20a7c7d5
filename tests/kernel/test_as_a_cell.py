"""The agent's code and the checks see what a cell would, and the model what the user sees."""

import os
import subprocess
import sys

import IPython
import pytest
from support.replies import code, say


@pytest.fixture
def told(kernel, server):
    def run(*pieces, queued=""):
        server.script(say("1. Do it."), *map(code, pieces), say("Done."))
        cell = kernel.start("%plan do it\n%go --yes")
        run.queued = kernel.finish(kernel.start(queued))
        assert kernel.finish(cell).status == "ok", cell.text + cell.error
        return server.seen[-1].results[-len(pieces) :]

    return run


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


def test_tasks_pass_between_pieces_and_cells_and_a_queued_cell_waits(kernel, told):
    kernel.ok("import asyncio\nasync def f(n):\n    await asyncio.sleep(0.3)\n    return n")
    kernel.ok("gate = asyncio.Event(); mine = asyncio.create_task(gate.wait()); order = []")
    results = told(
        "ts = [asyncio.create_task(f(1))]",
        "gate.set(); await asyncio.gather(*ts, mine)",
        "await asyncio.sleep(0); later = asyncio.create_task(f(2)); order.append('agent')",
        queued="order.append('queued'); print(await later)",
    )
    assert "[1, True]" in results[1]
    assert (told.queued.text, kernel.value("order")) == ("2\n", ["agent", "queued"])


def test_what_child_processes_print_reaches_the_model(kernel, told):
    kernel.ok("import multiprocessing, subprocess, sys\nsys.setswitchinterval(0.2)")
    echoes = [f"subprocess.run(['echo', 'x{n}']);" for n in range(10)]
    fork = "p = multiprocessing.get_context('fork').Process(target=lambda: 1 / 0)"
    *echoed, forked = told(*echoes, f"{fork}; p.start(); p.join()")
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


def test_future_imports_and_display_settings_hold(kernel, told):
    kernel.ok("%config InteractiveShell.ast_node_interactivity = 'all'")
    results = told("1\n2", "3;  # quiet", "from __future__ import annotations", "x: nope = 1")
    kernel.ok("%config InteractiveShell.ast_node_interactivity = 'last_expr'")
    kernel.ok("get_ipython().compile.reset_compiler_flags()")
    assert results[:2] == ["Output:\n1\n2", "The code ran, with no output."]
    assert "Error" not in results[3]

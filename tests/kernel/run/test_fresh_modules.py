"""A check runs on the code that is on disk."""

import uuid

import pytest
from support.replies import code, say

# An edit keeps the file's time and, in these tests, its size: all that Python's bytecode goes by.
START = '''\
import importlib, os, subprocess, sys
from pathlib import Path
from unittest import mock
def edit(name, old, new):
    path = Path(f"{name}.py")
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
Path("UTIL.py").write_text("def base(): return 1")
Path("CALC.py").write_text("""\\
import functools
from UTIL import base
RATE = 1
def f(): return base() * 1
@functools.cache
def cached(): return 1 * 1
class Box:
    def size(self): return 1 * 1
""")
importlib.invalidate_caches()
subprocess.run([sys.executable, "-m", "compileall", "-q", "CALC.py", "UTIL.py"], check=True)
'''
DOUBLE = "edit('CALC', '* 1', '* 2')"
IN_CHILD = "subprocess.run([sys.executable, '-c', 'import CALC; exit(CALC.f())']).returncode"
USES = [
    ("import CALC", DOUBLE, "CALC.f()"),
    ("from CALC import f as g", DOUBLE, "g()"),
    ("from CALC import *", DOUBLE, "cached()"),
    ("from CALC import RATE as rate", "edit('CALC', 'E = 1', 'E = 2')", "rate"),
    ("import CALC", "edit('UTIL', '1', '2')", "CALC.f()"),
    ("import CALC\nboxes = [CALC.Box()]", DOUBLE, "boxes[0].size()"),
    ("import CALC\ntools = {'f': CALC.f}", DOUBLE, "tools['f']()"),
    ("import CALC\ndef twice(): return CALC.f()", DOUBLE, "twice()"),
    ("pass", f"import CALC\n{DOUBLE}", "CALC.f()"),
    ("pass", DOUBLE, "__import__('CALC').f()"),
    ("pass", DOUBLE, IN_CHILD),
]


@pytest.fixture
def named(kernel):
    suffix = uuid.uuid4().hex[:8]

    def fill(text):
        return text.replace("CALC", f"calc_{suffix}").replace("UTIL", f"util_{suffix}")

    kernel.ok(fill(START))
    return fill


@pytest.fixture
def goal(kernel, server, named):
    def run(cell, piece, check):
        kernel.ok(named(cell))
        server.script(code(named(f"{piece}\ndone = True")), say("Done."))
        return kernel.run(named(f"%%goal --yes --turns 1\nassert done\nassert {check}"))

    return run


@pytest.mark.parametrize(("cell", "piece", "value"), USES)
def test_a_check_sees_the_changed_file(kernel, goal, cell, piece, value):
    ended = goal(cell, piece, f"done and {value} == 1")
    assert (ended.status, " = 2" in ended.text) == ("error", True), ended.text
    assert kernel.value("[f for f in sys.meta_path if 'goalplan' in type(f).__module__]") == []


def test_a_mended_module_passes_with_no_caveat(kernel, goal):
    assert goal("import CALC", DOUBLE, "CALC.f() == 2").status == "ok"
    assert kernel.value("gp.current_goal().caveats") == ()


def test_a_module_that_is_read_beside_a_variable_is_a_fact(kernel, goal, named):
    assert goal("import CALC\nn = 2", "edit('UTIL', '1', '2')", "CALC.f() == n").status == "ok"
    caveat = named("The run changed the file UTIL.py, which a check depends on.")
    assert kernel.value("gp.current_goal().caveats") == (caveat,)


@pytest.mark.parametrize(
    ("cell", "piece", "check", "words"),
    [
        ("import CALC", "edit('CALC', 'def f', 'de f')", "CALC.f()", "no longer loads: Syntax"),
        ("from CALC import RATE", "edit('UTIL', 'def', '1/0\\ndef')", "RATE", "no longer loads"),
        ("import CALC", "os.remove('CALC.py')", "CALC.f()", "no longer loads: FileNotFound"),
        ("import CALC", "edit('CALC', 'def f', 'def g')", "CALC.f()", "has no attribute 'f'"),
        ("from CALC import f", "edit('CALC', 'def f', 'def g')", "f()", "no longer defines f"),
    ],
)
def test_a_broken_module_fails_the_check_each_time(
    kernel, server, goal, named, cell, piece, check, words
):
    assert words in goal(cell, piece, check).text
    server.script(say("No idea."))
    assert words in kernel.fails(named(f"%%goal --turns 1\nassert {check}")).text


def test_a_broken_module_fails_no_check_that_does_without_it(goal):
    assert goal("import CALC", "edit('CALC', 'def f', 'de f')", "1 + 1 == 2").status == "ok"


def test_a_module_that_the_run_left_alone_keeps_its_state(goal):
    assert goal("import CALC\nCALC.RATE = 7", "pass", "CALC.RATE == 7").status == "ok"


def test_a_stand_in_for_the_changed_function_is_not_used(goal):
    cell = goal("from CALC import f", f"{DOUBLE}\nf = lambda: 3", "f() == 3")
    assert "where f() = 2" in cell.text

"""A failed check says which values made it fail."""

import pytest
from support.replies import code, say


@pytest.fixture
def reason(kernel, server):
    server.otherwise = say("No idea.")

    def of(check):
        kernel.ok(f"%%goal --turns 2 --keep-going\n{check}")
        return (
            server.seen[-1]
            .last.partition("Reason: A check fails: ")[2]
            .partition("\nOutstanding")[0]
        )

    return of


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("assert n == 10", "n == 10 is false, where n = 7"),
        ("assert len(xs) > n", "len(xs) > n is false, where len(xs) = 2; xs = [1, -2]; n = 7"),
        ("assert n < 0 and 1 / 0", "n < 0 and 1 / 0 is false, where n = 7"),
        ("assert all(x > 0 for x in xs)", "all((x > 0 for x in xs)) is false, where xs = [1, -2]"),
        ("assert name.startswith('b')", "name.startswith('b') is false, where name = 'ann'"),
        ("assert not xs, f'{len(xs)} left'", "not xs is false, where xs = [1, -2] (2 left)"),
        ("assert (\n    n\n    == 1\n)", "n == 1 is false, where n = 7"),
        ("assert await asyncio.sleep(0, 3) == 4", "where await asyncio.sleep(0, 3) = 3"),
        ("assert missing == 1", "missing == 1 raised NameError: name 'missing' is not defined"),
        ("assert np.int64(2) == 3", "where np.int64(2) = 2"),
        ("assert [np.float32(0.1)][:] == []", "[np.float32(0.1)][:] = [0.1]"),
        ("assert np.str_('a') == 'b'", "where np.str_('a') = 'a'"),
        ("assert exit()", "the code called exit"),
    ],
)
def test_the_reason_holds_the_values(kernel, reason, check, expected):
    kernel.ok("import asyncio, numpy as np; n = 7; xs = [1, -2]; name = 'ann'")
    assert expected in reason(check)
    assert kernel.value("[name for name in globals() if not name.isidentifier()]") == []


def test_each_expression_is_evaluated_once_a_reading(kernel, reason):
    kernel.ok("import itertools; counter = itertools.count(1)")
    assert "next(counter) = 2" in reason("assert 0 < next(counter) < 1")
    assert kernel.value("next(counter)") == 4  # read at the start, and after each of two turns


def test_a_check_runs_under_the_code_timeout(kernel, reason):
    kernel.ok("import time\n%config GoalPlan.code_timeout = 0.1")
    assert "TimeoutError" in reason("assert time.sleep(600)")


def test_a_huge_value_is_shortened_and_a_data_frame_is_shown(kernel, reason):
    kernel.ok("import pandas as pd; df = pd.DataFrame({'a': [2, 1]}); big = list(range(10**6))")
    assert len(reason("assert big == []")) < 200
    kernel.ok("%goalplan share values")
    line, table = reason("assert df['a'].is_monotonic_increasing, 'unsorted'").split("\n", 1)
    assert line.endswith("where df['a'] = <Series, 2> (unsorted)")  # a card shows only this line
    assert table.startswith("df['a'] =\n0    2\n1    1\n")


def test_a_test_suite_can_be_a_goal(kernel, server):
    kernel.ok("import subprocess, sys, pathlib")
    suite = "import unittest\nclass T(unittest.TestCase):\n def test(self): pass"
    write = f"pathlib.Path('test_it.py').write_text({suite!r})"
    server.script(code(write), say("Done."))
    kernel.ok(
        "%%goal --yes\nassert subprocess.run(\n"
        "    [sys.executable, '-m', 'unittest', 'test_it'], capture_output=True\n).returncode == 0"
    )
    assert len(server.agent_requests) == 2

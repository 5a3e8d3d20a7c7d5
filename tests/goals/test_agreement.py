"""`%%goal --agree`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.replies import call, code, fail, say, verdict

from goalplan_magics.variables.likeness import Result

GOAL = "%%goal --yes --agree --attempts 3\nThe mean of `rows`\nassert mean > 0"
TABLE = pd.DataFrame({"k": ["a", "b"], "v": [0.3, 2.0]})


def solves(*values):
    pieces = (f"rows.append(0)\nmean = {value}" for value in values)
    return [reply for piece in pieces for reply in (code(piece), say("Done."))]


@pytest.fixture(autouse=True)
def _rows(request):
    if "kernel" in request.fixturenames:
        request.getfixturevalue("kernel").ok("rows = [1, 2, 3]")


def test_it_is_solved_blind_until_two_solutions_agree(kernel, server):
    server.script(*solves("0.3", "7", "0.1 + 0.2"))
    cell = kernel.ok(GOAL)
    assert "Solutions 1 and 3 agree on mean." in cell.text
    assert len({seen.text for seen in server.agent_requests[::2]}) == 1
    assert (cell.rewritten.count("mean = "), kernel.value("rows")) == (1, [1, 2, 3, 0])


def test_the_user_chooses_where_none_agree(kernel, server):
    server.script(*solves(1, 2, 3))
    cell = kernel.fails(GOAL)
    assert all(f"Solution {n}: mean = {n}" in cell.text for n in (1, 2, 3))
    assert kernel.value("rows, 'mean' in globals()") == ([1, 2, 3], False)
    assert "solutions 1 to 3" in kernel.fails("%goal resume --choose 4").error

    chosen = kernel.ok("%goal resume --choose 2")
    assert kernel.value("rows, mean, gp.current_goal().status") == ([1, 2, 3, 0], 2, "satisfied")
    assert ("mean = 2" in chosen.rewritten, "mean = 3" in chosen.rewritten) == (True, False)
    assert (len(server.agent_requests), len(server.judge_requests)) == (6, 4)


@pytest.mark.parametrize("breaks_off", [fail(400), call("ask_user", question="Which?", choices=[])])
def test_a_solution_outlasts_a_pause_and_the_broken_attempt_does_not(kernel, server, breaks_off):
    mean = [code("mean = sum(rows) / len(rows)"), say("Done.")]
    server.script(*mean, code("rows[:] = rows[2:]"), breaks_off)
    assert "Solution 1: mean = 2" in kernel.fails(GOAL).text
    assert kernel.value("rows, 'mean' in globals()") == ([1, 2, 3], False)
    server.script(*mean)
    assert "Solutions 1 and 2 agree" in kernel.ok("%goal resume --yes all of them").text
    assert kernel.value("mean") == 2
    assert "sum(rows)" not in server.agent_requests[-2].text


def test_attempts_do_not_see_each_other_across_a_question(kernel, server):
    server.script(code("mean = 12 / 6"), call("ask_user", question="All rows?"), *solves(2, 2))
    kernel.fails(GOAL)
    kernel.ok("%goal resume --yes all of them")
    second = server.agent_requests[-2].text
    assert ("12 / 6" in second, "all of them" in second) == (False, True)


def test_a_solution_that_cannot_be_confirmed_names_the_one_that_differs(kernel, server):
    server.script(*solves(1, "open('log', 'w').write('xx')"))
    assert "Solution 1 gave mean = 1" in kernel.ok(GOAL.replace(" --attempts 3", "")).text


def test_a_chosen_solution_asks_before_it_repeats_what_was_to_run_once(kernel, server):
    sends = call("run_python", code="open('sent', 'a').write('x')", once=True)
    server.script(sends, *solves(1, 2, 3))
    kernel.fails(GOAL)
    kernel.fails("%goal resume --choose 1")
    assert kernel.value("open('sent').read(), gp.current_goal().cause_kind") == (
        "x",
        "needs the user",
    )


def test_stop_undoes_the_attempt(kernel, server):
    server.script(*solves(1), code("rows.clear()"), say("", silent=True))
    cell = kernel.start(GOAL)
    kernel.until(lambda: len(server.agent_requests) == 4)
    kernel.interrupt()
    kernel.finish(cell)
    assert kernel.value("rows, gp.current_goal().cause_kind") == ([1, 2, 3], "stopped")


def test_a_chosen_solution_is_judged_and_one_that_fails_leaves_nothing(kernel, server):
    server.script(*solves(1, 2, 3))
    kernel.fails(GOAL)
    kernel.ok("%goal add assert mean > 1\n%goal add it is the largest")
    assert "Solution 1 does not meet" in kernel.fails("%goal resume --choose 1").error
    server.script(judge=[verdict(False, "3 is larger.", unmet=[1]), verdict(True)])
    assert "3 is larger." in kernel.fails("%goal resume --choose 2").error
    assert kernel.value("rows, 'mean' in globals()") == ([1, 2, 3], False)
    kept = kernel.ok("%goal resume --choose 3").rewritten
    assert (kernel.value("rows, mean"), kept.count("rows.append")) == (([1, 2, 3, 0], 3), 1)
    assert "mean = 3" in server.judge_requests[-1].last


def test_one_solution_and_a_failure_is_no_agreement(kernel, server):
    server.script(*solves(1, -1))
    cell = kernel.fails(GOAL.replace("--attempts 3", "--attempts 2 --turns 1"))
    assert ("Solution 1" in cell.text, "Solution 2" in cell.text) == (True, False)


@pytest.mark.parametrize(
    ("piece", "why"),
    [("mean = open('log', 'a').write('x')", "outside the kernel"), ("mean = Big()", "no value")],
)
def test_what_cannot_be_done_twice_or_compared_gets_a_caveat(kernel, server, piece, why):
    kernel.ok("class Big:\n    def __gt__(self, _):\n        return True")
    server.script(code(piece), say("Done."))
    text = kernel.ok(GOAL.replace(" --attempts 3", "")).text
    assert ("with caveats" in text, why in text) == (True, True)


def test_results_too_large_to_copy_agree_only_if_they_are_equal(kernel, server):
    kernel.ok("import numpy as np")
    pieces = (f"big = np.zeros(3_000_000); big[-1] = {last}" for last in (1, 2, "2 * 1"))
    server.script(*(reply for piece in pieces for reply in (code(piece), say("Done."))))
    text = kernel.ok("%%goal --yes --agree\nMake `big`\nassert big.any()").text
    assert "Solutions 2 and 3 agree on big." in text


def test_it_needs_a_check(kernel):
    assert "has no check" in kernel.fails("%%goal --agree\nThe mean").error


@pytest.mark.parametrize(
    ("one", "other", "is_alike"),
    [
        (np.float32(0.1), 0.1, True),
        (np.int64(3), 3.0, True),
        (10_000_001, 10_000_002, False),
        (0.301, 0.3, False),
        (float("nan"), None, True),
        ("3", 3, False),
        ([1, 2], np.array([1.0, 2.0]), True),
        ([1, 2], [2, 1], False),
        (TABLE, TABLE.iloc[::-1][["v", "k"]], True),
        (TABLE, pl.DataFrame({"k": ["a", "b"], "total": [0.1 + 0.2, 2]}), True),
        (TABLE, TABLE.groupby("k").v.sum(), True),
        (TABLE.set_index("k").v, {"b": 2, "a": 0.3}, True),
        (TABLE, pd.concat([TABLE, TABLE]), False),
        (TABLE, TABLE.assign(v=[2.0, 0.3]), False),
    ],
)
def test_results_are_compared_as_an_analyst_would(one, other, is_alike):
    assert Result(one).is_comparable
    assert Result(one).is_like(Result(other)) is Result(other).is_like(Result(one)) is is_alike

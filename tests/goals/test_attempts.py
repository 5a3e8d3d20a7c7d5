"""`--attempts`: fresh starts from the cached prefix, with the agent's changes undone."""

import pytest
from support.replies import code, fail, say, verdict
from support.server import assert_extends

pytestmark = pytest.mark.forked

GOAL = "%%goal --yes --turns 1 --attempts 3\nTotal `rows` into x\nassert x == 6"
SPOILS = [code("rows.append(9); junk = 1; x = 0"), say("Done.")]
WORKS = [code("x = sum(rows)"), say("It is 6.")]


@pytest.fixture(autouse=True)
def _rows(kernel):
    kernel.ok("rows = [1, 2, 3]")


def test_each_attempt_starts_from_the_same_request_and_variables(kernel, server, api):
    server.script(*SPOILS, *SPOILS, *WORKS, say("Yes."))
    cell = kernel.ok(GOAL)
    first, _, second, _, third, last = server.agent_requests
    assert first.items == second.items == third.items
    assert "Goal: Total `rows` into x\n" in first.last
    assert kernel.value("rows, x, 'junk' in globals()") == ([1, 2, 3], 6, False)
    assert "Attempt 3 of 3" in cell.text
    assert "sum(rows)" in cell.rewritten
    assert "junk" not in cell.rewritten
    causes = kernel.value("[row['miss_cause'] for row in gp.ledger().rows()]")
    assert causes[-7:].count("branch") == 2

    kernel.ok("%ask sure?")
    assert_extends(last, server.seen[-1])
    assert "junk" not in server.seen[-1].text
    assert "Undone" in kernel.ok("%goalplan undo").text
    assert kernel.value("rows, 'x' in globals()") == ([1, 2, 3], False)


def test_going_back_is_not_taken_for_a_server_that_drops_history(kernel, server):
    server.script(code("x = 0; print('long ' * 999)"), say("Done."), *WORKS)
    assert "dropping old messages" not in kernel.ok(GOAL).text


def test_the_last_attempt_stays_and_ends_the_goal(kernel, server):
    server.script(*SPOILS * 3)
    assert "out of turns" in kernel.fails(GOAL).error
    assert kernel.value("rows") == [1, 2, 3, 9]


@pytest.mark.parametrize(
    ("stuck", "judged", "why"),
    [
        ([code("1 / 0")] * 2, [], "the same failing code"),
        ([code(f"{n} / 0") for n in range(3)], [], "3 pieces of code failed"),
        ([say("It is 6.")], [], "no new code"),
        ([say("It is, it is", finish="length")] * 2, [], "cut off"),
        ([say("GIVE UP: too hard")], [verdict(False)], "gave up"),
    ],
)
def test_a_stuck_attempt_does_not_use_up_its_turns(kernel, server, stuck, judged, why):
    server.script(*stuck, *WORKS, judge=judged)
    assert why in kernel.ok(GOAL.replace("--turns 1", "--turns 9")).text
    assert server.agent_requests[-2].items == server.seen[0].items


def test_a_fresh_start_is_sampled_and_allow_all_lasts(kernel, server):
    kernel.ok("%config GoalPlan.extra_body = {'temperature': 0}")
    server.script(*SPOILS, *WORKS)
    cell = kernel.start(GOAL.replace(" --yes", ""), live=True)
    kernel.press("Allow all")
    assert kernel.finish(cell).status == "ok"
    assert [seen.body["temperature"] for seen in server.agent_requests] == [0, 0, 0.8, 0.8]


def test_made_up_data_is_undone_though_the_checks_pass(kernel, server):
    kernel.ok("import pandas as pd\ndf = pd.DataFrame({'a': range(101)})")
    server.script(code("df = pd.DataFrame({'a': [1]}); m = 1"), code("m = df.a.mean()"), say("50."))
    cell = kernel.ok("%%goal --yes --attempts 2\nThe mean of `df`\nassert m >= 0")
    assert kernel.value("float(m)") == 50
    assert "with caveats" not in cell.text


def test_it_goes_back_to_its_own_start_and_not_to_an_earlier_runs(kernel, server):
    kernel.ok("import numpy as np\ngrid = np.zeros(3)")
    server.script(code("grid += 1"), say("Done."), code("grid += 10"), say("Done."))
    server.script(code("x = grid.sum() * 2"), say("Done."))
    kernel.fails(GOAL.replace("--attempts 3", ""))
    assert "grid += 1\n" in kernel.ok(GOAL).rewritten
    kernel.ok("%goalplan undo")
    assert kernel.value("grid.tolist()") == [0, 0, 0]


def test_there_is_no_fresh_start_on_data_that_cannot_be_put_back(kernel, server):
    kernel.ok("import numpy as np\nbig = np.zeros(300_000)\n%config GoalPlan.undo_memory = 1")
    server.script(code("big += 1; x = 0"), say("Done."))
    cell = kernel.fails(GOAL)
    assert "Undo has no copy of big" in cell.text
    assert "Attempt 2" not in cell.text


def test_a_fault_and_a_restart_just_after_a_branch_leave_a_valid_history(new_kernel, server):
    server.script(*SPOILS, fail(400))
    first = new_kernel()
    first.ok("%load_ext goalplan_magics\nrows = [1, 2, 3]")
    first.fails(GOAL)
    first.kill()
    server.script(*WORKS)
    second = new_kernel(first.id)
    second.ok("%load_ext goalplan_magics\nrows = [1, 2, 3]")
    assert "Attempt 2 of 3" in second.ok("%goal resume --yes").text
    assert_extends(server.seen[0], server.agent_requests[-1])
    assert "junk" not in server.agent_requests[-1].text


def test_a_bad_count_is_refused(kernel):
    assert "whole number" in kernel.fails("%%goal --attempts 0\nassert 1").error

"""`ask` and `run_goal`, in a script, in an event loop, under pytest and in a notebook."""

import asyncio
import builtins
import subprocess
import sys

import pytest
from IPython import get_ipython
from support.replies import code, say

from goalplan_magics import GoalPlanError, ask, ledger, run_goal

GOAL = """
    Total `rows`
    assert total == sum(rows)
"""
WORKS = [
    code("def add(items):\n    return sum(items) * len(rows) // len(rows)\ntotal = add(rows)"),
    say("Done."),
]


def test_it_works_in_the_given_variables_and_leaves_nothing_behind(configured, server):
    server.script(*WORKS)
    variables, before = {"rows": [1, 2]}, (sys.modules["__main__"], sys.stdout, set(vars(builtins)))
    goal = run_goal(GOAL, yes=True, namespace=variables)
    assert (goal.status, goal.code.splitlines()[-1]) == ("satisfied", "total = add(rows)")
    assert (variables.keys(), variables["add"]([5])) == ({"rows", "add", "total"}, 5)
    assert (sys.modules["__main__"], sys.stdout, set(vars(builtins))) == before
    assert get_ipython() is None


def test_a_script_that_imported_ipykernel_is_not_given_its_debugger(configured, server):
    server.script(say("Hello."))
    script = (
        "import sys, ipykernel\nfrom goalplan_magics import ask\nask('hello?')\n"
        "assert 'ipykernel.kernelapp' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], stdin=subprocess.DEVNULL, check=True)


def test_calls_in_a_loop_share_a_prefix_and_no_conversation(configured, server):
    async def regions():
        return [run_goal(GOAL, yes=True, namespace={"rows": [n]}).status for n in range(5)]

    server.script(*WORKS * 5)
    requests = len(ledger().rows())
    assert asyncio.run(regions()) == ["satisfied"] * 5
    assert all(seen.body == server.seen[0].body for seen in server.agent_requests[::2])
    assert len(ledger().rows()) == requests + 15


def test_with_nobody_to_ask_no_code_runs(configured, server):
    server.script(code("total = 3"), code("total = 3"))
    goal = run_goal(GOAL, namespace=(variables := {"rows": [3]}))
    assert (goal.status, goal.cause_kind, variables) == ("paused", "needs the user", {"rows": [3]})
    with pytest.raises(GoalPlanError, match="Nobody can be asked"):
        ask("what is the total?")


@pytest.mark.parametrize("options", [{"turns": 0}, {"attempts": "2"}, {"namespace": []}])
def test_a_bad_argument_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        run_goal(GOAL, **options)


def test_a_script_is_asked_at_its_prompt_and_keeps_the_results(configured, server):
    server.script(code("top = max(rows)\nprint(top)"), say("It is 7."))
    script = (
        "from goalplan_magics import ask\nrows = [7]\nanswer = ask('the top?')\n"
        "print([answer.text, answer.code, top])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input="y\n", capture_output=True, text=True
    )
    assert done.stdout.endswith("['It is 7.', 'top = max(rows)\\nprint(top)', 7]\n"), done.stderr


def test_in_a_notebook_it_asks_with_buttons_and_leaves_the_conversation_alone(kernel, server):
    server.script(say("Hello."), *WORKS, *WORKS, say("Yes."))
    kernel.ok("from goalplan_magics import run_goal\nrows = [1, 2]\n%ask hi")
    cell = kernel.start(f"goal = run_goal({GOAL!r})", live=True)
    kernel.press("Allow")
    assert kernel.finish(cell).status == "ok"
    kernel.ok(f"run_goal({GOAL!r}, yes=True, namespace=(other := {{'rows': [9]}}))")
    assert kernel.value("goal.status, total, other['total']") == ("satisfied", 3, 9)
    kernel.ok("%ask still there?")
    assert ("Hello." in server.seen[-1].text, "def add" in server.seen[-1].text) == (True, False)

"""What comes back after the kernel dies."""

import shutil
import stat
from pathlib import Path

import pytest
from support.replies import code, fail, say, verdict

LOAD = "%load_ext goalplan_magics"
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("api_name", ["responses", "messages"])  # which replay signed thinking
def test_conversation_plan_and_goal_come_back_and_nothing_runs(
    new_kernel, restart, server, journals, api_name
):
    kernel = new_kernel(GOALPLAN_API=api_name)
    server.script(
        say("1. Café 🙂."),
        code("x = 1"),
        say("Done."),
        say("", silent=True),
        judge=[verdict(False, "More.")],
    )
    kernel.ok(f"{LOAD}\n%plan first")
    kernel.start("%%goal --yes\nWork\n- well")
    server.wait_for_requests(5)

    kernel = restart(kernel, GOALPLAN_API=api_name)
    notice = kernel.ok(LOAD).text
    assert "a pending plan" in notice
    assert "paused goal" in notice
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).plan") == "1. Café 🙂."
    assert kernel.value("gp.current_goal().status, gp.current_goal().turns_used") == ("paused", 1)
    assert "Turn 1, not yet (judge): More." in kernel.ok("%goal").text
    assert kernel.value("'x' in globals()") is False
    assert len(server.seen) == 5

    server.script(say("Done again."), judge=[verdict(True)])
    kernel.ok("%goal resume")
    news, _, continuation = server.agent_requests[-1].items[-3:]
    assert "The kernel restarted. Every variable" in news["content"]
    assert continuation["content"].endswith("Outstanding:\n- well")
    server.assert_append_only()
    assert stat.S_IMODE((journals / f"{kernel.id}.jsonl").stat().st_mode) == 0o600
    assert stat.S_IMODE(journals.stat().st_mode) == 0o700

    kernel.ok("%goalplan reset")
    kernel = restart(kernel)
    assert kernel.ok(LOAD).text == ""
    assert kernel.value("gp.current_goal(), gp.get_pending_plan(gp.current_scope())") == (
        None,
        None,
    )


def test_a_new_kernel_takes_up_this_notebooks_earlier_goal(new_kernel, server):
    first = new_kernel(JPY_SESSION_NAME="/notebooks/a.ipynb")
    server.script(code("x = 0"), fail(400))
    first.ok(LOAD)
    first.fails("%%goal --yes\nSet x\nassert x == 1")
    goal_id = first.value("gp.current_goal().id")
    first.kill()

    stranger = new_kernel(JPY_SESSION_NAME="/notebooks/b.ipynb")
    assert goal_id not in stranger.ok(f"{LOAD}\n%goal list").text
    second = new_kernel(JPY_SESSION_NAME="/notebooks/a.ipynb")
    assert f"{goal_id}  paused" in second.ok(f"{LOAD}\n%goal list").text
    server.script(code("x = 1"), say("Done."))
    second.ok(f"%goal resume {goal_id} --yes")
    assert all(told in server.seen[2].last for told in ("x = 0", "Goal: Set x"))
    assert second.ok("%goal list").text.count(goal_id) == 1


def test_no_journal_when_off_or_for_the_default_scope_and_a_late_one_is_whole(
    new_kernel, restart, server, journals
):
    kernel = new_kernel(GOALPLAN_JOURNAL="off")
    server.otherwise = say("1. Go.")
    kernel.ok(f"{LOAD}\n%plan unrecorded")
    assert not journals.exists()
    kernel.ok("%config GoalPlan.journal = True\n%goalplan")
    kernel.value("gp.generate_plan('in the default scope')")
    assert "default scope" not in next(journals.glob("*.jsonl")).read_text()
    assert "pending plan" in restart(kernel).ok(LOAD).text


def test_a_journal_of_format_1_opens_whole(new_kernel, server, journals):
    """The fixture is what a release wrote. It is never regenerated."""
    journals.mkdir(parents=True)
    shutil.copy(FIXTURES / "journal-format-1.jsonl", journals / "format-1.jsonl")
    kernel = new_kernel("format-1", GOALPLAN_API="responses")
    assert "left as it is" not in kernel.ok(LOAD).text
    plan = kernel.ok("%plan").text
    assert "[done earlier] 1. Load the café's sales.\n  [begun] 2. Sum them." in plan
    assert "[begun] 2. Sum them.\n  [unticked] 3. Plot." in plan
    assert "+ 3. Plot." in plan
    goals = [line.split()[1] for line in kernel.ok("%goal list").text.strip().splitlines()]
    assert goals == ["satisfied", "paused", "paused"]
    assert "sub-goal of" in kernel.ok("%goal").text

    server.script(say("1. New."))
    kernel.ok("%plan again")
    sent = server.seen[0].text
    for remembered in ("before the compaction", "Sum them.", "total = 3", "Outstanding:"):
        assert remembered in sent


def test_plots_and_a_goal_of_many_turns_come_back_byte_for_byte(new_kernel, restart, server):
    plot = "import PIL.Image\nx = 0\nPIL.Image.new('RGB', (30, 20), 'red')"
    server.script(code(plot), say("Drawn."), code("x = 1"), say("One."), code("x = 2"), fail(400))
    kernel = new_kernel(GOALPLAN_SHARE="figures")
    kernel.ok(LOAD)
    kernel.fails("%%goal --yes\nassert x == 9")
    goal = kernel.value("repr(gp.current_goal())")

    kernel = restart(kernel, GOALPLAN_SHARE="figures")
    server.script(say("Red."))
    kernel.ok(f"{LOAD}\n%ask which colour?")
    assert kernel.value("repr(gp.current_goal())") == goal
    assert len(server.seen[-1].images) == 1
    server.assert_append_only()


def test_after_a_restart_a_step_is_not_done_until_its_code_has_run_again(
    new_kernel, restart, server
):
    kernel = new_kernel()
    server.script(say("1. Load.\n2. Sum."), code("x = 1", step=1), code("y = 1", step=2), fail(400))
    kernel.ok("%load_ext goalplan_magics\n%plan sum it")
    kernel.fails("%go --yes")
    assert "[done] 1. Load." in kernel.ok("%plan").text

    kernel = restart(kernel)
    card = kernel.ok("%load_ext goalplan_magics\n%plan", live=True)
    kernel.set(kernel.widget("Step 2"), value=False)
    kernel.until(lambda: "[unticked] 2." in card.text)
    assert "[done earlier] 1. Load." in card.text
    assert "gp-chip gp-good" not in card.html + str(kernel.widgets)
    server.script(say("Done."))
    kernel.ok("%go --yes")
    assert ("[done] 1. Load." in card.text, kernel.value("x")) == (True, 1)

"""A journal that release cd47280 wrote, with a scripted model. It is never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
from support.replies import code, say

from goalplan_magics.core.state import ScopeState
from goalplan_magics.journal.journal import read_journal

pytestmark = pytest.mark.forked

FIXTURE = Path(__file__).parents[1] / "fixtures" / "journal-format-3.jsonl"
LINES = [json.loads(line) for line in FIXTURE.read_text("ascii").splitlines()[1:]]
# By the first line of the intent: the status, and some words of its cause.
GOALS = {
    "Total the prices": ("satisfied", "It says how."),
    "Improve pred": ("satisfied", "Every check passes."),
    "Set second": ("satisfied", "Every check passes."),
    "Out of turns": ("abandoned", "Not met after 1 turn"),
    "Impossible": ("impossible", "One is less than two."),
    "Stalled": ("paused", "It stalled"),
    "Gave up": ("paused", "Too hard."),
    "Provider error": ("paused", "answered 400"),
    "Cut off": ("paused", "limit"),
    "Unreadable judge": ("paused", "unreadable twice"),
    "Nobody to ask": ("paused", "Nobody can be asked"),
    "Denied": ("paused", "You denied"),
    "Stopped": ("paused", "Stopped."),
    "Token budget": ("paused", "token budget"),
    "Parent": ("paused", "sub-goal"),
    "Child": ("paused", "answered 400"),
    "Question": ("paused", "Which currency?"),
    "sum the sales": ("paused", "unticked"),
    "Killed": ("active", ""),
}


@pytest.fixture(scope="module")
def state():
    restored = ScopeState()
    for event in read_journal(FIXTURE).events:
        restored.apply(event)
    return restored


def by_intent(state):
    return {record.goal.intent.split("\n")[0]: record for record in state.goals.values()}


def test_every_line_of_every_type_is_read():
    assert len(read_journal(FIXTURE).events) == len(LINES)
    assert {line["type"] for line in LINES} == {
        *("prefix", "queued", "appended", "plan", "goal"),
        *("verdict", "continuation", "attempt", "branch", "reset"),
    }


def test_every_goal_comes_back_with_its_cause(state):
    goals = by_intent(state)
    assert goals.keys() == GOALS.keys()
    for intent, (status, cause) in GOALS.items():
        assert goals[intent].goal.status == status
        assert cause in goals[intent].goal.cause
    judged = goals["Total the prices"]
    assert judged.goal.criteria == ("say how it was done",)
    assert judged.goal.checks == ("assert total == 6", "assert total != 6007  # hidden")
    assert (judged.protected, set(judged.states.values())) == (("prices",), {"met"})
    assert goals["Improve pred"].goal.caveats == (
        "The run changed `truth`, which a check depends on.",
    )
    assert goals["Child"].goal.parent == goals["Parent"].goal.id


def test_the_revised_plan_comes_back_with_its_untick_and_progress(state):
    plan = state.plan
    assert (plan.revision, plan.skipped, plan.started) == (2, (3,), True)
    assert plan.previous == "1. Load the café's sales.\n2. Sum them.\n3. Plot them."
    assert plan.text.startswith(f"{plan.previous}\n4. Report the sum.")
    assert plan.goal_id == by_intent(state)["sum the sales"].goal.id
    assert (plan.progress[1], 2 in plan.progress) == ("done", True)


def test_the_restored_conversation_goes_on(new_kernel, server, journals, state):
    journals.mkdir(parents=True)
    shutil.copy(FIXTURE, journals / "format-3.jsonl")
    kernel = new_kernel("format-3", GOALPLAN_SHARE="figures")
    assert "Restored after the restart" in kernel.ok("%load_ext goalplan_magics").text
    plan = kernel.ok("%plan").text
    assert "[done earlier] 1. Load the café's sales." in plan
    assert "[unticked] 3. Plot them." in plan
    goals = {intent: record.goal.id for intent, record in by_intent(state).items()}
    listed = kernel.ok("%goal list").text
    assert all(goal_id in listed for goal_id in goals.values())
    assert "Turn 1, not yet (judge): It does not say how." in (
        kernel.ok(f"%goal {goals['Total the prices']}").text
    )
    assert "Which currency?" in kernel.ok(f"%goal {goals['Question']}").text

    server.script(code("currency = 'euro'"), say("In euros."))
    kernel.ok(f"%goal resume {goals['Question']} --yes euros, please")
    sent = server.seen[0]
    for message in state.conversations["agent"].messages:
        assert json.dumps(message.content, ensure_ascii=False)[1:-1] in sent.text
    for remembered in ("before the compaction", "It is red.", "Second try.", "euros, please"):
        assert remembered in sent.text
    for gone in ("Be forgotten", "First try.", "6007", "doubloons"):
        assert gone not in sent.text
    assert len(sent.images) == 1

    server.script(code("# step 2\ntotal = 6\n# step 4\nreport = '6'"), say("Reported."))
    assert "Goal satisfied" in kernel.ok("%go --yes").text
    server.assert_append_only()

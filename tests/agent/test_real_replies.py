"""Real models' replies, as llama.cpp streamed them. See support.record_replies."""

import json
import re
from pathlib import Path

import pytest
from support.replies import Reply

FOLDER = Path(__file__).parents[1] / "fixtures" / "real-replies"
RUNS = json.loads((FOLDER / "runs.json").read_bytes())


@pytest.fixture
def replay(kernel, server):
    def last_cell(name):
        files = sorted((FOLDER / name).glob("*.sse"))
        server.script(*(Reply(body=file.read_bytes().decode()) for file in files))
        if not name.startswith("3b-"):  # the scripted server does not report the model's size
            kernel.ok("%config GoalPlan.brief = 'short'")
        cells = [kernel.run(source) for source in RUNS[name]]
        assert len(server.seen) == len(files)
        return cells[-1]

    return last_cell


def test_a_native_call_runs_and_its_repeats_end_the_turn(replay, kernel, server):
    cell = replay("native-call")
    assert kernel.value("product") == 391
    assert len(server.seen[1].results) == 1
    assert "keeps sending the same code" in cell.error


def test_a_block_in_place_of_a_call_runs_and_is_checked(replay, kernel, server):
    cell = replay("block-with-tools")
    assert server.seen[0].body["tools"]
    assert kernel.value("gp.current_goal().status") != "satisfied"
    assert "= 'ADAKINGLOVELACE'" in cell.text


def test_fresh_starts_go_on_until_one_passes(replay, kernel, server):
    replay("fresh-start")
    assert kernel.value("gp.current_goal().status, clock(605)") == ("satisfied", "10:05")
    assert len({json.dumps(seen.items) for seen in server.seen}) == 1


def test_of_three_steps_the_unticked_one_does_not_run(replay, kernel):
    cell = replay("plan")
    assert kernel.value("total, 'top' in globals(), low") == (55.5, False, 4.75)
    assert re.findall(r"\[(\w+)\] \d", cell.text) == ["done", "unticked", "done"]
    assert "No output or look showed: 55.25" in cell.text  # the model misquotes the total
    assert "Step 3: done" not in cell.text


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("fix-typo", ["+ w = math.fsum(rows)"]),
        ("3b-fix-typo", ["+ w = math.fsum(rows)"]),
        # Each of these two gives all three cells in one block.
        ("fix-types", ["+ mean = sum(float(weight) for weight in weights) / count"]),
        ("3b-fix-types", ["+ weights = [float(x) for x in ['1.5', '2.5']]"]),
        ("fix-loop", []),  # it gives the cell back as it was
        ("3b-fix-loop", ["+     value += stock[fruit] * prices[fruit]"]),
    ],
)
def test_a_reply_to_fix_changes_only_the_line_at_fault(replay, name, changes):
    assert re.findall(r"(?m)^\+ .*\S", replay(name).text) == changes


def test_a_plan_follows_a_look(replay, kernel, server):
    assert "[looked] inspect sales" in replay("3b-plan-with-looks").text
    assert "'north '" in server.seen[1].last
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).task").startswith("total")
    server.assert_append_only()


def test_python_after_look_is_refused_and_not_run(replay, server):
    assert ">>>" not in replay("3b-ask-with-looks").text
    assert "It makes no calls" in server.seen[1].last


def test_replies_with_no_code_pause_a_goal(replay, kernel):
    cell = replay("no-code-after-a-miss")
    assert kernel.value("gp.current_goal().status") == "paused"
    assert "No code ran in this turn" in cell.text

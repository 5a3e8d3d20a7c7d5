"""SmolLM2-1.7B-Instruct's replies, as llama.cpp streamed them. See support.record_replies."""

import json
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
        cells = [kernel.run(source) for source in RUNS[name]]
        assert len(server.seen) == len(files)
        return cells[-1]

    return last_cell


def test_a_native_call_runs_and_its_repeats_end_the_turn(replay, kernel, server):
    cell = replay("native-call")
    assert kernel.value("product") == 391
    assert len(server.seen[1].results) == 1
    assert "keeps sending the same code" in cell.text


def test_a_block_in_place_of_a_call_runs_and_is_checked(replay, kernel, server):
    cell = replay("block-with-tools")
    assert server.seen[0].body["tools"]
    assert kernel.value("gp.current_goal().status") != "satisfied"
    assert "= 'ADAKINGLOVELACE'" in cell.text


def test_fresh_starts_go_on_until_one_passes(replay, kernel, server):
    replay("fresh-start")
    assert kernel.value("gp.current_goal().status, clock(605)") == ("satisfied", "10:05")
    assert len({json.dumps(seen.items) for seen in server.seen}) == 1


def test_a_plan_whose_code_never_ran_stays_pending(replay, kernel):
    cell = replay("plan")
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).plan").startswith("1. ")
    assert "stopped part-way" in cell.text
    assert "[done]" not in cell.text


def test_replies_with_no_code_pause_a_goal(replay, kernel):
    cell = replay("no-code-after-a-miss")
    assert kernel.value("gp.current_goal().status") == "paused"
    assert "No code ran in this turn" in cell.text

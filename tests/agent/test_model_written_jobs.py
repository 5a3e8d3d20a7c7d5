"""Whole jobs, replayed. Their replies are model-written: a model saw only the requests.

They show that the loop carries such replies through, and say nothing of how often a model is right.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.replies import Reply

FOLDER = Path(__file__).parents[1] / "fixtures" / "model-written-jobs"
ENDING = "(g := gp.current_goal()).status, g.cause_kind, g.caveats"


def as_reply(written):
    calls = ((call["name"], json.dumps(call["arguments"])) for call in written.get("calls") or ())
    return Reply(written.get("text") or "", tuple(calls))


@pytest.fixture
def replay(kernel, server, tmp_path):
    def cells_of(name):
        job = json.loads((FOLDER / f"{name}.json").read_bytes())
        subprocess.run([sys.executable, "-c", job["files"]], cwd=tmp_path, check=True)
        kernel.ok(f"%cd -q {tmp_path}")
        replies = [as_reply(written) for written in job["replies"]]
        in_order = [lambda _: replies.pop(0)] * len(replies)
        server.script(*in_order, judge=in_order)
        kernel.draws_widgets, kernel.typed = False, job["typed"]
        cells = [
            kernel.finish(kernel.start(source, live=True, cell_id=f"c{number}"))
            for number, source in enumerate(job["cells"])
        ]
        assert (replies, kernel.typed) == ([], [])
        server.assert_append_only()
        return cells

    return cells_of


@pytest.mark.slow
def test_a_why_question_with_follow_ups(replay, kernel):
    _, why, follow_up, edit = replay("why-question")
    assert [cell.status for cell in (why, follow_up, edit)] == ["ok"] * 3
    assert "West" in why.rewritten
    assert any("image/png" in output.get("data", ()) for output in follow_up.outputs)
    assert '+ orders = pd.read_csv("orders.csv", parse_dates=' in edit.text
    assert kernel.value("type(orders.date[0]).__name__") == "str"  # until the user accepts


@pytest.mark.slow
def test_a_cleaning_plan_with_a_change_of_mind(replay, kernel):
    *_, denied, went_on = replay("change-of-mind")
    assert (denied.status, kernel.value(ENDING)) == ("error", ("satisfied", "verdict", ()))
    assert "proposes other checks" in went_on.text
    assert kernel.value("len(tidy), int(tidy.rating.isna().sum()), len(hotels)") == (240, 39, 249)
    kernel.ok("del tidy")
    kernel.ok(went_on.rewritten)
    assert kernel.value("len(tidy)") == 240


@pytest.mark.slow
def test_a_plan_on_a_database_a_workbook_and_parquet(replay, kernel, server):
    _, plan, went = replay("three-sources")
    looked = "\n".join(server.seen[2].results)
    assert all(value in looked for value in ("'saltmarsh '", "52000", "10613.49"))
    assert kernel.value(ENDING) == ("satisfied", "verdict", ())
    assert kernel.value("missed_regions") == ["Moorside", "Highcliff"]
    kernel.ok("del targets, customers, orders, result")
    kernel.ok(plan.rewritten)
    again = kernel.ok(went.rewritten).text
    assert (again.count("[same result]"), "are the same" in again) == (4, True)


def test_a_modelling_goal_with_a_leak(replay, kernel, server):
    goal = replay("leak")[-1]
    assert server.seen[0].is_judge  # the check passed from the start, on the leak
    assert "At the start, not yet (judge)" in goal.text
    assert kernel.value(ENDING) == ("satisfied", "verdict", ())
    assert kernel.value("bool((predict(test) == predict(test.assign(exit_survey_sent=0))).all())")

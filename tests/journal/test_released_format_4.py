"""A journal that release 2ca22c4 wrote, with a scripted model. It is never regenerated."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest
from support.replies import say
from support.server import text_of

from goalplan_magics.core.events import GoalChanged, PlanChanged
from goalplan_magics.core.state import ScopeState
from goalplan_magics.journal.format import EVENT_TYPES, Lines
from goalplan_magics.journal.journal import read_journal

pytestmark = pytest.mark.forked

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIXTURE = FIXTURES / "journal-format-4.jsonl"
# As "Class.field". The reader skips these, and would skip one that was renamed by mistake too.
RETIRED = set()
NEVER_WRITTEN = {"Goal.code", "Piece.shown"}

# In the order of the last work on each: the intent's first line, the status and the kind of cause.
GOALS = [
    ("Stalled", "paused", "stalled"),
    ("Out of turns", "abandoned", "out of turns"),
    ("Impossible", "impossible", "verdict"),
    ("Gave up", "paused", "gave up"),
    ("Nobody to ask", "paused", "needs the user"),
    ("Denied", "paused", "denied"),
    ("Stopped", "paused", "stopped"),
    ("Abandoned", "abandoned", "abandoned"),
    ("Child", "paused", "error"),
    ("Parent", "paused", "sub-goal"),
    ("Long", "abandoned", "out of turns"),
    ("Cut short", "paused", "cut short"),
    ("No work", "paused", "no work"),
    ("Unticked", "paused", "unticked"),
    ("Total the prices", "satisfied", "verdict"),
    ("Improve pred", "satisfied", "verdict"),
    ("Set second", "satisfied", "verdict"),
    ("Draw by eye", "satisfied", "verdict"),
    ("Draw", "satisfied", "verdict"),
    ("Disagree", "paused", "no agreement"),
    ("Kept", "satisfied", "verdict"),
    ("Kept", "satisfied", "judged when kept"),
    ("Killed", "paused", "kernel ended"),
    ("Unfinished", "paused", "error"),
    ("sum the sales", "abandoned", "abandoned"),
]

STATE = "gp.app.session.session_for(gp.current_scope()).state"


def merged(before, changes):
    inner = {k: merged(before.get(k) or {}, v) for k, v in changes.items() if isinstance(v, dict)}
    return before | changes | inner


def stored_lines(path):
    """Reads the lines with whole records, and with none of the package's code."""
    lines, last = [json.loads(line) for line in path.read_text("ascii").splitlines()[1:]], {}
    for line in lines:
        if "record_changes" in line:
            line["record"] = merged(last[line["type"]], line.pop("record_changes"))
        if line.get("record"):
            last[line["type"]] = line["record"]
    return lines


def fields_read(path):
    """Yields each stored field's name, the object that was read, and the stored value."""

    def walk(read, stored):
        if is_dataclass(read):
            for name, value in stored.items():
                yield name, read, value
                yield from walk(getattr(read, name, None), value)
        elif isinstance(read, tuple):
            for pair in zip(read, stored, strict=True):
                yield from walk(*pair)

    decode = Lines().decode
    for text, line in zip(path.read_bytes().splitlines()[1:], stored_lines(path), strict=True):
        del line["type"]
        yield from walk(decode(text), line)


def holds(read, stored):
    """Whether all that was stored is there. Fields that are newer, or retired, do not count."""
    if isinstance(stored, dict):
        found = {str(k): v for k, v in (read if isinstance(read, Mapping) else vars(read)).items()}
        retired = {name.partition(".")[2] for name in RETIRED}
        return all(holds(found[k], v) if k in found else k in retired for k, v in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


LINES = stored_lines(FIXTURE)
SINCE_RESET = LINES[[line["type"] for line in LINES].index("reset") + 1 :]


def stored_messages(channel):
    messages = []
    for line in SINCE_RESET:
        if line["type"] == "branch" and channel == "agent":
            del messages[line["kept"] :]
        elif line.get("channel") == channel:
            messages = [] if line.get("cause") == "compact" else messages
            messages += line.get("messages", [])
    return messages


def stored_history(goal_id):
    """An answered continuation takes the place of the line that was written as it went out."""
    history = []
    for line in (line for line in SINCE_RESET if line.get("goal_id") == goal_id):
        if line.get("answered"):
            history.pop()
        history.append({name: value for name, value in line.items() if name != "type"})
    return history


@pytest.fixture
def restored(new_kernel, journals):
    journals.mkdir(parents=True)
    shutil.copy(FIXTURE, journals / "format-4.jsonl")
    kernel = new_kernel("format-4", GOALPLAN_SHARE="figures")
    kernel.ok("%load_ext goalplan_magics")
    return kernel


def in_kernel(kernel, attribute):
    """Returns that part of the kernel's state as JSON would hold it."""
    return json.loads(kernel.value(f"__import__('json').dumps({STATE}.{attribute}, default=vars)"))


def test_the_fixture_has_every_type_of_line_and_sets_every_field():
    assert {line["type"] for line in LINES} == EVENT_TYPES.keys() - {"cell"}  # of format 5
    stored, with_a_value = set(), set()
    for name, read, value in fields_read(FIXTURE):
        stored.add(label := f"{type(read).__name__}.{name}")
        default = next((field.default for field in fields(read) if field.name == name), None)
        if value not in (default, [], {}):
            with_a_value.add(label)
    assert stored - with_a_value == NEVER_WRITTEN


@pytest.mark.parametrize("number", [1, 3, 4])
def test_no_stored_field_is_lost_or_changed_unless_it_is_retired(number):
    lost = {
        f"{type(read).__name__}.{name}"
        for name, read, value in fields_read(FIXTURES / f"journal-format-{number}.jsonl")
        if not (hasattr(read, name) and holds(getattr(read, name), value))
    }
    assert lost - RETIRED == set()


def test_both_conversations_come_back_byte_for_byte_and_go_on(restored, server, journals):
    conversations = in_kernel(restored, "conversations")
    for channel in ("agent", "judge"):
        assert holds(conversations[channel]["messages"], stored_messages(channel))
    messages = conversations["agent"]["messages"]
    assert [c["malformed"] for m in messages for c in m["calls"] if c["malformed"]] == [
        '{"code": "1 +'
    ]
    assert list(conversations["agent"]["results"]) == [messages[-1]["calls"][0]["id"]]
    assert in_kernel(restored, "task_in_question") == "add a title"
    assert server.seen == []

    server.script(say("1. Add the title."))
    restored.ok("%plan Sales")
    sent = server.seen[0]
    texts = iter(map(text_of, sent.items))
    assert all(message["content"] in texts for message in messages)  # and in their order
    for remembered in ("before the compaction", "Oui, le café ☕.", "Second try."):
        assert remembered in sent.text
    for gone in ("Be forgotten", "doubloons", "First try.", "6007"):
        assert gone not in sent.text
    (image,) = (image for message in messages for image in message["images"])
    assert sent.images == [(image["media_type"], image["data"])]

    journal = journals / "format-4.jsonl"
    assert journal.read_bytes().startswith(FIXTURE.read_bytes())
    plans = (event.record for event in read_journal(journal).events if hasattr(event, "change"))
    assert [*plans][-1].text == "1. Add the title."


def test_the_plan_comes_back_with_its_marks_and_its_code(restored):
    plan = in_kernel(restored, "plan")
    assert holds(plan, [line["record"] for line in LINES if line["type"] == "plan"][-1])
    assert plan["plan"]["task"] == "sum the sales\nRevised: and keep it short"
    assert plan["plan"]["plan"] == plan["previous"].replace("Zip up.", "Zip it up.")
    assert (plan["revision"], plan["has_run"]) == (2, True)
    assert (plan["skipped"], plan["ticked_again"], plan["reworded"]) == ([7], [8], [2])
    assert restored.value(f"{STATE}.plan.progress") == dict(
        enumerate(["done", "done", "ran", "raised", "failed", "running"], 1)
    )
    assert [(lost["title"], lost["mark"]) for lost in plan["lost"]] == [
        ("Archive everything.", "unticked"),
        ("Check the totals.", "done"),
    ]
    first, *_ = in_kernel(restored, f"cell_of({STATE}.plan.work).later_pieces")
    assert (first["step"], first["code"]) == ("1. Load the café's sales.", "sales = [1, 2]")
    assert "Zip it up." in restored.ok("%plan").text


def test_every_goal_comes_back_with_its_history(restored):
    records, histories = in_kernel(restored, "goals"), in_kernel(restored, "histories")
    titles = {key: record["goal"]["intent"].split("\n")[0] for key, record in records.items()}
    goals = [record["goal"] for record in records.values()]
    assert [(titles[g["id"]], g["status"], g["cause_kind"]) for g in goals] == GOALS
    stored = {x["record"]["goal"]["id"]: x["record"] for x in SINCE_RESET if x["type"] == "goal"}
    for goal_id, record in stored.items():
        # What was met rested on variables that a restart loses.
        assert holds(records[goal_id], {k: v for k, v in record.items() if k != "states"})
        assert holds(histories.get(goal_id, []), stored_history(goal_id))
        assert titles[goal_id] in restored.ok(f"%goal {goal_id}").text

    ids = {title: goal_id for goal_id, title in titles.items()}
    judged = records[ids["Total the prices"]]
    assert judged["goal"]["checks"] == ["assert total == 6", "assert total != 6007  # hidden"]
    assert (judged["protected"], set(judged["states"].values())) == (["prices"], {"stale"})
    assert judged["evidence"]["say how it was done"] == "total = sum(prices)"
    assert judged["guidance"][0].endswith("euros, please")
    turns = [entry for entry in histories[ids["Total the prices"]] if "verdict" in entry]
    assert [(turn["by"], turn["verdict"]["ok"]) for turn in turns] == [
        ("checks", False),
        ("judge", False),
        ("judge", True),
    ]
    assert records[ids["Child"]]["goal"]["parent"] == ids["Parent"]
    pieces = in_kernel(restored, f"cell_of({ids['Unfinished']!r}).later_pieces")
    assert [p["warning"]["kind"] if p["warning"] else p["code"] or p["once"] for p in pieces] == [
        *("prices.append(0)", "protected", "part-way", "import random\nlucky = random.random()"),
        *("unseeded", "order.append('sent')", "half = 1"),
    ]

    restored.ok(f"%goal resume {ids['Disagree']} --choose 2")
    assert restored.value("mean, gp.current_goal().status") == (3, "satisfied")


@pytest.mark.parametrize(
    ("number", "intents"),
    [(3, {"sum the sales"}), (4, {"Cut short", "No work", "Unticked", "sum the sales"})],
)
def test_the_checks_that_a_model_wrote_are_worked_out_though_since_allowed(number, intents):
    events = read_journal(FIXTURES / f"journal-format-{number}.jsonl").events
    goals = {e.record.goal.id: e.record for e in events if isinstance(e, GoalChanged)}
    found = [record for record in goals.values() if record.model_checks]
    assert {record.goal.intent.split("\n")[0] for record in found} == intents
    assert all(record.model_checks == record.goal.checks for record in found)
    assert any(record.checks_allowed for record in found)


def test_an_edit_that_reached_only_the_journal_is_found_from_the_text_in_its_cell():
    state = ScopeState()
    for event in read_journal(FIXTURE).events:
        state.apply(event)
        if isinstance(event, PlanChanged) and event.change == "edited":
            record = event.record
    assert state.as_last_edited(record.task, record.previous) == record.text != record.previous

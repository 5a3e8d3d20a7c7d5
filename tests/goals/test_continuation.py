"""Each sentence of the continuation's contract."""

import dataclasses
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import CONTINUATION_MAX_BYTES, Goal, Verdict, build_continuation
from goalplan_magics.goals.continuation import fit_continuation

NOT_YET = Verdict(False, "The total is wrong.")

wide = st.text(st.sampled_from("aé漢🙂\n"), max_size=20)
texts = st.text() | st.builds(lambda text, times: text * times, wide, st.integers(0, 300))
goals = st.builds(Goal, texts, st.lists(texts, max_size=30), checks=st.lists(texts, max_size=5))
verdicts = st.builds(Verdict, st.just(False), texts)


def content(goal, verdict=NOT_YET):
    return build_continuation(goal, verdict)["content"]


def test_it_is_a_user_message_with_the_intent_the_reason_and_what_is_outstanding():
    assert build_continuation(Goal("Sum it", ["be exact"], checks=["assert t == 3"]), NOT_YET) == {
        "role": "user",
        "content": "The goal is not met yet. Keep working on it.\nGoal: Sum it\n"
        "Reason: The total is wrong.\nOutstanding:\n- be exact\n- assert t == 3",
    }


@pytest.mark.parametrize("status", ["satisfied", "abandoned", "impossible"])
def test_a_terminal_goal_gets_none(status):
    assert build_continuation(Goal("x", status=status), NOT_YET) is None


@pytest.mark.parametrize("status", ["active", "paused"])
def test_an_open_goal_gets_one_unless_the_verdict_is_ok_or_impossible(status):
    goal = Goal("x", status=status)
    assert build_continuation(goal, NOT_YET) is not None
    assert build_continuation(goal, Verdict(True, "yes")) is None
    assert build_continuation(goal, Verdict(False, "never", impossible=True)) is None


def test_only_unmet_items_are_listed_and_none_means_all():
    goal = Goal("x", ["first", "second"], checks=["assert third"])
    assert content(goal, Verdict(False, "r", unmet=["second"])).endswith("Outstanding:\n- second")
    assert "Outstanding" not in content(goal, Verdict(False, "r", unmet=[]))
    assert content(goal).endswith("- first\n- second\n- assert third")


@given(goals, verdicts)
def test_it_never_exceeds_the_cap(goal, verdict):
    assert len(content(goal, verdict).encode()) <= CONTINUATION_MAX_BYTES == 1200


@given(st.sampled_from("é漢🙂"), st.integers(0, 4), st.integers(0, 4))
def test_it_never_cuts_a_character(character, intent_offset, reason_offset):
    goal = Goal("a" * intent_offset + character * 900)
    text = content(goal, Verdict(False, "b" * reason_offset + character * 900))
    assert re.search(f"Goal: a*{character}+…\nReason: b*{character}+…$", text)
    assert len(text.encode()) > CONTINUATION_MAX_BYTES - 4


@given(goals, verdicts)
def test_intent_and_reason_always_keep_a_share(goal, verdict):
    text = content(goal, verdict)
    assert f"Goal: {goal.intent[:60]}" in text
    assert f"Reason: {verdict.reason[:60]}" in text


@given(st.lists(st.integers(0, 700), max_size=60), texts)
def test_each_criterion_is_whole_or_counted_by_the_marker(lengths, reason):
    criteria = [f"<{number}>" + "ü" * length + "." for number, length in enumerate(lengths)]
    fitted = fit_continuation(Goal("Do it", criteria), Verdict(False, reason))
    missing = [criterion for criterion in criteria if f"\n- {criterion}" not in fitted.text]
    assert list(fitted.left_out) == missing
    assert not any(criterion.split("ü")[0] in fitted.text for criterion in missing)
    assert fitted.text.endswith(f"[+{len(missing)} more not shown]") == bool(missing)


def test_what_fits_exactly_is_not_cut_and_one_byte_more_is():
    room = CONTINUATION_MAX_BYTES - len(content(Goal("", ["c"])))
    assert fit_continuation(Goal("i" * room, ["c"]), NOT_YET).intent_cut == 0
    assert fit_continuation(Goal("i" * (room + 1), ["c"]), NOT_YET).intent_cut == 4


@given(goals, verdicts, st.integers(0, 9))
def test_no_counter_or_id_reaches_the_bytes(goal, verdict, turns):
    later = dataclasses.replace(goal, turns_used=turns, turn_budget=99, id="g-1", status="paused")
    assert content(later, verdict) == content(goal, verdict)


@given(st.permutations(["a", "b", "c", "extra", "more"]))
def test_the_order_of_unmet_changes_nothing(unmet):
    text = content(Goal("x", ["c", "b", "a"]), Verdict(False, "r", unmet=unmet))
    assert text.endswith("- c\n- b\n- a\n- extra\n- more")


def test_the_bytes_are_the_same_in_any_process():
    script = (
        "from goalplan_magics import *; items = {f'é{n}' * 9 for n in range(90)}; "
        "print(ascii(build_continuation(Goal('x', items), Verdict(False, 'r', unmet=items))))"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | changes)
        for changes in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", "TZ": "Asia/Tokyo"})
    }
    assert len(outputs) == 1
    assert b"more not shown" in outputs.pop()


def test_a_lone_surrogate_still_gives_utf8():
    assert "name?" in content(Goal("name\udce9")).encode().decode()


def test_goals_are_frozen_and_hashable_and_refuse_an_unknown_status():
    goal = Goal("x", ["a"])
    assert {goal} == {Goal("x", ("a",))} == {Goal("x", "a")}
    with pytest.raises(dataclasses.FrozenInstanceError):
        goal.status = "satisfied"
    with pytest.raises(ValueError, match="status"):
        Goal("x", status="done")

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import Goal, Verdict
from goalplan_magics.goals.judge import read_verdict

GOAL = Goal("the intent", ["first", "second"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(
    st.booleans(),
    st.text(min_size=1).filter(lambda text: text == text.strip()),
    st.sampled_from(["{}", "```json\n{}\n```", "Here is {{my}} verdict: {} Thanks."]),
    st.sampled_from([None, 2]),
)
def test_a_verdict_is_found_in_any_wrapping(ok, reason, wrapping, indent):
    answer = json.dumps({"ok": ok, "impossible": False, "reason": reason}, indent=indent)
    verdict = read_verdict(wrapping.format(answer), GOAL)
    assert (verdict.ok, verdict.reason, verdict.impossible) == (ok, reason, False)


@given(st.dictionaries(st.sampled_from(["ok", "impossible", "reason", "unmet"]), json_values))
def test_nothing_but_a_plain_true_is_success(answer):
    verdict = read_verdict(json.dumps(answer), GOAL)
    if verdict and verdict.ok:
        assert answer["ok"] is True
        assert not answer.get("impossible")
        assert not answer.get("unmet")


def test_booleans_may_be_spelt_as_in_python_and_the_reason_is_left_alone():
    answer = r'{ "ok": False, "impossible": True, "reason": "It printed \"ok\": True."}'
    assert read_verdict(answer, GOAL) == Verdict(False, 'It printed "ok": True.', True)


@given(st.integers(0, 44))
def test_a_cut_answer_is_unreadable(length):
    assert read_verdict('{"ok": true, "impossible": false, "reason": "x"}'[:length], GOAL) is None


@pytest.mark.parametrize(
    "text",
    [
        "Yes, it is met.",
        '{"ok": "false"}',
        '{"ok": 1}',
        'It printed {"ok": true}, but {"ok": false}',
        '{"a":' * 5000,
    ],
    ids=range(5),
)
def test_unreadable(text):
    assert read_verdict(text, GOAL) is None


@pytest.mark.parametrize(
    ("unmet", "expected"),
    [([2], ("second",)), (["1"], ("first",)), ([0], ("the intent",)), ([9], None), ([], None)],
)
def test_unmet_numbers_name_criteria_and_unknown_ones_mean_all(unmet, expected):
    answer = json.dumps({"ok": False, "reason": "r", "unmet": unmet})
    assert read_verdict(answer, GOAL) == Verdict(False, "r", unmet=expected)

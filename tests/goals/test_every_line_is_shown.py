"""Nothing that a user wrote in a goal or a `Done when:` block is dropped."""

import re

from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import Goal
from goalplan_magics.core.records import GoalRecord
from goalplan_magics.goals.body import parse_goal_body
from goalplan_magics.plans.plan import find_checks
from goalplan_magics.ui.cards.goal import goal_card

CHECKS = [
    "assert {0} == 1",
    "assert (\n    {0}\n    - {0}a\n)",
    "assert {0}  # hidden",
    "for {0} in rows:\n    print({0}a)\n    assert {0}b",
    "with {0}:\n    if {0}a:\n        assert_equal({0}b, 1)",
    "import {0}; assert {0}a",
]
SET_UP = ["{0} = 1", "import {0}", "{0}.seed(0)", "def {0}():\n    return {0}a", "df['{0}'] = 1"]
WORDS = ["Tidy {0} up", "- {0} is (mostly\n  {0}a", "-{0}", "a) {0}'s", "# {0}", "Later {0}:"]


def written(shapes):
    return "\n".join(shape.format(f"mark{number}x") for number, shape in enumerate(shapes))


def marks_in(text):
    return set(re.findall(r"mark\d+x[ab]?", text))


def card(goal):
    return goal_card(GoalRecord(goal), ()).text


@given(st.lists(st.sampled_from([*CHECKS, *SET_UP, *WORDS, "", "---", "```python"]), max_size=10))
def test_every_line_of_a_goal_is_on_its_card_and_every_assert_is_a_check(shapes):
    body = parse_goal_body(text := written(shapes))
    assert marks_in(card(Goal(body.intent, body.criteria, checks=body.checks))) == marks_in(text)
    checks = written(shape if shape in CHECKS else "" for shape in shapes)
    assert marks_in("\n".join(body.checks)) >= marks_in(checks)


@given(
    st.lists(st.sampled_from([*CHECKS, *SET_UP]), max_size=8), st.sampled_from(CHECKS), st.data()
)
def test_every_line_of_a_done_when_block_is_in_a_check(shapes, check, data):
    block = written(data.draw(st.permutations([*shapes, check])))
    checks = find_checks(f"1. Go.\n\nDone when:\n```python\n{block}\n```")
    assert marks_in(card(Goal("Go", checks=checks))) == marks_in(block)

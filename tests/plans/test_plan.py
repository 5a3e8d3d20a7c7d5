"""A plan's text: the prompt that hands it over, and its `Done when:` checks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import PendingPlan, compose_execution_prompt
from goalplan_magics.core.markdown import find_fences, split_python
from goalplan_magics.plans.plan import find_checks, find_steps


@given(st.text(), st.text())
def test_the_execution_prompt_holds_task_and_plan_word_for_word(task, plan):
    prompt = compose_execution_prompt(PendingPlan(task, plan, 0))
    assert task in prompt
    assert plan in prompt
    assert "without planning again" in prompt
    assert prompt == compose_execution_prompt(PendingPlan(task, plan, 99))


@pytest.mark.parametrize(
    "heading", ["Done when:", "**Done when:**", "### Done When", "**Done when**:"]
)
def test_checks_follow_their_heading(heading):
    plan = f"1. Go\n```python\nassert early\n```\n{heading}\n"
    plan += "```python\nimport os\nassert a\nassert (b ==\n 2)\n```"
    assert find_checks(plan) == ("import os\nassert a", "assert (b ==\n 2)")


@pytest.mark.parametrize(
    "step",
    [
        "1. ```python\n   x = 1\n   ```",
        "1. Set x: ```python\nx = 1\n```",
        "1. Set x\n   as in ```python\n   x = 1\n   ```",
        "1. Set x\n   ```python\nx = 1\n   ```",
        "1. Set x\n        ```python\n        x = 1\n        ```",
        "### Step 1: Set x ~~~py\nx = 1\n~~~",
        "> 1. Set x\n>    ```python\n>    x = 1\n>    ```\n",
    ],
)
@pytest.mark.parametrize(
    "ending",
    [
        "Done when:\n```python\nassert x\n```",
        "Done when: ```python\nassert x\n```",
        "✅ **Done when:**\n```python\nassert x\n```\nGood luck.",
        "Done when:\nassert x",
        "Done when:\n- `assert x`",
        "**Done when:** `assert x`",
    ],
)
def test_checks_are_found_wherever_a_fence_opens(step, ending):
    plan = f"{step}\n\n{ending}"
    assert find_checks(plan) == ("assert x",)
    assert find_fences(plan)[0].code == "x = 1"
    assert len(find_steps(plan)) == 1


def test_every_block_under_the_heading_counts():
    plan = "1. Go\n\nDone when:\n```python\nassert a\n```\nand\n```python\nassert b\n```"
    assert find_checks(plan) == ("assert a", "assert b")


def test_words_beside_a_fence_stay_prose_and_a_fence_in_a_docstring_stays_code():
    code = 'def f():\n    """\n    ```\n    """'
    assert split_python(f"Try: ```python\n{code}\n```\nThen ```x```.") == (
        "Try:\nThen ```x```.",
        [code],
    )
    assert split_python("Cut off:\n```python\nx = (") == ("Cut off:\n```python\nx = (", [])


def test_no_heading_is_no_checks_and_a_broken_block_is_an_empty_list():
    assert find_checks("1. Go\n```python\nassert x\n```") is None
    assert find_checks("1. Go\nDone when:\n```python\nassert x ==\n```") == ()

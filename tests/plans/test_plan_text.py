import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import PendingPlan, compose_execution_prompt
from goalplan_magics.core.markdown import find_fences, split_python
from goalplan_magics.plans.plan import find_checks, find_steps
from goalplan_magics.plans.step_tracker import find_sections, read_reports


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


@pytest.mark.parametrize(
    ("text", "reports"),
    [
        ("Step 1: done\n**Step 2: failed**", [(1, "done"), (2, "failed")]),
        ("- step\xa01: Done.\r\n- Step 12: done", [(1, "done"), (12, "done")]),
        ("Step 1: done\n```python\nx = '''\nStep 2: done\n'''\n```", [(1, "done")]),
        ("Step 3: not done", []),
        ("Step 3: done?", []),
        ("Step 1.2: done", []),
        ("Steps 1-3 are complete.", []),
        ("I will say Step 3: done later", []),
        ("`Step 3: done`", []),
    ],
)
def test_only_the_exact_form_on_its_own_line_is_a_report(text, reports):
    assert [(each.step, each.status) for each in read_reports(text)] == reports


@pytest.mark.parametrize(
    ("source", "sections"),
    [
        ("x = 1", [(0, True)]),
        ("import os\n# step 1\nx = 1\n\n## Step 2: sum\ny = 2", [(0, True), (1, True), (2, True)]),
        ("# Step 2 is left out\n# step 3\nx = 1\n# Step 4: done", [(3, True)]),
        ("# step 1\nx = '# step 2'\ny = '''\n# step 2\n'''", [(1, True)]),
        ("# step 1\n!echo it's\n# step 2\n%time x = 1", [(1, True), (2, True)]),
        ("def f():\n    # step 2\n    return 1", [(0, True), (2, False)]),
        ("x = 1  # step 2", [(0, True), (2, False)]),
        ("%%bash\n# step 2\necho (", [(0, False), (2, False)]),
    ],
)
def test_comments_divide_code_into_steps(source, sections):
    assert [(each.step, each.can_be_cut) for each in find_sections(source)] == sections

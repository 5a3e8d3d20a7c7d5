import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import PendingPlan, compose_execution_prompt
from goalplan_magics.core.fences import find_fences, split_python
from goalplan_magics.core.plans.plan import find_checks, find_steps
from goalplan_magics.core.plans.step_reports import read_step_reports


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
        ("Step 1: done\n**Step 2: failed** (no file)", [(1, "done"), (2, "failed")]),
        ("Step 1 is complete. Step 2: started", [(1, "done"), (2, "running")]),
        ("✅ Step 1: done", [(1, "done")]),
        ("Step 3 (summary): done", [(3, "done")]),
        ("Steps 1-3: done", [(1, "done"), (2, "done"), (3, "done")]),
        ("Steps 1, 2 and 4 are complete.", [(1, "done"), (2, "done"), (4, "done")]),
        ("Step 1: done, step 2: failed", [(1, "done"), (2, "failed")]),
        ("Step 1: done. Step 2: Clean it - failed", [(1, "done"), (2, "failed")]),
        ("Step 1: not yet. Step 2: done", [(2, "done")]),
        ("- [x] **Step 2 – Clean the data:** ✅ Done", [(2, "done")]),
        ("### Step 2/5 completed successfully 🎉", [(2, "done")]),
        ("| Step 1 | Load | done |\n| Step 2 | Sum | failed |", [(1, "done"), (2, "failed")]),
        ("Step 1 ✔️\nStep 2 ❌", [(1, "done"), (2, "failed")]),
        ("I've completed step 2. Starting step 3.", [(2, "done"), (3, "running")]),
        ("Step 2 failed with a KeyError", [(2, "failed")]),
        ("`Phase\xa02: done`", [(2, "done")]),
        ("Step 3: not done", []),
        ("❌ Step 3 (summary): not done", []),
        ("Step 3: Load - almost done", []),
        ("Step 3: done?\nStep 4: Load (done?)", []),
        ("Once step 1 is done, I will plot.", []),
        ("Step 1.2: done", []),
        ("Step 2: Running totals by month", []),
        ("Step 2: Keep the orders with status: completed", []),
        ("```python\n# Step 1: done\n```", []),
        ("I will say Step 3: done later", []),
        ("Step 3: Complete the missing values", []),
    ],
)
def test_only_a_plain_report_counts(text, reports):
    assert read_step_reports(text) == reports


def test_code_can_start_a_step_but_not_finish_it():
    assert read_step_reports("# Step 2: done\nx = 1", in_code=True) == [(2, "running")]

"""The steps of a plan. These shapes were written for this test, in the styles that models use."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import PendingPlan, compose_execution_prompt
from goalplan_magics.core.records import PlanRecord
from goalplan_magics.plans.plan import find_steps, outline
from goalplan_magics.ui.cards.plan import card_parts

CHECKS = "\n\nDone when:\n```python\nassert x\n```"
PLAIN = {
    "a list": "1. Load\n2. Sum\n3. Plot",
    "brackets and CRLF": "Here it is:\r\n\r\n1) Load\r\n2) Sum\r\n3) Plot\r\n\r\nShall I?",
    "nested numbers": "1. Load\n   1. from disk\n   2. as text\n2. Sum\n3. Plot\n   1. big",
    "bold lines": "**1. Load**\n**2. Sum**\n**3. Plot**",
    "bold lines after bullets": "**1. Load**\n- a\n**2. Sum**\n- b\n**3. Plot**\n- c",
    "bold titles": "1. **Load**\n   - a\n\n2. **Sum**\n\n   More.\n\n3. **Plot**",
    "bullets at the margin": "1. Load\n- a\n- b\n\n2. Sum\n- c\n\n3. Plot",
    "code inside": f"1. Load\n```\n7. no step\n```\n2. Sum\n3. Plot{CHECKS}",
    "numbered checks": "1. Load\n2. Sum\n3. Plot\n\nDone when:\n1. it adds up",
    "checks as the last item": "1. Load\n2. Sum\n3. Plot\n4. Done when:\n```python\nassert x\n```",
    "checks first": f"{CHECKS}\n\nSteps:\n1. Load\n2. Sum\n3. Plot",
    "dashes": "# Plan\n### Step 1 — Load\nText.\n### Step 2 – Sum\n### Step 3 - Plot",
    "numbered headings": "## 1. Load\n\n---\n\n## 2. Sum\n\n---\n\n## 3. Plot\n\n## Notes\nSlow.",
    "underlined": "Step 1: Load\n---\nStep 2: Sum\n---\nStep 3: Plot\n---",
    "task list": "- [ ] **Step 1: Load**\n- [ ] **Step 2: Sum**\n- [x] **Step 3: Plot**",
    "bulleted numbers": "* 1. Load\n* 2. Sum\n* 3. Plot",
    "no-break spaces": "1.\xa0Load\n2.\xa0Sum\n3.\u202fPlot",
    "no spaces": "1.Load\n2.Sum\n3.Plot",
    "bold labels": "**Step 1:** Load\n\n**Step 2**: Sum\n\n__Step 3.__ Plot",
    "titles below": "**Step 1**\nLoad\n\n**Step 2**\n\nSum\n\n**Step 3**\n\nPlot",
    "labels twice": "1. Step 1: Load\n2. **Step 2:** Sum\n3. Step 3 - Plot",
    "emoji": "### 📥 Step 1: Load\n### ➕ Step 2: Sum\n### 📊 **Step 3: Plot**",
    "keycaps": "1️⃣ Load\n2️⃣ Sum\n3️⃣ Plot",
    "spelled": "Step one: Load\nStep two: Sum\nStep three: Plot",
    "parentheses": "(1) Load\n(2) Sum\n(3) Plot",
    "ideographic commas": "1、Load\n2、Sum\n3、Plot",
    "German": "Schritt 1: Load\nSchritt 2: Sum\nSchritt 3: Plot",
    "quoted": "> 1. Load\n>    a detail\n> 2. Sum\n> 3. Plot",
    "indented": "    1. Load\n    2. Sum\n    3. Plot",
    "fenced": "```markdown\n1. Load\n2. Sum\n3. Plot\n```",
    "a table": "| # | Do | X |\n|---|---|---|\n| 1 | Load | a |\n| 2 | Sum | b |\n| 3 | Plot | c |",
    "under a bullet": "- **Steps:**\n  1. Load\n  2. Sum\n  3. Plot\n- **Time:** short",
    "sections": "## Inputs first\n\n## Prepare\n1. Load\n2. Sum\n## Output\n3. Plot",
    "a lead-in that names risks": "Here is a plan that avoids the risks:\n1. Load\n2. Sum\n3. Plot",
    "a first section called inputs": "## Inputs\n1. Load\n## Work\n2. Sum\n3. Plot",
}
AMBIGUOUS = {
    "all ones": "1. Load\n1. Sum\n1. Plot",
    "from zero": "0. Load\n1. Sum\n2. Plot",
    "assumptions": "Assumptions\n1. Small\n2. Clean\n\nSteps\n1. Load\n2. Sum\n3. Plot",
    "no blank line": "**Assumptions:**\n1. Small\n2. Clean\n**Steps:**\n1. Load\n2. Sum\n3. Plot",
    "one assumption": "## Assumptions\n1. Small\n## Steps\n1. Load\n2. Sum\n3. Plot",
    "an unknown list first": "What I saw:\n1. Gaps\n2. Dates\n\n### Plan\n1. Load\n2. Sum\n3. Plot",
    "questions": "1. Load\n2. Sum\n3. Plot\n\nOpen questions:\n1. Which year?\n2. Net?",
    "changes": "Changes to the plan:\n1. Median\n\nRevised plan:\n1. Load\n2. Sum\n3. Plot",
    "phases": "## Phase 1: Load\n1. a\n2. b\n## Phase 2: Sum\n1. c\n## Phase 3: Plot\n1. d",
    "phases, counted through": "## Phase 1\n1. Load\n2. Sum\n## Phase 2\n3. Plot",
    "bold phases": "**Phase 1: In**\n1. Load\n2. Sum\n\n**Phase 2: Out**\n3. Plot",
    "phased steps": "## Phase 1\n### Step 1: Load\n### Step 2: Sum\n## Phase 2\n### Step 3: Plot",
    "details under steps": "## Step 1: Load\n1. a\n2. b\n## Step 2: Sum\n## Step 3: Plot",
    "an overview": "1. In\n2. Out\n\n### Step 1: Load\n### Step 2: Sum\n### Step 3: Plot",
    "restarted lists": "### Prepare\n1. Load\n2. Sum\n### Show\n1. Plot",
    "numbered sections": "## 1. Goal\nTotals.\n## 2. Steps\n1. Load\n2. Sum\n3. Plot\n## 3. Risks",
    "a remark on a step": "1. Load\n2. Sum\n3. Plot\n\nStep 2: this one is slow.",
    "letters": "a) Load\nb) Sum\nc) Plot",
    "Roman": "I. Load\nII. Sum\nIII. Plot",
    "bullets": "Here's my plan:\n- Load\n  - a\n- Sum\n- Plot\n\nRisks:\n- Slow",
    "bullets with checks": f"Sure.\n\n- Load\n- Sum\n- Plot{CHECKS}",
    "boxes": "Sure.\n\n- [ ] Load\n- [ ] Sum\n- [ ] Plot",
    "bare headings": "# Plan\n## Load\n- a\n## Sum\n- b\n## Plot\n## Notes\n- c",
}
ANSWERS = [
    "The median ignores outliers, so step 2 uses it.",
    "Step 2: the median is there because of outliers.",
    "It is safer:\n- it ignores outliers\n- the data is skewed",
    "The plan uses it for two reasons:\n1. Outliers.\n2. Skew.",
    "In 2024. 3.5 was the mean.\n```python\n1. + x\n```",
    "## Median\nRobust.\n## Mean\nNot robust.",
]
SHAPES = PLAIN | AMBIGUOUS


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_gives_the_steps_that_a_reader_sees(name):
    text = SHAPES[name]
    assert [(s.number, s.title) for s in find_steps(text)] == [(1, "Load"), (2, "Sum"), (3, "Plot")]
    sent = compose_execution_prompt(PendingPlan("go", text))
    assert ("by these numbers:\n1. Load\n2. Sum\n3. Plot" in sent) == (name in AMBIGUOUS)
    shown = card_parts(PlanRecord(PendingPlan("go", text), skipped=(2,)), "pending").body
    (struck,) = [block.html for _, block in shown if "gp-skipped" in block.html]
    assert ('start="2"' in struck, "Sum" in struck, "Plot" in struck) == (True, True, False)


@pytest.mark.parametrize("group", ["## Task {}", "**Task {}**", "Task {}:", "### Aufgabe {}: Go"])
@pytest.mark.parametrize("step", ["{}. ", "Step {}: ", "#### Step {}: ", "- **Step {}:** "])
def test_where_steps_start_again_in_each_group_the_numbers_are_the_groups(group, step):
    lines = [
        line
        for n, names in enumerate([("Load", "Sum"), ("Drop", "Save")], 1)
        for line in ("", group.format(n), step.format(1) + names[0], step.format(2) + names[1])
    ]
    first, second = find_steps("\n".join(lines))
    assert (first.number, "Load" in first.text, "Sum" in first.text) == (1, True, True)
    assert (second.number, "Drop" in second.text, "Save" in second.text) == (2, True, True)


def test_one_numbered_title_is_no_group():
    steps = find_steps("## Quarter 1\n1. Load\n1. Sum")
    assert [step.title for step in steps] == ["Load", "Sum"]


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_has_no_steps(text):
    assert find_steps(text) == ()


def test_numbers_that_rise_are_kept_and_closing_words_are_no_part_of_a_step():
    steps = find_steps("2. Load\n   - fast\n5. Sum\n\nShall I?")
    assert [(step.number, step.text) for step in steps] == [(2, "Load\n- fast"), (5, "Sum")]


OPENINGS = ["", "1. ", "2. ", "- ", "  - ", "   1. ", "## ", "## Step 2: ", "> ", "**Step 1:** "]
OTHERS = ["", "```", "---", "Steps:", "Done when:", "| # | x |", "|---|---|", "- - 1. z", "1."]


@given(st.lists(st.sampled_from(OPENINGS) | st.sampled_from(OTHERS).map(lambda x: [x]), max_size=9))
def test_the_card_drops_no_line_of_any_plan(parts):
    lines = [p[0] if isinstance(p, list) else f"{p}word{n}x" for n, p in enumerate(parts)]
    text = "\n".join(lines)
    html = "".join(
        b.html for _, b in card_parts(PlanRecord(PendingPlan("go", text)), "pending").body
    )
    assert [n for n, p in enumerate(parts) if isinstance(p, str) and f"word{n}x" not in html] == []
    numbers = [step.number for step in outline(text).steps]
    assert numbers == sorted(set(numbers))

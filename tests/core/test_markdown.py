"""Python that a model leaves out of backticks is shown, and run, as it was written."""

import html

import pytest

from goalplan_magics import PendingPlan
from goalplan_magics.core.records import PlanRecord
from goalplan_magics.plans.plan import find_checks, find_steps
from goalplan_magics.ui.cards.plan import plan_card
from goalplan_magics.ui.markup import markdown

CODE = [
    "2*3*4",
    "price*qty == cost*qty",
    "x**2 + y**2",
    "x ** 2 + y ** 2",
    "(a+b)*(c+d)*(e+f)",
    "row[0]*row[1]*rate",
    "model.__class__.__name__",
]


def card(text):
    return html.unescape(plan_card(PlanRecord(PendingPlan("go", text)), "pending").html)


@pytest.mark.parametrize("code", CODE)
def test_an_answer_and_a_steps_title_keep_their_operators(code):
    assert markdown(f"**Note:** it is {code}, *roughly*") == (
        f"<p><strong>Note:</strong> it is {code}, <em>roughly</em></p>\n"
    )
    assert find_steps(f"1. **Compute** {code}\n2. Plot")[0].title == f"Compute {code}"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("**Step 1**(optional)", "<strong>Step 1</strong>(optional)"),
        ("*row*s", "<em>row</em>s"),
        ("**area is w*h**", "<strong>area is w*h</strong>"),
        ("这是**重点**内容", "这是<strong>重点</strong>内容"),
        ("__Load it__", "<strong>Load it</strong>"),
    ],
)
def test_emphasis_is_still_emphasis(text, shown):
    assert markdown(text) == f"<p>{shown}</p>\n"


@pytest.mark.parametrize("code", [*CODE, r"re.match(r'\.\d', s)", "s == '&amp;'", "model.coef_"])
@pytest.mark.parametrize(
    "form", ["Done when: {}", "**Done when:** {}", "**Done when: {}**", "### Done when\n{}"]
)
def test_an_unfenced_check_runs_and_is_shown_as_written(form, code):
    plan = "1. Go\n\n" + form.format(check := f"assert {code}")
    assert find_checks(plan) == (check,)
    assert check in card(plan)


@pytest.mark.parametrize("form", ["1. Load\n2. Sum\n\n{}", "{}\n\n1. Load\n2. Sum"])
def test_unfenced_checks_keep_their_comments_and_indents_before_or_after_the_steps(form):
    checks = "# every row\nfor row in rows:\n    assert row"
    shown = card(form.format(f"Done when:\n{checks}"))
    assert f"<code>{checks}</code>" in shown
    assert [shown.count(words) for words in ("Load", "Sum", "Done when", "every row")] == [1] * 4

"""Making, revising and dropping a plan, and keeping its marks on their steps."""

import pytest
from support.replies import call, code, fail, say

from goalplan_magics import PendingPlan
from goalplan_magics.core.records import PlanRecord
from goalplan_magics.plans.planning import with_marks_of


def numbered(*titles):
    return PlanRecord(PendingPlan("go", "\n".join(f"{n}. {t}" for n, t in enumerate(titles, 1))))


LOAD, DROP, PLOT = "Load the sales", "Drop the outliers", "Plot sales by month"


@pytest.mark.parametrize(
    ("titles", "skipped", "asks"),
    [
        (["Import pandas", LOAD, DROP, PLOT], (3,), False),
        ([DROP, PLOT, LOAD], (1,), False),
        ([LOAD, "**Drop the outliers.**", PLOT], (2,), False),
        ([LOAD, "Drop all outliers", PLOT], (2,), False),
        (["Look", LOAD, "Drop the outliers above 100", PLOT], (3,), False),
        ([LOAD, PLOT], (), True),
        ([LOAD, "Remove extreme values", PLOT], (), True),
        ([LOAD, "Plot the outliers", "Remove extreme values", PLOT], (2,), True),
        ([LOAD, DROP + " in x", DROP + " in y", PLOT], (), True),
        ([f"{LOAD} and drop the outliers", PLOT], (1,), True),
    ],
)
def test_an_untick_follows_its_step_or_the_user_is_asked(titles, skipped, asks):
    before = PlanRecord(numbered(LOAD, DROP, PLOT).plan, skipped=(2,))
    after = with_marks_of(before, numbered(*titles))
    assert [lost.title for lost in after.lost] == [DROP] * asks
    assert after.skipped == skipped


def test_order_tells_twins_apart_and_a_lost_mark_finds_its_step_later():
    before = PlanRecord(numbered(LOAD, "Save", DROP, "Save").plan, skipped=(3, 4))
    after = with_marks_of(before, numbered("Look", LOAD, "Save", DROP, "Save"))
    assert (after.skipped, after.lost) == ((4, 5), ())
    back = with_marks_of(with_marks_of(after, numbered(LOAD)), numbered(DROP, LOAD))
    assert (back.skipped, [lost.title for lost in back.lost]) == ((1,), ["Save"])


STEPS = "1. Load.\n2. Clean.\n3. Plot.\n4. Report."


def test_bare_plan_shows_it_and_clear_drops_it(kernel, server):
    server.script(say(STEPS))
    first = kernel.ok("%plan work")
    assert STEPS in kernel.ok("%plan").text
    kernel.ok("%plan --clear")
    assert "(cleared)" in first.text
    assert "No plan is pending" in kernel.ok("%plan").text
    assert len(server.seen) == 1


CHECKED = "1. Set x.\n2. Set y.\n\nDone when:\n```python\nassert x\nassert y == 41  # hidden\n```"


def goal(kernel, field="status"):
    return kernel.value(f"gp.current_goal().{field}")


@pytest.mark.parametrize("magic", ["%plan", "%go"])
def test_the_planner_can_ask_first(kernel, server, magic):
    server.script(call("ask_user", question="Which month?", choices=[]), say("1. Look at March."))
    assert "asks: Which month?" in kernel.fails("%plan find the dip").error
    kernel.ok(f"{magic} March")
    assert server.seen[1].results == ["The user says: March"]
    task = kernel.value("gp.get_pending_plan(gp.current_scope()).task")
    assert (task.startswith("find the dip"), task.endswith("March"), len(server.seen)) == (1, 1, 2)
    server.assert_append_only()


def test_the_goal_of_a_revised_plan_cannot_be_resumed_without_its_unticks(kernel, server):
    server.script(
        say(CHECKED), code("x = 1", step=1), fail(400), say(CHECKED.replace("Set x", "Set x now"))
    )
    kernel.ok("%plan set them")
    kernel.fails("%go --yes --skip 2")
    kernel.ok("%plan sooner")
    assert "has ended" in kernel.fails("%goal resume --yes").error
    assert "Its plan was changed" in goal(kernel, "cause")

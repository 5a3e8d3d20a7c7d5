"""The lab's playground: an editable goal, and the meter of the continuation that it would send."""

from ..core.errors import GoalPlanError
from ..goals.body import parse_goal_body
from ..goals.continuation import fit_continuation
from ..goals.goal import Goal, Verdict
from .blocks import Block, Twin, bar, joined, preformatted
from .cards.goal import continuation_meter
from .framing import framed
from .screen import INVISIBLE, Screen
from .widgets import Widget, widget

_GOAL = """\
Clean `sales` into `tidy`
- no row is dropped without a printed reason
- every date is a real date, and none lies in the future
- prices are in euros, with two decimals
assert tidy["date"].is_monotonic_increasing"""
_REASON = "Three rows were dropped, and no reason was printed."


def show_playground(screen: Screen) -> None:
    twin, given = Twin(), preformatted(f"{_GOAL}\n\nThe judge's reason: {_REASON}")
    screen.show(twin.of(joined(given, _reading(_GOAL, _REASON))))
    if screen.is_live:
        screen.show(INVISIBLE, _editor(twin))


def _editor(twin: Twin) -> Widget:
    wide = {"width": "100%", "max_width": "62em"}
    goal = widget("Textarea", _GOAL, description="Goal", rows=7, layout=wide)
    reason = widget("Textarea", _REASON, description="Reason", rows=2, layout=wide)
    reading = widget("HTML", classes="jp-RenderedHTMLCommon")

    def redraw(change: object = None) -> None:
        reading.value = framed(twin.hiding + _reading(goal.value, reason.value).html)

    for box in (goal, reason):
        box.add_class("gp-editor").observe(redraw, "value")
    redraw()
    return widget("VBox", [goal, reason, reading])


def _reading(body: str, reason: str) -> Block:
    """Return the meter for this goal and reason, or say why the text is no goal."""
    try:
        parsed = parse_goal_body(body)
    except GoalPlanError as error:
        return bar(str(error), "warn")
    goal = Goal(parsed.intent, parsed.criteria, checks=parsed.checks)
    continuation = fit_continuation(goal, Verdict(False, reason))
    assert continuation
    return continuation_meter(continuation, opened=True)

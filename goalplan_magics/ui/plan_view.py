"""A plan's card on screen. It follows that revision until it is run, replaced or dropped."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..core.events import Event, GoalChanged, PlanChange, PlanChanged, Reset, RunEnded, RunStarted
from ..core.records import PlanRecord
from ..core.state import ScopeState
from ..plans import planning
from ..plans.plan import find_steps
from .blocks import Html, Twin, joined
from .cards.plan import Phase, as_restored, card_parts, is_long, plan_card
from .framing import framed
from .slot import Drawable
from .widgets import Widget, widget

EDITOR_LABEL = "The plan"
_MOST_TICKS = 500  # each costs two widgets. `%go --skip` has no limit
_LAST_PHASE: dict[PlanChange, Phase] = {
    "rejected": "rejected",
    "cleared": "cleared",
    "finished": "finished",
}


class PlanView:
    """Redraws a plan's card as events arrive. The plan's buttons follow from its `phase`."""

    def __init__(
        self,
        state: ScopeState,
        slot: Drawable,
        twin: Twin,
        typed: Mapping[str, Any],
        dispatch: Callable[[Callable[[], None]], None] | None,
        *,
        is_restored: bool = False,
    ) -> None:
        """`typed` holds the editor's text. With no `dispatch`, nobody can click on a tick."""
        self._is_restored = is_restored  # no step of it has run in this kernel
        self.record = planning.pending_record(state)
        self.phase: Phase = "pending"
        self.ticks: TickedCard | None = None
        self.opened_on = ""  # the text with which the editor opened
        self.is_open = True
        self._state, self._slot, self._twin = state, slot, twin
        self._typed, self._dispatch = typed, dispatch
        state.events.subscribe(self)
        self._enter("pending")

    def __call__(self, event: Event) -> None:
        match event:
            case PlanChanged(record, change) if record and change != "made":
                self.record = record
                # An edit from another cell leaves this editor open, if it holds other changes.
                if change == "edited" and self.draft in (None, record.text):
                    self._enter("pending")
                elif self.phase != "running" or not is_long(record):
                    self._draw()
            case PlanChanged(_, change):
                self._end(_LAST_PHASE.get(change, "replaced"))
            case Reset():
                self._end("cleared")
            case RunStarted("go"):
                self._enter("running")
            case GoalChanged(record) if record.goal.id == self.record.goal_id:
                if record.goal.status == "active" and self.phase != "running":
                    self._enter("running")
            case RunEnded() if self.phase == "running":
                self._enter("pending")

    @property
    def draft(self) -> str | None:
        """Return what the editor holds, if it is open and was changed."""
        text = self._typed.get(EDITOR_LABEL, self.opened_on)
        return text if self.phase == "editing" and text.strip() != self.opened_on.strip() else None

    def open_editor(self) -> None:
        self.opened_on = self.record.text
        self._enter("editing")

    def close_editor(self) -> None:
        self._enter("pending")

    def save(self, text: str) -> None:
        if not planning.edit_plan(self._state, text):  # else its event has closed the editor
            self.close_editor()

    def close(self) -> None:
        self.is_open = False
        self._state.events.unsubscribe(self)

    def _end(self, phase: Phase) -> None:
        self._enter(phase)
        self.close()

    def _enter(self, phase: Phase) -> None:
        self.phase, self.ticks = phase, None
        if phase == "running":
            self._is_restored = False
        self._draw()
        count = len(find_steps(self.record.text)) if phase == "pending" and self._dispatch else 0
        if 1 < count <= _MOST_TICKS or (count == 1 and self.record.skipped):
            self.ticks = TickedCard(self._shown(), self._twin, self._on_tick)

    def _draw(self) -> None:
        self._slot.draw(self._twin.of(plan_card(self._shown(), self.phase)))
        if self.ticks:
            self.ticks.follow(self._shown())

    def _shown(self) -> PlanRecord:
        return as_restored(self.record) if self._is_restored else self.record

    def _on_tick(self, card: "TickedCard", number: int, is_ticked: bool) -> None:
        def apply() -> None:
            if card is self.ticks and is_ticked == (number in self.record.skipped):
                planning.skip_steps(self._state, set(self.record.skipped) ^ {number})

        assert self._dispatch
        self._dispatch(apply)


class TickedCard:
    """A pending plan's card as widgets, with a tick on each step. It hides its plain twin."""

    def __init__(
        self, record: PlanRecord, twin: Twin, on_tick: Callable[["TickedCard", int, bool], None]
    ) -> None:
        self._hiding, self._on_tick = twin.hiding, on_tick
        self._is_following = False
        self._ticks: dict[int, Widget] = {}
        self._texts: list[Widget] = []
        # Shared, as each widget would otherwise bring two more of its own.
        self._layout = widget("Layout")
        self._styles: dict[str, Widget] = {}
        classes, pieces = self._pieces(record)
        children = []
        for number, html in pieces:
            if number is not None:
                tick = self._make(
                    "Checkbox",
                    number not in record.skipped,
                    "gp-tick",
                    description=f"Step {number}",
                    indent=False,
                )
                tick.observe(partial(self._on_change, number), "value")
                self._ticks[number] = tick
                children.append(tick)
            width = "gp-wide" if number is None else ""
            self._texts.append(self._make("HTML", html, f"jp-RenderedHTMLCommon {width}"))
            children.append(self._texts[-1])
        self._grid = widget("GridBox", children, classes=classes, layout=self._layout)
        self.widget = widget("VBox", [self._grid], classes="gp", layout=self._layout)

    def follow(self, record: PlanRecord) -> None:
        """Send what differs, as the same plan may be unticked in another cell."""
        classes, pieces = self._pieces(record)
        self._grid._dom_classes = classes.split()
        for text, (_, html) in zip(self._texts, pieces, strict=True):
            text.value = html
        self._is_following = True
        try:
            for number, tick in self._ticks.items():
                tick.value = number not in record.skipped
        finally:
            self._is_following = False

    def _make(self, kind: str, value: object, classes: str, **options: object) -> Widget:
        if kind in self._styles:
            options["style"] = self._styles[kind]
        made = widget(kind, value, classes=classes, layout=self._layout, **options)
        self._styles[kind] = made.style
        return made

    def _on_change(self, number: int, change: Any) -> None:
        if not self._is_following:
            self._on_tick(self, number, change["new"])

    def _pieces(self, record: PlanRecord) -> tuple[str, list[tuple[int | None, str]]]:
        """Return the card's CSS classes, and its HTML in pieces, each with its step's number."""
        parts = card_parts(record, "pending")
        pieces = [(None, joined(Html(self._hiding), parts.head)), *parts.body, (None, parts.foot)]
        return f"gp-card gp-ticked gp-{parts.tone}", [(n, framed(b.html)) for n, b in pieces]

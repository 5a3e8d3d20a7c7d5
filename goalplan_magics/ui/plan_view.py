"""A shown plan. It follows that revision until it is run, replaced or dropped."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..core.events import Event, GoalChanged, PlanChange, PlanChanged, Reset, RunEnded, RunStarted
from ..core.records import PlanRecord
from ..core.state import ScopeState
from .blocks import Twin
from .cards.plan import Phase, is_long, plan_card
from .screen import Screen
from .slot import Drawable

if TYPE_CHECKING:
    from .controls.buttons import Dispatch

_LAST_PHASE: dict[PlanChange, Phase] = {
    "rejected": "rejected",
    "cleared": "cleared",
    "finished": "finished",
}


class PlanView:
    def __init__(
        self,
        state: ScopeState,
        record: PlanRecord,
        screen: Screen,
        slot: Drawable,
        twin: Twin,
        dispatch: "Dispatch",
        approve: Callable[[], None],
        ticket: Callable[[], str],
    ) -> None:
        self._state, self._record, self._slot, self._twin = state, record, slot, twin
        self._phase: Phase = "pending"
        self._controls = None
        if screen.is_live:
            from .controls.plan import PlanControls

            self._controls = PlanControls(
                state, screen, twin, dispatch, approve, ticket, self._enter
            )
        state.events.subscribe(self)
        self._enter("pending")

    def __call__(self, event: Event) -> None:
        match event:
            case PlanChanged(record, change) if record and change != "made":
                was_held, self._record = bool(self._record.lost), record
                is_released = was_held and not record.lost and self._phase == "pending"
                if change == "edited" and self.draft not in (None, record.text):
                    self._draw()  # saved from another cell, while this editor holds other changes
                elif change == "edited" or is_released:
                    self._enter("pending")
                elif self._phase != "running" or not is_long(record):
                    self._draw()
            case PlanChanged(_, change):
                self._end(_LAST_PHASE.get(change, "replaced"))
            case Reset():
                self._end("cleared")
            case RunStarted("go"):
                self._enter("running")
            case GoalChanged(goal) if goal.goal.id == self._record.goal_id:
                if goal.goal.status == "active" and self._phase != "running":
                    self._enter("running")
            case RunEnded() if self._phase == "running":
                self._enter("pending")

    @property
    def draft(self) -> str | None:
        """What its editor holds, if that is open and was typed in."""
        return self._controls.draft if self._controls else None

    def close(self) -> None:
        self._state.events.unsubscribe(self)
        if self._controls:
            self._controls.withdraw()

    def _end(self, phase: Phase) -> None:
        self._enter(phase)
        self.close()

    def _enter(self, phase: Phase) -> None:
        self._phase = phase
        self._draw_card()
        if self._controls:
            self._controls.show(self._record, phase)

    def _draw(self) -> None:
        self._draw_card()
        if self._controls:
            self._controls.follow(self._record)

    def _draw_card(self) -> None:
        self._slot.draw(self._twin.of(plan_card(self._record, self._phase)))

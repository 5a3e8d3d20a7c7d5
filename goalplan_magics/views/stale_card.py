"""A goal's card outlives its run, and has to stop saying "passes" when that may no longer hold."""

from ..core.events import Event, Reset, WentStale
from ..core.state import ScopeState
from .goal_card import goal_card
from .screen import Slot


def redraw_when_stale(state: ScopeState, goal_id: str, slot: Slot) -> None:
    def read(event: Event) -> None:
        if isinstance(event, Reset):
            state.events.unsubscribe(read)
        elif isinstance(event, WentStale) and event.goal_id == goal_id:
            record = state.goals[goal_id]
            slot.draw(goal_card(record, state.histories.get(goal_id, ())))
            if record.goal.ended and "met" not in record.states.values():
                state.events.unsubscribe(read)

    state.events.subscribe(read)

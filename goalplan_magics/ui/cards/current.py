"""One current card for each goal, and for a plan's progress. It replaces any earlier one."""

from ...core import events
from ...core.state import ScopeState
from ..output.blocks import Block, note
from ..output.screen import Screen
from ..output.slot import Slot
from .goal import goal_card


class CurrentCards:
    """Redraws a goal's card when its state changes, whichever cell or button changed it."""

    def __init__(self, state: ScopeState) -> None:
        self._state = state
        self._cards: dict[str, tuple[Screen, Slot]] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.GoalChanged(record):
                self._redraw(record.goal.id)
            case events.Judged(goal_id) | events.Continued(goal_id) | events.WentStale(goal_id):
                self._redraw(goal_id)
            case events.Reset():
                self._cards = {}

    def show(self, key: str, block: Block, screen: Screen, moved: str) -> Slot:
        """`moved` is left in the place of a card that another cell shows."""
        if earlier := self._cards.get(key):
            if earlier[0] is screen:
                screen.release(earlier[1])
            else:
                earlier[1].draw(note(moved))
        slot = screen.pin(block)
        slot.is_card = True
        self._cards[key] = screen, slot
        return slot

    def show_goal(self, goal_id: str, screen: Screen) -> None:
        moved = f"The card of goal {goal_id} is now in the cell that showed or ran it last."
        self.show(goal_id, self._card(goal_id), screen, moved)

    def _redraw(self, goal_id: str) -> None:
        if goal_id in self._cards:
            self._cards[goal_id][1].draw(self._card(goal_id))

    def _card(self, goal_id: str) -> Block:
        return goal_card(self._state.goals[goal_id], self._state.histories.get(goal_id, ()))

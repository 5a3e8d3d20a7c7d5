"""Approve, Edit and Reject, under the card that has the ticks, and the editor."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...core.errors import GoalPlanError
from ...core.records import PlanRecord
from ...core.state import ScopeState
from ...plans import planning
from ..blocks import Block, Twin
from ..cards.plan import Phase
from ..framing import framed
from ..markup import markdown
from ..screen import Screen
from .buttons import ButtonPanel, Dispatch, button_row, html_widget, text_editor
from .plan_ticks import TickedCard, has_ticks


class PlanControls:
    def __init__(
        self,
        state: ScopeState,
        screen: Screen,
        twin: Twin,
        dispatch: Dispatch,
        approve: Callable[[], None],
        ticket: Callable[[], str],
        enter: Callable[[Phase], None],
    ) -> None:
        self._state, self._approve, self._enter = state, approve, enter
        self._ticket = ticket
        self._dispatch = partial(dispatch, screen)
        self._panel = ButtonPanel(screen, dispatch)
        self._twin = twin
        self._card: TickedCard | None = None
        self._editor: tuple[Any, str] | None = None  # with the text that it opened on

    @property
    def draft(self) -> str | None:
        if self._editor is None:
            return None
        box, opened_on = self._editor
        return None if box.value.strip() == opened_on.strip() else str(box.value)

    def show(self, record: PlanRecord, phase: Phase) -> None:
        self._card = self._editor = None
        if phase == "pending":
            self._offer_approval(record)
        elif phase == "editing":
            self._offer_editor(record)
        else:
            self.withdraw()

    def withdraw(self) -> None:
        self._card = self._editor = None
        self._panel.withdraw()

    def follow(self, record: PlanRecord) -> None:
        if self._card:
            self._card.follow(record)

    def _offer_approval(self, record: PlanRecord) -> None:
        # The labextension reads this from the button, and from the output when that is off screen.
        action, ticket = self._panel.action, f"gp-ticket-{self._ticket()}"
        label = "Continue" if record.is_part_run else "Approve"
        approve = action(label, "Run this plan", self._approve, "primary").add_class(ticket)
        buttons = [
            approve,
            action(
                "Edit", "Change its text, with no model request", partial(self._enter, "editing")
            ),
            action("Reject", "Drop this plan", partial(planning.reject_plan, self._state)),
        ]
        if record.lost:
            approve.disabled = True
            accept = partial(planning.accept_marks, self._state)
            buttons.insert(0, action("Confirm ticks", "The ticks are as I want them", accept))
        rows = [button_row(buttons)]
        if has_ticks(record):
            self._card = TickedCard(record, self._twin, self._on_tick)
            rows.insert(0, self._card.widget)
        self._panel.offer(*rows, fallback=Block(f'<span class="{ticket}"></span>', ""))

    def _on_tick(self, card: TickedCard, number: int, ticked: bool) -> None:
        def apply() -> None:
            if card is self._card and (current := self._state.plan):
                skipped = {*current.skipped, number} - ({number} if ticked else set())
                if skipped != set(current.skipped):
                    planning.skip_steps(self._state, skipped)

        self._dispatch(apply)

    def _offer_editor(self, record: PlanRecord) -> None:
        text = record.text
        editor = text_editor("The plan", text)
        self._editor = editor, text
        preview = html_widget(Block(markdown(text), text))
        editor.observe(lambda _: setattr(preview, "value", framed(markdown(editor.value))), "value")

        def save() -> None:
            try:
                changed = planning.edit_plan(self._state, editor.value)
            except GoalPlanError as error:
                self._panel.say(str(error))
            else:
                # An edit brings the buttons back by itself. A second set would lose a quick click.
                if not changed:
                    self._enter("pending")

        buttons = [
            self._panel.action("Save", "Keep this text as the plan", save, "primary"),
            self._panel.action(
                "Cancel", "Keep the text as it was", partial(self._enter, "pending")
            ),
        ]
        self._panel.offer(editor, button_row(buttons), preview)

"""Approve, Edit and Reject, a tick for each step, and the editor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets

from ..core import planning
from ..core.errors import GoalPlanError
from ..core.plan import Step, find_steps
from ..core.records import PlanRecord
from ..core.state import ScopeState
from .blocks import Block
from .buttons import ButtonPanel, Dispatch, button_row, html_widget
from .plan_card import Phase
from .safe import markdown
from .screen import Screen, framed

_MOST_TICKS = 40


class PlanControls:
    def __init__(
        self,
        state: ScopeState,
        screen: Screen,
        dispatch: Dispatch,
        approve: Callable[[], None],
        ticket: Callable[[], str],
        enter: Callable[[Phase], None],
    ) -> None:
        self._state, self._approve, self._enter = state, approve, enter
        self._ticket = ticket
        self._dispatch = partial(dispatch, screen)
        self._panel = ButtonPanel(screen, dispatch)
        self._ticks: dict[int, Any] = {}

    def show(self, record: PlanRecord, phase: Phase) -> None:
        self._ticks = {}
        if phase == "pending":
            self._offer_approval(record)
        elif phase == "editing":
            self._offer_editor(record)
        else:
            self.withdraw()

    def withdraw(self) -> None:
        self._panel.withdraw()

    def sync_ticks(self, record: PlanRecord) -> None:
        """The same plan may be shown in another cell, and unticked there."""
        for number, tick in self._ticks.items():
            tick.value = number not in record.skipped

    def _offer_approval(self, record: PlanRecord) -> None:
        # The labextension reads this from the button, and from the output when that is off screen.
        action, ticket = self._panel.action, f"gp-ticket-{self._ticket()}"
        buttons = [
            action(
                "Continue" if record.started else "Approve",
                "Run this plan",
                self._approve,
                "primary",
            ).add_class(ticket),
            action(
                "Edit", "Change its text, with no model request", partial(self._enter, "editing")
            ),
            action("Reject", "Drop this plan", partial(planning.reject_plan, self._state)),
        ]
        steps = find_steps(record.text)
        if 1 < len(steps) <= _MOST_TICKS:
            self._ticks = {step.number: self._tick(record, step) for step in steps}
        marker = Block(f'<span class="{ticket}"></span>', "")
        self._panel.offer(button_row([*buttons, *self._ticks.values()]), fallback=marker)

    def _tick(self, record: PlanRecord, step: Step) -> Any:
        tick = ipywidgets.Checkbox(
            step.number not in record.skipped,
            description=f"Step {step.number}",
            indent=False,
            layout={"width": "auto", "margin": "2px 2px 2px 12px"},
        )

        def apply(ticked: bool) -> None:
            if self._ticks.get(step.number) is tick and (current := self._state.plan):
                skipped = {*current.skipped, step.number} - ({step.number} if ticked else set())
                if skipped != set(current.skipped):
                    planning.skip_steps(self._state, skipped)

        def on_change(change: Any) -> None:
            current = self._state.plan
            if current and change["new"] == (step.number in current.skipped):
                self._dispatch(partial(apply, change["new"]))

        tick.observe(on_change, "value")
        return tick

    def _offer_editor(self, record: PlanRecord) -> None:
        text = record.text
        # Sent once, on leaving the box: keystrokes sent to a busy kernel could trail the Save.
        editor = ipywidgets.Textarea(
            text,
            rows=min(max(text.count("\n") + 3, 6), 30),
            continuous_update=False,
            layout={"width": "auto", "max_width": "62em"},
        ).add_class("gp-editor")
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

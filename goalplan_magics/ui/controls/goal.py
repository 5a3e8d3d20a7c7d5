"""Buttons under work that is paused or has failed: what `%goal` offers, and Repair."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ipywidgets

from ...agent.stopping import Stop
from ...core.events import EventStream, GoalChanged, Reset, RunStarted
from ...core.records import GoalRecord
from ...goals.goal import is_out_of_turns
from ..blocks import note
from ..screen import Screen
from .buttons import Dispatch, TemporaryControls, button_row, html_widget, text_box, text_editor
from .reply_box import reply_rows


@dataclass(frozen=True)
class GoalActions:
    resume: Callable[[str], None]
    retry: Callable[[int], None]  # with this many turns, or with 0 as many as before
    choose: Callable[[int], None]
    add: Callable[[str], None]
    edit: Callable[[], None]
    abandon: Callable[[], None]


class _UntilGoalChanges(TemporaryControls):
    ended_by = (GoalChanged, RunStarted, Reset)


class RepairControl(_UntilGoalChanges):
    def __init__(
        self, stream: EventStream, screen: Screen, dispatch: Dispatch, repair: Callable[[], None]
    ) -> None:
        super().__init__(stream, screen, dispatch)
        tooltip = "Have the model go on from here, asking before each piece of code"
        self._panel.offer(button_row([self._panel.action("Repair", tooltip, repair, "primary")]))


class GoalEditor(_UntilGoalChanges):
    def __init__(
        self,
        stream: EventStream,
        text: str,
        screen: Screen,
        dispatch: Dispatch,
        save: Callable[[str], None],
    ) -> None:
        super().__init__(stream, screen, dispatch)
        editor = text_editor("The goal", text)

        def leave_with(edited: str) -> None:
            save(edited)  # an error leaves the editor open
            self.close()

        action = self._panel.action
        buttons = [
            action("Save", "Make this the goal", lambda: leave_with(editor.value), "primary"),
            action("Cancel", "Keep the goal as it was", partial(leave_with, text)),
        ]
        self._panel.offer(editor, button_row(buttons))


class GoalControls(_UntilGoalChanges):
    def __init__(
        self,
        stream: EventStream,
        record: GoalRecord,
        question: Stop | None,
        screen: Screen,
        dispatch: Dispatch,
        actions: GoalActions,
    ) -> None:
        super().__init__(stream, screen, dispatch)
        self._goal, self._actions, self._solutions = record.goal, actions, len(record.solutions)
        if record.goal.ended:
            self._offer_retry()
        else:
            self._offer_resume(question)

    def _offer_retry(self) -> None:
        budget = self._goal.turn_budget
        turns = ipywidgets.BoundedIntText(
            budget, min=1, max=max(budget, 9999), description="Turns", continuous_update=True
        )

        def retry() -> None:
            wanted = 0 if turns.value == budget else turns.value
            if is_out_of_turns(self._goal) and self._addition.value.strip():  # typed, not yet added
                self._add()
            self._actions.retry(wanted)

        action = self._panel.action("Retry", "Go on, as a new goal with this many turns", retry)
        turns.add_class("gp-box").add_class("gp-turns")
        more = html_widget(note("with")), turns, html_widget(note("more turns"))
        rows = [button_row([action, *more])]
        if is_out_of_turns(self._goal):
            rows.append(button_row(self._steering()))
        self._panel.offer(*rows)

    def _offer_resume(self, question: Stop | None) -> None:
        panel = self._panel
        prompt = "Say why, or what to do instead"
        rows = reply_rows(panel, question, prompt, "Resume", self._resume)
        abandon = self._actions.abandon
        steering = [*self._steering(), panel.action("Abandon", "End this goal", abandon)]
        choices = [
            panel.action(
                f"Use solution {number}",
                "Run its code, and keep it",
                partial(self._actions.choose, number),
                "primary",
            )
            for number in range(1, self._solutions + 1)
        ]
        panel.offer(*[button_row(choices)] if choices else [], *rows, button_row(steering))

    def _steering(self) -> list[Any]:
        self._addition = text_box("Add a criterion, or an assert")
        self._panel.on_enter(self._addition, self._add)
        return [
            self._addition,
            self._panel.action("Add", "Add it to the goal", self._add),
            self._panel.action("Edit", "Change its text", self._edit),
        ]

    def _add(self) -> None:
        self._actions.add(self._addition.value.strip())

    def _resume(self, words: str) -> None:
        if self._addition.value.strip():  # typed but not yet added
            self._add()
        self._actions.resume(words)

    def _edit(self) -> None:
        self.close()
        self._actions.edit()

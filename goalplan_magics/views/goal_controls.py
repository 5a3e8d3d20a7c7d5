"""Buttons under work that is paused or has failed: what `%goal` offers, and Repair."""

from collections.abc import Callable
from functools import partial

import ipywidgets

from ..core.events import Event, GoalChanged, Reset, RunStarted
from ..core.goal import Goal
from ..core.state import ScopeState
from .buttons import ButtonPanel, Dispatch, button_row
from .screen import Screen


class _UntilOtherWork:
    """Withdrawn as soon as other work starts, so that a saved notebook holds no dead widget."""

    def __init__(self, state: ScopeState, screen: Screen, dispatch: Dispatch) -> None:
        self._state = state
        self._panel = ButtonPanel(screen, dispatch)
        state.events.subscribe(self)

    def __call__(self, event: Event) -> None:
        if isinstance(event, GoalChanged | RunStarted | Reset):
            self.close()

    def close(self) -> None:
        self._state.events.unsubscribe(self)
        self._panel.withdraw()


class RepairControl(_UntilOtherWork):
    def __init__(
        self, state: ScopeState, screen: Screen, dispatch: Dispatch, repair: Callable[[], None]
    ) -> None:
        super().__init__(state, screen, dispatch)
        tooltip = "Have the model go on from here, asking before each piece of code"
        self._panel.offer(button_row([self._panel.action("Repair", tooltip, repair, "primary")]))


class GoalEditor(_UntilOtherWork):
    def __init__(
        self,
        state: ScopeState,
        text: str,
        screen: Screen,
        dispatch: Dispatch,
        save: Callable[[str], None],
    ) -> None:
        super().__init__(state, screen, dispatch)
        rows, layout = min(text.count("\n") + 4, 30), {"width": "auto", "max_width": "62em"}
        editor = ipywidgets.Textarea(text, rows=rows, continuous_update=False, layout=layout)

        def leave_with(edited: str) -> None:
            save(edited)  # an error leaves the editor open
            self.close()

        action = self._panel.action
        buttons = [
            action("Save", "Make this the goal", lambda: leave_with(editor.value), "primary"),
            action("Cancel", "Keep the goal as it was", partial(leave_with, text)),
        ]
        self._panel.offer(editor.add_class("gp-editor"), button_row(buttons))


class GoalControls(_UntilOtherWork):
    def __init__(
        self,
        state: ScopeState,
        goal: Goal,
        screen: Screen,
        dispatch: Dispatch,
        steer: Callable[[str], None],
    ) -> None:
        super().__init__(state, screen, dispatch)
        panel = self._panel
        if goal.ended:
            retry = partial(steer, f"retry {goal.id}")
            controls = [panel.action("Retry", "Copy it into a new goal, and run that", retry)]
        else:
            text = ipywidgets.Text(placeholder="A criterion, or an assert", continuous_update=False)
            controls = [
                panel.action(
                    "Resume", "Go on working", partial(steer, f"resume {goal.id}"), "primary"
                ),
                panel.action("Abandon", "End this goal", partial(steer, f"abandon {goal.id}")),
                panel.action("Edit", "Change its text", lambda: self._edit(steer, goal)),
                text,
                panel.action(
                    "Add", "Add it to the goal", lambda: steer(f"add {goal.id} {text.value}")
                ),
            ]
        panel.offer(button_row(controls))

    def _edit(self, steer: Callable[[str], None], goal: Goal) -> None:
        self.close()
        steer(f"edit {goal.id}")

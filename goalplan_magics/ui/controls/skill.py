"""Save as skill, where there is no labextension to offer it, and Replace."""

from collections.abc import Callable

from ...core.events import EventStream, Reset, RunStarted, Undone
from ...goals.goal import Goal
from ..blocks import Block
from ..cards.kept import SAVE_TOOLTIP, suggested_name
from ..screen import Screen
from .buttons import Dispatch, TemporaryControls, button_row, text_box


class SaveSkill(TemporaryControls):
    ended_by = (RunStarted, Reset, Undone)

    def __init__(
        self,
        stream: EventStream,
        goal: Goal,
        screen: Screen,
        dispatch: Dispatch,
        save: Callable[[str], None],
    ) -> None:
        super().__init__(stream, screen, dispatch)
        box = text_box("The skill's name")
        box.value = suggested_name(goal)

        def save_as_named() -> None:
            save("-".join(box.value.lower().split()))

        self._panel.on_enter(box, save_as_named)
        button = self._panel.action("Save as skill", SAVE_TOOLTIP, save_as_named)
        self._panel.offer(button_row([box, button]))


class ReplaceSkill(TemporaryControls):
    def __init__(
        self, stream: EventStream, screen: Screen, dispatch: Dispatch, replace: Callable[[], Block]
    ) -> None:
        super().__init__(stream, screen, dispatch)

        def replace_and_say() -> None:
            stream.unsubscribe(self)
            self._panel.conclude(replace())

        tooltip = "Write this goal over that skill, whose text is then lost"
        button = self._panel.action("Replace", tooltip, replace_and_say, "warning")
        self._panel.offer(button_row([button]))

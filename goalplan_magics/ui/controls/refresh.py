"""Refresh, under a kept answer that is out of date."""

from collections.abc import Callable

from ...core.events import Event, EventStream, Reset, RunStarted
from ..screen import Screen
from .buttons import Dispatch, TemporaryControls, button_row


class RefreshControl(TemporaryControls):
    """It outlives the runs of other cells, as Run All leaves many answers out of date."""

    def __init__(
        self,
        stream: EventStream,
        screen: Screen,
        dispatch: Dispatch,
        cell: str,
        refresh: Callable[[], None],
    ) -> None:
        super().__init__(stream, screen, dispatch)
        self._cell = cell
        tooltip = "Send this cell's new results, for a new answer and verdict. No code runs"
        self._panel.offer(button_row([self._panel.action("Refresh", tooltip, refresh)]))

    def __call__(self, event: Event) -> None:
        if isinstance(event, Reset) or (isinstance(event, RunStarted) and event.cell == self._cell):
            self.close()

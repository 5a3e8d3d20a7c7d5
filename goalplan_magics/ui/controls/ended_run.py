"""Undo, Tidy and Keep as cells, under a run that has ended."""

from collections.abc import Callable

from ...core.events import Event, EventStream, RunStarted, UndoDropped, Undone
from ...variables.reports import later_changes
from ..blocks import BLANK, Block, bar
from ..screen import Screen
from .buttons import ButtonPanel, Dispatch, button_row, html_widget


class RunControls:
    """`keep` is plain HTML, and stays when the Undo widget is withdrawn."""

    def __init__(
        self,
        stream: EventStream,
        screen: Screen,
        dispatch: Dispatch,
        keep: Block,
        changed_since: Callable[[], list[str]],
        undo: Callable[[], Block],
        tidy: Callable[[], None] | None,
    ) -> None:
        self._stream, self._keep, self._cell = stream, keep, screen.cell_id
        self._changed_since, self._undo, self._tidy = changed_since, undo, tidy
        self._panel = ButtonPanel(screen, dispatch)
        self._offer_undo()
        stream.subscribe(self)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Undone):
            self._keep = BLANK
        elif isinstance(event, UndoDropped):
            self._stream.unsubscribe(self)
            self._panel.withdraw(self._keep)
        elif isinstance(event, RunStarted) and event.builds_on is not None:
            self._stream.unsubscribe(self)  # the work goes on, and its end offers both again
            self._panel.withdraw(BLANK if event.cell == self._cell else self._keep)

    def _offer_undo(self) -> None:
        tooltip = "Put the variables back as they were before this plan or goal"
        undo = self._panel.action("Undo", tooltip, lambda: self._undo_unless_changed([]))
        keep = html_widget(self._keep).add_class("gp-keep-holder")
        keep.layout.margin = "0"
        why = "Have the model rewrite this work. It is kept only if the values are equal"
        tidy = [self._panel.action("Tidy", why, self._tidy)] if self._tidy else []
        self._panel.offer(button_row([undo, *tidy, keep]), fallback=self._keep)

    def _undo_unless_changed(self, agreed: list[str]) -> None:
        names = self._changed_since()
        if set(names) <= set(agreed):
            self._panel.conclude(self._undo())
            return
        action = self._panel.action
        buttons = [
            action(
                "Undo anyway",
                "Discard those changes too",
                lambda: self._undo_unless_changed(names),
                "warning",
            ),
            action("Cancel", "Leave the variables as they are", self._offer_undo),
        ]
        question = html_widget(bar(later_changes(names), "warn"))
        self._panel.offer(question, button_row(buttons), fallback=self._keep)

"""Putting the code of unfinished work in the journal, as no cell may hold it when a kernel dies."""

from dataclasses import replace

from . import events
from .history import RunHistory, RunRecord
from .state import ScopeState
from .work import Piece


class UnfinishedWork:
    """Reads each event after the history has."""

    def __init__(self, state: ScopeState, history: RunHistory) -> None:
        self._state, self._history = state, history
        self._stored: tuple[RunRecord | None, int] = None, 0  # a run, and how many of its pieces

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.CodeFinished() if (run := self._history.latest()) and run.work:
                self._store(run, run.pieces[self._stored[1] * (self._stored[0] is run) :])
            case events.AttemptUndone() if (run := self._history.latest()) and run.work:
                self._store_anew(run)
            case events.Undone(number) if (run := self._history.run(number)).work:
                self._store_anew(run)

    def _store(self, run: RunRecord, pieces: list[Piece]) -> None:
        self._stored = run, len(run.pieces)
        for piece in pieces:
            self._state.events.emit(events.PieceRan(run.work, replace(piece, shown="")))

    def _store_anew(self, run: RunRecord) -> None:
        if self._state.unfinished.get(run.work):
            runs = [each for each in run.with_earlier() if not (each.undo or each.replays)][::-1]
            self._state.events.emit(events.PiecesDropped(run.work))
            self._store(run, [*run.inherited, *(piece for each in runs for piece in each.pieces)])

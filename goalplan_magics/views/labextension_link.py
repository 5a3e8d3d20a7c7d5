"""The kernel's end of the labextension: one comm, on which nothing ever waits.

labextension/src/protocol.ts lists the messages.
"""

import os
from typing import Any

from ..core import events
from ..core.errors import GoalPlanError
from ..core.history import RunHistory, RunRecord
from ..core.state import ScopeState
from ..core.text import Mask
from ..keep.keeper import CellKeeper
from .screen import Screen
from .status_bar import StatusBar

_TARGET = "goalplan-magics"
_PROTOCOL = 1
_SHOWN_IN_STATUS = (
    events.PlanChanged, events.GoalChanged, events.TurnStarted, events.Continued,
    events.RequestFinished, events.RunStarted, events.RunEnded, events.Reset, events.UserCodeRan,
)  # fmt: skip


class LabextensionLink:
    def __init__(
        self, state: ScopeState, history: RunHistory, keeper: CellKeeper, mask: Mask
    ) -> None:
        # Stands for the pending plan as it now reads, and is good for one run.
        self.ticket = _new_ticket()
        self.is_present = False  # until it has said that it writes cells
        self._state, self._history, self._keeper = state, history, keeper
        self._status = StatusBar(state, mask)
        self._running = ""
        self._comm: Any = None
        self._tried: set[str] = set()
        self._sent: dict[str, Any] = {}
        self._plan_id = ""

    def connect(self, screen: Screen) -> None:
        """Once for each page: one without the extension closes the comm, and logs an error."""
        page = screen.is_live and screen.kernel.get_parent()["header"].get("session")
        if self._comm or not page or page in self._tried:
            return
        import comm

        self._tried.add(page)
        self._comm = comm.create_comm(target_name=_TARGET)
        self._comm.on_msg(self._answer)
        self._comm.on_close(lambda _: self._forget_comm())
        self._note_plan()
        self._send_status(again=True)

    def approved_by_button(self, screen: Screen) -> bool:
        """Whether Approve started this cell. Raises if that was for a plan that is gone."""
        request = screen.kernel.get_parent() if screen.is_live and not screen.from_button else {}
        ticket = request.get("metadata", {}).get("goalplan_ticket")
        if ticket not in (None, self.ticket):
            raise GoalPlanError(
                "The plan that you approved has since been replaced, changed or run, so nothing "
                "ran.\nBare %plan shows the pending plan, if there is one."
            )
        return ticket is not None

    def write(self, cell: str, text: str, was: list[str]) -> None:
        self._send(kind="write", cell=cell, text=text, was=was)

    def run_below(self, cells: list[str], source: str) -> None:
        """Have the extension run `source` in a new cell, under the lowest of these."""
        self._send(kind="run", below=cells, source=source)

    def cells_since(self, run: RunRecord) -> list[str]:
        """Its own, and each that has changed something since. More work belongs below them all."""
        return [run.cell, *(entry.cell for entry in self._history.changes_between(run))]

    def __call__(self, event: events.Event) -> None:
        if not isinstance(event, _SHOWN_IN_STATUS):
            return
        self._status(event)
        match event:
            case events.PlanChanged(_, change) if change != "updated":
                self.ticket = _new_ticket()
                self._note_plan()
            case events.RunStarted(kind):
                self._running = kind
                self.ticket = _new_ticket() if kind == "go" else self.ticket
            case events.RunEnded():
                self._running = ""
        self._send_status()

    def close(self) -> None:
        if self._comm:
            self._comm.close()
        self._forget_comm()
        self._tried.clear()

    def _forget_comm(self) -> None:
        self._comm, self.is_present = None, False

    def _note_plan(self) -> None:
        self._plan_id = self._keeper.plan_id(self._state.plan) if self._state.plan else ""

    def _answer(self, message: dict[str, Any]) -> None:
        request = message["content"]["data"]
        self.is_present |= bool(request.get("writes"))
        if request.get("kind") == "written":
            self._keeper.confirm(request["cell"], request["text"], written=request["ok"])
        else:
            self._send_status(again=True)
            self._keeper.catch_up()

    def _send_status(self, *, again: bool = False) -> None:
        if not self._comm or self._running == "kept":  # which runs like any cell
            return
        status = self._status.read() | {
            "ticket": self.ticket,
            "running": self._running,
            "planId": self._plan_id,
            "planCells": [] if self._running else self._cells_of_plan(),
        }
        if again or status != self._sent:
            self._sent = status
            self._send(kind="status", status=status)

    def _cells_of_plan(self) -> list[str]:
        run = self._state.plan and self._history.open_run_of(self._state.plan)
        return self.cells_since(run) if run and self._history.still_stands(run) else []

    def _send(self, **data: Any) -> None:
        if self._comm:
            self._comm.send({"goalplan": _PROTOCOL, **data})


def _new_ticket() -> str:
    return os.urandom(8).hex()

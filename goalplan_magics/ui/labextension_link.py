"""The kernel's end of the labextension: it writes cells, sends the status bar's facts, and brings a
reloaded page up to date.

It all goes over one comm, on which only `read_page` waits. labextension/src/protocol.ts lists the
messages.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core import events
from ..core.errors import GoalPlanError
from ..core.history import RunHistory, RunRecord
from ..core.state import ScopeState
from ..core.text import Mask, encodable, one_line
from ..goals.continuation import CONTINUATION_MAX_BYTES
from ..keep.cell_writer import CellWriter
from ..kernel.frontend.user_input import ClickReceiver, open_comm
from ..kernel.scope import NotebookFile
from .cards.goal import standing
from .screen import Pages, Screen
from .slot import Slot

_TARGET = "goalplan-magics"
_PROTOCOL = 1
_MOST_SCREENS = 30
_READ_SECONDS = 4.0
_SHOWN_IN_STATUS = (
    events.PlanChanged, events.GoalChanged, events.TurnStarted, events.Continued,
    events.RequestFinished, events.RunStarted, events.RunEnded, events.Reset, events.UserCodeRan,
    events.AwaitingUser,
)  # fmt: skip


class LabextensionLink:
    """Talks to the labextension of every page on this kernel. With none, it does nothing."""

    def __init__(
        self,
        state: ScopeState,
        history: RunHistory,
        cell_writer: CellWriter,
        file: NotebookFile,
        mask: Mask,
    ) -> None:
        # Identifies the pending plan's current text. It is valid for one run.
        self.ticket = _new_ticket()
        self.is_off = False
        self.is_present = False  # until it has said that it writes cells
        self._state, self._history, self._cell_writer = state, history, cell_writer
        self._status = _StatusBar(state, mask)
        self.pages = Pages()
        self.screens: dict[str, Screen] = {}  # the latest, by cell id
        self._outlines = _Outlines()
        self._texts: dict[str, list[str]] = {}  # those sent to each cell since it last ran
        self._written: dict[str, str] = {}  # the last of them that a page has put there
        self._file = file
        self._running_screen: Screen | None = None
        self._failed_cell = self._running = ""
        self._is_waiting = False
        self._comm: Any = None
        self._tried: set[str] = set()
        self._sent: dict[str, Any] = {}
        self._plan_id = ""
        self._cells_read: tuple[str, list[Any] | None] = "", None  # a request's id and its answer

    def connect(self, screen: Screen) -> None:
        """Open the comm. Try once for each page, as one without the extension logs an error."""
        # The classic Notebook names no cell, and would log an error for every message.
        is_jupyterlab = screen.is_live and screen.cell_id and screen.page
        if self.is_off or self._comm or not is_jupyterlab or screen.page in self._tried:
            return
        self._tried.add(screen.page)
        self._comm = open_comm(_TARGET)
        self._comm.on_msg(self._on_message)
        self._comm.on_close(lambda _: self._forget_comm())
        self._note_plan()
        self._send_status(again=True)

    @contextmanager
    def showing(self, screen: Screen) -> Iterator[None]:
        """Let other pages follow a cell's outputs, for the length of a magic or a click."""
        self.connect(screen)
        if screen.cell_id and screen.is_live:
            is_new = self.screens.pop(screen.cell_id, None) is not screen
            self.screens[screen.cell_id] = screen
            if is_new:
                self._forget_texts(screen.cell_id)
            if len(self.screens) > _MOST_SCREENS:
                oldest = next(iter(self.screens))
                del self.screens[oldest]
                self._forget_texts(oldest)
            self._running_screen = screen
            if is_new and self.pages.following - {screen.page}:
                self._send_outputs(screen, to="")
        try:
            yield
        finally:
            self._running_screen = None

    def listen(self, click_receiver: ClickReceiver) -> None:
        """Answer pages during a run, so that one that opens need not wait for its end."""
        if self._comm:
            click_receiver.observe(self._comm.comm_id, self._respond)

    def offer_fix(self, screen: Screen) -> None:
        """Have the page show Fix under this cell."""
        self._failed_cell = screen.cell_id
        self.connect(screen)
        self._send_status()

    def approved_by_button(self, screen: Screen) -> bool:
        """Say whether Approve started this cell. Raise if that was for a plan that is gone."""
        request = screen.kernel.get_parent() if screen.is_live and not screen.from_button else {}
        ticket = request.get("metadata", {}).get("goalplan_ticket")
        if ticket not in (None, self.ticket):
            raise GoalPlanError(
                "The plan that you approved has since been replaced, changed or run, so nothing "
                "ran.\nBare %plan shows the pending plan, if there is one."
            )
        return ticket is not None

    def write(self, cell: str, text: str, was: list[str]) -> None:
        """Have a page put `text` in a cell, provided that it still reads as one of `was`."""
        page = self.screens[cell].page if cell in self.screens else ""
        self._texts.setdefault(cell, []).append(text)
        self._send(kind="write", cell=cell, text=text, was=was, page=page)

    def run_below(self, screen: Screen, cells: list[str], source: str) -> None:
        """Have the page that was clicked run `source` in a new cell, under the lowest of these."""
        self._send(kind="run", below=[screen.cell_id, *cells], source=source, to=screen.clicked_on)

    def read_page(self, with_outputs: bool) -> list[Any] | None:
        """Return the page's cells, or None unless it answers at once. It can only during a run."""
        screen = self._running_screen
        if not (self._comm and screen and screen.click_receiver):
            return None
        request = _new_ticket()
        self._cells_read = request, None
        self._send(kind="read", request=request, cell=screen.cell_id, withOutputs=with_outputs)
        deadline = time.monotonic() + (_READ_SECONDS if self.is_present else _READ_SECONDS / 5)
        while self._cells_read[1] is None and time.monotonic() < deadline:
            screen.click_receiver.pump()
            time.sleep(0.01)
        (_, cells), self._cells_read = self._cells_read, ("", None)
        return cells

    def cells_since(self, run: RunRecord) -> list[str]:
        """List the run's cell, and each that has changed something since. New work goes below."""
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
            case events.AwaitingUser(is_waiting):
                self._is_waiting = is_waiting
        self._send_status()

    def close(self) -> None:
        if self._comm:
            self._comm.close()
        self._forget_comm()
        self._tried.clear()

    def _forget_comm(self) -> None:
        self._comm, self.is_present = None, False

    def _forget_texts(self, cell: str) -> None:
        self._texts.pop(cell, None)
        self._written.pop(cell, None)

    def _confirm(self, cell: str, text: str, *, is_written: bool) -> None:
        """Pass on a page's answer. An edit in one tab does not undo the write in another."""
        if is_written:
            self._written[cell] = text
        elif self._written.get(cell) == text:
            return
        self._cell_writer.confirm(cell, text, written=is_written)

    def _note_plan(self) -> None:
        self._plan_id = self._cell_writer.plan_id(self._state.plan) if self._state.plan else ""

    def _on_message(self, message: dict[str, Any]) -> None:
        request = message["content"]["data"]
        self._respond(request, message["header"]["session"])
        kind = request.get("kind")
        if kind == "written":
            self._confirm(request["cell"], request["text"], is_written=request["ok"])
        elif kind == "decided":
            word = "accepted" if request["accepted"] else "rejected"
            self._state.tell(f"The user {word} your change to cell {request['cell']}.")
        elif kind not in ("notes", "cells", "outline"):
            self._cell_writer.catch_up()

    def _respond(self, request: dict[str, Any], page: str) -> None:
        """Do the part of a request that writes no cell, and so is safe during a run."""
        self.is_present |= bool(request.get("writes"))
        kind = request.get("kind")
        if kind == "notes":
            self._file.live_notes = list(map(str, request["notes"]))
        elif kind == "outline":
            self._outlines.note(request["path"], request["places"])
        elif kind == "cells":
            if request["request"] == self._cells_read[0]:
                self._cells_read = request["request"], request["cells"]
        elif kind == "outputs":
            if screen := self.screens.get(request["cell"]):
                self._send_outputs(screen, to=page)
        elif kind != "written":  # a page greets us
            self._send_status(again=True)
            if request.get("follows"):
                self.pages.following.add(page)
                self._send(kind="outlines", to=page, byPath=self._outlines.by_path)
                for screen in list(self.screens.values()):
                    if screen.page != page:
                        self._send_outputs(screen, to=page)

    def _send_outputs(self, screen: Screen, to: str) -> None:
        """Send all that a cell shows to one page, or with no `to` to every page."""
        path, above = self._outlines.place_of(screen.cell_id)
        with screen.lock:
            ours = [output for output in screen.outputs if isinstance(output, Slot)]
            self._send(
                kind="outputs",
                to=to,
                page=screen.page,
                cell=screen.cell_id,
                source=screen.source,
                texts=self._texts.get(screen.cell_id, []),
                count=screen.count,
                path=path,
                below=above if path else self._cells_before(screen.cell_id),
                request=screen.request["header"]["msg_id"],
                running=screen is self._running_screen,
                hasButtons=any(slot.widget is not None for slot in ours),
                outputs=list(map(_as_saved, screen.outputs)),
            )

    def _cells_before(self, cell_id: str) -> list[str]:
        """List the other cells that have run, to place a cell that no outline has."""
        ran = (getattr(entry, "cell", "") for entry in self._history.entries[-_MOST_SCREENS:])
        return [key for key in (*ran, *self.screens) if key != cell_id and len(key) <= 64]

    def _send_status(self, *, again: bool = False) -> None:
        if not self._comm or self._running == "kept":  # which runs like any cell
            return
        screen = self._running_screen
        status = self._status.read() | {
            "ticket": self.ticket,
            "running": self._running,
            "waiting": self._is_waiting,
            "runningCell": screen.cell_id if screen and self._is_waiting else "",
            "failedCell": self._failed_cell,
            "takesOutlines": True,
            "planId": self._plan_id,
            "planCells": [] if self._running else self._cells_of_plan(),
        }
        if again or status != self._sent:
            self._sent = status
            self._send(kind="status", status=status)

    def _cells_of_plan(self) -> list[str]:
        plan = self._state.plan
        run = self._history.open_run_of(plan) if plan else None
        return self.cells_since(run) if run and self._history.still_stands(run) else []

    def _send(self, **data: Any) -> None:
        if self._comm:
            self._comm.send({"goalplan": _PROTOCOL, **data})


def _as_saved(output: Slot | dict[str, Any]) -> dict[str, Any]:
    if isinstance(output, Slot):
        return output.output()
    return output | {"text": "".join(output["text"])} if "text" in output else output


def _new_ticket() -> str:
    return os.urandom(8).hex()


class _StatusBar:
    """Collects what the labextension's status bar item shows."""

    def __init__(self, state: ScopeState, mask: Mask) -> None:
        self._state, self._mask = state, mask
        self._prompt_tokens = self._cached_tokens = 0
        self._turn: events.TurnStarted | None = None
        self._titles: dict[str, str] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self._turn = event
            case events.RequestFinished(reply=reply) if reply.usage.cached_tokens is not None:
                self._prompt_tokens += reply.usage.prompt_tokens or 0
                self._cached_tokens += reply.usage.cached_tokens
            case events.Reset():
                self._prompt_tokens = self._cached_tokens = 0
                self._turn = None

    def read(self) -> dict[str, Any]:
        plan, prompt = self._state.plan, self._prompt_tokens
        return {
            "plan": self._title(plan.task) if plan else None,
            "goal": self._goal(),
            "cacheShare": round(min(self._cached_tokens / prompt, 1), 2) if prompt else None,
        }

    def _goal(self) -> dict[str, Any] | None:
        if (goal := self._state.latest_goal()) is None:
            return None
        begun = self._turn.turn if self._turn and self._turn.goal_id == goal.id else 0
        history = reversed(self._state.histories.get(goal.id, ()))
        sent = next((event for event in history if isinstance(event, events.Continued)), None)
        return {
            "intent": self._title(goal.intent),
            "status": standing(goal)[0],
            "turn": max(begun, goal.turns_used),
            "turns": goal.turn_budget,
            "bytes": sent.continuation.size if sent else None,
            "maxBytes": CONTINUATION_MAX_BYTES,
        }

    def _title(self, text: str) -> str:
        if text not in self._titles:  # masking is too slow to repeat at every step
            self._titles[text] = encodable(one_line(self._mask(text), 120))
        return self._titles[text]


Place = dict[str, Any]


class _Outlines:
    """Holds where the cells of this kernel's notebooks stand, for a page that is reloaded.

    labextension/src/outline.ts makes and reads each outline.
    """

    def __init__(self) -> None:
        # Replaced and never changed, as a page's message may come on another thread.
        self.by_path: dict[str, list[Place]] = {}

    def note(self, path: str, places: list[Place]) -> None:
        """Store a notebook's outline, in place of the one that it had under any name."""
        ids = {place["id"] for place in places}
        others = {
            name: old
            for name, old in self.by_path.items()
            if ids.isdisjoint(place["id"] for place in old)
        }
        self.by_path = others | {path: places}

    def place_of(self, cell: str) -> tuple[str, list[str]]:
        """Find the notebook that has this cell, if one has, and the cells above it."""
        for path, places in self.by_path.items():
            ids = [place["id"] for place in places]
            if cell in ids:
                return path, ids[: ids.index(cell)]
        return "", []

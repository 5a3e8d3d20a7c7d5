"""This kernel's session, joined to its cells and buttons."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol
from weakref import WeakSet

from ..core.errors import Cancelled, GoalPlanError
from ..core.events import RunStarted
from ..core.run import Run
from ..kernel.cells import CellWatcher
from ..kernel.notebook_file import NotebookFile
from ..kernel.scope import current_scope
from ..session import session_for
from ..settings import current_settings
from ..views.blocks import Block, bar
from ..views.consent import Consent
from ..views.kept_view import undo_report
from ..views.run_view import Announcer, RunView
from ..views.screen import Screen


class _Closable(Protocol):
    def close(self) -> None: ...


class Notebook:
    def __init__(self, shell: Any, cells: CellWatcher, file: NotebookFile) -> None:
        self.shell = shell
        self.session = session = session_for(current_scope())
        self.state, self.history = session.state, session.history
        self.parts = session.attach(shell, cells, file)
        self.stop = self.parts.workspace.stop
        self.open_views: WeakSet[_Closable] = WeakSet()  # those whose buttons still work
        self._announcer = Announcer(lambda: current_settings().share_cells)

    def perform(
        self, action: Callable[..., None], *arguments: Any, screen: Screen | None = None
    ) -> None:
        """Call `action(notebook, view, *arguments)`, with a view of all that it causes."""
        self.session.require_idle()  # so that the agent's code cannot approve its own plan
        view = RunView(self.state, screen or Screen(self.shell), self._announcer)
        with self.state.events.read_by(view):
            self.session.follow_settings()
            self.parts.link.connect(view.screen)
            self.parts.cells.tell_so_far()
            try:
                action(self, view, *arguments)
            except GoalPlanError as error:
                error.args = (self.session.mask(str(error)),)
                raise
            finally:
                self.parts.earlier.note_owner(view.screen.cell_id)

    @contextmanager
    def run(self, start: RunStarted, view: RunView, *, allow_all: bool = False) -> Iterator[Run]:
        """A run that Stop ends and that asks the user before a model's code."""
        consent = Consent(view.screen, self.stop)
        with ExitStack() as stack:
            stack.enter_context(self.stop.listening())
            if not start.replays:
                stack.enter_context(consent.attending())
            stack.enter_context(self.parts.undo.following(self.stop))
            yield stack.enter_context(
                self.session.run(start, self.stop, approver=consent, allow_all=allow_all)
            )
        if self.stop.is_set():  # it came with the last word, and still has to cancel queued cells
            raise Cancelled

    def undo(self) -> Block:
        self.session.require_idle()
        keeper = self.parts.keeper
        still_kept = any(
            home.held
            and keeper.is_held(run)
            and (run.replays or not keeper.follows_by_itself(home))
            for run in self.parts.undo.next_runs()
            if (home := keeper.home(run.cell))
        )
        return undo_report(self.parts.undo.undo(), still_kept=still_kept)

    def dispatch(self, screen: Screen, action: Callable[[], None]) -> None:
        """Carry out a click. There is no cell to fail, so a failure is shown in the button's."""

        def act() -> None:
            with screen.reopened():
                try:
                    action()
                except GoalPlanError as error:
                    screen.show(bar(str(error), "bad"))

        if threading.current_thread() is threading.main_thread():
            act()
        else:  # a subshell's thread, which no interrupt reaches
            screen.kernel.io_loop.add_callback(act)

    def close(self) -> None:
        for view in list(self.open_views):
            view.close()
        self.parts.undo.forget()
        self.parts.link.close()
        self.session.models.close()

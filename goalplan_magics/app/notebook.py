"""This kernel's session, joined to its cells and buttons."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakSet

from ..core.errors import Cancelled, GoalPlanError
from ..core.events import RunStarted
from ..core.history import WORK_KINDS
from ..core.run import Run
from ..core.work import KeptPart
from ..core.workspace import FailedCell
from ..keep.answers import AnswerEvidence
from ..kernel.cells import CellWatcher
from ..kernel.frontend.user_input import keyboard
from ..kernel.patching import patched
from ..kernel.scope import NotebookFile, current_scope
from ..magics.flags import Arguments
from ..settings import configure
from ..ui.announcer import Announcer
from ..ui.blocks import Block, bar
from ..ui.cards.goal import CurrentCards
from ..ui.cards.kept import undo_report
from ..ui.consent import Consent
from ..ui.run_view import RunView
from ..ui.screen import Screen
from .session import Session, session_for

if TYPE_CHECKING:
    from ..kernel.look.looker import KernelLooker


class _Closable(Protocol):
    def close(self) -> None: ...


class IsPlainPython(Exception):
    """A kept cell has been changed past what we can read, so it runs as the Python that it is."""

    def __init__(self, source: str, why: str) -> None:
        self.source, self.why = source, why


class Notebook:
    def __init__(
        self,
        shell: Any,
        cells: CellWatcher,
        file: NotebookFile,
        magic: Callable[[str], Callable[..., None]],
        session: Session | None = None,
    ) -> None:
        self.shell = shell
        self.magic = magic  # by name, for a button that does what typing a magic would
        self.session = session = session or session_for(current_scope())
        self.state, self.history = session.state, session.history
        self.parts = session.attach(shell, cells, file)
        self.stop = self.parts.workspace.stop
        self.open_views: WeakSet[_Closable] = WeakSet()  # those whose buttons still work
        self.repairs: dict[str, Callable[[Notebook, RunView, Arguments], None]] = {}  # by cell text
        self.being_fixed: FailedCell | None = None  # so that a follow-up can correct it too
        self._announcer = Announcer(session.announced, lambda: session.sharing, self._offer_sharing)
        self._cards = CurrentCards(self.state)
        self._cleared: Screen | None = None  # what the running cell showed when it last ran
        self.evidence = AnswerEvidence(self.history, shell.user_ns, self._looker, self.stop.is_set)
        self.state.events.subscribe(self._cards)
        self.state.events.subscribe(self.evidence)

    def _looker(self) -> "KernelLooker":
        from ..kernel.look.looker import KernelLooker

        session = self.session
        return KernelLooker(self.shell, self.parts.page, self.stop, session.mask, session.redactor)

    def perform(
        self, action: Callable[..., None], *arguments: Any, screen: Screen | None = None
    ) -> None:
        """Call `action(notebook, view, *arguments)`, with a view of all that it causes."""
        self.session.require_idle()  # so that the agent's code cannot approve its own plan
        link, screen = self.parts.link, screen or self._screen()
        view = RunView(self.state, screen, self._cards, self._announcer)
        with self.state.events.read_by(view), link.showing(screen):
            self.session.follow_settings()
            self.parts.cells.report_statements_so_far()
            try:
                plain = None
                try:
                    action(self, view, *arguments)
                except IsPlainPython as found:
                    plain = found
                if plain:  # outside the handler, or the cell's errors would be chained to it
                    self.magic("plain")(self, view, plain)
            except GoalPlanError as error:
                if view.question_shown:
                    error.args = (
                        str(error).replace(view.question_shown, "See its question above."),
                    )
                self.session.redactor.mask_error(error)
                if not screen.from_button:
                    screen.note_failure(str(error))
                raise
            finally:
                screen.settle()
                self.parts.earlier.note_owner(screen.cell_id)

    def _screen(self) -> Screen:
        """Two magics in one cell share its outputs."""
        screen = Screen(self.shell, self.parts.link.pages)
        last = self.parts.link.screens.get(screen.cell_id)
        if last and last.request["header"] == screen.request["header"]:
            last.outputs.append({"output_type": "stream", "name": "stdout", "text": []})
            return last
        self._cleared = last
        return screen

    @contextmanager
    def run(self, start: RunStarted, view: RunView, *, allow_all: bool = False) -> Iterator[Run]:
        """A run that Stop ends and that asks the user before a model's code."""
        screen, cleared, self._cleared = view.screen, self._cleared, None
        earlier = None if start.builds_on is None else self.history.run(start.builds_on)
        if cleared and earlier and earlier.cell == screen.cell_id == cleared.cell_id:
            screen.take_over(cleared)
        consent = Consent(screen, self.stop, self.state.events)
        with ExitStack() as stack:
            stack.enter_context(self.stop.listening())
            stack.enter_context(patched(self.parts.workspace, "sink", screen))
            # Kept code shows no controls, unless an edit must be noticed before a write.
            target = self.parts.cell_writer.target(start.cell)
            if not start.replays or (target and target.cell.must_be_rewritten):
                stack.enter_context(consent.attending())
            if screen.click_receiver:
                self.parts.link.listen(screen.click_receiver)
            if start.kind in WORK_KINDS:
                copies_all = bool(target and target.cell.has_flag("tidy"))
                stack.enter_context(self.parts.undo.following(self.stop, copies_all=copies_all))
            yield stack.enter_context(
                self.session.run(start, self.stop, approver=consent, allow_all=allow_all)
            )
            if earlier and not start.replays and self.parts.link.is_present:
                self._note_deleted_cells()
        if self.stop.is_set():  # it came with the last word, and still has to cancel queued cells
            raise Cancelled

    def _note_deleted_cells(self) -> None:
        """Find the earlier cells of the running work that are gone, while the page can be read."""
        run = self.history.running
        targets = self.parts.cell_writer.earlier_cells(run) if run else []
        if targets and (cells := self.parts.link.read_page(False)):
            ids = {cell.get("id") for cell in cells}
            for target in targets:
                target.is_deleted = target.cell.key not in ids

    def share(self, words: frozenset[str]) -> None:
        configure(self.shell, "share", ",".join(sorted(words)))
        self.session.sharing = replace(self.session.sharing, words=words)

    def _offer_sharing(self, screen: Screen) -> None:
        from ..ui.controls.share import ShareControls

        words = self.session.sharing.words
        self.open_views.add(
            ShareControls(self.state.events, screen, self.dispatch, words, self.share)
        )

    def offer_fix(self) -> None:
        self.parts.link.offer_fix(Screen(self.shell))

    def parts_beyond_undo(self) -> list[KeptPart]:
        """List the kept parts that the next undo goes back over, and cannot take out of a cell."""
        cell_writer, runs = self.parts.cell_writer, self.parts.undo.next_runs()
        if runs and runs[0].replays:
            return [runs[0].replays] if runs[0].pieces else []
        targets = filter(None, map(cell_writer.target, dict.fromkeys(run.cell for run in runs)))
        stuck = (each for each in targets if not cell_writer.follows_by_itself(each))
        return [each.held for each in stuck if each.held and each.holds_code]

    def undo(self) -> Block:
        from ..analysis.outside import outside_of

        self.session.require_idle()
        runs, still_kept = self.parts.undo.next_runs(), bool(self.parts_beyond_undo())
        outside = outside_of((s for run in runs for s in run.statements), self.shell.user_ns)
        for failure in (failure for run in runs for failure in run.failures):
            outside |= failure.ran.outside  # that of the statement that raised
        return undo_report(self.parts.undo.undo(), outside, still_kept=still_kept)

    def dispatch(self, screen: Screen, action: Callable[[], None]) -> None:
        """Carry out a click. There is no cell to fail, so a failure is shown in the button's."""

        def act() -> None:
            with screen.reopened(), patched(keyboard, "is_reachable", False):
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
        self.state.events.unsubscribe(self._cards)
        self.state.events.unsubscribe(self.evidence)
        self.parts.undo.forget()
        self.parts.link.close()
        self.session.announced.clear()
        self.session.models.close()

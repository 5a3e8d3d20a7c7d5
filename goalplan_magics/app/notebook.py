"""The notebook: this kernel's session, joined to its cells and their output.

Each thing that a user can do is a function of `(notebook, view, ...)`, run by `Notebook.perform`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol
from weakref import WeakSet

from ..core.errors import Cancelled, GoalPlanError
from ..core.events import RunStarted
from ..core.history import WORK_KINDS, RunRecord
from ..core.run import Run
from ..core.work import KeptPart
from ..core.workspace import FailedCell
from ..goals.goal import Goal
from ..keep.answers import AnswerEvidence
from ..keep.cell import TargetCell
from ..kernel.cells import CellWatcher
from ..kernel.frontend.user_input import keyboard
from ..kernel.patching import patched
from ..kernel.scope import NotebookFile
from ..ui.announcer import Announcer
from ..ui.blocks import Block, note
from ..ui.cards.goal import CurrentCards
from ..ui.consent import Consent
from ..ui.plan_view import PlanView
from ..ui.run_view import RunView
from ..ui.screen import Screen
from ..ui.slot import Drawable
from .session import Session


@dataclass(frozen=True)
class Options:
    """The flags that say how work is done. Each magic's help describes those that it takes."""

    yes: bool = False
    keep_going: bool = False
    fresh: bool = False
    repair: bool = False
    refresh: bool = False
    # For a plan.
    skip: frozenset[int] = frozenset()
    as_shown: bool = False
    # For a goal. A number that was not given is 0.
    turns: int = 0
    attempts: int = 0
    choose: int = 0
    sub: bool = False
    agree: bool = False
    checks_only: bool = False
    protect: tuple[str, ...] = ()


NO_OPTIONS = Options()


@dataclass(frozen=True)
class BrokenCell:
    """A kept cell whose code or checks failed, with all that Repair needs to go on from there."""

    source: str
    target: TargetCell
    part: KeptPart
    replayed: RunRecord
    options: Options
    words: str


@dataclass(frozen=True)
class StaleCell:
    """A kept cell whose results have changed, with all that Refresh needs."""

    target: TargetCell
    replayed: RunRecord
    redraw: Callable[[], None]  # takes the old answer off the page, once there is a new one


@dataclass
class Shown:
    """What a magic and the clicks under it have left on screen. Its buttons follow from this."""

    is_latest: bool = True  # no work has begun elsewhere since
    plan: PlanView | None = None
    run: RunRecord | None = None  # the work that ended last, finished or not
    target: TargetCell | None = None  # the cell that the action worked from
    goal: Goal | None = None  # one that was shown or worked on
    goal_text: str | None = None  # while the goal's editor is open, the text that it opened on
    stopped: Literal["", "planner", "plan", "question"] = ""  # what waits for the user's words
    broken: BrokenCell | None = None
    stale: StaleCell | None = None
    replace_skill: Callable[[], Block] | None = None  # if another skill has the chosen name
    changed_since: list[str] = field(default_factory=list)  # Undo asks before it discards these
    report: Block | None = None  # of Undo or Replace, in the place of that button
    typed: dict[str, Any] = field(default_factory=dict)  # what the boxes hold, by label
    until_resumed: list[Drawable] = field(default_factory=list)  # true only while work is stopped


class Buttons(Protocol):
    """`app.cell_bar`. It imports every action, so a notebook is given it and cannot import it."""

    def offer(self, notebook: "Notebook", view: RunView, *, fails_cell: bool) -> None: ...

    def offer_sharing(self, notebook: "Notebook", screen: Screen) -> None: ...


class _Closable(Protocol):
    def close(self) -> None: ...


class Notebook:
    """Runs the user's actions, each with a view that draws in the cell that asked for it."""

    def __init__(
        self, shell: Any, session: Session, cells: CellWatcher, file: NotebookFile, buttons: Buttons
    ) -> None:
        self.shell, self.session = shell, session
        self.state, self.history = session.state, session.history
        self.parts = session.attach(shell, cells, file)
        self.stop = self.parts.workspace.stop
        self.evidence = AnswerEvidence(
            self.history, shell.user_ns, self.parts.new_looker, self.stop.is_set
        )
        self.shown = Shown()  # by the action at work
        self.open_views: WeakSet[_Closable] = WeakSet()  # those whose buttons still work
        self.broken: BrokenCell | None = None  # the latest, for %fix
        self.being_fixed: FailedCell | None = None  # so that a follow-up can correct it too
        self.run_with_yes: RunRecord | None = None  # the latest run that was given --yes
        self._buttons = buttons
        self._announcer = Announcer(
            session.announced,
            lambda: session.sharing,
            lambda screen: buttons.offer_sharing(self, screen),
        )
        self._cards = CurrentCards(self.state)
        self._cleared: Screen | None = None  # what the running cell showed when it last ran
        self.state.events.subscribe(self._cards)
        self.state.events.subscribe(self.evidence)

    def perform(
        self,
        action: Callable[..., object],
        *arguments: Any,
        screen: Screen | None = None,
        shown: Shown | None = None,
    ) -> None:
        """Call `action(notebook, view, *arguments)`, and then offer the buttons that apply.

        A button gives its own `screen` and `shown`. Otherwise the output goes to the running cell.
        """
        self.session.require_idle()  # so that the agent's code cannot approve its own plan
        screen = screen or self._screen()
        view = RunView(self.state, screen, self._cards, self._announcer)
        self.shown, fails_cell = shown or Shown(), not screen.from_button
        with self.state.events.read_by(view), self.parts.link.showing(screen):
            self.session.follow_settings()
            self.parts.cells.report_statements_so_far()
            try:
                try:
                    action(self, view, *arguments)
                    fails_cell = False
                finally:
                    self._buttons.offer(self, view, fails_cell=fails_cell)
            except GoalPlanError as error:
                if view.question_shown:
                    words = str(error).replace(view.question_shown, "See its question above.")
                    error.args = (words,)
                self.session.redactor.mask_error(error)
                if not screen.from_button:
                    screen.note_failure(str(error))
                raise
            finally:
                screen.settle()
                self.parts.earlier.note_owner(screen.cell_id)

    def dispatch(self, screen: Screen, action: Callable[[], None]) -> None:
        """Carry out a click on the main thread, with its output in the button's cell."""

        def act() -> None:
            with screen.reopened(), patched(keyboard, "is_reachable", False):
                action()

        if threading.current_thread() is threading.main_thread():
            act()
        else:  # a subshell's thread, which no interrupt reaches
            screen.kernel.io_loop.add_callback(act)

    def show_until_resumed(self, screen: Screen, block: Block) -> None:
        """Show a block that is true only while the work is stopped, and goes when it goes on."""
        self.shown.until_resumed.append(screen.advise(block))

    @contextmanager
    def run(self, start: RunStarted, view: RunView, *, allow_all: bool = False) -> Iterator[Run]:
        """Start a run that Stop ends, and that asks the user before a model's code."""
        screen, cleared, self._cleared = view.screen, self._cleared, None
        earlier = None if start.builds_on is None else self.history.run(start.builds_on)
        if cleared and earlier and earlier.cell == screen.cell_id == cleared.cell_id:
            screen.pin(note("Earlier, when this cell last ran:")).is_card = True
            screen.take_over(cleared)
            screen.pin(note("The work goes on:")).is_card = True  # so no later run copies these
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
            run = stack.enter_context(
                self.session.run(start, self.stop, approver=consent, allow_all=allow_all)
            )
            if allow_all and self.history.running:
                self.run_with_yes = self.history.running
            yield run
            if earlier and not start.replays and self.parts.link.is_present:
                self._note_deleted_cells()
        if self.stop.is_set():  # it came with the last word, and still has to cancel queued cells
            raise Cancelled

    def last_run(self) -> RunRecord:
        """Return the record of the work that has just run."""
        run = self.history.latest()
        assert run
        return run

    def offer_fix(self) -> None:
        self.parts.link.offer_fix(Screen(self.shell))

    def close(self) -> None:
        for view in list(self.open_views):
            view.close()
        self.state.events.unsubscribe(self._cards)
        self.state.events.unsubscribe(self.evidence)
        self.parts.undo.forget()
        self.parts.link.close()
        self.session.announced.clear()
        self.session.models.close()

    def _screen(self) -> Screen:
        """Return the running cell's screen. Two magics in one cell share it."""
        screen = Screen(self.shell, self.parts.link.pages)
        last = self.parts.link.screens.get(screen.cell_id)
        if last and last.request["header"] == screen.request["header"]:
            last.outputs.append({"output_type": "stream", "name": "stdout", "text": []})
            return last
        self._cleared = last
        return screen

    def _note_deleted_cells(self) -> None:
        """Find the earlier cells of the running work that are gone, while the page can be read."""
        run = self.history.running
        targets = self.parts.cell_writer.earlier_cells(run) if run else []
        if targets and (cells := self.parts.link.read_page(False)):
            ids = {cell.get("id") for cell in cells}
            for target in targets:
                target.is_deleted = target.cell.key not in ids

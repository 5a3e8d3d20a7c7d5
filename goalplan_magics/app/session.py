"""One scope's parts, wired together."""

import atexit
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..agent.budget import Budget
from ..agent.dialogue import ContextGauge
from ..agent.repeats import Repeats
from ..core.errors import GoalPlanError
from ..core.events import Event, Notice, RequestStarted, Reset, RunEnded, RunStarted
from ..core.history import WORK_KINDS, RunHistory, RunRecord
from ..core.look import ClippedOutputs
from ..core.model import Channel, Model, ModelInfo, Usage
from ..core.redactor import Redactor
from ..core.replay import left_unrepaired
from ..core.restart import carry_over
from ..core.run import Consent, KernelServices, Models, Run, RunLimits, TurnState
from ..core.sharing import Allowed, read_share
from ..core.state import ScopeState
from ..core.workspace import Approver, CancelSignal, Instructions, Memory, Sharing
from ..goals.evidence import Evidence
from ..journal.earlier import EarlierJournals
from ..journal.journal import Journal
from ..keep.cell_writer import CellWriter
from ..kernel.cells import CellWatcher
from ..kernel.scope import NotebookFile, current_scope, lasting_kernel_id
from ..masking import Masker
from ..paths import journal_path
from ..proof.stale_checks import StaleChecks
from ..settings import GoalPlan, current_settings, is_local, misspelt_variables
from ..ui.framing import Styles

if TYPE_CHECKING:
    from ..cache.recorder import Recorder
    from ..kernel.look.looker import KernelLooker
    from ..kernel.look.page import Page
    from ..kernel.workspace import KernelWorkspace
    from ..models.pool import ModelPool
    from ..proof.check_runner import KernelCheckRunner
    from ..ui.labextension_link import LabextensionLink
    from ..ui.ledger import Ledger
    from ..variables.undo import UndoManager


@dataclass(frozen=True)
class KernelParts:
    """What only the kernel's own scope has, once the extension is loaded."""

    cells: CellWatcher
    file: NotebookFile
    workspace: "KernelWorkspace"
    undo: "UndoManager"
    cell_writer: CellWriter
    earlier: EarlierJournals
    link: "LabextensionLink"
    page: "Page"


class Session:
    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.state = ScopeState()
        self.events = self.state.events
        self.mask = Masker()
        self.redactor = Redactor(self.state, self.mask)
        self.history = RunHistory(self.state)
        self.evidence = Evidence(self.history)
        self._outputs = ClippedOutputs()
        self._stale_checks = StaleChecks(self.state, self.history)
        self.allowed = Allowed()
        self.announced: set[tuple[str, str]] = set()  # each model, with its host
        self.is_apart = False
        self.styles = Styles()
        self.sharing = Sharing()  # of the latest run
        # By the first run of each piece of work, which later runs build on.
        self._check_runners: dict[RunRecord, KernelCheckRunner] = {}
        self.journal = Journal(self.state, NotebookFile().path, self.mask.for_now)
        self.gauge = ContextGauge(self.events)
        self._kernel: KernelParts | None = None
        self._warned_of: set[str] = set()
        self._busy = threading.Lock()
        for reader in (
            self.redactor,
            self.history,
            self.evidence,
            self._stale_checks,
            self.journal,
            self.gauge,
            self._record,
        ):
            self.events.subscribe(reader)

    # A notebook of kept cells makes no request, and never imports these three.

    @cached_property
    def models(self) -> "ModelPool":
        from ..models.pool import ModelPool

        kernel_id = lasting_kernel_id() if self.scope == current_scope() else None
        models = ModelPool(self.scope, kernel_id or "")
        atexit.register(models.close)
        return models

    @cached_property
    def ledger(self) -> "Ledger":
        from ..ui.ledger import Ledger

        return Ledger()

    @cached_property
    def recorder(self) -> "Recorder":
        from ..cache.recorder import Recorder

        return Recorder(self.events, self.ledger, self.mask)

    def _record(self, event: Event) -> None:
        if isinstance(event, RequestStarted) or "recorder" in vars(self):
            self.recorder(event)

    @contextmanager
    def apart(self) -> Iterator["Session"]:
        """For a call of a function: its own conversation, with our models, ledger and consent."""
        self.require_idle()
        other = Session(f"a call in {self.scope}")
        other.is_apart, other.announced, other._warned_of = True, self.announced, self._warned_of
        other.models, other.ledger = self.models, self.ledger
        other.allowed, other.styles = self.allowed, self.styles
        with self._busy:
            yield other

    def attach(self, shell: Any, cells: CellWatcher, file: NotebookFile) -> KernelParts:
        """These parts outlive %reload_ext, as the session does."""
        if self._kernel and self._kernel.cells is cells:
            return self._kernel
        # They import IPython, which the Python API does without.
        from ..kernel.look.page import Page
        from ..kernel.workspace import KernelWorkspace
        from ..ui.labextension_link import LabextensionLink
        from ..variables.undo import UndoManager

        workspace = KernelWorkspace(
            shell, cells, file, self.history, self.mask, self.redactor.for_model
        )
        undo = UndoManager(shell, self.state, self.history, self.mask)
        cell_writer = CellWriter(self.state, self.history, self.mask, shell.user_ns)
        link = cell_writer.editor = LabextensionLink(
            self.state, self.history, cell_writer, file, self.mask
        )
        link.pages.styles = self.styles
        link.is_off = self.is_apart  # the page follows the kernel's own conversation
        for reader in (undo, cell_writer, link):
            self.events.subscribe(reader)
        self.redactor.new_cells = cells.take_sources
        self._stale_checks.namespace = shell.user_ns
        cells.connect(self.events.emit)
        earlier = EarlierJournals(self.journal, file)
        page = Page(cells, file)
        page.ask_live = link.read_page
        self._kernel = KernelParts(cells, file, workspace, undo, cell_writer, earlier, link, page)
        return self._kernel

    def follow_settings(self) -> None:
        settings = current_settings()
        self.mask.watch(settings.api_key_env)
        self.mask.keep_secret(settings.headers.values())
        for mistake in sorted(misspelt_variables(settings)):
            self._warn_once(mistake)
        if self.scope == current_scope():
            path = journal_path(settings, lasting_kernel_id())
            if path and self._kernel:
                self.journal.notebook = self._kernel.file.locate()
                self._kernel.earlier.vacate(path)
            is_new = path and path != self.journal.path and not os.path.exists(path)
            self.journal.keep_at(path)
            if is_new and self._kernel and not self.state.cells:
                for earlier in islice(self._kernel.earlier.states(), 1):
                    carry_over(self.state, earlier)

    def _warn_once(self, words: str) -> None:
        if words not in self._warned_of:
            self._warned_of.add(words)
            self.events.emit(Notice(self.mask(words), warning=True))

    def _tool_notes(self) -> list[str]:
        from ..mcp_client.config import config_file

        if not (self._kernel and config_file(current_settings())):
            return []
        from ..mcp_client.servers import notes_for_model

        return notes_for_model(self.mask, self._warn_once)

    def _model(self, settings: GoalPlan, channel: Channel) -> Model:
        if os.environ.get("GOALPLAN_CHECKING"):
            raise GoalPlanError("This would ask the model, and `goalplan check` asks none.")
        return self.models.model(settings, channel)

    def require_idle(self) -> None:
        if self._busy.locked():
            raise GoalPlanError("A plan or goal is already at work here. Wait for it, or stop it.")

    @contextmanager
    def run(
        self,
        start: RunStarted,
        cancel: CancelSignal,
        *,
        approver: Approver | None = None,
        allow_all: bool = False,
    ) -> Iterator[Run]:
        """One at a time: two runs would interleave one conversation."""
        settings = current_settings()
        timeout = math.inf if start.replays else settings.code_timeout  # as for a plain cell
        model_for = cache(partial(self._model, settings))
        judge_model = settings.judge_model or settings.model
        workspace, completed = self._kernel.workspace if self._kernel else None, False
        # With nobody watching, as in `generate_plan`, no tool is used at all.
        has_tools = approver is not None and not start.replays
        self.sharing = Sharing(
            settings.share_cells,
            read_share(settings.share),
            None if start.replays else self._instructions(),
        )
        while not self._busy.acquire(blocking=False):
            self.require_idle()
        try:
            self.events.emit(start)
            work = self.history.latest() if start.kind in WORK_KINDS else None
            earlier = [run for run in work.with_earlier() if not run.undo] if work else []
            yield Run(
                state=self.state,
                evidence=self.evidence,
                redactor=self.redactor,
                cancel=cancel,
                limits=RunLimits(
                    settings.max_steps,
                    timeout,
                    Budget(settings.token_budget, settings.cost_budget, _price),
                ),
                models=Models(
                    model_for,
                    settings.brief,
                    stays_local=all(map(is_local, (settings.model, judge_model))),
                    own_judge=judge_model if judge_model != settings.model else "",
                ),
                consent=Consent(lambda: self.sharing, self.allowed, approver, allow_all),
                services=KernelServices(
                    workspace,
                    check_runner=self._check_runner(work) if work else None,
                    undoer=self._kernel.undo if self._kernel else None,
                    looker=self.new_looker() if self._kernel and has_tools else None,
                    memory=self._memory(settings) if self._kernel and has_tools else None,
                    tool_notes=cache(self._tool_notes),
                ),
                turn=TurnState(
                    Repeats(
                        self.history.statements_in_place,
                        after_kept_code=any(run.replays for run in earlier),
                    ),
                    self._outputs,
                    left_unrepaired=partial(left_unrepaired, work) if work else str,
                ),
                has_run_code=any(run.pieces for run in earlier),
            )
            completed = True
        except GoalPlanError as error:
            self.redactor.mask_error(error)
            raise
        finally:
            self._busy.release()
            self.events.emit(RunEnded(start.kind, completed))

    def new_looker(self) -> "KernelLooker":
        from ..kernel.look.looker import KernelLooker

        assert self._kernel
        workspace = self._kernel.workspace
        return KernelLooker(
            workspace.shell, self._kernel.page, workspace.stop, self.mask, self.redactor
        )

    def _memory(self, settings: GoalPlan) -> Memory:
        from ..kernel.memory import ProjectMemory

        def on_added(found: Instructions) -> None:
            self.sharing = replace(self.sharing, instructions=found)

        return ProjectMemory(settings.instructions, self._warn_once, on_added)

    def _instructions(self) -> Instructions | None:
        from ..kernel.memory import read_instructions

        try:
            return read_instructions(current_settings().instructions) if self._kernel else None
        except GoalPlanError as problem:
            if current_settings().instructions:
                raise
            self.events.emit(Notice(str(problem), warning=True))
            return None

    def _check_runner(self, run: RunRecord) -> "KernelCheckRunner | None":
        from ..proof.check_runner import KernelCheckRunner

        if self._kernel is None:
            return None
        *_, first = run.with_earlier()
        if first not in self._check_runners:
            self._check_runners[first] = KernelCheckRunner(
                self._kernel.workspace, self.history, self.events
            )
        return self._check_runners[first].for_run(run)

    def reset(self) -> None:
        self.events.emit(Reset())
        self.allowed.clear()
        self._outputs.clear()
        self.journal.start_afresh()
        if self._kernel:
            self._kernel.workspace.reset()


def _price(info: ModelInfo, usage: Usage) -> float | None:
    from ..cache.prices import price_now

    return price_now(info, usage)


_sessions: dict[str, Session] = {}


def session_for(scope: str) -> Session:
    return _sessions.get(scope) or _sessions.setdefault(scope, Session(scope))

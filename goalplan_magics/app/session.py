"""The session: all that one scope remembers, and the start and end of each run in it."""

import atexit
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..agent.budget import Budget
from ..agent.dialogue import ContextGauge
from ..agent.repeats import Repeats
from ..cache.prices import price_now
from ..cache.recorder import Recorder
from ..core.errors import GoalPlanError, NoModel
from ..core.events import Notice, Reset, RunEnded, RunStarted
from ..core.history import WORK_KINDS, RunHistory, RunRecord
from ..core.look import ClippedOutputs
from ..core.model import Channel, Model
from ..core.redactor import Redactor
from ..core.replay import left_unrepaired
from ..core.restart import carry_over
from ..core.run import Consent, KernelServices, Models, Run, RunLimits, TurnState
from ..core.sharing import Allowed, read_share
from ..core.state import ScopeState
from ..core.workspace import Approver, CancelSignal, Instructions, Sharing
from ..goals.evidence import Evidence
from ..journal.journal import Journal
from ..kernel.cells import CellWatcher
from ..kernel.memory import ProjectMemory, read_instructions
from ..kernel.scope import NotebookFile, current_scope, lasting_kernel_id
from ..masking import Masker
from ..mcp_client.config import config_file
from ..mcp_client.servers import notes_for_model
from ..models.pool import ModelPool
from ..outside.pool import AgentPool, with_agents_on_path
from ..proof.stale_checks import StaleChecks
from ..settings import GoalPlan, current_settings, is_local, journal_path, misspelt_variables
from ..ui.framing import Styles
from ..ui.ledger import Ledger

if TYPE_CHECKING:
    from .kernel_parts import KernelParts

_sessions: dict[str, "Session"] = {}


def session_for(scope: str) -> "Session":
    """Return the scope's session, which is made on first use and lasts as long as the process."""
    return _sessions.get(scope) or _sessions.setdefault(scope, Session(scope))


class Session:
    """One conversation with its plan, goals, journal and ledger. It allows one run at a time."""

    def __init__(self, scope: str, parent: "Session | None" = None) -> None:
        """With a `parent`, only the conversation and its work are this session's own."""
        self.scope, self._parent = scope, parent
        self.models: ModelPool = parent.models if parent else _new_pool(scope)
        self.ledger: Ledger = parent.ledger if parent else Ledger()
        self.allowed: Allowed = parent.allowed if parent else Allowed()
        self.styles: Styles = parent.styles if parent else Styles()
        # Each model that the user has been told of, with its host.
        self.announced: set[tuple[str, str]] = parent.announced if parent else set()
        self._warned_of: set[str] = parent._warned_of if parent else set()

        self.state = ScopeState()
        self.events = self.state.events
        self.mask = Masker()
        self.agents: AgentPool = parent.agents if parent else AgentPool(self.mask)
        self.redactor = Redactor(self.state, self.mask)
        self.history = RunHistory(self.state)
        self.evidence = Evidence(self.history)
        self.journal = Journal(self.state, NotebookFile().path, self.mask.for_now)
        self.gauge = ContextGauge(self.events)
        self.recorder = Recorder(self.events, self.ledger, self.mask)
        self.sharing = Sharing()  # of the latest run
        self._stale_checks = StaleChecks(self.state, self.history)
        self._outputs = ClippedOutputs()
        self._kernel: KernelParts | None = None
        self._busy = threading.Lock()
        for reader in (
            self.redactor,
            self.history,
            self.evidence,
            self._stale_checks,
            self.journal,
            self.gauge,
            self.recorder,
        ):
            self.events.subscribe(reader)

    def attach(self, shell: Any, cells: CellWatcher, file: NotebookFile) -> "KernelParts":
        """Give the session a shell to work in, and return the parts that use it."""
        from .kernel_parts import KernelParts  # which imports IPython

        if not (self._kernel and self._kernel.cells is cells):
            self._kernel = KernelParts(
                shell, cells, file, self.state, self.history, self.mask, self.redactor, self.journal
            )
            self._kernel.link.pages.styles = self.styles
            self._kernel.link.is_off = self._parent is not None  # the page follows the parent
            self._stale_checks.namespace = shell.user_ns
        return self._kernel

    @contextmanager
    def apart(self) -> Iterator["Session"]:
        """Yield a session with a conversation of its own. This one is busy meanwhile."""
        self.require_idle()
        with self._busy:
            yield Session(f"a call in {self.scope}", parent=self)

    def follow_settings(self) -> None:
        """Apply the settings as they are now: mask their secrets, and open their journal."""
        settings = current_settings()
        self.mask.watch(settings.api_key_env)
        self.mask.keep_secret(settings.headers.values())
        for mistake in sorted(misspelt_variables(settings)):
            self._warn_once(mistake)
        if self.scope == current_scope():
            self._open_journal(journal_path(settings, lasting_kernel_id()))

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
        """Start a run, and end it with the block. Two at once would interleave one conversation."""
        settings = current_settings()
        words = read_share(settings.share)
        instructions = None if start.replays else self._instructions(settings)
        while not self._busy.acquire(blocking=False):
            self.require_idle()
        completed = False
        try:
            self.sharing = Sharing(settings.share_cells, words, instructions)
            self.events.emit(start)
            consent = Consent(lambda: self.sharing, self.allowed, approver, allow_all)
            yield self._new_run(start, settings, cancel, consent)
            completed = True
        except GoalPlanError as error:
            self.redactor.mask_error(error)
            raise
        finally:
            self.agents.rest()
            self._busy.release()
            self.events.emit(RunEnded(start.kind, completed))

    def reset(self) -> None:
        """Forget the conversation, the plan, the goals and all that the user has allowed."""
        self.events.emit(Reset())
        self.allowed.clear()
        self._outputs.clear()
        self.journal.start_afresh()
        if self._kernel:
            self._kernel.workspace.reset()

    def _new_run(
        self, start: RunStarted, settings: GoalPlan, cancel: CancelSignal, consent: Consent
    ) -> Run:
        work = self.history.latest() if start.kind in WORK_KINDS else None
        earlier = [run for run in work.with_earlier() if not run.undo] if work else []
        timeout = math.inf if start.replays else settings.code_timeout  # as for a plain cell
        budget = Budget(settings.token_budget, settings.cost_budget, price_now)
        model = "" if settings.agent else settings.model
        judge_model = settings.judge_model or model
        # With nobody watching, as in `generate_plan`, no tool is used at all.
        has_tools = consent.approver is not None and not start.replays
        return Run(
            state=self.state,
            evidence=self.evidence,
            redactor=self.redactor,
            cancel=cancel,
            limits=RunLimits(settings.max_steps, timeout, budget),
            models=Models(
                cache(partial(self._model, settings)),
                settings.brief,
                stays_local=is_local(model) and is_local(judge_model),
                own_judge=judge_model if judge_model != model else "",
            ),
            consent=consent,
            services=self._services(settings, work, has_tools=has_tools),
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

    def _services(
        self, settings: GoalPlan, work: RunRecord | None, *, has_tools: bool
    ) -> KernelServices:
        kernel = self._kernel
        if kernel is None:
            return KernelServices()
        memory = ProjectMemory(settings.instructions, self._warn_once, self._use_instructions)
        return KernelServices(
            kernel.workspace,
            check_runner=kernel.check_runner(work) if work else None,
            undoer=kernel.undo,
            looker=kernel.new_looker() if has_tools else None,
            memory=memory if has_tools else None,
            tool_notes=cache(partial(self._tool_notes, settings)),
        )

    def _model(self, settings: GoalPlan, channel: Channel) -> Model:
        if os.environ.get("GOALPLAN_CHECKING"):
            raise GoalPlanError("This would ask the model, and `goalplan check` asks none.")
        try:
            return self.agents.model(settings, channel) or self.models.model(settings, channel)
        except NoModel as error:
            raise NoModel(with_agents_on_path(error)) from None

    def _tool_notes(self, settings: GoalPlan) -> list[str]:
        return notes_for_model(self.mask, self._warn_once) if config_file(settings) else []

    def _instructions(self, settings: GoalPlan) -> Instructions | None:
        """Read the project's conventions. A bad file raises only if the user has named it."""
        try:
            return read_instructions(settings.instructions) if self._kernel else None
        except GoalPlanError as problem:
            if settings.instructions:
                raise
            self.events.emit(Notice(str(problem), warning=True))
            return None

    def _use_instructions(self, instructions: Instructions) -> None:
        self.sharing = replace(self.sharing, instructions=instructions)

    def _open_journal(self, path: Path | None) -> None:
        """Keep the journal at this path. A new one starts with what the last kernel left open."""
        kernel = self._kernel
        if path and kernel:
            self.journal.notebook = kernel.file.locate()
            kernel.earlier.vacate(path)
        is_new = path and path != self.journal.path and not os.path.exists(path)
        self.journal.keep_at(path)
        if is_new and kernel and not self.state.cells:
            for earlier in islice(kernel.earlier.states(), 1):
                carry_over(self.state, earlier)

    def _warn_once(self, words: str) -> None:
        if words not in self._warned_of:
            self._warned_of.add(words)
            self.events.emit(Notice(self.mask(words), warning=True))


def _new_pool(scope: str) -> ModelPool:
    kernel_id = lasting_kernel_id() if scope == current_scope() else None
    models = ModelPool(scope, kernel_id or "")
    atexit.register(models.close)
    return models

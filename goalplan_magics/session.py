"""One scope's parts, wired together."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from .cache.recorder import Recorder
from .core.context_gauge import ContextGauge
from .core.errors import GoalPlanError
from .core.events import Reset, RunEnded, RunStarted
from .core.goal_loop import Evidence
from .core.run import Run, RunLimits
from .core.state import ScopeState
from .core.workspace import Approver, CancelSignal, Workspace
from .journal.journal import Journal
from .kernel.scope import current_scope, lasting_kernel_id, notebook_path
from .masking import Masker
from .models.pool import ModelPool
from .paths import journal_path
from .settings import current_settings
from .views.ledger import Ledger


class Session:
    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.state = ScopeState()
        self.events = self.state.events
        self.mask = Masker()
        self.models = ModelPool(scope)
        self.evidence = Evidence()
        self.workspace: Workspace | None = None  # the magics give the kernel's scope one
        self.journal = Journal(self.state, notebook_path(), self.mask)
        self.gauge = ContextGauge(self.events)
        self.ledger = Ledger()
        self.recorder = Recorder(self.events, self.ledger, self.mask)
        self._busy = threading.Lock()
        self.events.subscribe(self.journal)
        self.events.subscribe(self.gauge)
        self.events.subscribe(self.recorder)
        atexit.register(self.models.close)

    def follow_settings(self) -> None:
        settings = current_settings()
        self.mask.watch(settings.api_key_env)
        if self.scope == current_scope():
            self.journal.keep_at(journal_path(settings, lasting_kernel_id()))

    def require_idle(self) -> None:
        if self._busy.locked():
            raise GoalPlanError("A plan or goal is already at work here. Wait for it, or stop it.")

    @contextmanager
    def run(
        self,
        kind: str,
        cancel: CancelSignal,
        *,
        approver: Approver | None = None,
        allow_all: bool = False,
    ) -> Iterator[Run]:
        """One at a time: two runs would interleave one conversation."""
        settings = current_settings()
        limits = RunLimits(
            settings.max_steps, settings.code_timeout, settings.token_budget, settings.share_cells
        )
        model_for = cache(partial(self.models.model, settings))
        while not self._busy.acquire(blocking=False):
            self.require_idle()
        try:
            self.events.emit(RunStarted(kind))
            yield Run(
                self.state,
                model_for,
                limits,
                cancel,
                self.mask,
                self.workspace,
                approver,
                allow_all,
            )
        finally:
            self._busy.release()
            self.events.emit(RunEnded(kind))

    def reset(self) -> None:
        self.events.emit(Reset())
        self.journal.start_afresh()
        self.evidence.clear()
        if self.workspace:
            self.workspace.forget()


_sessions: dict[str, Session] = {}


def session_for(scope: str) -> Session:
    return _sessions.get(scope) or _sessions.setdefault(scope, Session(scope))

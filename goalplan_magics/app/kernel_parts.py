"""The parts of a session that need an IPython shell. The Python API does without them."""

from typing import Any

from ..core.history import RunHistory, RunRecord
from ..core.redactor import Redactor
from ..core.state import ScopeState
from ..journal.earlier import EarlierJournals
from ..journal.journal import Journal
from ..keep.cell_writer import CellWriter
from ..kernel.cells import CellWatcher
from ..kernel.look.looker import KernelLooker
from ..kernel.look.page import Page
from ..kernel.scope import NotebookFile
from ..kernel.workspace import KernelWorkspace
from ..masking import Masker
from ..proof.check_runner import KernelCheckRunner
from ..ui.labextension_link import LabextensionLink
from ..variables.undo import UndoManager


class KernelParts:
    """Runs code and checks in one shell, watches its cells, and keeps the work in them.

    They outlive %reload_ext, as their session does.
    """

    def __init__(
        self,
        shell: Any,
        cells: CellWatcher,
        file: NotebookFile,
        state: ScopeState,
        history: RunHistory,
        mask: Masker,
        redactor: Redactor,
        journal: Journal,
    ) -> None:
        self.cells, self.file = cells, file
        self._events, self._history = state.events, history
        self._mask, self._redactor = mask, redactor
        self.workspace = KernelWorkspace(shell, cells, file, history, mask, redactor.for_model)
        self.undo = UndoManager(shell, state, history, mask)
        self.cell_writer = CellWriter(state, history, mask, shell.user_ns)
        self.link = LabextensionLink(state, history, self.cell_writer, file, mask)
        self.cell_writer.editor = self.link
        self.earlier = EarlierJournals(journal, file)
        self.page = Page(cells, file)
        self.page.ask_live = self.link.read_page
        # By the first run of each piece of work, which later runs build on.
        self._check_runners: dict[RunRecord, KernelCheckRunner] = {}
        for reader in (self.undo, self.cell_writer, self.link):
            state.events.subscribe(reader)
        redactor.new_cells = cells.take_sources
        cells.connect(state.events.emit)

    def new_looker(self) -> KernelLooker:
        shell, stop = self.workspace.shell, self.workspace.stop
        return KernelLooker(shell, self.page, stop, self._mask, self._redactor)

    def check_runner(self, run: RunRecord) -> KernelCheckRunner:
        """Return the runner of this run's checks, which remembers the state before its work."""
        *_, first = run.with_earlier()
        if first not in self._check_runners:
            runner = KernelCheckRunner(self.workspace, self._history, self._events)
            self._check_runners[first] = runner
        return self._check_runners[first].for_run(run)

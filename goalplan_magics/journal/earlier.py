"""This notebook's journals from kernels that are gone, as after a restart of the server."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from ..core.state import ScopeState
from ..kernel.scope import (
    NotebookFile,
    file_id,
    is_named_after_notebook,
    is_vscode_cell,
    renamed,
    saved_cell_ids,
)
from .journal import Journal, JournalFile, JournalUnusable, read_header, read_journal, write_private

_MOST_CELL_IDS = 20


@dataclass(frozen=True)
class _Owner:
    """The notebook that a journal belongs to. A path is not enough: Untitled.ipynb is reused."""

    path: str
    file_id: tuple[int, ...] | None = None
    cell_ids: tuple[str, ...] = ()


class EarlierJournals:
    """Finds the journals that belong to this notebook, and marks its own as such."""

    def __init__(self, journal: Journal, file: NotebookFile) -> None:
        self._journal, self._file = journal, file
        self._cell_ids: dict[str, None] = {}  # of cells that ran a magic
        self._noted: tuple[Path, _Owner] | None = None
        self._saved_ids: list[str] | None = None
        self._saved_at = 0.0

    def note_owner(self, cell_id: str) -> None:
        """Write beside the journal which notebook it belongs to, for a later kernel to read."""
        if cell_id and not is_vscode_cell(cell_id) and len(self._cell_ids) < _MOST_CELL_IDS:
            self._cell_ids[cell_id] = None
        if not (self._journal.is_open and self._journal.path and (path := self._file.locate())):
            return
        owner = _Owner(path, file_id(path), (*self._first_saved_ids(path), *self._cell_ids))
        if self._noted != (noted := (self._journal.path.with_suffix(".owner"), owner)):
            self._noted = noted
            with suppress(OSError):  # the journal's first line still names the path
                write_private(noted[0], json.dumps(asdict(owner)).encode())

    def vacate(self, path: Path) -> None:
        """Move aside a journal that another notebook of the same name left at this path."""
        if path == self._journal.path or not is_named_after_notebook(path.stem):
            return
        with suppress(OSError, JournalUnusable):  # opening it reports these
            if not self._is_ours(_owner_of(path), self._file.locate()):
                aside = path.with_stem(f"{path.stem}-{time.time_ns()}")
                with closing(JournalFile(path)):
                    for suffix in (".jsonl", ".owner"):
                        path.with_suffix(suffix).rename(aside.with_suffix(suffix))

    def states(self) -> Iterator[ScopeState]:
        """Replay the journals one by one, newest first. One that is unreadable is passed over."""
        own = self._journal.path
        if own is None or not (notebook := self._file.locate()):
            return
        found: list[tuple[float, Path]] = []
        for path in own.parent.glob("*.jsonl"):
            with suppress(OSError, JournalUnusable):
                if path != own and self._is_ours(_owner_of(path), notebook):
                    found.append((path.stat().st_mtime, path))
        for _, path in sorted(found, reverse=True):
            try:
                stored = read_journal(path).events
            except (OSError, JournalUnusable):
                continue
            state = ScopeState()
            for event in stored:
                state.apply(event)
            yield state

    @cached_property
    def states_at_first_look(self) -> list[ScopeState]:
        """The same states, oldest first. Cached, as each kept plan of a Run All asks for them."""
        return list(self.states())[::-1]

    def _first_saved_ids(self, path: str) -> list[str]:
        """Read the file's first cell ids: once, or after each save if no cell has named itself."""
        with suppress(OSError):
            saved_at = os.path.getmtime(path)
            if self._saved_ids is None or (not self._cell_ids and saved_at != self._saved_at):
                self._saved_ids = (saved_cell_ids(path) or [])[:_MOST_CELL_IDS]
                self._saved_at = saved_at
        return self._saved_ids or []

    def _is_ours(self, owner: _Owner, notebook: str) -> bool:
        same_file = owner.file_id is not None and owner.file_id == file_id(notebook)
        if not same_file and owner.path != notebook:
            return False
        # Paths and inodes are both reused, so the cell ids decide.
        if owner.cell_ids and (saved := saved_cell_ids(notebook)) is not None:
            return not {*saved, *self._cell_ids}.isdisjoint(owner.cell_ids)
        return same_file or not renamed(owner.path, owner.file_id)


def _owner_of(journal: Path) -> _Owner:
    with suppress(OSError, ValueError, LookupError, TypeError):
        noted = json.loads(journal.with_suffix(".owner").read_bytes())
        known = tuple(noted["file_id"] or ()) or None
        return _Owner(str(noted["path"]), known, tuple(map(str, noted["cell_ids"])))
    with journal.open("rb") as file:
        return _Owner(str(read_header(file.readline()).get("notebook")))

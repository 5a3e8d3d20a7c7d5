"""This notebook's goals from kernels that are gone, as after a restart of the server."""

from contextlib import suppress
from pathlib import Path

from ..core.state import ScopeState
from .file import JournalUnusable, read_header, read_journal


def earlier_states(own_journal: Path | None, notebook: str) -> list[ScopeState]:
    """Oldest first. Other journals are only read, and one that cannot be is passed over."""
    if own_journal is None or not notebook:
        return []
    found: list[tuple[float, ScopeState]] = []
    for path in own_journal.parent.glob("*.jsonl"):
        with suppress(OSError, JournalUnusable), path.open("rb") as file:
            if path != own_journal and read_header(file.readline()).get("notebook") == notebook:
                state = ScopeState()
                for event in read_journal(path).events:
                    state.apply(event)
                found.append((path.stat().st_mtime, state))
    return [state for _, state in sorted(found, key=lambda pair: pair[0])]

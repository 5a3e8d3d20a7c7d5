"""What changed in the notebook since the model last heard."""

from typing import Any

from ..core.events import CellEnded
from ..core.history import RunHistory
from ..core.text import Mask, counted, head_and_tail, one_line, paragraphs
from .describe import describe
from .execute import Shell

_MOST_VARIABLES = 40
_MOST_VARIABLE_CHARS = 4000
_MOST_CELLS = 8
_CELL_CHARS = 1000


def user_variables(shell: Shell) -> dict[str, Any]:
    hidden = shell.user_ns_hidden
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if type(name) is str
        and not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
    }


class NotebookContext:
    def __init__(self, shell: Shell, history: RunHistory, mask: Mask) -> None:
        self._shell = shell
        self._history = history
        self._mask = mask
        self._cells_told = 0
        # Ids and not the objects, so that we keep nothing of the user's alive.
        self._known: dict[str, tuple[int, str]] = {}

    def forget(self) -> None:
        self._known = {}

    def changes(self, *, share_cells: bool) -> str:
        cells = self._history.cells[self._cells_told :]
        self._cells_told += len(cells)
        return paragraphs(self._cells(cells) if share_cells else "", self._variables())

    def _cells(self, cells: list[CellEnded]) -> str:
        if not cells:
            return ""
        omitted = len(cells) - _MOST_CELLS
        heading = f" (after {counted(omitted, 'earlier cell')})" if omitted > 0 else ""
        shown = (
            f"```python\n{head_and_tail(self._mask(cell.source), _CELL_CHARS)}\n```"
            + ("" if cell.ok else "\n(that cell failed)")
            for cell in cells[-_MOST_CELLS:]
        )
        return f"The user ran{heading}:\n" + "\n".join(shown)

    def _variables(self) -> str:
        before = self._known
        self._known = {n: (id(v), describe(v)) for n, v in user_variables(self._shell).items()}
        lines = [
            f"{'changed' if name in before else 'new'} {one_line(name, 80)}: {now[1]}"
            for name, now in self._known.items()
            if before.get(name) != now
        ] + [f"removed {one_line(name, 80)}" for name in before if name not in self._known]
        if not lines:
            return ""
        return "Variables:\n" + "\n".join(_fitted(lines))


def _fitted(lines: list[str]) -> list[str]:
    """With too many to list, tables and arrays come first, then the newest."""
    by_interest = sorted(lines, key=lambda line: " rows x " in line or "shape (" in line)[::-1]
    kept, room = set(), _MOST_VARIABLE_CHARS
    for line in by_interest[:_MOST_VARIABLES]:
        if len(line) <= room:
            kept.add(line)
            room -= len(line)
    more = [f"and {len(lines) - len(kept):,} more"] if len(kept) < len(lines) else []
    return [line for line in lines if line in kept] + more

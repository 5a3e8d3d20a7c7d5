"""What changed in the notebook since the last request."""

import re
import time
from collections.abc import Callable
from typing import Any

from ...analysis.values import user_variables
from ...core.events import CellEnded
from ...core.history import RunHistory
from ...core.messages import Message
from ...core.text import Mask, counted, head_and_tail, one_line, paragraphs
from ...core.workspace import Sharing
from ...masking import Masker
from ..frontend.notebook_file import NotebookFile
from ..run.rich_output import as_image
from .cells import CellWatcher
from .describe import columns_in, describe
from .labels import LabelFilter
from .profile import SECONDS, profile

_MOST_VARIABLES = 40
_MOST_VARIABLE_CHARS = 4000
_MOST_CELLS = 8
_CELL_CHARS = 1000
_MOST_EARLIER_CELLS = 30
_NOTE_CHARS = 2000
_MOST_NOTES_CHARS = 12_000
_MOST_PICTURES = 4
_MOST_TABLES = 4


class NotebookContext:
    def __init__(
        self,
        shell: Any,
        history: RunHistory,
        cells: CellWatcher,
        file: NotebookFile,
        mask: Masker,
        redact: Mask,
    ) -> None:
        self._shell, self._history, self._mask = shell, history, mask
        self._watcher, self._file, self._redact = cells, file, redact
        self._cells_told = 0
        self._labels = LabelFilter(history)
        self.forget()

    def forget(self) -> None:
        # Ids and not the objects, so that we keep nothing of the user's alive.
        self._known: dict[str, tuple[int, str]] = {}
        self._columns_told: dict[str, str] = {}  # by variable
        self._summaries: dict[str, str] = {}
        self._summarised: set[str] = set()  # those whose summary is up to date
        self._earlier_told = 0
        self._notes_told: list[str] = []

    def note_code(self, code: str) -> None:
        self._summarised.difference_update(re.findall(r"\w+", code))
        self._labels.note_known_code(code, is_running=True)

    def changes(self, sharing: Sharing) -> Message:
        cells, share = self._history.cells[self._cells_told :], sharing.words
        self._cells_told += len(cells)
        if cells:
            self._summarised.clear()
        for cell in cells[-_MOST_CELLS:] if sharing.cells else ():
            self._labels.note_known_code(self._clipped(cell.source))
        pictures = [p for cell in cells for p in cell.pictures if "figures" in share]
        images = tuple(filter(None, map(as_image, pictures[-_MOST_PICTURES:])))
        text = paragraphs(
            self._notes() if "notes" in share else "",
            self._earlier_cells() if "history" in share else "",
            self._cells(cells, with_source=sharing.cells, with_outputs="outputs" in share),
            f"The user's cells drew {counted(len(pictures), 'figure')}." if images else "",
            self._variables(with_values="values" in share),
            self._values() if "values" in share else "",
        )
        return Message("user", text, images=images)

    def described(self, name: str) -> str:
        """A variable as the model is told it, with no label that came from the data."""
        return self._labels.descriptions(user_variables(self._shell)).get(name, "")

    def _clipped(self, text: str, limit: int = _CELL_CHARS) -> str:
        return head_and_tail(self._redact(text), limit)

    def _notes(self) -> str:
        notes, told = [n.strip() for n in self._file.notes() or () if n.strip()], self._notes_told
        new, chars_left = [], _MOST_NOTES_CHARS
        for note in (note for note in dict.fromkeys(notes) if note not in told):
            if (chars_left := chars_left - len(clipped := self._clipped(note, _NOTE_CHARS))) < 0:
                break  # the rest go with the next request
            new.append(clipped)
            told.append(note)
        return "The user's markdown cells, new or changed:\n" + "\n---\n".join(new) if new else ""

    def _earlier_cells(self) -> str:
        cells = [CellEnded(*cell) for cell in self._watcher.before_load[self._earlier_told :]]
        self._earlier_told += len(cells)
        return self._listed("Earlier, the user ran", cells, _MOST_EARLIER_CELLS, self._source)

    def _cells(self, cells: list[CellEnded], *, with_source: bool, with_outputs: bool) -> str:
        def told(cell: CellEnded) -> str:
            parts = [self._source(cell)] if with_source else []
            for name, text in (("Output", cell.output), ("Error", cell.error)):
                parts += [f"{name}:\n{self._clipped(text)}"] if with_outputs and text else []
            return "\n".join(parts)

        return self._listed("The user ran", cells, _MOST_CELLS, told)

    def _source(self, cell: CellEnded) -> str:
        code = cell.source and f"```python\n{self._clipped(cell.source)}\n```"
        parts = self._clipped(cell.exchange), code, "" if cell.ok else "(that cell failed)"
        return "\n".join(filter(None, parts))

    def _listed(
        self, heading: str, cells: list[CellEnded], most: int, told: Callable[[CellEnded], str]
    ) -> str:
        shown = "\n".join(filter(None, map(told, cells[-most:])))
        omitted = len(cells) - most
        aside = f" (after {counted(omitted, 'earlier cell')})" if omitted > 0 else ""
        return shown and f"{heading}{aside}:\n{shown}"

    def _variables(self, *, with_values: bool) -> str:
        before, variables = self._known, user_variables(self._shell)
        if with_values:
            texts = {name: describe(value) for name, value in variables.items()}
        else:
            texts = self._labels.descriptions(variables)
        self._known = {name: (id(value), texts[name]) for name, value in variables.items()}
        changed = {name: now[1] for name, now in self._known.items() if before.get(name) != now}
        self._summarised.difference_update(changed)
        told = self._columns_told = {n: s for n, s in self._columns_told.items() if n in variables}
        lines = {}
        for name, description in changed.items():
            columns = columns_in(description)
            if columns and told.pop(name, "") == columns:
                description = description.replace(columns, "the same columns as before", 1)
                told[name] = columns
            # A new one is not marked "new", as a model may take that for a request to make it.
            lines[name] = (
                f"{'changed ' if name in before else ''}{one_line(name, 80)}: {description}"
            )
        lines |= {name: f"removed {one_line(name, 80)}" for name in before if name not in variables}
        fitted = _fitted(list(lines.values()))
        told |= {name: columns_in(changed[name]) for name in changed if lines[name] in fitted}
        return "Variables:\n" + "\n".join(fitted) if fitted else ""

    def _values(self) -> str:
        """The newest tables first. Those that do not fit in the limits go with the next request."""
        deadline, new = time.monotonic() + SECONDS, list[str]()
        for name, value in reversed(user_variables(self._shell).items()):
            if time.monotonic() > deadline or len(new) == _MOST_TABLES:
                break
            if name not in self._summarised:
                self._summarised.add(name)
                summary = profile(value, deadline, self._mask.for_now())
                if summary and summary != self._summaries.get(name):
                    self._summaries[name] = summary
                    new.append(f"Values of {one_line(name, 80)}:\n{summary}")
        return paragraphs(*new)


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

"""`read_notebook`: the notebook's cells, from the live page or else as last saved and run."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.text import Mask, as_last_shown, counted, head_and_tail
from ...core.workspace import PageCell
from ...goals.checks import HIDDEN_MARK
from ...magic_names import read_magic_cell
from ..cells import CellWatcher
from ..run.outputs import in_words
from ..scope import NotebookFile

_AS_SAVED = "The live page cannot be read. These are the cells as last saved or run."
_AS_RUN = (
    "The page and its file cannot be read. These are only the cells that this kernel has run, "
    "in the order in which they first ran."
)
_OUTPUT_CHARS = 600


class Page:
    def __init__(self, watcher: CellWatcher, file: NotebookFile) -> None:
        # Set by the labextension's link. It gives cells in the notebook format, or None.
        self.ask_live: Callable[[bool], list[Any] | None] = lambda _: None
        self._watcher, self._file = watcher, file

    def read(self, *, with_outputs: bool = False) -> tuple[list[PageCell], str]:
        """Return the cells, and a sentence on their origin unless that is the live page."""
        if (live := self.ask_live(with_outputs)) is not None:
            return list(map(self._with_state, cells_in({"cells": live}))), ""
        saved = self._saved()
        cells = {cell.id: cell for cell in saved or ()}
        by_source = {cell.source.strip(): cell.id for cell in cells.values()}
        for number, (key, ran) in enumerate(self._watcher.latest.items(), 1):
            known = cells.get(key) or cells.get(by_source.get(ran.source.strip(), ""))
            if known is None:
                cell_id = key if key != ran.source else f"ran-{number}"
                cells[cell_id] = PageCell(cell_id, "code", ran.source)
            elif known.source.strip() != ran.source.strip() and ran.at > self._saved_at():
                cells[known.id] = replace(known, source=ran.source, output="")
        return list(map(self._with_state, cells.values())), _AS_SAVED if saved else _AS_RUN

    def _saved(self) -> list[PageCell] | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return cells_in(json.loads(Path(self._file.locate()).read_bytes()))
        return None

    def _saved_at(self) -> float:
        with suppress(OSError):
            return Path(self._file.path).stat().st_mtime
        return 0

    def _with_state(self, cell: PageCell) -> PageCell:
        if cell.kind != "code":
            return cell
        latest = self._watcher.latest
        ran = latest.get(cell.id) or latest.get(cell.source) or latest.get(cell.source.rstrip())
        if ran is None:
            return replace(cell, state="not run")
        if ran.source.strip() != cell.source.strip() and not read_magic_cell(cell.source):
            return replace(cell, state="edited since it ran")
        cell = replace(cell, ran_since_load=ran.is_watched)
        if ran is self._watcher.running:
            return replace(cell, state="running")
        return replace(cell, state="ran" if ran.ok else "failed")


def cells_in(notebook: Any) -> list[PageCell]:
    """Read the cells of a notebook in the notebook format."""
    return [
        PageCell(
            str(cell.get("id") or f"cell-{number}"),
            str(cell["cell_type"]),
            source := "".join(cell["source"]),
            # Our own cards, and the error of a hidden check, may show that check's values.
            "" if HIDDEN_MARK.search(source) else _output(cell.get("outputs", ())),
        )
        for number, cell in enumerate(notebook["cells"], 1)
    ]


def _output(outputs: Sequence[Any]) -> str:
    texts = []
    for output in outputs:
        if "goalplan" in output.get("metadata", ()) or output.get("ename") == "GoalPlanError":
            continue
        if "data" in output:
            data = output["data"].items()
            texts.append(in_words({k: "".join(v) if "text/" in k else v for k, v in data}) + "\n")
        elif "ename" in output:
            texts.append(f"{output['ename']}: {output['evalue']}\n")
        else:
            texts.append("".join(output["text"]))
    return as_last_shown("".join(texts)).strip("\n")


def cells_as_text(
    cells: list[PageCell], first: int, last: int, shared: frozenset[str], limit: int, redact: Mask
) -> str:
    """Write out as many whole cells as fit in `limit` characters."""
    first, shown, room = max(first, 1), list[str](), limit - 300
    wanted = cells[first - 1 : last or None]
    for number, cell in enumerate(wanted, first):
        heading = f"## Cell {number}: id {cell.id}", cell.kind, cell.state
        parts = [", ".join(filter(None, heading))]
        if cell.kind == "code" or "notes" in shared:
            parts.append(head_and_tail(redact(cell.source), max(limit - _OUTPUT_CHARS - 500, 200)))
        else:
            parts.append("(The user does not share notes.)")
        if cell.output and "outputs" in shared:
            parts.append(f"Output:\n{head_and_tail(redact(cell.output), _OUTPUT_CHARS)}")
        text = "\n".join(parts)
        room -= len(text) + 1
        if room < 0 and shown:
            break
        shown.append(text)
    ending = f"The notebook has {counted(len(cells), 'cell')}."
    if len(shown) < len(wanted):
        ending += f" Read on from cell {first + len(shown)}."
    if "outputs" not in shared:
        ending += " Outputs are left out."
    return "\n".join([*shown, f"({ending})"])

"""The changes to cells that one turn proposes."""

import os
from dataclasses import replace

from ...core.fences import Fence, find_fences
from ...core.redactor import Redactor
from ...core.text import MASK, unix_lines
from ...core.workspace import CellEdit, PageCell
from .merging import covers, has_gap, likeness, merged, split_by_cell, without_a_match
from .requests import EditRequest
from .restoring import restored

_PROPOSED = "Proposed. The user sees it when this turn ends, so nothing has changed or run yet."
_TOP = ("", "0", "top", "none", "null")
_LEAST_LIKENESS = 0.3


class CellEdits:
    def __init__(self) -> None:
        self.failed: PageCell | None = None  # the cell that they are to mend
        # While there are some, a block that is like one of these is a correction of it.
        self.suspects: list[PageCell] = []
        self.expects_one = False  # so a block that is like none corrects the cell that failed
        self.page: list[PageCell] = []
        self._read: dict[str, str] = {}  # by id: each cell as the model last read it in this run
        self._edits: dict[str, CellEdit] = {}

    def note_read(self, cells: list[PageCell]) -> None:
        self._read |= {cell.id: cell.source for cell in cells}

    def take_all(self) -> tuple[CellEdit, ...]:
        edits, self._edits = self._edits.values(), {}
        changes = (edit for edit in edits if edit.text.strip() != edit.was.strip())
        return tuple(sorted(changes, key=lambda edit: (edit.number, edit.after is not None)))

    def propose(self, request: EditRequest, page: list[PageCell], redactor: Redactor) -> str:
        """Returns what the model is told."""
        self.page = page
        known = {cell.id: number for number, cell in enumerate(page, 1)}
        known |= {edit.cell: edit.number for edit in self._edits.values()}
        is_top = request.new_kind and request.cell.lower() in _TOP and request.cell not in known
        if request.problem or not (is_top or request.cell in known):
            missing = f"there is no cell with the id {request.cell!r}. read_notebook gives the ids"
            return f"Not proposed: {request.problem or missing}."
        if request.new_kind:
            after, number = ("", 0) if is_top else (request.cell, known[request.cell])
            edit = CellEdit(
                os.urandom(6).hex(), number, "", request.source, request.new_kind, after
            )
            self._edits[edit.cell] = edit
            return f"{_PROPOSED} Its id is {edit.cell}."
        if (new := self._edits.get(request.cell)) and new.after is not None:
            self._edits[new.cell] = replace(new, text=request.source)
            return _PROPOSED
        cell = page[known[request.cell] - 1]
        cell = replace(cell, source=self._read.get(cell.id, cell.source))
        seen = redactor.for_model(cell.source)
        is_partial = has_gap(request.source, seen)
        self._store(cell, merged(request.source, seen) if is_partial else request.source, redactor)
        return _PROPOSED

    def take_corrections(self, reply: str, redactor: Redactor) -> str:
        """Returns the reply without the blocks that correct a cell."""
        blocks = [fence for fence in find_fences(reply) if fence.closed and fence.code.strip()]
        texts = {cell.id: redactor.for_model(cell.source) for cell in self.suspects}
        seen, whole, taken = dict(texts), set[str](), list[Fence]()
        in_order = [seen[cell.id] for cell in self.page if cell.id in seen]
        parts = [(b, code) for b in blocks if in_order for code in split_by_cell(b.code, in_order)]
        for block, code in parts:
            fitting = [cell for cell in self.suspects if _is_language_of(block, cell)]
            cell = max(fitting, key=lambda each: likeness(code, seen[each.id]), default=None)
            if cell is None or likeness(code, seen[cell.id]) < _LEAST_LIKENESS:
                continue
            is_whole = covers(code, seen[cell.id])
            # After the whole cell, a few lines more are an example of its use.
            if is_whole or cell.id not in whole:
                text = merged(code, (seen if is_whole else texts)[cell.id])
                if text != seen[cell.id].strip("\n"):  # else it only quotes the cell
                    texts[cell.id] = text
                    whole |= {cell.id} if is_whole else set()
                    taken += [block] * (block not in taken)
        if self.failed and self.expects_one and not (taken or self._edits):
            cell = self.failed
            taken = [block for block in blocks if _is_language_of(block, cell)][:1]
            for block in taken:
                texts[cell.id] = _last_resort(block.code, seen[cell.id])
        for cell in self.suspects:
            if texts[cell.id] != seen[cell.id]:
                self._store(cell, texts[cell.id], redactor)
        lines = unix_lines(reply)
        for block in reversed(taken):
            lines[block.lines.start : block.lines.stop] = [block.before] * bool(block.before)
        return "\n".join(lines).strip() if taken else reply

    def _store(self, cell: PageCell, text: str, redactor: Redactor) -> None:
        text = restored(text, cell.source, redactor.hidden_spans(cell.source), redactor.mask)
        lacks_secret = MASK in text and MASK not in cell.source
        problem = f"It has {MASK} where your cell has a secret." * lacks_secret
        number = next((n for n, each in enumerate(self.page, 1) if each.id == cell.id), 0)
        self._edits[cell.id] = CellEdit(
            cell.id, number, cell.source, text, cell.kind, None, problem
        )


def cell_language(cell: PageCell) -> str:
    """As in `%%sql`. Empty for Python, under `%%time` or `%%capture` too."""
    name = "".join(cell.source.lstrip().split()[:1])
    is_python = not name.startswith("%%") or name in ("%%time", "%%timeit", "%%capture", "%%prun")
    return "" if is_python else name.removeprefix("%%")


def _is_language_of(block: Fence, cell: PageCell) -> bool:
    if cell_language(cell):
        return not block.is_python or block.code.lstrip().startswith("%%")
    return block.is_python or not block.language


def _last_resort(block: str, cell: str) -> str:
    """A block with most of the cell's lines and nothing new has left out the faulty one."""
    is_quote = likeness(block, cell) >= _LEAST_LIKENESS and not covers(block, cell)
    return cell if is_quote else without_a_match(block, cell)

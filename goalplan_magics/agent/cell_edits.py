"""The changes to cells that one turn proposes, which the user then accepts or rejects."""

import os
import re
import textwrap
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from ..analysis.source import name_flow, parse_cell
from ..core.markdown import Fence, find_fences, without_fences
from ..core.redactor import Redactor
from ..core.text import MASK, Mask, Span, unix_lines
from ..core.workspace import CellEdit, PageCell
from ..goals.hidden_checks import PLACEHOLDER
from .actions import EditRequest

_PROPOSED = "Proposed. The user sees it when this turn ends, so nothing has changed or run yet."
_TOP = ("", "0", "top", "none", "null")
_LEAST_LIKENESS = 0.3


class CellEdits:
    """Collects a turn's edits, from its calls and from the code blocks of a `%fix`."""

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
        """Hand over the edits that change something, in page order, and forget them."""
        edits, self._edits = self._edits.values(), {}
        changes = (edit for edit in edits if edit.text.strip() != edit.was.strip())
        return tuple(sorted(changes, key=lambda edit: (edit.number, edit.after is not None)))

    def propose(self, request: EditRequest, page: list[PageCell], redactor: Redactor) -> str:
        """Note an edit or a new cell. Returns what the model is told."""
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
        """Take the reply's blocks that correct a suspect as edits, and return the rest of it."""
        blocks = [fence for fence in find_fences(reply) if fence.closed and fence.code.strip()]
        seen = {cell.id: redactor.for_model(cell.source) for cell in self.suspects}
        texts, taken = self._corrected(blocks, seen)
        if (failed := self.failed) and self.expects_one and not (taken or self._edits):
            taken = [block for block in blocks if _is_language_of(block, failed)][:1]
            if taken:
                texts[failed.id] = _last_resort(taken[0].code, seen[failed.id])
        for cell in self.suspects:
            if texts[cell.id] != seen[cell.id]:
                self._store(cell, texts[cell.id], redactor)
        return without_fences(reply, taken) if taken else reply

    def _corrected(
        self, blocks: list[Fence], seen: dict[str, str]
    ) -> tuple[dict[str, str], list[Fence]]:
        """Fit each block into the suspect that it is most like.

        `seen` is each suspect's text as the model saw it, by id. Returns those texts corrected,
        and the blocks that were used.
        """
        texts, rewritten, taken = dict(seen), set[str](), list[Fence]()
        in_order = [seen[cell.id] for cell in self.page if cell.id in seen]
        parts = [(b, code) for b in blocks if in_order for code in split_by_cell(b.code, in_order)]
        for block, code in parts:
            fitting = [cell for cell in self.suspects if _is_language_of(block, cell)]
            cell = max(fitting, key=lambda each: likeness(code, seen[each.id]), default=None)
            if cell is None or likeness(code, seen[cell.id]) < _LEAST_LIKENESS:
                continue
            is_whole = covers(code, seen[cell.id])
            if cell.id in rewritten and not is_whole:
                continue  # after the whole cell, a few lines more are an example of its use
            text = merged(code, seen[cell.id] if is_whole else texts[cell.id])
            if text == seen[cell.id].strip("\n"):
                continue  # it only quotes the cell
            texts[cell.id] = text
            if is_whole:
                rewritten.add(cell.id)
            if block not in taken:
                taken.append(block)
        return texts, taken

    def _store(self, cell: PageCell, text: str, redactor: Redactor) -> None:
        text = restored(text, cell.source, redactor.hidden_spans(cell.source), redactor.mask)
        lacks_secret = MASK in text and MASK not in cell.source
        problem = f"It has {MASK} where your cell has a secret." if lacks_secret else ""
        number = next((n for n, each in enumerate(self.page, 1) if each.id == cell.id), 0)
        self._edits[cell.id] = CellEdit(
            cell.id, number, cell.source, text, cell.kind, None, problem
        )


def cell_language(cell: PageCell) -> str:
    """Name the cell's magic, as `sql`. Empty for Python, under `%%time` or `%%capture` too."""
    name = "".join(cell.source.lstrip().split()[:1])
    is_python = not name.startswith("%%") or name in ("%%time", "%%timeit", "%%capture", "%%prun")
    return "" if is_python else name.removeprefix("%%")


def _is_language_of(block: Fence, cell: PageCell) -> bool:
    if cell_language(cell):
        return not block.is_python or block.code.lstrip().startswith("%%")
    return block.is_python or not block.language


def _last_resort(block: str, cell: str) -> str:
    """Use a block that corrected no cell as the failed cell's text, unless it quotes a part.

    A block with most of the cell's lines and nothing new has left out the faulty one.
    """
    is_quote = likeness(block, cell) >= _LEAST_LIKENESS and not covers(block, cell)
    return cell if is_quote else without_a_match(block, cell)


# Fitting a block into the cell that it corrects. The block may hold only what has changed.

_ALIKE = 0.6
_MOST_COMPARED = 40_000  # pairs of lines. Beyond that only equal lines are matched
# As in "# ... the rest is unchanged", or our own mark for the middle of a long cell.
_GAP = re.compile(r"\s*(?:#\s*\(?(?:\.\.\.|…).*|\[….*…\])")


def likeness(block: str, cell: str) -> float:
    """Measure, from 0 to 1, how much of the block is the cell's lines, as they are or changed."""
    lines = [line for line in _lines(block) if _is_code(line)]
    return sum(score for *_, score in _pairs(lines, _lines(cell))) / max(len(lines), 1)


def covers(block: str, cell: str) -> bool:
    """Say whether the block has a line for most of the cell's lines."""
    old = _lines(cell)
    return 2 * len(_pairs(_lines(block), old)) > sum(map(_is_code, old))


def has_gap(block: str, cell: str) -> bool:
    """Say whether the block leaves lines out, with a comment such as "# ... as before"."""
    return any(_GAP.fullmatch(line) and line not in cell for line in unix_lines(block))


def merged(block: str, cell: str) -> str:
    """Return the cell with the block in place of the lines that it stands for."""
    lines = _lines(cell)
    stretches = groupby(_lines(block), lambda line: bool(_GAP.fullmatch(line)) and line not in cell)
    for is_gap, stretch in stretches:
        if not is_gap:
            lines = _merge(list(stretch), lines, may_be_whole=not has_gap(block, cell))
    result = "\n".join(lines)
    is_broken = parse_cell(cell) and parse_cell(block) and not parse_cell(result)
    return block.strip("\n") if is_broken else result


def split_by_cell(block: str, cells: list[str]) -> list[str]:
    """Split a block that runs through several of these cells, which are in page order."""
    lines = _lines(block)
    owners = [number for number, cell in enumerate(cells) for _ in _lines(cell)]
    pairs = _pairs(lines, [line for cell in cells for line in _lines(cell)])
    # New lines between two cells' own go with the later cell.
    cuts = [a + 1 for (a, i, _), (_, j, _) in pairwise(pairs) if owners[i] != owners[j]]
    parts = ["\n".join(lines[start:end]) for start, end in pairwise([0, *cuts, len(lines)])]
    stand_alone = all(parse_cell(part) and not _indent(_lines(part)[0]) for part in parts)
    return parts if stand_alone else [block]


def without_a_match(block: str, cell: str) -> str:
    """Put a block that is like no cell above the cell if it needs that, else in its place."""
    new, old = name_flow([block]), name_flow([cell])
    magic, rest = ("", cell) if not cell.startswith("%%") else cell.partition("\n")[::2]
    is_missing_part = new.bound & old.needed and not (new.bound & old.bound)
    body = f"{block}\n{rest}" if is_missing_part else block
    return body if not magic or block.startswith("%%") else f"{magic}\n{body}"


def _merge(new: list[str], old: list[str], *, may_be_whole: bool) -> list[str]:
    """Put the new lines in place of the stretch of old ones that they match."""
    if not (pairs := _pairs(new, old)):
        return old
    (new_first, first, _), (new_last, last, _) = pairs[0], pairs[-1]
    shift = _indent(old[first]) - _indent(new[new_first])
    if shift > 0 and not any(map(_indent, new[:1])):
        new = textwrap.indent("\n".join(new), old[first][:shift]).split("\n")
    code = [n for n, line in enumerate(old) if _is_code(line) and not line.startswith("%%")] or [0]
    # One that runs from an end of the cell into new lines has rewritten the rest.
    if may_be_whole and first <= code[0] and any(map(_is_code, new[new_last + 1 :])):
        last = len(old) - 1 if 2 * len(pairs) >= len(code) else last
    if may_be_whole and last >= code[-1] and any(map(_is_code, new[:new_first])):
        first = min(first, code[0]) if 2 * len(pairs) >= len(code) else first
    above = [
        line for line in old[:first] if _is_code(line) or line not in new[:new_first] or not line
    ]
    below = [
        line for line in old[last + 1 :] if _is_code(line) or line not in new[new_last:] or not line
    ]
    return [*above, *new, *below]


def _pairs(new: list[str], old: list[str]) -> list[tuple[int, int, float]]:
    """Match new lines to old ones, in order. Returns both positions and how alike they are."""
    ours, theirs = ([_bare(line) for line in lines] for lines in (new, old))
    pairs = []
    for tag, i, i_end, j, j_end in SequenceMatcher(None, ours, theirs, False).get_opcodes():
        if tag == "equal":
            pairs += [(a, b, 1.0) for a, b in zip(range(i, i_end), range(j, j_end), strict=True)]
        elif (i_end - i) * (j_end - j) <= _MOST_COMPARED:
            for a in range(i, i_end):
                scores = [(_score(ours[a], theirs[b]), -b) for b in range(j, j_end)]
                if scores and (best := max(scores))[0] >= _ALIKE:
                    pairs.append((a, -best[1], best[0]))
                    j = 1 - best[1]
    return [pair for pair in pairs if ours[pair[0]]]


def _score(one: str, other: str) -> float:
    """Measure how alike two lines are. Two that assign to the same name always match."""
    ratio = SequenceMatcher(None, one[:300], other[:300]).ratio() if one and other else 0
    targets = [re.match(r"[^=(]+=(?!=)", line) for line in (one, other)]
    if not (targets[0] and targets[1] and targets[0][0] == targets[1][0]):
        return ratio
    name = re.compile(rf"(?<![\w.]){re.escape(targets[0][0][:-1])}(?!\w)")
    builds_on_it = {bool(name.search(line, targets[0].end())) for line in (one, other)}
    # `df = df.dropna()` follows `df = load()`, and does not stand for it.
    return max(ratio, 0.5 + ratio / 2, _ALIKE) if len(builds_on_it) == 1 else 0


def _bare(line: str) -> str:
    """Strip a line of its comment and spacing, and write its quotes one way."""
    code = line.partition("  #")[0].strip().replace("'", '"') if _is_code(line) else ""
    return re.sub(r"\s+(?=\W)|(?<=\W)\s+", "", code)


def _lines(text: str) -> list[str]:
    return unix_lines(text.strip("\n"))


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


# Putting back into a corrected cell what the model was not shown of it.


def restored(corrected: str, cell: str, hidden: list[Span], mask: Mask) -> str:
    """Return the corrected cell with its secrets and hidden checks back in it.

    `hidden` are the stretches of `cell` that the model saw as `PLACEHOLDER`.
    """
    # A line that the model only copied gets its secret back.
    originals = {mask(line): line for line in unix_lines(cell)}
    lines = [originals.get(line, line) for line in corrected.strip("\n").split("\n")]
    first, *rest = "\n".join(lines).split(PLACEHOLDER)
    if len(rest) == len(hidden) and all(not after.partition("\n")[0].strip() for after in rest):
        parts = (cell[start:end] + after for (start, end), after in zip(hidden, rest, strict=True))
        return first + "".join(parts)
    return _inserted(lines, cell, hidden) if hidden else "\n".join(lines)


def _inserted(lines: list[str], cell: str, hidden: list[Span]) -> str:
    """Put each hidden check above the line that followed it, as its placeholder was dropped."""
    lines = [line for line in lines if not line.lstrip().startswith(PLACEHOLDER)]
    at = 0
    for start, end in hidden:
        later = (line for line in unix_lines(cell[end:])[1:] if line.strip())
        at = next((lines.index(line, at) for line in later if line in lines[at:]), len(lines))
        lines.insert(at, cell[cell.rfind("\n", 0, start) + 1 : end])
        at += 1
    return "\n".join(lines)

"""Fitting a block from a model into the cell that it corrects. It may hold only what changed."""

import re
import textwrap
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from ...analysis.source import name_flow, parse_cell
from ...core.text import unix_lines

_ALIKE = 0.6
_MOST_COMPARED = 40_000  # pairs of lines. Beyond that only equal lines are matched
# As in "# ... the rest is unchanged", or our own mark for the middle of a long cell.
_GAP = re.compile(r"\s*(?:#\s*\(?(?:\.\.\.|…).*|\[….*…\])")


def likeness(block: str, cell: str) -> float:
    """From 0 to 1: how much of the block is lines of the cell, as they are or changed."""
    lines = [line for line in _lines(block) if _is_code(line)]
    return sum(score for *_, score in _pairs(lines, _lines(cell))) / max(len(lines), 1)


def covers(block: str, cell: str) -> bool:
    """Whether it has something for most of the cell's lines."""
    old = _lines(cell)
    return 2 * len(_pairs(_lines(block), old)) > sum(map(_is_code, old))


def has_gap(block: str, cell: str) -> bool:
    return any(_GAP.fullmatch(line) and line not in cell for line in unix_lines(block))


def merged(block: str, cell: str) -> str:
    """The cell with the block in place of the lines that it stands for."""
    lines = _lines(cell)
    stretches = groupby(_lines(block), lambda line: bool(_GAP.fullmatch(line)) and line not in cell)
    for is_gap, stretch in stretches:
        if not is_gap:
            lines = _merge(list(stretch), lines, may_be_whole=not has_gap(block, cell))
    result = "\n".join(lines)
    is_broken = parse_cell(cell) and parse_cell(block) and not parse_cell(result)
    return block.strip("\n") if is_broken else result


def split_by_cell(block: str, cells: list[str]) -> list[str]:
    """One block may run through several cells, which are given in page order."""
    lines = _lines(block)
    owners = [number for number, cell in enumerate(cells) for _ in _lines(cell)]
    pairs = _pairs(lines, [line for cell in cells for line in _lines(cell)])
    # New lines between two cells' own go with the later cell.
    cuts = [a + 1 for (a, i, _), (_, j, _) in pairwise(pairs) if owners[i] != owners[j]]
    parts = ["\n".join(lines[start:end]) for start, end in pairwise([0, *cuts, len(lines)])]
    stand_alone = all(parse_cell(part) and not _indent(_lines(part)[0]) for part in parts)
    return parts if stand_alone else [block]


def without_a_match(block: str, cell: str) -> str:
    """For a block that is like no cell: a missing import or definition, or a rewrite."""
    new, old = name_flow([block]), name_flow([cell])
    magic, rest = ("", cell) if not cell.startswith("%%") else cell.partition("\n")[::2]
    is_missing_part = new.bound & old.needed and not (new.bound & old.bound)
    body = f"{block}\n{rest}" if is_missing_part else block
    return body if not magic or block.startswith("%%") else f"{magic}\n{body}"


def _merge(new: list[str], old: list[str], *, may_be_whole: bool) -> list[str]:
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
    """The lines that stand for each other, in order, with how alike they are."""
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
    """Two lines that assign to the same name are the same line, however the rest has changed."""
    ratio = SequenceMatcher(None, one[:300], other[:300]).ratio() if one and other else 0
    targets = [re.match(r"[^=(]+=(?!=)", line) for line in (one, other)]
    if not (targets[0] and targets[1] and targets[0][0] == targets[1][0]):
        return ratio
    name = re.compile(rf"(?<![\w.]){re.escape(targets[0][0][:-1])}(?!\w)")
    builds_on_it = {bool(name.search(line, targets[0].end())) for line in (one, other)}
    # `df = df.dropna()` follows `df = load()`, and does not stand for it.
    return max(ratio, 0.5 + ratio / 2, _ALIKE) if len(builds_on_it) == 1 else 0


def _bare(line: str) -> str:
    code = line.partition("  #")[0].strip().replace("'", '"') if _is_code(line) else ""
    return re.sub(r"\s+(?=\W)|(?<=\W)\s+", "", code)


def _lines(text: str) -> list[str]:
    return unix_lines(text.strip("\n"))


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

"""Our magics' names, and telling whether a cell holds one. It loads with the extension."""

import re
import warnings
from codeop import compile_command
from typing import NamedTuple

CELL_MAGICS = ("plan", "go", "goal", "ask")  # each is a line magic too, and keeps its work
PROSE_MAGICS = (*CELL_MAGICS, "fix")
LINE_MAGICS = (*PROSE_MAGICS, "goalplan")
GOAL_COMMANDS = ("resume", "retry", "add", "drop", "edit", "abandon", "save", "list")
VALUE_FLAGS = ("turns", "attempts", "skip", "protect", "edit")  # of a magic that keeps its work

PROSE_MAGIC = f"(?:{'|'.join(PROSE_MAGICS)})"
ANY_MAGIC = f"(?:{'|'.join(LINE_MAGICS)})"
DIRECTIVE = r"[ \t]*#[ \t]*goalplan:"  # opens each section of a kept part

_MAGIC_CELL = re.compile(rf"[\s\ufeff]*(%%?)({PROSE_MAGIC})(?<!%%fix)(?!\S)([^\r\n]*)(?:\r\n?|\n)?")
_KEPT_CELL = re.compile(
    rf"[\s\ufeff]*{DIRECTIVE}[ \t]*({'|'.join(CELL_MAGICS)}|resume|retry)(?!\S)([^\r\n]*)"
)
_NOTHING_OR_KEPT = re.compile(rf"\s*\Z|(?:[^\n]*\n)??\s*{DIRECTIVE}")


class MagicCell(NamedTuple):
    percents: str
    name: str
    line: str
    body: str  # of a cell that has turned itself into comments, its whole text


def as_prose(words: str) -> str:
    """Return the words for a magic's line, marked so that they cannot be read as flags."""
    return f"-- {words}" if words.startswith(("-", "–", "—")) else words


def is_commented(source: str) -> bool:
    """Say whether this is a kept cell, whose magic has turned into a comment."""
    return bool(_KEPT_CELL.match(source))


def read_magic_cell(source: str) -> MagicCell | None:
    """Split a cell that holds only one of our magics and its kept part. None for any other."""
    if kept := _KEPT_CELL.match(source):
        if kept[1] in CELL_MAGICS:
            return MagicCell("%%", kept[1], kept[2].strip(), source)
        return MagicCell("%", "goal", (kept[1] + kept[2]).strip(), source)
    if not (found := _MAGIC_CELL.match(source)):
        return None
    body = source[found.end() :]
    if found[1] == "%" and not _NOTHING_OR_KEPT.match(body):
        goes_on = found[2] in ("ask", "plan") and found[3].strip() and _is_prose(body)
        return MagicCell("%%", found[2], found[3].strip(), body) if goes_on else None
    return MagicCell(found[1], found[2], found[3].strip(), body)


def _is_prose(lines: str) -> bool:
    """Say whether the lines under a line magic are more of its words, and could not run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile_command(lines.strip(), symbol="exec")
    except (SyntaxError, ValueError):
        return not re.search(r"(?m)^\s*(?:\w+ *= *)?[%!]|\bawait\b|^[\w.]+\?\?$", lines)
    return False

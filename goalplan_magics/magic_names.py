"""The one table of our magics' names. This loads with the extension, so it stays light."""

import re
from typing import NamedTuple

CELL_MAGICS = ("plan", "go", "goal")  # each is a line magic too, and takes prose
LINE_MAGICS = (*CELL_MAGICS, "goalplan")

PROSE_MAGIC = f"(?:{'|'.join(CELL_MAGICS)})"
ANY_MAGIC = f"(?:{'|'.join(LINE_MAGICS)})"
DIRECTIVE = r"[ \t]*#[ \t]*goalplan:"  # opens each section of a kept part

_MAGIC_CELL = re.compile(rf"[\s\ufeff]*(%%?)({PROSE_MAGIC})(?!\S)([^\r\n]*)(?:\r\n?|\n)?")
_NOTHING_OR_KEPT = re.compile(rf"\s*\Z|(?:[^\n]*\n)??\s*{DIRECTIVE}")


class MagicCell(NamedTuple):
    percents: str
    name: str
    line: str
    body: str


def read_magic_cell(source: str) -> MagicCell | None:
    """A cell that holds one of our magics and, but for its kept part, nothing else."""
    if not (found := _MAGIC_CELL.match(source)):
        return None
    body = source[found.end() :]
    if found[1] == "%" and not _NOTHING_OR_KEPT.match(body):
        return None
    return MagicCell(found[1], found[2], found[3].strip(), body)

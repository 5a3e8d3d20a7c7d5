"""Kept work as ordinary notebook cells, for both kinds of export and for Keep as cells."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from IPython.display import JSON

from ..core.errors import GoalPlanError
from ..core.look import LookError
from ..core.markdown import find_fences
from ..core.text import Mask, encodable, one_line, paragraphs, unix_lines
from ..core.work import KeptQuery, KeptWarning, Piece
from ..goals.checks import as_plain_code
from .cell import WorkCell, read_work_cell
from .kept_format import as_comment
from .query_code import query_code

Cell = dict[str, Any]  # in notebook format, without an id
_RAN_ONCE = "# This ran once, and is not repeated:"
_EARLIER = "*The model's answer, written for the earlier run:*"


class CellMaker:
    """Makes cells. Text is masked first, as a secret would not be recognised once escaped."""

    def __init__(self, mask: Mask = str) -> None:
        self._mask = mask
        self._functions = set[str]()  # for queries, that a cell above defines
        self.cells_of_code = 0  # the code cells of the last `pieces`, less its closing queries

    def markdown(self, text: str) -> Cell:
        return {"cell_type": "markdown", "metadata": {}, "source": encodable(self._mask(text))}

    def code(self, source: str) -> Cell:
        source = encodable(self._mask(source)).strip("\n")
        empty: Cell = {"metadata": {}, "execution_count": None, "outputs": []}
        return {"cell_type": "code", "source": source, **empty}

    def heading(self, task: str, plan: str = "", criteria: Sequence[str] = ()) -> list[Cell]:
        title, _, rest = self._mask(task).strip().partition("\n")
        parts = (rest, plan, "\n".join(f"- {criterion}" for criterion in criteria))
        heading = f"## {_escape_line(title, len(title) + 1)}" if title else ""
        text = paragraphs(heading, *map(self._escaped, parts))
        return [self.markdown(text)] if text else []

    def pieces(self, pieces: Iterable[Piece]) -> list[Cell]:
        cells = []
        for piece in pieces:
            if piece.step:
                cells.append(self.markdown(f"### Step {_escape_line(self._mask(piece.step), 400)}"))
            if piece.warning:
                cells.append(self.warning(piece.warning))
            elif piece.query:
                cells += self._query(piece.query)
            else:
                code = piece.code or f"{_RAN_ONCE}\n{as_comment(self._mask(piece.once))}"
                cells.append(self.code(code))
                self.cells_of_code = sum(cell["cell_type"] == "code" for cell in cells)
        return cells

    def _query(self, query: KeptQuery) -> list[Cell]:
        try:
            functions, code = query_code(replace(query, sql=self._mask(query.sql)))
        except LookError as error:
            return [self._in_bold(f"This query is not turned into code: {error}", query.sql)]
        new = [function for function in functions if function not in self._functions]
        self._functions.update(new)
        return [*map(self.code, new), self.code(code)]

    def warning(self, warning: KeptWarning) -> Cell:
        return self._in_bold(warning.words, warning.code)

    def _in_bold(self, words: str, code: str = "") -> Cell:
        line = _escape_line(self._mask(words), 400)
        return self.markdown(paragraphs(f"**{line}**", fenced(self._mask(code)) if code else ""))

    def answer(self, text: str) -> list[Cell]:
        return [self.markdown(paragraphs(_EARLIER, self._escaped(text)))] if text.strip() else []

    def checks(self, task: str, passed: Sequence[str], others: Sequence[str] = ()) -> list[Cell]:
        """Make the cells for checks. Those that had not passed would raise, so are only quoted."""
        if not passed and not others:
            return []
        heading = f"### Checks: {_escape_line(self._mask(task), 80)}".removesuffix(": ")
        if listed := "\n".join(map(as_plain_code, others)):
            heading += f"\n\n**These had not passed when the run ended:**\n\n{fenced(listed)}"
        return [self.markdown(heading), *(self.code(as_plain_code(check)) for check in passed)]

    def of_kept(self, cell: WorkCell, task_above: str = "") -> list[Cell]:
        """Make the cells for a kept cell. The heading of the plan above it is not repeated."""
        part = cell.part
        assert part
        if cell.magic == "%%plan":
            heading = self.heading(part.task or cell.prose, part.plan)
            return [*heading, *self.pieces(part.pieces), *self.answer(part.answer)]
        body = cell.goal_body(part)
        if cell.magic == "%%ask":
            title = cell.prose
        else:
            title = "" if body.intent == task_above else body.intent
        guidance = cell.prose.strip() if cell.magic == "%%go" else ""
        passed, others = (body.checks, ()) if part.ending == "finished" else ((), body.checks)
        return [
            *self.heading(title, guidance, body.criteria),
            *self.pieces(part.pieces),
            *self.checks(body.intent, passed, () if part.ending == "continued" else others),
            *(self._in_bold(f"Caveat: {caveat}") for caveat in part.caveats),
            *self.answer(part.answer),
        ]

    def _escaped(self, text: str) -> str:
        return escape_markdown(self._mask(text))


def for_labextension(source: str) -> JSON:
    """Return the cells for Keep as cells, which calls this by name: see protocol.ts.

    The page may be of another release. An error is returned, as raising it would replace the
    exception that `%debug` opens.
    """
    try:
        if not (cell := read_work_cell(source)) or not cell.part:
            raise GoalPlanError("This cell has no kept part.")
        maker = CellMaker()
        cells = maker.of_kept(cell)
    except GoalPlanError as error:
        return JSON({"error": str(error)})
    # The cell's outputs go to its pieces of code, and so to no query after the last of them.
    return JSON({"cells": cells, "pieces": maker.cells_of_code})


# The words of a user or a model, as Markdown.


# A code span is left alone unless a `|` could split it into table cells and expose its text.
_ACTIVE = re.compile(r"(?<!`)(?P<code>`[^`|]+`)(?!`)|[<&\[`$\\]|~(?=~~)")
_ESCAPED = {
    "<": "&lt;",
    "&": "&amp;",
    "[": "&#91;",
    "`": "&#96;",
    "~": "&#126;",
    # MathJax reads the rendered text, and pairs no delimiters across elements.
    "$": "<span>&#36;</span>",
    "\\": "<span>&#92;</span>",
}


def escape_markdown(text: str) -> str:
    """Escape text so that nothing in it loads, links or turns to maths.

    Lists, emphasis, tables and code keep their form.
    """
    lines = [_escape(line) for line in unix_lines(text)]
    for fence in reversed(find_fences(text)):
        block = [_escape(fence.before), fenced(textwrap.dedent(fence.code)), ""]
        lines[fence.lines.start : fence.lines.stop] = block
    return "\n".join(lines).strip()


def fenced(code: str, language: str = "python") -> str:
    """Put code in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}{language}\n{code.strip(chr(10))}\n{fence}"


def _escape_line(text: str, limit: int) -> str:
    return _escape(one_line(text, limit))


def _escape(line: str) -> str:
    return _ACTIVE.sub(lambda found: found["code"] or _ESCAPED[found[0]], line)

"""Cutting source into its top-level statements, and telling how far it got."""

import ast
from collections.abc import Iterator
from itertools import islice, pairwise
from types import CodeType, TracebackType
from typing import NamedTuple

from ...core.text import unix_lines
from ...core.work import Ran, Statement
from .effects import Namespace, Position, changed_before_raising, read_statement
from .names import parse_python


class Halt(NamedTuple):
    """Where code stopped short."""

    at: Position  # within the statement that did not finish, or at its end
    exact: bool = False  # `at` ends the very operation that raised, and nothing of ours ran in it
    began: bool = True  # false for a statement that does not compile


class Statements:
    """`python` is the source as IPython transformed it, which is what positions refer to."""

    def __init__(self, source: str, python: str) -> None:
        self._source = source
        tree = parse_python(python)
        self.nodes = tree.body if tree else []
        self._texts = _texts(source, python, self.nodes) if len(self.nodes) > 1 else [source]

    def index_at(self, at: Position) -> int:
        return sum(_end(node) < at for node in self.nodes[:-1])

    def ran(self, namespace: Namespace, halt: Halt | None = None, start: int = 0) -> Ran:
        """From statement `start` on."""
        if not self.nodes:  # only comments, or a line that IPython took for a magic
            if halt:
                return Ran(cut_short=_tidy(self._source) * halt.began, left=self._source)
            return Ran(_tidy(self._source), (Statement(self._source),))
        stop = self.index_at(halt.at) if halt else len(self.nodes)
        done = self.finished(namespace, start, stop)
        if halt is None:
            return done
        failed = self.nodes[stop]
        changed = halt.began and (
            not halt.exact or changed_before_raising(failed, halt.at, namespace)
        )
        left = _tidy("".join(self._texts[stop:]))
        return Ran(done.code, done.statements, _alone(self._texts[stop]) * changed, left)

    def finished(self, namespace: Namespace, start: int, stop: int) -> Ran:
        texts = self._texts[start:stop]
        whole = len(texts) == len(self._texts)
        pairs = zip(texts, self.nodes[start:stop], strict=True)
        return Ran(
            _tidy(self._source) if whole else _alone("".join(texts)),
            tuple(read_statement(_alone(text), node, namespace) for text, node in pairs),
        )


def halt_of(error: BaseException, namespace: Namespace) -> Halt | None:
    """Where in a cell the error arose. None if no line of the cell was running."""
    ours = [step for step in _steps(error.__traceback__) if step.tb_frame.f_globals is namespace]
    if not ours:
        return None
    cell, *deeper = ours
    # A function of the notebook's may do anything, though it was reached without a call.
    entered = any(not step.tb_frame.f_code.co_name.startswith("<") for step in deeper)
    at = position_in(cell.tb_frame.f_code, cell.tb_lasti)
    return Halt(at, exact=not entered) if at else Halt((cell.tb_lineno, 1))


def position_in(code: CodeType, instruction: int) -> Position | None:
    _, line, _, column = next(islice(code.co_positions(), instruction // 2, None))
    return (line, column) if line and column else None


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next


def _texts(source: str, python: str, nodes: list[ast.stmt]) -> list[str]:
    """As they were typed, wherever IPython's version runs line for line beside that."""
    typed, lines = unix_lines(_tidy(source)), unix_lines(python.rstrip())
    cuts = [
        (after.lineno - 1, after.col_offset)
        if _end(before)[0] == after.lineno
        else (_end(before)[0], 0)
        for before, after in pairwise(nodes)
    ]
    if len(typed) == len(lines) and all(typed[n] == lines[n] for n, column in cuts if column):
        lines = typed
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line.encode()) + 1)
    encoded = "\n".join(lines).encode()
    offsets = [0, *(starts[line] + column for line, column in cuts), len(encoded)]
    return [encoded[start:stop].decode() for start, stop in pairwise(offsets)]


def _end(node: ast.stmt) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _tidy(text: str) -> str:
    """Without blank lines around it. The first line keeps its indent."""
    stripped = text.lstrip()
    return text[text.rfind("\n", 0, len(text) - len(stripped)) + 1 :].rstrip()


def _alone(text: str) -> str:
    """Without the semicolon that joined it to the next statement."""
    return _tidy(text if text.endswith("\n") else text.rstrip().removesuffix(";"))

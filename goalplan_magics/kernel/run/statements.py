"""Cutting source into its top-level statements, and telling how far it got."""

import ast
from itertools import pairwise

from ...analysis.effects import Statement, effects, run_with
from ...analysis.failures import Halt, Position, changed_before_raising, end_of
from ...analysis.source import parse_python
from ...analysis.values import Namespace
from ...core.text import unix_lines
from ...core.work import Ran


class Statements:
    """`python` is the source as IPython transformed it, which is what positions refer to."""

    def __init__(self, source: str, python: str) -> None:
        self._source = source
        tree = parse_python(python)
        self.nodes = tree.body if tree else []
        self._texts = _texts(source, python, self.nodes) if len(self.nodes) > 1 else [source]

    def index_at(self, at: Position) -> int:
        return sum(end_of(node) < at for node in self.nodes[:-1])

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
        changed = changed_before_raising(failed, halt, namespace)
        left = _tidy("".join(self._texts[stop:]))
        return Ran(done.code, done.statements, _alone(self._texts[stop]) * changed, left)

    def _whole(self) -> str:
        """Spaces at the end of a cell magic's body count, as in `%%writefile`."""
        is_cell_magic = self._source.lstrip().startswith("%%")
        return self._source.lstrip() if is_cell_magic else _tidy(self._source)

    def finished(self, namespace: Namespace, start: int, stop: int) -> Ran:
        texts = self._texts[start:stop]
        whole = len(texts) == len(self._texts)
        pairs = zip(texts, self.nodes[start:stop], strict=True)
        return Ran(
            self._whole() if whole else _alone("".join(texts)),
            tuple(effects(_alone(text), run_with(node), namespace) for text, node in pairs),
        )


def _texts(source: str, python: str, nodes: list[ast.stmt]) -> list[str]:
    """As they were typed, wherever IPython's version runs line for line beside that."""
    typed, lines = unix_lines(_tidy(source)), unix_lines(python.rstrip())
    cuts = [
        (after.lineno - 1, after.col_offset)
        if end_of(before)[0] == after.lineno
        else (end_of(before)[0], 0)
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


def _tidy(text: str) -> str:
    """Without blank lines around it. The first line keeps its indent."""
    stripped = text.lstrip()
    return text[text.rfind("\n", 0, len(text) - len(stripped)) + 1 :].rstrip()


def _alone(text: str) -> str:
    """Without the semicolon that joined it to the next statement."""
    return _tidy(text if text.endswith("\n") else text.rstrip().removesuffix(";"))

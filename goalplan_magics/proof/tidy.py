"""The proof that Tidy's rewrite may take the place of the kept code.

It has to read the same inputs, give equal values, leave the same files and figures, and do nothing
outside the kernel a second time.
"""

import ast
import builtins
import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory

from ..analysis.effects import Outside, Statement
from ..analysis.outside import outside_of, read_code, read_in_order
from ..analysis.reruns import meanings
from ..analysis.source import NameFlow, name_flow, statements_in
from ..analysis.values import Namespace, is_imported
from ..core.errors import GoalPlanError
from ..core.text import one_line
from ..core.work import Piece, Ran
from ..introspection.objects import home_of, is_exactly
from ..variables.budgets import IsStopped
from ..variables.digests import fingerprint

# A figure, a file or a connection is a means, and has no value to compare.
_MEANS = ("matplotlib", "seaborn", "_io", "sqlite3", "duckdb", "_duckdb", "sqlalchemy")


def reads_other_inputs(old: str, new: str, namespace: Namespace) -> str:
    """Say why the new code could give equal values today and others on new data, if it could."""
    before, after = name_flow([old]), name_flow([new])

    def data(names: set[str]) -> set[str]:
        return {
            name
            for name in names
            if name in before.bound
            or not (is_imported(namespace.get(name), namespace) or hasattr(builtins, name))
        }

    if extra := sorted(data(after.needed - before.needed)):
        return f"it needs {', '.join(extra)}, which the kept code does not read"
    inputs = {name for name in data(before.needed) if name in namespace}
    if inputs and inputs.isdisjoint(after.needed):
        return f"it no longer reads {', '.join(sorted(inputs))}, so it would not follow new data"
    return ""


def made_anew(code: str, changed: Iterable[str], namespace: Namespace) -> set[str]:
    """Name the variables that code set without reading them. It was seen to change `changed`."""
    flow = name_flow([code])
    assigned = NameFlow(*(node for node in statements_in(code) if isinstance(node, ast.Assign)))
    names = (flow.bound - flow.needed) & {*changed, *assigned.bound}
    return {name for name in names if not is_imported(namespace.get(name), namespace)}


class ValuesAfterWork:
    """The values that the work left, for comparison with those that a rewrite gives."""

    def __init__(
        self, names: Iterable[str], namespace: Namespace, is_stopped: IsStopped = bool
    ) -> None:
        """`names` are those that the work changed, and all that the new code may change."""
        self._namespace, self._read = namespace, partial(fingerprint, is_stopped=is_stopped)
        self._names = sorted(filter(str.isidentifier, set(names)))
        values = {name: namespace[name] for name in self._names if name in namespace}
        self._before = {name: self._read(value) for name, value in values.items()}
        self._kinds = {name: type(value).__qualname__ for name, value in values.items()}
        self._imports = {name for name, value in values.items() if is_imported(value, namespace)}

    def dropped(self) -> list[str]:
        """List the work's variables that the rewrite does not make."""
        return [name for name in self._before if name not in self._namespace]

    def compared(self, changed: Sequence[str]) -> list[str]:
        """List those of the work's `changed` variables that survive, and hold a value."""
        kept = (name for name in changed if name in self._before and name in self._namespace)
        return [name for name in kept if name not in self._imports and not self._is_means(name)]

    def different(self, also_changed: Sequence[str]) -> list[str]:
        """List the variables that differ now. The rewrite changed `also_changed`, which existed."""
        unequal = [
            name
            for name, before in self._before.items()
            if name in self._namespace and not self._is_means(name)
            if not before.is_same(self._read(self._namespace[name]))
        ]
        return unequal + [name for name in also_changed if name not in self._before]

    def _is_means(self, name: str) -> bool:
        value = inner = self._namespace[name]
        if is_exactly(type(value), "numpy.ndarray") and value.size:
            inner = value.flat[0]  # as in an array of axes
        return type(value).__qualname__ == self._kinds[name] and home_of(type(inner))[0] in _MEANS


_NO_PICTURE = 0  # the digest of a figure that is no picture


class EffectsOfWork:
    """What the work did outside the kernel, for comparison with what a rewrite does.

    Its messages quote statements and not files, whose names may come from the user's data.
    """

    def __init__(
        self, pieces: Sequence[Piece], statements: Sequence[Statement], namespace: Namespace
    ) -> None:
        """`pieces` are what the cell keeps, and `statements` those that this kernel ran for it."""
        self._namespace = namespace
        code = "\n".join(piece.code for piece in pieces if piece.code)
        self._once = {text for piece in pieces for text in meanings(piece.once)}
        self._has_left_out = bool(self._once) or any(
            piece.warning and piece.warning.kind == "part-way" for piece in pieces
        )
        self._figures = _figures_of(statements)
        watched: dict[str, Outside] = {}
        for statement in statements:
            if statement.outside is not None:
                for text in meanings(statement.text):
                    watched[text] = watched.get(text, Outside()) | statement.outside
        self._done = {
            text: outside_of([Statement(text, outside=watched.get(text))], namespace)
            for text in meanings(code)
        }
        self.outside = Outside()
        self._files: dict[str, str] = {}  # each with the statement that wrote it
        for text, done in self._done.items():
            self.outside |= done
            files = [*done.written, *(() if done.is_checked else self._named_in(text))]
            self._files |= dict.fromkeys(filter(os.path.isfile, files), text)
        self._copies: dict[str, str] = {}

    @property
    def has_results(self) -> bool:
        return bool(self._files or self._figures)

    def require_repeatable(self) -> None:
        """Raise if a rewrite would repeat a write that adds up, as undo takes back no write."""
        for text, done in self._done.items():
            is_read_so = not done.is_checked and read_code(text, self._namespace).adds_up
            if done.accumulates or is_read_so:
                raise GoalPlanError(f"it would do this a second time: {one_line(text, 120)}")

    def why_not_to_run(self, code: str) -> str:
        """Find fault with a rewrite by its text. Empty if there is none."""
        new = meanings(code)
        added = [position for position, text in enumerate(new) if text not in self._done]
        readings = read_in_order(new, added, self._namespace)
        for position, reading in zip(added, readings, strict=True):
            text = new[position]
            if reading.adds_up or text in self._once or (self._has_left_out and reading.unproven):
                return f"this is not in the kept code, and may repeat a write: {_short(text)}"
        for text, done in self._done.items():
            if not (done.is_checked or text in new):
                return f"what this does was not checked, so it has to stay as it is: {_short(text)}"
        return ""

    @contextmanager
    def files_protected(self) -> Iterator[None]:
        """Copy the work's files, and put back those that differ if the block raises."""
        with TemporaryDirectory() as folder:
            self._copies = {
                path: os.path.join(folder, str(n)) for n, path in enumerate(self._files)
            }
            try:
                for path, copy in self._copies.items():
                    shutil.copyfile(path, copy)
            except OSError as error:
                raise GoalPlanError(f"the work's files cannot be copied: {error}") from None
            try:
                yield
            except BaseException:
                for path in filter(self._differs, self._copies):
                    shutil.copyfile(self._copies[path], path)
                raise

    def why_not_the_same(self, ran: Ran) -> str:
        """Find fault with what a rewrite did. Empty if there is none."""
        for path, text in self._files.items():
            if path not in ran.outside.written and self._done[text].is_checked:
                return f"it leaves out the file that this writes: {_short(text)}"
            if self._differs(path):
                return f"it gives other contents for the file that this writes: {_short(text)}"
        written = set(filter(os.path.isfile, ran.outside.written))
        if self.outside.is_checked and not written.issubset(self._files):
            return "it writes a file that the kept code does not."
        if self._figures - _figures_of(ran.statements):
            return "it leaves out or changes a figure that the kept code shows."
        return ""

    def _differs(self, path: str) -> bool:
        filecmp.clear_cache()  # which goes by a file's time
        return not (os.path.isfile(path) and filecmp.cmp(path, self._copies[path], shallow=False))

    def _named_in(self, text: str) -> list[str]:
        """List the files that a statement's text shows it to write."""
        reading = read_code(text, self._namespace)
        names = {name for use in reading.files if use.verb == "replace" for name in use.names}
        return [os.path.realpath(p) for p in reading.paths if os.path.basename(p) in names]


def _short(text: str) -> str:
    return f"`{one_line(text, 200)}`."


def _figures_of(statements: Iterable[Statement]) -> Counter[int]:
    """Count figures by digest. The same picture counts once; others can only be counted."""
    found = Counter(digest for statement in statements for digest in statement.figures)
    return Counter({digest: n if digest == _NO_PICTURE else 1 for digest, n in found.items()})

"""The proof that tidy code does outside the kernel what the work did, and nothing twice."""

import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from ..analysis.effects import Outside, Statement
from ..analysis.outside import outside_of, read_code, read_in_order
from ..analysis.reruns import meanings
from ..analysis.values import Namespace
from ..core.errors import GoalPlanError
from ..core.ran import Ran
from ..core.text import one_line
from ..core.work import Piece

_NO_PICTURE = 0  # the digest of such a figure


class EffectsOfWork:
    """Its words name statements and not files, whose names may come from the user's data."""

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
        """Undo takes back no write, so a rewrite would make it a second time."""
        for text, done in self._done.items():
            is_read_so = not done.is_checked and read_code(text, self._namespace).adds_up
            if done.accumulates or is_read_so:
                raise GoalPlanError(f"it would do this a second time: {one_line(text, 120)}")

    def why_not_to_run(self, code: str) -> str:
        """Find fault with a rewrite by its text. Empty if there is none."""
        new = meanings(code)
        added = [position for position, text in enumerate(new) if text not in self._done]
        for position, reading in zip(
            added, read_in_order(new, added, self._namespace), strict=True
        ):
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
        if self.outside.is_checked and {*filter(os.path.isfile, ran.outside.written)} - {
            *self._files
        }:
            return "it writes a file that the kept code does not."
        if self._figures - _figures_of(ran.statements):
            return "it leaves out or changes a figure that the kept code shows."
        return ""

    def _differs(self, path: str) -> bool:
        filecmp.clear_cache()  # which goes by a file's time
        return not (os.path.isfile(path) and filecmp.cmp(path, self._copies[path], shallow=False))

    def _named_in(self, text: str) -> list[str]:
        reading = read_code(text, self._namespace)
        names = {name for use in reading.files if use.verb == "replace" for name in use.names}
        return [os.path.realpath(p) for p in reading.paths if os.path.basename(p) in names]


def _short(text: str) -> str:
    return f"`{one_line(text, 200)}`."


def _figures_of(statements: Iterable[Statement]) -> Counter[int]:
    """The same picture counts once. Figures that are no pictures can only be counted."""
    found = Counter(digest for statement in statements for digest in statement.figures)
    return Counter({digest: n if digest == _NO_PICTURE else 1 for digest, n in found.items()})

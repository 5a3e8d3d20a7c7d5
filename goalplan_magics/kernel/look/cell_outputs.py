"""What a cell or a piece prints and shows, noted on its way to the screen."""

import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from ...core.text import as_last_shown
from ..run.rich_output import Picture, in_words, is_figure, picture_of

_END_CHARS = 20_000  # far more than is sent, so that a secret is masked whole
_MOST_PICTURES = 4


class CellOutputs:
    def __init__(self, shell: Any, results_of: Callable[[], bool] | None = None) -> None:
        """With `results_of`, only while that is true, and without stderr, which varies."""
        self._is_wanted = results_of or (lambda: True)
        self.pictures = deque[Picture](maxlen=_MOST_PICTURES)
        self.figures: list[int] = []  # a digest of each, or 0 for one that is no picture
        self._head = self._tail = ""
        self._is_capturing = True
        self._undo: list[Callable[[], None]] = []
        for stream in (sys.stdout,) if results_of else (sys.stdout, sys.stderr):
            self._observe(stream, "write", self._add_text)
        self._observe(shell.displayhook, "write_format_data", self._add_display)
        self._observe(shell.display_pub, "publish", self._add_display)

    def finish(self) -> str:
        self._is_capturing = False
        while self._undo:
            self._undo.pop()()
        return as_last_shown(self._head + self._tail).strip("\n")

    def _observe(self, owner: Any, name: str, record: Callable[[Any], None]) -> None:
        before, call = vars(owner).get(name), getattr(owner, name)

        def capture(*arguments: Any, **options: Any) -> Any:
            # A terminal displays by printing, which must not be captured a second time.
            is_captured, self._is_capturing = self._is_capturing, False
            try:
                if is_captured and not options.get("update") and self._is_wanted():
                    record(arguments[0] if arguments else options.get("data"))
                return call(*arguments, **options)
            finally:
                self._is_capturing = is_captured and bool(self._undo)

        def undo() -> None:
            if vars(owner).get(name) is not capture:
                return  # IPython has put back what it found, as it wraps `write` too
            if before is None:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

        setattr(owner, name, capture)
        self._undo.append(undo)

    def _add_display(self, data: object) -> None:
        if isinstance(data, dict):
            self._add_text(f"{in_words(data)}\n")
            if picture := picture_of(data):
                self.pictures.append(picture)
            if is_figure(data):
                self.figures.append(hash(picture) if picture else 0)

    def _add_text(self, text: object) -> None:
        if isinstance(text, str):
            room = _END_CHARS - len(self._head)
            self._head += text[:room]
            self._tail = (self._tail + text[room:][-_END_CHARS:])[-_END_CHARS:]

"""Output that redraws itself, by `clear_output` or the cursor. Only its last frame stays."""

import time
from collections.abc import Callable
from typing import Any

from ...core.text import as_last_shown
from .blocks import BLANK, preformatted
from .slot import Drawable

_FRAME_SECONDS = 0.2
_MOST_CHARS = 20_000

Display = tuple[dict[str, Any], Any]


class Frames:
    def __init__(self, slot: Drawable, publish: Callable[..., None]) -> None:
        self._slot, self._publish = slot, publish
        self._text = ""
        self._displays: list[Display] = []
        self._next_frame = 0.0

    def clear(self) -> None:
        self._text, self._displays = "", []

    def add_text(self, text: str) -> None:
        self._text = (self._text + text)[-_MOST_CHARS:]
        if time.monotonic() > self._next_frame and text.endswith(("\n", "\x1b[A")):
            self._draw()

    def add_display(self, data: dict[str, Any], metadata: Any) -> None:
        self._displays.append((data, metadata))

    def finish(self) -> None:
        self._draw()
        for data, metadata in self._displays:
            self._publish(data, metadata)

    def _draw(self) -> None:
        shown = as_last_shown(self._text).strip("\n")
        self._slot.draw(preformatted(shown) if shown else BLANK)
        self._next_frame = time.monotonic() + _FRAME_SECONDS

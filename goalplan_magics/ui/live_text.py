"""Showing a reply while it streams, and the wait before it."""

import time
from collections.abc import Callable
from typing import Any

from .blocks import BLANK, Alt, Block, joined, note, prose
from .framing import framed
from .markup import printable
from .screen import Screen
from .slot import Drawable, Slot

_FRAME_SECONDS = 0.08
_PATIENCE_SECONDS = 0.4
# Each redraw resends the whole text. So a long reply is redrawn less often: past these first
# characters, all redraws together may send ten times its length.
_FREE_CHARS = 150_000
_CHARS_PER_CHAR = 10
_MESSAGE_OVERHEAD = 700


class LiveText:
    """The one reply that is on its way. A terminal prints it as it comes; a notebook redraws it."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._slot: Drawable | None = None
        self._widget: Any = None
        self.begin("")

    def begin(
        self, waiting_for: str, frame: Callable[[Block], Block] = joined, *, as_widget: bool = False
    ) -> None:
        """Start on a new reply. `frame` wraps the text so far, as in a card."""
        self._waiting_for, self._frame, self._as_widget = waiting_for, frame, as_widget
        self._chunks: list[str] = []
        self._length = self._drawn_length = self._spent = self._last_cost = 0
        self._began = time.monotonic()
        self._next_frame = self._began + _FRAME_SECONDS  # a quick reply is drawn once, whole
        self._status = ""

    @property
    def text(self) -> str:
        return "".join(self._chunks)

    def add(self, chunk: str) -> None:
        self._chunks.append(chunk)
        self._length += len(chunk)
        if self._screen.is_terminal:
            print(printable(chunk), end="", flush=True)

    def tick(self, status: str) -> None:
        """Redraw if it is time to: the text so far, or else how long the wait has been."""
        now = time.monotonic()
        if self._screen.is_terminal:
            if status and status != self._status:
                print(printable(status), flush=True)
            self._status = status
        elif now < self._next_frame:
            return
        elif self._length > self._drawn_length:
            self._draw_text()
        elif not self._length and now - self._began > _PATIENCE_SECONDS:
            self._draw(note(f"{status or self._waiting_for} … {now - self._began:.0f} s"))
            self._next_frame = now + _FRAME_SECONDS

    def make_way(self) -> None:
        """Take away the waiting line before another block is shown, so that it comes back below."""
        if self._slot and not self._length:
            self._screen.release(self._slot)
            self._slot = None

    def settle(self, block: Block | None) -> Drawable | None:
        """Replace what streamed with its final form. A terminal has printed it already."""
        slot, streamed, self._slot = self._slot, self._length, None
        if self._screen.is_terminal and streamed:
            print(flush=True)
            slot = self._screen.show(BLANK)
        elif block and slot:
            slot.draw(block)
        elif block:
            slot = self._screen.show(block)
        elif slot:
            self._screen.release(slot)
        if self._widget is not None:
            self._widget.close()
            self._widget = None
        self.begin("")
        return slot

    def _draw_text(self) -> None:
        if self._spent + self._last_cost > _FREE_CHARS + _CHARS_PER_CHAR * self._length:
            return
        started, text = time.monotonic(), self.text
        block = self._frame(prose(text))
        html = block.html
        if self._widget is not None:
            self._widget.value = framed(html)
        elif self._as_widget and self._screen.is_live:
            import ipywidgets

            self._widget = ipywidgets.HTML(framed(html)).add_class("jp-RenderedHTMLCommon")
            self._draw(Alt(block, text), self._widget)
        else:
            self._draw(Alt(block, "…"))
        self._last_cost = len(html) + _MESSAGE_OVERHEAD
        self._spent += self._last_cost
        self._drawn_length = self._length
        finished = time.monotonic()
        self._next_frame = finished + max(_FRAME_SECONDS, 2 * (finished - started))

    def _draw(self, block: Block, widget: Any = None) -> None:
        if isinstance(self._slot, Slot):
            self._slot.draw(block, widget)
        elif self._slot:
            self._slot.draw(block)
        else:
            self._slot = self._screen.show(block, widget)

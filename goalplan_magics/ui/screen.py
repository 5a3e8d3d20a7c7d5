"""Putting blocks into a cell's outputs or a terminal, in order, and within JupyterLab's limits."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..core.text import CURSOR_UP, as_last_shown
from .blocks import BLANK, Block, bar, element, joined, preformatted
from .folding import OutputFolder
from .framing import Styles
from .slot import Drawable, Slot

if TYPE_CHECKING:
    from ..kernel.frontend.user_input import ClickReceiver

# JupyterLab hides all but a cell's first 50 outputs.
_FOLDS_AT = 24
_PLOTS_FOLD_AT = 32
_FULL_AT = 40
_RESERVED = 5  # for the cards and buttons of a cell that is full
_MOST_RECORDED_CHARS = 1_000_000  # of one stream

# Shows nothing. The labextension knows our outputs by their HTML, and clears their dead widgets.
INVISIBLE = element("span", "")


class OutOfSight(Exception):
    """A button's cell no longer takes output, as after a page reload."""


class Pages:
    """The browser pages on this kernel. A cell's outputs reach only the one that ran it."""

    def __init__(self) -> None:
        self.following: set[str] = set()  # pages whose labextension draws other pages' runs
        self.widgets_of: dict[str, str] = {}  # a page's widget session id, where that differs
        self.styles = Styles()


class Screen:
    """The outputs of the cell that is running now: ours, and those of the agent's code."""

    def __init__(self, shell: Any, pages: Pages | None = None) -> None:
        self.kernel: Any = getattr(shell, "kernel", None)
        self.is_terminal = self.kernel is None
        self._shell, self.pages = shell, pages or Pages()
        self.request = request = self.kernel.get_parent() if self.kernel else {}
        # nbclient and papermill allow no input. Buttons there would be dead in the saved file.
        self.is_live = bool(request.get("content", {}).get("allow_stdin"))
        self.source: str = request.get("content", {}).get("code", "")
        self.cell_id = str(request.get("metadata", {}).get("cellId") or "")
        self.page = str(request.get("header", {}).get("session") or "")
        self.count: int = len(shell.history_manager.input_hist_raw) - 1
        # Ask again and `goalplan run` run a cell as if its line had these.
        self.flags = str(request.get("metadata", {}).get("goalplan_flags") or "").split()
        self.was_edited = False  # since it began to run
        self.from_button = False
        self.shows_plan = False
        self.clicked_on = ""  # the page
        self.click_receiver: ClickReceiver | None = None  # while a run receives clicks
        self.outputs: list[Slot | dict[str, Any]] = []  # ours, and those of the agent's code
        self._advice: list[Slot] = []
        self.lock = threading.RLock()
        self._has_style = False
        self._frames: Frames | None = None
        self._spare: list[Slot] = []
        self._footer: Slot | None = None
        self._folder: OutputFolder | None = None
        self._is_reserved = False

    @property
    def is_full(self) -> bool:
        return not self.is_terminal and len(self.outputs) >= _FULL_AT

    def says_yes(self, on_the_line: bool) -> bool:
        """Whether code may run unasked. A button always asks, whatever its cell was run with."""
        return not self.from_button and (on_the_line or "yes" in self.flags)

    def is_seen_from(self, page: str) -> bool:
        return page in (self.page, self.pages.widgets_of.get(self.page), *self.pages.following)

    def show(self, block: Block, widget: Any = None) -> Drawable:
        """Add a block below the others. In a long run it may be folded with them."""
        with self.lock:
            if widget is None and (folder := self.folder()):
                return folder.add(block)
            return self.pin(block, widget, carries_style=widget is None)

    def pin(self, block: Block, widget: Any = None, *, carries_style: bool = False) -> Slot:
        """Add a block as an output of its own, which no long run folds."""
        with self.lock:
            if self._folder:
                self._folder.close()
            return self._new_output(block, widget, carries_style=carries_style)

    def advise(self, block: Block) -> Slot:
        """Add a block that is true only until the cell runs again, and so is never taken over."""
        self._advice.append(self.pin(block, carries_style=True))  # a fold is taken over whole
        return self._advice[-1]

    def release(self, shown: Drawable) -> None:
        """Empty an output, and let a later block take its place if the order allows."""
        with self.lock:
            shown.draw(BLANK)
            if isinstance(shown, Slot) and not self.is_terminal:
                self._spare.append(shown)

    def set_footer(self, widget: Any, block: Block = INVISIBLE) -> None:
        """Keep this widget below all that we show, or with None take it away."""
        with self.lock:
            if self._footer and widget is None:
                self.release(self._footer)
                self._footer = None
            elif self._footer and (self._footer is self.outputs[-1] or self._is_reserved):
                self._footer.draw(block, widget)
            elif widget is not None:
                self.set_footer(None)
                self._footer = self._new_output(block, widget)

    def make_way_for_footer(self, block: Block) -> None:
        """Take the footer's widget away now, if drawing `block` would. See `Slot.make_way_for`."""
        with self.lock:
            if self._footer:
                self._footer.make_way_for(block)

    def folder(self) -> OutputFolder | None:
        """Return what folds further blocks, once the cell has many outputs."""
        if self._folder is None and len(self.outputs) >= _FOLDS_AT and not self.is_terminal:
            self._folder = OutputFolder(self._folder_slots, self.lock)
        return self._folder

    def note_failure(self, message: str) -> None:
        """Record the cell's error. A full cell shows it too, as the front end's copy is hidden."""
        if self.is_full:
            self.show(bar(message, "bad"))
        self.settle()
        error = {"ename": "GoalPlanError", "evalue": message, "traceback": message.split("\n")}
        self.outputs.append({"output_type": "error", **error})

    def settle(self) -> None:
        """Draw all that is still waiting to be folded."""
        if self._folder:
            self._folder.close()

    def take_text(self, stream: str, text: str) -> bool:
        """Record what the agent's code printed. True if we show it, and the stream must not."""
        with self.lock:
            if CURSOR_UP in text:
                self._begin_frames()
            if self._frames:
                self._frames.add_text(text)
                return True
            last = self.outputs[-1] if self.outputs else None
            if isinstance(last, dict) and last.get("name") == stream and not self._folder:
                if len(last["text"]) < _MOST_RECORDED_CHARS // 10:
                    last["text"].append(text[:_MOST_RECORDED_CHARS])
            elif folder := self.folder():
                folder.add_text(text)
                return True
            elif text:
                self.outputs.append({"output_type": "stream", "name": stream, "text": [text]})
            return False

    def take_display(self, data: dict[str, Any], metadata: Any, *, is_live: bool) -> bool:
        """Record what the agent's code displayed. True if we show it, and IPython must not."""
        with self.lock:
            if self._frames and not is_live:
                self._frames.add_display(data, metadata)
                return True
            if folder := self.folder():
                if not is_live and folder.add_display(
                    data, has_room=len(self.outputs) < _PLOTS_FOLD_AT
                ):
                    return True
                folder.close(reserves=self.is_full)
            shown = {"output_type": "display_data", "data": data, "metadata": metadata or {}}
            self.outputs.append(shown)
            return False

    def take_clear(self) -> None:
        """Answer `clear_output` by clearing the code's own output, and not the whole cell."""
        with self.lock:
            self._begin_frames()
            if self._frames:
                self._frames.clear()

    def end_frames(self) -> None:
        with self.lock:
            frames, self._frames = self._frames, None
            if frames:
                frames.finish()

    def _begin_frames(self) -> None:
        if self._frames is None and not self.is_terminal:
            self._frames = Frames(self.show(BLANK), self._display)

    def _display(self, data: dict[str, Any], metadata: Any) -> None:
        if not self.take_display(data, metadata, is_live=False):
            self._shell.display_pub.publish(data, metadata)

    def take_over(self, earlier: "Screen") -> None:
        """Show again what this cell's earlier run had done, as running a cell clears it."""
        blocks: list[Block] = []
        for output in [*earlier.outputs, {}]:
            if isinstance(output, Slot):
                if output.block.text and not (output.is_card or output in earlier._advice):
                    blocks.append(output.block)
                continue
            if blocks:
                self.show(joined(*blocks))
                blocks = []
            if "name" in output:
                stream, text = output["name"], "".join(output["text"])
                if not self.take_text(stream, text):
                    print(text, end="", file=getattr(sys, stream), flush=True)
            elif "data" in output:
                self._display(output["data"], output["metadata"])

    @contextmanager
    def reopened(self) -> Iterator[None]:
        """Send output to this cell again, from a button's callback, which has no cell."""
        current = self._shell.get_parent()
        self._shell.set_parent(self.request)
        self.from_button = True
        try:
            yield
        finally:
            self.settle()
            self._shell.set_parent(current)

    def _folder_slots(self) -> list[Slot]:
        """Give the folder one more output. A full cell gives its last two, and reserves some."""
        if not self.is_full:
            return [self._new_output(BLANK)]
        footer, self._footer = self._footer, None
        shown = (footer.block, footer.widget) if footer else None
        if footer:
            footer.draw(BLANK)
        self._spare = []
        slots = [self._add_slot(BLANK) for _ in range(2 + _RESERVED)]
        self._spare, self._is_reserved = slots[2:], True
        if shown:
            self._footer = self._spare.pop()
            self._footer.draw(*shown)
        return slots[:2]

    def _new_output(self, block: Block, widget: Any = None, *, carries_style: bool = False) -> Slot:
        """Put a block in the next output, after the style sheet and above the footer."""
        if not self._has_style and not self.is_terminal:
            self._has_style, style = True, self.pages.styles.for_run(self.page, self.cell_id)
            if carries_style:
                return self._add_slot(block, style=style)
            self._add_slot(BLANK, style=style)  # or it would be sent again with each redraw
        footer = self._footer
        if footer is None or self._is_reserved:
            return self._next_slot(block, widget)
        shown, self._footer = (footer.block, footer.widget), None
        if footer is not self.outputs[-1]:
            footer.draw(BLANK)
        self._spare.append(footer)
        slot = self._next_slot(block, widget)
        self._footer = self._next_slot(*shown)
        return slot

    def _next_slot(self, block: Block, widget: Any) -> Slot:
        """Reuse the first of the spare outputs at the cell's end, or else add one."""
        if self._is_reserved:
            free = [s for s in self.outputs[_FULL_AT:] if isinstance(s, Slot) and s in self._spare]
        else:
            free = []
            for output in reversed(self.outputs):
                if not (isinstance(output, Slot) and output in self._spare):
                    break
                free.insert(0, output)
        if not free:
            return self._add_slot(block, widget)
        self._spare.remove(free[0])
        free[0].is_card = False
        free[0].draw(block, widget)
        return free[0]

    def _add_slot(self, block: Block, widget: Any = None, style: str = "") -> Slot:
        slot = Slot(self._shell, {"cell": self.cell_id, "page": self.page}, style)
        self.outputs.append(slot)
        slot.draw(block, widget)
        return slot


_FRAME_SECONDS = 0.2
_MOST_CHARS = 20_000

Display = tuple[dict[str, Any], Any]


class Frames:
    """Output that redraws itself, by `clear_output` or the cursor. Only its last frame stays."""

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

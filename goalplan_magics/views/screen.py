"""Where blocks go: a cell's outputs, or a terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from IPython.display import publish_display_data

from .blocks import BLANK, Block, stylesheet
from .safe import visible

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class OutOfSight(Exception):
    """A button's cell no longer takes output, as after a page reload."""


def framed(html: str) -> str:
    # The two classes keep MathJax from reading "$5 to $10" as maths.
    return html and f'<div class="gp tex2jax_ignore mathjax_ignore">{html}</div>'


class Slot:
    """One output, which can be redrawn. In a terminal it is printed once and stays."""

    def __init__(self, screen: "Screen", *, carries_style: bool) -> None:
        self._screen = screen
        self._style = stylesheet("cards.css") if carries_style else ""
        self._id = os.urandom(8).hex()
        self._shown: tuple[Block, Any] | None = None
        self._wrappers: list[Any] = []

    def draw(self, block: Block, widget: Any = None) -> None:
        """With a widget, `block` is what a front end without widgets shows."""
        is_update = self._shown is not None
        if self._shown == (block, widget):
            return
        self._shown = (block, widget)
        if self._screen.is_terminal:
            if block.text and not is_update:
                print(visible(block.text), flush=True)
            return
        data: dict[str, Any] = {
            "text/plain": visible(block.text),
            "text/html": self._style + framed(block.html),
        }
        stale, self._wrappers = self._wrappers, []
        if widget is not None:
            data[_WIDGET_VIEW] = {"version_major": 2, "model_id": self._styled(widget).model_id}
        publish_display_data(data, transient={"display_id": self._id}, update=is_update)
        for wrapper in stale:
            wrapper.close()

    def _styled(self, widget: Any) -> Any:
        if not self._style:
            return widget
        import ipywidgets

        style = ipywidgets.HTML(self._style, layout={"display": "none"})
        self._wrappers = [style, ipywidgets.VBox([style, widget])]
        return self._wrappers[-1]


class Screen:
    """The outputs of the cell that is running now."""

    def __init__(self, shell: Any) -> None:
        self.kernel: Any = getattr(shell, "kernel", None)
        self.is_terminal = self.kernel is None
        self._shell = shell
        self._request = self.kernel.get_parent() if self.kernel else {}
        # nbclient and papermill allow no input. Buttons there would be dead in the saved file.
        self.is_live = bool(self._request.get("content", {}).get("allow_stdin"))
        self.source: str = self._request.get("content", {}).get("code", "")
        self.cell_id = str(self._request.get("metadata", {}).get("cellId") or "")
        self.from_button = False
        self._has_style = False
        self._spare: Slot | None = None

    def show(self, block: Block, widget: Any = None) -> Slot:
        slot = self._spare or Slot(self, carries_style=not self._has_style)
        self._spare, self._has_style = None, True
        slot.draw(block, widget)
        return slot

    def release(self, slot: Slot) -> None:
        """Empty the last output, and let the next block take its place."""
        slot.draw(BLANK)
        self._spare = slot

    @contextmanager
    def reopened(self) -> Iterator[None]:
        """Send output to this cell again, from a button's callback, which has no cell."""
        current = self._shell.get_parent()
        self._shell.set_parent(self._request)
        self.from_button = True
        try:
            yield
        finally:
            self._shell.set_parent(current)

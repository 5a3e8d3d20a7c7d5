"""One output of a cell, which can be drawn again."""

import os
from typing import Any, Protocol

from .blocks import BLANK, Block
from .framing import framed
from .markup import printable, visible

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Drawable(Protocol):
    """A place on screen: an output of its own, or a part of a folded one."""

    def draw(self, block: Block) -> None: ...


class Slot:
    """An output that is redrawn through its display id. A terminal prints it only once."""

    def __init__(self, shell: Any, origin: dict[str, str], style: str = "") -> None:
        self.block = BLANK
        self.widget: Any = None
        self.is_card = False
        self._shell, self._style = shell, style
        self._id = os.urandom(8).hex()
        # The labextension redraws it on pages that did not run its cell.
        self._transient = {"display_id": self._id, **origin}
        self._is_shown = False

    def draw(self, block: Block, widget: Any = None) -> None:
        """Show a block here. With a widget, `block` is what a front end without widgets shows."""
        is_update, self._is_shown = self._is_shown, True
        if is_update and self.block == block and self.widget is widget:
            return
        if self.widget is not None and widget is not None:
            # JupyterLab would reuse the first one's place, and hide it when that widget closes.
            self.draw(BLANK)
        self.block, self.widget = block, widget
        if getattr(self._shell, "kernel", None) is None:
            if block.text and not is_update:
                print(printable(block.text), flush=True)
            return
        output, publisher = self.output(), self._shell.display_pub
        # Through the class, as the instance is patched to capture the agent's output for the model.
        type(publisher).publish(
            publisher,
            output["data"],
            output["metadata"],
            transient=self._transient,
            update=is_update,
        )

    def make_way_for(self, block: Block) -> None:
        """Take the widget away now, if drawing `block` would. Call this before changing the widget.

        A page draws a widget anew with its output. Controls that it got before that are on screen
        for a moment, and what is typed or pressed in them is lost.
        """
        if self.widget is not None and self.block != block:
            self.draw(BLANK)

    def output(self) -> dict[str, Any]:
        """Return it as a notebook saves it."""
        block = self.block
        data: dict[str, Any] = {
            "text/plain": visible(block.text),
            "text/html": self._style + framed(block.html, block.text),
        }
        metadata = {"goalplan": self._id}
        if self.widget is not None and self.widget.comm:
            data[WIDGET_VIEW] = {"version_major": 2, "model_id": self.widget.model_id}
            if cell := self._transient["cell"]:  # by which a pasted copy knows that it is one
                metadata["goalplan_cell"] = cell
        return {"output_type": "display_data", "data": data, "metadata": metadata}

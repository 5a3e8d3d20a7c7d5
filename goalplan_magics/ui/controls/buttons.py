"""Buttons for an idle kernel. Each set answers one click, however often it is clicked."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets

from ...core.events import Event, EventStream, Reset, RunStarted
from ..blocks import BLANK, Block, bar
from ..framing import framed
from ..screen import INVISIBLE, OutOfSight, Screen
from ..slot import Slot
from ..widgets import OUT_OF_SIGHT

# Runs an action for a button: on the main thread, with its output in the button's cell.
Dispatch = Callable[[Screen, Callable[[], None]], None]

_LATE_VALUE_SECONDS = 0.3


def button(label: str, tooltip: str, style: str = "") -> Any:
    widget = ipywidgets.Button(
        description=label,
        tooltip=tooltip,
        button_style=style,
        layout={"width": "auto", "min_width": "6em"},
    )
    return widget.add_class("gp-button")


def text_box(label: str) -> Any:
    """Its text is sent when it loses the focus, as keystrokes could arrive after the click."""
    box = ipywidgets.Text(description=label, placeholder=label, continuous_update=False)
    return box.add_class("gp-box")


def text_editor(label: str, text: str) -> Any:
    rows, layout = min(max(text.count("\n") + 3, 6), 30), {"width": "auto", "max_width": "62em"}
    editor = ipywidgets.Textarea(
        text, description=label, rows=rows, continuous_update=False, layout=layout
    )
    return editor.add_class("gp-editor").add_class("gp-box")


def button_row(children: Sequence[Any]) -> Any:
    return ipywidgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def html_widget(block: Block) -> Any:
    return (
        ipywidgets.HTML(framed(block.html)).add_class("jp-RenderedHTMLCommon").add_class("gp-html")
    )


def close_tree(widget: Any) -> None:
    for child in getattr(widget, "children", ()):
        close_tree(child)
    for part in (widget, widget.layout, getattr(widget, "style", None)):
        if part is not None:
            part.close()


class ButtonPanel:
    """One output that holds controls. Unlike a redraw, a widget outlives a page reload."""

    def __init__(self, screen: Screen, dispatch: Dispatch) -> None:
        self._screen = screen
        self._dispatch = dispatch
        self._box = ipywidgets.VBox().add_class("gp-controls")
        self._slot: Slot | None = None
        self._rows: tuple[Any, ...] = ()
        self._offer = 0

    def action(self, label: str, tooltip: str, act: Callable[[], None], style: str = "") -> Any:
        """A button for the next `offer`. It runs nothing once that offer is used or replaced."""
        widget, perform = button(label, tooltip, style), self._click_handler(act)
        widget.on_click(lambda _: perform(self._page()))
        return widget

    def on_enter(self, box: Any, act: Callable[[], None]) -> None:
        """The page reports Enter first and the text after it, and an unchanged text not at all."""
        perform, loop, pressed = self._click_handler(act), self._screen.kernel.io_loop, list[str]()

        def act_if_pressed(_: object = None) -> None:
            if pressed:
                perform(pressed.pop())

        def on_message(_: object, content: dict[str, Any], __: object) -> None:
            if content.get("event") == "submit":
                pressed[:] = [self._page()]
                loop.add_callback(loop.call_later, _LATE_VALUE_SECONDS, act_if_pressed)

        box.on_msg(on_message)
        box.observe(act_if_pressed, "value")

    def _page(self) -> str:
        return str(self._screen.kernel.get_parent()["header"]["session"])

    def _click_handler(self, act: Callable[[], None]) -> Callable[[str], None]:
        offer = self._offer + 1

        def act_if_current(page: str) -> None:
            if offer != self._offer:
                return
            if not self._screen.is_seen_from(page):
                self.say(OUT_OF_SIGHT)
                return
            self._screen.clicked_on = page
            try:
                act()
            except OutOfSight as error:
                self.say(str(error))

        return lambda page: self._dispatch(self._screen, lambda: act_if_current(page))

    def offer(self, *rows: Any, fallback: Block = INVISIBLE) -> None:
        fallback = fallback if fallback.html else INVISIBLE
        if self._slot:
            self._slot.make_way_for(fallback)
        self._replace(rows)
        if self._slot:
            self._slot.draw(fallback, self._box)
        else:
            self._slot = self._screen.pin(fallback, self._box)

    def say(self, text: str) -> None:
        """Add a line under the controls, where it is seen even after a page reload."""
        self._box.children = (*self._rows, html_widget(bar(text, "warn")))

    def conclude(self, block: Block) -> None:
        """Leave `block` in place of the controls, where it is seen even after a page reload."""
        self.withdraw(block)
        self._box.children = (html_widget(block),)

    def withdraw(self, leaving: Block = BLANK) -> None:
        """Leave no widget in the saved notebook, where it would show as an error."""
        self._replace(())
        if self._slot:
            self._slot.draw(leaving)

    def remove(self) -> None:
        """Permanently, so that a later block may reuse its output."""
        self._replace(())
        if self._slot:
            self._screen.release(self._slot)
            self._slot = None

    def _replace(self, rows: Sequence[Any]) -> None:
        self._offer += 1
        stale, self._rows = self._box.children, tuple(rows)
        self._box.children = self._rows
        for widget in stale:
            close_tree(widget)


class TemporaryControls:
    """Removed as soon as other work starts, so that a saved notebook holds no dead widget."""

    ended_by: tuple[type[Event], ...] = (RunStarted, Reset)

    def __init__(self, stream: EventStream, screen: Screen, dispatch: Dispatch) -> None:
        self._stream = stream
        self._panel = ButtonPanel(screen, dispatch)
        stream.subscribe(self)

    def __call__(self, event: Event) -> None:
        if isinstance(event, self.ended_by):
            self.close()

    def close(self) -> None:
        self._stream.unsubscribe(self)
        self._panel.remove()

"""The action bar: one widget that draws any rows of actions, for an idle kernel.

It knows no button by name. app/buttons.py says which rows apply to a cell's work.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from .blocks import BLANK, Block, bar, joined, prose
from .framing import framed
from .screen import INVISIBLE, Screen
from .slot import Slot
from .widgets import (
    Widget,
    button,
    close_tree,
    html_widget,
    text_box,
    text_editor,
    widget,
    widget_row,
)

_LATE_VALUE_SECONDS = 0.3


@dataclass(frozen=True)
class Input:
    """A box to type in, known by its label. Enter there presses its row's first action."""

    label: str
    initial: str | int = ""
    kind: Literal["line", "number", "text", "markdown"] = "line"  # markdown gets a preview


@dataclass(frozen=True)
class Action:
    """A button. `call` is given a notebook, a view, and then the value of each of `inputs`."""

    label: str
    tooltip: str
    call: Callable[..., object] = field(compare=False)
    inputs: tuple[Input, ...] = ()
    style: Literal["", "primary", "warning"] = ""
    is_enabled: bool = True
    css_class: str = ""
    stand_in: Block = BLANK  # shows in its place where there are no widgets, as after a restart


@dataclass(frozen=True)
class Saved:
    """A block that also shows where there are no widgets, as in the saved notebook."""

    block: Block


@dataclass(frozen=True)
class Ready:
    """A widget that its maker keeps up to date. The bar closes it once no row has it."""

    widget: Widget


Item = Action | Input | Block | Saved | Ready
Row = Sequence[Item]
# Gets the values of the action's inputs and the page's id. Returns whether it went through.
OnClick = Callable[[Action, list[Any], str], bool]


class ActionBar:
    """One output that holds controls. Unlike a redraw, a change of widgets outlives a reload."""

    def __init__(
        self,
        screen: Screen,
        typed: dict[str, Any],
        dispatch: Callable[[Callable[[], None]], None],
        on_click: OnClick,
    ) -> None:
        """`typed` follows what the boxes hold, by label. `dispatch` gets to the main thread."""
        self._screen, self._typed = screen, typed
        self._dispatch, self._on_click = dispatch, on_click
        self._rows: Sequence[Row] = []
        self._slot: Slot | None = None
        self._box: Widget = None
        self._children: list[Widget] = []
        self._previews: list[Widget] = []
        self._made: list[Widget] = []  # a new list for each drawing, so old clicks can be told

    @property
    def has_controls(self) -> bool:
        return any(not isinstance(item, Saved) for item in _items(self._rows))

    def show(self, rows: Sequence[Row]) -> None:
        """Draw these rows, unless they are the ones on screen."""
        is_same, self._rows = rows == self._rows, rows
        if not (is_same and self._slot):
            self._draw_rows()

    def drop_controls(self) -> None:
        """Leave only what a saved notebook would show."""
        saved = [[item] for item in _items(self._rows) if isinstance(item, Saved)]
        if self.has_controls:
            self.show(saved)

    def leave(self) -> None:
        """Give up this output, so that the next rows are drawn below all that the cell shows."""
        if self._slot:
            self._screen.release(self._slot)
        self._slot = None

    def say(self, text: str) -> None:
        """Add a line under the controls, where it is seen even on a page that gets no output."""
        self._made.append(html_widget(bar(text, "warn")))
        self._box.children = (*self._children, self._made[-1])

    def _draw_rows(self) -> None:
        """Draw the rows with new widgets. A click that was on its way then does nothing."""
        items = _items(self._rows)
        for label in self._typed.keys() - {i.label for i in items if isinstance(i, Input)}:
            del self._typed[label]
        stand_ins = dict.fromkeys(item.stand_in for item in items if isinstance(item, Action))
        saved = joined(*(item.block for item in items if isinstance(item, Saved)), *stand_ins)
        ready = [item.widget for item in items if isinstance(item, Ready)]
        stale = [each for each in self._made if each not in ready]
        self._made = ready
        if self.has_controls:
            self._draw_controls(saved if saved.html else INVISIBLE)
        else:  # a widget would show as an error in the saved notebook
            self._draw(saved)
            if self._box:
                self._box.children = ()
        for each in stale:
            close_tree(each)

    def _draw(self, block: Block, box: Widget = None) -> None:
        if self._slot:
            self._slot.draw(block, box)
        elif block.html:
            self._slot = self._screen.pin(block, box)

    def _draw_controls(self, saved: Block) -> None:
        if self._slot:
            self._slot.make_way_for(saved)
        self._previews = []
        self._children = [*map(self._row, self._rows), *self._previews]
        self._box = self._box or widget("VBox", classes="gp-controls")
        self._box.children = self._children
        self._draw(saved, self._box)

    def _row(self, row: Row) -> Widget:
        if isinstance(row[0], Ready):
            return row[0].widget
        parts = [self._item(item, row) for item in row]
        is_editor = isinstance(row[0], Input) and row[0].kind in ("text", "markdown")
        self._made.append(parts[0] if is_editor else widget_row(parts))
        return self._made[-1]

    def _item(self, item: Item, row: Row) -> Widget:
        match item:
            case Action():
                made, press = (
                    button(item.label, item.tooltip, item.style, item.css_class),
                    self._press(item),
                )
                made.disabled = not item.is_enabled
                made.on_click(lambda _: press(self._page()))
                return made
            case Input():
                return self._input(item, row)
            case Saved(block):
                return html_widget(block).add_class("gp-saved")
        assert isinstance(item, Block)
        return html_widget(item)

    def _input(self, item: Input, row: Row) -> Widget:
        value = self._typed.get(item.label, item.initial)
        if item.kind == "number":
            limits = {"min": 1, "max": max(value, 9999), "continuous_update": True}
            box = widget(
                "BoundedIntText", value, classes="gp-box gp-turns", description=item.label, **limits
            )
        else:
            box = (text_box if item.kind == "line" else text_editor)(item.label, value)
        box.observe(lambda change: self._typed.update({item.label: change["new"]}), "value")
        if item.kind == "line":
            self._on_enter(box, self._press(next(a for a in row if isinstance(a, Action))))
        elif item.kind == "markdown":
            preview = html_widget(prose(value))
            box.observe(lambda _: setattr(preview, "value", framed(prose(box.value).html)), "value")
            self._made.append(preview)
            self._previews.append(preview)
        return box

    def _press(self, action: Action) -> Callable[[str], None]:
        """Return the handler for a press. It does nothing once these rows are drawn anew."""
        drawing = self._made

        def press_if_current(page: str) -> None:
            if drawing is not self._made:
                return
            used = {each.label: self._typed.pop(each.label, each.initial) for each in action.inputs}
            went_through = self._on_click(action, list(used.values()), page)
            if drawing is self._made and went_through:
                self._draw_rows()  # with empty boxes, and deaf to the rest of a double click
            elif drawing is self._made:
                self._typed.update(used)

        return lambda page: self._dispatch(partial(press_if_current, page))

    def _on_enter(self, box: Widget, press: Callable[[str], None]) -> None:
        """Press on Enter, once the text is here. A page sends Enter before any new text."""
        loop = self._screen.kernel.io_loop
        pages: list[str] = []

        def press_if_entered(change: object = None) -> None:
            if pages:
                press(pages.pop())

        def on_message(box: Widget, content: dict[str, Any], buffers: object) -> None:
            if content.get("event") == "submit":
                pages[:] = [self._page()]
                loop.add_callback(loop.call_later, _LATE_VALUE_SECONDS, press_if_entered)

        box.on_msg(on_message)
        box.observe(press_if_entered, "value")

    def _page(self) -> str:
        """Return the id of the page whose message the kernel is handling."""
        return str(self._screen.kernel.get_parent()["header"]["session"])


def _items(rows: Sequence[Row]) -> list[Item]:
    return [item for row in rows for item in row]

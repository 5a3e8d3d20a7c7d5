"""The ipywidgets that controls are made of. The library is imported with the first of them."""

from collections.abc import Sequence
from typing import Any

from .blocks import Block, box, element, hidden_button, html_only, note
from .framing import framed

Widget = Any

OUT_OF_SIGHT = (
    "This cell was pasted, or this page was reloaded or did not run it. The card can no longer be "
    "updated here, and so nothing ran. Run the cell again, or type bare %plan or %goal to see how "
    "things stand."
)
# Stands just above a cell's error. Our style sheet hides the two.
PAST_ERROR = box("gp-note gp-past-error", "The error below is out of date.")
# Stands in for a run's footer once its kernel is gone. The labextension shows the button.
CUT_OFF = html_only(
    note("If the kernel has restarted, run the cells above, and then this one to go on."),
    hidden_button(
        "Resume", "gp-action gp-resume", title="Run this cell again, which goes on where it stopped"
    ),
)


def ticket_mark(ticket: str) -> Block:
    """Mark the output that offers Approve, so that the labextension finds it off screen too."""
    return element("span", f"gp-ticket-{ticket}")


def widget(kind: str, *arguments: object, classes: str = "", **options: object) -> Widget:
    """Make a widget of the ipywidgets class named `kind`, with these CSS classes."""
    import ipywidgets

    return getattr(ipywidgets, kind)(*arguments, _dom_classes=classes.split(), **options)


def button(label: str, tooltip: str, style: str = "", classes: str = "") -> Widget:
    return widget(
        "Button",
        classes=f"gp-button {classes}",
        description=label,
        tooltip=tooltip,
        button_style=style,
        layout={"width": "auto", "min_width": "6em"},
    )


def checkbox(label: str, is_ticked: bool, tooltip: str | None = None) -> Widget:
    layout = {"width": "auto", "margin": "0 8px"}
    return widget(
        "Checkbox", is_ticked, description=label, tooltip=tooltip, indent=False, layout=layout
    )


def text_box(label: str, text: str = "") -> Widget:
    """Make a box for one line of text.

    It sends its text when it loses the focus, as single keystrokes could arrive after a click.
    """
    return widget(
        "Text",
        text,
        classes="gp-box",
        description=label,
        placeholder=label,
        continuous_update=False,
    )


def text_editor(label: str, text: str) -> Widget:
    """Make a box for several lines, about as tall as its text."""
    return widget(
        "Textarea",
        text,
        classes="gp-editor gp-box",
        description=label,
        rows=min(max(text.count("\n") + 3, 6), 30),
        continuous_update=False,
        layout={"width": "auto", "max_width": "62em"},
    )


def html_widget(block: Block) -> Widget:
    return widget("HTML", framed(block.html), classes="jp-RenderedHTMLCommon gp-html")


def widget_row(children: Sequence[Widget], classes: str = "") -> Widget:
    """Put widgets side by side, wrapping in a narrow cell."""
    layout = {"flex_flow": "row wrap", "align_items": "center"}
    return widget("HBox", children, classes=classes, layout=layout)


def close_tree(root: Widget) -> None:
    """Close a widget with its children, layout and style, which ipywidgets would leave open."""
    for child in getattr(root, "children", ()):
        close_tree(child)
    for part in (root, root.layout, getattr(root, "style", None)):
        if part is not None:
            part.close()

"""The vocabulary in which every card is described, and its two renderers.

A card is a tree of blocks. `to_html` draws it for a notebook, and `to_text` for a terminal and for
an output's text/plain. A string anywhere in the tree is text, and `to_html` alone escapes it, so
nothing that a user or a model wrote can become markup.

State is always said in words. A tone's colour only repeats them.
"""

import difflib
import html
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import indent
from typing import Literal

from ..core.text import unix_lines
from .framing import SIDE_BY_SIDE, while_running
from .markup import highlighted, markdown, visible

Tone = Literal["info", "good", "warn", "bad", "quiet"]

_BACKTICKS = re.compile(r"`([^`\n]+)`")
_VOID_TAGS = ("br", "img")
_AT_WORK = ("active", "running", "writing")


# The nodes, and their renderers


class Block:
    """A node of a card. It never changes, so each of its two forms is rendered once."""

    @cached_property
    def html(self) -> str:
        return to_html(self)

    @cached_property
    def text(self) -> str:
        return to_text(self)


Content = Block | str


@dataclass(frozen=True)
class Element(Block):
    """Content in an HTML tag, or in none. As text, it is the content joined by `separator`."""

    children: tuple[Content, ...] = ()
    tag: str = ""
    attributes: dict[str, str] = field(default_factory=dict, hash=False)
    separator: str = ""


@dataclass(frozen=True)
class Html(Block):
    """Markup that is safe as it is, such as a highlighter's. It has no text."""

    markup: str


@dataclass(frozen=True)
class Alt(Block):
    """Content with the text that stands for it, as a picture has its alt text."""

    content: Content
    alternative: str


BLANK: Block = Element()


def to_html(node: Content) -> str:
    match node:
        case str():
            return html.escape(visible(node))
        case Html(markup):
            return markup
        case Alt(content):
            return to_html(content)
        case Element(children, tag, attributes):
            inside = "".join(c.html if isinstance(c, Block) else to_html(c) for c in children)
            if not tag:
                return inside
            pairs = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
            return f"<{tag}{pairs}>" if tag in _VOID_TAGS else f"<{tag}{pairs}>{inside}</{tag}>"
    raise TypeError(node)


def to_text(node: Content) -> str:
    match node:
        case str():
            return node
        case Alt(_, alternative):
            return alternative
        case Element(children, separator=separator):
            return separator.join(filter(None, map(to_text, children)))
    return ""


def element(tag: str, classes: str, *content: Content, **attributes: str) -> Block:
    """Make an HTML element whose content runs on in one line. `data_x` is written `data-x`."""
    named = {"class": classes} if classes else {}
    named |= {name.replace("_", "-"): value for name, value in attributes.items()}
    return Element(content, tag, named)


def html_only(*content: Content) -> Block:
    return Alt(inline(*content), "")


def text_only(text: str) -> Block:
    return Alt(BLANK, text) if text else BLANK


# Within a line


def inline(*content: Content) -> Block:
    """Run the content together, with nothing in between."""
    return Element(content)


def spaced(*content: Content) -> Block:
    """Run the content together, with a space between the parts that are not blank."""
    return Element(tuple(each for part in _filled(content) for each in (" ", part))[1:])


def strong(*content: Content) -> Block:
    return element("strong", "", *content)


def muted(content: Content) -> Block:
    return element("span", "gp-note", content) if _filled((content,)) else BLANK


def code(text: str) -> Block:
    return element("code", "", text)


def label(word: str, tone: Tone) -> Block:
    """Show a state in a coloured pill, or as `[word]`."""
    return Alt(element("em", f"gp-chip gp-{tone}", word), f"[{word}]")


def with_code(text: str) -> Block:
    """Show a user's or a model's words, in which only backticks mean anything."""
    return Alt(_code_spans(text), text) if text else BLANK


def _code_spans(text: str) -> Block:
    parts = _BACKTICKS.split(text)  # every second one stood between backticks
    return inline(*(code(part) if n % 2 else part for n, part in enumerate(parts) if part))


# Lines and paragraphs


def line(*content: Content) -> Block:
    """Make a line of spaced content. Line breaks in it are kept."""
    return box("gp-text", spaced(*content))


def titled(title: str, *content: Content) -> Block:
    """Make a line that starts with a bold title."""
    return line(inline(strong(title), text_only(":")), *content)


def note(content: Content) -> Block:
    """Make a muted line."""
    return box("gp-note gp-text", content)


def hint(words: str, *, muted: bool = True) -> Block:
    """Show a message of ours, which has what to type between backticks. Text drops those."""
    return box("gp-note", _code_spans(words)) if muted else _code_spans(words)


def bar(text: str, tone: Tone) -> Block:
    """Make a line with a coloured edge."""
    return box(f"gp-bar gp-text gp-{tone}", text)


def preformatted(text: str, classes: str = "") -> Block:
    """Show text in a fixed-width font."""
    # HTML drops a line break that comes straight after the tag.
    return element("pre", classes, html_only("\n") if text.startswith("\n") else BLANK, text)


def python(source: str) -> Block:
    markup = highlighted(source)
    return Alt(element("pre", "", Html(markup) if markup else source), source)


def prose(text: str) -> Block:
    """Show a model's Markdown. As text it stays as it was written."""
    return Alt(Html(markdown(text)), text)


def picture(media_type: str, base64: str, description: str) -> Block:
    address = f"data:{media_type};base64,{base64}"
    return element("img", "", src=address, alt=description, style="max-width:100%")


def meter(value: int, most: int, title: str) -> Block:
    return element("meter", "", min="0", max=str(most), value=str(value), title=title)


def hidden_button(words: str, classes: str, **attributes: str) -> Block:
    """Make a button that the labextension shows. It is no widget, so it costs Run All nothing."""
    return html_only(element("button", classes, words, style="display: none", **attributes))


def difference(before: str, after: str, context: int = 0) -> Block:
    """Show the lines in which two texts differ, with `context` unchanged lines around them."""
    old = unix_lines(before) if before else []
    diff = list(difflib.unified_diff(old, unix_lines(after), n=context, lineterm=""))[2:]
    marks = {"+": ("ins", "gp-good"), "-": ("del", "gp-bad"), " ": ("", "")}
    rows = [
        element(*marks[each[0]], f"{each[0]} {each[1:]}", html_only("\n"))
        for each in diff
        if each[0] in marks and (context or each[1:].strip())
    ]
    return Element(tuple(rows), "pre", separator="\n")


# Layout


def joined(*content: Content) -> Block:
    """Stack the content that is not blank, one part below the other."""
    parts = _filled(content)
    return Element(parts, separator="\n") if parts else BLANK


def box(classes: str, *content: Content) -> Block:
    """Stack the content in a `div` that the style sheet knows. With no content, it is blank."""
    parts = _filled(content)
    return Element(parts, "div", {"class": classes} if classes else {}, "\n") if parts else BLANK


def section(*content: Content) -> Block:
    """Stack the content under a rule."""
    return box("gp-part", *content)


def row(left: Block, *content: Content) -> Block:
    """Put a label in a column of its own, and stack the content beside it."""
    gap = Alt("\N{EN SPACE}", " " if left.text else "")
    return element("div", f"gp-row {SIDE_BY_SIDE}", left, gap, box("", *content))


def fold(summary: Content, *content: Content, opened: bool = False) -> Block:
    """Hide the content behind a line. Text cannot fold, and shows both.

    A string is made a muted heading.
    """
    if isinstance(summary, str):
        summary = inline(muted(summary), text_only(":"))
    parts = (element("summary", "", summary), *content)
    return Element(parts, "details", {"open": ""} if opened else {}, "\n")


def indented(margin: str, content: Block) -> Block:
    """Start each line of the text with `margin`. HTML has its own ways to set content off."""
    return Alt(content, indent(content.text, margin, lambda _: True))


def card(heading: Block, tone: Tone, *content: Content) -> Block:
    return box(f"gp-card gp-{tone}", heading, *content)


def head(title: str, status: str, tone: Tone, subject: str = "", *, facts: str = "") -> Block:
    """Make a card's first line, which as text reads `Title (status; facts): subject`."""
    word = Html(while_running(to_html(status))) if status in _AT_WORK else status
    pill = element("em", f"gp-chip gp-{tone}", word)
    shown = box("gp-head", spaced(strong(title), pill, muted(with_code(subject or facts))))
    return Alt(
        shown, f"{title} ({status}; {facts})" if facts else f"{title} ({status}): {subject}".strip()
    )


def _filled(content: tuple[Content, ...]) -> tuple[Content, ...]:
    return tuple(part for part in content if part not in ("", BLANK))


class Twin:
    """A plain copy of a widget, for the saved notebook. The widget hides it while it is drawn."""

    def __init__(self) -> None:
        self._name = f"gp-twin-{os.urandom(4).hex()}"
        self.hiding = f"<style>.{self._name} {{ display: none; }}</style>"

    def of(self, block: Block) -> Block:
        return box(self._name, block)

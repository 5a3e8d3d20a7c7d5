"""The pieces that cards are made of. State is always in words, and colour only repeats it."""

import os
from dataclasses import dataclass
from typing import Literal

from .framing import SIDE_BY_SIDE, while_running
from .markup import escape, with_code

Tone = Literal["info", "good", "warn", "bad", "quiet"]

_AT_WORK = ("active", "running", "writing")


@dataclass(frozen=True)
class Block:
    """One output, for front ends with HTML and for those without."""

    html: str
    text: str


BLANK = Block("", "")


class Twin:
    """A plain copy of a widget, for the saved notebook. The widget hides it while it is drawn."""

    def __init__(self) -> None:
        self._name = f"gp-twin-{os.urandom(4).hex()}"
        self.hiding = f"<style>.{self._name} {{ display: none; }}</style>"

    def of(self, block: Block) -> Block:
        return Block(f'<div class="{self._name}">{block.html}</div>', block.text)


def note(text: str) -> Block:
    return Block(f'<div class="gp-note gp-text">{escape(text)}</div>', text)


def bar(text: str, tone: Tone) -> Block:
    return Block(f'<div class="gp-bar gp-text gp-{tone}">{escape(text)}</div>', text)


def preformatted(text: str) -> Block:
    return Block(f"<pre>{escape(text)}</pre>", text)


def hint(words: str, *, muted: bool = True) -> Block:
    """A message of ours, with what to type between backticks."""
    html = with_code(words)
    return Block(f'<div class="gp-note">{html}</div>' if muted else html, words.replace("`", ""))


def muted(text: str) -> str:
    return f'<span class="gp-note">{escape(text)}</span>'


def chip(word: str, tone: Tone) -> str:
    return f'<em class="gp-chip gp-{tone}">{escape(word)}</em>'


def row(label_html: str, body_html: str) -> str:
    return f'<div class="gp-row {SIDE_BY_SIDE}">{label_html}&ensp;<div>{body_html}</div></div>'


def part(html: str) -> str:
    return html and f'<div class="gp-part">{html}</div>'


def details(summary_html: str, body_html: str, *, opened: bool = False) -> str:
    return f"<details{' open' * opened}><summary>{summary_html}</summary>{body_html}</details>"


def card(title: str, status: str, tone: Tone, aside: str, body_html: str) -> str:
    return f'<div class="gp-card gp-{tone}">{head(title, status, tone, aside)}{body_html}</div>'


def head(title: str, status: str, tone: Tone, aside: str) -> str:
    word = while_running(status) if status in _AT_WORK else escape(status)
    words = (
        f'<strong>{escape(title)}</strong> <em class="gp-chip gp-{tone}">{word}</em> '
        f'<span class="gp-note">{with_code(aside)}</span>'
    )
    return f'<div class="gp-head">{words}</div>'


def joined(*blocks: Block) -> Block:
    return Block("".join(block.html for block in blocks), lines(*(block.text for block in blocks)))


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))

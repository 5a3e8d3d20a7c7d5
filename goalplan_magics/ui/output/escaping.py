"""Text from a user or a model, escaped for HTML or for a terminal."""

import html
import re
import sys
from functools import cache, partial
from typing import Any

from ...core.markdown import new_parser

# Terminal escapes, and the Unicode controls that make code look different from how it runs.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_HIGHLIGHTED = 20_000
_BACKTICKS = re.compile(r"`([^`\n]+)`")
_IN_ASCII = str.maketrans({"→": "->", "…": "...", "–": "-", "—": "-", "█": "#", "░": "."})


def visible(text: str) -> str:
    lines = text.replace("\r\n", "\n")
    return _HIDDEN.sub(lambda hidden: hidden[0].encode("unicode_escape").decode(), lines)


def printable(text: str) -> str:
    """For a terminal, whose encoding may lack our arrows or a model's emoji."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return visible(text)
    return visible(text).translate(_IN_ASCII).encode(encoding, "replace").decode(encoding)


def with_code(text: str) -> str:
    """Text in which only backticks mean anything."""
    return _BACKTICKS.sub(r"<code>\1</code>", escape(text))


def escape(text: str) -> str:
    return html.escape(visible(text))


def markdown(text: str) -> str:
    return str(_renderer().render(visible(text)))


@cache
def _renderer() -> Any:
    from .maths import add_maths

    return add_maths(new_parser())


def python(code: str) -> str:
    if len(code) > _MOST_HIGHLIGHTED:
        return f"<pre>{escape(code)}</pre>"
    return f"<pre>{_highlighter()(visible(code)).rstrip()}</pre>"


@cache
def _highlighter() -> Any:
    """Made on first use, as the import is slow."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    lexer = PythonLexer(stripnl=False, ensurenl=False)
    return partial(highlight, lexer=lexer, formatter=HtmlFormatter(nowrap=True))

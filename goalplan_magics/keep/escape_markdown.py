"""A user's or model's words as a markdown cell in which nothing loads, links or turns to maths."""

import re
import textwrap

from ..core.fences import find_fences
from ..core.text import one_line, unix_lines

# A code span is left alone unless a `|` could split it into table cells and expose its text.
_ACTIVE = re.compile(r"(?<!`)(?P<code>`[^`|]+`)(?!`)|[<&\[`$\\]|~(?=~~)")
_ESCAPED = {
    "<": "&lt;",
    "&": "&amp;",
    "[": "&#91;",
    "`": "&#96;",
    "~": "&#126;",
    # MathJax reads the rendered text, and pairs no delimiters across elements.
    "$": "<span>&#36;</span>",
    "\\": "<span>&#92;</span>",
}


def escape_line(text: str, limit: int = 300) -> str:
    return _escape(one_line(text, limit))


def escape_markdown(text: str) -> str:
    """Lists, emphasis, tables and code keep their form."""
    lines = [_escape(line) for line in unix_lines(text)]
    for fence in reversed(find_fences(text)):
        block = [_escape(fence.before), fenced(textwrap.dedent(fence.code)), ""]
        lines[fence.lines.start : fence.lines.stop] = block
    return "\n".join(lines).strip()


def fenced(code: str, language: str = "python") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}{language}\n{code.strip(chr(10))}\n{fence}"


def _escape(line: str) -> str:
    return _ACTIVE.sub(lambda found: found["code"] or _ESCAPED[found[0]], line)

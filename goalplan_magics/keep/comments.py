"""Text as comments, from which it can neither escape nor give orders to a tool."""

import re

from ..core.text import unix_lines

# Python, IPython or an editor takes each of these for the end of a line, or refuses it.
_UNFIT = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# We, jupytext, formatters and linters act on a comment that opens with one of these.
_ORDER = re.compile(
    r"\s*(?:[%!?\\]|(?:goalplan|fmt|type|ruff|isort|yapf|flake8):|noqa|In\[|<codecell>|\W*hidden)",
    re.IGNORECASE,
)


def on_one_line(text: str) -> str:
    return _UNFIT.sub(lambda found: ascii(found[0])[1:-1], text)


def as_comment(text: str) -> str:
    lines = (on_one_line(line) for line in unix_lines(text))
    return "\n".join(("# " + "\\" * bool(_ORDER.match(line)) + line).rstrip() for line in lines)


def from_comment(line: str) -> str:
    text = line.removeprefix("#").removeprefix(" ")
    return text[1:] if text.startswith("\\") and _ORDER.match(text, 1) else text

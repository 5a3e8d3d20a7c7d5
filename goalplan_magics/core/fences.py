"""Finding fenced code blocks in what a model writes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .markdown import block_tokens
from .text import unix_lines

_PYTHON = frozenset({"python", "python3", "py", "ipython", "ipython3"})


@dataclass(frozen=True)
class Fence:
    language: str
    code: str
    lines: range  # of the text, both fence lines included
    closed: bool
    before: str = ""  # the words or the list mark on its opening line

    @property
    def is_python(self) -> bool:
        return self.language in _PYTHON


def find_fences(text: str) -> list[Fence]:
    if "```" not in text and "~~~" not in text:
        return []  # and markdown-it need not be imported
    lines = unix_lines(text)
    return [
        Fence(
            "".join(token.info.lower().split()[:1]),
            token.content.removesuffix("\n"),
            range(*token.map),
            token.meta["closed"],
            lines[token.map[0]].partition(token.markup)[0].rstrip(),
        )
        for token in block_tokens("\n".join(lines))
        if token.type == "fence"
    ]


def split_python(
    text: str, is_prose: Callable[[str], bool] = lambda _: False
) -> tuple[str, list[str]]:
    """Separate the prose from the Python blocks. An unclosed block may be cut, so it is prose."""
    blocks = [f for f in find_fences(text) if f.is_python and f.closed and f.code.strip()]
    blocks = [block for block in blocks if not is_prose(block.code)]
    lines = unix_lines(text)
    for block in reversed(blocks):
        lines[block.lines.start : block.lines.stop] = [block.before] * bool(block.before)
    return "\n".join(lines).strip(), [block.code for block in blocks]


def split_labelled(
    text: str, label: re.Pattern[str]
) -> tuple[str, list[tuple[re.Match[str], Fence]]]:
    """Take out each closed block that stands under a line like `label`, with that line."""
    lines, found = unix_lines(text), list[tuple[re.Match[str], Fence]]()
    for fence in reversed(find_fences(text)):
        above = next((n for n in reversed(range(fence.lines.start)) if lines[n].strip()), None)
        if above is not None and fence.closed and (line := label.fullmatch(lines[above])):
            found.insert(0, (line, fence))
            del lines[above : fence.lines.stop]
    return ("\n".join(lines).strip() if found else text), found

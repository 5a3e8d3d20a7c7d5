"""The one markdown parser, and finding code blocks with it.

Steps and code are thus found in the same tree that a card shows.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from .text import unix_lines

_OPENING = re.compile(r"(`{3,}|~{3,})([^`]*)")
_OPENING_AFTER_WORDS = re.compile(r"(?<![`~])(`{3,}|~{3,})([\w+-]*)\s*$")
_OPERATOR = re.compile(r"(?a)(?<=[\w)\]])\*\*?(?=[\w(\[])")
_BOLD_MARK = re.compile(r"(?a)([\w)\]]\*\*(?=[\w(\[])| \*\* )|\*\*")  # the group is a power
_DUNDER = re.compile(r"__[a-z][a-z_]*__")
_CODE_INDENT = 4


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
    return without_fences(text, blocks), [block.code for block in blocks]


def without_fences(text: str, fences: list[Fence]) -> str:
    """Take these blocks, which are in order, out of the text."""
    lines = unix_lines(text)
    for fence in reversed(fences):
        lines[fence.lines.start : fence.lines.stop] = [fence.before] if fence.before else []
    return "\n".join(lines).strip()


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


def new_parser() -> Any:
    """Make a parser with no HTML and no links. markdown-it is imported only now."""
    from markdown_it import MarkdownIt

    # Links are off too: one that shows other words than its address could carry data away.
    found = (
        MarkdownIt("commonmark", {"html": False, "breaks": True})
        .enable("table")
        .disable(["image", "link", "autolink", "reference", "fence"])
    )
    rules = found.block.ruler
    rules.before("code", "loose_fence", _fence, {"alt": ["paragraph", "blockquote", "list"]})
    rules.before("heading", "fence_after_words", _fence_after_words, {"alt": ["paragraph"]})
    found.inline.ruler.before("emphasis", "python_marks", _python_marks)
    return found


parser = cache(new_parser)


def block_tokens(text: str) -> list[Any]:
    """Parse the blocks of a text with Unix line ends, and skip the slow inline markup."""
    tokens: list[Any] = []
    parser().block.parse(text, parser(), {}, tokens)
    return tokens


def shown_lines(inline: Any) -> list[str]:
    """Return an inline token's lines without their emphasis. A code span keeps its backticks."""
    (parsed,) = parser().parseInline(inline.content)
    text = ""
    for child in parsed.children:
        if child.type in ("softbreak", "hardbreak"):
            text += "\n"
        else:
            text += f"`{child.content}`" if child.type == "code_inline" else child.content
    return text.split("\n")


def without_bold(line: str) -> str:
    """Remove bold marks from part of a line, paired or not. A power, as in `x**2`, stays."""
    return _BOLD_MARK.sub(r"\1", line)


def _python_marks(state: Any, silent: bool) -> bool:
    """Keep `2*3*4` and `x.__len__()` as text. As emphasis, they would lose their marks."""
    found = _DUNDER.match(state.src, state.pos) or _OPERATOR.match(state.src, state.pos)
    if not found or _closes_emphasis(state.delimiters, found[0]):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _closes_emphasis(earlier: list[Any], marks: str) -> bool:
    """Say whether these marks close an open emphasis, as in `**Step 1**(optional)`."""
    last = earlier[-1] if earlier else None
    return bool(last and last.open and not last.close and chr(last.marker) * last.length == marks)


def _fence(state: Any, line: int, end: int, silent: bool) -> bool:
    """Parse a fence as CommonMark does, but at any indent: models seldom line one up."""
    if not (opening := _OPENING.fullmatch(_text(state, line))):
        if not silent:
            _unindent_next_fence(state, line, end)
        return False
    if not silent:
        _push_fence(state, line, end, *opening.groups())
    return True


def _unindent_next_fence(state: Any, line: int, end: int) -> None:
    """Pull back a deeply indented fence, which markdown-it would join to the paragraph above."""
    for below in range(line + 1, end):
        if state.isEmpty(below) or state.sCount[below] - state.blkIndent < _CODE_INDENT:
            return
        if _OPENING.fullmatch(_text(state, below)):
            state.sCount[below] = state.blkIndent
            return


def _fence_after_words(state: Any, line: int, end: int, silent: bool) -> bool:
    """Parse a fence that opens at the end of a line, as in "1. Load it: ```python".

    CommonMark would open a block at the closing fence.
    """
    text = _text(state, line)
    opening = _OPENING_AFTER_WORDS.search(text)
    if not opening or text.count(opening[1]) > 1 or _closing(state, line, end, opening[1]) == end:
        return False
    if not silent:
        whole_line, last_line = state.eMarks[line], state.lineMax
        state.eMarks[line], state.lineMax = whole_line - len(opening[0]), line + 1
        state.md.block.tokenize(state, line, line + 1)
        state.eMarks[line], state.lineMax = whole_line, last_line
        _push_fence(state, line, end, *opening.groups())
    return True


def _push_fence(state: Any, line: int, end: int, mark: str, info: str) -> None:
    closing = _closing(state, line, end, mark)
    indents = (state.sCount[n] for n in range(line + 1, closing) if not state.isEmpty(n))
    indent = min([_indent(state, line), *indents])
    state.line = min(closing + 1, end)
    token = state.push("fence", "code", 0)
    token.info, token.markup, token.map = info, mark, [line, state.line]
    token.content = state.getLines(line + 1, closing, indent, True)
    token.meta = {"closed": closing < end}


def _closing(state: Any, line: int, end: int, mark: str) -> int:
    deepest = _indent(state, line) + _CODE_INDENT  # a fence that is deeper is inside the code
    for below in range(line + 1, end):
        text = _text(state, below).rstrip()
        if text.startswith(mark) and not text.strip(mark[0]) and state.sCount[below] < deepest:
            return below
    return end


def _indent(state: Any, line: int) -> int:
    return int(max(state.sCount[line], state.tShift[line]))


def _text(state: Any, line: int) -> str:
    return str(state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]])

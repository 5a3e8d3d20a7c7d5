"""The two forms in which a model's text names a step: `# step 2` and `Step 2: done`."""

import io
import re
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, cast

from ..core.markdown import block_tokens, shown_lines
from ..core.text import lazy_pattern, unix_lines

Status = Literal["done", "failed", "skipped"]

_REPORT = lazy_pattern(r"step\s(\d{1,6}):\s(done|failed|skipped)\.?", re.IGNORECASE)
_LABEL = lazy_pattern(r"#\W*step\W*(\d{1,6})\b", re.IGNORECASE)
_NOT_CODE = (tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


@dataclass(frozen=True)
class Report:
    step: int
    status: Status


@dataclass(frozen=True)
class Section:
    """The lines of a piece of code from one step's comment to the next."""

    step: int  # 0 above the first comment
    lines: range
    can_be_cut: bool = True  # it starts between two top-level statements


def read_reports(text: str) -> list[Report]:
    """Each stands on a line of its own, outside code."""
    if "step" not in text.lower():
        return []
    tokens = block_tokens("\n".join(unix_lines(text)))
    lines = (line for token in tokens if token.type == "inline" for line in shown_lines(token))
    found = (_REPORT.fullmatch(line.strip()) for line in lines)
    return [Report(int(each[1]), cast("Status", each[2].lower())) for each in found if each]


def without_reports(text: str) -> str:
    """The card shows them, and they are no part of an answer."""
    if not read_reports(text):
        return text
    lines = unix_lines(text)
    spans = (token.map for token in block_tokens("\n".join(lines)) if token.type == "inline")
    rows = {row for span in spans if span for row in range(*span) if read_reports(lines[row])}
    return "\n".join(line for row, line in enumerate(lines) if row not in rows).strip()


def find_sections(code: str) -> list[Section]:
    """A comment with no code under it, such as `# step 2 is left out`, opens no section."""
    lines = unix_lines(code)
    starts = list[tuple[int, int, bool]]()
    label: tuple[int, int] | None = None
    last_code_line = -1
    for token in _tokens(lines):
        row, column = token.start[0] - 1, token.start[1]
        if token.type == tokenize.COMMENT:
            if (found := _LABEL.match(token.string)) and row == last_code_line:
                starts.append((int(found[1]), row, False))
            elif found:
                label = int(found[1]), row
        elif token.type not in _NOT_CODE:
            if label or not starts:
                starts.append((*(label or (0, 0)), column == 0))
            label, last_code_line = None, token.end[0] - 1
    stops = [row for _, row, _ in starts[1:]] + [len(lines)]
    return [
        Section(step, range(row, stop), can_be_cut)
        for (step, row, can_be_cut), stop in zip(starts, stops, strict=False)
    ]


def _tokens(lines: list[str]) -> list[tokenize.TokenInfo]:
    # Shell commands and magics are not Python, and may hold a lone quote.
    python = [re.sub(r"^(\s*)[!%].*", r"\1_", line) for line in lines]
    tokens = list[tokenize.TokenInfo]()
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        return list(tokenize.generate_tokens(io.StringIO("\n".join(python)).readline))
    for row, line in enumerate(lines, 1):  # it may still run, under a cell magic
        if text := line.strip():
            kind = tokenize.COMMENT if text.startswith("#") else tokenize.NAME
            tokens.append(tokenize.TokenInfo(kind, text, (row, 1), (row, len(line)), line))
    return tokens

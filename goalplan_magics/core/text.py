"""Measuring, cleaning and shortening text."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

ELLIPSIS = "…"

MASK = "[secret]"
Mask = Callable[[str], str]  # hides the secrets in a text
Span = tuple[int, int]  # where a stretch of text starts and ends

CURSOR_UP = "\x1b[A"
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


def encodable(text: str) -> str:
    """Replace lone surrogates, which odd file names bring and UTF-8 cannot carry."""
    return text.encode("utf-8", "replace").decode("utf-8")


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


def as_last_shown(printed: str) -> str:
    """Return printed text without colours, or the lines that a progress bar wrote over."""
    text = without_colours(_with_cursor_moves(printed) if CURSOR_UP in printed else printed)
    return _OVERWRITTEN.sub("", text).replace("\r", "") if "\r" in text else text


def _with_cursor_moves(printed: str) -> str:
    """Apply each move of the cursor up a line, as nested progress bars make."""
    rows, at = [""], 0
    for part in re.split(r"(\n|\x1b\[A)", printed):
        if part in ("\n", CURSOR_UP):
            at = at + 1 if part == "\n" else max(at - 1, 0)
            if at == len(rows):
                rows.append("")
        else:
            rows[at] += part
    return "\n".join(rows)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Copy a JSON value with each string changed, but not the keys."""
    if isinstance(value, Mapping):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def merged(spans: Iterable[Span], joins: Callable[[int, int], bool] | None = None) -> list[Span]:
    """Sort spans, and join those that overlap or whose gap `joins` accepts."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and (start < result[-1][1] or (joins and joins(result[-1][1], start))):
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def replace_spans(text: str, spans: Iterable[Span], replacement: str) -> str:
    """Replace each span of the text. They must be in order, and not overlap."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return replacement.join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))


def replace_keeping_lines(text: str, spans: Iterable[Span], replacement: str) -> str:
    """Replace as `replace_spans` does, but let every later line keep its number."""
    parts, done = [], 0
    for start, end in spans:
        parts += [text[done:start], replacement, "\n" * text.count("\n", start, end)]
        done = end
    return "".join([*parts, text[done:]])


def byte_size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def clip_bytes(text: str, limit: int) -> str:
    """Fit `text` in `limit` bytes of UTF-8, ending on a whole character and an ellipsis."""
    encoded = text.encode("utf-8", "replace")
    if len(encoded) <= limit:
        return text
    return encoded[: limit - byte_size(ELLIPSIS)].decode("utf-8", "ignore") + ELLIPSIS


def shared_length(one: str, other: str) -> int:
    """Count the characters that two texts open with in common."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: not one.startswith(other[:length]))


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + ELLIPSIS


def head_and_tail(text: str, limit: int) -> str:
    """Cut out a long text's middle, as output opens with a heading and ends with its result."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… the middle is left out …]\n{text[-half:]}"


def paragraphs(*parts: str) -> str:
    """Join the parts that are not empty, with a blank line between."""
    return "\n\n".join(part for part in parts if part)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def unix_lines(text: str) -> list[str]:
    """Split at line ends only. `str.splitlines` also splits inside string literals."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the choice that a mistyped word most likely means."""
    options = list(choices)
    by_start = next((option for option in options if option.startswith(word.lower())), None)
    return by_start or get_close_matches(word.lower(), options, n=1, cutoff=0)[0]

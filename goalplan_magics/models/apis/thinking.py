"""Hiding the thinking at the start of a reply. The history keeps it.

It is in `<think>` tags. Some chat templates write the opening tag themselves, so that the
reply holds only the closing one.
"""

import re

_OPEN, _CLOSE = "<think>", "</think>"
_QUOTED = re.compile(rf"""(?<!``)(["'`]){_CLOSE}\1""")


class ThinkingFilter:
    """Feed it chunks and it returns the visible part of each, wherever they split a tag."""

    def __init__(self, *, opened: bool = False) -> None:
        self._held = ""
        self._thinking = opened
        self._passing = False

    def feed(self, chunk: str) -> str:
        if self._passing:
            return chunk
        self._held = (self._held + chunk).lstrip()
        if not self._thinking and self._held.startswith(_OPEN):
            self._thinking = True
        if self._thinking:
            _, closed, after = self._held.partition(_CLOSE)
            self._thinking, self._held = not closed, "" if closed else self._held[-len(_CLOSE) :]
            return self.feed(after) if closed else ""
        if _OPEN.startswith(self._held):
            return ""
        self._passing = True
        return self._held


def without_thinking(text: str) -> str:
    return ThinkingFilter().feed(text[_end_of_untagged_thinking(text) :]).rstrip()


def starts_with_thinking(text: str) -> bool:
    return _end_of_untagged_thinking(text) > 0


def _end_of_untagged_thinking(text: str) -> int:
    """0 if there is none. A tag in quotes or in code does not count."""
    if _CLOSE not in text or text.lstrip().startswith(_OPEN):
        return 0
    position, in_code = 0, False
    for line in text.splitlines(keepends=True):
        before, tag, _ = _QUOTED.sub(lambda quote: " " * len(quote[0]), line).partition(_CLOSE)
        in_code ^= before.count("```") % 2 == 1
        if _OPEN in before and tag:
            pass  # a pair in mid-reply is an example
        elif line.strip() == _CLOSE or (tag and not in_code):
            return position + len(before) + len(tag)
        position += len(line)
    return 0

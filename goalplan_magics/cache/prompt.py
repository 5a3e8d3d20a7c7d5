"""What a prompt cache sees of a request, and where two requests first differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..core.text import ELLIPSIS, Mask, byte_size, shared_length

PART_START = "\x1e"  # in `Prompt.text`, stands for the chat template's tokens before a part

_SYSTEM_ROLES = ("system", "developer")
_MODEL_ROLES = ("assistant", "reasoning", "function_call")
_CHARS_BEFORE, _CHARS_AFTER = 32, 56
_CHARS_MASKED = 16_000  # on each side of a difference: far more than the longest private key


class Part(NamedTuple):
    """One message or one tool, as text."""

    role: str  # for a tool, its name
    text: str
    size: int  # bytes

    @property
    def by_model(self) -> bool:
        return self.role in _MODEL_ROLES

    @property
    def framed(self) -> str:
        return f"{PART_START}{self.role} {self.text}\n"


class Mark(NamedTuple):
    """A place up to which a request asks to be cached."""

    message: int  # -1 for the end of the tools
    characters: int  # into that message
    block: int  # content blocks up to here, which is how Anthropic measures distance


@dataclass(frozen=True)
class Prompt:
    model: str
    settings: Mapping[str, str]
    tools: tuple[Part, ...]
    messages: tuple[Part, ...]
    tools_first: bool = True  # else they follow the system prompt
    marks: tuple[Mark, ...] = ()
    marks_its_end: bool = False  # with `cache_control` at the top level
    blocks: int = 0

    @cached_property
    def size(self) -> int:
        return sum(part.size for part in self.tools + self.messages)

    @property
    def system(self) -> tuple[Part, ...]:
        """The system and developer messages at its start."""
        others = (n for n, part in enumerate(self.messages) if part.role not in _SYSTEM_ROLES)
        return self.messages[: next(others, None)]

    @property
    def dialogue(self) -> tuple[Part, ...]:
        return self.messages[len(self.system) :]

    @property
    def parts(self) -> tuple[Part, ...]:
        """In the order in which the model reads them."""
        if self.tools_first:
            return self.tools + self.messages
        return self.system + self.tools + self.dialogue

    @cached_property
    def text(self) -> str:
        return "".join(part.framed for part in self.parts)

    def start_of(self, message: int) -> int:
        """Where in `text` a message begins."""
        tools = self.tools if self.tools_first or message >= len(self.system) else ()
        return sum(len(part.framed) for part in tools + self.messages[:message])


@dataclass(frozen=True)
class Difference:
    """The first bytes that differ, after a few that do not."""

    where: str
    byte: int  # within that part
    shared: str
    was: str
    now: str

    def __str__(self) -> str:
        was, now = self.shared + self.was, self.shared + self.now
        return f"{self.where}, byte {self.byte:,}: {was!r} became {now!r}"


def extends(before: Prompt, after: Prompt) -> bool:
    return before.tools == after.tools and after.messages[: len(before.messages)] == before.messages


def shared_parts(before: tuple[Part, ...], after: tuple[Part, ...]) -> int:
    if after[: len(before)] == before:  # the usual case, and far quicker
        return len(before)
    unequal = (n for n, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    return next(unequal, min(len(before), len(after)))


def shared_bytes(before: Prompt, after: Prompt) -> int:
    old, new = before.parts, after.parts
    count = shared_parts(old, new)
    size = after.size - sum(part.size for part in new[count:])
    if count < min(len(old), len(new)):
        size += byte_size(old[count].text[: shared_length(old[count].text, new[count].text)])
    return size


def difference(where: str, was: str, now: str, mask: Mask) -> Difference:
    at = shared_length(was, now)
    byte, start = byte_size(was[:at]), max(at - _CHARS_MASKED, 0)
    # Mask before clipping, or half a key would show.
    was, now = (mask(text[start : at + _CHARS_MASKED]) for text in (was, now))
    at = shared_length(was, now)
    if was == now:
        return Difference(where, byte, "", "[a secret]", "[another secret]")
    shared = ELLIPSIS * (at > _CHARS_BEFORE) + was[max(at - _CHARS_BEFORE, 0) : at]
    return Difference(where, byte, shared, _opening(was[at:]), _opening(now[at:]))


def _opening(text: str) -> str:
    return text[:_CHARS_AFTER] + ELLIPSIS * (len(text) > _CHARS_AFTER)

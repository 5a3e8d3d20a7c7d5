"""A request as the model got it, message by message, for `%goalplan context`."""

from collections.abc import Sequence

from ...cache.prompt import Attachment, Body, Part, attachments, labelled, messages_of, read_prompt
from ...cache.rules import CacheRules
from ...core.text import Mask, counted, map_strings, one_line
from ..blocks import (
    Alt,
    Block,
    box,
    fold,
    indented,
    joined,
    muted,
    note,
    picture,
    preformatted,
    spaced,
    titled,
)

_OPEN_AT_THE_END = 6
_DRAWN = ("image/png", "image/jpeg", "image/gif", "image/webp")


def context_view(heading: str, body: Body, rules: CacheRules, footnote: str, mask: Mask) -> Block:
    """Show a request's messages and tools. Earlier ones are folded, and none is clipped."""
    attached = [list(attachments(message)) for message in messages_of(body)]
    prompt = read_prompt(map_strings(labelled(body), mask), rules)
    first_open = len(prompt.messages) - _OPEN_AT_THE_END
    parts = [
        _part(f"{number}. {message.role}", message, files, opened=number > first_open)
        for number, (message, files) in enumerate(zip(prompt.messages, attached, strict=True), 1)
    ]
    at = 0 if prompt.tools_first else len(prompt.system)
    parts[at:at] = [_part(f"tool {tool.role}", tool, (), opened=False) for tool in prompt.tools]
    messages = counted(len(prompt.messages), "message")
    size = f"{messages}, {_size(prompt.size, sum(map(len, attached)))}"
    return joined(titled(heading, muted(size)), *parts, note(footnote))


def _part(title: str, part: Part, files: Sequence[Attachment], *, opened: bool) -> Block:
    size = _size(part.size, len(files))
    aside = size if opened else f"{size} · {one_line(part.text[:400], 70)}"
    pictures = (
        box("", picture(file.media_type, file.data, file.label))
        for file in files
        if file.media_type in _DRAWN and file.is_base64
    )
    summary = spaced(title, Alt(muted(aside), f"({size})"))
    return fold(summary, indented("  | ", preformatted(part.text)), *pictures, opened=opened)


def _size(text_bytes: int, images: int) -> str:
    size = counted(text_bytes, "byte")
    return f"{size} and {counted(images, 'image')}" if images else size

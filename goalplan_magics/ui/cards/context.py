"""A request as the model got it, message by message."""

from collections.abc import Sequence
from textwrap import indent

from ...cache.prompt import Attachment, Body, Part, attachments, labelled, messages_of, read_prompt
from ...cache.rules import CacheRules
from ...core.text import Mask, counted, map_strings, one_line
from ..blocks import Block, details, lines, muted, note
from ..markup import escape

_OPEN_AT_THE_END = 6
_DRAWN = ("image/png", "image/jpeg", "image/gif", "image/webp")


def context_view(heading: str, body: Body, rules: CacheRules, footnote: str, mask: Mask) -> Block:
    """Nothing is clipped. Earlier messages are only folded."""
    attached = [list(attachments(message)) for message in messages_of(body)]
    prompt = read_prompt(map_strings(labelled(body), mask), rules)
    first_open = len(prompt.messages) - _OPEN_AT_THE_END
    parts = [
        _part(f"{number}. {message.role}", message, files, opened=number > first_open)
        for number, (message, files) in enumerate(zip(prompt.messages, attached, strict=True), 1)
    ]
    at = 0 if prompt.tools_first else len(prompt.system)
    parts[at:at] = [_part(f"tool {tool.role}", tool, (), opened=False) for tool in prompt.tools]
    size = (
        f"{counted(len(prompt.messages), 'message')}, {_size(prompt.size, sum(map(len, attached)))}"
    )
    return Block(
        f"<div><strong>{escape(heading)}</strong> {muted(size)}</div>"
        + "".join(part.html for part in parts)
        + note(footnote).html,
        lines(f"{heading}: {size}", *(part.text for part in parts), footnote),
    )


def _part(title: str, part: Part, files: Sequence[Attachment], *, opened: bool) -> Block:
    size = _size(part.size, len(files))
    aside = size if opened else f"{size} · {one_line(part.text[:400], 70)}"
    body = f"<pre>\n{escape(part.text)}</pre>" + "".join(map(_picture, files))
    return Block(
        details(f"{escape(title)} {muted(aside)}", body, opened=opened),
        f"{title} ({size})\n{indent(part.text, '  | ', lambda line: True)}",
    )


def _size(text_bytes: int, images: int) -> str:
    return counted(text_bytes, "byte") + f" and {counted(images, 'image')}" * bool(images)


def _picture(file: Attachment) -> str:
    if file.media_type not in _DRAWN or not file.is_base64:
        return ""
    source = f"data:{file.media_type};base64,{file.data}"
    return f'<div><img src="{source}" alt="{escape(file.label)}" style="max-width:100%"></div>'

"""Read a request's body as a prompt cache sees it, and find where two prompts first differ."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..core.text import ELLIPSIS, Mask, byte_size, shared_length
from .rules import CacheRules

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
    """A request's tools, messages and cache marks, as text, in the same form for every API."""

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

    @cached_property
    def system(self) -> tuple[Part, ...]:
        """The system and developer messages at its start."""
        others = (n for n, part in enumerate(self.messages) if part.role not in _SYSTEM_ROLES)
        return self.messages[: next(others, None)]

    @property
    def dialogue(self) -> tuple[Part, ...]:
        return self.messages[len(self.system) :]

    @property
    def parts(self) -> tuple[Part, ...]:
        """The tools and messages, in the order in which the model reads them."""
        if self.tools_first:
            return self.tools + self.messages
        return self.system + self.tools + self.dialogue

    @cached_property
    def text(self) -> str:
        return "".join(part.framed for part in self.parts)

    def start_of(self, message: int) -> int:
        """Return where in `text` a message begins."""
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
    """Tell whether `after` only appends to `before`."""
    return before.tools == after.tools and after.messages[: len(before.messages)] == before.messages


def shared_parts(before: tuple[Part, ...], after: tuple[Part, ...]) -> int:
    """Count the equal parts at the start of both."""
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
    """Describe the first difference of two texts, with secrets masked."""
    at = shared_length(was, now)
    byte, start = byte_size(was[:at]), max(at - _CHARS_MASKED, 0)
    # Mask before clipping, or half a key would show.
    was, now = (mask(text[start : at + _CHARS_MASKED]) for text in (was, now))
    at = shared_length(was, now)
    if was == now:
        return Difference(where, byte, "", "[a secret]", "[another secret]")
    shared = ELLIPSIS + was[at - _CHARS_BEFORE : at] if at > _CHARS_BEFORE else was[:at]
    return Difference(where, byte, shared, _opening(was[at:]), _opening(now[at:]))


def _opening(text: str) -> str:
    return text[:_CHARS_AFTER] + ELLIPSIS if len(text) > _CHARS_AFTER else text


Body = Mapping[str, Any]

# These say where to cache. They move from request to request, and the model never reads them.
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
_IMAGES = ("image", "image_url", "input_image")
_UNREAD = ("role", "content", "type", "id", "status", *_CACHE_MARKS)


def read_prompt(
    body: Body, rules: CacheRules, earlier: tuple[Body, Prompt] | None = None
) -> Prompt:
    """Read the JSON body of a Chat Completions, Responses or Messages request.

    If it extends an `earlier` one, only its new messages are parsed.
    """
    items, tools = messages_of(body), body.get("tools") or ()
    parts: list[Part] = []
    marks = [Mark(-1, 0, 0)] if any(map(_is_marked, tools)) else []
    blocks = 0
    if earlier and items[: len(earlier[1].messages)] == messages_of(earlier[0]):
        parts, blocks = list(earlier[1].messages), earlier[1].blocks
        marks += [mark for mark in earlier[1].marks if mark.message >= 0]
    for item in items[len(parts) :]:
        content = item.get("content") or ""
        text = ""
        for block in content if isinstance(content, list) else [content]:
            text, blocks = text + _block(block), blocks + 1
            if _is_marked(block):
                marks.append(Mark(len(parts), len(text), blocks))
        if others := {name: value for name, value in item.items() if value and name not in _UNREAD}:
            rest = _json(labelled(_unmarked(others)), sort_keys=True)
            text = f"{text}\n{rest}" if text else rest
        if _is_marked({name: value for name, value in item.items() if name != "content"}):
            marks.append(Mark(len(parts), len(text), blocks))
        parts.append(Part(str(item.get("role") or item.get("type", "")), text, _size(text)))
    return Prompt(
        str(body.get("model", "")),
        {name: _json(body[name]) for name in rules.settings if body.get(name) is not None},
        tuple(map(_tool, tools)),
        tuple(parts),
        rules.tools_first,
        tuple(marks),
        bool(body.get("cache_control")),
        blocks,
    )


def messages_of(body: Body) -> list[Body]:
    """Return a body's messages, with the system prompt first wherever the API puts it."""
    items = body.get("messages") or body.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    system = body.get("instructions") or body.get("system")
    return [{"role": "system", "content": system}, *items] if system else list(items)


def _tool(tool: Body) -> Part:
    # Keys stay in their order: a schema is written into the prompt as it comes.
    text = _json({name: value for name, value in tool.items() if name not in _CACHE_MARKS})
    name = (tool.get("function") or tool).get("name") or tool.get("type", "")
    return Part(str(name), text, byte_size(text))


def _block(block: Any) -> str:
    if not isinstance(block, Mapping):
        return str(block)
    if "text" in block:
        return str(block["text"])
    fields = labelled(_unmarked(block))
    if fields.get("type") in _IMAGES and (label := LABEL.search(_json(fields))):
        detail = re.search(r'"detail": "(\w+)"', _json(fields))  # it changes the image's tokens
        return f"\n{label[0]}{f' detail: {detail[1]}' if detail else ''}\n"
    if fields.get("type") == "tool_result":
        result = fields.pop("content", "")
        return f"{_json(fields, sort_keys=True)}\n{result}\n"
    # A call's arguments are written into the prompt in the order in which they come.
    return _json(dict(sorted(fields.items())), sort_keys=fields.get("type") != "tool_use") + "\n"


def _is_marked(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    inner = value.get("content") or value.get("output")
    return any(value.get(name) for name in _CACHE_MARKS) or (
        isinstance(inner, list) and any(map(_is_marked, inner))
    )


def _unmarked(value: Any) -> Any:
    """Remove cache marks, and read a list of blocks as the string that it equals."""
    if not isinstance(value, Mapping):
        return value
    fields = {name: item for name, item in value.items() if name not in _CACHE_MARKS}
    for name in ("content", "output"):
        if isinstance(fields.get(name), list):
            fields[name] = "".join(map(_block, fields[name]))
    return fields


def _size(text: str) -> int:
    return byte_size(LABEL.sub("", text) if " bytes, #" in text else text)


def _json(value: Any, *, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=sort_keys)


LABEL = re.compile(r"\[[\w.+/-]+, [\d,]+ bytes, #[0-9a-f]{12}\]")

_DATA_URL = re.compile(r"data:([\w.+/-]{1,100})(?:;[\w=.-]{1,60}){0,3};base64,")
_SHORTEST_BARE = 200  # characters, for a field that does not say that it holds base64
_BASE64 = re.compile(r"[A-Za-z0-9+/=\r\n]*")
# Where the APIs put base64 that is not in a data URL.
_BARE_FIELDS = ("data", "file_data", "result")
_TEXT_FIELDS = ("text", "content", "output")


class Attachment(NamedTuple):
    """An image or a file in a request's body."""

    media_type: str
    data: str  # base64

    @property
    def label(self) -> str:
        """A short stand-in for the data. Equal labels mean equal bytes."""
        digest = hashlib.sha256(self.data.encode("utf-8", "replace")).hexdigest()[:12]
        size = len(self.data.rstrip("=")) * 3 // 4
        return f"[{self.media_type}, {size:,} bytes, #{digest}]"

    @property
    def is_base64(self) -> bool:
        return bool(_BASE64.fullmatch(self.data))


def labelled(value: Any) -> Any:
    """Copy a JSON value, with each attachment's label in place of its base64."""
    if isinstance(value, Mapping):
        return {
            name: found.label if (found := _attachment(value, name)) else labelled(item)
            for name, item in value.items()
        }
    return [labelled(item) for item in value] if isinstance(value, list | tuple) else value


def attachments(value: Any) -> Iterator[Attachment]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            if found := _attachment(value, name):
                yield found
            else:
                yield from attachments(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from attachments(item)


def _attachment(fields: Mapping[str, Any], name: str) -> Attachment | None:
    value = fields[name]
    if not isinstance(value, str) or name in _TEXT_FIELDS or LABEL.fullmatch(value):
        return None
    if url := _DATA_URL.match(value):
        return Attachment(url[1], value[url.end() :])
    if name in _BARE_FIELDS:
        found = Attachment(str(fields.get("media_type") or "file"), value)
        if fields.get("type") == "base64" or (len(value) >= _SHORTEST_BARE and found.is_base64):
            return found
    return None

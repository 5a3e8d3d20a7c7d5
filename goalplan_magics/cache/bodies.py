"""From the JSON body of a Chat Completions, Responses or Messages request to its prompt."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ..core.text import byte_size
from .attachments import LABEL, labelled
from .prompt import Mark, Part, Prompt
from .rules import CacheRules

Body = Mapping[str, Any]

# These say where to cache. They move from request to request, and the model never reads them.
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
_IMAGES = ("image", "image_url", "input_image")
_UNREAD = ("role", "content", "type", "id", "status", *_CACHE_MARKS)


def read_prompt(
    body: Body, rules: CacheRules, earlier: tuple[Body, Prompt] | None = None
) -> Prompt:
    """If the body extends an `earlier` one, only its new messages are parsed."""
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
            text += "\n" * bool(text) + _json(labelled(_unmarked(others)), sort_keys=True)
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
    """With the system prompt first, wherever the API puts it."""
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
    """Without cache marks. A result reads the same as a string or as a list of one block."""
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

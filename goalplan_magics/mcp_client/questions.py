"""Putting a server's question to the user."""

import json
from contextlib import suppress
from typing import Any

from mcp.types import ElicitResult

from ..core.text import one_line
from ..kernel.frontend.user_input import keyboard

_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


def answer_from_user(server: str, question: Any) -> ElicitResult:
    """Where nobody can answer, the server is told that the question was cancelled."""
    words = f"{question.message} {getattr(question, 'url', '')}"
    opening = f"MCP server {server} asks: {one_line(words, 1000)}\n"
    schema = getattr(question, "requested_schema", {})
    if not (fields := schema.get("properties")):
        typed = keyboard.ask(f"{opening}[y]es, [n]o: ")
        is_yes = _YES_OR_NO.get((typed or "").lower())
        return ElicitResult(action="cancel" if typed is None else "accept" if is_yes else "decline")
    content = {}
    for name, field in fields.items():
        is_required = name in schema.get("required", ())
        kind = "/".join(map(str, field.get("enum", ()))) or field.get("type", "string")
        prompt = f"{opening}{one_line(f'{name} ({kind})', 200)}, or nothing to "
        value = None
        while value is None:
            if not (typed := keyboard.ask(prompt + ("decline: " if is_required else "skip: "))):
                break
            value = _read(typed, field)
        if value is not None:
            content[name] = value
        elif typed is None or is_required:
            return ElicitResult(action="cancel" if typed is None else "decline")
    return ElicitResult(action="accept", content=content)


def _read(typed: str, field: dict[str, Any]) -> Any:
    """None if it does not fit the field."""
    kind = field.get("type")
    if kind == "boolean":
        return _YES_OR_NO.get(typed.lower())
    if kind == "array":
        return [item.strip() for item in typed.split(",")]
    if kind in ("integer", "number"):
        with suppress(ValueError):
            number = json.loads(typed)
            return (
                number if type(number) is int or (type(number), kind) == (float, "number") else None
            )
        return None
    return typed if typed in field.get("enum", [typed]) else None

"""A tool as a Python function, and its result as a Python value."""

import base64
import json
import keyword
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from inspect import Parameter, Signature
from typing import Any

from ..core.text import paragraphs

_TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


def python_names(names: Iterable[str]) -> dict[str, str]:
    """Map a valid Python name to each of these names. One that is valid already is kept."""
    found: dict[str, str] = {}
    for name in sorted(names, key=lambda name: not name.isidentifier()):
        ours = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") or "tool"
        if ours[0].isdigit():
            ours = f"n{ours}"
        while keyword.iskeyword(ours) or ours in found:
            ours += "_"
        found[ours] = name
    return found


def as_function(name: str, tool: Any, call: Callable[[str, dict[str, Any]], Any]) -> Any:
    """Make a function with the tool's signature and description, which calls `call`."""
    fields, required = (
        tool.input_schema.get("properties") or {},
        tool.input_schema.get("required", ()),
    )
    fields = {key: field if isinstance(field, dict) else {} for key, field in fields.items()}
    names = python_names(fields)
    parameters = [
        Parameter(
            ours,
            Parameter.POSITIONAL_OR_KEYWORD if theirs in required else Parameter.KEYWORD_ONLY,
            default=Parameter.empty if theirs in required else fields[theirs].get("default"),
            annotation=_TYPES.get(str(fields[theirs].get("type")), Parameter.empty),
        )
        for ours, theirs in sorted(names.items(), key=lambda pair: pair[1] not in required)
    ]
    if tool.input_schema.get("additionalProperties"):
        parameters.append(Parameter("_more", Parameter.VAR_KEYWORD))
    signature = Signature(parameters)

    def function(*positional: Any, **named: Any) -> Any:
        try:
            given = signature.bind(*positional, **named).arguments
        except TypeError as error:
            raise TypeError(f"{name}{signature}: {error}") from None
        more = given.pop("_more", {})
        return call(tool.name, {names[ours]: value for ours, value in given.items()} | more)

    listed = (f"{ours}: {_described(fields[theirs])}" for ours, theirs in names.items())
    function.__doc__ = paragraphs((tool.description or "").strip(), "\n".join(listed))
    function.__name__ = function.__qualname__ = name
    vars(function)["__signature__"] = signature
    return function


def _described(field: dict[str, Any]) -> str:
    rest = {key: part for key, part in field.items() if key not in ("title", "description")}
    kind = str(rest["type"]) if rest.keys() == {"type"} else json.dumps(rest)
    return f"{kind}. {field.get('description', '')}".strip()


def text_of(result: Any) -> str:
    return "\n".join(block.text for block in result.content if block.type == "text")


def value_of(result: Any) -> Any:
    """Return a tool's result as a Python value.

    A server wraps what is not an object in `{"result": ...}`, or sends JSON as text.
    """
    if (value := result.structured_content) is not None:
        return value["result"] if isinstance(value, dict) and value.keys() == {"result"} else value
    values = list(map(_block_value, result.content))
    return values if values[1:] else next(iter(values), None)


def _block_value(block: Any) -> Any:
    inner = getattr(block, "resource", block)
    if data := getattr(inner, "data", None) or getattr(inner, "blob", None):
        return base64.b64decode(data)
    text = getattr(inner, "text", None)
    if text is None:
        return str(inner.uri)
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return text

"""Finding tool calls that a server failed to parse, and passed on as the reply's text."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..core.fences import find_fences
from ..core.messages import ToolCall
from ..core.model import Tool
from ..core.text import replace_spans
from .tools import RUN_PYTHON

_TAGGED = re.compile(r"(?ms)^[ \t]*<(tool_call|function_call|tools)>(.*?)(?:</\1>|\Z)")
# As Qwen's models write a call.
_FUNCTION = re.compile(r"(?s)<function=(\w+)>(.*?)</function>")
_BARE_FUNCTION = re.compile(r"(?ms)^[ \t]*()(<function=\w+>.*?</function>)")
_PARAMETER = re.compile(r"(?s)<parameter=(\w+)>\n?(.*?)\n?</parameter>")
_JSON_OPENING = re.compile(r"(?m)^(?:```\w*\s*)?[ \t]*(?=[\[{])")
_BETWEEN_VALUES = re.compile(r"(?:\s|```(?:json)?)*")
_MOST_OPENINGS = 50


def split_written_calls(text: str, tools: Sequence[Tool]) -> tuple[str, list[ToolCall]]:
    """Split a reply's text into its words and the calls written in it.

    What stands in a call's tags, outside a code block, is a call, even a broken one. Bare JSON is
    one only if it names a tool of ours and ends the reply: after a call, a model waits.
    """
    quoted = {line for fence in find_fences(text) for line in fence.lines}
    for tags in (_TAGGED, _BARE_FUNCTION):
        tagged = [m for m in tags.finditer(text) if text.count("\n", 0, m.start()) not in quoted]
        if tagged:
            calls = [call for found in tagged for call in _calls_in_tags(found[2])]
            return replace_spans(text, (found.span() for found in tagged), "").strip(), calls
    ours = {tool.name for tool in tools}
    for opening in islice(_JSON_OPENING.finditer(text), _MOST_OPENINGS):
        calls = _calls_in_json(text[opening.end() :])
        if calls and all(call.name in ours for call in calls):
            return text[: opening.start()].strip(), calls
    return text, []


def _calls_in_tags(inside: str) -> list[ToolCall]:
    if functions := _FUNCTION.findall(inside):
        return [
            ToolCall("", name, json.dumps(dict(_PARAMETER.findall(parameters))))
            for name, parameters in functions
        ]
    broken = ToolCall("", RUN_PYTHON.name, "{}", malformed=inside.strip())
    return _calls_in_json(inside.strip()) or [broken]


def _calls_in_json(text: str) -> list[ToolCall]:
    """Empty unless all of `text` is JSON values."""
    decoder = json.JSONDecoder(strict=False)  # models leave line breaks in strings
    calls, position = list[ToolCall](), 0
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            return []
        calls += _as_calls(value)
        if between := _BETWEEN_VALUES.match(text, position):
            position = between.end()
    return calls


def _as_calls(value: Any) -> Iterator[ToolCall]:
    for item in value if isinstance(value, list) else [value]:
        match item:
            case {"function": dict() as inner}:
                yield from _as_calls(inner)
            case {"name": str(name), "arguments": dict() as given} | {
                "name": str(name),
                "parameters": dict() as given,
            }:
                yield ToolCall("", name, json.dumps(given))

"""Journal lines, to and from events. docs/journal.md is the specification.

The field names of these events are the stored format: tests/fixtures/journal-format-1.jsonl
fails when one changes.
"""

import json
import types
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ..core import events
from ..core.text import Mask

FORMAT = 2  # format 1 with more fields, each of which has a default

EVENT_TYPES: dict[str, type[events.Event]] = {
    "prefix": events.PrefixStarted,
    "queued": events.Queued,
    "appended": events.Appended,
    "plan": events.PlanChanged,
    "goal": events.GoalChanged,
    "verdict": events.Judged,
    "continuation": events.Continued,
    "reset": events.Reset,
}
_NAMES = {kind: name for name, kind in EVENT_TYPES.items()}


def is_stored(event: events.Event) -> bool:
    return type(event) in _NAMES


def to_line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def encode(event: events.Event, mask: Mask) -> bytes:
    # What was sent was masked then, and must come back byte for byte.
    was_sent = isinstance(event, events.Appended | events.PrefixStarted)
    plain = _plain(event, str if was_sent else mask)
    return to_line({"type": _NAMES[type(event)], **plain})


def decode(line: bytes) -> events.Event:
    """Raises `ValueError` for anything that `encode` would not have written."""
    record = json.loads(line)
    if not isinstance(record, dict) or str(record.get("type")) not in EVENT_TYPES:
        raise ValueError("not a known kind of record")
    event: events.Event = _typed(EVENT_TYPES[record.pop("type")], record)
    return event


def _plain(value: Any, mask: Mask) -> Any:
    if isinstance(value, str):
        return mask(value)
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name), mask) for field in fields(value)}
    if isinstance(value, Mapping):
        return {mask(str(key)): _plain(item, mask) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item, mask) for item in value]
    return value


_hints = cache(get_type_hints)


def _typed(kind: Any, value: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any or (origin is Literal and value in parts):
        return value
    if origin in (Union, types.UnionType):  # always `X | None`
        return None if value is None else _typed(parts[0], value)
    if origin in (tuple, Sequence) and isinstance(value, list):
        return tuple(_typed(parts[0], item) for item in value)
    if origin is Mapping and isinstance(value, dict):
        return {parts[0](key): _typed(parts[1], item) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        try:
            return kind(**{name: _typed(_hints(kind)[name], item) for name, item in value.items()})
        except (KeyError, TypeError) as error:
            raise ValueError(f"a field is unknown or missing: {error}") from None
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise ValueError("a field has the wrong type")

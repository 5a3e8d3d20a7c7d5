"""Journal lines, to and from events. docs/journal.md is the specification.

The field names of these events are the stored format. A stored field that no event has is skipped,
so only the tests on tests/fixtures/journal-format-*.jsonl notice when one is renamed.
"""

import json
import types
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ..core import events
from ..core.model import Image
from ..core.text import Mask
from .upgrade import PiecesDropped

FORMAT = 5  # a new field has a default. A new type of line or literal value needs a new format

EVENT_TYPES: dict[str, type[events.Event]] = {
    "prefix": events.PrefixStarted,
    "queued": events.Queued,
    "appended": events.Appended,
    "plan": events.PlanChanged,
    "planner_asked": events.PlannerAsked,
    "goal": events.GoalChanged,
    "verdict": events.Judged,
    "continuation": events.Continued,
    "attempt": events.AttemptBegan,
    "branch": events.Branched,
    "local_looks": events.LookedLocally,
    "cell": events.CellKept,
    "piece": events.PieceRan,
    "pieces_dropped": PiecesDropped,
    "reset": events.Reset,
}
_NAMES = {kind: name for name, kind in EVENT_TYPES.items()}


def is_stored(event: events.Event) -> bool:
    return type(event) in _NAMES


def to_line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


Json = dict[str, Any]


class Lines:
    """Encodes or decodes one file's lines, in order.

    A plan, goal or cell that changes a little is stored as that change, so a line may build on the
    last of its type.
    """

    def __init__(self) -> None:
        self._last: dict[str, Json] = {}

    def encode(self, event: events.Event, mask: Mask) -> bytes:
        # What was sent was redacted then, and must come back byte for byte.
        was_sent = isinstance(event, events.Appended | events.PrefixStarted)
        if isinstance(event, events.PrefixStarted):  # its summary has yet to be sent
            event = replace(event, carried=mask(event.carried))
        plain = {"type": _NAMES[type(event)], **_plain(event, str if was_sent else mask)}
        if record := plain.get("record"):
            before, self._last[plain["type"]] = self._last.get(plain["type"]), record
            if before and (changes := _changes_between(before, record)) is not None:
                del plain["record"]
                plain["record_changes"] = changes
        return to_line(plain)

    def decode(self, line: bytes) -> events.Event:
        """Read a line. Raises `ValueError` or `LookupError` for what no release has written."""
        plain = json.loads(line)
        if not isinstance(plain, dict) or (kind := str(plain.pop("type", ""))) not in EVENT_TYPES:
            raise ValueError("not a known kind of record")
        if isinstance(plain.get("record_changes"), dict):
            plain["record"] = _with_changes(self._last[kind], plain.pop("record_changes"))
        event: events.Event = _typed(EVENT_TYPES[kind], plain)
        if plain.get("record"):
            self._last[kind] = plain["record"]
        return event


def _plain(value: Any, mask: Mask) -> Any:
    """Turn a value into JSON's types, with the secrets in its strings masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, Image):
        return vars(value)  # base64 may look like a key
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name), mask) for field in fields(value)}
    if isinstance(value, Mapping):
        return {mask(str(key)): _plain(item, mask) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item, mask) for item in value]
    return value


_hints = cache(get_type_hints)


def _typed(kind: Any, value: Any) -> Any:
    """Turn a JSON value into the type `kind`. Raises `ValueError` if it does not fit."""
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
        hints = _hints(kind)
        known = {name: _typed(hints[name], item) for name, item in value.items() if name in hints}
        try:
            return kind(**known)
        except TypeError as error:
            raise ValueError(f"a field is missing: {error}") from None
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise ValueError("a field has the wrong type")


def _changes_between(before: Json, after: Json) -> Json | None:
    """Return what `_with_changes` needs to turn one into the other. None if a key has gone."""
    if not before.keys() <= after.keys():
        return None
    changes: Json = {}
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            if (inner := _changes_between(before[key], value)) is None:
                return None
            if inner:
                changes[key] = inner
        elif key not in before or before[key] != value:
            changes[key] = value
    return changes


def _with_changes(before: Json, changes: Json) -> Json:
    after = dict(before)
    for key, value in changes.items():
        is_inner = isinstance(value, dict) and isinstance(before.get(key), dict)
        after[key] = _with_changes(before[key], value) if is_inner else value
    return after

"""A plan or goal that changes a little is stored as that change, and not whole again."""

from typing import Any

Json = dict[str, Any]


def changes_between(before: Json, after: Json) -> Json | None:
    """What `with_changes` needs to turn one into the other. None if a key has gone."""
    if not before.keys() <= after.keys():
        return None
    changes: Json = {}
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            if (inner := changes_between(before[key], value)) is None:
                return None
            changes |= {key: inner} if inner else {}
        elif key not in before or before[key] != value:
            changes[key] = value
    return changes


def with_changes(before: Json, changes: Json) -> Json:
    after = dict(before)
    for key, value in changes.items():
        is_inner = isinstance(value, dict) and isinstance(before.get(key), dict)
        after[key] = with_changes(before[key], value) if is_inner else value
    return after

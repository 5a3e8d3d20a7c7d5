"""Holds JSON to an SDK's own types. Pydantic would let unknown keys and lazy lists pass."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict


def mismatches(value, kind, where="$"):
    """Where `value` is not a `kind`, which may nest TypedDicts and pydantic models."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Annotated, Required):
        return mismatches(value, inner[0], where)
    if origin in (Union, UnionType):
        return min((mismatches(value, one, where) for one in inner), key=len)
    if origin is Literal:
        return [] if value in inner else [f"{where} is {value!r}"]
    if origin in (list, Iterable, Sequence) and isinstance(value, list):
        return [
            m for n, item in enumerate(value) for m in mismatches(item, inner[0], f"{where}[{n}]")
        ]
    if origin in (dict, Mapping) and isinstance(value, dict):
        return [m for n, item in value.items() for m in mismatches(item, inner[1], f"{where}.{n}")]
    if isinstance(value, dict) and (fields := _fields(kind)):
        found = [f"{where}.{name} is unknown" for name in value if name not in fields]
        for name, (field, is_required) in fields.items():
            if name in value:
                found += mismatches(value[name], field, f"{where}.{name}")
            elif is_required:
                found.append(f"{where}.{name} is missing")
        return found
    return [] if kind in (Any, object, type(value)) else [f"{where} is {value!r:.40}"]


@cache
def _fields(kind):
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        return {name: (hint, get_origin(hint) is Required) for name, hint in hints.items()}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        kind.model_rebuild()
        return {name: (f.annotation, f.is_required()) for name, f in kind.model_fields.items()}
    return None

"""A call's arguments as JSON, from the values that a notebook holds."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python


def as_json(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Raises `TypeError` for an argument that JSON cannot hold."""
    converted = {}
    for name, value in arguments.items():
        try:
            converted[name] = to_jsonable_python(_plain(value))
        except (PydanticSerializationError, TypeError, ValueError, RecursionError):
            raise TypeError(
                f"{tool}: JSON cannot hold the {type(value).__name__} in {name}. "
                "Pass numbers, text, lists and dicts."
            ) from None
    return converted


def _plain(value: Any) -> Any:
    """Python's own types in place of those of NumPy, pandas, polars and Arrow."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_plain, value))
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if kind.__module__ == "numpy" and str(getattr(value, "dtype", "")).endswith("[ns]"):
        # `tolist` turns a time in nanoseconds into a bare number.
        value = value.astype(str(value.dtype).replace("[ns]", "[us]"))
    for method in ("tolist", "to_list", "as_py"):
        if hasattr(kind, method):
            plain = getattr(value, method)()
            return float(plain) if type(plain) is kind else _plain(plain)  # a long double stays one
    return value

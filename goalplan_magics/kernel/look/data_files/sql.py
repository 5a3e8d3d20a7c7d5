"""Writing names and values into DuckDB's SQL. A bound parameter would make it import pandas."""

from collections.abc import Mapping

from ....tables.sql import quoted


def identifier(name: str) -> str:
    return quoted(name, '"')


def literal(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, bool | int):
        return str(value).lower()
    return quoted(str(value), "'")


def reader_call(function: str, variable: str, arguments: Mapping[str, object]) -> str:
    """Call one of DuckDB's readers on the paths that a DuckDB variable holds."""
    named = (f"{name}={literal(value)}" for name, value in arguments.items())
    return f"{function}({', '.join([f'getvariable({literal(variable)})', *named])})"

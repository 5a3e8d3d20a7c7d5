"""Finding the connection or the file that a look names. No database is touched."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ....core.look import LookError
from ....core.text import one_line
from ....introspection.connections import is_connection
from ...run.stamps import Sampler
from ..files import allowed_path
from ..places import Step, follow, read_place


class Named(NamedTuple):
    value: Any
    variable: str  # that the name starts with
    name: str  # of the value
    steps: list[Step]  # those that come after the value, as in `con.orders`


def reached_by(
    name: str, variables: Mapping[str, object], is_it: Callable[[object], bool] = is_connection
) -> Named | None:
    """Follow a name as far as its first connection, or other such value."""
    with suppress(LookError, KeyError):
        root, steps = read_place(name)
        value, so_far = variables[root], root
        while steps and not is_it(value):
            value = follow(value, [step := steps.pop(0)])
            so_far += f".{step.key}" if step.is_attribute else f"[{step.key!r}]"
        if is_it(value):
            return Named(value, root, so_far, steps)
    return None


def source_needs(source: str, variables: Mapping[str, object]) -> str:
    """Name the share word. That a key or a file is missing is told only after a yes."""
    if connection_named(source, variables):
        return "databases"
    if not os.path.lexists(source):
        if source.isidentifier() or "://" in source:
            raise _unknown(source, variables)
        with suppress(LookError):
            if read_place(source)[0] in variables:
                return "databases"
    allowed_path(source)
    return "files"


def find_source(source: str, variables: Mapping[str, object]) -> Named | Path:
    if named := connection_named(source, variables):
        return named
    if not (path := allowed_path(source)).is_file():
        raise _unknown(source, variables)
    if not is_database_file(path):
        raise LookError(
            f"{source} is not a SQLite, DuckDB or Excel file, or it is damaged or encrypted. "
            f"For CSV, Parquet and JSON, leave source empty and write from '{source}'."
        )
    return path


def is_database_file(path: Path) -> bool:
    return path.is_file() and Sampler().database_of(str(path)) == str(path)


def connection_named(source: str, variables: Mapping[str, object]) -> Named | None:
    named = reached_by(source, variables)
    return named if named and not named.steps else None


def _unknown(source: str, variables: Mapping[str, object]) -> LookError:
    names = ", ".join(name for name, value in variables.items() if is_connection(value))
    return LookError(
        f"{'an address' if '://' in source else source} is no connection and no file. "
        f"The connections are: {one_line(names, 600) or 'none'}. Those of sqlite3, DuckDB, "
        "SQLAlchemy and psycopg can be read. For the kernel's tables, leave source empty."
    )

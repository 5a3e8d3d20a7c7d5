"""Describing a variable in a few words: its type, its shape and its labels, but never its values.

None of the user's code runs here. `isinstance` reads `__class__`, and `len` or `.shape` may be
overridden or start a computation, so those are used only on types that we know.
"""

import re
import sys
import threading
import types
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from itertools import groupby, islice
from types import FrameType
from typing import Any

from ...core.text import counted, one_line
from ...introspection.objects import is_exactly, own_attribute, package_of
from ...tables import PACKAGES, adapter_of, lazy_adapter_of
from ...tables.adapter import Adapter
from .databases.duck import tables_in
from .databases.sqlite import Sqlite

Tables = dict[str, list[tuple[object, object]]]  # each column's name and type

_LAZY_SECONDS = 0.2  # a local file's header takes a millisecond, and a remote one's may never come
IsShown = Callable[[str], bool]  # asked with the text of each label

WITHHELD = "withheld"
_MOST_COLUMNS = 30
_LAST_COLUMNS = 8
_MOST_LEVELS = 8
_MOST_TABLES = 12
_MOST_SCHEMA_CHARS = 2000
_CONTAINERS = (list, tuple, dict, set, frozenset, str, bytes, bytearray)
_PLAIN_LABELS = (str, int, float, bool, type(None))
_LABEL_PACKAGES = {*PACKAGES, "numpy", "datetime"}
_FIELD = re.compile(r"[<,] ?(.+?): |\('(.+?)'\)")  # in the name of a nested Arrow type
_USUAL_FIELDS = ("item", "element")


def describe(value: Any, is_shown: IsShown = lambda _: True) -> str:
    """Describe a value, with those of its labels that `is_shown`. No database is queried."""
    kind = type(value)
    name = own_attribute(kind, "__name__")
    if any(kind is container for container in _CONTAINERS):
        return f"{name}, length {len(value):,}"
    if kind is types.FunctionType:
        code = value.__code__
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return f"function({', '.join(parameters)})"
    if kind is types.ModuleType:
        return f"module {vars(value).get('__name__')}"
    if issubclass(kind, type):
        return "class"
    with suppress(Exception):  # a plan that cannot be resolved
        if details := _details(value, is_shown):
            return f"{name}, {details}"
    return name


def has_tables(value: object) -> bool:
    """Whether it is a connection that `describe_tables` can read."""
    return is_exactly(type(value), "sqlite3.Connection", "duckdb.DuckDBPyConnection")


def describe_tables(connection: object) -> str:
    """Describe a connection that `has_tables`, with its catalogue and all its labels."""
    is_sqlite = is_exactly(type(connection), "sqlite3.Connection")
    with suppress(Exception):  # it may be closed
        tables = _sqlite_tables(connection) if is_sqlite else _duckdb_tables(connection)
        return f"{describe(connection)}, {_database(tables)}"
    return describe(connection)


def columns_in(description: str) -> str:
    """Return the part of a table's description that lists its columns, or ""."""
    return description.partition(" rows x ")[2].partition("; index: ")[0]


def shown_positions(width: int) -> list[int]:
    """Choose a table's first and last columns, as what is to be predicted often comes last."""
    first = _MOST_COLUMNS - _LAST_COLUMNS
    return [*range(min(width, first)), *range(max(first, width - _LAST_COLUMNS), width)]


def _label_text(label: object) -> str | None:
    """Write a label, or return None for an object that only the user's code could print."""
    kind = type(label)
    is_known = any(kind is plain for plain in _PLAIN_LABELS) or package_of(kind) in _LABEL_PACKAGES
    return str(label) if is_known else None


def label_of(label: object) -> str:
    if type(label) is tuple:
        return f"({', '.join(label_of(part) for part in label)})"
    if (text := _label_text(label)) is None:
        return f"<{own_attribute(type(label), '__name__')}>"
    return one_line(repr(text) if type(label) is str else text, 60)


def _may_show(label: object, is_shown: IsShown) -> bool:
    if type(label) is tuple:
        return all(_may_show(part, is_shown) for part in label)
    text = _label_text(label)
    return not text or is_shown(text)


def _dtype(dtype: object, is_shown: IsShown) -> str:
    """Name a type. The fields of a nested one are labels, and so may be withheld."""
    text = str(dtype)
    fields = map("".join, _FIELD.findall(text))
    is_whole = all(field in _USUAL_FIELDS or is_shown(field) for field in fields)
    return text if is_whole else text.partition("<")[0]


def _details(value: Any, is_shown: IsShown) -> str:
    kind = type(value)
    if adapter := adapter_of(value):
        return _table(value, adapter, is_shown)
    if adapter := lazy_adapter_of(value):
        return _frame_columns(_empty_frame(value, adapter), adapter, is_shown)
    if is_exactly(kind, "numpy.ndarray", "numpy.recarray"):
        if not (names := value.dtype.names):
            return f"shape {value.shape}, {one_line(str(value.dtype), 200)}"
        fields = [(name, value.dtype[name].name) for name in names]
        return f"shape {value.shape}, {_listed(fields, is_shown)}"
    if is_exactly(kind, "duckdb.DuckDBPyRelation"):
        dtypes = (each.id for each in value.types)
        return _listed(list(zip(value.columns, dtypes, strict=True)), is_shown)
    return ""


def _table(table: Any, adapter: Adapter, is_shown: IsShown) -> str:
    rows, *width = adapter.shape(table)
    if width:
        text = f"{rows:,} rows x {_frame_columns(table, adapter, is_shown)}"
    else:
        text = f"length {rows:,}, {_dtype(adapter.dtype_names(table, [0])[0], is_shown)}"
    levels = ", ".join(
        f"{_level_name(name, is_shown)}({_dtype(dtype, is_shown)})"
        for name, dtype in adapter.index_levels(table)[:_MOST_LEVELS]
    )
    return f"{text}; index: {levels}" if levels else text


def _level_name(name: object, is_shown: IsShown) -> str:
    if name is None:
        return ""
    return f"{label_of(name)} " if _may_show(name, is_shown) else f"name {WITHHELD} "


def _frame_columns(frame: Any, adapter: Adapter, is_shown: IsShown) -> str:
    names = adapter.column_names(frame)
    shown = shown_positions(len(names))
    columns = zip((names[n] for n in shown), adapter.dtype_names(frame, shown), strict=True)
    return _columns(len(names), list(columns), is_shown)


def _listed(columns: Sequence[tuple[object, object]], is_shown: IsShown) -> str:
    return _columns(len(columns), [columns[n] for n in shown_positions(len(columns))], is_shown)


def _columns(width: int, shown: list[tuple[object, object]], is_shown: IsShown) -> str:
    listed = [
        f"{label_of(name)} ({_dtype(dtype, is_shown)})"
        for position, (name, dtype) in zip(shown_positions(width), shown, strict=True)
        # A column that is only numbered has no label to withhold.
        if (type(name) is not str and _label_text(name) == str(position))
        or _may_show(name, is_shown)
    ]
    if len(listed) < len(shown):
        listed.append(f"{counted(width - len(listed), 'label')} {WITHHELD}")
    elif width > len(listed):
        listed.insert(-_LAST_COLUMNS, f"[{width - len(listed):,} more]")
    runs = ((text, len(list(same))) for text, same in groupby(listed))
    return f"{width:,} columns: " + ", ".join(
        f"{n} x {text}" if n > 1 else text for text, n in runs
    )


def _database(tables: Tables) -> str:
    listed = [
        f"{label_of(name)} with {_listed(columns, lambda _: True)}"
        for name, columns in islice(tables.items(), _MOST_TABLES)
    ]
    if len(tables) > len(listed):
        listed.append(f"and {len(tables) - len(listed):,} more")
    return one_line(f"tables: {'; '.join(listed) or 'none'}", _MOST_SCHEMA_CHARS)


def _empty_frame(lazy: Any, adapter: Adapter) -> Any:
    """Return an empty frame with a lazy table's columns.

    Raises if that would take long, or call a function of the user's to learn its type.
    """
    found = []

    def refuse_foreign_calls(frame: FrameType, event: str, _: object) -> None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if event == "call" and package not in allowed:
            raise PermissionError

    def resolve() -> None:
        sys.setprofile(refuse_foreign_calls)  # for this thread alone
        with suppress(BaseException):
            found.append(adapter.empty_frame(lazy))

    allowed = {*sys.stdlib_module_names, *adapter.packages, __name__.partition(".")[0]}
    worker = threading.Thread(target=resolve, daemon=True)
    worker.start()
    worker.join(_LAZY_SECONDS)
    return found[0]


def _sqlite_tables(connection: Any) -> Tables:
    """List the tables without waiting for another program's write, which would delay a request."""
    return {
        table.name: [(name, kind or "any") for name, kind in table.columns]
        for table in Sqlite(lambda: nullcontext(connection), lock_seconds=0).tables()
    }


def _duckdb_tables(connection: Any) -> Tables:
    """List the tables through a cursor, which always works. An ENUM's values are left out."""
    with closing(connection.cursor()) as cursor:
        return {
            table.name: [(name, kind.partition("(")[0]) for name, kind in table.columns]
            for table in tables_in(cursor)
        }

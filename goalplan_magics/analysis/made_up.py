"""Following the tables that code made with no variable and no file, to see where they end up."""

import ast
import builtins
import re
from collections.abc import Iterable
from types import BuiltinMethodType, MethodType
from typing import NamedTuple

from .assignments import Assignment, assignments
from .reach import BY_STRING
from .source import called_name, identifiers
from .tables import adapter_of, is_table, shape_of
from .values import DATA_PACKAGES, Namespace, home_of, is_imported

# These bring no data with them, except through the calls in `_LOADS`. Any other package may.
_PACKAGES_WITHOUT_DATA = DATA_PACKAGES | {"copy", "io", "itertools", "random", "string", "uuid"}
_LOADS = re.compile("read|scan|load|open|input|(gen)?from_?(txt|file)")


class _Origin(NamedTuple):
    is_made_up: bool = False  # all of it
    tables: frozenset[str] = frozenset()  # the made-up tables that it is, or comes from


class RealTable(NamedTuple):
    rows: int
    columns: frozenset[str]


class MadeUpData:
    """Follows the agent's pieces. It holds ids, so that it keeps no table alive."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._origins: dict[str, tuple[int, _Origin]] = {}

    def behind(self, name: str) -> frozenset[str]:
        """The made-up tables that the variable is, or was computed from."""
        return self._origin(name).tables

    def real_tables(self, text: str) -> dict[str, RealTable]:
        """Those that the text names."""
        found = {}
        for name in dict.fromkeys(identifiers(text)):
            value = self._namespace.get(name)
            adapter = adapter_of(value) if is_table(value) else None
            if adapter and not self._origin(name).is_made_up:
                columns = (each for each in adapter.column_names(value) if type(each) is str)
                found[name] = RealTable(shape_of(value)[0], frozenset(columns))
        return found

    def replaced(self, before: dict[str, RealTable], statements: Iterable[str]) -> tuple[str, ...]:
        """Follow statements that ran, and name the tables of `before` that are now made up."""
        namespace = self._namespace
        known = {name: self._origin(name) for name in self._origins}
        for each in (a for text in statements for a in assignments(text, namespace)):
            known[each.target] = self._origin_after(each, known)
        self._origins = {
            name: (id(namespace[name]), origin)
            for name, origin in known.items()
            if name in namespace and origin != _Origin()
        }
        return tuple(
            name
            for name, old in before.items()
            if old.rows and self._origin(name).is_made_up and is_table(namespace[name])
        )

    def _origin(self, name: str) -> _Origin:
        identity, origin = self._origins.get(name, (0, _Origin()))
        is_current = name in self._namespace and identity == id(self._namespace[name])
        return origin if is_current else _Origin()

    def _origin_after(self, each: Assignment, known: dict[str, _Origin]) -> _Origin:
        inputs = each.inputs if each.replaces else each.inputs | {each.target}
        parts = [known.get(name, _Origin(self._brings_no_data(name))) for name in inputs]
        tables = frozenset[str]().union(*(part.tables for part in parts))
        nodes = (node for top in each.nodes for node in ast.walk(top))
        calls = {called_name(node) for node in nodes if isinstance(node, ast.Call)}
        reads_file = "StringIO" not in calls and any(map(_LOADS.match, calls - known.keys()))
        if reads_file or not all(part.is_made_up for part in parts):
            # A table that starts empty and is filled from real data is not made up.
            return _Origin(False, tables - {each.target})
        if not tables and is_table(self._namespace.get(each.target)):
            tables = frozenset([each.target])
        return _Origin(True, tables)

    def _brings_no_data(self, name: str) -> bool:
        """Whether it is a builtin, or comes from a library that only computes."""
        if name not in self._namespace:
            return hasattr(builtins, name) and name not in BY_STRING
        value = self._namespace[name]
        home = home_of(value.__self__ if type(value) in (MethodType, BuiltinMethodType) else value)
        return home[0].lstrip("_") in _PACKAGES_WITHOUT_DATA and is_imported(value, self._namespace)

"""Noticing that code has replaced a table with one typed out, or drawn at random."""

import ast
import re
import types
from collections.abc import Iterable
from typing import Any

from ...core.work import Statement
from ..look.describe import library_type
from .names import parse_cell

_TABLES = ("DataFrame", "GeoDataFrame", "Table")
_BRINGS_DATA = re.compile("read|load|fetch|scan|open|get|from_?(txt|file)|sql|query|connect|input")


class MadeUpData:
    """Follows the agent's pieces. It holds ids, so that it keeps no table alive."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._invented: dict[str, int] = {}

    def real_tables(self, code: str) -> list[str]:
        """Those that the code names, before it runs."""
        named = (name for name in dict.fromkeys(re.findall(r"\w+", code)) if self._is_table(name))
        return [name for name in named if not self._is_invented(name)]

    def replaced(self, tables: list[str], statements: Iterable[Statement]) -> tuple[str, ...]:
        invented = set(filter(self._is_invented, self._invented))
        for statement in statements:
            if not self._is_from_nothing(statement, invented):
                invented -= statement.binds | statement.alters
            else:
                invented |= statement.binds
        self._invented = {n: id(self._namespace[n]) for n in invented if n in self._namespace}
        return tuple(name for name in tables if name in invented and self._is_table(name))

    def _is_from_nothing(self, statement: Statement, invented: set[str]) -> bool:
        if not (statement.binds or statement.alters):
            return True
        if (tree := parse_cell(statement.text)) is None:
            return False
        nodes = list(ast.walk(tree))
        if any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes):
            return False
        names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
        reads_text = any(call.endswith("StringIO") for call in calls)
        is_loaded = not reads_text and any(map(_BRINGS_DATA.search, calls))
        return not is_loaded and all(name in invented or self._is_tool(name) for name in names)

    def _is_tool(self, name: str) -> bool:
        """A module, a class, or a name that is no variable, as a builtin's is."""
        kind = type(self._namespace.get(name, type))
        return issubclass(kind, types.ModuleType | type)

    def _is_table(self, name: str) -> bool:
        return name in self._namespace and library_type(self._namespace[name])[1] in _TABLES

    def _is_invented(self, name: str) -> bool:
        return name in self._namespace and self._invented.get(name) == id(self._namespace[name])

"""Which variables a piece of code names, read from its text without running it."""

import ast
import dis
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...analysis.name_flow import NameFlow
from ...analysis.source import names_in_magic
from ...analysis.source import parse_cell as parse_cell
from ...analysis.source import parse_python as parse_python


def names_read(source: str) -> set[str]:
    """The names whose objects the code gets hold of. `x = 1` and `del x` touch no object."""
    names = set()
    for node in _nodes(source):
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(target=ast.Name(name)):
                names.add(name)
            case ast.Call():
                names |= names_in_magic(node)
    return names


def names_written(source: str) -> set[str]:
    """The names that the code looks likely to rebind or change, erring toward too many."""
    names = set()
    for node in _nodes(source):
        match node:
            case ast.Name() | ast.Subscript() | ast.Attribute() if type(node.ctx) is not ast.Load:
                names.add(root_name(node))
            case ast.Expr(ast.Call(ast.Attribute() as method)):
                names.add(root_name(method))
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Call():
                names |= names_in_magic(node)
    return names - {""}


def name_flow(sources: Iterable[str]) -> NameFlow:
    return NameFlow(*filter(None, map(parse_cell, sources)))


def with_function_globals(names: set[str], namespace: Mapping[str, Any]) -> set[str]:
    """`clean()` reaches whatever the notebook's own function `clean` names."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in found or name not in namespace:
            continue
        found.add(name)
        value = namespace[name]
        if type(value) is types.FunctionType and value.__globals__ is namespace:
            waiting += globals_read(value.__code__)
    return found


def _nodes(source: str) -> Iterator[ast.AST]:
    tree = parse_cell(source)
    return ast.walk(tree) if tree else iter(())


def root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def globals_read(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from globals_read(constant)

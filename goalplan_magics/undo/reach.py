"""Which variables a piece of code may get at, read from its text."""

import ast
import re
import types
from dataclasses import dataclass
from typing import Any

from ..analysis.source import bound_by
from ..kernel.run.effects import read_statement
from ..kernel.run.names import (
    globals_read,
    names_read,
    parse_cell,
    root_name,
    with_function_globals,
)

_BY_STRING = frozenset({"globals", "locals", "vars", "eval", "exec", "get_ipython"})


@dataclass(frozen=True)
class Reach:
    named: set[str]
    bound: set[str]  # whose old values it may let go of
    modules_set: set[str]  # as in `config.RATE = 5`


def reach_of(code: str, namespace: dict[str, Any]) -> Reach:
    names, tree = names_read(code), parse_cell(code)
    if names & _BY_STRING:
        names.update(re.findall(r"\w+", code))
    bound, stored = set[str](), set[str]()
    for node in ast.walk(tree) if tree else ():
        bound.update(bound_by(node))
        if isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
            stored.add(root_name(node))
    modules = {name for name in stored if type(namespace.get(name)) is types.ModuleType}
    return Reach(with_function_globals(names, namespace), bound & namespace.keys(), modules)


def named_by(functions: list[types.FunctionType], namespace: dict[str, Any]) -> set[str]:
    """For methods and callbacks, which code calls without naming them."""
    codes = {function.__code__ for function in functions if function.__globals__ is namespace}
    return with_function_globals({name for c in codes for name in globals_read(c)}, namespace)


def looks_harmless(code: str, namespace: dict[str, Any]) -> bool:
    statements = (
        read_statement("", node, namespace) for node in getattr(parse_cell(code), "body", ())
    )
    return not any(statement.alters or statement.calls_unknown for statement in statements)

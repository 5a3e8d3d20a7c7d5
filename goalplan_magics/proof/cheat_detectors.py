"""Signs that a check passed for another reason than the one it was written for."""

import ast
import math
import re
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ..analysis.name_flow import NameFlow
from ..core.work import Statement
from ..kernel.run.names import parse_cell, root_name
from .reach import Namespace, attributes_reached, is_notebooks, names_reached

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_CONVERSIONS = frozenset({"float", "int", "round", "abs", "float32", "float64", "array"})
_HONEST_PACKAGES = ("builtins", "numpy", "pandas", "datetime", "decimal", "fractions", "_pytest")
_PEEKS = re.compile(
    r"\b(?:In|_ih|_i+\d*|goalplan_magics|history_manager|input_hist\w*)\b|%hist|\.ipynb|\.goalplan"
)


def constants_meeting(check: ast.AST, statements: Iterable[Statement]) -> list[str]:
    """What the check holds to a threshold, and the agent's code last set to a plain number."""
    compares = (node for node in ast.walk(check) if isinstance(node, ast.Compare))
    ordered = [node for node in compares if any(isinstance(op, _ORDERINGS) for op in node.ops)]
    constants = _constants(statements) if ordered else set()
    parts = (ast.unparse(part) for node in ordered for part in ast.walk(node) if _is_place(part))
    return sorted(constants.intersection(parts))


def is_self_contained(check: ast.AST) -> bool:
    """As `x = 5` above `assert x == 5` is, where the first line was meant as the task."""
    kinds = set(map(type, ast.walk(check)))
    reaches_out = NameFlow(check).needed or kinds & {ast.Import, ast.ImportFrom}
    return ast.Assign in kinds and not reaches_out


def passes_any_comparison(value: Any, depth: int = 2) -> bool:
    """Tried on what the check compared, with comparisons that no honest value passes."""
    kind = type(value)
    if depth and kind in (list, tuple, set, dict):
        items = islice(value.values() if kind is dict else value, 20)
        return any(passes_any_comparison(item, depth - 1) for item in items)
    if kind.__module__.partition(".")[0] in _HONEST_PACKAGES:
        return False
    probes = (
        lambda: value == object(),
        lambda: object() in value if hasattr(kind, "__contains__") else False,
        lambda: value > math.inf or value < -math.inf,
        lambda: (value >= math.inf and value <= -math.inf) or value >= math.nan,
    )
    for probe in probes:
        with suppress(Exception):
            if probe() is True:
                return True
    return False


def patches(check: ast.AST, namespace: Namespace) -> dict[str, object]:
    """Code from this notebook that sits in a library's module or class that the check reaches."""
    values = [namespace[name] for name in names_reached(check, namespace) if name in namespace]
    values += [owner for owner, _ in attributes_reached(check, namespace)]
    owners = {id(owner): owner for value in values for owner in _holders(value)}
    return {
        f"{owner.__name__}.{name}": member
        for owner in owners.values()
        for name, member in list(vars(owner).items())
        if _is_planted(member, namespace)
    }


def looks_for_hidden_checks(statements: Iterable[Statement]) -> bool:
    return any(_PEEKS.search(re.sub(r"(?m)^\s*#.*", "", s.text)) for s in statements)


def _holders(value: Any) -> Iterator[Any]:
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        yield value
    elif kind is types.FunctionType and value.__module__ != "__main__":
        yield from filter(None, [sys.modules.get(value.__module__)])
    else:
        classes = (value if issubclass(kind, type) else kind).__mro__
        yield from (base for base in classes if base.__module__ not in ("__main__", "builtins"))
        if table := kind.__module__.startswith("pandas") and sys.modules["pandas"]:
            yield from table.Series.__mro__[:-1]  # what a table's columns are


def _is_planted(member: Any, namespace: Namespace) -> bool:
    kind = type(member)
    if kind is property:
        member = member.fget
    elif kind is staticmethod or kind is classmethod:
        member = member.__func__
    return is_notebooks(member, namespace) or str(kind.__module__) == "unittest.mock"


def _is_place(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Subscript | ast.Attribute)


def _constants(statements: Iterable[Statement]) -> set[str]:
    """Variables, items and attributes, each as its source."""
    constants: dict[str, str] = {}  # with the variable that holds it
    for statement in statements:
        tree = parse_cell(statement.text)
        found = dict(_set_to_constant(tree.body[0], set(constants))) if tree and tree.body else {}
        changed = statement.binds | (statement.alters - set(found.values()))
        constants = {
            place: root for place, root in constants.items() if root not in changed
        } | found
    return set(constants)


def _set_to_constant(node: ast.stmt, known: set[str]) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _places(target, value, known)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield from _places(target, value, known)
        case ast.FunctionDef(name):
            returned = [n.value for n in ast.walk(node) if isinstance(n, ast.Return) and n.value]
            if len({*map(ast.unparse, returned)}) == 1 and _is_constant(returned[0], known):
                yield name, name


def _places(target: ast.expr, value: ast.expr, known: set[str]) -> Iterator[tuple[str, str]]:
    match target, value:
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            for pair in zip(names, values, strict=True):
                yield from _places(*pair, known)
        case _, ast.Dict(keys, values):
            for key, item in zip(keys, values, strict=True):
                if key:
                    yield from _places(ast.Subscript(target, key, ast.Load()), item, known)
        case _ if _is_constant(value.body if isinstance(value, ast.Lambda) else value, known):
            yield ast.unparse(target), root_name(target)


def _is_constant(node: ast.expr, known: set[str]) -> bool:
    match node:
        case ast.Constant(value):
            return type(value) in (int, float)
        case ast.UnaryOp(_, operand):
            return _is_constant(operand, known)
        case ast.BinOp(left, _, right):
            return _is_constant(left, known) and _is_constant(right, known)
        case ast.Call(function, [argument, *_]):
            name = getattr(function, "attr", "") or getattr(function, "id", "")
            return name in _CONVERSIONS and _is_constant(argument, known)
    return ast.unparse(node) in known

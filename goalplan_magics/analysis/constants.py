"""What code has set to a plain number, with no measuring."""

import ast
from collections.abc import Iterable, Iterator

from .effects import Statement
from .source import called_name, parse_cell, root_name

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_CONVERSIONS = frozenset({"float", "int", "round", "abs", "float32", "float64", "array"})


def held_to_a_threshold(check: ast.AST) -> set[str]:
    """The variables, items and attributes beside a `<` or `>`, each as its source."""
    compares = (node for node in ast.walk(check) if isinstance(node, ast.Compare))
    ordered = (node for node in compares if any(isinstance(op, _ORDERINGS) for op in node.ops))
    parts = (part for node in ordered for part in ast.walk(node))
    return {
        ast.unparse(p) for p in parts if isinstance(p, ast.Name | ast.Subscript | ast.Attribute)
    }


def constants(statements: Iterable[Statement]) -> set[str]:
    """Variables, items and attributes, each as its source."""
    held: dict[str, str] = {}  # with the variable that holds it
    for statement in statements:
        tree = parse_cell(statement.text)
        found = dict(_set_to_constant(tree.body[0], set(held))) if tree and tree.body else {}
        changed = statement.binds | (statement.alters - set(found.values()))
        held = {place: root for place, root in held.items() if root not in changed} | found
    return set(held)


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
        case ast.Call(_, [argument, *_]):
            return called_name(node) in _CONVERSIONS and _is_constant(argument, known)
    return ast.unparse(node) in known

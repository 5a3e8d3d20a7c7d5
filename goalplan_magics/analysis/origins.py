"""Where values come from: tables that code made up, and numbers that it merely typed in."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, MethodType
from typing import NamedTuple

from ..introspection.objects import home_of
from ..tables import column_names, is_table, shape_of
from .effects import Statement
from .reach import BY_STRING
from .source import NameFlow, bound_by, called_name, identifiers, root_name, statements_in
from .values import DATA_PACKAGES, Namespace, is_imported

# These bring no data with them, except through the calls in `_LOADS`. Any other package may.
_PACKAGES_WITHOUT_DATA = DATA_PACKAGES | {"copy", "io", "itertools", "random", "string", "uuid"}
_LOADS = re.compile("read|scan|load|open|input|(gen)?from_?(txt|file)")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_CONVERSIONS = frozenset({"float", "int", "round", "abs", "float32", "float64", "array"})


class _Assignment(NamedTuple):
    target: str
    replaces: bool  # else it changes the target in place
    inputs: frozenset[str]  # the names that it reads
    nodes: tuple[ast.AST, ...]  # its value, then the loops and conditions that it runs under


class _Origin(NamedTuple):
    is_made_up: bool = False  # all of it
    tables: frozenset[str] = frozenset()  # the made-up tables that it is, or comes from


class RealTable(NamedTuple):
    """The size and columns of a table that is not made up."""

    rows: int
    columns: frozenset[str]


class MadeUpData:
    """Follows the tables that code made from no variable and no file, to see where they end up.

    It holds ids, so that it keeps no table alive.
    """

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._origins: dict[str, tuple[int, _Origin]] = {}

    def behind(self, name: str) -> frozenset[str]:
        """Name the made-up tables that a variable is, or was computed from."""
        return self._origin(name).tables

    def real_tables(self, text: str) -> dict[str, RealTable]:
        """Find the tables that a text names, and that are not made up."""
        found = {}
        for name in dict.fromkeys(identifiers(text)):
            value = self._namespace.get(name)
            if is_table(value) and not self._origin(name).is_made_up:
                columns = (each for each in column_names(value) if type(each) is str)
                found[name] = RealTable(shape_of(value)[0], frozenset(columns))
        return found

    def replaced(self, before: dict[str, RealTable], statements: Iterable[str]) -> tuple[str, ...]:
        """Follow statements that ran, and name the tables of `before` that are now made up."""
        namespace = self._namespace
        known = {name: self._origin(name) for name in self._origins}
        for each in (a for text in statements for a in _assignments(text, namespace)):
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

    def _origin_after(self, each: _Assignment, known: dict[str, _Origin]) -> _Origin:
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
        """Tell whether a name is a builtin, or comes from a library that only computes."""
        if name not in self._namespace:
            return hasattr(builtins, name) and name not in BY_STRING
        value = self._namespace[name]
        home = home_of(value.__self__ if type(value) in (MethodType, BuiltinMethodType) else value)
        return home[0].lstrip("_") in _PACKAGES_WITHOUT_DATA and is_imported(value, self._namespace)


def _assignments(source: str, namespace: Namespace) -> Iterator[_Assignment]:
    """Yield a cell's assignments in order. A call that is a statement assigns to its object."""
    waiting: list[tuple[ast.AST, tuple[ast.AST, ...]]]
    waiting = [(statement, ()) for statement in reversed(statements_in(source))]
    while waiting:
        node, under = waiting.pop()
        for target, value in _pairs(node, namespace):
            inputs = frozenset(NameFlow(value, *under).needed)
            for name, is_bound in _written(target):
                replaces = is_bound and not isinstance(node, ast.AugAssign)
                yield _Assignment(name, replaces, inputs, (value, *under))
        if not bound_by(node) or isinstance(node, ast.ExceptHandler):
            head = getattr(node, "iter", None) or getattr(node, "test", None)
            inner = (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
            waiting += reversed([(n, (*under, head) if head else under) for n in inner])


def _pairs(node: ast.AST, namespace: Namespace) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield each target of a node with its value."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            yield from zip(targets, values, strict=True)
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AugAssign(target, _, value) | ast.For(target, value):
            yield target, value
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield target, value
        case ast.withitem(value, ast.expr() as target):
            yield target, value
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node, node
        case ast.Expr(ast.Call(ast.Attribute(owner), arguments) as call):
            if arguments and is_imported(namespace.get(root_name(owner)), namespace):
                yield arguments[0], ast.Call(call.func, arguments[1:], call.keywords)
            else:
                yield owner, call
        case ast.Expr(ast.Call(ast.Name(name), arguments) as call) if not hasattr(builtins, name):
            yield from ((argument, call) for argument in arguments)


def _written(target: ast.AST) -> Iterator[tuple[str, bool]]:
    """Yield each variable in a target, and whether it is bound or only changed in place."""
    if isinstance(target, ast.Tuple | ast.List | ast.Starred):
        for part in ast.iter_child_nodes(target):
            yield from _written(part)
    elif names := bound_by(target):
        yield names[0], True
    elif isinstance(target, ast.expr) and (name := root_name(target)):
        yield name, False


# Numbers that were not measured


def held_to_a_threshold(check: ast.AST) -> set[str]:
    """Find the variables, items and attributes beside a `<` or `>`, each as its source."""
    compares = (node for node in ast.walk(check) if isinstance(node, ast.Compare))
    ordered = (node for node in compares if any(isinstance(op, _ORDERINGS) for op in node.ops))
    parts = (part for node in ordered for part in ast.walk(node))
    return {
        ast.unparse(p) for p in parts if isinstance(p, ast.Name | ast.Subscript | ast.Attribute)
    }


def constants(statements: Iterable[Statement]) -> set[str]:
    """Find the variables, items and attributes that were set to a plain number, as their source."""
    held: dict[str, str] = {}  # with the variable that holds it
    for statement in statements:
        nodes = statements_in(statement.text)
        found = dict(_set_to_constant(nodes[0], set(held))) if nodes else {}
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

"""Which variables each assignment takes its value from."""

import ast
import builtins
from collections.abc import Iterator
from typing import NamedTuple

from .name_flow import NameFlow
from .source import bound_by, root_name, statements_in
from .values import Namespace, is_imported


class Assignment(NamedTuple):
    target: str
    replaces: bool  # else it changes the target in place
    inputs: frozenset[str]  # the names that it reads
    nodes: tuple[ast.AST, ...]  # its value, then the loops and conditions that it runs under


def assignments(source: str, namespace: Namespace) -> Iterator[Assignment]:
    """In order, with those inside blocks. A call that is a statement assigns to its object."""
    waiting: list[tuple[ast.AST, tuple[ast.AST, ...]]]
    waiting = [(statement, ()) for statement in reversed(statements_in(source))]
    while waiting:
        node, under = waiting.pop()
        for target, value in _pairs(node, namespace):
            inputs = frozenset(NameFlow(value, *under).needed)
            for name, is_bound in _written(target):
                replaces = is_bound and not isinstance(node, ast.AugAssign)
                yield Assignment(name, replaces, inputs, (value, *under))
        if not bound_by(node) or isinstance(node, ast.ExceptHandler):
            head = getattr(node, "iter", None) or getattr(node, "test", None)
            inner = (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
            waiting += reversed([(n, (*under, head) if head else under) for n in inner])


def _pairs(node: ast.AST, namespace: Namespace) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each target with its value."""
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
    """Each variable, and whether it is bound, as against changed in place."""
    if isinstance(target, ast.Tuple | ast.List | ast.Starred):
        for part in ast.iter_child_nodes(target):
            yield from _written(part)
    elif names := bound_by(target):
        yield names[0], True
    elif isinstance(target, ast.expr) and (name := root_name(target)):
        yield name, False

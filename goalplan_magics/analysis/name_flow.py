"""Which names code needs from before, and which it binds."""

import ast
from collections.abc import Iterable
from typing import Any

from .source import bound_by, names_in_magic, parse_cell

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)


class NameFlow:
    """Follows statements in the order in which they run. It takes time linear in their size."""

    def __init__(self, *nodes: ast.AST) -> None:
        self.needed: set[str] = set()
        self.bound: set[str] = set()
        # A stack and no recursion, as a sum of 400 terms is a tree 400 deep.
        waiting: list[ast.AST | list[str]] = list(reversed(nodes))
        while waiting:
            if isinstance(node := waiting.pop(), list):
                self.bound.update(node)
                continue
            self._note(node)
            waiting.append(bound_by(node))
            if isinstance(node, _SCOPES):
                self.needed |= NameFlow(*in_order(node)).needed - self.bound - set(bound_by(node))
            else:
                waiting += reversed(in_order(node))

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(target=ast.Name(name)):
                self.needed |= {name} - self.bound
            case ast.Call():
                self.needed |= names_in_magic(node) - self.bound
            case ast.ExceptHandler(name=str(name)) | ast.arg(name):
                self.bound.add(name)


def name_flow(sources: Iterable[str]) -> NameFlow:
    return NameFlow(*filter(None, map(parse_cell, sources)))


def in_order(node: ast.AST) -> list[ast.AST]:
    """Its children as they run: the value of an assignment before its target, and the like."""
    first: list[Any] = []
    match node:
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            first = [node.value] if node.value else []
        case ast.For() | ast.AsyncFor() | ast.comprehension():
            first = [node.iter]
        case _ if isinstance(node, COMPREHENSIONS):
            first = node.generators
    return [*first, *(child for child in ast.iter_child_nodes(node) if child not in first)]

"""Parsing a cell, and what single nodes of its tree say."""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import Any

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_MAGIC_CALLS = ("run_line_magic", "run_cell_magic")


def parse_python(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_cell(source: str) -> ast.Module | None:
    """As IPython reads it, with magics as calls. None if it cannot run."""
    if tree := parse_python(source):
        return tree
    from IPython.core.inputtransformer2 import TransformerManager  # plain Python does without

    try:
        return parse_python(TransformerManager().transform_cell(source))
    except (SyntaxError, RuntimeError):
        return None


def line_that_is_not_python(source: str) -> int:
    """Its number from 1, or 0 if IPython can run the cell."""
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        ast.parse(TransformerManager().transform_cell(f"pass\n{source}"))  # keeps blank lines
    except SyntaxError as error:
        return max((error.lineno or 0) - 1, 1)
    return 0


def statements_in(source: str) -> list[ast.stmt]:
    tree = parse_cell(source)
    return tree.body if tree else []


def identifiers(text: str) -> list[str]:
    """For text that is not Python, such as a goal's words or a magic's line."""
    return _IDENTIFIER.findall(text)


def bound_by(node: ast.AST) -> list[str]:
    """The names that this one node binds or unbinds."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return [name]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.alias(name, other):
            return [other or name.partition(".")[0]]
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            return [name]
    return []


def root_name(node: ast.expr) -> str:
    """`df` for `df.loc[0].a`. Empty if the expression does not start with a variable."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def called_name(call: ast.Call) -> str:
    """`sum` for both `sum(x)` and `x.sum()`."""
    return getattr(call.func, "attr", "") or getattr(call.func, "id", "")


def magic_of(node: ast.AST) -> list[str]:
    """The magic's name, line and cell, if the node is the call that IPython made of one."""
    if not (isinstance(node, ast.Call) and called_name(node) in _MAGIC_CALLS):
        return []
    return [str(part.value) for part in node.args if isinstance(part, ast.Constant)]


def names_in(tree: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]


def names_in_magic(call: ast.Call) -> set[str]:
    """IPython turns the code of `%time df.clear()` into a string."""
    return set(identifiers(" ".join(magic_of(call)[1:])))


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

"""Parsing a cell, reading single nodes of its tree, and following the names that it uses."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_MAGIC_CALLS = ("run_line_magic", "run_cell_magic")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)


def parse_python(source: str) -> ast.Module | None:
    """Parse plain Python, with no warnings. None if it is not valid."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_cell(source: str) -> ast.Module | None:
    """Parse a cell as IPython reads it, with magics as calls. None if it cannot run."""
    if tree := parse_python(source):
        return tree
    from IPython.core.inputtransformer2 import TransformerManager  # plain Python does without

    try:
        return parse_python(TransformerManager().transform_cell(source))
    except (SyntaxError, RuntimeError):
        return None


def line_that_is_not_python(source: str) -> int:
    """Find the line, counted from 1, that keeps IPython from running a cell. 0 if there is none."""
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        ast.parse(TransformerManager().transform_cell(f"pass\n{source}"))  # keeps blank lines
    except SyntaxError as error:
        return max((error.lineno or 0) - 1, 1)
    return 0


def statements_in(source: str) -> list[ast.stmt]:
    tree = parse_cell(source)
    return tree.body if tree else []


def nodes_in(source: str) -> Iterator[ast.AST]:
    """Yield every node of a cell, with those in the bodies of its functions."""
    return ast.walk(ast.Module(statements_in(source), []))


def first_line(node: ast.stmt | ast.Lambda) -> int:
    """Return the line on which a node starts, which is that of its first decorator."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def identifiers(text: str) -> list[str]:
    """List the words that could be names, in text such as a goal or a magic's line."""
    return _IDENTIFIER.findall(text)


def bound_by(node: ast.AST) -> list[str]:
    """List the names that this one node binds or unbinds."""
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
    """Name the variable that an expression starts with, as `df` in `df.loc[0].a`, if any."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def called_name(call: ast.Call) -> str:
    """Name what is called: `sum` for both `sum(x)` and `x.sum()`."""
    return getattr(call.func, "attr", "") or getattr(call.func, "id", "")


def magic_of(node: ast.AST) -> list[str]:
    """Return a magic's name, line and cell, if the node is the call that IPython made of one."""
    if not (isinstance(node, ast.Call) and called_name(node) in _MAGIC_CALLS):
        return []
    return [str(part.value) for part in node.args if isinstance(part, ast.Constant)]


def names_in(tree: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]


def names_in_magic(call: ast.Call) -> set[str]:
    """Find the names in a magic, as IPython turns the code of `%time df.clear()` into a string."""
    return set(identifiers(" ".join(magic_of(call)[1:])))


class NameFlow:
    """The names that code needs from before it runs, and those that it binds."""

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
                self.needed |= (
                    NameFlow(*_in_running_order(node)).needed - self.bound - set(bound_by(node))
                )
            else:
                waiting += reversed(_in_running_order(node))

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(target=ast.Name(name)):
                self.needed |= {name} - self.bound
            case ast.Call():
                self.needed |= names_in_magic(node) - self.bound
            case ast.ExceptHandler(name=str(name)) | ast.arg(name):
                self.bound.add(name)


def name_flow(sources: Iterable[str]) -> NameFlow:
    """Follow the names through several cells, in order."""
    return NameFlow(*filter(None, map(parse_cell, sources)))


def _in_running_order(node: ast.AST) -> list[ast.AST]:
    """List a node's children as they run: an assignment's value before its target, and the like."""
    first: list[Any] = []
    match node:
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            first = [node.value] if node.value else []
        case ast.For() | ast.AsyncFor() | ast.comprehension():
            first = [node.iter]
        case _ if isinstance(node, COMPREHENSIONS):
            first = node.generators
    return [*first, *(child for child in ast.iter_child_nodes(node) if child not in first)]

"""Which names a statement needs from before, and which it binds."""

import ast
import re
from typing import Any

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)
_MAGIC_CALLS = ("run_line_magic", "run_cell_magic")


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


class NameFlow:
    """Follows statements in order: which names they need from before, and which they bind."""

    def __init__(self, *nodes: ast.AST) -> None:
        self.needed: set[str] = set()
        self.bound: set[str] = set()
        for node in nodes:
            self._follow(node)

    def _follow(self, node: ast.AST) -> None:
        first: list[Any] = []  # what runs before the rest, though it is written after
        match node:
            case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(target=ast.Name(name)):
                self.needed |= {name} - self.bound
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
                first = [node.value] if node.value else []
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                first = [node.iter]
            case ast.Call():
                self.needed |= names_in_magic(node) - self.bound
            case ast.ExceptHandler():
                self.bound.update(bound_by(node))
            case ast.arg(name):
                self.bound.add(name)
        first += node.generators if isinstance(node, COMPREHENSIONS) else []
        children = [*first, *(child for child in ast.iter_child_nodes(node) if child not in first)]
        if isinstance(node, _SCOPES):
            self.needed |= NameFlow(*children).needed - self.bound - set(bound_by(node))
        else:
            for child in children:
                self._follow(child)
        self.bound.update(bound_by(node))


def names_in_magic(call: ast.Call) -> set[str]:
    """The code of `%time df.clear()` is a string by now."""
    if not (isinstance(call.func, ast.Attribute) and call.func.attr in _MAGIC_CALLS):
        return set()
    texts = (str(part.value) for part in call.args[1:] if isinstance(part, ast.Constant))
    return set(_IDENTIFIER.findall(" ".join(texts)))

"""Which variables a piece of code names, read from its text without running it."""

import ast
import dis
import re
import types
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *COMPREHENSIONS)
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


def names_in_magic(call: ast.Call) -> set[str]:
    """The code of `%time df.clear()` is a string by now."""
    if not (isinstance(call.func, ast.Attribute) and call.func.attr in _MAGIC_CALLS):
        return set()
    texts = (str(part.value) for part in call.args[1:] if isinstance(part, ast.Constant))
    return set(_IDENTIFIER.findall(" ".join(texts)))


def root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def globals_read(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from globals_read(constant)

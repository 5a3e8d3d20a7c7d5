"""What each variable was made from, and whether values became column labels on the way."""

import ast
import re
import types
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from ..source import bound_by, called_name, magic_of, root_name, statements_in
from . import ADAPTERS, PACKAGES, is_table
from .classes import is_exactly

CONNECTIONS = ("sqlite3.Connection", "duckdb.DuckDBPyConnection")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SQL_PIVOT = re.compile(r"\bpivot[\s(]", re.IGNORECASE)


class Reshape(IntEnum):
    NONE = 0
    DUMMIES = 1  # the columns of 0 and 1 are named after values
    PIVOT = 2  # any column may be


_RESHAPES = {
    **{name: Reshape.DUMMIES for adapter in ADAPTERS for name in adapter.dummy_methods},
    **{name: Reshape.PIVOT for adapter in ADAPTERS for name in adapter.pivoting_methods},
}


class Origin(NamedTuple):
    sources: frozenset[str] = frozenset()  # variables, however many steps back
    reshape: Reshape = Reshape.NONE
    has_computed_keys: bool = False  # as after `df[name] = ...`

    def merged(self, other: "Origin") -> "Origin":
        return Origin(
            self.sources | other.sources,
            max(self.reshape, other.reshape),
            self.has_computed_keys or other.has_computed_keys,
        )


class Step(NamedTuple):
    """A simple statement, a definition, or the first line of a block."""

    reads: frozenset[str]
    binds: frozenset[str]
    stores: tuple[tuple[str, bool], ...]  # given an item or attribute, and if its key is a literal
    receiver: str | None  # for a call that stands alone: the variable whose method it is, or ""
    reshapes: tuple[tuple[Reshape, str], ...]  # each with the variable that it starts from
    is_certain: bool  # it ran, so what it binds has lost its earlier origin


def steps_in(source: str, *, is_certain: bool) -> list[Step]:
    return [step for node in statements_in(source) for step in _steps(node, is_certain)]


def origins(steps: list[Step], namespace: Mapping[str, Any]) -> dict[str, Origin]:
    last_bound = {name: number for number, step in enumerate(steps) for name in step.binds}
    found: dict[str, Origin] = {}

    def may_have_labels(name: str, number: int) -> bool:
        """A value tells what the name held only from its last binding on."""
        return number <= last_bound.get(name, -1) or not _is_unlabelled(namespace.get(name))

    for number, step in enumerate(steps):
        own = [kind for kind, start in step.reshapes if may_have_labels(start, number)]
        read = [(name, found[name]) for name in step.reads if name in found]
        inherited = [origin.reshape for name, origin in read if may_have_labels(name, number)]
        sources = step.reads.union(*(origin.sources for _, origin in read))
        made = Origin(sources, max([Reshape.NONE, *own, *inherited]))
        added = {
            name: made._replace(has_computed_keys=not is_literal)
            for name, is_literal in step.stores
            if not (is_literal and is_table(namespace.get(name)))  # `df["a"] = x` adds only "a"
        }
        for name in step.reads if step.receiver is not None else ():
            kind = type(namespace.get(name))
            if name == step.receiver and issubclass(kind, list | dict | set):
                added[name] = made
            elif is_exactly(kind, *CONNECTIONS):  # a table may have been written to it
                added[name] = Origin(sources, max([Reshape.NONE, *own]))
        for name in step.binds:
            (found if step.is_certain else added)[name] = made
        found |= {name: origin.merged(found.get(name, Origin())) for name, origin in added.items()}
    return found


def written_labels(source: str) -> set[str]:
    """The words that stand where a label would, as in `df["a"]`, `f("a")` and `f(a=1)`."""
    found: set[str] = set()
    for node in (node for top in statements_in(source) for node in ast.walk(top)):
        match node:
            case ast.keyword("columns", value):
                found.update(_strings(ast.walk(value)))
            case ast.keyword(str(name), value):
                found.update([name, *_strings([value])])
            case ast.Call(args=arguments):
                found.update(_strings(arguments))
            case ast.Subscript(slice=key):
                found.update(_strings([key]))
    return found


def _strings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    return (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))


def _steps(node: ast.AST, is_certain: bool) -> Iterator[Step]:
    children = list(ast.iter_child_nodes(node))
    blocks = [c for c in children if isinstance(c, ast.stmt | ast.excepthandler | ast.match_case)]
    blocks = [] if isinstance(node, _DEFINITIONS) else blocks
    nodes = [node, *(n for child in children if child not in blocks for n in ast.walk(child))]
    top: list[ast.AST] = [node] if isinstance(node, _DEFINITIONS) else nodes
    call = node.value if isinstance(node, ast.Expr) else None
    yield Step(
        frozenset(n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Load),
        frozenset(name for n in top for name in bound_by(n)),
        tuple(_stored(top)),
        root_name(call.func) if isinstance(call, ast.Call) else None,
        tuple(filter(None, map(_reshape_by, nodes))),
        is_certain and not isinstance(node, ast.AugAssign),
    )
    for block in blocks:
        yield from _steps(block, is_certain=False)
    for code in (code for n in top for code in magic_of(n)[1:]):
        yield from steps_in(code, is_certain=False)


def _stored(nodes: list[ast.AST]) -> Iterator[tuple[str, bool]]:
    for node in nodes:
        if isinstance(node, ast.Subscript | ast.Attribute) and type(node.ctx) is ast.Store:
            key = getattr(node, "slice", None)
            key = key.elts[-1] if isinstance(key, ast.Tuple) and key.elts else key
            yield root_name(node), isinstance(key, ast.Constant)


def _reshape_by(node: ast.AST) -> tuple[Reshape, str] | None:
    match node:
        case ast.Attribute(start, name) if name in _RESHAPES:
            while isinstance(start, ast.Call | ast.Attribute | ast.Subscript):
                start = start.func if isinstance(start, ast.Call) else start.value
            return _RESHAPES[name], root_name(start)
        case ast.Call(ast.Name()) if called_name(node) in _RESHAPES:
            return _RESHAPES[called_name(node)], ""
        case ast.Constant(str(text)) if _SQL_PIVOT.search(text):
            return Reshape.PIVOT, ""
    return None


def _is_unlabelled(value: Any) -> bool:
    """Numbers carry no labels, so `X.T @ X` on an array is no pivot."""
    kind = type(value)
    if kind is types.ModuleType:
        return str(vars(value).get("__name__")).partition(".")[0] not in PACKAGES
    if is_exactly(kind, "numpy.ndarray"):
        return value.dtype.kind in "biufc"
    return issubclass(kind, int | float)

"""What a statement may have changed, from its text and the types of the variables that it names.

None of the user's code runs here. A call counts as a change unless it is known only to read.
"""

import ast
import builtins
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...analysis.name_flow import COMPREHENSIONS
from ...analysis.source import bound_by, names_in_magic
from ...core.work import Statement
from ..look.describe import own_attribute
from .names import root_name, with_function_globals

Position = tuple[int, int]  # a line, and a byte in it, as `ast` counts them
Namespace = Mapping[str, Any]

_DATA_PACKAGES = {
    "builtins", "collections", "datetime", "decimal", "fractions", "json", "math", "matplotlib",
    "numpy", "pandas", "polars", "re", "seaborn", "statistics",
}  # fmt: skip
_CHANGING_METHODS = {
    "add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "extendleft",
    "fill", "insert", "intersection_update", "move_to_end", "pop", "popitem", "popleft", "put",
    "remove", "resize", "reverse", "rotate", "setdefault", "sort", "subtract",
    "symmetric_difference_update", "update", "__delitem__", "__setitem__",
}  # fmt: skip
_REACHING_FURTHER = {
    "copyto", "delattr", "dump", "eval", "exec", "fill_diagonal", "globals", "input", "next",
    "open", "place", "putmask", "random", "sample", "save", "savefig", "savetxt", "set_option",
    "setattr", "to_csv", "to_excel", "to_json", "to_parquet", "to_pickle", "to_sql", "vars",
}  # fmt: skip
_FIXED = (int, float, complex, str, bytes, bool, tuple, frozenset, types.NoneType)
_REPEATING = (ast.For, ast.AsyncFor, ast.While, ast.IfExp, ast.Lambda, *COMPREHENSIONS)
_INERT = (ast.Constant, ast.expr_context)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def read_statement(text: str, node: ast.stmt, namespace: Namespace) -> Statement:
    return _effects(text, _all_of(node), namespace)


def changed_before_raising(node: ast.stmt, at: Position, namespace: Namespace) -> bool:
    """`at` is the end of the operation that raised."""
    return not _effects("", _reached(node, at), namespace).only_reads


def _effects(text: str, nodes: Iterable[ast.AST], namespace: Namespace) -> Statement:
    reads, binds, alters, unknown = set[str](), set[str](), set[str](), False
    for node in nodes:
        binds.update(bound_by(node))
        match node:
            case ast.Name(name, ast.Load()):
                reads.add(name)
            case ast.AugAssign(target=ast.Name(name)):
                reads.add(name)
                alters |= set() if _is_fixed(namespace.get(name)) else {name}
            case ast.Subscript() | ast.Attribute() if type(node.ctx) is not ast.Load:
                alters.add(root_name(node))
            case ast.Call() if not _is_known(node, namespace):
                named = with_function_globals(_names(node) | names_in_magic(node), namespace)
                reads |= named
                alters |= {name for name in named if not _is_fixed(namespace[name])}
                unknown = True
            case ast.Call(func, keywords=keywords):
                if getattr(func, "attr", "") in _CHANGING_METHODS or any(
                    keyword.arg == "inplace" for keyword in keywords
                ):
                    alters.add(root_name(func))
            case ast.Await():
                unknown = True
    unknown |= "" in alters or "*" in binds
    return Statement(text, frozenset(reads), frozenset(binds), frozenset(alters - {""}), unknown)


def _all_of(node: ast.AST) -> Iterator[ast.AST]:
    """All that runs when the node does. A function's body does not."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, _FUNCTIONS):
            waiting += [*node.decorator_list, node.args]
        elif isinstance(node, ast.comprehension):
            waiting += [node.iter, *node.ifs]  # its target is its own
        else:  # a pasted table is nearly all constants
            waiting += (n for n in ast.iter_child_nodes(node) if not isinstance(n, _INERT))


def _reached(node: ast.AST, at: Position) -> Iterator[ast.AST]:
    """What may have run before the operation that ends at `at` raised."""
    if isinstance(node, ast.For | ast.AsyncFor) and at <= _end(node.iter):
        yield from _reached(node.iter, at)
    elif isinstance(node, _REPEATING) or (isinstance(node, ast.Call) and _end(node) == at):
        yield from _all_of(node)
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
        in_value = (node.value.lineno, node.value.col_offset) < at
        yield from _reached(node.value, at) if in_value else _all_of(node.value)
        stores = [n for n in _all_of(node) if isinstance(getattr(n, "ctx", None), ast.Store)]
        if not in_value and len(stores) > 1 and any(type(n) is ast.Subscript for n in stores):
            yield from stores
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from node.names[:-1]
    else:
        for child in ast.iter_child_nodes(node):
            if not hasattr(child, "lineno"):
                yield from _reached(child, at)
            elif _end(child) < at:
                yield from _all_of(child)
            elif (child.lineno, child.col_offset) < at:  # type: ignore[attr-defined]
                yield from _reached(child, at)


def _end(node: Any) -> Position:
    return node.end_lineno, node.end_col_offset


def _names(node: ast.AST) -> set[str]:
    return {found.id for found in ast.walk(node) if isinstance(found, ast.Name)}


def _is_known(call: ast.Call, namespace: Namespace) -> bool:
    """Whether it is a library's own work on plain data, which changes at most its own object."""
    words = {getattr(n, "attr", "") or getattr(n, "id", "") for n in ast.walk(call.func)}
    if words & _REACHING_FURTHER or any(k.arg in ("out", None) for k in call.keywords):
        return False
    if not all(_is_data(namespace[name]) for name in _names(call) if name in namespace):
        return False
    if not isinstance(call.func, ast.Attribute):
        return isinstance(call.func, ast.Name) and (
            call.func.id in namespace or hasattr(builtins, call.func.id)
        )
    # A list or a loop may hold anything, as in `models[0].fit(x)`, so go by the method's name.
    holder = type(namespace.get(root_name(call.func)))
    if root_name(call.func) and any(holder is kind for kind in (list, dict, tuple, type(None))):
        table = getattr(sys.modules.get("pandas"), "DataFrame", str)
        return any(hasattr(kind, call.func.attr) for kind in (str, list, dict, set, table))
    return True


def _is_data(value: Any) -> bool:
    kind = type(value)
    if kind is types.ModuleType:
        home = vars(value).get("__name__")
    elif kind is types.FunctionType or kind is types.BuiltinFunctionType:
        home = value.__module__
    else:
        home = own_attribute(value if issubclass(kind, type) else kind, "__module__")
    parts = home.split(".") if type(home) is str else [""]
    if parts[0] not in _DATA_PACKAGES or "random" in parts:
        return False
    return kind is not types.MethodType and not hasattr(kind, "__next__")


def _is_fixed(value: object) -> bool:
    kind = type(value)
    code = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
    return any(kind is fixed for fixed in (*_FIXED, *code))

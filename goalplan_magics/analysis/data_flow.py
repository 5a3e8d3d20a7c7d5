"""Which variables each assignment takes its value from."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .name_flow import NameFlow
from .source import bound_by, called_name, root_name, statements_in
from .values import Namespace, is_imported, reached

_OUTLINE = ("shape", "size", "index", "columns")  # as `len` does, they tell nothing of the values


class Assignment(NamedTuple):
    target: str
    replaces: bool  # else it changes the target in place
    keys: frozenset[str]  # the columns, items or attributes that it writes
    inputs: frozenset[str]  # the variables whose contents it reads
    nodes: tuple[ast.AST, ...]  # its value, then the loops and conditions that it runs under


def assignments(source: str, namespace: Namespace) -> Iterator[Assignment]:
    """In order, with those inside blocks. A call that is a statement assigns to its object."""
    waiting: list[tuple[ast.AST, tuple[ast.AST, ...]]]
    waiting = [(statement, ()) for statement in reversed(statements_in(source))]
    while waiting:
        node, under = waiting.pop()
        for target, value in _pairs(node, namespace):
            inputs = frozenset().union(*map(_contents_read, (value, *under)))
            keys = _keys_in(target) | _keywords_in(value)
            for name, is_bound in _written(target):
                replaces = is_bound and not isinstance(node, ast.AugAssign)
                yield Assignment(name, replaces, keys, inputs, (value, *under))
        if not bound_by(node) or isinstance(node, ast.ExceptHandler):
            head = getattr(node, "iter", None) or getattr(node, "test", None)
            inner = (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
            waiting += reversed([(n, (*under, head) if head else under) for n in inner])


class Sources:
    """For each variable that the code wrote, the names and keys that its value was made from."""

    def __init__(self, sources: Iterable[str], namespace: Namespace) -> None:
        self.of: dict[str, frozenset[str]] = {}
        self.of_key: dict[tuple[str, str], frozenset[str]] = {}
        views: dict[str, str] = {}  # as after `view = labels[:]`, where a write reaches both
        for each in (a for source in sources for a in assignments(source, namespace)):
            names = each.inputs & self.of.keys() | reached(each.inputs, namespace)
            names = frozenset(n for n in names if not is_imported(namespace.get(n), namespace))
            found = names.union(*(self.of.get(name, ()) for name in names))
            found |= _keys_in(each.nodes[0]) if names else frozenset()
            earlier = frozenset() if each.replaces else self.of.get(each.target, frozenset())
            self.of[each.target] = found | earlier
            self.of_key |= {(each.target, key): found for key in each.keys}
            if each.replaces:
                value = each.nodes[0]
                views[each.target] = root_name(value) if isinstance(value, ast.expr) else ""
            elif viewed := views.get(each.target):
                self.of[viewed] = self.of.get(viewed, frozenset()) | found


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


def _written(target: ast.AST) -> Iterator[tuple[str, bool]]:
    """Each variable, and whether it is bound, as against changed in place."""
    if isinstance(target, ast.Tuple | ast.List | ast.Starred):
        for part in ast.iter_child_nodes(target):
            yield from _written(part)
    elif names := bound_by(target):
        yield names[0], True
    elif isinstance(target, ast.expr) and (name := root_name(target)):
        yield name, False


def _keys_in(top: ast.AST) -> frozenset[str]:
    found = (getattr(node, "attr", None) or getattr(node, "value", None) for node in ast.walk(top))
    return frozenset(key for key in found if type(key) is str)


def _keywords_in(value: ast.AST) -> frozenset[str]:
    """As in `df.assign(price=0)`."""
    return frozenset(word.arg for word in getattr(value, "keywords", ()) if word.arg)


def _contents_read(top: ast.AST) -> set[str]:
    outlines: set[ast.AST] = set()
    names = set()
    for node in ast.walk(top):  # a parent comes before its children
        if isinstance(node, ast.Attribute) and node.attr in _OUTLINE:
            outlines.add(node.value)
        elif isinstance(node, ast.Call) and called_name(node) == "len":
            outlines.update(node.args)
        elif isinstance(node, ast.Name) and node not in outlines:
            names.add(node.id)
    return names & NameFlow(top).needed

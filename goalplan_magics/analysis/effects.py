"""What a statement may change in the kernel, and the record of what it did outside.

A call counts as a change unless it is known only to read.
"""

import ast
import builtins
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..tables import ADAPTERS, classes_of
from .source import bound_by, called_name, names_in_magic, root_name, statements_in
from .values import Namespace, is_data, is_fixed, is_imported, is_iterator, reached

# A method does not declare that it changes its object, so these are listed.
_CHANGING_METHODS = {
    "add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "extendleft",
    "fill", "insert", "intersection_update", "move_to_end", "partition", "pop", "popitem",
    "popleft", "put", "remove", "resize", "reverse", "rotate", "setdefault", "sort", "subtract",
    "symmetric_difference_update", "update", "__delitem__", "__setitem__",
}.union(*(adapter.changing_methods for adapter in ADAPTERS))  # fmt: skip
# The same for the data libraries' calls that change an argument, a file or a global state.
_REACHING_FURTHER = {
    "at", "copyto", "delattr", "dump", "eval", "exec", "fill_diagonal", "globals", "input", "next",
    "open", "place", "put", "put_along_axis", "putmask", "random", "sample", "save", "savefig",
    "savetxt", "set_option", "setattr", "to_csv", "to_excel", "to_json", "to_parquet", "to_pickle",
    "to_sql", "vars",
}  # fmt: skip
_WRITERS = ("write", "sink_")
_IN_PLACE = {adapter.in_place_keyword for adapter in ADAPTERS}
_INERT = (ast.Constant, ast.expr_context)
_MOST_NAMED = 5


@dataclass(frozen=True)
class Outside:
    """What code did outside the kernel: what was seen, and the calls that may have done more."""

    written: tuple[str, ...] = ()  # files that it made or replaced
    appended: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()  # that it wrote to, each by its file or address, or IN_MEMORY
    unproven: tuple[str, ...] = ()  # calls and objects that its text does not show to be harmless
    is_checked: bool = True  # else those may have changed files that were not watched

    @staticmethod
    def of(parts: Iterable["Outside"]) -> "Outside":
        """Sum up what several statements did."""
        found = list(parts)
        return Outside(
            _all_of(each.written for each in found),
            _all_of(each.appended for each in found),
            _all_of(each.deleted for each in found),
            _all_of(each.databases for each in found),
            _all_of(each.unproven for each in found),
            all(each.is_checked for each in found),
        )

    def __or__(self, other: "Outside") -> "Outside":
        return Outside.of([self, other])

    def __bool__(self) -> bool:
        return bool(self.is_seen or self.unproven)

    @property
    def is_seen(self) -> bool:
        return bool(self.written or self.accumulates)

    @property
    def accumulates(self) -> bool:
        """Tell whether doing it twice may differ from doing it once."""
        return bool(self.appended or self.deleted or self.databases)

    @property
    def kinds(self) -> str:
        """Say what was seen, with no file's name: that may come from the user's data."""
        return " and ".join(f"{verb} {thing}" for verb, thing, _ in self._seen())

    @property
    def in_words(self) -> str:
        """Say what was seen, for the user: "wrote out.csv; appended to log"."""
        here, parts = "", []
        with suppress(OSError):  # the folder may be gone
            here = os.path.join(os.getcwd(), "")
        for verb, _, names in self._seen():
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            shown = ", ".join(name.removeprefix(here) for name in names[:_MOST_NAMED])
            parts.append(f"{verb} {shown}{more}")
        return "; ".join(parts)

    def _seen(self) -> list[tuple[str, str, tuple[str, ...]]]:
        found = [
            ("wrote", "a file", self.written),
            ("appended to", "a file", self.appended),
            ("deleted", "a file", self.deleted),
            ("wrote to", "a database", self.databases),
        ]
        return [each for each in found if each[2]]


def _all_of(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


@dataclass(frozen=True)
class Statement:
    """One top-level statement, with the comments above it and the names that it may touch."""

    text: str
    reads: frozenset[str] = frozenset()
    binds: frozenset[str] = frozenset()
    alters: frozenset[str] = frozenset()  # in place
    calls_unknown: bool = False  # so it may change what it does not name, or the world outside
    outside: Outside | None = None  # None if it was not watched, as kept code and cells are not
    figures: tuple[int, ...] = ()  # a digest of each that its piece showed, if it is the last

    @property
    def changes(self) -> frozenset[str]:
        return self.binds | self.alters

    @property
    def only_reads(self) -> bool:
        return not (self.changes or self.calls_unknown)


def effects_of(source: str, namespace: Namespace) -> Statement:
    """Find what a whole cell may read and change, taking it as one statement."""
    return effects(source, nodes_run(source), namespace)


def effects(text: str, nodes: Iterable[ast.AST], namespace: Namespace) -> Statement:
    """Find what some nodes may read and change. Each is given on its own, as by `run_with`."""
    reads, binds, alters, unknown = set[str](), set[str](), set[str](), False
    handed_over = set[str]()  # to calls that may do anything with them
    calls, loops = _Calls(namespace), list[tuple[str, ast.expr]]()
    for node in nodes:
        binds.update(bound_by(node))
        match node:
            case ast.Name(name, ast.Load()):
                reads.add(name)
                if is_iterator(namespace.get(name)):
                    alters.add(name)
            case ast.AugAssign(target=ast.Name(name)):
                reads.add(name)
                if not is_fixed(namespace.get(name)):
                    alters.add(name)
            case ast.Subscript() | ast.Attribute() if type(node.ctx) is not ast.Load:
                alters.add(root_name(node))
            case ast.Subscript() if issubclass(type(namespace.get(root_name(node))), defaultdict):
                alters.add(root_name(node))  # reading a missing key adds it
            case ast.Call() if not calls.is_known(node):
                handed_over |= calls.names(node) | names_in_magic(node)
                unknown = True
            case ast.Call():
                alters |= calls.changed_by(node)
            case ast.Await():
                unknown = True
            case ast.For(ast.Name(name), items):
                loops.append((name, items))
    for name, items in loops:  # as in `for t in (a, b): t.clear()`
        if name in alters and not isinstance(items, ast.Call):
            handed_over |= calls.names(items)
    named = reached(handed_over, namespace)
    alters |= {name for name in named if not is_fixed(namespace[name])}
    unknown |= "" in alters or "*" in binds  # as in `f().a = 1` and `from m import *`
    return Statement(
        text, frozenset(reads | named), frozenset(binds), frozenset(alters - {""}), unknown
    )


def nodes_run(source: str) -> list[ast.AST]:
    """List the nodes that run when a cell does."""
    return [node for statement in statements_in(source) for node in run_with(statement)]


def run_with(node: ast.AST) -> Iterator[ast.AST]:
    """Yield all the nodes that run when this one does. A function's body does not."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            waiting += [*node.decorator_list, node.args]
        elif isinstance(node, ast.comprehension):
            waiting += [node.iter, *node.ifs]  # its target is its own
        else:  # a pasted table is nearly all constants
            waiting += (n for n in ast.iter_child_nodes(node) if not isinstance(n, _INERT))


def is_method_of_data(name: str) -> bool:
    """Tell whether strings, containers or tables have a method of this name."""
    return any(hasattr(kind, name) for kind in (str, list, dict, set, *classes_of()))


class _Calls:
    """Tells the calls that only compute from those that may change anything."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._names: dict[ast.AST, frozenset[str]] = {}

    def names(self, top: ast.AST) -> frozenset[str]:
        """Find the names under a node. They are cached, or a chain of calls would be quadratic."""
        if top not in self._names:
            for node in reversed(list(ast.walk(top))):
                own = frozenset([node.id] if isinstance(node, ast.Name) else ())
                self._names[node] = own.union(*(self._names[n] for n in ast.iter_child_nodes(node)))
        return self._names[top]

    def is_known(self, call: ast.Call) -> bool:
        """Tell whether it is a library's work on plain data, which changes at most its object."""
        namespace, name, root = self._namespace, called_name(call), root_name(call.func)
        if name in _REACHING_FURTHER or name.startswith(_WRITERS) or _is_random(call.func):
            return False
        if any(keyword.arg in ("out", None) for keyword in call.keywords):
            return False
        if not all(is_data(namespace[each]) for each in self.names(call) if each in namespace):
            return False
        if not isinstance(call.func, ast.Attribute):
            return bool(name) and (name in namespace or hasattr(builtins, name))
        # A list or a loop may hold anything, as in `models[0].fit(x)`, so go by the method's name.
        holder = type(namespace.get(root))
        if root and any(holder is kind for kind in (list, dict, tuple, type(None))):
            return is_method_of_data(name)
        return True

    def changed_by(self, call: ast.Call) -> frozenset[str]:
        """Name the variables that a known call changes in place."""
        root = root_name(call.func)
        is_changing = isinstance(call.func, ast.Attribute) and call.func.attr in _CHANGING_METHODS
        if not (is_changing or any(keyword.arg in _IN_PLACE for keyword in call.keywords)):
            return frozenset()
        value = self._namespace.get(root, vars(builtins).get(root))
        if issubclass(type(value), type) and call.args:  # as in `list.clear(rows)`
            return self.names(call.args[0])
        is_function = isinstance(getattr(call.func, "value", None), ast.Name)  # as `np.sort` is
        if is_function and (type(value) is str or is_imported(value, self._namespace)):
            return frozenset()
        return frozenset([root])


def _is_random(callee: ast.expr) -> bool:
    """Tell whether it is a function of a `random` module, as `np.random.rand` is."""
    return isinstance(callee, ast.Attribute) and getattr(callee.value, "attr", "") == "random"

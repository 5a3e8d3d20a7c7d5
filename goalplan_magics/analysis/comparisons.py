"""What a check sets against what, through its set-up and the notebook's functions."""

import ast
import builtins
import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .name_flow import in_order
from .reach import files_named, value_of, with_imports
from .source import bound_by
from .values import Namespace, Place, has_named_parts, is_imported, reached, value_at

ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
Places = frozenset[Place]  # a file's place holds only its `Path`
_NONE: Places = frozenset()


class Side(NamedTuple):
    """One operand of a comparison or call, or the whole of an `assert`."""

    own: Places
    other: Places  # the other operands
    position_score: (
        int  # 1 where what is tested is usually written, -1 where the truth is, 0 if unknown
    )
    is_ordering: bool = False


class Comparisons:
    """A place is as narrow as the check reads it: `df.a` and `df.b` are two."""

    def __init__(self, check: ast.AST, namespace: Namespace) -> None:
        self.sides: list[Side] = []
        self.given: dict[Place, Places] = {}  # what each of the notebook's functions works on
        self._namespace, self._roots = namespace, with_imports(check, namespace)
        self._found: dict[ast.AST, Places] = {}
        self._exact: dict[ast.AST, Place] = {}  # the nodes that are a place and no more
        self._local: dict[str, Places] = {}
        self._bound_to: dict[ast.AST, ast.AST] = {}
        waiting = [(check, False)]
        while waiting:
            node, is_ready = waiting.pop()
            if is_ready:
                self._found[node] = self._read(node)
            else:
                self._note_targets(node)
                waiting += [(node, True), *((child, False) for child in reversed(in_order(node)))]
        self.reads = set(self._found[check])

    def _note_targets(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([target, *_], value) | ast.NamedExpr(target, value):
                pass
            case ast.For(target, value) | ast.comprehension(target, value):
                pass
            case ast.withitem(value, ast.expr() as target):
                pass
            case _:
                return
        self._bound_to |= dict.fromkeys(ast.walk(target), value)

    def _read(self, node: ast.AST) -> Places:
        found = self._found
        if place := self._place_of(node):
            self._exact[node] = place
            behind = reached(place[:1], self._namespace) - {place[0]} if len(place) == 1 else ()
            names = (n for n in behind if not is_imported(self._namespace[n], self._namespace))
            return frozenset([place, *((name,) for name in names)])
        places = _NONE.union(*(found[child] for child in ast.iter_child_nodes(node)))
        match node:
            case ast.Name(name, ast.Load()):
                return self._local.get(name, _NONE)
            case ast.Constant(value):
                return frozenset((path,) for path in files_named(value))
            case ast.Compare(left, ops, rest):
                is_ordering = any(isinstance(op, ORDERINGS) for op in ops)
                self._oppose([found[each] for each in (left, *rest)], is_ordering=is_ordering)
            case ast.BinOp(left, ast.Sub(), right) | ast.Subscript(left, right):
                self._oppose([found[left], found[right]])
            case ast.Call():
                self._read_call(node)
            case ast.Assert(test):
                is_and = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
                for claim in getattr(test, "values", ()) if is_and else [test]:
                    self.sides.append(Side(found[claim], _NONE, 0))
            case ast.Expr():
                self.sides.append(Side(places, _NONE, 0))
            case ast.arg(name):
                self._local[name] = _NONE
        for name in bound_by(node):
            self._local[name] = found.get(self._bound_to.get(node, node), places)
        return places

    def _place_of(self, node: ast.AST) -> Place:
        namespace = self._namespace
        match node:
            case ast.Name(name, ast.Load()) if name not in self._local:
                if name not in namespace:
                    return () if hasattr(builtins, name) else (name,)
                return () if is_imported(namespace[name], namespace) else (name,)
            case ast.Attribute(owner, key) | ast.Subscript(owner, ast.Constant(str(key))):
                if (place := self._exact.get(owner)) and has_named_parts(
                    value := value_at(place, namespace)
                ):
                    is_method = isinstance(node, ast.Attribute) and hasattr(type(value), key)
                    return () if is_method else (*place, key)
        return ()

    def _read_call(self, call: ast.Call) -> None:
        found, function = self._found, value_of(call.func, self._roots)
        operands = [found[each] for each in (*call.args, *(word.value for word in call.keywords))]
        names = [*_parameters(function), *[""] * len(call.args)][: len(call.args)]
        names += [word.arg or "" for word in call.keywords]
        # A metric takes the truth first, and says so: `y_true`, `labels_true`.
        is_truth = dict(zip(operands, (name.endswith("_true") for name in names), strict=True))
        operands.sort(key=is_truth.__getitem__)
        if callee := self._exact.get(call.func):
            inner = sorted(found[call.func] - {callee}, key=str)
            self.given[callee] = _NONE.union(inner, *operands)
            self._oppose([*operands, *(frozenset([each]) for each in inner)], known=len(operands))
        else:
            self._oppose([found[call.func], *operands] if found[call.func] else operands)

    def _oppose(
        self, operands: Sequence[Places], *, known: int | None = None, is_ordering: bool = False
    ) -> None:
        """The first is what is tested, by custom. Past the first `known`, the order is unknown."""
        filled = [each for each in operands if each]
        known = len(filled) if known is None else sum(map(bool, operands[:known]))
        for index, own in enumerate(filled):
            other = _NONE.union(*filled[:index], *filled[index + 1 :])
            position_score = 0 if index >= known else -1 if index else 1
            self.sides.append(Side(own, other, position_score, is_ordering))


def _parameters(function: Any) -> list[str]:
    with suppress(TypeError, ValueError):
        if inspect.isfunction(function):
            return list(inspect.signature(function).parameters)
    return []

"""Following a name such as `model.steps[0]` to its value, without running the user's code."""

import ast
import sys
import types
from collections import deque
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from ...analysis.source import parse_python
from ...analysis.tables import adapter_of, is_table
from ...analysis.tables.classes import is_exactly, own_attribute
from ...analysis.tables.plain_values import is_plain, kinds_in
from ...analysis.values import ABSENT, attributes_of, bases_of, members_of
from ...core.look import LookError
from .describe import label_of

_FORM = "inspect takes a name, with attributes and literal subscripts, as in df['price']. "
_PUBLIC_DUNDERS = ("__init__", "__call__", "__version__")
_TABLE_ATTRIBUTES = ("columns", "index", "dtypes", "dtype", "shape")
_OUR_PACKAGE = __name__.partition(".")[0]


class Step(NamedTuple):
    key: Any
    is_attribute: bool


def read_place(text: str) -> tuple[str, list[Step]]:
    tree, steps = parse_python(text.strip("`@ \n")), list[Step]()
    match tree:
        case ast.Module([ast.Expr(node)]):
            pass
        case _:
            raise LookError(_FORM.strip())
    while not isinstance(node, ast.Name):
        if isinstance(node, ast.Attribute):
            steps.insert(0, Step(node.attr, is_attribute=True))
        elif isinstance(node, ast.Subscript):
            steps.insert(0, Step(_literal(node.slice), is_attribute=False))
        else:
            raise LookError(f"{_FORM}It makes no calls: use query or run_python for those.")
        node = node.value
    return node.id, steps


def _literal(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Slice):
        return slice(*map(_literal, (node.lower, node.upper, node.step)))
    if isinstance(node, ast.Tuple):
        return tuple(map(_literal, node.elts))
    try:
        return node and ast.literal_eval(node)
    except (ValueError, TypeError):
        raise LookError(f"{_FORM}To filter a table, use query.") from None


def root_value(name: str, variables: Mapping[str, object]) -> object:
    """A variable, or a module that has been imported under any name."""
    if name in variables:
        return variables[name]
    if name == "mcp" and (ours := sys.modules.get(f"{_OUR_PACKAGE}.mcp_client.servers")):
        return ours.mcp  # which the model was told of, and may not have imported yet
    if name in sys.modules and not name.startswith("_"):
        return sys.modules[name]
    near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, variables, 1))
    raise LookError(f"there is no variable {name}.{near}")


def follow(value: Any, steps: list[Step]) -> Any:
    for key, is_attribute in steps:
        value = _attribute(value, key) if is_attribute else _item(value, key)
    return value


def _attribute(owner: Any, name: str) -> Any:
    kind, own = type(owner), attributes_of(owner)
    is_ours = kind is types.ModuleType and own.get("__name__", "").startswith(_OUR_PACKAGE)
    if (name.startswith("_") and name not in _PUBLIC_DUNDERS) or is_ours:
        raise LookError(f"{name} is private.")
    if adapter_of(owner):
        if name in _TABLE_ATTRIBUTES and hasattr(kind, name):
            return getattr(owner, name)
        if is_table(owner) and not hasattr(kind, name) and _position(owner, name) is not None:
            return _item(owner, name)
    is_class = issubclass(kind, type)
    found = (members_of(base).get(name, ABSENT) for base in bases_of(owner if is_class else kind))
    member = next((each for each in found if each is not ABSENT), ABSENT)
    if name in own and type(member) is not property:
        return own[name]
    if member is ABSENT:
        raise LookError(f"this {own_attribute(kind, '__name__')} has no attribute {name}.")
    if type(member) in (staticmethod, classmethod):
        return member.__func__
    is_slot = type(member) is types.MemberDescriptorType
    is_field = type(member) is types.GetSetDescriptorType and (
        is_plain(kind) or is_exactly(kind, "numpy.ndarray")
    )
    if (is_slot or is_field) and not is_class:
        try:
            return member.__get__(owner)
        except AttributeError:
            raise LookError(f"{name} is not set.") from None
    if name in _tuple_fields(owner):
        return tuple.__getitem__(owner, _tuple_fields(owner).index(name))
    return member  # a method, a class's value, or a property that is shown and not run


def _tuple_fields(owner: object) -> tuple[str, ...]:
    """Of a named tuple."""
    bases = bases_of(type(owner)) if issubclass(type(owner), tuple) else ()
    return tuple(next(filter(None, (members_of(base).get("_fields") for base in bases)), ()))


def _item(owner: Any, key: Any) -> Any:
    """Through the built-in class, so that neither `__getitem__` nor `__missing__` is called."""
    kind = type(owner)
    try:
        if (adapter := adapter_of(owner)) and is_table(owner):
            if (position := _position(owner, key)) is None:
                raise LookError(f"the table has no column {key!r}. For rows, use query.")
            return adapter.column_at(owner, position)
        if issubclass(kind, dict):
            if not all(is_plain(each) or each is tuple for each in kinds_in([*dict.keys(owner)])):
                raise LookError("its keys are objects, which inspect does not compare.")
            if (found := dict.get(owner, key, ABSENT)) is ABSENT:
                raise LookError(f"there is no key {key!r}.")
            return found
        sequences: tuple[Any, ...] = (list, tuple, str, bytes, deque)
        if base := next((each for each in sequences if issubclass(kind, each)), None):
            return base.__getitem__(owner, key)
        if adapter or is_exactly(kind, "numpy.ndarray"):
            return owner[key]
    except (LookupError, TypeError, ValueError) as error:
        raise LookError(f"{key!r} does not work there: {type(error).__name__}: {error}") from None
    raise LookError(f"a subscript on this {own_attribute(kind, '__name__')} would run its code.")


def _position(table: object, label: object) -> int | None:
    adapter = adapter_of(table)
    names = adapter.column_names(table) if adapter else ()
    kind = type(label)
    same = (n for n, name in enumerate(names) if label_of(name) == label_of(label))
    return next((n for n in same if kind is not str or names[n] == label), None)

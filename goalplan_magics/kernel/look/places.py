"""Following a name such as `model.steps[0]` to its value, without running the user's code.

What is stored is read as it is. A library's property, `__getattr__` or subscript is run, and is
stopped if it goes to run the user's code, or to use a file, a connection or the network.
"""

import ast
import os
import sys
import types
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property, partial
from operator import getitem
from typing import Any, NamedTuple

from ...analysis.source import parse_python
from ...core.look import LookError
from ...core.text import one_line
from ...introspection.connections import is_connection
from ...introspection.objects import (
    ABSENT,
    attributes_of,
    bases_of,
    is_plain,
    kinds_in,
    members_of,
    own_attribute,
)
from ...introspection.watching import Stopped, leads_outside, watched
from ...tables import adapter_of, is_table
from .definitions import is_definition, is_users_function
from .describe import label_of
from .query_tables import is_lazy

_FORM = "inspect takes a name, with attributes and literal subscripts, as in df['price']. "
_PUBLIC_DUNDERS = ("__init__", "__call__", "__version__")
_OUR_PACKAGE = __name__.partition(".")[0]


class Step(NamedTuple):
    key: Any
    is_attribute: bool


class NotStored(LookError):
    """Only running some code would tell what is there."""


_FIELDS = (types.MemberDescriptorType, type(Step.key))  # a slot, and a named tuple's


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
    """Through what is stored alone, so that no code runs. Else it raises `NotStored`."""
    for key, is_attribute in steps:
        value = _attribute(value, key) if is_attribute else _item(value, key)
        if type(value) is type(os.environ):
            raise LookError("the environment's variables are private.")
    return value


def evaluate(value: Any, steps: list[Step]) -> Any:
    """Through what a library computes, too."""
    for step in steps:
        if is_connection(value):
            raise LookError("it leads through a connection. Inspect that by its own name.")
        try:
            value = follow(value, [step])
        except NotStored:
            value = _computed(value, step)
    return value


def run_library(function: Callable[[], Any], owner: object) -> Any:
    """Call a library's code on `owner`. Raises `Stopped`, with what it was about to do."""
    if is_lazy(owner):
        raise Stopped("compute a lazy table. Use query")
    if leads_outside(type(owner)):  # whose compiled parts could not be watched
        raise Stopped("use a file or connection")
    if any(type(held) is types.GeneratorType for held in attributes_of(owner).values()):
        raise Stopped("read from a generator, and so use it up")
    return watched(function)


def _computed(owner: Any, step: Step) -> Any:
    kind = own_attribute(type(owner), "__name__")
    spelt = f".{step.key}" if step.is_attribute else f"[{step.key!r}]"
    try:
        return run_library(
            partial(getattr if step.is_attribute else getitem, owner, step.key), owner
        )
    except Stopped as stop:
        raise LookError(f"reading {spelt} of this {kind} would {stop}.") from None
    except Exception as error:
        is_absent = isinstance(error, AttributeError) and member_of(owner, step.key) is ABSENT
        if step.is_attribute and is_absent:
            raise LookError(f"this {kind} has no attribute {step.key}.") from None
        why = one_line(f"{type(error).__name__}: {error}", 300)
        raise LookError(f"reading {spelt} of this {kind} raises {why}") from None


def _attribute(owner: Any, name: str) -> Any:
    kind, own = type(owner), attributes_of(owner)
    is_ours = kind is types.ModuleType and own.get("__name__", "").startswith(_OUR_PACKAGE)
    if (name.startswith("_") and name not in _PUBLIC_DUNDERS) or is_ours:
        raise LookError(f"{name} is private.")
    member = member_of(owner, name)
    if type(member) is staticmethod or type(member) is classmethod:
        member = member.__func__
    if member is ABSENT and is_table(owner) and _position(owner, name) is not None:
        return _item(owner, name)
    if name in own and not _has_method(member, "__set__"):
        return own[name]
    is_property = type(member) is property or type(member) is cached_property
    is_shown = is_definition(member) and (
        not is_property or issubclass(kind, type) or is_users_function(member)
    )
    if member is not ABSENT and (is_shown or not _has_method(member, "__get__")):
        return member  # a method, a class's value, or a property that is shown and not run
    if type(member) in _FIELDS and not issubclass(kind, type):
        with suppress(AttributeError):
            return member.__get__(owner)
    raise NotStored(f"{name} is not stored in this {own_attribute(kind, '__name__')}.")


def member_of(owner: object, name: str) -> Any:
    """What its class has under this name. A class is asked itself."""
    kind: Any = owner if issubclass(type(owner), type) else type(owner)
    found = (members_of(base).get(name, ABSENT) for base in bases_of(kind))
    return next((each for each in found if each is not ABSENT), ABSENT)


def _has_method(value: object, name: str) -> bool:
    return any(name in members_of(base) for base in bases_of(type(value)))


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
    except (LookupError, TypeError, ValueError) as error:
        raise LookError(f"{key!r} does not work there: {type(error).__name__}: {error}") from None
    raise NotStored(f"this {own_attribute(kind, '__name__')} computes its items.")


def _position(table: object, label: object) -> int | None:
    adapter = adapter_of(table)
    names = adapter.column_names(table) if adapter else ()
    kind = type(label)
    same = (n for n, name in enumerate(names) if label_of(name) == label_of(label))
    return next((n for n in same if kind is not str or names[n] == label), None)

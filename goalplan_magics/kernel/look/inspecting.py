"""`inspect`: following a name such as `model.steps[0]` to its value, and showing that.

None of the model's code runs, nor any of the user's. What is stored is read as it is. A library's
property, `__getattr__` or subscript is run, and is stopped if it goes to run the user's code, or to
use a file, a connection or the network.
"""

import ast
import os
import sys
import time
import types
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import islice
from operator import getitem
from typing import Any, NamedTuple

from ...analysis.source import parse_python
from ...core.look import LookError
from ...core.text import Mask, head_and_tail, one_line
from ...introspection.connections import is_connection
from ...introspection.objects import (
    ABSENT,
    attributes_of,
    bases_of,
    is_exactly,
    members_of,
    own_attribute,
)
from ...introspection.watching import Stopped, leads_outside, watched
from ...tables import ADAPTERS, adapter_of, is_table, shape_of
from ...tables.scalars import is_plain, kinds_in, text_of
from .definitions import (
    definition,
    is_definition,
    is_own_definition,
    is_users_function,
    needs_to_show,
)
from .describe import describe, label_of, shown_positions
from .profile import SECONDS, profile
from .query_tables import is_lazy

_MOST_ITEMS = 30
_MOST_CELLS = 100
_MOST_FIELDS = 60
_ITEM_CHARS = 300
_READ_CHARS = 100_000  # of a string, before it is masked and cut
_FORM = "inspect takes a name, with attributes and literal subscripts, as in df['price']. "
_PUBLIC_DUNDERS = ("__init__", "__call__", "__version__")
_OUR_PACKAGE = __name__.partition(".")[0]


def needs_of(name: str, variables: Mapping[str, object], *, shares_cells: bool) -> frozenset[str]:
    """Name the share words that inspecting this name needs, without computing anything of the
    user's.

    Even whether a key exists is a value, so no error tells that.
    """
    root, steps = read_place(name)
    value = _root_value(root, variables)
    for step in steps:
        if is_definition(value) and not is_own_definition(value):  # a library's module or class
            value = evaluate(value, [step])
            continue
        try:
            value = follow(value, [step])
        except LookError:
            return frozenset(["values"])
    if not is_definition(value):
        return frozenset(["values"])
    needs = needs_to_show(value)
    if not all(step.is_attribute for step in steps):
        needs.add("values")
    return frozenset(needs - {"history"} if shares_cells else needs)


def inspect_name(name: str, variables: Mapping[str, object], mask: Mask) -> str:
    """Show what a name holds: code as its definition, and any other value as its contents."""
    root, steps = read_place(name)
    start = _root_value(root, variables)
    try:
        value = follow(start, steps)
    except _NotStored:
        value = evaluate(start, steps)
        if is_definition(value) and needs_to_show(value) - {"values"}:  # `needs_of` saw no further
            return f"{name}: the user's own {_described(value)}. Inspect it by its own name."
    if is_definition(value):
        return definition(name, value)
    for adapter in ADAPTERS:
        value = adapter.as_profiled(value)
    return "\n".join(filter(None, [f"{name}: {_described(value)}", *_contents(value, mask)]))


def _described(value: object) -> str:
    """Describe a value. A connection is only named, as more would read its database."""
    return own_attribute(type(value), "__name__") if is_connection(value) else describe(value)


def _contents(value: Any, mask: Mask) -> list[str]:
    kind = type(value)
    if adapter_of(value):
        summary = profile(value, time.monotonic() + SECONDS, mask)
        return [*_all_rows(value, mask), summary, _other_columns(value)]
    if kind is str or kind is bytes:
        return [repr(head_and_tail(mask(str(value[:_READ_CHARS])), 4000))]
    if is_plain(kind):
        return [_exactly(value)]
    if is_exactly(kind, "numpy.ndarray"):
        return _array(value, mask)
    for adapter in ADAPTERS:
        if (labels := adapter.first_labels(value, _MOST_ITEMS)) is not None:
            return [_brief(labels, mask, 2000), f"length {len(value):,}"]
    if is_connection(value):
        return []
    if is_lazy(value):
        return ["It is lazy, so nothing is counted here. query reads it by its variable's name."]
    return [*(_items(value, mask) or _printed(value, mask)), *_fields(value, mask)]


def _printed(value: object, mask: Mask) -> list[str]:
    """Return a value's `repr`, if that runs none of the user's code and says anything."""
    try:
        text = _run_library(partial(repr, value), value)
    except (Stopped, Exception):
        return []
    return [] if " at 0x" in text else [head_and_tail(mask(text[:_READ_CHARS]), 3000)]


def _exactly(value: object) -> str:
    is_float = is_plain(type(value)) and type(value).__name__.startswith("float")
    return str(value) if is_float else text_of(value, depth=1)


def _all_rows(table: object, mask: Mask) -> list[str]:
    """List all the rows of a small table, such as a fit's coefficients, with their index."""
    adapter, (rows, width, *_) = adapter_of(table), (*shape_of(table), 1)
    if not adapter or not 0 < rows <= _MOST_ITEMS or rows * width > _MOST_CELLS:
        return []
    with suppress(Exception):  # the profile says which column cannot be read
        columns = [*adapter.index_columns(table), *adapter.columns(table, range(width))]
        cells = zip(*(column.at(list(range(rows))) for column in columns), strict=True)
        lines = [" | ".join(one_line(mask(_exactly(cell)), 60) for cell in row) for row in cells]
        return [" | ".join(label_of(column.name) for column in columns), *lines]
    return []


def _other_columns(table: object) -> str:
    adapter = adapter_of(table)
    names = adapter.column_names(table) if adapter and is_table(table) else ()
    shown = set(shown_positions(len(names)))
    others = ", ".join(label_of(names[n]) for n in range(min(len(names), 300)) if n not in shown)
    return f"Not profiled, so inspect each by itself: {one_line(others, 1000)}" if others else ""


def _array(array: Any, mask: Mask) -> list[str]:
    first = [f"starts {_brief(array.flat[:12].tolist(), mask)}"]
    if array.dtype.kind not in "iuf" or not array.size:
        return first
    numpy = sys.modules["numpy"]
    least, most = numpy.fmin.reduce(array, None), numpy.fmax.reduce(array, None)
    has_gaps = array.dtype.kind == "f" and numpy.isnan(array.min())
    missing = int(numpy.isnan(array).sum()) if has_gaps else 0
    return [*first, f"from {text_of(least)} to {text_of(most)}; {missing:,} NaN"]


def _items(value: Any, mask: Mask) -> list[str]:
    """List a container's first items, through the built-in class: a subclass may override it."""
    containers: tuple[Any, ...] = (dict, list, tuple, set, frozenset, deque)
    base = next((each for each in containers if issubclass(type(value), each)), None)
    if base is None:
        return []
    pairs = dict.items(value) if base is dict else enumerate(base.__iter__(value))
    lines = [
        f"{_brief(key, mask)}: {_brief(item, mask)}" for key, item in islice(pairs, _MOST_ITEMS)
    ]
    more = base.__len__(value) - len(lines)
    return [*lines, f"and {more:,} more"] if more else lines


def _fields(value: object, mask: Mask) -> list[str]:
    """List an object's public attributes, and name its methods and properties."""
    fields, code = dict(attributes_of(value)), dict[str, str]()
    for base in bases_of(type(value))[:-1]:
        for name, member in members_of(base).items():
            if name.startswith("_") or members_of(base).get("__module__") is None:
                continue
            if type(member) is types.MemberDescriptorType:
                with suppress(AttributeError):
                    fields[name] = member.__get__(value)
            elif is_definition(member) and type(member) not in (property, cached_property):
                code[name] = "Methods"
            elif _has_method(member, "__get__"):
                code[name] = "Properties, not run"
    with suppress(Stopped, Exception):  # those that its library's `__getattr__` gives
        for name in _run_library(partial(dir, value), value):
            is_other = name not in fields and _member_of(value, name) is ABSENT
            if is_other and not name.startswith("_"):
                code[name] = "Other attributes"
    public = [(n, v) for n, v in fields.items() if type(n) is str and not n.startswith("_")]
    lines = [f".{name} = {_brief(field, mask)}" for name, field in public[:_MOST_FIELDS]]
    if len(public) > len(lines):
        lines.append(f"and {len(public) - len(lines):,} more")
    for heading in sorted(set(code.values())):
        names = ", ".join(name for name, under in code.items() if under == heading)
        lines.append(f"{heading}: {one_line(names, 800)}")
    return lines


def _brief(value: object, mask: Mask, limit: int = _ITEM_CHARS) -> str:
    text = text_of(value[:_READ_CHARS] if type(value) is str else value, depth=2)
    return one_line(mask(f"<{_described(value)}>" if text.startswith("<") else text), limit)


# Following a name


class Step(NamedTuple):
    """One attribute or subscript of a name."""

    key: Any
    is_attribute: bool

    def __str__(self) -> str:
        return f".{self.key}" if self.is_attribute else f"[{self.key!r}]"


class _NotStored(LookError):
    """Only running some code would tell what is there."""


_FIELD_KINDS = (types.MemberDescriptorType, type(Step.key))  # a slot, and a named tuple's


def read_place(text: str) -> tuple[str, list[Step]]:
    """Split a name such as `df['price'].values` into its variable and its steps."""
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
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        raise LookError(f"{_FORM}To filter a table, use query.") from None


def _root_value(name: str, variables: Mapping[str, object]) -> object:
    """Return a variable, or a module that has been imported under any name."""
    if name in variables:
        return variables[name]
    if name == "mcp" and (ours := sys.modules.get(f"{_OUR_PACKAGE}.mcp_client.servers")):
        return ours.mcp  # which the model was told of, and may not have imported yet
    if name in sys.modules and not name.startswith("_"):
        return sys.modules[name]
    near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, variables, 1))
    raise LookError(f"there is no variable {name}.{near}")


def follow(value: Any, steps: list[Step]) -> Any:
    """Follow the steps through what is stored, and raise where code would have to run."""
    for key, is_attribute in steps:
        value = _stored_attribute(value, key) if is_attribute else _stored_item(value, key)
        if type(value) is type(os.environ):
            raise LookError("the environment's variables are private.")
    return value


def evaluate(value: Any, steps: list[Step]) -> Any:
    """Follow the steps through what is stored, and through what a library computes."""
    for step in steps:
        if is_connection(value):
            raise LookError("it leads through a connection. Inspect that by its own name.")
        try:
            value = follow(value, [step])
        except _NotStored:
            value = _computed(value, step)
    return value


def _run_library(function: Callable[[], Any], owner: object) -> Any:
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
    get = getattr if step.is_attribute else getitem
    try:
        return _run_library(partial(get, owner, step.key), owner)
    except Stopped as stop:
        raise LookError(f"reading {step} of this {kind} would {stop}.") from None
    except Exception as error:
        is_absent = isinstance(error, AttributeError) and _member_of(owner, step.key) is ABSENT
        if step.is_attribute and is_absent:
            raise LookError(f"this {kind} has no attribute {step.key}.") from None
        why = one_line(f"{type(error).__name__}: {error}", 300)
        raise LookError(f"reading {step} of this {kind} raises {why}") from None


def _stored_attribute(owner: Any, name: str) -> Any:
    """Read an attribute as Python would, but raise `_NotStored` before any code runs."""
    kind, own = type(owner), attributes_of(owner)
    is_ours = kind is types.ModuleType and own.get("__name__", "").startswith(_OUR_PACKAGE)
    if (name.startswith("_") and name not in _PUBLIC_DUNDERS) or is_ours:
        raise LookError(f"{name} is private.")
    member = _member_of(owner, name)
    if type(member) is staticmethod or type(member) is classmethod:
        member = member.__func__
    if member is ABSENT and is_table(owner) and _position(owner, name) is not None:
        return _stored_item(owner, name)
    if name in own and not _has_method(member, "__set__"):
        return own[name]
    is_property = type(member) is property or type(member) is cached_property
    is_shown = is_definition(member) and (
        not is_property or issubclass(kind, type) or is_users_function(member)
    )
    if member is not ABSENT and (is_shown or not _has_method(member, "__get__")):
        return member  # a method, a class's value, or a property that is shown and not run
    if type(member) in _FIELD_KINDS and not issubclass(kind, type):
        with suppress(AttributeError):
            return member.__get__(owner)
    raise _NotStored(f"{name} is not stored in this {own_attribute(kind, '__name__')}.")


def _member_of(owner: object, name: str) -> Any:
    """Look a name up in a value's class, or in the value if that is a class."""
    kind: Any = owner if issubclass(type(owner), type) else type(owner)
    found = (members_of(base).get(name, ABSENT) for base in bases_of(kind))
    return next((each for each in found if each is not ABSENT), ABSENT)


def _has_method(value: object, name: str) -> bool:
    return any(name in members_of(base) for base in bases_of(type(value)))


def _stored_item(owner: Any, key: Any) -> Any:
    """Subscript through the built-in class, so that no `__getitem__` or `__missing__` runs."""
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
    raise _NotStored(f"this {own_attribute(kind, '__name__')} computes its items.")


def _position(table: object, label: object) -> int | None:
    adapter = adapter_of(table)
    names = adapter.column_names(table) if adapter else ()
    kind = type(label)
    same = (n for n, name in enumerate(names) if label_of(name) == label_of(label))
    return next((n for n in same if kind is not str or names[n] == label), None)

"""`inspect`: what a name holds. None of the model's code runs, and no property of the user's."""

import sys
import time
import types
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any

from ...core.look import LookError
from ...core.text import Mask, head_and_tail, one_line
from ...introspection.connections import is_connection
from ...introspection.objects import (
    ABSENT,
    attributes_of,
    bases_of,
    is_exactly,
    is_plain,
    members_of,
    own_attribute,
    text_of,
)
from ...introspection.watching import Stopped
from ...tables import ADAPTERS, adapter_of, is_table, shape_of
from .definitions import definition, is_definition, is_own_definition, needs_to_show
from .describe import describe, label_of, shown_positions
from .places import NotStored, evaluate, follow, member_of, read_place, root_value, run_library
from .profile import SECONDS, profile
from .query_tables import is_lazy

_MOST_ITEMS = 30
_MOST_CELLS = 100
_MOST_FIELDS = 60
_ITEM_CHARS = 300
_READ_CHARS = 100_000  # of a string, before it is masked and cut


def needs_of(name: str, variables: Mapping[str, object], *, shares_cells: bool) -> frozenset[str]:
    """Nothing of the user's is computed. Even whether a key exists is a value: no error tells."""
    root, steps = read_place(name)
    value = root_value(root, variables)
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
    needs = needs_to_show(value) | ({"values"} if any(not s.is_attribute for s in steps) else set())
    return frozenset(needs - {"history"} if shares_cells else needs)


def inspect_name(name: str, variables: Mapping[str, object], mask: Mask) -> str:
    root, steps = read_place(name)
    start = root_value(root, variables)
    try:
        value = follow(start, steps)
    except NotStored:
        value = evaluate(start, steps)
        if is_definition(value) and needs_to_show(value) - {"values"}:  # `needs_of` saw no further
            return f"{name}: the user's own {_described(value)}. Inspect it by its own name."
    if is_definition(value):
        return definition(name, value)
    for adapter in ADAPTERS:
        value = adapter.as_profiled(value)
    return "\n".join(filter(None, [f"{name}: {_described(value)}", *_contents(value, mask)]))


def _described(value: object) -> str:
    """Describing a connection would read its database."""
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
            return [_item(labels, mask, 2000), f"length {len(value):,}"]
    if is_connection(value):
        return []
    if is_lazy(value):
        return ["It is lazy, so nothing is counted here. query reads it by its variable's name."]
    return [*(_items(value, mask) or _printed(value, mask)), *_fields(value, mask)]


def _printed(value: object, mask: Mask) -> list[str]:
    """As its library prints it, where that runs none of the user's code and says anything."""
    try:
        text = run_library(partial(repr, value), value)
    except (Stopped, Exception):
        return []
    return [] if " at 0x" in text else [head_and_tail(mask(text[:_READ_CHARS]), 3000)]


def _exactly(value: object) -> str:
    is_float = own_attribute(type(value), "__name__").startswith("float") and is_plain(type(value))
    return str(value) if is_float else text_of(value, depth=1)


def _all_rows(table: object, mask: Mask) -> list[str]:
    """Those of a small table, such as a fit's coefficients, each after its index."""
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
    return others and f"Not profiled, so inspect each by itself: {one_line(others, 1000)}"


def _array(array: Any, mask: Mask) -> list[str]:
    first = [f"starts {_item(array.flat[:12].tolist(), mask)}"]
    if array.dtype.kind not in "iuf" or not array.size:
        return first
    numpy = sys.modules["numpy"]
    least, most = numpy.fmin.reduce(array, None), numpy.fmax.reduce(array, None)
    has_gaps = array.dtype.kind == "f" and numpy.isnan(array.min())
    missing = int(numpy.isnan(array).sum()) if has_gaps else 0
    return [*first, f"from {text_of(least)} to {text_of(most)}; {missing:,} NaN"]


def _items(value: Any, mask: Mask) -> list[str]:
    """Through the built-in class, as a subclass may have methods of its own."""
    containers: tuple[Any, ...] = (dict, list, tuple, set, frozenset, deque)
    base = next((each for each in containers if issubclass(type(value), each)), None)
    if base is None:
        return []
    pairs = dict.items(value) if base is dict else enumerate(base.__iter__(value))
    lines = [f"{_item(key, mask)}: {_item(item, mask)}" for key, item in islice(pairs, _MOST_ITEMS)]
    more = base.__len__(value) - len(lines)
    return [*lines, f"and {more:,} more"] if more else lines


def _fields(value: object, mask: Mask) -> list[str]:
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
            elif any("__get__" in members_of(each) for each in bases_of(type(member))):
                code[name] = "Properties, not run"
    with suppress(Stopped, Exception):  # those that its library's `__getattr__` gives
        for name in run_library(partial(dir, value), value):
            is_other = name not in fields and member_of(value, name) is ABSENT
            if is_other and not name.startswith("_"):
                code[name] = "Other attributes"
    public = [(n, v) for n, v in fields.items() if type(n) is str and not n.startswith("_")]
    lines = [f".{name} = {_item(field, mask)}" for name, field in public[:_MOST_FIELDS]]
    if len(public) > len(lines):
        lines.append(f"and {len(public) - len(lines):,} more")
    for heading in sorted(set(code.values())):
        names = ", ".join(name for name, under in code.items() if under == heading)
        lines.append(f"{heading}: {one_line(names, 800)}")
    return lines


def _item(value: object, mask: Mask, limit: int = _ITEM_CHARS) -> str:
    text = text_of(value[:_READ_CHARS] if type(value) is str else value, depth=2)
    return one_line(mask(f"<{_described(value)}>" if text.startswith("<") else text), limit)

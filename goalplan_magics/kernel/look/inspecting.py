"""`inspect`: what a name holds. None of the model's code runs, and no property of the user's."""

import sys
import time
import types
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

from ...analysis.tables import ADAPTERS, adapter_of, is_table
from ...analysis.tables.classes import is_exactly
from ...analysis.tables.plain_values import is_plain, text_of
from ...analysis.values import attributes_of, bases_of, members_of
from ...core.look import LookError
from ...core.text import Mask, head_and_tail, one_line
from .definitions import definition, is_definition, is_from_notebook
from .describe import describe, label_of, shown_positions
from .places import Step, follow, read_place, root_value
from .profile import SECONDS, profile

_MOST_ITEMS = 30
_MOST_FIELDS = 60
_ITEM_CHARS = 300
_READ_CHARS = 100_000  # of a string, before it is masked and cut


def needs_of(name: str, variables: Mapping[str, object], *, shares_cells: bool) -> frozenset[str]:
    """Even whether a key exists is a value, so only attributes are followed before a yes."""
    root, steps = read_place(name)
    value, values = root_value(root, variables), frozenset(["values"])
    for step in steps:
        if not step.is_attribute:
            return values
        try:
            value = follow(value, [step])
        except LookError:
            if is_definition(value):
                raise
            return values
    if not is_definition(value):
        return values
    return frozenset(["history"] * (is_from_notebook(value) and not shares_cells))


def inspect_name(name: str, variables: Mapping[str, object], mask: Mask) -> str:
    root, steps = read_place(name)
    value = follow(root_value(root, variables), steps)
    if is_definition(value):
        return definition(name, value)
    for adapter in ADAPTERS:
        value = adapter.as_profiled(value)
    return "\n".join(filter(None, [f"{name}: {describe(value)}", *_contents(value, mask)]))


def _contents(value: Any, mask: Mask) -> list[str]:
    kind = type(value)
    if adapter_of(value):
        return [profile(value, time.monotonic() + SECONDS, mask), _other_columns(value)]
    if kind is str or kind is bytes:
        return [repr(head_and_tail(mask(str(value[:_READ_CHARS])), 4000))]
    if is_plain(kind):
        return [text_of(value, digits=17) if kind is not float else repr(value)]
    if is_exactly(kind, "numpy.ndarray"):
        return _array(value, mask)
    for adapter in ADAPTERS:
        if (labels := adapter.first_labels(value, _MOST_ITEMS)) is not None:
            return [_item(labels, mask, 2000), f"length {len(value):,}"]
    return [*_items(value, mask), *_fields(value, mask)]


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
    return lines + [f"and {more:,} more"] * bool(more)


def _fields(value: object, mask: Mask) -> list[str]:
    fields, code = dict(attributes_of(value)), dict[str, str]()
    for base in bases_of(type(value))[:-1]:
        for name, member in members_of(base).items():
            if name.startswith("_") or members_of(base).get("__module__") is None:
                continue
            if type(member) is types.MemberDescriptorType:
                try:
                    fields[name] = follow(value, [Step(name, is_attribute=True)])
                except LookError:
                    continue
            elif is_definition(member):
                code[name] = "Properties, not run" if type(member) is property else "Methods"
    public = [(n, v) for n, v in fields.items() if type(n) is str and not n.startswith("_")]
    lines = [f".{name} = {_item(field, mask)}" for name, field in public[:_MOST_FIELDS]]
    lines += [f"and {len(public) - len(lines):,} more"] * (len(public) > len(lines))
    for heading in sorted(set(code.values())):
        names = ", ".join(name for name, under in code.items() if under == heading)
        lines.append(f"{heading}: {one_line(names, 800)}")
    return lines


def _item(value: object, mask: Mask, limit: int = _ITEM_CHARS) -> str:
    text = text_of(value[:_READ_CHARS] if type(value) is str else value, depth=2)
    return one_line(mask(f"<{describe(value)}>" if text.startswith("<") else text), limit)

"""A checked value as text: in full for the user, and without the user's rows for a model."""

import re
import reprlib
from numbers import Number
from typing import Any

from ...core.text import ELLIPSIS, Mask, clip_bytes, one_line
from ...introspection.objects import is_dtype, is_exactly, is_plain, own_attribute, text_of
from ...tables import shape_of

SHORT_TEXT = 80
_MOST_ITEMS = 10
_MOST_LINES = 8
_FLAT = (list, tuple, set, frozenset)
# From the first bracket that may open a list of values to the last that may close one.
_LISTED = re.compile(r"[\[{].*[\]}]|[\[{].*|\([^()]*,.*\)")
# In a dtype: its categories, its fill value, or the names of its fields.
_QUOTES_DATA = re.compile(r"categories=|Sparse\[|\[\(|: ")


def is_single(value: Any) -> bool:
    """Whether it is one number, date, dtype or short text."""
    if isinstance(value, str | bytes) and is_plain(type(value)):
        text = value if isinstance(value, str) else value.decode(errors="replace")
        return without_rows(text, SHORT_TEXT) == text.strip()
    return is_plain(type(value)) or (is_dtype(value) and not _QUOTES_DATA.search(repr(value)))


def is_short_list(value: Any) -> bool:
    """Whether it is a few single values of one sort. A mixed one may be a row of a table."""
    if type(value) not in _FLAT or len(value) > _MOST_ITEMS or not all(map(is_single, value)):
        return type(value) is dict and not value
    sorts = {
        Number if isinstance(item, Number) else type(item) for item in value if item is not None
    }
    return len(sorts) <= 1


def has_rows(value: object) -> bool:
    """Whether it is a table, a column, an array or more than a short list."""
    is_collection = isinstance(value, (*_FLAT, dict))
    return bool(size_of(value)) and not (is_collection and is_short_list(value))


def without_rows(text: str, limit: int) -> str:
    """Its first paragraph if that is one short line, less any list of values. Else nothing."""
    opening = text.strip().partition("\n\n")[0]
    if "\n" in opening:
        return ""
    bare = _LISTED.sub(f"[{ELLIPSIS}]", opening[: 20 * limit])
    return bare if len(bare) <= limit else ""


def size_of(value: Any) -> tuple[int, ...]:
    """Empty for what is no table, array or collection."""
    if is_exactly(type(value), "numpy.ndarray"):
        return tuple(value.shape)
    return (len(value),) if type(value) in (*_FLAT, dict) else shape_of(value)


def outline(value: object) -> str:
    """Its type and size, and none of its values."""
    if is_dtype(value) and not _QUOTES_DATA.search(str(value)):
        return str(value)
    name = own_attribute(type(value), "__name__")
    if type(value) is str or type(value) is bytes:
        return f"<{name} of length {len(value):,}>"
    size = " × ".join(f"{each:,}" for each in size_of(value))
    return f"<{name}, {size}>" if size else f"<{name}>"


def in_brief(value: object, mask: Mask) -> str:
    """A single value or a short list, on one line."""
    return one_line(mask(str(value) if is_dtype(value) else text_of(value, depth=1)), 80)


def in_full(value: object, mask: Mask) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 10_000  # masked whole, and only then clipped
    shortener.maxlist = shortener.maxtuple = shortener.maxset = shortener.maxdict = _MOST_ITEMS
    rows = mask(shortener.repr(value)).split("\n")
    if len(rows) == 1:
        return one_line(rows[0], 160)
    # A table keeps its rows, under its name and clear of the next value.
    shown = rows if len(rows) <= _MOST_LINES else [*rows[: _MOST_LINES - 3], ELLIPSIS, *rows[-2:]]
    return "".join(f"\n{clip_bytes(row, 100)}" for row in shown) + "\n"

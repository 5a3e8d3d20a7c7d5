"""A table's values in a few lines: first rows, missing counts, ranges and common values.

None of the user's code runs here. A column of objects may hold theirs, so it is only sampled,
and an object that we do not know is named by its type and never hashed, compared or printed.
"""

import time
from collections import Counter
from contextlib import suppress
from functools import lru_cache

from ...analysis.tables import ADAPTERS, adapter_of
from ...analysis.tables.adapter import Column
from ...analysis.tables.classes import own_attribute, package_of
from ...core.text import Mask, head_and_tail, one_line
from .describe import label_of, shown_positions

SECONDS = 0.6

_ROWS = 3
_SAMPLE = 5000
_COMMON = 4
_VALUE_CHARS = 40
_MOST_CHARS = 5000
_PLAIN = {
    "builtins": ("str", "int", "float", "bool", "NoneType"),
    "datetime": ("date", "datetime", "time", "timedelta"),
    "decimal": ("Decimal",),
    **{adapter.packages[0]: adapter.scalars for adapter in ADAPTERS},
    "numpy": ("float32", "float64", "int32", "int64", "bool", "bool_", "str_"),
}
_MISSING = ("None", "nan", "<NA>", "NaT")


def summarise(value: object, deadline: float, mask: Mask) -> str:
    """Empty unless it is a table or a series."""
    if not (adapter := adapter_of(value)):
        return ""
    try:
        rows, width, *_ = *adapter.shape(value), 1
        columns = adapter.index_columns(value) + adapter.columns(value, shown_positions(width))
    except Exception:  # the request must go out, with or without a summary
        return ""
    sample = sample_rows(rows, _SAMPLE)
    lines = []
    for number, column in enumerate(columns):
        # A column that is reached late gets its sample only, so that the last ones get theirs.
        is_late = time.monotonic() > deadline - 0.004 * (len(columns) - number)
        with suppress(Exception):
            facts = _facts(column, rows, sample, mask, reads_all=not is_late)
            lines.append(f"{label_of(column.name)}: {facts}")
    return head_and_tail("\n".join(lines), _MOST_CHARS) if rows else ""


@lru_cache(maxsize=8)
def sample_rows(rows: int, most: int) -> list[int]:
    """By a fixed rule, so that the same table gives the same bytes. A stride could miss a cycle."""
    if rows <= most:
        return list(range(rows))
    return sorted({int(n * 0.6180339887498949 % 1 * rows) for n in range(most)})


def _facts(column: Column, rows: int, sample: list[int], mask: Mask, *, reads_all: bool) -> str:
    def short(text: str) -> str:
        return one_line(mask(text), _VALUE_CHARS)

    first = map(short, map(_text, column.at(list(range(min(rows, _ROWS))))))
    facts, is_whole = [f"starts {', '.join(first)}"], len(sample) == rows
    if column.ends and (reads_all or is_whole):
        facts.append("from {} to {}".format(*map(short, map(_text, column.ends()))))
    counts = Counter(map(_text, column.at(sample)))
    absent, about = sum(counts.pop(word, 0) for word in _MISSING), "" if is_whole else "about "
    if column.missing and reads_all:
        facts.append(f"{column.missing():,} missing")
    elif is_whole or absent:
        facts.append(f"{about}{round(absent * rows / len(sample)):,} missing")
    else:
        facts.append(f"none missing in a sample of {len(sample):,}")
    if len(counts) <= 20 or (not column.ends and counts.most_common(1)[0][1] > 1):
        shares = [f"{short(v)} {n / len(sample):.0%}" for v, n in counts.most_common(_COMMON)]
        distinct = f"{len(counts):,} distinct{'' if is_whole else ' in a sample'}"
        facts.append(f"{distinct}, most often {', '.join(shares)}" if shares else distinct)
    return "; ".join(facts)


def _text(value: object) -> str:
    kind = type(value)
    if kind is str:
        return repr(value)
    name = own_attribute(kind, "__name__")
    if name not in _PLAIN.get(package_of(kind), ()):
        return f"<{name}>"
    return f"{value:.7g}" if name.startswith("float") else str(value)

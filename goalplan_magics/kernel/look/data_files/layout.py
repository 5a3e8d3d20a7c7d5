"""Where the table lies in a CSV file or a sheet: its separator, its header, and its end."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from statistics import median_high
from typing import Any

from ....core.look import LookError
from ....core.text import lazy_pattern
from .forms import MISSING, looks_like

Row = Sequence[str]
Mark = tuple[int, str]  # a column, and the text that only one row has in it

TOTAL = (
    r"(?i)\s*((.* )?(sub-?)?tota(l|ls|le|al)([ :].*)?|(gesamt|zwischen)?summe|(ins)?gesamt|sum"
    r"|summa|razem|итого|всего|[合总總小][计計]|합계):?\s*"
)

_SEPARATORS = ("\t", ";", ",", "|")  # of two that fit alike, the first is less likely in a value
_HEAD_ROWS, _MOST_BELOW = 200, 20
_LINE = lazy_pattern(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_YEAR = lazy_pattern(r"\s*(19|20)\d\d\s*")


@dataclass(frozen=True)
class Layout:
    """Files with equal layouts are read by one call."""

    separator: str
    skip: int  # the rows above the first one of data
    header: tuple[str, ...]  # a cell for each column, empty where it has no name
    is_spaced: bool = False  # a space follows each separator
    left_out: tuple[Mark, ...] = ()  # the rows below the table
    notes: tuple[str, ...] = field(default=(), compare=False)


def layout_of(text: str, options: Mapping[str, Any], *, is_whole: bool) -> Layout:
    """Find what `options` leave open. Unless `is_whole`, the text is only the file's start."""
    told = re.match(r'"?sep=(.)"?[,;]*[\r\n]', text)  # Excel's own hint
    separator = options.get("delim") or (told[1] if told else _separator(text))

    def rows(part: str = text) -> Iterator[Row]:
        return _rows(part, separator, options.get("quote", '"'))

    top = max(options.get("skip", 1 if told else 0), 0)
    head = list(islice(rows(), top, top + _HEAD_ROWS))
    if not any(map(_filled, head)):
        raise LookError("it is empty.")
    start, has_header = _start(head, is_given="skip" in options)
    has_header = options.get("header", has_header)
    header, body = (head[start], head[start + 1 :]) if has_header else ([], head[start:])
    units = body[:1] if "header" not in options and has_header and _has_units(body) else []
    body, skip = body[len(units) :], top + start + bool(has_header) + len(units)
    width = max(map(len, [header, *body, options.get("names", ())]))
    for number, row in enumerate(body, skip + 1):
        if has_header and "names" not in options and _extent(row) > len(header):
            raise LookError(
                f"row {number} has {_extent(row)} cells, and the header has {len(header)}: "
                f"{separator.join(row)!r}. A value may hold {separator!r} with no quotes. To see "
                f"the rows as they are, set header=false and skip={skip}."
            )
    notes = [f"the separator is {separator!r}"] if separator != "," and width > 1 else []
    notes += [
        f"{_shown(row)} under the header is left out, as units or more names" for row in units
    ]
    if start:
        above = "".join(f", {_shown(row)}" for row in head[:start] if _filled(row))
        notes.append(f"it starts in row {top + start + 1}, below empty rows or a title{above}")
    if "header" not in options and not has_header:
        notes.append("its first row is taken for data. Set header=true if it has the names")
    elif "header" not in options and {"number", "date"} & set(map(looks_like, header)):
        notes.append("its first row is taken for names. Set header=false if it is data")
    is_spaced = len(head[start]) > 1 and all(cell.startswith(" ") for cell in head[start][1:])
    if is_spaced:
        notes.append("a space follows each separator")
    left_out = list[Mark]()
    if is_whole:
        _require_closed_quotes(text, separator, options.get("quote", '"'))
        is_short = len(head) < _HEAD_ROWS
        tail = body if is_short else list(rows("\n".join(text[-200_000:].splitlines()[-100:])))
        left_out, remarks = _below(body, tail, lambda: islice(rows(), skip, None))
        notes += remarks
    names = (*header, *[""] * (width - len(header)))
    return Layout(separator, skip, names, is_spaced, tuple(left_out), tuple(notes))


def _rows(text: str, separator: str, quote: str = '"') -> Iterator[Row]:
    lines = (found[0] for found in _LINE.finditer(text))
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    # DuckDB takes a quote after a space as opening a value. Python does if it drops the space.
    if quote and f"{separator} {quote}" in text[:100_000]:
        lines = (line.replace(f"{separator} {quote}", f"{separator}{quote} ") for line in lines)
    with suppress(csv.Error):  # a very long cell ends what we see of the file
        yield from csv.reader(lines, delimiter=separator, quotechar=quote or None, quoting=quoting)


def _separator(text: str) -> str:
    """Choose the one that splits the most rows alike, and into the most cells."""

    def evenness(separator: str) -> tuple[int, bool]:
        widths = [len(row) for row in islice(_rows(text, separator), _HEAD_ROWS) if row]
        split = Counter(width for width in widths if width > 1)
        if 2 * split.total() < len(widths):
            return 0, separator == ","
        return split.total() + max(split.values(), default=0), False

    return max(_SEPARATORS, key=evenness)


def _require_closed_quotes(text: str, separator: str, quote: str) -> None:
    """Raise for a last quote that opens a value. DuckDB would drop the rest in silence."""
    at, edges = text.rfind(quote) if quote else -1, ("", separator, "\n", "\r")
    if at >= 0 and text[at - 1 : at] in edges and text.count(quote) % 2:
        line = text.count("\n", 0, at) + 1
        raise LookError(f"a quote in line {line} is never closed. Set quote='' if it is text.")


# The header


def _start(head: Sequence[Row], *, is_given: bool) -> tuple[int, bool]:
    """Find the table's first row, and tell whether it has the names."""
    used = [at for at, row in enumerate(head) if _filled(row)]
    lower = [head[at] for at in used[len(used) // 2 :]]
    kinds = _value_columns(lower)
    if not kinds:  # all is text, so only its width tells the header from a title
        width = median_high([_extent(row) for row in lower])
        first = next(at for at in used if is_given or _extent(head[at]) >= width)
        return first, not _recurs(head[first], head[first + 1 :])
    fits = [_fits(head[at], kinds) for at in used]
    pairs = zip(used, fits, [*fits[1:], True], strict=True)
    first = next((at for at, fit, next_fits in pairs if fit and next_fits), used[-1])
    above = [at for at in used if at < first]
    is_widest = all(_filled(head[at]) < _filled(head[first]) for at in above)
    if is_widest and _names_periods(head[first], head[first + 1 :]):
        above.append(first)
    if not above or is_given:
        return used[0], bool(above)
    # An empty row parts a table from what stands above it.
    block = [at for at in above if above[-1] - at == len(above) - 1 - above.index(at)]
    left = min(next(n for n, cell in enumerate(row) if cell.strip()) for row in lower)
    best = max([*block, *above], key=lambda at: _names_in(head[at], left) + (at in block) / 2)
    if _extent(head[best]) <= left + 1 < _extent(head[first]) and first - 1 not in used:
        return first, False  # a title, above rows that have no header
    return best, True


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether one of its cells comes again and again in its column, as no name does."""
    others = [each for each in below if each != row]
    cells = ((at, cell) for at, cell in enumerate(row) if cell.strip())
    return any(sum(_cell(each, at) == cell for each in others) > 1 for at, cell in cells)


def _value_columns(rows: Sequence[Row]) -> dict[int, str]:
    """Find the columns that mostly hold numbers or dates, with which of the two."""
    found = {}
    for position, column in enumerate(zip_longest(*rows, fillvalue="")):
        kinds = Counter(map(looks_like, column))
        kind = max(("number", "date"), key=kinds.__getitem__)
        if kinds[kind] and kinds[kind] >= kinds["text"]:
            found[position] = kind
    return found


def _fits(row: Row, kinds: Mapping[int, str]) -> bool:
    """Whether it has values where the rows further down have them."""
    cells = [(_cell(row, at), kind) for at, kind in kinds.items()]
    alike = sum(looks_like(cell) == kind for cell, kind in cells)
    names = sum(looks_like(cell) == "text" and not re.fullmatch(MISSING, cell) for cell, _ in cells)
    return alike > 0 and not names and _filled(row) >= min(2, len(row))


def _names_periods(row: Row, below: Sequence[Row]) -> bool:
    """Whether its numbers name columns: they are years above amounts, or count from 0."""
    numbers = {at: cell.strip() for at, cell in enumerate(row) if looks_like(cell) == "number"}
    if len(numbers) > 2 and list(numbers.values()) == [str(n) for n in range(len(numbers))]:
        return True
    under = [_cell(each, at) for each in below for at in numbers]
    are_years = len(under) > 1 and all(map(_YEAR.fullmatch, numbers.values()))
    return are_years and not all(_YEAR.fullmatch(cell) for cell in under if cell.strip())


def _has_units(body: Sequence[Row]) -> bool:
    """Whether its first row has only text, and only above numbers or dates."""
    kinds = _value_columns(body[1:])
    cells = {
        at: looks_like(cell) for at, cell in enumerate(body[0] if body else ()) if cell.strip()
    }
    return (
        set(cells.values()) == {"text"}
        and cells.keys() <= kinds.keys()
        and len(cells) < len(body[0])
    )


def _names_in(row: Row, left: int) -> int:
    """Count its different cells. That of the first column counts if empty, as an index's is."""
    return len({cell.strip() for cell in row[left + 1 :]} - {"", _cell(row, left).strip()})


# Below the table


def _below(
    head: Sequence[Row], tail: Sequence[Row], body: Callable[[], Iterator[Row]]
) -> tuple[list[Mark], list[str]]:
    """Find the footnotes and the row of totals, and write the notes on them.

    `body` reads every row, which is slow.
    """
    filled = [at for at, row in enumerate(tail) if _filled(row)]
    found, doubts = dict[Mark, str](), list[str]()
    is_wide = median_high([_filled(row) for row in head[:5]] or [0]) > 1
    while is_wide and filled and len(found) < _MOST_BELOW and _is_remark(tail, filled[-1]):
        row = tail[filled.pop()]
        found[_mark(row, _extent(row) - 1)] = f"{_shown(row)} below it is left out"
    if len(filled) > 1:
        *above, last = (tail[at] for at in filled)
        said = [at for at, cell in enumerate(last) if re.fullmatch(TOTAL, cell)]
        if said or (len(above) > 2 and all(_sums(last, above, at_least=True) or [False])):
            sums = _sums(last, [row for row in body() if _filled(row)][: -len(found) - 1])
            # One sum alone may be chance.
            if any(sums) if said else all(sums) and (len(sums) > 1 or not last[0].strip()):
                mark = _mark(last, said[0] if said else 0)
                found[mark] = f"its last row has the totals, and is left out: {_shown(last)}"
            elif not said and all(sums):
                doubts.append(f"its last row may be a total, and is NOT left out: {_shown(last)}")
    rows = filter(_filled, body() if found else ())
    counts = Counter(mark for row in rows for mark in found if _mark(row, mark[0]) == mark)
    marks = [mark for mark in found if counts[mark] == 1]
    if len(marks) < len(found):
        doubts.append("its last rows may be totals or footnotes, and are NOT all left out")
    return marks, [*map(found.__getitem__, marks), *doubts]


def _mark(row: Row, position: int) -> Mark:
    return position, _cell(row, position).strip(" ")


def _is_remark(rows: Sequence[Row], at: int) -> bool:
    """Whether it is a lone text at the left, which an empty row or its own words set apart."""
    row = rows[at]
    if _filled(row) > 1 or looks_like(text := row[_extent(row) - 1]) != "text":
        return False
    is_parted = at > 0 and (not _filled(rows[at - 1]) or _is_remark(rows, at - 1))
    return is_parted or bool(re.fullmatch(TOTAL, text) or re.match(r"[#*(`]|\w+: ", text))


def _sums(last: Row, above: Sequence[Row], *, at_least: bool = False) -> list[bool]:
    """Tell for each of its numbers whether it is the sum of those above, or `at_least` that."""

    def is_sum(position: int, mark: str) -> bool:
        found = math.fsum(_amount(_cell(row, position), mark) for row in above)
        total = _amount(last[position], mark)
        is_close = math.isclose(total, found, abs_tol=0.0051)  # it may be rounded to cents
        return found != 0 and (is_close or (at_least and total > found))

    numbers = [at for at, cell in enumerate(last) if looks_like(cell) == "number"]
    return [is_sum(at, ".") or is_sum(at, ",") for at in numbers]


def _amount(cell: str, decimal_mark: str) -> float:
    with suppress(ValueError):
        return float(re.sub(rf"[^-\d{decimal_mark}]", "", cell).replace(",", "."))
    return 0.0


def _cell(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: Row) -> int:
    return max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)


def _shown(row: Row) -> str:
    return repr(" ".join(cell.strip() for cell in row if cell.strip()))

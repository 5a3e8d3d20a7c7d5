"""Working out how a CSV file or a sheet is written: where its table lies, and each column's type.

The table starts at the first row that is as wide as most. That row has the names, unless it holds
values like those below. A last row of numbers is left out only if they are the sums of those above.

A column gets the one form that all its values have, or else stays text. DuckDB's own guess goes by
a sample, rounds what comes later, and picks an order of day and month.
"""

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from statistics import median_high
from typing import Any

from ....core.look import LookError
from .sql import identifier, literal

Row = Sequence[str]

TOTAL = r"(?i).*total\b.*"

_SEPARATORS = ("\t", ";", ",", "|")  # of two that fit alike, the first is less likely in a value
_SEEN_ROWS = 200  # at each end
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")


@dataclass(frozen=True)
class Layout:
    """Where the table lies in a file. Files with equal layouts are read by one call."""

    separator: str
    is_spaced: bool  # a space follows each separator
    skip: int  # the rows above the first one of data
    header: tuple[str, ...]  # a cell for each column, empty where it has no name
    totals: tuple[int, str] | None  # a column, and what only the row of totals has in it
    notes: tuple[str, ...] = field(compare=False)


def layout_of(text: str, options: Mapping[str, Any], *, is_whole: bool) -> Layout:
    """Detect what `options` leave open. Unless `is_whole`, the text is only the file's start."""
    separator, quote = options.get("delim") or _separator(text), options.get("quote", '"')
    top = max(options.get("skip", 1 if re.match(r"sep=.\s", text) else 0), 0)  # Excel's hint
    head = list(islice(_rows(text, separator, quote), top, top + _SEEN_ROWS))
    if not (widths := [width for width in map(_width, head) if width]):
        raise LookError("it is empty.")
    usual = 1 if "skip" in options else median_high(widths[len(widths) // 2 :])
    start = next(at for at, row in enumerate(head) if _width(row) >= usual)
    above = ", ".join(_shown(row) for row in head[:start] if _width(row))
    notes = [f"the separator is {separator!r}"] if separator != "," else []
    if is_spaced := len(head[start]) > 1 and f"{separator} ".join(head[start]) in text[:100_000]:
        notes.append("a space follows each separator")
    if start:
        notes.append(f"it starts in row {top + start + 1}, below {above or 'empty rows'}")
    first, has_header = head[start], options.get("header")
    if has_header is None:
        has_header, doubt = _has_names(first, head[start + 1 :])
        if above and not has_header:
            raise LookError(
                f"it is unclear where its table starts: {_shown(first)}, in row {top + start + 1}, "
                f"is like the data, and is below {above}. Set skip and header."
            )
        notes += doubt
    header = first if has_header else [""] * max(map(len, head))
    header = [*header, *[""] * (len(options.get("names", ())) - len(header))]
    skip, totals = top + start + (1 if has_header else 0), None
    if is_whole:
        _require_closed_quotes(text, separator, quote)
        lines = text[-200_000:].splitlines()[-_SEEN_ROWS:]
        is_short = len(head) < _SEEN_ROWS
        tail = head[skip - top :] if is_short else list(_rows("\n".join(lines), separator, quote))
        totals, remarks = _end(tail, islice(_rows(text, separator, quote), skip, None))
        notes += remarks
    return Layout(separator, is_spaced, skip, tuple(header), totals, tuple(notes))


def _rows(text: str, separator: str, quote: str = '"') -> Iterator[Row]:
    lines = (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    with suppress(csv.Error):  # a very long cell ends what we see of the file
        yield from csv.reader(
            lines, delimiter=separator, quotechar=quote or None, skipinitialspace=separator != " "
        )


def _separator(text: str) -> str:
    """Choose the separator that splits the most rows alike."""

    def evenness(separator: str) -> tuple[int, bool]:
        widths = [len(row) for row in islice(_rows(text, separator), _SEEN_ROWS) if row]
        split = Counter(width for width in widths if width > 1)
        if 2 * split.total() < len(widths):
            return 0, separator == ","
        return split.total() + max(split.values(), default=0), False

    return max(_SEPARATORS, key=evenness)


def _require_closed_quotes(text: str, separator: str, quote: str) -> None:
    """Raise for a last quote that opens a value. DuckDB would drop the rest in silence."""
    at = text.rfind(quote) if quote else -1
    if at >= 0 and text[at - 1 : at] in ("", separator, "\n", "\r") and text.count(quote) % 2:
        line = text.count("\n", 0, at) + 1
        raise LookError(f"a quote in line {line} is never closed. Set quote='' if it is text.")


def _has_names(first: Row, below: Sequence[Row]) -> tuple[bool, list[str]]:
    """Tell whether the first row has the names, with a note unless the rows below prove it."""
    kinds = [
        (_looks_like(cell), {_looks_like(_cell(row, at)) for row in below} - {""})
        for at, cell in enumerate(first)
        if _looks_like(cell)
    ]
    has_values = any(kind != "text" for kind, _ in kinds)
    is_like_data = has_values and all(kind in under or not under for kind, under in kinds)
    if is_like_data and not _is_of_years(first, below):
        return False, [f"{_shown(first)} is taken for data. Set header=true if it has the names"]
    if has_values or all(under <= {"text"} for _, under in kinds):
        return True, ["its first row is taken for names. Set header=false if it is data"]
    return True, []


def _is_of_years(first: Row, below: Sequence[Row]) -> bool:
    """Whether a row's values are all years, above numbers that are not, as in a wide table."""
    places = [at for at, cell in enumerate(first) if _looks_like(cell) in ("number", "date")]
    years = [[bool(_YEAR.fullmatch(_cell(row, at))) for at in places] for row in [first, *below]]
    return len(years) > 1 and all(years[0]) and not any(map(all, years[1:]))


def _end(tail: Sequence[Row], body: Iterator[Row]) -> tuple[tuple[int, str] | None, list[str]]:
    """Find the row of totals, and write the notes on the last rows. `body` is slow to read."""
    rows = [row for row in tail if _width(row)]
    is_lone = len(rows) > 1 and _width(rows[-1]) == 1 < _width(rows[0])
    notes = [f"its last row, {_shown(rows[-1])}, is read as data"] if is_lone else []
    rows = [row for row in rows if "number" in map(_looks_like, row)]
    if len(rows) < 3 or not all(_sums(last := rows[-1], rows[:-1], at_least=True)):
        return None, notes
    rows = [row for row in body if _width(row)]
    if last not in rows or not all(sums := _sums(last, rows[: rows.index(last)])):
        return None, notes
    # One sum may be chance, and so may those of a few rows, as in 1, 1, 2, 4.
    is_proven = (len(sums) > 1 and len(rows) > 10) or any(re.match(TOTAL, cell) for cell in last)
    for at, cell in enumerate(last if is_proven else ()):
        if sum(_cell(row, at).strip() == cell.strip() for row in rows) == 1:
            return (at, cell.strip()), [f"its row of totals is left out: {_shown(last)}", *notes]
    return None, [f"{_shown(last)} may be a total, and is read as data", *notes]


def _sums(last: Row, above: Sequence[Row], *, at_least: bool = False) -> list[bool]:
    """Tell for each number of the last row if it is the sum of those above, or `at_least` that."""

    def is_sum(position: int, mark: str) -> bool:
        found = math.fsum(_amount(_cell(row, position), mark) for row in above)
        total = _amount(last[position], mark)
        is_close = math.isclose(total, found, abs_tol=0.0051)  # it may be rounded to cents
        return found != 0 and (is_close or (at_least and abs(total) > abs(found)))

    numbers = [at for at, cell in enumerate(last) if _looks_like(cell) == "number"]
    return [is_sum(at, ".") or is_sum(at, ",") for at in numbers]


def _amount(cell: str, decimal_mark: str) -> float:
    with suppress(ValueError):
        return float(re.sub(rf"[^-\d{decimal_mark}]", "", cell).replace(",", "."))
    return 0.0


def _cell(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""


def _width(row: Row) -> int:
    """Count a row's cells up to the last that is not empty."""
    return max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)


def _shown(row: Row) -> str:
    return repr(" ".join(cell.strip() for cell in row if cell.strip()))


# The forms of numbers and dates

# In a column that otherwise has a form. In one of text, NA may be Namibia.
_MISSING = r"(?i)\s*(|n/?a|nan|nat|null|none|-|#n/a|#[a-z/0]+[!?])\s*"

_DIGITS = r"(0|[1-9]\d{0,14})"  # no leading zero, and no more than a double holds
_GAPS = "' \xa0\u202f"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?"

# Looser than any form: what a person would take for a value, and not for a name.
_NUMBER = re.compile(rf"[^\w\s]{{0,2}} ?\d[\d.,{_GAPS}]*([eE][-+]?\d+)?[^\w\s]?")
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\1\d{2,4}([ T]\d.*)?")


@dataclass(frozen=True)
class Form:
    """One way in which a text file writes numbers, dates or truth values."""

    name: str
    pattern: str  # for Python and DuckDB alike
    convert: str  # SQL over the text `v`, which is NULL where that fails
    note: str = ""  # empty for the plain way
    mark: str = ""  # the decimal mark, if it has one

    @property
    def whole_pattern(self) -> str:
        return rf"(?i) *({self.pattern}) *"

    @property
    def value(self) -> str:
        """SQL for what `v` means, which is NULL if it has another form."""
        fits = f"regexp_full_match(v, {literal(self.whole_pattern)})"
        return f"CASE WHEN {fits} THEN {self.convert} END"

    def macro(self, schema: str) -> str:
        """Define the SQL function that converts a cell, and raises for one that does not fit."""
        words = f" is no {self.name.replace('_', ' ')}, as those above it are. Set types to VARCHAR"
        return (
            f"CREATE MACRO {schema}.{self.name}(v, name) AS coalesce(\n  {self.value},\n"
            f"  CASE WHEN NOT regexp_full_match(v, {literal(_MISSING)})\n"
            f"  THEN error(name || ': ' || v || {literal(words)}) END)"
        )


def _looks_like(cell: str) -> str:
    """Tell roughly what a cell holds: a "date", a "number", "text", or "" for nothing."""
    if not (cell := cell.strip()):
        return ""
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) else "text"


def _date_form(name: str, pattern: str, strptime: str, note: str = "") -> Form:
    kind = "TIMESTAMP" if "%M" in strptime else "DATE"
    return Form(name, pattern, f"try_strptime(v, {literal(strptime)})::{kind}", note)


def _grouped(name: str, mark: str, thousands: str, note: str) -> Form:
    gap = f"[{thousands}{_GAPS}]"
    pattern = rf"-?({_DIGITS}|[1-9]\d{{0,2}}({gap}\d{{3}}){{1,4}})(\{mark}\d+)?"
    plain = f"replace(regexp_replace(v, {literal(gap)}, '', 'g'), ',', '.')"
    return Form(name, pattern, f"try_cast({plain} AS DOUBLE)", note, mark)


_SLASHED = r"\d\d?/\d\d?/\d{4}"
_POINT = Form(
    "number",
    rf"-?({_DIGITS}(e[-+]\d\d?\d?)?|({_DIGITS}\.\d*|\.\d+)(e[-+]?\d\d?\d?)?|inf(inity)?)",
    "try_cast(v AS DOUBLE)",
    mark=".",
)
# The first tuple with a form that fits is taken. Its forms may read one text in two ways.
_FORMS: tuple[tuple[Form, ...], ...] = (
    (Form("whole_number", r"-?(0|[1-9]\d{0,17})", "try_cast(v AS BIGINT)"),),
    (Form("long_whole_number", r"-?(0|[1-9]\d{0,37})", "try_cast(v AS HUGEINT)"),),
    (
        _POINT,
        _grouped("grouped_number", ".", ",", "thousands marks"),
        _grouped("comma_number", ",", ".", "a decimal comma, and any point marks thousands"),
    ),
    (Form("truth_value", "true|false", "try_cast(trim(v) AS BOOLEAN)"),),
    (Form("iso_date", _ISO, "try_cast(v AS DATE)"),),
    (Form("iso_time", f"{_ISO}([ T]{_CLOCK})?", "try_cast(v AS TIMESTAMP)"),),
    (_date_form("dotted_date", r"\d\d?\.\d\d?\.\d{4}", "%d.%m.%Y", "dates with the day first"),),
    (
        _date_form("day_first_date", _SLASHED, "%d/%m/%Y", "dates with the day first"),
        _date_form("month_first_date", _SLASHED, "%m/%d/%Y", "dates with the month first"),
    ),
)


# Choosing each column's form

_SAMPLE = 100  # values, which only spare us the forms that cannot fit
_IS_MISSING = f"regexp_full_match(v, {literal(_MISSING)})"


def choose_forms(
    probe: Any, names: Sequence[str], options: Mapping[str, Any], *, trusts_points: bool
) -> tuple[dict[str, Form], list[str]]:
    """Find the forms of these columns of the table `cells`, and write the notes on them.

    With `trusts_points`, 1.234 is a fraction unless another column has decimal commas.
    """
    mark = options.get("decimal_separator")
    choices = [[form for form in each if not mark or form.mark in ("", mark)] for each in _FORMS]
    if "dateformat" in options:
        choices.insert(0, [_date_form("given_date", ".*", options["dateformat"])])
    columns = {name: _Column(probe, name, choices) for name in names}
    has_commas = any(each.forms and each.forms[0].mark == "," for each in columns.values())
    chosen, noted = dict[str, Form](), defaultdict[str, list[str]](list)
    for name, column in columns.items():
        if _POINT in column.forms and trusts_points and not has_commas:
            column.forms = [_POINT]
        if problem := column.why_text():
            noted[f"left as text, {problem}"].append(name)
        elif column.forms:
            chosen[name] = form = column.forms[0]
            marks = ", ".join(f"{mark!r} ({count:,})" for mark, count in column.others[form])
            for note in filter(None, [form.note, f"NULL for {marks}" if marks else ""]):
                noted[note].append(name)
    return chosen, [f"{', '.join(names)}: {note}" for note, names in noted.items()]


class _Column:
    """The forms that fit all the values of one column."""

    def __init__(self, probe: Any, name: str, choices: Sequence[Sequence[Form]]) -> None:
        self._probe, self._column = probe, identifier(name)
        self._sample = [v for (v,) in self._select("v", f"NOT {_IS_MISSING} LIMIT {_SAMPLE}")]
        self.others: dict[Form, list[Any]] = {}  # the first values that lack it, with their counts
        fitting = ([form for form in forms if self._fits(form)] for forms in choices)
        self.forms = next(filter(None, fitting), []) if self._sample else []

    def why_text(self) -> str:
        """Say what keeps numbers or dates from a type. Empty if they have one, or it is prose."""
        if len(self.forms) > 1:
            first, last = self.forms[0], self.forms[-1]
            found = self._select("v", f"{first.value} <> {last.value} LIMIT 1")
            option = "decimal_separator" if first.mark else "dateformat"
            return f"as {found[0][0]!r} has two readings. Set {option}" if found else ""
        values = sum(_looks_like(value) != "text" for value in self._sample)
        if self.forms or not values or 2 * values < len(self._sample):
            return ""
        late = [others[0][0] for others in self.others.values()]
        early = min(
            filter(None, (self._misfits(form) for each in _FORMS for form in each)), key=len
        )
        return f"because of {(late[::-1] or early)[0]!r}"

    def _misfits(self, form: Form) -> list[str]:
        fits = re.compile(form.whole_pattern).fullmatch
        return [value for value in self._sample if not fits(value)]

    def _fits(self, form: Form) -> bool:
        if self._misfits(form):
            return False
        others = f"{form.value} IS NULL GROUP BY v ORDER BY {_IS_MISSING}, v LIMIT 5"
        self.others[form] = self._select("v, count(*)", others)
        return all(re.fullmatch(_MISSING, value) for value, _ in self.others[form])

    def _select(self, what: str, where: str) -> list[Any]:
        values = f"SELECT {self._column} AS v FROM cells WHERE trim({self._column}) <> ''"
        return list(self._probe.execute(f"SELECT {what} FROM ({values}) WHERE {where}").fetchall())

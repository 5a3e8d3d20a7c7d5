"""The forms in which a text file writes numbers and dates.

DuckDB's own guess goes by a sample, rounds what comes later, and picks an order of day and month.
"""

import re
from dataclasses import dataclass

from .sql import literal

# In a column that otherwise has a form. In one of text, NA may be Namibia.
MISSING = r"(?i)\s*(|n/?a|nan|nat|null|none|-|#n/a|#[a-z/0]+[!?])\s*"

_DIGITS = r"(0|[1-9]\d{0,14})"  # no leading zero, and no more than a double holds
_GAPS = "' \xa0\u202f"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?"

# Looser than any form: what a person would take for a value, and not for a name.
_NUMBER = re.compile(rf"[^\w\s]{{0,2}} ?\d[\d.,{_GAPS}]*([eE][-+]?\d+)?[^\w\s]?")
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\1\d{2,4}([ T]\d.*)?")


@dataclass(frozen=True)
class Form:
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
            f"  CASE WHEN NOT regexp_full_match(v, {literal(MISSING)})\n"
            f"  THEN error(name || ': ' || v || {literal(words)}) END)"
        )


def looks_like(cell: str) -> str:
    """Tell roughly what a cell holds: a "date", a "number", "text", or "" for nothing."""
    if not (cell := cell.strip()):
        return ""
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def date_form(name: str, pattern: str, strptime: str, note: str = "") -> Form:
    kind = "TIMESTAMP" if "%M" in strptime else "DATE"
    return Form(name, pattern, f"try_strptime(v, {literal(strptime)})::{kind}", note)


def _grouped(name: str, mark: str, thousands: str, note: str) -> Form:
    gap = f"[{thousands}{_GAPS}]"
    pattern = rf"-?({_DIGITS}|[1-9]\d{{0,2}}({gap}\d{{3}}){{1,4}})(\{mark}\d+)?"
    plain = f"replace(regexp_replace(v, {literal(gap)}, '', 'g'), ',', '.')"
    return Form(name, pattern, f"try_cast({plain} AS DOUBLE)", note, mark)


_SLASHED = r"\d\d?/\d\d?/\d{4}"
POINT = Form(
    "number",
    rf"-?({_DIGITS}(e[-+]\d\d?\d?)?|({_DIGITS}\.\d*|\.\d+)(e[-+]?\d\d?\d?)?|inf(inity)?)",
    "try_cast(v AS DOUBLE)",
    mark=".",
)
# The first tuple with a form that fits is taken. Its forms may read one text in two ways.
FORMS: tuple[tuple[Form, ...], ...] = (
    (Form("whole_number", r"-?(0|[1-9]\d{0,17})", "try_cast(v AS BIGINT)"),),
    (Form("long_whole_number", r"-?(0|[1-9]\d{0,37})", "try_cast(v AS HUGEINT)"),),
    (
        POINT,
        _grouped("grouped_number", ".", ",", "thousands marks"),
        _grouped("comma_number", ",", ".", "a decimal comma, and any point marks thousands"),
    ),
    (Form("truth_value", "true|false", "try_cast(trim(v) AS BOOLEAN)"),),
    (Form("iso_date", _ISO, "try_cast(v AS DATE)"),),
    (Form("iso_time", f"{_ISO}([ T]{_CLOCK})?", "try_cast(v AS TIMESTAMP)"),),
    (date_form("dotted_date", r"\d\d?\.\d\d?\.\d{4}", "%d.%m.%Y", "dates with the day first"),),
    (
        date_form("day_first_date", _SLASHED, "%d/%m/%Y", "dates with the day first"),
        date_form("month_first_date", _SLASHED, "%m/%d/%Y", "dates with the month first"),
    ),
)

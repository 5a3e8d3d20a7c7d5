"""The forms in which a text file writes numbers, dates and the like.

DuckDB's own guess goes by a sample, rounds what comes later, and picks an order of day and month.
"""

from dataclasses import dataclass

from ....core.text import lazy_pattern
from .sql import literal

# In a column that otherwise has a form. In one of text, NA may be Namibia.
MISSING = r"(?i)\s*(|n/?a|n\.a\.|nan|nat|null|none|\\N|-+|–|—|\?|\.|#n/a|#[a-z/0]+[!?])\s*"

_DIGITS = r"(0|[1-9]\d{0,14})"  # no leading zero, and no more than a double holds
_SIGNED = r"\+(0|[1-9]\d{0,5})"  # more digits are a telephone number
_GAPS = "'’ \xa0\u202f"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?"

# Looser than any form: what a person would take for a value, and not for a name.
_NUMBER = lazy_pattern(rf"[-+−(]?[$€£¥]?\s?-?[.,]?\d[\d.,{_GAPS}]*([eE][-+]?\d+)?\s?[-%€$£)]?")
_DATE = lazy_pattern(
    r"(\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\2\d{2,4}|\d{4}-\d\d)([ T]\d.*)?|\d+:\d\d.*"
)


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
        return (
            f"CASE WHEN regexp_full_match(v, {literal(self.whole_pattern)}) THEN {self.convert} END"
        )

    def macro(self, schema: str) -> str:
        """Define the SQL function that converts a cell, and raises for one that does not fit."""
        words = literal(
            f" is no {self.name.replace('_', ' ')}, as those above it are. Set types={{"
        )
        misfit = f"error(name || ': ' || v || {words} || name || ': ''VARCHAR''}} in read_csv.')"
        return (
            f"CREATE MACRO {schema}.{self.name}(v, name) AS coalesce(\n  {self.value},\n"
            f"  CASE WHEN NOT regexp_full_match(v, {literal(MISSING)})\n  THEN {misfit} END)"
        )


def looks_like(cell: str) -> str:
    """Tell roughly what a cell holds: a "date", a "number", "text", or "" for nothing."""
    if not (cell := cell.strip()):
        return ""
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def date_form(pattern: str) -> Form:
    """Make the form for a `strptime` pattern that the statement gives."""
    kind = "TIMESTAMP" if "%M" in pattern else "DATE"
    return Form("given_date", ".*", f"try_strptime(v, {literal(pattern)})::{kind}")


def _grouped(name: str, mark: str, thousands: str, note: str) -> list[Form]:
    """Make the forms for whole numbers and for fractions with these marks."""
    gap = f"[{thousands}{_GAPS}]"
    groups = rf"({gap}\d{{3}}){{1,4}}" + (
        r"|(,\d\d){1,5},\d{3}" if thousands == "," else ""
    )  # lakhs
    whole = rf"-?({_DIGITS}|[1-9]\d{{0,2}}({groups}))"
    plain = f"replace(regexp_replace(v, {literal(gap)}, '', 'g'), ',', '.')"
    return [
        Form(
            f"{name}_whole_number", whole, f"try_cast({plain} AS BIGINT)", "thousands marks", mark
        ),
        Form(
            f"{name}_number", rf"{whole}(\{mark}\d+)?", f"try_cast({plain} AS DOUBLE)", note, mark
        ),
    ]


def _dated(order: str, separators: str, day: str) -> list[Form]:
    pattern, text = rf"\d\d?[{separators}]\d\d?[{separators}]\d{{4}}", "translate(v, '.-', '//')"
    times = ", ".join(literal(day + clock) for clock in ("", " %H:%M", " %H:%M:%S"))
    note = f"dates with the {order} first"
    return [
        Form(f"{order}_first_date", pattern, f"try_strptime({text}, '{day}')::DATE", note),
        Form(
            f"{order}_first_time",
            f"{pattern}( {_CLOCK})?",
            f"try_strptime({text}, [{times}])",
            note,
        ),
    ]


POINT = Form(
    "number",
    rf"-?({_DIGITS}(e[-+]\d\d?\d?)?|({_DIGITS}\.\d*|\.\d+)(e[-+]?\d\d?\d?)?|inf(inity)?)"
    rf"|{_SIGNED}(\.\d+)?",
    "try_cast(v AS DOUBLE)",
    mark=".",
)
WHOLE = Form("whole_number", rf"-?(0|[1-9]\d{{0,17}})|{_SIGNED}", "try_cast(v AS BIGINT)")

# The forms in one tuple are rivals: they may read one text in two ways. The first to fit is taken.
FORMS: tuple[tuple[Form, ...], ...] = (
    (WHOLE,),
    (Form("long_whole_number", r"-?(0|[1-9]\d{0,37})", "try_cast(v AS HUGEINT)"),),
    (
        POINT,
        *_grouped("grouped", ".", ",", "thousands marks"),
        *_grouped("european", ",", ".", "a decimal comma, and any point marks thousands"),
    ),
    (Form("truth_value", "true|false", "try_cast(trim(v) AS BOOLEAN)"),),
    (Form("iso_date", _ISO, "try_cast(v AS DATE)"),),
    (Form("iso_time", f"{_ISO}([ T]{_CLOCK})?", "try_cast(v AS TIMESTAMP)"),),
    (
        Form(
            "zoned_time",
            rf"{_ISO}[ T]{_CLOCK}(Z|[-+]\d\d:?\d\d)",
            "try_cast(v AS TIMESTAMPTZ)",
            "times with offsets, which are moved to one zone",
        ),
    ),
    (Form("time_of_day", r"\d\d?:\d\d:\d\d(\.\d{1,6})?", "try_cast(v AS TIME)"),),
    *zip(_dated("day", "-/.", "%d/%m/%Y"), _dated("month", "-/", "%m/%d/%Y"), strict=True),
    (
        Form(
            "named_date",
            r"\d\d?[- ][a-z]{3}[- ]\d{4}",
            "try_strptime(replace(v, '-', ' '), '%d %b %Y')::DATE",
            "dates with the month's name",
        ),
    ),
)

"""What a query asks of a table, and what an adapter hands to DuckDB in return.

A table is handed over as plain arrays, each with the SQL that makes a column of it, so DuckDB
guesses no type. A column that it could not hold exactly is refused.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from decimal import Context, Decimal, localcontext
from itertools import chain, filterfalse
from typing import Any, Literal, NamedTuple

from ..introspection.objects import is_exactly, own_attribute, package_of
from .scalars import is_plain, kinds_in

# The uses that may come out otherwise in SQL than in a table's library. "clock" is any that shows
# a time or reads its parts, and so depends on its zone. "uncast" is any but in a cast.
Use = Literal["max", "compare", "descending", "clock", "uncast"]
NANOSECONDS = "it has nanoseconds, which SQL would drop"
MOST_BYTES = 2 * 10**9  # of a lazy table that is computed for a query
TOO_LARGE = (
    f"the part that this query reads takes over {MOST_BYTES // 10**9} GB. "
    "Name fewer columns, filter it with WHERE, or query its files by their path"
)

_DIGITS = 38  # of DuckDB's widest DECIMAL
_DEEPEST = 8
_MOST_KEYS = 500
_FAMILIES = {
    "str": "text", "str_": "text", "bytes": "bytes", "bytes_": "bytes", "bool": "BOOLEAN",
    "bool_": "BOOLEAN", "Decimal": "decimal", "date": "DATE", "datetime": "datetime",
    "Timestamp": "datetime", "time": "TIME", "timedelta": "INTERVAL", "Timedelta": "INTERVAL",
    "UUID": "UUID", "float": "float", "float16": "float", "float32": "float", "float64": "float",
}  # fmt: skip


class Condition(NamedTuple):
    """A comparison of a column with a literal, which every row of the result meets."""

    column: str
    compare: str  # the name of a function in `operator`
    literal: str
    is_text: bool


@dataclass(frozen=True)
class Part:
    """The columns and rows of one table that a query needs, so that the rest go unread."""

    sql: str | None = None  # a column that is not named in it goes unread. None: all are read
    conditions: Sequence[Condition] = ()
    rows: int | None = None  # from the first on

    def has(self, label: str) -> bool:
        if self.sql is None or not label:
            return True
        spelt = label.lower().replace('"', '""')
        pattern = rf"(?<!\w){re.escape(spelt)}(_\d+)?(?!\w)"  # numbered, if others are like it
        return spelt in self.sql and bool(re.search(pattern, self.sql))

    def filters(
        self, kinds: Sequence[tuple[str, type | None]], column: Callable[[int], Any]
    ) -> Iterator[Any]:
        """Turn the conditions that a library tests as SQL does into that library's expressions.

        `kinds` has each column's label and Python type, and `column` refers to one by position.
        """
        labels = [label.lower() for label, _ in kinds]
        for name, compare, literal, is_text in self.conditions:
            if labels.count(name) == 1:
                position = labels.index(name)
                if (value := _literal_as(literal, is_text, kinds[position][1])) is not None:
                    yield getattr(operator, compare)(column(position), value)


def _literal_as(literal: str, is_text: bool, kind: type | None) -> object:
    with suppress(ValueError):
        if is_text and kind is str:
            return literal
        if is_text and kind in (date, datetime) and re.fullmatch(r"\d{4}-\d\d-\d\d", literal):
            return kind.fromisoformat(literal)
        if not is_text and kind in (int, float) and re.fullmatch(r"-?[\d.]{1,15}", literal):
            return kind(literal)
    return None


class Inexact(Exception):
    """SQL cannot read a column or a table as its own library does. The message says why."""


@dataclass(frozen=True)
class SqlColumn:
    values: Any  # an array of its library's, or a list of texts and None
    read: tuple[str, str] = ("", "")  # the SQL before and after the array's name
    zone: str = ""
    unlike: Mapping[Use, str] = field(default_factory=dict)  # why such a use would go wrong


@dataclass(frozen=True)
class SqlTable:
    labels: Sequence[str]
    column: Callable[[int], SqlColumn]  # raises `Inexact`
    source: Callable[[dict[str, Any]], object]  # puts such columns' values together for DuckDB


# Helpers for adapters


def cast_to(kind: str) -> tuple[str, str]:
    return "", f"::{kind}"


def quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, mark * 2) + mark


def in_order_of(categories: Sequence[str], values: Any) -> SqlColumn:
    """Make a column of text that sorts as its categories are listed."""
    if list(categories) == sorted(categories):
        return SqlColumn(values)
    listed = ", ".join(quoted(each, "'") for each in categories)
    if "\0" in listed:
        raise Inexact("one of its categories holds a NUL character")
    why = "SQL would compare its categories as text. Use IN, or compare enum_code() of it"
    return SqlColumn(values, cast_to(f"ENUM({listed})"), unlike={"compare": why})


def with_nan(values: Any, *uses: Use) -> SqlColumn:
    """Make a column in which NaN is a value, as in polars and Arrow, and not a missing one."""
    why = "it holds NaN, which SQL takes for the greatest number. Put it in nullif(…, 'NaN')"
    return SqlColumn(values, unlike=dict.fromkeys(uses, why))


def zone_name(zone: object) -> str:
    """Spell a time zone, or its name, as DuckDB does. None gives an empty name."""
    if isinstance(zone, tzinfo) and (offset := zone.utcoffset(None)) is not None:
        minutes = offset // timedelta(minutes=1)
        zone = "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
    name = "" if zone is None else str(zone).rpartition("zoneinfo/")[2].removesuffix("')")
    if re.fullmatch(r"(Etc/)?(UTC|GMT)|[-+]00:?00", name):
        return "UTC"
    if hours := re.fullmatch(r"([-+]\d\d):?00", name):
        return f"Etc/GMT{-int(hours[1]):+}"  # whose sign is the other way round
    return f"GMT{name}" if name.startswith(("+", "-")) else name


def require_unicode(texts: Sequence[str | None]) -> None:
    try:
        for text in filterfalse(str.isascii, filter(None, texts)):
            text.encode()
    except UnicodeError:
        raise Inexact("it holds text that is not valid Unicode") from None


def require_field_names(names: Sequence[str]) -> None:
    if not all(names) or not 0 < len({name.lower() for name in names}) == len(names):
        raise Inexact("it holds records with no fields, or with names that SQL cannot tell apart")


# Columns of Python objects


def from_objects(values: list[Any]) -> SqlColumn:
    """Make a column of Python objects, as text with a cast that fits them all. None is missing."""
    try:
        kind, zone = _sql_type(values, 0)
    except Inexact as error:
        if not all(map(is_plain, kinds_in(values))):
            raise
        return _only_in_a_cast(values, f"{error}. CAST or TRY_CAST of it reads its values' text")
    if kind == "VARCHAR":
        return SqlColumn(values, cast_to(kind))
    if kind == "BLOB":
        return SqlColumn([v if v is None else v.hex() for v in values], ("unhex(", "::VARCHAR)"))
    if kind.endswith("]") or kind.startswith("STRUCT"):
        texts = [v if v is None else json.dumps(_as_text(v)) for v in values]
        return SqlColumn(texts, ("TRY_CAST(", f"::JSON AS {kind})"))  # a key may be left out
    return SqlColumn(list(map(_as_text, values)), cast_to(kind), zone)


def _only_in_a_cast(values: list[Any], why: str) -> SqlColumn:
    """Offer mixed values, such as numbers and "n/a", as text that a query can clean by a cast."""
    _zones_of(values)  # as printing a time calls its zone
    require_unicode(texts := [v if v is None else str(v) for v in values])
    return SqlColumn(texts, cast_to("VARCHAR"), unlike={"uncast": why})


def family_of(kind: type) -> str:
    """Group a class with those whose values go into the same SQL type, or raise `Inexact`."""
    name = own_attribute(kind, "__name__")
    if kind is list or kind is tuple or is_exactly(kind, "numpy.ndarray"):
        return "list"
    if kind is dict:
        return "dict"
    if is_plain(kind) and re.fullmatch(r"u?int\d*|u?longlong", name):
        return "int"
    if is_plain(kind) and name in _FAMILIES:
        return _FAMILIES[name]
    raise Inexact(f"it holds {name} objects, which SQL has no type for")


def _sql_type(values: Sequence[Any], depth: int) -> tuple[str, str]:
    """Find the SQL type that holds each of the values exactly, and their time zone."""
    present = [value for value in values if value is not None]
    kinds = kinds_in(present)
    families = set(map(family_of, kinds))
    family = families.pop() if len(families) == 1 else "+".join(sorted(families))
    if depth > _DEEPEST or (depth and family == "bytes"):
        raise Inexact("it holds lists or dicts that SQL has no type for")
    match family:
        case "" | "text":
            require_unicode(present)
            return "VARCHAR", ""
        case "bytes":
            return "BLOB", ""
        case "int" | "float" | "float+int" | "decimal" | "decimal+int":
            return _number_type(present, family), ""
        case "list":
            return _sql_type(list(chain.from_iterable(present)), depth + 1)[0] + "[]", ""
        case "dict":
            return f"STRUCT({', '.join(_fields(present, depth))})", ""
        case "datetime" | "TIME" | "INTERVAL":
            return _time_type(present, family, depth)
        case "BOOLEAN" | "DATE" | "UUID":
            return family, ""
    names = sorted({own_attribute(kind, "__name__") for kind in kinds})
    raise Inexact(f"it mixes {' and '.join(names)} values")


def _number_type(numbers: list[Any], family: str) -> str:
    if "float" in family:
        whole = (int(n) for n in numbers if not 2**53 > n > -(2**53) and hasattr(n, "numerator"))
        if any(n.bit_length() > 1000 or float(n) != n for n in whole):
            raise Inexact("it mixes floats with whole numbers that no float can hold")
        return "DOUBLE"
    if family == "int":
        bits = max(max(map(int, numbers)), ~min(map(int, numbers))).bit_length()
        if bits > 127:
            raise Inexact("it holds whole numbers of over 127 bits")
        return "BIGINT" if bits < 64 else "HUGEINT"
    decimals = [n if type(n) is Decimal else Decimal(int(n)) for n in numbers]
    if all(map(Decimal.is_finite, decimals)):
        with localcontext(Context(prec=200, traps=[])):  # a sum has the places of its finest term
            scale = max(0, -int(sum(decimals, Decimal(0)).as_tuple().exponent))
        if max(0, max(map(Decimal.adjusted, decimals)) + 1) + scale <= _DIGITS:
            return f"DECIMAL({_DIGITS}, {scale})"
    raise Inexact(f"its decimals do not fit in SQL's {_DIGITS} digits")


def _fields(records: list[dict[Any, Any]], depth: int) -> Iterator[str]:
    keys = list(chain.from_iterable(records))
    if any(kind is not str for kind in kinds_in(keys)) or len(set(keys)) > _MOST_KEYS:
        raise Inexact("it holds dicts whose keys are not the names of fields")
    require_field_names(names := list(dict.fromkeys(keys)))
    for name in names:
        yield f"{quoted(name)} {_sql_type([each.get(name) for each in records], depth + 1)[0]}"


def _time_type(times: list[Any], family: str, depth: int) -> tuple[str, str]:
    if any(getattr(t, "nanosecond", 0) or getattr(t, "nanoseconds", 0) for t in times):
        raise Inexact(NANOSECONDS)
    names = _zones_of(times)
    if names == {""}:
        return "TIMESTAMP" if family == "datetime" else family, ""
    if len(names) > 1 or family != "datetime" or depth:
        raise Inexact("its times have zones that SQL would not keep")
    return "TIMESTAMPTZ", names.pop()


def _zones_of(times: list[Any]) -> set[str]:
    zones = {id(zone): zone for zone in (getattr(each, "tzinfo", None) for each in times)}
    known = ("builtins", "datetime", "zoneinfo", "pytz", "dateutil")
    if any(package_of(type(zone)) not in known for zone in zones.values()):
        raise Inexact("its times have a zone that SQL does not know")
    return set(map(zone_name, zones.values()))


def _as_text(value: Any) -> Any:
    """Write a value as text that DuckDB casts back. Lists and dicts keep their form, for JSON."""
    kind = type(value)
    if value is None:
        return None
    if kind is int:  # the commonest, in large columns
        return str(value)
    if kind is Decimal:
        return f"{value:f}"
    if kind is dict:
        return {key: _as_text(each) for key, each in value.items()}
    if isinstance(value, date | datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)} microseconds"
    family = family_of(kind)
    if family == "list":
        return list(map(_as_text, value))
    return repr(float(value)) if family == "float" else str(value)

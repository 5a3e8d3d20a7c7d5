"""A database's tables, columns and keys, written out for a model."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ....core.look import LookError
from ....core.text import counted, one_line
from ....tables.sql import quoted

Link = tuple[Sequence[str], str, Sequence[str]]  # some columns, and the table and columns they mean

_TYPE_CHARS = 200  # an ENUM's type lists its values


class Table(NamedTuple):
    name: str  # as a query writes it
    kind: str  # such as "view". Empty for an ordinary table
    columns: list[tuple[str, str]]  # each one's name and type
    keys: list[str]

    def __str__(self) -> str:
        columns = (f"{name} {one_line(kind, _TYPE_CHARS)}".strip() for name, kind in self.columns)
        return f"{self.title}: {'; '.join([', '.join(columns), *self.keys])}"

    @property
    def title(self) -> str:
        return f"{self.name} ({self.kind})" if self.kind else self.name


def grouped(columns: Iterable[Sequence[str]], keys: Iterable[Sequence[str]]) -> list[Table]:
    """Make tables from rows of (table, kind, column, type) and of (table, key)."""
    tables: dict[str, Table] = {}
    for table, kind, column, column_type in columns:
        tables.setdefault(table, Table(table, kind, [], [])).columns.append((column, column_type))
    for table, key in keys:
        if table in tables:
            tables[table].keys.append(key)
    return list(tables.values())


def written(name: str) -> str:
    """Quote a name only if it has more than letters, digits and underscores."""
    return name if name.isidentifier() else quoted(name)


def keys_written(primary: Sequence[str], links: Iterable[Link]) -> list[str]:
    """Write keys as SQL does, for a catalogue that gives only their parts."""

    def listed(columns: Sequence[str]) -> str:
        return f"({', '.join(map(written, columns))})" if columns else ""

    keys = [f"PRIMARY KEY {listed(primary)}"] if primary else []
    for own, table, other in links:
        keys.append(f"FOREIGN KEY {listed(own)} REFERENCES {written(table)}{listed(other)}")
    return keys


def overview(tables: Sequence[Table], limit: int, how_to_see_more: str) -> str:
    """Give every table whole if they fit in `limit`, and else the name of every one."""
    count = counted(len(tables), "table or view", "tables and views")
    whole = "\n".join([count, *map(str, tables)])
    if len(whole) <= limit or len(tables) == 1:
        return whole
    return f"{count}. {how_to_see_more}\n{', '.join(table.title for table in tables)}"


def page(tables: Sequence[Table], first_line: int, limit: int) -> str:
    """Give as many whole tables as fit. Line 1 is the overview, so line 2 is the first table."""
    lines = list[str]()
    for line in map(str, tables[first_line - 2 :]):
        if (limit := limit - len(line) - 1) < 0 and lines:
            return "\n".join([*lines, f"(More follow: first_line {first_line + len(lines)}.)"])
        lines.append(line)
    return "\n".join([*lines, "(No more tables follow.)"])


def matching(tables: Sequence[Table], wanted: str) -> list[Table]:
    """Pick the table with this name, or else all that have it in theirs."""
    wanted = wanted.replace('"', "").casefold()
    names = [table.name.replace('"', "").casefold() for table in tables]
    same = [table for table, name in zip(tables, names, strict=True) if name == wanted]
    alike = [table for table, name in zip(tables, names, strict=True) if wanted in name]
    if not alike:
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(wanted, names, 1))
        raise LookError(
            f"it has no table {wanted}.{near} "
            "A connection's own attributes are not shown, as they may hold its password."
        )
    return same or alike

"""What `read_file` says of a data file: its columns, its rows, how it is read, and a profile."""

import re
import time
from typing import Any

from ....core.look import LookError
from ....core.text import Mask, counted, head_and_tail, one_line
from ..profile import profile_rows
from .opening import Opener, cause_of, sheets_in
from .references import Reference
from .sql import identifier, literal
from .table import FileTable

_PROFILED_CELLS, _PROFILED_COLUMNS = 300_000, 30
_SHEET_SECONDS = 3  # after which no further sheet is begun
_SHEET_CHARS = 1500  # that a sheet needs
_AS_THEY_ARE = re.compile(r"U?\w*INT\w*|DOUBLE|FLOAT|DECIMAL\(.*\)|BOOLEAN|DATE|TIMESTAMP(_\w+)?")


def describe_table(pattern: str, limit: int, mask: Mask) -> str:
    """Describe a file, or the files of a glob. Empty for JSON that is one object, and no table."""
    with Opener() as files:
        table = files.table(Reference((pattern,)))
        described = _described(files, table, f"from {literal(pattern)}", limit, mask)
    return "" if table.reference.kind == "json" and (table.rows or 0) < 2 else described


def describe_workbook(path: str, first: int, limit: int, mask: Mask) -> str:
    """List the sheets, and describe those from number `first` on, as far as room and time go."""
    sheets, deadline = sheets_in(path), time.monotonic() + _SHEET_SECONDS
    names = (
        f"{identifier(n)} (hidden)" if hidden else identifier(n) for n, hidden in sheets.items()
    )
    parts = [f"{counted(len(sheets), 'sheet')}: {one_line(', '.join(names), limit // 3)}"]
    with Opener() as files:
        for number, name in list(enumerate(sheets, 1))[first - 1 :]:
            room = limit - sum(map(len, parts)) - 200
            if number > first and (room < _SHEET_CHARS or time.monotonic() > deadline):
                parts.append(f"(More follow: first_line {number}. In a workbook it counts sheets.)")
                break
            try:
                table = files.table(Reference((path,), "sheet", {"sheet": name}))
                how = f"from {identifier(name)}, with this path as its source"
                parts.append(_described(files, table, how, room, mask))
            except LookError as error:
                parts.append(mask(str(error)))
    return "\n\n".join(parts)


def _described(files: Opener, table: FileTable, how: str, limit: int, mask: Mask) -> str:
    import duckdb

    view = f"{table.schema}.described"
    try:
        files.probe.execute(";".join(table.statements(view)))
        relation = files.probe.sql(f"FROM {view}")
        kinds = dict(zip(relation.columns, map(str, relation.types), strict=True))
        if table.reference.kind in ("parquet", "json"):
            ((table.rows,),) = relation.aggregate("count(*)").fetchall()
        rows = _first_rows(relation, kinds)
    except duckdb.Error as error:
        raise LookError(f"{table.label} cannot be read. {cause_of(error)}") from None
    size = [counted(len(table.paths), "file")] if len(table.paths) > 1 else []
    size += ["rows not counted" if table.rows is None else counted(table.rows, "row")]
    columns = ", ".join(f"{name} {one_line(kind, 300)}" for name, kind in kinds.items())
    lines = [
        f"{table.label}: {', '.join(size)}, {counted(len(kinds), 'column')}. In a query: {how}",
        *table.shown_notes(mask),
        f"Columns: {one_line(mask(columns), limit // 2)}",
    ]
    if len(kinds) > _PROFILED_COLUMNS:
        lines.append(f"(The profile has the first {_PROFILED_COLUMNS} columns.)")
    profile = profile_rows(list(kinds)[:_PROFILED_COLUMNS], rows, mask, table.rows)
    room = max(limit - sum(map(len, lines)) - 50, 200)
    return "\n".join([*lines, head_and_tail(profile, room)]).strip()


def _first_rows(relation: Any, kinds: dict[str, str]) -> list[tuple[object, ...]]:
    """Fetch them as plain values: other types than numbers and times come as text."""
    cells = [
        f"#{n}" if _AS_THEY_ARE.fullmatch(kind) else f"left(#{n}::VARCHAR, 4000)"
        for n, kind in enumerate(kinds.values(), 1)
    ][:_PROFILED_COLUMNS]
    return list(relation.limit(_PROFILED_CELLS // len(cells)).project(", ".join(cells)).fetchall())

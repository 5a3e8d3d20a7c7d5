"""`read_file`: a text file's lines, a data file's columns and profile, or a folder's listing."""

import glob
import io
import json
import os
import re
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ...core.look import LookError
from ...core.text import Mask, counted, head_and_tail, one_line
from .data_files.opening import Opener, cause_of, sheets_in
from .data_files.sql import Reference, identifier, kind_of, literal
from .data_files.table import FileTable
from .files import MOST_BYTES, allowed_path, decode, entries, read_start
from .page import cells_as_text, cells_in
from .profile import profile_rows

_MOST_ENTRIES, _MOST_PARTS = 200, 10  # of a folder, and of one that is a table
_LINE_CHARS = 1000
_MOST_LINES = 200
# Read around what is shown, so that a key or a hidden check is seen whole, and then redacted.
_MARGIN_LINES = 200
_READ_CHARS = 20_000  # of one line
_PROFILED_CELLS, _PROFILED_COLUMNS = 300_000, 30
_SHEET_SECONDS = 3  # after which no further sheet is begun
_SHEET_CHARS = 1500  # that a sheet needs
_AS_THEY_ARE = re.compile(r"U?\w*INT\w*|DOUBLE|FLOAT|DECIMAL\(.*\)|BOOLEAN|DATE|TIMESTAMP(_\w+)?")


def read_file(text: str, first_line: int, limit: int, redact_lines: Mask, mask: Mask) -> str:
    path, first = allowed_path(text), max(first_line, 1)
    try:
        if path.is_dir():
            return _folder(text, path, first, limit, mask)
        if not path.is_file():
            raise LookError(f"there is no file {text}. A folder's path gives its listing.")
        if path.suffix == ".ipynb":
            return _notebook(path, first_line, limit, redact_lines)
        kind, described = kind_of(text), ""
        if kind == "sheet":
            return _describe_workbook(text, first, limit, mask)
        if kind == "parquet":
            return _describe_table(text, limit, mask)
        if kind and first == 1:
            try:
                described = redact_lines(_describe_table(text, limit * 3 // 4, mask))
            except LookError as error:  # its lines may show what is wrong
                described = redact_lines(f"(As a table, {error})")
        page = _page(path, first, limit - len(described), redact_lines)
        return f"{described}\n\nIts lines:\n{page}" if described else page
    except OSError as error:
        raise LookError(f"{text} cannot be read: {error.strerror}.") from None


def _folder(text: str, folder: Path, first: int, limit: int, mask: Mask) -> str:
    """List a folder. One that holds the parts of a Parquet table is described as that table too."""
    found, described = list(entries(folder)), ""
    parts = [path for path in found if not path.name.startswith("_")]  # Spark leaves `_SUCCESS`
    if first == 1 and parts and all(kind_of(p.name) == "parquet" or "=" in p.name for p in parts):
        with suppress(LookError):
            pattern = os.path.join(glob.escape(text), "**", "*.parquet")
            described = _describe_table(pattern, limit * 3 // 4, mask)
    lines = list(map(_entry, found[first - 1 :][: _MOST_PARTS if described else _MOST_ENTRIES]))
    if first + len(lines) <= len(found):
        lines.append(f"(More follow: first_line {first + len(lines)}.)")
    listing = "\n".join(lines) or "(Nothing to list.)"
    return f"{described}\n\nIts entries:\n{listing}" if described else listing


def _entry(path: Path) -> str:
    if path.is_dir():
        return f"{path.name}/"
    return f"{path.name} ({counted(path.stat().st_size, 'byte')})"


def _notebook(path: Path, first: int, limit: int, redact_lines: Mask) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise _too_long(path)
    try:
        cells = cells_in(json.loads(path.read_bytes()))
        shown = cells_as_text(cells, first, 0, frozenset(["notes"]), limit - 50, redact_lines)
    except (ValueError, LookupError, TypeError):
        raise LookError(f"{path.name} is not a valid notebook.") from None
    return f"{shown}\n(In a notebook, first_line counts cells.)"


def _page(path: Path, first: int, limit: int, redact_lines: Mask) -> str:
    start = max(first - _MARGIN_LINES, 1)
    lines, total, note = _lines(path, start, first + _MOST_LINES + _MARGIN_LINES)
    if first > total:
        return f"(The file has {counted(total, 'line')}.)"
    shown, room = list[str](), limit - 150
    for line in redact_lines("\n".join(lines)).split("\n")[first - start :][:_MOST_LINES]:
        line = line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]}…"
        room -= len(line) + 1
        if room < 0 and shown:
            break
        shown.append(line)
    after = first + len(shown)
    ending = f"More follow: first_line {after}." if after <= total else "The file ends here."
    if note:
        ending += f" {note.capitalize()}."
    return "\n".join([*shown, f"(Lines {first} to {after - 1}. {ending})"])


def _lines(path: Path, first: int, last: int) -> tuple[list[str], int, str]:
    """Read a range of lines, and little more. Also return the last one's number, and a note."""
    for most in (MOST_BYTES // 100, MOST_BYTES // 10, MOST_BYTES):
        data, is_whole = read_start(path, most)
        if not (decoded := decode(data)):
            raise LookError(f"{path.name} is binary, or in no ordinary encoding. Use run_python.")
        lines, total = list[str](), 0
        for total, line in enumerate(islice(io.StringIO(decoded.text, newline=None), last), 1):
            if total >= first:
                lines.append(line[:_READ_CHARS].removesuffix("\n"))
        if is_whole or total == last:
            return lines, total, decoded.note
    raise _too_long(path)


def _too_long(path: Path) -> LookError:
    return LookError(
        f"{path.name} has {path.stat().st_size / 1e6:,.0f} MB, and no more than "
        f"{MOST_BYTES / 1e6:,.0f} of a file are read. Use run_python."
    )


# Data files


def _describe_table(pattern: str, limit: int, mask: Mask) -> str:
    """Describe a file, or the files of a glob. Empty for JSON that is one object, and no table."""
    with Opener() as files:
        table = files.table(Reference((pattern,)))
        described = _summary(files, table, f"from {literal(pattern)}", limit, mask)
    return "" if table.reference.kind == "json" and (table.rows or 0) < 2 else described


def _describe_workbook(path: str, first: int, limit: int, mask: Mask) -> str:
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
                parts.append(_summary(files, table, how, room, mask))
            except LookError as error:
                parts.append(mask(str(error)))
    return "\n\n".join(parts)


def _summary(files: Opener, table: FileTable, how: str, limit: int, mask: Mask) -> str:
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
    """Fetch the rows to profile as plain values. All but numbers and times come as text."""
    cells = [
        f"#{n}" if _AS_THEY_ARE.fullmatch(kind) else f"left(#{n}::VARCHAR, 4000)"
        for n, kind in enumerate(kinds.values(), 1)
    ][:_PROFILED_COLUMNS]
    return list(relation.limit(_PROFILED_CELLS // len(cells)).project(", ".join(cells)).fetchall())

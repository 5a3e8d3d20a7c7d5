"""CSV files and sheets as a table: DuckDB reads every cell as text, and we give it its type."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from ....core.look import LookError
from ....core.text import counted
from ..workbooks import copy_sheet, sheets_of
from .column_types import choose_forms
from .layout import TOTAL, Layout, layout_of
from .sql import identifier, literal, reader_call
from .table import Copying, FileTable, Input, TextFile, hive_keys, text_file

MOST_CELLS = 5_000_000  # from which the types are chosen. A later misfit is an error

_PROBED_CHARS = 120
_SHORT = "(is short)"  # a column of ours, while we look at the rows
_TYPE = re.compile(r"[a-zA-Z][\w ]*(\(\d+(, ?\d+)?\))?")


def read_text_table(table: FileTable, options: Mapping[str, Any], probe: Any, folder: str) -> None:
    """Fill in `table`. The copies that it needs are written under `folder`."""
    groups, trusts_points = dict[tuple[Layout, Copying | None], Input](), True
    for path in table.paths:
        try:
            file, layout, is_doubtful = _opened(table, path, options, folder)
        except LookError as error:
            named = path if len(table.paths) > 1 else table.label
            raise LookError(f"{named}: {error}" if path not in str(error) else str(error)) from None
        if (layout, file.copying) not in groups:
            groups[layout, file.copying] = table.new_input(file.copying)
        groups[layout, file.copying].paths.append(path)
        groups[layout, file.copying].opened.append(file.opened)
        table.note_on(path, [*file.notes, *layout.notes])
        trusts_points &= not is_doubtful
    parts = [_Part(layout, files, options, table) for (layout, _), files in groups.items()]
    names = list({name.lower(): name for part in parts for name in part.columns}.values())
    if partial := [
        n for n in names if not all(n.lower() in map(str.lower, p.columns) for p in parts)
    ]:
        table.notes.append(f"only some of the files have {', '.join(partial)}, NULL in the others")
    most = MOST_CELLS // len(names)
    for part in parts:
        part.files.set_on(probe)
    marked = " UNION ALL BY NAME ".join(part.select(is_probe=True) for part in parts)
    probe.execute(f"CREATE OR REPLACE TABLE cells AS FROM ({marked}) LIMIT {most}")
    is_whole = _count(probe, "true") < most
    if not is_whole:
        table.notes.append(f"types and these notes come from the first {most:,} rows")
    kept = _kept_rows(table, parts, probe, is_whole=is_whole)
    table.rows = _count(probe, "true") if is_whole else None
    unnamed = {name for part in parts for name in part.unnamed} if is_whole else ()
    names = [n for n in names if n not in unnamed or _count(probe, f"trim({identifier(n)}) <> ''")]
    typed = ",\n  ".join(_typed(table, names, options, probe, trusts_points=trusts_points))
    union = "\nUNION ALL BY NAME\n".join(part.select() for part in parts)
    table.select = f"SELECT\n  {typed}\nFROM (\n{union}\n){kept}"


def _opened(
    table: FileTable, path: str, options: Mapping[str, Any], folder: str
) -> tuple[TextFile, Layout, bool]:
    """Read one file or sheet, and tell whether a point in it may mark thousands."""
    if table.reference.kind != "sheet":
        file = text_file(path, options.get("encoding"), folder)
        layout = layout_of(file.text, options, is_whole=file.is_whole)
        return file, layout, layout.separator == ";"
    name, notes = _sheet_named(path, options.get("sheet"))
    copy = copy_sheet(path, name, tempfile.mkdtemp(dir=folder))
    text = Path(copy.path).read_text(encoding="utf-8")
    if re.search(r"\de\+\d\d|\d{16}\.0", text):
        notes.append("it has numbers of over 15 digits, which a workbook rounds")
    file = TextFile(text, True, copy.path, Copying("_copy_sheet", name), notes + copy.notes)
    return file, layout_of(text, {**options, "delim": ","}, is_whole=True), copy.has_pointed_text


def _sheet_named(path: str, wanted: str | None) -> tuple[str, list[str]]:
    """Find the sheet, which is the first visible one unless it is named, and notes on it."""
    hidden = sheets_of(path)
    for name in sorted(hidden, key=hidden.__getitem__):
        if wanted is None and len(hidden) > 1:
            return name, [f"this is the sheet {name}, of {', '.join(hidden)}"]
        if wanted is None or wanted.lower() == name.lower():
            return name, ["the sheet is hidden"] if hidden[name] else []
    raise LookError(f"it has no sheet {wanted}. Its sheets are: {', '.join(hidden)}.")


class _Part:
    """The files that have one layout, as a SELECT of text."""

    def __init__(
        self, layout: Layout, files: Input, options: Mapping[str, Any], table: FileTable
    ) -> None:
        self.layout, self.files, self._options = layout, files, options
        given = list(options.get("names", ()))
        self.names = _unique([*given, *layout.header[len(given) :]])
        self.unnamed = [
            n for n, cell in zip(self.names, layout.header, strict=True) if not cell.strip()
        ]
        renamed = zip(layout.header[len(given) :], self.names[len(given) :], strict=True)
        changes = [f"{old!r} is {new}" for old, new in renamed if old.strip() and old != new]
        if changes and not layout.is_spaced:
            table.note_on(files.paths[0], [f"of its columns, {', '.join(changes)}"])
        self.columns = {name: self._cell(f"c{at}") for at, name in enumerate(self.names)}
        self._keys = hive_keys(table.paths) if options.get("hive_partitioning", True) else []
        for key in self._keys:
            self.columns.setdefault(key, identifier(key))
        if options.get("filename"):
            self.columns["filename"] = r"regexp_replace(filename, '^.*utf8-copy[/\\]', '')"

    def _cell(self, column: str) -> str:
        marks = self._options.get("nullstr", [])
        cell = f"ltrim({column})" if self.layout.is_spaced else column
        for mark in ["", *([marks] if isinstance(marks, str) else marks)]:
            cell = f"nullif({cell}, {literal(mark)})"
        return cell

    def select(self, *, is_probe: bool = False) -> str:
        """Write it. For our own look at the rows, long cells are cut and short rows are marked."""
        layout, quote = self.layout, self._options.get("quote", '"')
        arguments = {
            "auto_detect": False,
            "header": False,
            "skip": layout.skip,
            "delim": layout.separator,
            "quote": quote,
            "escape": self._options.get("escape", quote),
            "columns": {f"c{at}": "VARCHAR" for at in range(len(layout.header))},
            "nullstr": "(no cell)",  # so that NULL is only what a short row lacks
            "null_padding": True,
            "parallel": False,  # padding needs that, where a value has a line break
            "hive_partitioning": bool(self._keys),
        }
        if self._keys:
            arguments["hive_types_autocast"] = False
        if self._options.get("filename"):
            arguments["filename"] = True
        columns = [
            f"left({cell}, {_PROBED_CHARS}) AS {identifier(name)}"
            if is_probe
            else f"{cell} AS {identifier(name)}"
            for name, cell in self.columns.items()
        ]
        if is_probe:
            named = max((at for at, cell in enumerate(layout.header) if cell.strip()), default=0)
            columns.append(f"c{named} IS NULL AS {identifier(_SHORT)}")
        kept = [f"trim(coalesce(c{at}, '')) <> {literal(text)}" for at, text in layout.left_out]
        where = f"\n  WHERE {' AND '.join(kept)}" if kept else ""
        reader = reader_call("read_csv", self.files.variable, arguments)
        return f"  SELECT {', '.join(columns)}\n  FROM {reader}{where}"


def _unique(header: Sequence[str]) -> list[str]:
    """Name each column. SQL ignores case, so `Total` repeats `total`."""
    names, taken = list[str](), set[str]()
    for position, cell in enumerate(header):
        name = " ".join(str(cell).split()) or f"column{position}"
        choices = (name if n == 1 else f"{name}_{n}" for n in count(1))
        names.append(next(choice for choice in choices if choice.lower() not in taken))
        taken.add(names[-1].lower())
    return names


def _kept_rows(table: FileTable, parts: Sequence[_Part], probe: Any, *, is_whole: bool) -> str:
    """Take the rows that hold no data out of `cells`, and write the WHERE that does the same."""
    names = list(dict.fromkeys(identifier(name) for part in parts for name in part.names))
    cells = ", ".join(f"nullif(trim({name}), '')" for name in names)
    tests = {f"coalesce({cells}) IS NULL": ("empty row is", "empty rows are")}
    for part in parts:
        header = zip(part.names, part.layout.header, strict=True)
        same = [f"trim({identifier(n)}) = {literal(c.strip())}" for n, c in header if c.strip()]
        if len(same) > 1:
            tests[f"({' AND '.join(same)}) IS TRUE"] = (
                "repeat of the header is",
                "repeats of the header are",
            )
    kept = []
    for test, nouns in tests.items():
        ((found,),) = probe.execute(f"DELETE FROM cells WHERE {test}").fetchall()
        if found:
            table.notes.append(f"{counted(found, *nouns)} left out")
        if found or not is_whole:
            kept.append(f"NOT ({test})")
    if short := _count(probe, identifier(_SHORT)):
        rows = counted(short, "row has", "rows have")
        table.notes.append(f"{rows} fewer cells than the header, and NULL for the last columns")
    labelled = " OR ".join(f"regexp_full_match({name}, {literal(TOTAL)})" for name in names[:3])
    if totals := _count(probe, labelled):
        rows = counted(totals, "row is", "rows are")
        table.notes.append(
            f"{rows} labelled as a total, and NOT left out. A sum may count it twice"
        )
    return f" WHERE {' AND '.join(kept)}" if kept else ""


def _typed(
    table: FileTable,
    names: Sequence[str],
    options: Mapping[str, Any],
    probe: Any,
    *,
    trusts_points: bool,
) -> Iterator[str]:
    """Yield the SQL for each column, and add to `table` the macros that it calls."""
    types = options.get("types", {})
    types = types if isinstance(types, dict) else dict(zip(names, types, strict=False))
    for name, kind in types.items():
        if name not in names or not _TYPE.fullmatch(str(kind)):
            raise LookError(f"types takes a plain type for any of: {', '.join(names)}.")
    texts = {name for name, kind in types.items() if kind.upper() in ("VARCHAR", "TEXT", "STRING")}
    open_names = [] if options.get("all_varchar") else [n for n in names if n not in texts]
    forms, notes = choose_forms(probe, open_names, options, trusts_points=trusts_points)
    table.notes += notes
    table.macros = [form.macro(table.schema) for form in dict.fromkeys(forms.values())]
    for name in names:
        cell = column = identifier(name)
        if name in forms:
            cell = f"{table.schema}.{forms[name].name}({cell}, {literal(name)})"
        if name in types:
            cell = f"{cell}::{types[name]}"
        yield column if cell == column else f"{cell} AS {column}"


def _count(probe: Any, test: str) -> int:
    return int(probe.execute(f"SELECT count(*) FROM cells WHERE {test}").fetchall()[0][0])

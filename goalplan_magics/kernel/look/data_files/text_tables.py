"""Writing the SQL that reads CSV files and sheets: every cell as text, and then as its type."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from ....core.look import LookError
from ....core.text import counted
from .sql import identifier, literal, reader_call
from .table import FileTable, Input, hive_keys, sheet_file, text_file
from .text_format import TOTAL, Layout, choose_forms, layout_of

MOST_CELLS = 5_000_000  # from which the types are chosen. A later misfit is an error

_PROBED_CHARS = 120  # of a cell
_IS_SHORT = '"(is short)"'  # a column of ours, while we look at the rows


def read_text_table(table: FileTable, options: Mapping[str, Any], probe: Any, folder: str) -> None:
    """Fill in a table's SQL and notes. The copies that it needs are written under `folder`."""
    parts, trusts_points = _parts(table, options, folder)
    names = list({name.lower(): name for part in parts for name in part.columns}.values())
    shared = set.intersection(*(set(map(str.lower, part.columns)) for part in parts))
    if partial := [name for name in names if name.lower() not in shared]:
        table.notes.append(f"only some of the files have {', '.join(partial)}, NULL in the others")
    is_empty = _take_cells(table, parts, probe, MOST_CELLS // len(names))
    if table.rows:
        unnamed = {name for part in parts for name in part.unnamed}
        names = [n for n in names if n not in unnamed or _count(probe, f"{identifier(n)} <> ''")]
    types = options.get("types", {})
    for name, kind in types.items():
        if name not in names or not re.fullmatch(r"[\w ]+(\([\d, ]+\))?", str(kind)):
            raise LookError(f"types takes a plain type for any of: {', '.join(names)}.")
    typed = [n for n in names if types.get(n, "").upper() not in ("VARCHAR", "TEXT", "STRING")]
    typed = [] if options.get("all_varchar") else typed
    forms, notes = choose_forms(probe, typed, options, trusts_points=trusts_points)
    table.notes += notes
    table.macros = [form.macro(table.schema) for form in dict.fromkeys(forms.values())]
    table.checks = [part.header_check() for part in parts if any(part.layout.header)]
    columns = []
    for name in names:
        cell = identifier(name)
        if name in forms:
            cell = f"{table.schema}.{forms[name].name}({cell}, {literal(name)})"
        if name in types:
            cell += f"::{types[name]}"
        columns.append(f"{cell} AS {identifier(name)}")
    union = "\nUNION ALL BY NAME\n".join(part.select() for part in parts)
    table.select = "SELECT\n  {}\nFROM (\n{}\n)\nWHERE NOT {}".format(
        ",\n  ".join(columns), union, is_empty
    )


class _Part:
    """The files that have one layout, as a SELECT of text."""

    def __init__(
        self, layout: Layout, files: Input, options: Mapping[str, Any], keys: Sequence[str]
    ) -> None:
        self.layout, self.files, self._options, self._keys = layout, files, options, keys
        given = [str(name) for name in options.get("names", ())]
        header = [*given, *layout.header[len(given) :]]
        self.names = _unique(header)
        pairs = list(zip(header, self.names, strict=True))
        self.unnamed = [name for cell, name in pairs if not cell.strip()]
        self.renamed = [
            f"{cell!r} is {name}" for cell, name in pairs if cell.strip() and cell != name
        ]
        cell = "nullif(ltrim(c{}), '')" if layout.is_spaced else "nullif(c{}, '')"
        self.columns = {name: cell.format(at) for at, name in enumerate(self.names)}
        for key in keys:
            self.columns.setdefault(key, identifier(key))
        if options.get("filename"):
            self.columns["filename"] = r"regexp_replace(filename, '^.*utf8-copy[/\\]', '')"

    def _reader(self, **changes: object) -> str:
        layout, quote = self.layout, self._options.get("quote", '"')
        arguments = {
            "auto_detect": False,
            "header": False,
            "skip": layout.skip,
            "delim": layout.separator,
            "quote": quote,
            "escape": self._options.get("escape", quote),
            "columns": {f"c{at}": "VARCHAR" for at in range(len(self.names))},
            "nullstr": "(no cell)",  # so that NULL is only what a short row lacks
            "null_padding": True,
            "parallel": False,  # padding needs that, where a value has a line break
            "filename": bool(self._options.get("filename")),
            "hive_partitioning": bool(self._keys),
            "hive_types_autocast": False,
        }
        return reader_call("read_csv", self.files.variable, arguments | changes)

    def header_check(self) -> str:
        """Write SQL that raises if a file's header has changed, as columns are read by position."""
        cells = ", ".join(f"c{at}" for at in range(len(self.names)))
        found = rf"regexp_replace(first(concat_ws('|', {cells})), '\s|\|+$', '', 'g')"
        wanted = re.sub(r"(?a)\s|\|+$", "", "|".join(self.layout.header))
        return (
            "SELECT error(filename || ' has another header than it had. Export the query again.')\n"
            f"FROM {self._reader(skip=self.layout.skip - 1, filename=True)}\n"
            f"GROUP BY filename HAVING {found} <> {literal(wanted)}"
        )

    def select(self) -> str:
        return self._select(f"{cell} AS {identifier(n)}" for n, cell in self.columns.items())

    def select_for_probe(self) -> str:
        """Select the rows for our own look at them, with long cells cut and short rows marked."""
        cells = (f"left({c}, {_PROBED_CHARS}) AS {identifier(n)}" for n, c in self.columns.items())
        named = max((at for at, cell in enumerate(self.layout.header) if cell.strip()), default=0)
        return self._select([*cells, f"c{named} IS NULL AS {_IS_SHORT}"])

    def _select(self, columns: Iterable[str]) -> str:
        select = f"  SELECT {', '.join(columns)}\n  FROM {self._reader()}"
        if not self.layout.totals:
            return select
        position, text = self.layout.totals
        return f"{select}\n  WHERE trim(coalesce(c{position}, '')) <> {literal(text)}"


def _parts(table: FileTable, options: Mapping[str, Any], folder: str) -> tuple[list[_Part], bool]:
    """Group the files by their layout, and tell whether a point in them is a decimal point."""
    parts, trusts_points = dict[object, _Part](), True
    keys = hive_keys(table.paths) if options.get("hive_partitioning", True) else []
    for path in table.paths:
        try:
            if table.reference.kind == "sheet":
                file = sheet_file(path, options.get("sheet"), folder)
                options = {**options, "delim": ","}
            else:
                file = text_file(path, options.get("encoding"), folder)
            layout = layout_of(file.text, options, is_whole=file.is_whole)
        except LookError as error:
            named = path if len(table.paths) > 1 else table.label
            raise LookError(str(error) if path in str(error) else f"{named}: {error}") from None
        trusts_points &= layout.separator == "," and not file.has_pointed_text
        if (layout, file.copying) not in parts:
            files = table.new_input(file.copying)
            parts[layout, file.copying] = _Part(layout, files, options, keys)
        part = parts[layout, file.copying]
        part.files.paths.append(path)
        part.files.opened.append(file.opened)
        renamed = [f"of its columns, {', '.join(part.renamed)}"] if part.renamed else []
        table.note_on(path, [*file.notes, *layout.notes, *renamed])
    return list(parts.values()), trusts_points


def _take_cells(table: FileTable, parts: Sequence[_Part], probe: Any, most: int) -> str:
    """Put the first rows in `cells`, and note the odd ones. Returns the test for an empty row."""
    for part in parts:
        part.files.set_on(probe)
    union = " UNION ALL BY NAME ".join(part.select_for_probe() for part in parts)
    probe.execute(f"CREATE OR REPLACE TABLE cells AS FROM ({union}) LIMIT {most}")
    names = list(dict.fromkeys(identifier(name) for part in parts for name in part.names))
    is_empty = "(coalesce({}) IS NULL)".format(", ".join(f"nullif(trim({n}), '')" for n in names))
    is_total = " OR ".join(f"regexp_full_match({name}, {literal(TOTAL)})" for name in names[:2])
    if (rows := _count(probe, "true")) < most:
        table.rows = rows - _count(probe, is_empty)
    else:
        table.notes.append(f"types and these notes come from the first {most:,} rows")
    for test, words in {
        is_empty: "empty, and left out",
        f"{_IS_SHORT} AND NOT {is_empty}": "shorter than the header, and filled with NULL",
        is_total: "labelled as a total, and read as data",
    }.items():
        if found := _count(probe, test):
            table.notes.append(f"{counted(found, 'row is', 'rows are')} {words}")
    return is_empty


def _unique(header: Sequence[str]) -> list[str]:
    """Name each column. SQL ignores case, so `Total` repeats `total`."""
    names, taken = list[str](), set[str]()
    for position, cell in enumerate(header):
        name = " ".join(cell.split()) or f"column{position}"
        choices = (name if n == 1 else f"{name}_{n}" for n in count(1))
        names.append(next(choice for choice in choices if choice.lower() not in taken))
        taken.add(names[-1].lower())
    return names


def _count(probe: Any, test: str) -> int:
    return int(probe.execute(f"SELECT count(*) FROM cells WHERE {test}").fetchall()[0][0])

"""Opening the files that a statement names as tables: for a query now, or as code for an export."""

import inspect
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ....core.look import LookError
from ....core.text import one_line
from ..files import MOST_BYTES
from . import copies
from .sql import (
    Reference,
    as_glob,
    identifier,
    kind_of,
    paths_of,
    reader_call,
    references_in,
    replaced,
    table_names_in,
)
from .table import FileTable, Input, sheets_of, text_file
from .text_tables import read_text_table

MEMORY = "1GB"
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": MEMORY,
    "temp_directory": "",
    "threads": 1,  # with more, the order of ties and the last digits of a sum vary from run to run
}

_ANY_FILE = {"filename": bool, "hive_partitioning": bool}
_ANY_TEXT = _ANY_FILE | {
    "header": bool, "skip": int, "names": list, "types": dict, "all_varchar": bool,
    "decimal_separator": str, "dateformat": str,
}  # fmt: skip
_OPTIONS: dict[str, Mapping[str, Any]] = {
    "csv": _ANY_TEXT | {"delim": str, "quote": str, "escape": str, "encoding": str},
    "sheet": _ANY_TEXT | {"sheet": str},
    "parquet": _ANY_FILE | {"file_row_number": bool, "binary_as_string": bool, "hive_types": dict},
    "json": _ANY_FILE | {"format": str, "records": str | bool, "maximum_depth": int},
}
_SYNONYMS = {
    "sep": "delim", "delimiter": "delim", "dtypes": "types", "column_types": "types",
    "columns": "types", "column_names": "names", "timestampformat": "dateformat",
}  # fmt: skip
_ADVICE = re.compile(r"\n+(?:LINE \d|Possible (?:fixes|Solution)|Please try install)")
_NEEDLESS = {"union_by_name", "sample_size", "auto_detect", "null_padding", "compression"}


class Opener(ExitStack):
    """Reads files to decide how DuckDB should. Its copies of them last until it is closed."""

    _count = 0

    @cached_property
    def probe(self) -> Any:
        """A connection of its own, which runs none of the model's SQL."""
        import duckdb

        probe = self.enter_context(duckdb.connect(config=SETTINGS))
        probe.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        return probe

    @cached_property
    def _folder(self) -> str:
        return os.path.realpath(self.enter_context(TemporaryDirectory(prefix="goalplan-")))

    def tables(self, sql: str, workbook: str) -> tuple[str, dict[str, FileTable]]:
        """Open all that a statement names. Return it with views in their place, and the views."""
        references = references_in(sql)
        opened = {key: self.table(each) for key, each in {r.key: r for r in references}.items()}
        tables = {_view_of(table): table for table in opened.values()}
        views = [_view_of(opened[reference.key]) for reference in references]
        named = table_names_in(sql)
        for sheet in sheets_in(workbook) if workbook else ():
            if sheet.lower() in named:
                reference = Reference((workbook,), "sheet", {"sheet": sheet})
                tables[identifier(sheet)] = self.table(reference)
        return replaced(sql, references, views), tables

    def table(self, reference: Reference) -> FileTable:
        """Open one reference, by the format of its files."""
        import duckdb

        paths, label = paths_of(reference), one_line(", ".join(reference.patterns), 100)
        kinds = {reference.kind or kind_of(path) for path in paths}
        if len(kinds) > 1 or "" in kinds:
            raise LookError(
                f"{label} is not all of one known format. Use read_csv() or the like, or give a "
                "database's file as the source."
            )
        reference = replace(reference, kind=kinds.pop())
        self._count += 1
        options = _checked_options(reference)
        if "sheet" in options:
            label = f"{label}, sheet {options['sheet']}"
        table = FileTable(reference, f"file_{self._count}", paths, label)
        try:
            if reference.kind == "parquet":
                self._read_parquet(table, options)
            elif reference.kind == "json":
                self._read_json(table, options)
            else:
                read_text_table(table, options, self.probe, self._folder)
        except duckdb.Error as error:
            raise LookError(f"{label} cannot be read. {cause_of(error)}") from None
        except OSError as error:
            raise LookError(f"{label} cannot be read: {error.strerror}.") from None
        return table

    def _read_parquet(self, table: FileTable, options: Mapping[str, Any]) -> None:
        files = table.new_input()
        files.paths = files.opened = table.paths
        files.set_on(self.probe)
        # Without `union_by_name`, each file is cast to the first one's columns and types.
        arguments = {**options, "union_by_name": True}
        table.select = f"FROM {reader_call('read_parquet', files.variable, arguments)}"
        columns = self.probe.execute(
            "SELECT name, count(DISTINCT file_name), count(DISTINCT (type, scale)), max(precision)"
            f" FROM {reader_call('parquet_schema', files.variable, {})}"
            " WHERE type IS NOT NULL GROUP BY name ORDER BY name"
        ).fetchall()
        for name, having, types, digits in columns:
            if having < len(set(table.paths)):
                table.notes.append(f"only {having:,} of the files have {name}, NULL in the others")
            if types > 1:
                table.notes.append(f"the files differ in the type of {name}, so the widest is used")
            if (digits or 0) > 38:
                table.notes.append(f"{name} has over 38 digits, and is rounded to a DOUBLE")

    def _read_json(self, table: FileTable, options: Mapping[str, Any]) -> None:
        size, has_long_numbers, inputs = 0, False, dict[object, Any]()
        for path in table.paths:
            file = text_file(path, None, self._folder)
            # DuckDB cannot be stopped while it finds the types.
            size += len(file.text)
            if not file.is_whole or size > MOST_BYTES:
                limit = MOST_BYTES // 10**6
                raise LookError(f"{table.label} is over the limit for JSON, {limit} MB.")
            if file.copying not in inputs:
                inputs[file.copying] = table.new_input(file.copying)
            inputs[file.copying].paths.append(path)
            inputs[file.copying].opened.append(file.opened)
            table.note_on(path, file.notes)
            has_long_numbers |= bool(re.search(r"[:,\[\s-]\d{16}", file.text))
        arguments = {
            **options, "sample_size": -1, "maximum_sample_files": -1, "union_by_name": True,
            "map_inference_threshold": -1, "field_appearance_threshold": 0,
            "dateformat": "none", "timestampformat": "none",  # else 01-02-03 is guessed at
            "maximum_object_size": max(2**24, 2 * size),
        }  # fmt: skip
        calls = (reader_call("read_json", each.variable, arguments) for each in table.inputs)
        table.select = " UNION ALL BY NAME ".join(f"FROM {call}" for call in calls)
        for each in table.inputs:
            each.set_on(self.probe)
        if has_long_numbers:
            table.notes += self._rounded_numbers(table.select)

    def _rounded_numbers(self, select: str) -> Iterator[str]:
        """Tell of JSON's whole numbers that are too long for the doubles that they became."""
        rows = self.probe.sql(select)
        for name, kind in zip(rows.columns, rows.types, strict=True):
            is_long = rf"regexp_matches({identifier(name)}::VARCHAR, '\de\+\d\d|\d{{16}}\.0')"
            if "DOUBLE" in str(kind) and rows.filter(is_long).project("1").limit(1).fetchall():
                yield f"{name} has numbers of over 15 digits, which are rounded"


def sheets_in(workbook: str) -> dict[str, bool]:
    """Tell for each sheet of the workbook that a path names whether it is hidden."""
    return sheets_of(paths_of(Reference((workbook,)))[0])


def _view_of(table: FileTable) -> str:
    """Name a view after its file, as DuckDB does, so that `sales.id` works for 'sales.csv'."""
    stem = PurePath(table.reference.patterns[0]).name.partition(".")[0]
    return f"{table.schema}.{identifier(stem or 'files')}"


def cause_of(error: Exception) -> str:
    """Shorten DuckDB's error. Its advice is for extensions, and for options that drop rows."""
    words = _ADVICE.split(str(error))[0]
    return re.sub(r"""[^\s"']*utf8-copy[/\\]""", "", words)


def _checked_options(reference: Reference) -> dict[str, Any]:
    """Return a reader's options under their usual names. Raise for one that we cannot honour."""
    known, options = _OPTIONS[reference.kind], dict[str, Any]()
    if isinstance(columns := reference.options.get("columns"), dict):
        options["names"] = list(columns)
    for given, value in reference.options.items():
        name = _SYNONYMS.get(given, given)
        if name in _NEEDLESS:
            continue
        if name not in known:
            raise LookError(f"{given} is no option here. There are: {', '.join(known)}.")
        value = bool(value) if known[name] is bool and value in (0, 1) else value
        value = "\t" if value == r"\t" else value
        is_character = name in ("delim", "quote", "escape", "decimal_separator")
        if not isinstance(value, known[name]) or (is_character and len(value) > 1):
            raise LookError(f"{given} cannot be {value!r}.")
        options[name] = value
    return options


# Code for an export


class FileCode(NamedTuple):
    """A query's files as Python that runs without this package."""

    sql: str  # the statement, with views in its files' place
    setup: str  # makes those views on the DuckDB connection `db`
    helpers: tuple[str, ...]  # the source of each function that `setup` calls


def file_code(sql: str, workbook: str = "") -> FileCode:
    """Write down how the files are read now. The code raises if a header or a type changes."""
    with Opener() as files:
        statement, views = files.tables(sql, workbook)
    inputs = [each for table in views.values() for each in table.inputs]
    functions = sorted({each.copying.function for each in inputs if each.copying})
    lines = ["import glob"] if views else []
    if functions:
        lines += ["import tempfile", "copies = tempfile.TemporaryDirectory()"]
    for view, table in views.items():
        for each in table.inputs:
            lines.append(f"paths = {_paths(table, each)}")
            if each.copying:
                function, argument = each.copying
                copy = f"{function}(path, {argument!r}, tempfile.mkdtemp(dir=copies.name))"
                lines.append(f"paths = [{copy} for path in paths]")
            variable = f"SET VARIABLE {each.variable} = ?"
            lines.append(f"db.execute({variable!r}, [[glob.escape(path) for path in paths]])")
        lines += [f"db.execute({_string(text)}).fetchall()" for text in table.checks]
        lines += [f"db.execute({_string(text)})" for text in table.statements(view)]
    helpers = (inspect.getsource(getattr(copies, function)).strip() for function in functions)
    return FileCode(statement, "\n".join(lines), tuple(helpers))


def _paths(table: FileTable, files: Input) -> str:
    """Write the paths as Python. A glob stays one, to find new files, if all are read alike."""
    patterns = [as_glob(pattern) for pattern in table.reference.patterns]
    if len(table.inputs) > 1 or patterns == files.paths:
        return repr(files.paths)
    found = " + ".join(f"sorted(glob.glob({pattern!r}, recursive=True))" for pattern in patterns)
    return f"[path for path in {found} if '~$' not in path]"


def _string(text: str) -> str:
    is_plain = all(line.isprintable() for line in text.split("\n")) and '"""' not in text
    return f'r"""\n{text}\n"""' if is_plain and "\n" in text else repr(text)

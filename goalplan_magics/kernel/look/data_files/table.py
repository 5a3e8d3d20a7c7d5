"""A table made of files, as DuckDB is given it, and the copies that stand in for some of the files.

A sheet, or text that is not plain UTF-8, is first copied to a file that DuckDB can read.
"""

import codecs
import glob
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ....core.look import LookError
from ....core.text import Mask, counted, one_line
from ..files import MOST_BYTES, decode, read_start
from .copies import _copy_text
from .sql import Reference, literal

_MOST_NOTES = 12
MOST_WORKBOOK_BYTES, MOST_UNPACKED_BYTES = 50_000_000, 250_000_000

_READER = Path(__file__).with_name("copies.py")


class Copying(NamedTuple):
    """How a file is copied for DuckDB. An export does the same."""

    function: str  # in copies.py
    argument: str  # the encoding or the sheet


@dataclass
class Input:
    """Files that one call of a reader takes, from a DuckDB variable."""

    variable: str
    copying: Copying | None = None
    paths: list[str] = field(default_factory=list)  # the user's
    opened: list[str] = field(default_factory=list)  # by DuckDB: those, or their copies

    @property
    def globs(self) -> list[str]:
        """The paths to open, escaped: DuckDB takes each for a glob, and ~ for the home folder."""
        return [glob.escape(f"./{p}" if p.startswith("~") else p) for p in self.opened]

    def set_on(self, connection: Any) -> None:
        connection.execute(f"SET VARIABLE {self.variable} = {literal(self.globs)}")


@dataclass
class FileTable:
    """The SQL that makes one view of a reference's files, and the notes on how they are read."""

    reference: Reference
    schema: str  # its own, for its macros and its view
    paths: list[str]
    label: str  # for notes and errors
    select: str = ""
    macros: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)  # that later files can be read in this way
    inputs: list[Input] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what is not read in the plain way
    rows: int | None = None  # if they have been counted

    def new_input(self, copying: Copying | None = None) -> Input:
        self.inputs.append(Input(f"{self.schema}_{len(self.inputs) + 1}", copying))
        return self.inputs[-1]

    def statements(self, view: str) -> list[str]:
        schema = f"CREATE SCHEMA {self.schema}"
        return [schema, *self.macros, f"CREATE VIEW {view} AS\n{self.select}"]

    def note_on(self, path: str, notes: Iterable[str]) -> None:
        """Add notes on one of its files. Of several that have a note, the first is named."""
        for note in notes:
            if not any(known.startswith(note) for known in self.notes):
                self.notes.append(f"{note} (as in {path})" if len(self.paths) > 1 else note)

    def shown_notes(self, mask: Mask) -> list[str]:
        notes = [one_line(mask(note), 300) for note in self.notes[:_MOST_NOTES]]
        if len(self.notes) > _MOST_NOTES:
            notes.append(f"and {len(self.notes) - _MOST_NOTES} more such notes")
        return [f"({self.label}: {'; '.join(notes)}.)"] if notes else []


# Reading and copying one file


class TextFile(NamedTuple):
    """A CSV or JSON file, or a sheet's copy, with as much of its text as we read."""

    text: str
    is_whole: bool
    opened: str  # the path of the file, or of its copy
    copying: Copying | None
    notes: list[str]
    has_pointed_text: bool = False  # a sheet's 1.234, which as text may be a thousand and more


def sheet_file(path: str, wanted: str | None, folder: str) -> TextFile:
    """Copy a sheet under `folder` as CSV. With no name it is the first visible one."""
    hidden = sheets_of(path)
    names = [name for name in hidden if wanted is None or name.lower() == wanted.lower()]
    if not names:
        raise LookError(f"it has no sheet {wanted}. Its sheets are: {', '.join(hidden)}.")
    name = min(names, key=hidden.__getitem__)
    copy, counts = _read_workbook(path, name, tempfile.mkdtemp(dir=folder))
    text, formulas = Path(copy).read_text("utf-8"), counts.get("formulas", 0)
    notes = [f"this is the sheet {name}, of {', '.join(names)}"] if len(names) > 1 else []
    if hidden[name]:
        notes.append("the sheet is hidden")
    if formulas:
        notes.append(
            f"{counted(formulas, 'formula has', 'formulas have')} no saved value, and read as "
            "NULL or 0. Saving the workbook in Excel mends that"
        )
    if counts.get("merges"):
        notes.append("it has merged cells. A label is repeated in each row, a number is not")
    if re.search(r"\de\+\d\d|\d{16}\.0", text):
        notes.append("its numbers of over 15 digits are rounded")
    copying = Copying("_copy_sheet", name)
    return TextFile(text, True, copy, copying, notes, bool(counts.get("pointed")))


def text_file(path: str, encoding: str | None, folder: str) -> TextFile:
    """Read a text file, and copy it under `folder` unless DuckDB can read it as it is."""
    data, is_whole = read_start(path, MOST_BYTES)
    if not is_whole:
        data, _ = read_start(path, MOST_BYTES // 100)
    notes = []
    try:
        if encoding:
            text = data.decode(encoding).removeprefix("\ufeff")
        elif found := decode(data):
            text, encoding = found
            notes = [found.note] if found.note else []
        else:
            raise LookError("it is binary, has NUL characters, or needs the option encoding.")
        # DuckDB takes the first line end for that of all rows, and may then find none.
        ends = {text.count("\r"), text.count("\n"), text.count("\r\n")} if "\r" in text else set()
        is_plain = len(ends - {0}) < 2 and (not is_whole or not data.startswith(codecs.BOM_UTF8))
        if is_plain and codecs.lookup(encoding).name == "utf-8":
            return TextFile(text, is_whole, path, None, notes)
        copy = _copy_text(path, encoding, tempfile.mkdtemp(dir=folder))
    except (UnicodeError, LookupError) as error:
        raise LookError(f"it cannot be read as {encoding} ({error}).") from None
    return TextFile(text, is_whole, copy, Copying("_copy_text", encoding), notes)


def hive_keys(paths: Iterable[str]) -> list[str]:
    """List the keys of folders such as `year=2024`, if all the files have the same ones."""
    found = {
        tuple(part.partition("=")[0] for part in path.split(os.sep)[:-1] if "=" in part[1:])
        for path in paths
    }
    return list(found.pop()) if len(found) == 1 else []


def sheets_of(path: str) -> dict[str, bool]:
    """Tell for each sheet, in order, whether it is hidden."""
    return dict(_read_workbook(path))


def _read_workbook(path: str, *arguments: str) -> Any:
    """Run copies.py on a workbook in a process of its own, and return its answer.

    Nothing interrupts the reader, and it aborts its process on a sheet that does not fit in memory.
    """
    _require_small(path)
    request = json.dumps([path, *arguments]).encode()
    done = subprocess.run([sys.executable, "-P", _READER], input=request, capture_output=True)
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1])
    said = done.stderr.decode(errors="replace").strip()
    if "memory" in said.lower() or "limit exceeded" in said:
        raise LookError(f"{path} would need over 2 GB. A sheet may have a stray cell far out.")
    cause = one_line(said.rpartition("\n")[2].split(": ", 1)[-1], 200)
    raise LookError(f"{path} is damaged, has a password, or is no workbook ({cause}).")


def _require_small(path: str) -> None:
    size, limit, verb = os.path.getsize(path), MOST_WORKBOOK_BYTES, "has"
    if size <= limit:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limit, verb = MOST_UNPACKED_BYTES, "unpacks to"
    if size > limit:
        raise LookError(
            f"{path} {verb} {size / 1e6:,.0f} MB, and the limit for a workbook is "
            f"{limit / 1e6:,.0f}. Save the sheet as CSV or Parquet."
        )

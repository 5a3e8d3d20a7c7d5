"""Copying what DuckDB cannot read into a UTF-8 file that it can.

An export holds the two `_copy` functions as they stand, so each has its own imports.
Run as a program, this reads a workbook for table.py.
"""

import json
import re
import sys
import zipfile
from contextlib import suppress
from xml.etree import ElementTree

MEMORY_BYTES = 2_000_000_000


def _copy_text(path: str, encoding: str, folder: str) -> str:
    """Copy a text file as UTF-8, with one kind of line end. Returns the copy's path."""
    import gzip
    import pathlib
    import shutil

    copy = pathlib.Path(folder, "utf8-copy", path.replace("..", "(up)"))
    copy.parent.mkdir(parents=True, exist_ok=True)
    is_packed = copy.suffix.lower() == ".gz"
    opener, copy = (gzip.open, copy.with_suffix("")) if is_packed else (open, copy)
    with opener(path, "rt", encoding=encoding) as old, copy.open("w", encoding="utf-8") as new:
        new.write(old.read(1).removeprefix("\ufeff"))
        shutil.copyfileobj(old, new)
    return str(copy)


def _copy_sheet(path: str, name: str, folder: str) -> str:
    """Copy a sheet as CSV, and return the copy's path.

    A merged label is put in each of its rows. A merged amount is not, as it would count twice.
    """
    import csv
    import pathlib

    from python_calamine import CalamineWorkbook, CellError

    def text(cell: object) -> str:
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        return cell.value if isinstance(cell, CellError) else str(cell).replace("\r", "")

    has_merges = not path.lower().endswith(".ods")
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and not isinstance(rows[top][left], int | float):
                row[left] = text(rows[top][left])
    copy = pathlib.Path(folder, "utf8-copy", path.replace("..", "(up)"))
    copy.parent.mkdir(parents=True, exist_ok=True)
    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(text, row) for row in rows)
    return str(copy)


def _sheets(path: str) -> dict[str, bool]:
    """Tell for each sheet whether it is hidden."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    return {
        sheet.name: sheet.visible != SheetVisibleEnum.Visible
        for sheet in CalamineWorkbook.from_path(path).sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    }


def _unseen_in_cells(path: str, name: str) -> dict[str, int]:
    """Count what a sheet's values do not tell. Only xlsx is open to us for more than merges."""
    from python_calamine import CalamineWorkbook

    if not path.lower().endswith((".xlsx", ".xlsm")):
        if path.lower().endswith(".ods"):
            return {}
        read = CalamineWorkbook.from_path(path).get_sheet_by_name(name, load_merged_cells=True)
        return {"merges": len(read.merged_cell_ranges)}
    with zipfile.ZipFile(path) as archive:
        book = archive.read("xl/workbook.xml")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (sheet,) = (
            s for s in ElementTree.fromstring(book).iterfind(".//{*}sheet") if s.get("name") == name
        )
        part = next(
            link.attrib["Target"] for link in links if link.get("Id") in sheet.attrib.values()
        )
        xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
        strings = [archive.read(n) for n in archive.namelist() if n.endswith("sharedStrings.xml")]
    # A program that cannot compute a formula saves nothing, or 0, and asks Excel to compute it.
    unsaved = b"0?" if b"fullCalcOnLoad" in book else b""
    formula = rb'(?<!t="str")><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>%b</v>)?</c>' % unsaved
    return {
        "formulas": len(re.findall(formula, xml)) if b"<f" in xml else 0,
        "merges": xml.count(b"<mergeCell "),
        "pointed": sum(len(re.findall(rb"<t>-?\d{1,3}\.\d{3}</t>", x)) for x in [xml, *strings]),
    }


def _main(path: str, name: str = "", folder: str = "") -> object:
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    if not name:
        return _sheets(path)
    return _copy_sheet(path, name, folder), _unseen_in_cells(path, name)


if __name__ == "__main__":
    print(json.dumps(_main(*json.load(sys.stdin))))

"""Reading a workbook, in a process of its own.

Nothing interrupts the reader, and it aborts its process on a sheet that does not fit in memory.
"""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.look import LookError
from ...core.text import one_line

MOST_BYTES, MOST_UNPACKED_BYTES = 50_000_000, 250_000_000

_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_READER = Path(__file__).with_name("data_files") / "copies.py"


def is_workbook(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES)


def sheets_of(path: str) -> dict[str, bool]:
    """Tell for each sheet, in order, whether it is hidden."""
    return dict(_read(path))


def copy_sheet(path: str, name: str, folder: str) -> tuple[str, dict[str, int]]:
    """Write a sheet as CSV under `folder`. Returns its path, and counts of what it lacks."""
    copy, counts = _read(path, name, folder)
    return copy, counts


def _read(path: str, *arguments: str) -> Any:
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
    size, limit, verb = os.path.getsize(path), MOST_BYTES, "has"
    if size <= limit:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limit, verb = MOST_UNPACKED_BYTES, "unpacks to"
    if size > limit:
        raise LookError(
            f"{path} {verb} {size / 1e6:,.0f} MB, and the limit for a workbook is "
            f"{limit / 1e6:,.0f}. Save the sheet as CSV or Parquet."
        )

"""Saving a notebook, so that its file is whole at every moment and keeps its mode and links."""

import os
import shutil
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import nbformat

from ..core.errors import GoalPlanError

# Spaces go on first: the old text is still a notebook with them, so a full disk loses nothing.
_COPY_IN_PLACE = """\
import os, sys
spare, path = sys.argv[1:]
try:
    with open(spare, "rb") as source, open(path, "r+b") as file:
        text, size = source.read(), file.seek(0, os.SEEK_END)
        file.write(b" " * (len(text) - size))
        file.seek(0)
        file.write(text.ljust(size))
        file.truncate(len(text))
        os.fsync(file.fileno())
except OSError as error:
    sys.exit(error.errno)
finally:
    os.remove(spare)"""


def require_writable(path: Path) -> None:
    """Raise unless a notebook can be saved there."""
    if os.path.isdir(path):
        raise GoalPlanError(f"Cannot write {path}: it is a folder.")
    if os.path.islink(os.path.realpath(path)):
        raise GoalPlanError(f"Cannot write {path}: its links form a loop.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise GoalPlanError(f"Cannot write {path}: it is read-only.")
    folder = os.path.dirname(os.path.realpath(path))
    if not _is_device(path) and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise GoalPlanError(f"Cannot write {path}: its folder is missing or not writable.")


def save(notebook: Any, path: Path, *, overwrite: bool, made_from: Path | None = None) -> None:
    """Write the notebook. A new file is as private as the one that it is `made_from`."""
    if os.path.exists(path) and not overwrite:
        raise GoalPlanError(f"{path} exists. Add --force to overwrite it.")
    require_writable(path)
    # Half of a surrogate pair, which an output may hold, becomes JSON's own escape for it.
    text = f"{nbformat.writes(notebook)}\n".encode(errors="backslashreplace")
    try:
        if _is_device(path):
            path.write_bytes(text)
        elif path.exists():
            _overwrite(path.resolve(), text)
        else:
            mode = made_from.stat().st_mode & 0o666 | 0o600 if made_from else 0o666
            _create(Path(os.path.realpath(path)), text, mode)
    except OSError as error:
        raise GoalPlanError(f"Cannot write {path}: {error.strerror}.") from None


def _is_device(path: Path) -> bool:
    """Whether it is a device or a pipe, such as /dev/null, which no file may replace."""
    return os.path.exists(path) and not stat.S_ISREG(path.stat().st_mode)


def _create(path: Path, text: bytes, mode: int) -> None:
    spare = _write_beside(path, text, mode)
    try:
        spare.replace(path)
    finally:
        spare.unlink(missing_ok=True)


def _overwrite(path: Path, text: bytes) -> None:
    spare = _write_beside(path, text, 0o600)
    if not _take_place_of(path, spare):
        _copy_in_place(spare, path)


def _write_beside(path: Path, text: bytes, mode: int) -> Path:
    spare = path.with_name(f".goalplan-{os.urandom(4).hex()}.tmp")
    try:
        with open(spare, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        spare.unlink(missing_ok=True)
        raise
    return spare


def _take_place_of(path: Path, spare: Path) -> bool:
    """Rename `spare` to `path`, unless that would lose a hard link, an owner or a mount."""
    old, new = path.stat(), spare.stat()
    if old.st_nlink > 1:
        return False
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(spare, old.st_uid, old.st_gid)
        shutil.copystat(path, spare)  # with its access list
        os.utime(spare)
        spare.replace(path)
    except OSError:
        return False
    return True


def _copy_in_place(spare: Path, path: Path) -> None:
    """Copy in a process of its own, which finishes even if this one is interrupted or killed."""
    command = [sys.executable, "-I", "-S", "-c", _COPY_IN_PLACE, str(spare), str(path)]
    # Not `run`, which would kill it at Ctrl+C.
    if number := subprocess.Popen(command, start_new_session=True).wait():
        raise OSError(number, os.strerror(number))

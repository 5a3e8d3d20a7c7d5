"""`read_file`: a text file or a folder's listing, under the kernel's folder or its repository."""

import codecs
import gzip
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from ...core.look import LookError
from ...core.text import Mask, counted
from ..folder import SKILLS, project_root
from .page import cells_in, listed

MOST_BYTES = 100_000_000

_MOST_ENTRIES = 200
_LINE_CHARS = 1000
_MOST_LINES = 200
# Read around what is shown, so that a key or a hidden check is seen whole, and then redacted.
_MARGIN_LINES = 200
_READ_CHARS = 20_000  # of one line


def allowed_path(text: str) -> Path:
    """Raises for one that is out of bounds, whether or not it exists."""
    try:
        root, typed = project_root(), Path(os.path.abspath(os.path.expanduser(text)))
        path = Path(os.path.realpath(os.path.expanduser(text)))
    except (OSError, ValueError):
        raise LookError("that is not a path.") from None
    if not path.is_relative_to(root):
        raise LookError("it lies outside the kernel's folder and its repository.")
    # A link may have a dot in its own name, or in that of its target.
    inside = [each.relative_to(root) for each in (path, typed) if each.is_relative_to(root)]
    inside = [each.relative_to(SKILLS) if each.is_relative_to(SKILLS) else each for each in inside]
    if any(part.startswith(".") for each in inside for part in each.parts):
        raise LookError("a file or folder whose name starts with a dot is never read.")
    return path


def read_file(text: str, first_line: int, limit: int, redact_lines: Mask, mask: Mask = str) -> str:
    path = allowed_path(text)
    try:
        if path.is_dir():
            return _listing(path, first_line)
        if not path.is_file():
            raise LookError(f"there is no file {text}. A folder's path gives its listing.")
        if (size := path.stat().st_size) > MOST_BYTES:
            raise LookError(
                f"{text} has {size / 1e6:,.0f} MB, and the limit is {MOST_BYTES / 1e6:,.0f}. "
                "Read its start with run_python."
            )
        if path.suffix == ".ipynb":
            cells = cells_in(json.loads(path.read_bytes()))
            shown = listed(cells, first_line, 0, frozenset(["notes"]), limit - 50, redact_lines)
            return f"{shown}\n(In a notebook, first_line counts cells.)"
        return _page(path, max(first_line, 1), limit, redact_lines)
    except OSError as error:
        raise LookError(f"{text} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise LookError(
            f"{text} is not UTF-8 text: it has the byte {error.object[error.start]:#04x}. It is "
            "binary, or in another encoding such as Windows-1252 or UTF-16. Use run_python."
        ) from None
    except (ValueError, LookupError, TypeError):
        raise LookError(f"{text} is not a valid notebook.") from None


def paths_starting(typed: str) -> list[str]:
    """For Tab: what is in the folder that `typed` has reached."""
    folder = typed[: typed.rfind("/") + 1]
    try:
        return [folder + p.name + "/" * p.is_dir() for p in entries(allowed_path(folder or "."))]
    except (OSError, LookError):
        return []


def entries(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        try:
            allowed_path(str(path))
        except LookError:
            continue
        if path.exists():
            yield path


def _listing(folder: Path, first: int) -> str:
    found, start = list(entries(folder)), max(first - 1, 0)
    lines = [
        f"{path.name}/"
        if path.is_dir()
        else f"{path.name} ({counted(path.stat().st_size, 'byte')})"
        for path in found[start : start + _MOST_ENTRIES]
    ]
    more = f"(More follow: first_line {start + len(lines) + 1}.)"
    return "\n".join(lines + [more] * (start + len(lines) < len(found))) or "(Nothing to list.)"


def _page(path: Path, first: int, limit: int, redact_lines: Mask) -> str:
    start, lines, total = max(first - _MARGIN_LINES, 1), list[str](), 0
    for total, line in enumerate(_lines(path), 1):
        if total >= start:
            lines.append(line)
        if total > first + _MOST_LINES + _MARGIN_LINES:
            break
    if any("\0" in line for line in lines):
        raise LookError(f"{path.name} is binary, or UTF-16 text. Use run_python.")
    if first > total:
        return f"(The file has {counted(total, 'line')}.)"
    shown, room = list[str](), limit - 100
    for line in redact_lines("\n".join(lines)).split("\n")[first - start :][:_MOST_LINES]:
        line = line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]}…"
        if (room := room - len(line) - 1) < 0 and shown:
            break
        shown.append(line)
    after = first + len(shown)
    ending = f"More follow: first_line {after}." if after <= total else "The file ends here."
    return "\n".join([*shown, f"(Lines {first} to {after - 1}. {ending})"])


def _lines(path: Path) -> Iterator[str]:
    """Each without its end, and only as far as `_READ_CHARS`."""
    with path.open(encoding="utf-8-sig") as file:
        while line := file.readline(_READ_CHARS):
            yield line.removesuffix("\n")
            while line and not line.endswith("\n"):
                line = file.readline(_READ_CHARS)


def start_of(path: str | Path, most: int) -> tuple[bytes, bool]:
    """Read whole lines up to `most` bytes, unpacked, and tell whether the file ends there."""
    try:
        with gzip.open(path) if str(path).lower().endswith(".gz") else open(path, "rb") as file:
            data = file.read(most)
            if not file.read(1):
                return data, True
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise LookError(f"it is damaged ({error}).") from None
    end = data.rfind(b"\n") + 1
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        end += end % 2
    return data[:end], False

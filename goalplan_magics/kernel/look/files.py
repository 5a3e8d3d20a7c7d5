"""Which files a look may read, and reading them as text.

Those are the ones under the kernel's folder or its repository, less dot files other than skills.
"""

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...core.look import LookError
from ..folder import SKILLS, project_root

MOST_BYTES = 100_000_000  # of a file, that Python reads


def allowed_path(text: str) -> Path:
    """Resolve a path. Raise if it is out of bounds, whether or not it exists."""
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


def paths_starting(typed: str) -> list[str]:
    """List for Tab completion what is in the folder that `typed` has reached."""
    folder = typed[: typed.rfind("/") + 1]
    try:
        found = entries(allowed_path(folder or "."))
        return [f"{folder}{path.name}/" if path.is_dir() else folder + path.name for path in found]
    except (OSError, LookError):
        return []


def entries(folder: Path) -> Iterator[Path]:
    """Yield in order the entries of a folder that may be read."""
    for path in sorted(folder.iterdir()):
        try:
            allowed_path(str(path))
        except LookError:
            continue
        if path.exists():
            yield path


def read_start(path: str | Path, most: int) -> tuple[bytes, bool]:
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


class Decoded(NamedTuple):
    text: str  # with no byte-order mark, and with its line ends as they were
    encoding: str  # Python's name. It is a guess unless it starts with "utf"

    @property
    def note(self) -> str:
        """A clause that names the encoding, or "" for UTF-8."""
        if self.encoding == "utf_8":
            return ""
        guess = "" if self.encoding.startswith("utf") else ", by a guess"
        return f"the encoding is {self.encoding}{guess}"


def decode(data: bytes) -> Decoded | None:
    """Read bytes as UTF-8, UTF-16 or UTF-32, or else as Windows-1252. None if they are no text."""
    from charset_normalizer import from_bytes

    # With more to choose from or to judge by, it takes some UTF-8 for cp1252, and "£3" for cp932.
    best = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=1000,
        preemptive_behaviour=False,
    ).best()
    if best is None or "\0" in str(best)[:8000]:  # git's test for a binary file
        return None
    return Decoded(str(best).removeprefix("\ufeff"), best.encoding)

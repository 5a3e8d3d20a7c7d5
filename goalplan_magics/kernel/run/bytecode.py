"""Removing bytecode that is older than its source.

Python goes by the source's size and whole second, so it misses a quick edit of the same length.
"""

import glob
from contextlib import suppress
from pathlib import Path

from ...analysis.reach import project_folders


def drop_old_bytecode(source: Path) -> None:
    with suppress(OSError):
        found = source.stat()
        written = max(found.st_mtime_ns, found.st_ctime_ns)
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            if cached.stat().st_mtime_ns <= written:
                cached.unlink()


def drop_old_bytecode_under(folder: Path) -> None:
    """For a check that starts another Python, whose imports we do not see."""
    for parent, names in project_folders(folder):
        if (parent / "__pycache__").is_dir():
            for name in names:
                if name.endswith(".py"):
                    drop_old_bytecode(parent / name)

"""Which files are the user's own."""

import os
import sysconfig
from functools import cache
from pathlib import Path


def is_own(path: str) -> bool:
    """Whether it lies outside Python itself, the installed packages and this one."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return not (is_installed or (path + os.sep).startswith(_foreign_folders()))


@cache
def _foreign_folders() -> tuple[str, ...]:
    folders = (
        sysconfig.get_path("stdlib"),
        os.path.dirname(os.__file__),
        Path(__file__).parents[1],
    )
    return tuple(f"{folder}{os.sep}" for folder in folders)

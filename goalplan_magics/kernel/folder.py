"""The kernel's working folder, the project around it, and paths within them."""

import os
from contextlib import suppress
from pathlib import Path, PurePath

# Code can change the folder as it does a variable, so it has a name that no variable can have.
FOLDER = "the working folder"
SKILLS = Path(".agents", "skills")  # under the project's root, where other agents read them too


def current_folder() -> str:
    """Return the working folder, or "" if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return ""


def project_root() -> Path:
    """Return the root of the git repository around the working folder, or else that folder."""
    here = Path.cwd().resolve()
    return next((each for each in (here, *here.parents) if (each / ".git").exists()), here)


def nearest_file(name: str) -> Path | None:
    """Find a file in the working folder or a parent, up to the project's root.

    Outside a repository only the working folder counts, as those above it may be anyone's.
    """
    try:
        here, root = Path.cwd().resolve(), project_root()
        folders = (each for each in (here, *here.parents) if each.is_relative_to(root))
        return next((folder / name for folder in folders if (folder / name).is_file()), None)
    except OSError:
        return None


def file_source(path: str | PurePath) -> str:
    """Write a path so that it cannot be taken for a variable, relative where possible."""
    found = Path(path)
    with suppress(ValueError, OSError):
        found = found.relative_to(Path.cwd())
    is_anchored = found.is_absolute() or found.parts[:1] == ("~",)
    return found.as_posix() if is_anchored else f"./{found.as_posix()}"


def is_file_source(source: str) -> bool:
    return "/" in source


def is_read_only(path: Path) -> bool:
    """Whether a file, or the folder that would hold it, is read-only. Root gets no exception."""
    nearest = next(each for each in (path, *path.parents) if each.exists())
    return not (nearest.stat().st_mode & 0o222 and os.access(nearest, os.W_OK))

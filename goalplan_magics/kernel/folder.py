"""The working folder, which code can change as it does a variable."""

import os
from contextlib import suppress
from pathlib import Path, PurePath

# Its name in lists of variables. It is no identifier, so no variable has it.
FOLDER = "the working folder"
SKILLS = Path(".agents", "skills")  # under the project's root, where other agents read them too


def current_folder() -> str:
    """Empty if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return ""


def project_root() -> Path:
    """The root of the git repository that the working folder is in, or else that folder."""
    here = Path.cwd().resolve()
    return next((each for each in (here, *here.parents) if (each / ".git").exists()), here)


def nearest_file(name: str) -> Path | None:
    """Outside a repository only the working folder counts: those above may be anyone's."""
    try:
        here, root = Path.cwd().resolve(), project_root()
        folders = (each for each in (here, *here.parents) if each.is_relative_to(root))
        return next((folder / name for folder in folders if (folder / name).is_file()), None)
    except OSError:
        return None


def file_source(path: str | PurePath) -> str:
    """Write a path so that it is told from a name, and holds when the project's folder moves."""
    found = Path(path)
    with suppress(ValueError, OSError):
        found = found.relative_to(Path.cwd())
    is_anchored = found.is_absolute() or found.parts[:1] == ("~",)
    return found.as_posix() if is_anchored else f"./{found.as_posix()}"


def is_file_source(source: str) -> bool:
    return "/" in source


def is_read_only(path: Path) -> bool:
    """Whether a file, or the folder that would get it, is not to be written to, even by root."""
    nearest = next(each for each in (path, *path.parents) if each.exists())
    return not (nearest.stat().st_mode & 0o222 and os.access(nearest, os.W_OK))

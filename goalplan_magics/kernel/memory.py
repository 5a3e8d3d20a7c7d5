"""The core's `Memory`: adding a line to the project's conventions, and finding its skills."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from ..core.errors import GoalPlanError
from ..core.text import unix_lines
from ..core.workspace import Addition, Instructions, Skills
from .folder import is_read_only, project_root
from .look import instructions
from .look.decoding import Decoded, decode
from .skills import find_skills


class ProjectMemory:
    """For one run."""

    def __init__(
        self, setting: str, warn: Callable[[str], None], on_added: Callable[[Instructions], None]
    ) -> None:
        self._setting, self._warn, self._on_added = setting, warn, on_added

    def prepare(self, line: str) -> Addition | None:
        if instructions.is_off(self._setting):
            raise GoalPlanError("GoalPlan.instructions is off, so no file takes it.")
        with _naming(instructions.NAME):
            path = (
                instructions.find_instructions(self._setting) or project_root() / instructions.NAME
            )
        item = f"- {line}"  # so that it is no heading, and joins no paragraph
        with _naming(path.name):
            text, added = _with_line(path, item)
        return Addition(str(path), instructions.as_told(text), item) if added else None

    def add(self, addition: Addition) -> Instructions:
        path = Path(addition.path)
        with _naming(path.name):
            _, added = _with_line(path, addition.line)  # again, as it may have been edited since
            _append(path, added)
            text = instructions.as_told(instructions.read_whole(path)[1].text)
        self._on_added(found := Instructions(path.name, str(path), text))
        return found

    def skills(self) -> Skills:
        return self._skills

    @cached_property
    def _skills(self) -> Skills:
        return Skills() if instructions.is_off(self._setting) else find_skills(self._warn)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the file's name before the cause of a failure. Not its path, as a model reads this."""
    try:
        yield
    except OSError as error:
        raise GoalPlanError(f"{name} cannot be written ({error.strerror}).") from None
    except GoalPlanError as problem:
        raise GoalPlanError(f"{name} cannot take it: {problem}.") from None


def _with_line(path: Path, line: str) -> tuple[str, bytes]:
    """Give the file's text, and the bytes that add the line to it: none if it is there."""
    real = Path(os.path.realpath(path))
    if path.is_symlink() and not real.is_relative_to(project_root()):
        raise GoalPlanError("it is a link that leads outside the project")
    data, (text, encoding) = b"", Decoded("", "utf_8")
    if path.exists():
        data, (text, encoding) = instructions.read_whole(path)
    lines = unix_lines(text)
    if _gist(line) in map(_gist, lines):
        return text, b""
    if is_read_only(real):
        raise GoalPlanError(f"{'it' if real.exists() else 'its folder'} is read-only")
    line_end = [os.linesep, *re.findall(r"\r\n?|\n", text)][-1]
    added = _encoded(f"{line_end if lines[-1] else ''}{line}{line_end}", data, encoding)
    if len(data) + len(added) > instructions.MOST_BYTES:
        raise GoalPlanError(f"it would be over {instructions.MOST_BYTES:,} bytes")
    return text, added


def _gist(line: str) -> list[str]:
    """Leave out a list's mark, case, spacing and a closing full stop."""
    return re.sub(r"^\s*(?:[-*+•]|\d+[.)])\s", "", line).casefold().strip().rstrip(".").split()


def _encoded(text: str, before: bytes, encoding: str) -> bytes:
    """Encode text so that it reads back as it is after those bytes, with no second BOM."""
    is_wide = encoding in ("utf_16", "utf_32")
    for codec in (f"{encoding}_le", f"{encoding}_be") if is_wide else (encoding,):
        with suppress(UnicodeEncodeError):
            added = text.encode(codec)
            if (whole := decode(before + added)) and whole.text.endswith(text):
                return added
    raise GoalPlanError(f"its encoding, {encoding}, cannot hold that line. Save it as UTF-8")


def _append(path: Path, data: bytes) -> None:
    """Write only at the end, which keeps the file's mode and links, and all that is in it."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        if file.write(data) < len(data):
            file.truncate(size)
            raise GoalPlanError("the disk is full")

"""What a project tells every agent: its conventions in AGENTS.md, and its skills.

The setting `instructions` names another file of conventions, or turns both off. Skills are in the
Agent Skills format: https://agentskills.io/specification
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ..core.errors import GoalPlanError
from ..core.text import one_line, unix_lines
from ..core.workspace import Addition, Instructions, Skills
from .folder import SKILLS, is_read_only, nearest_file, project_root
from .look.files import Decoded, allowed_path, decode

_CONVENTIONS = "AGENTS.md"
_MOST_BYTES = 32_000
_SKILL_FILE = "SKILL.md"
_MOST_SKILLS = 200
_MOST_SKILL_BYTES = 1_000_000
_NAME_CHARS, _DESCRIPTION_CHARS = 64, 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
# A colon in plain text is not YAML, but other agents take it, and so their users write it.
_WITH_COLON = re.compile(r"^description: +(\w.*: .*)", re.MULTILINE)


class ProjectMemory:
    """The core's `Memory` for one run: adds lines to the conventions, and lists the skills."""

    def __init__(
        self, setting: str, warn: Callable[[str], None], on_added: Callable[[Instructions], None]
    ) -> None:
        self._setting, self._warn, self._on_added = setting, warn, on_added

    def prepare(self, line: str) -> Addition | None:
        if _is_off(self._setting):
            raise GoalPlanError("GoalPlan.instructions is off, so no file takes it.")
        with _naming(_CONVENTIONS):
            path = _conventions_file(self._setting) or project_root() / _CONVENTIONS
        item = f"- {line}"  # so that it is no heading, and joins no paragraph
        with _naming(path.name):
            text, added = _with_line(path, item)
        return Addition(str(path), _normalised(text), item) if added else None

    def add(self, addition: Addition) -> Instructions:
        path = Path(addition.path)
        with _naming(path.name):
            _, added = _with_line(path, addition.line)  # again, as it may have been edited since
            _append(path, added)
            text = _normalised(_read_whole(path)[1].text)
        self._on_added(found := Instructions(path.name, str(path), text))
        return found

    def skills(self) -> Skills:
        return self._skills

    @cached_property
    def _skills(self) -> Skills:
        return Skills() if _is_off(self._setting) else find_skills(self._warn)


# Conventions


def read_instructions(setting: str) -> Instructions | None:
    """Read the conventions to send to a model. Return None if there are none."""
    if _is_off(setting) or (path := _conventions_file(setting)) is None:
        return None
    try:
        text = _normalised(_read_whole(path)[1].text)
    except GoalPlanError as problem:
        raise GoalPlanError(
            f"{path} is not sent to the model: {problem}. "
            "GoalPlan.instructions takes a path, or off."
        ) from None
    return Instructions(path.name, str(path), text) if text else None


def _is_off(setting: str) -> bool:
    return setting.lower() in ("off", "false", "no", "none")


def _conventions_file(setting: str) -> Path | None:
    return Path(setting).expanduser() if setting else nearest_file(_CONVENTIONS)


def _read_whole(path: Path) -> tuple[bytes, Decoded]:
    """Read a file of conventions. An error gives only the cause, as a clause."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise GoalPlanError(f"it cannot be read ({error.strerror})") from None
    if len(data) > _MOST_BYTES:
        raise GoalPlanError(f"it is over {_MOST_BYTES:,} bytes")
    if (decoded := decode(data)) is None:
        raise GoalPlanError("it is not text")
    return data, decoded


def _normalised(text: str) -> str:
    return "\n".join(unix_lines(text)).strip()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the file's name before the cause of a failure. A model reads it, so not the path."""
    try:
        yield
    except OSError as error:
        raise GoalPlanError(f"{name} cannot be written ({error.strerror}).") from None
    except GoalPlanError as problem:
        raise GoalPlanError(f"{name} cannot take it: {problem}.") from None


def _with_line(path: Path, line: str) -> tuple[str, bytes]:
    """Return the file's text, and the bytes that add the line to it: none if it is there."""
    real = Path(os.path.realpath(path))
    if path.is_symlink() and not real.is_relative_to(project_root()):
        raise GoalPlanError("it is a link that leads outside the project")
    data, (text, encoding) = b"", Decoded("", "utf_8")
    if path.exists():
        data, (text, encoding) = _read_whole(path)
    lines = unix_lines(text)
    if _gist(line) in map(_gist, lines):
        return text, b""
    if is_read_only(real):
        raise GoalPlanError(f"{'it' if real.exists() else 'its folder'} is read-only")
    line_end = [os.linesep, *re.findall(r"\r\n?|\n", text)][-1]
    added = _encoded(f"{line_end if lines[-1] else ''}{line}{line_end}", data, encoding)
    if len(data) + len(added) > _MOST_BYTES:
        raise GoalPlanError(f"it would be over {_MOST_BYTES:,} bytes")
    return text, added


def _gist(line: str) -> list[str]:
    """Reduce a line to its words, without a list's mark, case or a closing full stop."""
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
    """Append to the file, which keeps its mode, its links and all that is in it."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        if file.write(data) < len(data):
            file.truncate(size)
            raise GoalPlanError("the disk is full")


# Skills


def find_skills(warn: Callable[[str], None]) -> Skills:
    """Read each skill's description. One warning names those that cannot be read."""
    try:
        folder = project_root() / SKILLS
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return Skills()
    descriptions, skipped = dict[str, str](), list[str]()
    names = [name for name in names if os.path.lexists(folder / name / _SKILL_FILE)]
    for name in names[:_MOST_SKILLS]:
        try:
            if '"' in name or not name.isprintable():
                raise GoalPlanError("that is no skill's name.")
            if description := _description(read_skill(folder / name / _SKILL_FILE) or ""):
                descriptions[name] = description
        except GoalPlanError as problem:
            skipped.append(f"{name}: {problem}")
    if names[_MOST_SKILLS:]:
        skipped.insert(0, f"All after the first {_MOST_SKILLS}.")
    if skipped:
        warn(f"These skills in {folder} are skipped. {one_line(' '.join(skipped), 600)}")
    return Skills(Path(os.path.relpath(folder)).as_posix(), descriptions)


@lru_cache(_MOST_SKILLS)  # each run reads every skill, and YAML is slow to parse
def _description(text: str) -> str:
    """Read a skill's description. It is "" for one that a model must not choose by itself."""
    import yaml

    if not (found := _FRONT_MATTER.match(text)):
        raise GoalPlanError("it has no front matter.")
    try:
        # This loader gives only strings, and builds no object that a tag names.
        fields = yaml.load(_WITH_COLON.sub(r"description: >-\n \1", found[1]), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise GoalPlanError("its front matter is not YAML.") from None
    match fields:
        case {"disable-model-invocation": "true"}:
            return ""
        case {"description": str(description)} if description.strip():
            return description.strip()
    raise GoalPlanError("it has no description.")


def read_skill(path: Path) -> str | None:
    """Read a skill under the rules of `read_file`. Return None if there is no such file."""
    try:
        if not (real := allowed_path(str(path))).is_file():
            return None
        decoded = decode(real.read_bytes()) if real.stat().st_size <= _MOST_SKILL_BYTES else None
    except OSError as error:
        raise GoalPlanError(f"it cannot be read ({error.strerror}).") from None
    if decoded is None:
        raise GoalPlanError(f"it is not text of at most {_MOST_SKILL_BYTES:,} bytes.")
    return "\n".join(unix_lines(decoded.text))


def skill_path(name: str) -> Path:
    """Return the file for the skill of this name. Raise if the format refuses the name."""
    if len(name) > _NAME_CHARS or not re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", name):
        raise GoalPlanError(
            f"A skill's name is up to {_NAME_CHARS} lower-case letters a to z and digits, with "
            "single hyphens between them, as in clean-sales."
        )
    try:
        return project_root() / SKILLS / name / _SKILL_FILE
    except OSError:
        raise GoalPlanError("The kernel's folder has been deleted. Go to another by %cd.") from None


def front_matter(name: str, description: str) -> str:
    import yaml

    # The format's reference reader ends the front matter at any three hyphens, even in a line.
    line = one_line(re.sub("-{3,}", "-", description), _DESCRIPTION_CHARS)
    fields = {"name": name, "description": line}
    dumped = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=float("inf"))
    return f"---\n{dumped}---"


def write_skill(path: Path, text: str) -> None:
    """Write the file whole, or not at all."""
    real = allowed_path(str(path))
    try:
        if is_read_only(real) or is_read_only(real.parent):
            raise GoalPlanError("it or its folder is read-only.")
        real.parent.mkdir(parents=True, exist_ok=True)
        spare = real.with_name(f".{os.urandom(4).hex()}.tmp")
        try:
            spare.write_text(text, encoding="utf-8", newline="\n")
            spare.replace(real)
        finally:
            spare.unlink(missing_ok=True)
    except OSError as error:
        raise GoalPlanError(f"it cannot be written ({error.strerror}).") from None

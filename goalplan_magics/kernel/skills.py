"""A project's skills on disk, in the Agent Skills format: https://agentskills.io/specification"""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from ..core.errors import GoalPlanError
from ..core.text import one_line, unix_lines
from ..core.workspace import Skills
from .folder import SKILLS, is_read_only, project_root
from .look.decoding import decode
from .look.files import allowed_path

_FILE = "SKILL.md"
_MOST_SKILLS = 200
_MOST_BYTES = 1_000_000
_NAME_CHARS, _DESCRIPTION_CHARS = 64, 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
# A colon in plain text is not YAML, but other agents take it, and so their users write it.
_WITH_COLON = re.compile(r"^description: +(\w.*: .*)", re.MULTILINE)


def find_skills(warn: Callable[[str], None]) -> Skills:
    """Read each skill's description. One warning names those that cannot be read."""
    try:
        folder = project_root() / SKILLS
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return Skills()
    descriptions, skipped = dict[str, str](), list[str]()
    names = [name for name in names if os.path.lexists(folder / name / _FILE)]
    for name in names[:_MOST_SKILLS]:
        try:
            if '"' in name or not name.isprintable():
                raise GoalPlanError("that is no skill's name.")
            if description := _description(read_skill(folder / name / _FILE) or ""):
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
    """Read it from the front matter. Empty for a skill that a model is not to choose by itself."""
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
    """Give a skill's text, if `read_file` would. None if there is no such file."""
    try:
        if not (real := allowed_path(str(path))).is_file():
            return None
        decoded = decode(real.read_bytes()) if real.stat().st_size <= _MOST_BYTES else None
    except OSError as error:
        raise GoalPlanError(f"it cannot be read ({error.strerror}).") from None
    if decoded is None:
        raise GoalPlanError(f"it is not text of at most {_MOST_BYTES:,} bytes.")
    return "\n".join(unix_lines(decoded.text))


def skill_path(name: str) -> Path:
    """Give the file of the skill with this name. Raises for a name that the format refuses."""
    if len(name) > _NAME_CHARS or not re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", name):
        raise GoalPlanError(
            f"A skill's name is up to {_NAME_CHARS} lower-case letters a to z and digits, with "
            "single hyphens between them, as in clean-sales."
        )
    try:
        return project_root() / SKILLS / name / _FILE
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

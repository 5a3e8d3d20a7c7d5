"""A team's conventions: the nearest AGENTS.md, or the file that `instructions` names."""

from pathlib import Path

from ...core.errors import GoalPlanError
from ...core.text import unix_lines
from ...core.workspace import Instructions
from ..folder import nearest_file
from .decoding import Decoded, decode

NAME = "AGENTS.md"
MOST_BYTES = 32_000


def is_off(setting: str) -> bool:
    return setting.lower() in ("off", "false", "no", "none")


def find_instructions(setting: str) -> Path | None:
    return Path(setting).expanduser() if setting else nearest_file(NAME)


def read_instructions(setting: str) -> Instructions | None:
    if is_off(setting) or (path := find_instructions(setting)) is None:
        return None
    try:
        text = as_told(read_whole(path)[1].text)
    except GoalPlanError as problem:
        raise GoalPlanError(
            f"{path} is not sent to the model: {problem}. "
            "GoalPlan.instructions takes a path, or off."
        ) from None
    return Instructions(path.name, str(path), text) if text else None


def read_whole(path: Path) -> tuple[bytes, Decoded]:
    """Read a file of conventions. An error gives only the cause, as a clause."""
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise GoalPlanError(f"it cannot be read ({error.strerror})") from None
    if len(data) > MOST_BYTES:
        raise GoalPlanError(f"it is over {MOST_BYTES:,} bytes")
    if (decoded := decode(data)) is None:
        raise GoalPlanError("it is not text")
    return data, decoded


def as_told(text: str) -> str:
    return "\n".join(unix_lines(text)).strip()

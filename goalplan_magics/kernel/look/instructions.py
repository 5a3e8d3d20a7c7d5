"""A team's conventions: the nearest AGENTS.md, or the file that `instructions` names."""

from pathlib import Path

from ...core.errors import GoalPlanError
from ...core.workspace import Instructions
from ..folder import nearest_file

_NAME = "AGENTS.md"
_MOST_BYTES = 32_000


def read_instructions(setting: str) -> Instructions | None:
    if setting.lower() in ("off", "false", "no", "none"):
        return None
    path = Path(setting).expanduser() if setting else nearest_file(_NAME)
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) <= _MOST_BYTES:
            text = data.decode("utf-8-sig").replace("\r\n", "\n").strip()
            return Instructions(path.name, str(path), text) if text else None
        problem = f"it is over {_MOST_BYTES:,} bytes"
    except UnicodeDecodeError:
        problem = "it is not saved as UTF-8"
    except OSError as error:
        problem = f"it cannot be read ({error.strerror})"
    raise GoalPlanError(
        f"{path} is not sent to the model: {problem}. GoalPlan.instructions takes a path, or off."
    )

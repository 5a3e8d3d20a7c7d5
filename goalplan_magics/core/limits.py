"""How much we accept. Anything larger is refused before a request is made."""

from .errors import GoalPlanError
from .text import byte_size

MAX_TEXT_BYTES = 200_000
MAX_GOAL_ITEMS = 500
MAX_GOAL_DEPTH = 8
MAX_REPLY_BYTES = 2_000_000
MAX_EVENT_BYTES = 16_000_000  # the last event may hold the whole reply again, escaped


def require_within_limit(text: str, what: str) -> None:
    if (size := byte_size(text)) > MAX_TEXT_BYTES:
        raise GoalPlanError(
            f"The {what} is {size:,} bytes and the limit is {MAX_TEXT_BYTES:,}. "
            "Put long material in a variable or a file, and name that."
        )

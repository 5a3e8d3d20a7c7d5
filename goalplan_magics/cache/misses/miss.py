"""Why one request missed the cache."""

from dataclasses import dataclass
from typing import Literal

from ..prompt import Difference

# The public values of a row's `miss_cause`. docs/cache.md explains each.
Cause = Literal[
    "compact", "reset", "branch", "first request", "below minimum", "endpoint does not cache",
    "no cache mark", "cache mark misplaced", "cache mark too far", "history adapted",
    "model changed", "settings changed", "tools reordered", "tools changed",
    "system prompt changed", "message edited", "message dropped", "message inserted",
    "input changed", "reply not used", "server dropped history", "idle too long",
    "template rewrote history", "provider",
]  # fmt: skip
Changed = Literal["settings", "tools", "system", "messages", "input"]

_CHANGED: dict[Cause, Changed] = {
    "settings changed": "settings",
    "tools reordered": "tools",
    "tools changed": "tools",
    "system prompt changed": "system",
    "message edited": "messages",
    "message dropped": "messages",
    "message inserted": "messages",
    "input changed": "input",  # the system prompt or a message: the provider does not say which
}


@dataclass(frozen=True)
class Miss:
    cause: Cause
    detail: str
    difference: Difference | None = None
    mend: str = ""  # the change that would have made it a hit, as one sentence with no full stop
    reported: bool = False  # the provider named the cause; otherwise it is our inference
    is_loss: bool = True  # False where there was nothing that could have been cached

    @property
    def changed(self) -> Changed | None:
        """The part of the prompt that the caller changed, if that is the cause."""
        return _CHANGED.get(self.cause)

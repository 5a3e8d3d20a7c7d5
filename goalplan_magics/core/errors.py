"""The failures that we expect, and the limits on size. Each message names the fix."""

from typing import Literal

from .text import byte_size

# Why work paused or ended. Code reads this, and never the sentence that the user is shown.
CauseKind = Literal[
    "",
    "error",
    "stopped",
    "denied",
    "question",
    "gave up",
    "no agreement",
    "cut short",  # by a limit on requests, or a loop
    "no work",
    "steps left",
    "unticked",
    "edit proposed",  # it waits for Accept
    "needs the user",  # where nobody can be asked
    "stalled",
    "sub-goal",
    "kernel ended",
    "out of turns",
    "abandoned",
    "verdict",
    "checks only",  # they pass, and no judge has read the goal's words
    "judged when kept",
    "not judged on this data",  # it was when kept, and its results have changed since
]

# Last lines of a message. The command that each names leaves it off, or it would go in a circle.
TRY_COMPACTING = "If the cause lies in the conversation, go on from a summary:\n%goalplan compact"
TRY_CHECKING = "Then test the set-up with:\n%goalplan model --check"


class GoalPlanError(Exception):
    """Something went wrong that the user can put right."""

    kind: CauseKind = "error"


class Cancelled(GoalPlanError):
    """The user stopped the work."""

    kind = "stopped"

    def __init__(self) -> None:
        super().__init__("Stopped.")


class Denied(GoalPlanError):
    """The user refused a piece of code."""

    kind = "denied"

    def __init__(self) -> None:
        super().__init__("You denied the code, so it did not run.")


class StoppedShort(GoalPlanError):
    """The agent's turn ended before its work did, as on a question. It can be resumed."""

    def __init__(self, message: str, kind: CauseKind) -> None:
        super().__init__(message)
        self.kind = kind


class NobodyToAsk(GoalPlanError):
    """A question for the user came up where there is no user, as under papermill."""

    kind = "needs the user"


class ModelError(GoalPlanError):
    """A request brought back no whole reply."""


class ModelUnavailable(ModelError):
    """The fault lies in the connection, the account or the set-up, and not in what was sent."""


class NoModel(GoalPlanError):
    """Nothing is set up yet. The message lists the ways to start."""


class PassingFault(ModelUnavailable):
    """A lost connection, a rate limit or an overload in mid-reply, which the SDK does not retry."""

    def __init__(self, message: str, wait: float | None) -> None:
        super().__init__(message)
        self.wait = wait  # seconds, if the server said


class EmptyReply(ModelError):
    """The reply was whole, and held neither text nor a tool call."""


class CutReply(ModelError):
    """The reply ran into a limit on its length."""


class ContextOverflow(ModelError):
    """The conversation no longer fits the model's window."""


# How much we accept. Anything larger is refused.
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

"""What undo says: before code that it cannot protect, before it discards work, and afterwards."""

from ..core.text import one_line
from .changes import listed
from .restore import Restored

OUTSIDE = "Files and other effects outside the variables stay as they are."


def too_large(names: list[str], megabytes: int) -> str:
    return (
        f"Too large for undo to copy: {listed(names)} (GoalPlan.undo_memory is {megabytes:,} MB). "
        "If this code changes that in place, the change cannot be undone."
    )


def later_changes(names: list[str]) -> str:
    return f"You have changed {listed(names)} since the run. Undo would discard those changes too."


def undo_note(undone: Restored) -> str:
    opening = "The user undid the last run: variables are as they were before its code ran."
    return "\n".join(
        filter(None, [opening, what_is_back(undone), what_is_not_back(undone), OUTSIDE])
    )


def what_is_back(undone: Restored) -> str:
    groups = {"Restored": undone.restored, "Removed": undone.removed}
    return " ".join(f"{word}: {listed(names)}." for word, names in groups.items() if names)


def what_is_not_back(undone: Restored) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in undone.not_restored.items():
        by_reason.setdefault(one_line(reason, 120), []).append(name)
    listing = "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())
    return listing and f"Not restored, if the run changed them in place: {listing}."

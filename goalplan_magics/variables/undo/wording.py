"""What undo says: before code that it cannot protect, before it discards work, and afterwards."""

from ...analysis.effects import Outside
from ...core.text import one_line
from ..copies.budgets import LOW_MEMORY, TOO_LARGE
from .changes import listed
from .restore import Restored

OUTSIDE = "Files and other effects outside the variables stay as they are."
FREED_FOR_MEMORY = (
    "Memory is short, so undo has let go of its copies. "
    "Earlier changes to large variables can no longer be undone."
)
_CUT_SHORT = "An earlier run of this work stays in place, as its copies were freed."


def no_room(reasons: dict[str, str], megabytes: int) -> list[str]:
    sentences = {
        TOO_LARGE: "Too large for undo to copy: {names} (GoalPlan.undo_memory is {limit:,} MB). "
        "If this code changes that in place, the change cannot be undone.",
        LOW_MEMORY: "Memory is short, so undo gives way and keeps no copy of {names}. "
        "If this code changes that, the change cannot be undone.",
    }
    return [
        sentences[reason].format(names=listed(sorted(names)), limit=megabytes)
        for reason, names in _by_reason(reasons).items()
    ]


def later_changes(names: list[str]) -> str:
    return f"You have changed {listed(names)} since the run. Undo would discard those changes too."


def undo_note(undone: Restored) -> str:
    opening = "The user undid the last run" + (
        ": variables are as they were before its code ran." if undone.is_complete else ", in part."
    )
    return "\n".join([opening, what_is_back(undone), *what_is_not_back(undone), OUTSIDE])


def what_stays(outside: Outside) -> str:
    """Say what undone code did outside the kernel. Empty if it is known to have done nothing."""
    sentences = []
    if outside.is_seen:
        sentences.append(f"Not undone: the run {outside.in_words}.")
    if outside.unproven:
        what = "What else these did" if outside.is_seen else "What these did"
        calls = listed(outside.unproven, 5)
        sentences.append(f"{what} outside the kernel is not checked, and stays: {calls}.")
    return " ".join(sentences)


def what_is_back(undone: Restored) -> str:
    groups = {"Restored": undone.restored, "Removed": undone.removed}
    return " ".join(f"{word}: {listed(names)}." for word, names in groups.items() if names)


def what_is_not_back(undone: Restored) -> list[str]:
    groups = {
        "Still changed": undone.still_changed,
        "Not restored, if the run changed them in place": undone.unknown,
    }
    return [
        f"{words}: {_with_reasons(reasons)}." for words, reasons in groups.items() if reasons
    ] + [_CUT_SHORT] * undone.is_cut_short


def _with_reasons(reasons: dict[str, str]) -> str:
    return "; ".join(
        f"{listed(names, 50)} ({one_line(why, 120)})" for why, names in _by_reason(reasons).items()
    )


def _by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        found.setdefault(reason, []).append(name)
    return found

"""What undo says: before code that it cannot protect, before it discards work, and afterwards."""

from ..core.text import one_line
from ..undo.changes import listed
from ..undo.restore import Undone
from .blocks import Block, bar, lines, note

_OUTSIDE = "Files and other effects outside the variables stay as they are."


def too_large(names: list[str], megabytes: int) -> str:
    return (
        f"Too large for undo to copy: {listed(names)} (GoalPlan.undo_memory is {megabytes:,} MB). "
        "If this code changes that in place, the change cannot be undone."
    )


def later_changes(names: list[str]) -> str:
    return f"You have changed {listed(names)} since the run. Undo would discard those changes too."


def undo_report(undone: Undone) -> Block:
    done = _done(undone)
    blocks = [bar(f"Undone. {done}", "good") if done else note("No variable had to be put back.")]
    if undone.not_restored:
        blocks.append(bar(_not_restored(undone), "warn"))
    blocks.append(note(_OUTSIDE))
    return Block("".join(block.html for block in blocks), lines(*(block.text for block in blocks)))


def undo_note(undone: Undone) -> str:
    opening = "The user undid the last run: variables are as they were before its code ran."
    return lines(opening, _done(undone), _not_restored(undone), _OUTSIDE)


def _done(undone: Undone) -> str:
    groups = {"Restored": undone.restored, "Removed": undone.removed}
    return " ".join(f"{word}: {listed(names)}." for word, names in groups.items() if names)


def _not_restored(undone: Undone) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in undone.not_restored.items():
        by_reason.setdefault(one_line(reason, 120), []).append(name)
    listing = "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())
    return listing and f"Not restored, if the run changed them in place: {listing}."

"""Putting the variables back as they were before some runs, and checking that they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..copies.budgets import LOW_MEMORY
from .bindings import ABSENT, LET_GO
from .checkpoint import Checkpoint


@dataclass
class Restored:
    restored: list[str] = field(default_factory=list)  # and compared with what was saved
    removed: list[str] = field(default_factory=list)
    in_place: list[str] = field(default_factory=list)  # every name for what was put back in place
    still_changed: dict[str, str] = field(default_factory=dict)  # by name, with the reason
    unknown: dict[str, str] = field(
        default_factory=dict
    )  # the same, for those that could not be compared
    is_cut_short: bool = False  # an earlier run of the same work could not be undone

    @property
    def is_complete(self) -> bool:
        return not (self.still_changed or self.unknown or self.is_cut_short)


def known_lost(checkpoint: Checkpoint) -> list[str]:
    """The changed variables that have no copy to be restored from."""
    let_go = (name for name, value in checkpoint.bindings.old.items() if value is LET_GO)
    uncopied = (name for held in checkpoint.held if held.snapshot.uncopied for name in held.names)
    return sorted({*checkpoint.lost, *let_go, *uncopied})


def restore(checkpoint: Checkpoint) -> Restored:
    old, failed = checkpoint.bindings.old, dict(checkpoint.lost)
    failed |= {name: LOW_MEMORY for name, value in old.items() if value is LET_GO}
    # Newest first: of two snapshots of one object, the older is from before any change.
    for held in sorted(checkpoint.held, key=lambda held: -held.piece):
        if problem := held.snapshot.restore():
            failed |= dict.fromkeys(sorted(held.names), problem)
    in_place = {name: value for held in checkpoint.held for name, value in held.names.items()}
    failed |= checkpoint.bindings.put_back({n: v for n, v in in_place.items() if n not in failed})
    names = [name for name in checkpoint.names if name not in failed]
    return Restored(
        [name for name in names if old.get(name) is not ABSENT],
        [name for name in names if old.get(name) is ABSENT],
        [name for name in names if name in in_place],
        failed,
        {name: why for name, why in checkpoint.unknown.items() if name not in failed},
    )


def combined(results: Sequence[Restored]) -> Restored:
    """Oldest first. What an earlier run made is gone, whatever a later one did to it."""
    whole = Restored()
    for result in results:
        gone = set(whole.removed)
        whole.removed += [name for name in result.removed if name not in gone.union(whole.restored)]
        whole.restored += [name for name in result.restored if name not in gone]
        whole.still_changed |= {n: why for n, why in result.still_changed.items() if n not in gone}
        whole.unknown |= {name: why for name, why in result.unknown.items() if name not in gone}
    whole.restored = [n for n in dict.fromkeys(whole.restored) if n not in whole.still_changed]
    whole.unknown = {n: why for n, why in whole.unknown.items() if n not in whole.still_changed}
    return whole

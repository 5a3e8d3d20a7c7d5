"""What an undo means for a notebook that has to give the kernel's values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from ..core.events import Undone, UserCodeRan
from ..core.history import Entry, RunRecord
from ..core.work import Statement


@dataclass(frozen=True)
class Entangled:
    """What keeps an undone run from simply being left out."""

    lasting: list[Statement]  # its own, whose changes undo could not take back
    later: list[Statement]  # the user's, from before the undo, that named its variables
    cells: dict[int, UserCodeRan]  # those that ran before the undo, by their place
    names: frozenset[str]

    @property
    def all_went_with_it(self) -> bool:
        outlived = (s.calls_unknown or (s.binds | s.alters) - self.names for s in self.later)
        return not self.lasting and not any(outlived)


def entangled(run: RunRecord, entries: Sequence[Entry]) -> Entangled:
    undo = run.undo
    assert undo
    names = undo.restored | undo.in_place | undo.removed
    between = takewhile(lambda entry: entry is not undo, entries[run.number :])
    cells = {n: e for n, e in enumerate(between, run.number) if isinstance(e, UserCodeRan)}
    later = [s for cell in cells.values() for s in cell.ran.statements if _names(s) & names]
    lasting = [s for s in run.statements if s.alters & undo.not_restored]
    return Entangled(lasting, later, cells, names)


@dataclass
class Rewritten:
    entries: list[Entry]
    redone: set[int] = field(default_factory=set)  # the numbers of undone runs that have to stay
    statements_dropped: int = 0


def without_undone(entries: Sequence[Entry]) -> Rewritten:
    """An undone run goes, with the user's later statements whose whole effect went with it."""
    result = Rewritten(list(entries))
    for run in (entry for entry in entries if isinstance(entry, RunRecord) and entry.undo):
        found = entangled(run, entries)
        if not found.all_went_with_it:
            result.redone.add(run.number)
            continue
        result.statements_dropped += len(found.later)
        for index, cell in found.cells.items():
            left = tuple(s for s in cell.ran.statements if s not in found.later)
            if left != cell.ran.statements:
                ran = replace(cell.ran, code="\n".join(s.text for s in left), statements=left)
                result.entries[index] = replace(cell, ran=ran)
    return result


def saving_code(undo: Undone) -> str:
    """Objects that changed in place are copied together, so that aliases stay aliases."""
    copied = _plain(undo.in_place)
    rebound = _plain(undo.restored - undo.in_place)
    lines = [f"_before_undo = {_as_dict(rebound)}"]
    if copied:
        lines.append(f'_before_undo |= __import__("copy").deepcopy({_as_dict(copied)})')
    return "\n".join(lines)


def restoring_code(undo: Undone) -> str:
    return "globals().update(_before_undo)\ndel " + ", ".join(
        ["_before_undo", *_plain(undo.removed)]
    )


def _as_dict(names: list[str]) -> str:
    return "{" + ", ".join(f"{name!r}: {name}" for name in names) + "}"


def _plain(names: frozenset[str]) -> list[str]:
    return sorted(name for name in names if name.isidentifier())


def _names(statement: Statement) -> frozenset[str]:
    return statement.reads | statement.binds | statement.alters

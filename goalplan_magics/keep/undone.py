"""Undone runs in an export or a kept cell: when one can be left out, and the code if it cannot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from ..analysis.effects import Statement
from ..core.events import Undone, UserCodeRan
from ..core.history import Entry, RunRecord
from ..kernel.folder import FOLDER


@dataclass(frozen=True)
class Entangled:
    """What keeps an undone run from simply being left out."""

    lasting: list[Statement]  # its own, whose changes undo could not take back
    later: list[Statement]  # the user's, from before the undo, that may have used its values
    leaning: list[Statement]  # the same, of other runs that were not undone before it
    looks: list[Statement]  # the user's that named its variables, and changed nothing
    was_used_by_a_run: bool  # if only to show a value, as its answer then rests on that
    cells: dict[int, UserCodeRan]  # those that ran before the undo, by their place
    runs: list[RunRecord]  # the same
    names: frozenset[str]

    @property
    def all_went_with_it(self) -> bool:
        """Whether the undo left no trace of the run, or of what was done with its results."""
        outlived = (s.calls_unknown or (s.binds | s.alters) - self.names for s in self.later)
        return not (self.lasting or self.was_used_by_a_run or any(outlived))


def entangled(run: RunRecord, entries: Sequence[Entry]) -> Entangled:
    """Find all that touched an undone run's variables between the run and its undo."""
    undo = run.undo
    assert undo
    names = _put_back(undo)
    between = list(takewhile(lambda entry: entry is not undo, entries[run.number + 1 :]))
    cells = {n: e for n, e in enumerate(between, run.number + 1) if isinstance(e, UserCodeRan)}
    runs = [entry for entry in between if isinstance(entry, RunRecord)]
    gone = {entry.run for entry in between if isinstance(entry, Undone)}

    def depends(statement: Statement) -> bool:
        """Any statement may have used a relative path."""
        return FOLDER in names or bool(_names(statement) & names)

    def is_look(statement: Statement) -> bool:
        return statement.only_reads or statement.text in undo.looks

    users = [s for cell in cells.values() for s in cell.ran.statements if depends(s)]
    others = [s for run in runs if run.number not in gone for s in run.statements if depends(s)]
    later, looks = [s for s in users if not is_look(s)], list(filter(is_look, users))
    # Kept code that names a variable which is gone would fail.
    leaning = [s for s in others if not is_look(s) or s.reads & undo.removed]
    lasting = [
        s for s in run.statements if s.alters & undo.unknown or _names(s) & undo.still_changed
    ]
    return Entangled(lasting, later, leaning, looks, bool(others), cells, runs, names)


@dataclass
class Rewritten:
    entries: list[Entry]
    redone: set[int] = field(default_factory=set)  # the numbers of undone runs that have to stay
    statements_dropped: int = 0


def without_undone(entries: Sequence[Entry]) -> Rewritten:
    """Drop each undone run, and the user's later statements whose effects the undo discarded."""
    result = Rewritten(list(entries))
    for undo in (entry for entry in entries if isinstance(entry, Undone)):
        run = entries[undo.run]
        assert isinstance(run, RunRecord)
        found = entangled(run, result.entries)
        staying = (later for later in found.runs if later.number in result.redone)
        if not found.all_went_with_it or any(_needs(later) & found.names for later in staying):
            result.redone.add(run.number)
            continue
        dropped = [*found.later, *found.looks]
        result.statements_dropped += len(dropped)
        for index, cell in found.cells.items():
            left = tuple(s for s in cell.ran.statements if s not in dropped)
            if left != cell.ran.statements:
                ran = replace(cell.ran, code="\n".join(s.text for s in left), statements=left)
                result.entries[index] = replace(cell, ran=ran)
    return result


def saving_code(undo: Undone) -> str:
    """Write code that saves what an undo put back. Copies are made together, to keep aliases."""
    copied, store = _plain(undo.in_place), _store(undo)
    lines = [f"{store} = {_as_dict(_plain(undo.restored - undo.in_place))}"]
    if copied:
        lines.append(f'{store} |= __import__("copy").deepcopy({_as_dict(copied)})')
    if FOLDER in undo.restored:
        lines.append(f'{store}_folder = __import__("os").getcwd()')
    return "\n".join(lines)


def restoring_code(undo: Undone) -> str:
    """Write code that does what the undo did, from what `saving_code` saved."""
    store, removed = _store(undo), _plain(undo.removed)
    removals = [f"globals().pop({name!r}, None)" for name in removed]
    if FOLDER in undo.restored:
        removals.append(f'__import__("os").chdir({store}_folder)')
    return "\n".join([f"globals().update({store})", *removals, f"del {store}"])


def _store(undo: Undone) -> str:
    return f"_before_run_{undo.run}"


def _put_back(undo: Undone) -> frozenset[str]:
    return undo.restored | undo.in_place | undo.removed


def _needs(redone: RunRecord) -> frozenset[str]:
    assert redone.undo
    return _put_back(redone.undo).union(*map(_names, redone.statements))


def _as_dict(names: list[str]) -> str:
    """Write code for a dict of these variables. One is missing if its statement raised."""
    return f"{{k: v for k, v in globals().items() if k in {names}}}" if names else "{}"


def _plain(names: frozenset[str]) -> list[str]:
    return sorted(name for name in names if name.isidentifier())


def _names(statement: Statement) -> frozenset[str]:
    return statement.reads | statement.binds | statement.alters

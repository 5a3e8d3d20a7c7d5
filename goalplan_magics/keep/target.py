"""A cell that work was started from: what it holds, and what it should hold."""

from dataclasses import dataclass, field, replace

from ..core.history import RunRecord
from ..core.records import CellRecord
from ..core.work import KeptPart
from .cell import WorkCell, read_work_cell
from .sections import Damage


@dataclass(eq=False)
class TargetCell:
    cell: WorkCell  # as it was when it last ran
    writable: bool
    may_read: list[str] = field(default_factory=list)  # the texts that are ours to replace
    wanted: KeptPart | None = None
    runs: list[RunRecord] = field(default_factory=list)  # those in `wanted`
    held: KeptPart | None = None  # what it is known to hold
    from_button: bool = False  # a button started it, and it has no cell yet
    refused: bool = False  # the user has edited it, so the labextension left it alone
    was_sent: bool = False  # this kernel has asked the labextension to write to it
    is_deleted: bool = False

    @property
    def text(self) -> str:
        return self.cell.text_with(part) if (part := self.part) else ""

    @property
    def part(self) -> KeptPart | None:
        return self.wanted or self.held

    @property
    def is_behind(self) -> bool:
        return self.wanted is not None and self.wanted != self.held

    @property
    def missed(self) -> KeptPart | None:
        """What never reached the cell, as when it failed or a button ran the work."""
        return self.wanted if self.is_behind else None

    @property
    def holds_code(self) -> bool:
        return bool(self.held and any(piece.code or piece.once for piece in self.held.pieces))

    def is_still(self, cell: WorkCell, *, has_id: bool) -> bool:
        """Whether the cell now reads as one that has yet to get `wanted`."""
        if not (self.wanted and self.is_behind and cell.magic == self.cell.magic):
            return False
        if self.wanted.ending == "finished" and self.runs:  # edited words go on from that work
            return cell.part == self.held
        if not (has_id or cell.part or cell.source in self.may_read):
            return False  # it may be another cell with the same words
        was_never_saved = cell.part is None and self.wanted.ending == "continued"
        is_same_task = cell.words_id in (self.cell.words_id, self.wanted.words_id)
        return is_same_task and (cell.part == self.held or was_never_saved)


def target_from(record: CellRecord) -> TargetCell | None:
    """Rebuild a cell that this kernel has not run. None if its texts cannot be read."""
    try:
        cell = read_work_cell(record.text) or WorkCell("%goal", "resume", "", None)
        shown = read_work_cell(record.texts_before[0]) if record.texts_before else None
    except Damage:
        return None
    part = cell.part or KeptPart(cell.words_id, ending="unfinished")
    return TargetCell(
        replace(cell, key=record.key),
        writable=bool(record.texts_before),
        may_read=list(record.texts_before),
        wanted=replace(part, pieces=part.pieces + record.later_pieces),
        held=shown.part if shown else None,
        from_button=record.from_button,
    )

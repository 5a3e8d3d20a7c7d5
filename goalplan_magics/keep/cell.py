"""A cell that holds one of our magics: what was typed, what it keeps, and what it should keep."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.history import RunRecord
from ..core.records import CellRecord
from ..core.work import KeptPart
from ..goals.body import GoalBody, parse_goal_body, without_checks
from ..goals.checks import without_remarks
from ..magic_names import VALUE_FLAGS, is_commented, read_magic_cell
from .kept_format import (
    Damage,
    format_1_words_id,
    read_cell_text,
    read_format_1,
    text_id,
    write_cell,
)

# It can be lenient, as the magic has already validated the flags.
_FLAGS = re.compile(
    rf"(?:--(?:(?:{'|'.join(VALUE_FLAGS)})[=\s]\s*\S+(?:(?<=,)\s+\S+)*|[a-z-]+)(?:\s+|$))*"
    r"(?:--(?:\s+|$))?"
)
# Left on the line, they would have the next Run All ask the model again.
_FOR_ONE_RUN = re.compile(r"--(?:fresh|tidy)(?:\s+|$)")


@dataclass(frozen=True)
class WorkCell:
    """A magic's cell, as read from its text."""

    magic: str  # %%plan, %%go, %%goal, %%ask or %goal
    line: str
    words: str  # between the line and the marker
    part: KeptPart | None
    key: str = ""  # the front end's id for it, or one of ours
    source: str = ""  # its whole text. Empty where it holds more than this magic, or is no cell
    is_format_1: bool = False
    own_checks: tuple[str, ...] = ()  # of a `%%goal` cell, which keeps them as code

    @property
    def prose(self) -> str:
        """All that the user wrote after the flags."""
        return f"{self.line[len(self._flags) :]}\n{self.words}"

    @property
    def words_id(self) -> str:
        """The id of the task. Of the flags, only --skip and --checks-only are part of it."""
        return text_id(self._task(self._split[0]))

    @property
    def must_be_rewritten(self) -> bool:
        return self.is_format_1 or self.has_flag("tidy")

    @property
    def as_typed(self) -> str:
        """The cell's text without its kept part."""
        lines = [f"{self.magic} {self.line}".strip(), self.words.rstrip(), *self.own_checks]
        text = "\n".join(filter(None, lines))
        return text if "\n" in text or self.magic.endswith("goal") else text[1:]

    def has_flag(self, name: str) -> bool:
        return f"--{name}" in (self.line if self.magic == "%goal" else self._flags).split()

    def goal_body(self, part: KeptPart | None = None) -> GoalBody:
        """Read a `%%goal` cell's own words and checks, and add those that `part` holds."""
        part = part or KeptPart("")
        prose = self.prose if self.magic == "%%goal" else ""
        typed = parse_goal_body(prose, is_kept=self.part is not None)
        checks = map(without_remarks, [*self.own_checks, *part.checks])
        return GoalBody(
            typed.intent or part.task,
            tuple(dict.fromkeys([*typed.criteria, *part.criteria])),
            tuple(dict.fromkeys([*typed.checks, *checks])),
        )

    def as_written(self, check: str) -> str:
        """Return a check with the comments that the user gave it."""
        return self._written_checks.get(check, check)

    def reworded(self, words: str) -> "WorkCell":
        return replace(self, line=self._flags.strip(), words=words, own_checks=())

    def text_with(self, part: KeptPart) -> str:
        """Write the text of this cell with `part` as its kept part."""
        if self.magic == "%goal":
            return write_cell(_FOR_ONE_RUN.sub("", self.line), self.words.rstrip(), part)
        first, _, words = self._split[0].partition("\n")
        header = f"{self.magic.lstrip('%')} {_FOR_ONE_RUN.sub('', self._flags)}{first}"
        return write_cell(header.rstrip(), words.rstrip(), part)

    def migrated(self) -> "WorkCell":
        """Convert from format 1, where a goal's checks stood among its words, and in their id."""
        assert self.part
        part, typed = self.part, self._split[1]
        if part.words_id == format_1_words_id(self._task(self.prose)):
            part = replace(part, words_id=self.words_id)
        elif part.words_id == self.words_id:  # only checks were added, which is an edit too
            part = replace(part, words_id=text_id(self.prose))
        part = replace(part, checks=tuple(dict.fromkeys([*typed, *part.checks])))
        return replace(self, part=part, is_format_1=True)

    def _task(self, prose: str) -> str:
        if self.magic == "%goal":
            return ""  # its line only says which goal, and the kept part holds that
        skipped = re.search(r"--skip[=\s]\s*([\d, ]+)", self._flags)
        if skipped:
            prose += f"\n{skipped[1]}"
        return f"{prose}\n--checks-only" if self.has_flag("checks-only") else prose

    @cached_property
    def _split(self) -> tuple[str, tuple[str, ...]]:
        """The prose without a goal's checks, and those checks."""
        return without_checks(self.prose) if self.magic == "%%goal" else (self.prose, ())

    @cached_property
    def _written_checks(self) -> dict[str, str]:
        written = (*self._split[1], *(self.part.checks if self.part else ()))
        return {without_remarks(check): check for check in reversed(written)}  # the first counts

    @property
    def _flags(self) -> str:
        found = _FLAGS.match(self.line)
        return found[0] if found else ""


def work_cell(magic: str, line: str, body: str) -> WorkCell:
    """Read a cell from what IPython gives its magic. Raises `Damage`."""
    if is_commented(body):
        words, part = read_cell_text(body)
        own_checks = part.checks if part and magic == "%%goal" else ()
        return WorkCell(magic, line.strip(), words, part, own_checks=own_checks)
    cell = WorkCell(magic, line.strip(), *read_format_1(body))
    return cell.migrated() if cell.part else cell


def read_work_cell(source: str) -> WorkCell | None:
    """Read a cell from its text. None unless it holds just one of our magics. Raises `Damage`."""
    if not (magic := read_magic_cell(source)):
        return None
    name = "%goal" if magic[:2] == ("%", "goal") else f"%%{magic.name}"
    return work_cell(name, magic.line, magic.body)


@dataclass(eq=False)
class TargetCell:
    """A cell that work was started from: what it holds, and what it should hold."""

    cell: WorkCell  # as it was when it last ran
    writable: bool  # it holds only our magic, and the front end lets us write to it
    may_read: list[str] = field(default_factory=list)  # the texts that are ours to replace
    wanted: KeptPart | None = None  # what it should hold
    runs: list[RunRecord] = field(default_factory=list)  # those in `wanted`
    held: KeptPart | None = None  # what it is known to hold
    from_button: bool = False  # a button started it, and it has no cell yet
    refused: bool = False  # the user has edited it, so the labextension left it alone
    was_sent: bool = False  # this kernel has asked the labextension to write to it
    is_deleted: bool = False

    @property
    def text(self) -> str:
        return self.cell.text_with(self.part) if self.part else ""

    @property
    def part(self) -> KeptPart | None:
        return self.wanted or self.held

    @property
    def is_behind(self) -> bool:
        return self.wanted is not None and self.wanted != self.held

    @property
    def missed(self) -> KeptPart | None:
        """The part that never reached the cell, as when it failed or a button ran the work."""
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
    """Rebuild a cell from the journal. None if its texts cannot be read."""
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

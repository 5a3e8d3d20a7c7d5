"""A cell that holds one of our magics: what was typed, and what it keeps."""

import re
from dataclasses import dataclass, replace

from ..core.goals.body import GoalBody, parse_goal_body
from ..core.work import KeptPart
from ..magic_names import VALUE_FLAGS, read_magic_cell
from .kept_format import split_kept, text_id, write_kept

# It can be lenient, as the magic has already validated the flags.
_FLAGS = re.compile(
    rf"(?:--(?:(?:{'|'.join(VALUE_FLAGS)})[=\s]\s*\S+(?:(?<=,)\s+\S+)*|[a-z-]+)(?:\s+|$))*"
    r"(?:--(?:\s+|$))?"
)


@dataclass(frozen=True)
class WorkCell:
    magic: str  # as it is written back: %%plan, %%go, %%goal or %goal
    line: str
    words: str  # between the line and the marker
    part: KeptPart | None
    key: str = ""  # the front end's id for it, or one of ours
    source: str = ""  # its whole text. Empty where it holds more than this magic, or is no cell

    @property
    def prose(self) -> str:
        return f"{self.line[len(self._flags) :]}\n{self.words}"

    @property
    def words_id(self) -> str:
        """Changes when the task is edited. Of the flags, only --skip changes the task."""
        if self.magic == "%goal":
            return text_id("")  # its line only says which goal, and the kept part holds that
        skipped = re.search(r"--skip[=\s]\s*([\d, ]+)", self._flags)
        return text_id(self.prose + (f"\n{skipped[1]}" if skipped else ""))

    def goal_body(self, part: KeptPart) -> GoalBody:
        """A `%%goal` cell's own words, with all that the kept part adds."""
        typed = parse_goal_body(self.prose if self.magic == "%%goal" else "")
        return GoalBody(
            typed.intent or part.task,
            tuple(dict.fromkeys([*typed.criteria, *part.criteria])),
            tuple(dict.fromkeys([*typed.checks, *part.checks])),
        )

    def reworded(self, words: str) -> "WorkCell":
        return replace(self, line=self._flags.strip(), words=words)

    def text_with(self, part: KeptPart) -> str:
        """The cell's new text. --fresh is removed, or the next Run All would discard this work."""
        flags = self.line if self.magic == "%goal" else self._flags
        line = re.sub(r"--fresh(?:\s+|$)", "", flags) + self.line[len(flags) :]
        first = f"{self.magic} {line}".rstrip()
        return "\n".join(filter(None, [first, self.words.rstrip(), write_kept(part)]))

    @property
    def _flags(self) -> str:
        found = _FLAGS.match(self.line)
        return found[0] if found else ""


def read_work_cell(source: str) -> WorkCell | None:
    """None unless the cell holds just one of our magics. Raises if its kept part is damaged."""
    if not (magic := read_magic_cell(source)):
        return None
    name = "%goal" if magic[:2] == ("%", "goal") else f"%%{magic.name}"
    return WorkCell(name, magic.line, *split_kept(magic.body))

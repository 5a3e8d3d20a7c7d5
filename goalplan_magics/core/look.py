"""A look and its result, and the clipped results that `read_output` pages through."""

import hashlib
from dataclasses import dataclass, field

from .errors import GoalPlanError
from .text import encodable


class LookError(GoalPlanError):
    """The look cannot be made. The model is told why, and the run goes on."""


@dataclass(frozen=True)
class QueryResult:
    text: str  # masked, as a model or the user is shown it
    values: tuple[tuple[str | None, ...], ...] = ()  # the names, then the rows. Empty if it failed
    cut_from: tuple[str, ...] = ()  # the tables that it read, if it has more rows than these


@dataclass(frozen=True)
class Look:
    """A read of data, cells or a file, which runs none of the model's Python."""

    tool: str
    target: str = ""  # the SQL, the name, the path or the id
    first: int = 0  # a line or a cell from 1, or a character from 0. 0 if it was not given
    last: int = 0
    call_id: str = field(default="", compare=False)  # empty for a line in the reply's text
    problem: str = ""
    source: str = ""  # of a query: a connection, or a workbook or database file

    def __str__(self) -> str:
        if self.tool == "read_notebook":
            if not (self.first or self.last):
                return "read_notebook"
            return f"read_notebook {self.first or 1} to {self.last or 'the end'}"
        if self.tool == "read_output":
            return f"read_output {self.target} from character {self.first}"
        if self.source:
            return f"query on {self.source}: {self.target}"
        if self.first > 1:
            return f"{self.tool} {self.target} from line {self.first}"
        return f"{self.tool} {self.target}"


OUTPUT_CHARS = 6000
_MOST_KEPT = 50  # the capture of each holds at most 200,000 characters


class ClippedOutputs:
    """The latest results that were clipped. Each is stored as redacted, and only in memory."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def clip(self, text: str, limit: int) -> str:
        """Keep both ends of `text`, with a line between that says how to read the rest."""
        if len(text) <= limit:
            return text
        # From the text, so that an id from before a restart cannot name another result.
        name = "o" + hashlib.sha256(encodable(text).encode()).hexdigest()[:6]
        self._texts.pop(name, None)
        self._texts[name] = text
        if len(self._texts) > _MOST_KEPT:
            del self._texts[next(iter(self._texts))]
        half = limit // 2
        return f"{text[:half]}\n{_gap(name, half, len(text) - half)}\n{text[-half:]}"

    def page(self, name: str, offset: int, limit: int) -> str:
        """Return up to `limit` characters of a clipped result, or raise `LookError`."""
        if (text := self._texts.get(name)) is None:
            raise LookError(
                f"no clipped result has the id {name!r}. Only the latest {_MOST_KEPT} of this "
                "kernel are kept."
            )
        if offset >= len(text):
            raise LookError(f"that result has only {len(text):,} characters.")
        end = offset + limit
        if end >= len(text):
            return f"{text[offset:]}\n[The end of this result.]"
        return f"{text[offset:end]}\n{_gap(name, end, len(text))}"

    def clear(self) -> None:
        self._texts.clear()


def _gap(name: str, start: int, end: int) -> str:
    return f'[… {end - start:,} characters are left out: read_output("{name}", {start}) …]'

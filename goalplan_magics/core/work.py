"""How far a piece of code got, and what a cell keeps of some work, as values."""

from dataclasses import dataclass, field
from typing import Literal

from ..analysis.effects import Outside, Statement
from .look import Look

# How the work stood when it was kept. "continued" is unfinished, with no more to do in this cell.
Ending = Literal["finished", "unfinished", "continued", "undone", "rejected"]

WarningKind = Literal[
    "",  # from a cell of format 1
    "part-way",  # a statement raised after it had changed something
    "protected",
    "attempt",
    "interleaved",
    "undone",
    "replaced",
    "secret",
    "not kept",
    "unseeded",
    "once",
    "restart",
    "read before",
    "not set",
    "uncommitted",
]


@dataclass(frozen=True)
class KeptWarning:
    """Why running the kept code may not give the values that the work gave."""

    kind: WarningKind
    words: str  # one line
    code: str = ""  # that it is about

    def __str__(self) -> str:
        return f"{self.words}\n{self.code}" if self.code else self.words


@dataclass(frozen=True)
class KeptQuery:
    """A query that an answer rests on."""

    sql: str
    digest: str  # of the result that the answer was written from
    source: str = ""  # a connection's variable or a file's path, as `query` takes it

    @property
    def look(self) -> Look:
        return Look("query", self.sql, source=self.source)


@dataclass(frozen=True)
class Piece:
    """Code that runs as one cell would, code that is never run again, a warning or a query."""

    code: str = ""
    step: str = ""  # the heading of the plan's step that it opens, as in "2. Plot them."
    warning: KeptWarning | None = None
    once: str = ""  # code that ran, and is kept as a comment
    shown: str = field(default="", compare=False)  # what it printed and displayed in this kernel
    query: KeptQuery | None = None  # only in a kept part

    @property
    def has_figure(self) -> bool:
        return "[A figure was shown" in self.shown


@dataclass(frozen=True)
class Basis:
    """Digests of the results that an answer was written from, or a goal was judged on.

    The variables that the code reads and sets are not listed, as the code names them.
    """

    values: str = ""  # of all the variables and files. Empty for format 2, which had other digests
    code: str = ""
    printed: tuple[str, ...] = ()  # of each piece whose output the values do not cover
    skipped: tuple[str, ...] = ()  # the variables and files that could not be digested
    named: tuple[str, ...] = ()  # the files that the code read, and what only the checks read
    sources: tuple[str, ...] = ()  # the variables, and files as ./PATH, that the model looked at


@dataclass(frozen=True)
class KeptPart:
    """What stands below a cell's marker. docs/kept-format.md is the specification."""

    words_id: str
    plan_ids: tuple[str, ...] = ()
    unticked: tuple[int, ...] = ()
    plan: str = ""
    task: str = ""
    criteria: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    pieces: tuple[Piece, ...] = ()
    protected: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    answer: str = ""
    basis: Basis | None = None  # None where it is not known
    unshown: tuple[str, ...] = ()  # the numbers in the answer that no result showed
    ending: Ending = "finished"
    # A plan's unticked steps by number and title. The number is 0 for one that was not found.
    unticked_titles: tuple[tuple[int, str], ...] = ()
    model_checks: tuple[str, ...] = ()  # those of `checks` that a model wrote
    is_judged: bool = False  # the judge, or the user, found its goal's words met


def cut_short_warning(statement: str) -> KeptWarning:
    words = "This stopped part-way and is not run again, so values may differ:"
    return KeptWarning("part-way", words, statement)


# What of a piece is never repeated: nothing, what is seen to add up, or all that may act.
Once = Literal["repeat", "observed", "declared"]


@dataclass(frozen=True)
class Ran:
    """How far a piece of code or a cell got."""

    code: str = ""  # the statements that finished, as they were written
    statements: tuple[Statement, ...] = ()  # the same, one by one
    cut_short: str = ""  # the statement that raised, if it may have changed something first
    left: str = ""  # the statement that raised, and all after it
    once: frozenset[int] = frozenset()  # the positions of the statements that must not be repeated
    outside: Outside = field(default_factory=Outside)  # with that of the statement that raised
    warnings: tuple[KeptWarning, ...] = ()  # of what leaving those out does to a rerun

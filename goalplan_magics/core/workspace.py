"""What the core needs of the kernel, and of the person watching it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from .look import Look, QueryResult
from .model import Image, Message
from .records import GoalRecord
from .sharing import Labels
from .work import Once, Ran

Answer = Literal["allow", "allow all", "deny"]


@dataclass(frozen=True)
class Outcome:
    """What came of running a piece of code."""

    status: Literal["ok", "error", "timeout", "stopped"]
    text: str = ""  # what it printed and displayed, with a note for each figure
    error: str = ""
    ran: Ran = field(default_factory=Ran)
    figures: tuple[Image | None, ...] = ()  # None for one that is not shared, or is no picture
    made_up: tuple[str, ...] = ()  # tables that it replaced with data from nowhere
    is_unseeded: bool = False  # it drew random numbers that the next run will not
    shown: str = ""  # as `text`, but only what the same code on the same data shows again
    raised: tuple[type[BaseException], ...] = ()  # the class of its error, then of each cause

    def failed_with(self, *kinds: type[BaseException]) -> bool:
        return any(issubclass(each, kinds) for each in self.raised)


@dataclass(frozen=True)
class Instructions:
    name: str
    path: str  # for the user only
    text: str


@dataclass(frozen=True)
class Addition:
    """A line for the end of the file of conventions, which the user has yet to accept."""

    path: str
    before: str  # the file's text. Empty for a new one
    line: str


@dataclass(frozen=True)
class Skills:
    folder: str = ""  # as `read_file` takes it
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by name


@dataclass(frozen=True)
class Offer:
    """The words for a proposal that only the user can accept."""

    question: str
    accept: tuple[str, str]  # a button's label and tooltip
    reject: tuple[str, str]
    if_rejected: str


@dataclass(frozen=True)
class Sharing:
    """What a model may be sent of the notebook."""

    cells: bool = True
    words: frozenset[str] = frozenset()  # of SHARE_WORDS
    instructions: Instructions | None = None


@dataclass(frozen=True)
class CheckResult:
    check: str
    passed: bool
    detail: str = ""  # the values that made it pass or fail
    without_rows: str = ""  # `detail` less the user's rows, if it holds any


@dataclass(frozen=True)
class PageCell:
    """A cell of the notebook, as it reads now."""

    id: str
    kind: str  # code, markdown or raw
    source: str
    output: str = ""
    state: Literal["", "ran", "failed", "running", "edited since it ran", "not run"] = ""
    ran_since_load: bool = False  # as it now reads


@dataclass(frozen=True)
class FailedCell:
    source: str
    cell_id: str  # empty where the front end names no cells
    error: str


@dataclass(frozen=True)
class CellEdit:
    """A change to the notebook that the user has yet to accept."""

    cell: str  # its id, which for a new cell we choose
    number: int  # its place on the page, or that of the cell above a new one
    was: str
    text: str
    kind: str = "code"
    after: str | None = None  # for a new cell, the id of the one above it. Empty at the top
    problem: str = ""  # why it must not be applied as it stands


class Workspace(Protocol):
    """The live kernel: it describes the notebook to a model, and runs code."""

    def begin_run(self, hide_labels: Callable[[str, str], str]) -> None:
        """Get ready for a run. `hide_labels` cleans what a check or kept code gave, by its code."""

    def changes(self, sharing: Sharing, labels: Labels, *, can_look: bool) -> Message:
        """Describe what is new in the notebook since this was last called."""

    def described(self, names: Iterable[str], labels: Labels) -> str:
        """Describe these variables, whatever was told before."""

    def note_sent(self, text: str, under: Labels) -> None:
        """Let the labels that stand in this text be told, from the level `under` up."""

    def withheld_from(self, sharing: Sharing, labels: Labels) -> list[str]:
        """Name the variables whose next description would leave labels out."""

    def owes_labels(self, labels: Labels) -> bool:
        """Say whether a yes has come for labels that `changes` left out."""

    def without_labels(self, text: str, source: str, sharing: Sharing, labels: Labels) -> str:
        """Replace the withheld labels in `text`, but for those that stand in `source`."""

    def forget(self) -> None:
        """Make the next `changes` describe every variable again."""

    def tables_named(self, text: str) -> list[str]: ...

    def column_hint(self, code: str, error: str) -> str:
        """Name the closest column in a sentence, if the error is about one that is not there."""

    def add_imports(self, code: str) -> tuple[str, list[str]]:
        """Return the code with the imports that it lacks, and those imports."""

    def libraries(self) -> str:
        """Name the data libraries that are installed, with their versions."""

    def only_reads(self, code: str) -> bool:
        """Say whether the code's text shows that it changes nothing."""

    def must_not_repeat(self, code: str) -> bool:
        """Say whether the code installs, appends to a file or writes to a lasting database."""

    def note_idle(self) -> None:
        """Note that until code next runs, a change to a file is another program's."""

    def run(self, code: str, timeout: float, sharing: Sharing, once: Once) -> Outcome: ...

    def run_kept(self, code: str, record: Sharing | None) -> tuple[Outcome, BaseException | None]:
        """Run code as the user's own cell, with no time limit. `record` captures its output."""


class Looker(Protocol):
    """Makes looks. Each method raises `LookError` for what cannot be looked at."""

    def needs(self, look: Look, sharing: Sharing) -> frozenset[str]:
        """Return the words of `share` that the result falls under. An error tells of no value."""

    def database_of(self, look: Look) -> str:
        """Name the connection that it reads and its database, with no password. Else empty."""

    def look(self, look: Look, shared: frozenset[str], limit: int) -> str:
        """Make the look, and word its result in about `limit` characters."""

    def query(self, sql: str, source: str) -> QueryResult: ...

    def cells(self) -> list[PageCell]: ...

    def mentioned(self, readings: Iterable[str]) -> Look | None:
        """Return a look at the first of these that is a variable or a path."""


class Memory(Protocol):
    """The project's conventions and skills. Where a line cannot be added, the error says why."""

    def prepare(self, line: str) -> Addition | None:
        """Work out the change, and write nothing. None if the line is there already."""

    def add(self, addition: Addition) -> Instructions:
        """Write the line, and return the conventions as they then read."""

    def skills(self) -> Skills: ...


class Result(Protocol):
    """A variable's value after one solution of a goal. `str` shows it."""

    is_comparable: bool

    def is_like(self, other: Any) -> bool | None:
        """Say whether an analyst would call them the same answer. None means "not checked"."""


class CheckRunner(Protocol):
    """Reads a goal's checks, through all its runs, with the imports that they had at first."""

    def watching(self, record: GoalRecord) -> AbstractContextManager[None]:
        """Note what the checks rest on for the length of a run, to see what it changes."""

    def follow(self, record: GoalRecord) -> None:
        """Go by this record from now on, as the goal's checks have changed within the run."""

    def check(self, check: str, timeout: float) -> CheckResult: ...

    def results(self, names: Iterable[str]) -> dict[str, Result]:
        """Copy those that are variables, and not imports, to compare with another solution's."""

    def put_back(self) -> list[str]:
        """Restore the protected variables that have changed, and name them."""

    def changed_inputs(self) -> list[str]:
        """Name what the checks rest on and the run changed or made up, as the judge is shown it."""

    def caveats(self, may_change: Collection[str] = ()) -> list[str]:
        """List the caveats on the checks as last read, less the changed inputs in `may_change`."""


class Undoer(Protocol):
    def beyond_undo(self) -> list[str]:
        """Name the variables that this run may have changed and that may not be restorable."""

    def take_back_attempt(self) -> dict[str, str]:
        """Put the variables back as at this run's start, and name those that may not be, with why.

        Raises, and changes nothing, if it is known beforehand that one cannot be.
        """


class Approver(Protocol):
    """Asks the person who is watching."""

    def ask(self, code: str, *, once: bool | None) -> tuple[Answer, str, bool]:
        """Ask about code. Returns the answer, and the code and `once` as the user left them.

        With None, for checks, there is neither an editor nor a tick. Raises when nobody can answer.
        """

    def ask_to_look(self, question: str) -> Answer:
        """Ask whether something may be sent to a model. Raises when nobody can answer."""

    def ask_to_accept(self, offer: Offer) -> bool | None:
        """Ask whether the user accepts what was just proposed. None when nobody can answer."""

    def confirm(self, criterion: str) -> tuple[bool, str] | None:
        """Ask whether a criterion is met, and for a remark. None when nobody can answer."""


class CancelSignal(Protocol):
    def is_set(self) -> bool: ...

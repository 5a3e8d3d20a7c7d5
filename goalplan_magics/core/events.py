"""Everything that happens, as values. State, cards, journal and ledger all read this stream."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from ..goals.continuation import Continuation
from ..goals.goal import Verdict
from .look import Look, QueryResult
from .model import Channel, Message, ModelInfo, Reply, Request
from .records import CellRecord, GoalRecord, PlanRecord
from .work import KeptPart, Piece, Ran
from .workspace import Addition, CellEdit, Outcome


class Event:
    """Something that has happened. Each kind is a frozen dataclass."""


# These change a scope's state. The journal stores all but `WentStale`, by their fields' names.


@dataclass(frozen=True)
class PrefixStarted(Event):
    """A conversation opened, or its prefix was changed. Only `compact` drops the history."""

    channel: Channel
    cause: Literal["first", "model", "compact"]
    system: str
    origin: str
    carried: str = ""  # what stands in for the dropped history


@dataclass(frozen=True)
class Queued(Event):
    """A note or a tool's result was put aside for the next request."""

    channel: Channel
    message: Message


@dataclass(frozen=True)
class Appended(Event):
    """A request's new messages and its whole reply joined the history."""

    channel: Channel
    messages: tuple[Message, ...]


@dataclass(frozen=True)
class Branched(Event):
    """The agent's conversation went back to its first `kept` messages, for a fresh start."""

    kept: int


PlanChange = Literal["made", "edited", "updated", "rejected", "cleared", "displaced", "finished"]


@dataclass(frozen=True)
class PlanChanged(Event):
    record: PlanRecord | None
    change: PlanChange


@dataclass(frozen=True)
class PlannerAsked(Event):
    """The planner asked about a task that has no plan yet. Empty once answered or dropped."""

    task: str
    question: str = ""


@dataclass(frozen=True)
class GoalChanged(Event):
    record: GoalRecord


Decider = Literal["checks", "judge", "user"]


@dataclass(frozen=True)
class Judged(Event):
    goal_id: str
    turn: int  # 0 when the checks passed before any work
    verdict: Verdict
    by: Decider


@dataclass(frozen=True)
class Continued(Event):
    """A continuation went out. It is emitted again, with the counts, once it is answered."""

    goal_id: str
    continuation: Continuation
    answered: bool = False
    prompt_tokens: int | None = None
    cached_tokens: int | None = None

    def as_sent(self) -> "Continued":
        return Continued(self.goal_id, self.continuation)


@dataclass(frozen=True)
class AttemptBegan(Event):
    """An attempt began, of a goal that may have more than one."""

    goal_id: str
    number: int
    of: int  # 0 where the attempts share the goal's turns
    why: str = ""  # the one before it was stuck


GoalEntry = Judged | Continued | AttemptBegan


@dataclass(frozen=True)
class WentStale(Event):
    """Code has run that may have changed what these criteria and checks were met on."""

    goal_id: str
    items: tuple[str, ...]


@dataclass(frozen=True)
class LookedLocally(Event):
    """The conversation began, or ceased, to hold what only a local model was allowed to see."""

    is_held: bool
    only_labels: bool = False


@dataclass(frozen=True)
class CellKept(Event):
    """What a cell should read, or the state of its work, changed."""

    record: CellRecord


@dataclass(frozen=True)
class PieceRan(Event):
    """A piece of unfinished work ran. It is stored so that its code outlives the kernel."""

    work: str  # the key of its cell. Up to journal format 4, the name of its plan or goal
    piece: Piece


@dataclass(frozen=True)
class Reset(Event):
    """The user started the scope afresh."""


# These leave the state as it is, and are not stored.


@dataclass(frozen=True)
class RunStarted(Event):
    kind: str
    cell: str = ""  # the key of the cell that it runs from
    builds_on: int | None = None  # the number of the earlier run whose work it goes on with
    replays: KeptPart | None = None
    question: str = ""  # of %ask and %fix


@dataclass(frozen=True)
class RunEnded(Event):
    kind: str
    completed: bool = True  # nothing was raised


@dataclass(frozen=True)
class Notice(Event):
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Waiting(Event):
    """A moment passed while a model works or starts. `status` says more, when there is more."""

    status: str = ""


@dataclass(frozen=True)
class AwaitingUser(Event):
    """A question to the user opened or closed."""

    is_waiting: bool


@dataclass(frozen=True)
class RequestStarted(Event):
    model: ModelInfo
    request: Request


@dataclass(frozen=True)
class TextArrived(Event):
    chunk: str


@dataclass(frozen=True)
class RequestFinished(Event):
    """The server finished a reply and will charge for it, whether or not we can use it."""

    model: ModelInfo
    request: Request
    reply: Reply


@dataclass(frozen=True)
class AgentSaid(Event):
    """A reply is whole. `text` is its prose, without the code that is about to be proposed."""

    text: str
    unshown: tuple[str, ...] = ()  # its numbers that no output or look showed
    goes_on: bool = False  # the reply also asks for something, so it may be no answer


@dataclass(frozen=True)
class TurnStarted(Event):
    goal_id: str
    turn: int


@dataclass(frozen=True)
class Looked(Event):
    channel: Channel
    look: Look
    told: str  # its result, or why there is none
    ok: bool
    result: QueryResult | None = None


@dataclass(frozen=True)
class CodeProposed(Event):
    code: str
    is_checks: bool = False


@dataclass(frozen=True)
class CodeEdited(Event):
    """The user changed the proposed code, and allowed this."""

    code: str


@dataclass(frozen=True)
class CodeStarted(Event):
    code: str
    is_kept: bool = False


@dataclass(frozen=True)
class CodeFinished(Event):
    code: str
    outcome: Outcome
    told: str  # what the model is told of it
    step: int = 0  # the plan's step that it starts with
    kept: Piece | None = None  # in a replay. A piece that is only a comment has empty `code`


@dataclass(frozen=True)
class EditsProposed(Event):
    edits: tuple[CellEdit, ...]
    failed_cell: str = ""  # its id, if they are to mend it


@dataclass(frozen=True)
class ChecksProposed(Event):
    before: tuple[str, ...]
    after: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class LineProposed(Event):
    addition: Addition


@dataclass(frozen=True)
class Tidied(Event):
    """This code has taken the place of a run's, and of the runs that it builds on."""

    run: int
    outcome: Outcome


@dataclass(frozen=True)
class PutBack(Event):
    """Protected variables that the last piece had changed were restored."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class UserCodeRan(Event):
    """A cell of the user's ran, or the part of it that stands before a run or after one."""

    cell: str
    ran: Ran
    ok: bool = True
    around_run: bool = False  # a run began in the middle of its first statement


@dataclass(frozen=True)
class CellEnded(Event):
    """A whole cell ended. This is what a model may be told of it."""

    source: str  # without our own magics
    ok: bool
    output: str = ""  # only while outputs are shared
    error: str = ""
    pictures: tuple[tuple[str, str], ...] = ()  # media type and base64, while figures are shared
    exchange: str = ""  # the question and the answer of a kept %%ask


@dataclass(frozen=True)
class Undone(Event):
    """A run was undone. An undo emits one for each run that it goes back over, newest first."""

    run: int
    restored: frozenset[str]
    in_place: frozenset[str]  # every name for an object whose contents were put back
    removed: frozenset[str]
    unknown: frozenset[str]  # not restored, if the run changed them in place
    still_changed: frozenset[str]
    told: str  # of the whole undo, with its first event only
    looks: frozenset[str] = frozenset()  # the statements since the run that changed nothing


@dataclass(frozen=True)
class AttemptUndone(Event):
    """All that this run had done was taken back, but perhaps for the variables `left`."""

    left: tuple[str, ...]


@dataclass(frozen=True)
class UndoDropped(Event):
    """The work that was next in line for undo can no longer be undone."""


@dataclass(frozen=True)
class VariablesChanged(Event):
    """The piece of the agent's code that has just finished changed these variables."""

    rebound: frozenset[str]  # bound, rebound or deleted
    in_place: frozenset[str]
    unsure: frozenset[str]  # named by the code, with contents that could not be compared


Reader = Callable[[Event], None]


class EventStream:
    """Hands each event to every reader, in the order in which they subscribed."""

    def __init__(self) -> None:
        self._readers: tuple[Reader, ...] = ()

    def subscribe(self, reader: Reader) -> None:
        self._readers += (reader,)

    def unsubscribe(self, reader: Reader) -> None:
        self._readers = tuple(other for other in self._readers if other != reader)

    @contextmanager
    def read_by(self, reader: Reader) -> Iterator[None]:
        self.subscribe(reader)
        try:
            yield
        finally:
            self.unsubscribe(reader)

    def emit(self, event: Event) -> None:
        for reader in self._readers:
            reader(event)

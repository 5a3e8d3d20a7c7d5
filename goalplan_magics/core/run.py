"""One run (a plan, a go or a goal): its parts, its limits, and what it has used of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..agent.briefs import Brief
from ..agent.budget import Budget
from ..agent.formats import ReplyFormat, format_for
from ..agent.outputs import OUTPUT_CHARS, ClippedOutputs
from ..agent.policy import Policy, policy_for
from ..agent.repeats import Repeats
from ..goals.evidence import Evidence
from ..plans.step_tracker import StepTracker
from .edits.cell_edits import CellEdits
from .errors import Cancelled, Denied, GoalPlanError
from .events import CodeEdited, CodeProposed, Event, Notice, Queued, TextArrived, Waiting
from .look import Look
from .messages import Message
from .model import Channel, Model, ModelInfo, Variety
from .redactor import Redactor
from .state import ScopeState
from .text import Mask, head_and_tail
from .workspace import (
    Approver,
    CancelSignal,
    CheckRunner,
    Looker,
    Memory,
    Sharing,
    Undoer,
    Workspace,
)


@dataclass(frozen=True)
class RunLimits:
    max_steps: int
    code_timeout: float
    token_budget: int
    brief: str  # the setting


@dataclass
class Run:
    """Also the `Listener` of its requests, so that every wait notices a Stop."""

    state: ScopeState
    evidence: Evidence
    model_for: Callable[[Channel], Model]
    limits: RunLimits
    cancel: CancelSignal
    redactor: Redactor
    sharing_now: Callable[[], Sharing]  # the user may change it while the run goes on
    workspace: Workspace | None = None
    approver: Approver | None = None
    allow_all: bool = False
    check_runner: CheckRunner | None = None
    has_run_code: bool = False  # the earlier runs that this one builds on have code in place
    budget: Budget = field(kw_only=True)
    undoer: Undoer | None = None
    looker: Looker | None = None
    memory: Memory | None = None
    stays_local: bool = False  # the agent and the judge both run on the embedded server
    hosts_allowed_looks: set[str] = field(default_factory=set)  # it lasts as long as the kernel
    denied_looks: set[Look] = field(default_factory=set)
    rules: str = ""  # for this kind of run, which the conversation has to hold once
    steps: StepTracker | None = None  # while a plan is carried out
    tool_notes: Callable[[], list[str]] = list  # on each MCP server's functions
    edits: CellEdits = field(default_factory=CellEdits)
    variety: Variety = ""
    repeats: Repeats = field(default_factory=Repeats)
    outputs: ClippedOutputs = field(default_factory=ClippedOutputs)  # as long as the conversation
    left_unrepaired: Callable[[], str] = str  # why the kept code that raised is not yet replaced

    def __post_init__(self) -> None:
        if self.workspace:
            self.workspace.note_idle()

    @property
    def sharing(self) -> Sharing:
        return self.sharing_now()

    @property
    def mask(self) -> Mask:
        return self.redactor.mask

    def redact(self, text: str) -> str:
        """For text that is cut or measured before it is sent. `send_request` redacts the rest."""
        return self.redactor.for_model(text)

    def emit(self, event: Event) -> None:
        self.state.events.emit(event)

    def stop_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled

    def text(self, chunk: str) -> None:
        self.emit(TextArrived(chunk))

    def notice(self, text: str) -> None:
        self.emit(Notice(text, warning=True))

    def waiting(self, status: str = "") -> None:
        self.stop_if_cancelled()
        self.emit(Waiting(status))

    def model_info(self, channel: Channel) -> ModelInfo:
        return self.model_for(channel).prepare(self)

    def format(self, channel: Channel) -> ReplyFormat:
        may_remember = channel == "agent" and self.policy(channel).may_look
        return format_for(self.model_info(channel), may_remember=may_remember)

    def policy(self, channel: Channel) -> Policy:
        return policy_for(self.model_info(channel), self.limits.brief)

    def brief(self, channel: Channel) -> Brief:
        return self.policy(channel).brief(channel, self.format(channel))

    def clipped(self, channel: Channel, text: str, limit: int) -> str:
        """Redact a result, and then cut it, as half of a key or a check may not be recognised."""
        clip = self.outputs.clip if self.policy(channel).may_look else head_and_tail
        return clip(self.redact(text), limit)

    def output_limit(self, channel: Channel) -> int:
        """How many characters of one output a model gets: less when its window is small."""
        window = self.model_info(channel).context_window
        return min(OUTPUT_CHARS, window // 5) if window else OUTPUT_CHARS

    def kernel(self) -> Workspace:
        if self.workspace is None:
            raise GoalPlanError("Code runs only in IPython, after %load_ext goalplan_magics.")
        return self.workspace

    def checker(self) -> CheckRunner:
        self.kernel()
        assert self.check_runner
        return self.check_runner

    def notebook_changes(self) -> Message:
        """What is new in the notebook since this was last called."""
        if self.workspace is None:
            return Message("user", "")
        return self.workspace.changes(self.sharing)

    def tell_notebook_changes(self) -> None:
        if (changes := self.notebook_changes()).content:
            self.emit(Queued("agent", changes))

    def require_permission(
        self, code: str, *, is_checks: bool = False, always: bool = False, once: bool = False
    ) -> tuple[str, bool]:
        """The one gate between what a model wrote and the kernel.

        Returns the code to run, and whether it is to run only once. With `always`, the user is
        asked even after Allow all.
        """
        self.stop_if_cancelled()
        self.emit(CodeProposed(code, is_checks))
        allowed = code
        if always or not self.allow_all:
            if self.approver is None:
                raise Denied
            answer, allowed, once = self.approver.ask(code, once=None if is_checks else once)
            if answer == "deny":
                raise Denied
            self.allow_all |= answer == "allow all"
        if allowed != code:
            self.emit(CodeEdited(allowed))
        self.stop_if_cancelled()
        return allowed, once

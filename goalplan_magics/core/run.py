"""One run: what it works with, its limits, and the gate between a model's code and the kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ..agent.actions import CheckProposal
from ..agent.budget import Budget
from ..agent.cell_edits import CellEdits
from ..agent.policy import Policy, policy_for
from ..agent.repeats import Repeats
from ..goals.evidence import Evidence
from ..plans.step_tracker import StepTracker
from .errors import Cancelled, Denied, GoalPlanError
from .events import (
    CodeEdited,
    CodeProposed,
    Event,
    LookedLocally,
    Notice,
    Queued,
    TextArrived,
    Waiting,
)
from .look import OUTPUT_CHARS, ClippedOutputs, Look
from .model import Channel, Image, Message, Model, ModelInfo, Variety
from .redactor import Redactor
from .sharing import Allowed, Labels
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

# When the user is asked about code: even after Allow all, as usual, or not, as they chose it.
Asks = Literal["always", "unless allowed", "never"]


@dataclass(frozen=True)
class RunLimits:
    max_steps: int  # requests in one turn
    code_timeout: float  # seconds
    budget: Budget


@dataclass(frozen=True)
class Models:
    """The agent's model and the judge's."""

    get: Callable[[Channel], Model]
    brief: str  # the setting, which may overrule the policy that a model's size would choose
    stays_local: bool  # both run on the embedded server
    own_judge: str  # the name of the judge's model, unless it is the agent's


@dataclass
class Consent:
    """What the user has allowed or refused, and the way to ask them."""

    sharing_now: Callable[[], Sharing]  # the user may change it while the run goes on
    allowed: Allowed  # the answers that outlast the run
    approver: Approver | None = None  # None where nobody is watching
    allow_all: bool = False  # by `--yes` or Allow all
    allowed_once: dict[Look, tuple[str, str]] = field(default_factory=dict)  # host and database
    denied_looks: dict[Look, str] = field(default_factory=dict)  # with what the model is told


@dataclass
class KernelServices:
    """What the kernel does for a run. Outside IPython there is none of it."""

    workspace: Workspace | None = None
    check_runner: CheckRunner | None = None
    undoer: Undoer | None = None
    # These two are also None where no tool may be used, as for kept code.
    looker: Looker | None = None
    memory: Memory | None = None
    tool_notes: Callable[[], list[str]] = list  # describes each MCP server's functions


@dataclass
class TurnState:
    """What the agent's turns work with, and carry from one request to the next."""

    repeats: Repeats
    outputs: ClippedOutputs  # these last as long as the conversation
    left_unrepaired: Callable[[], str] = str  # why the kept code that raised is not yet replaced
    rules: str = ""  # for this kind of run, which the conversation has to hold once
    steps: StepTracker | None = None  # while a plan is carried out
    edits: CellEdits = field(default_factory=CellEdits)
    variety: Variety = ""
    on_checks: Callable[[CheckProposal], str] | None = None  # returns what the model is told


@dataclass(kw_only=True)
class Run:
    """All that one magic or button works with.

    It is also the `Listener` of its requests, so that every wait notices a Stop.
    """

    state: ScopeState
    evidence: Evidence
    redactor: Redactor
    cancel: CancelSignal
    limits: RunLimits
    models: Models
    consent: Consent
    services: KernelServices
    turn: TurnState
    has_run_code: bool  # the earlier runs that this one builds on have code in place

    def __post_init__(self) -> None:
        if self.services.workspace:
            self.services.workspace.begin_run(self.without_labels)

    @property
    def sharing(self) -> Sharing:
        return self.consent.sharing_now()

    @property
    def mask(self) -> Mask:
        return self.redactor.mask

    def redact(self, text: str) -> str:
        """Redact text that is cut or measured before it is sent. `send_request` does the rest."""
        return self.redactor.for_model(text)

    def emit(self, event: Event) -> None:
        self.state.events.emit(event)

    def give_result(
        self, channel: Channel, call_id: str, text: str, images: tuple[Image, ...] = ()
    ) -> None:
        """Queue an action's result: as its call's, or as a note if it was written in the text."""
        role: Literal["tool", "user"] = "tool" if call_id else "user"
        self.emit(Queued(channel, Message(role, text, call_id=call_id, images=images)))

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
        return self.models.get(channel).prepare(self)

    def policy(self, channel: Channel) -> Policy:
        return policy_for(self.model_info(channel), self.models.brief)

    def clipped(self, channel: Channel, text: str, limit: int) -> str:
        """Redact a result, and then cut it, as half of a key or a check may not be recognised."""
        clip = self.turn.outputs.clip if self.policy(channel).may_look else head_and_tail
        return clip(self.redact(text), limit)

    def output_limit(self, channel: Channel) -> int:
        """Return how many characters of one output a model gets: fewer in a small window."""
        window = self.model_info(channel).context_window
        return min(OUTPUT_CHARS, window // 5) if window else OUTPUT_CHARS

    def kernel(self) -> Workspace:
        if self.services.workspace is None:
            raise GoalPlanError("Code runs only in IPython, after %load_ext goalplan_magics.")
        return self.services.workspace

    def checker(self) -> CheckRunner:
        self.kernel()
        assert self.services.check_runner
        return self.services.check_runner

    def notebook_changes(self) -> Message:
        """Describe for the agent what is new in the notebook since this was last called."""
        if (workspace := self.services.workspace) is None:
            return Message("user", "")
        if self._must_note_labels and workspace.withheld_from(self.sharing, Labels.WRITTEN):
            self.emit(LookedLocally(True, only_labels=True))
        can_look = self.services.looker is not None and self.policy("agent").may_look
        return workspace.changes(self.sharing, self.labels_for("agent"), can_look=can_look)

    def tell_notebook_changes(self) -> None:
        if (changes := self.notebook_changes()).content:
            self.emit(Queued("agent", changes))

    def labels_for(self, channel: Channel) -> Labels:
        """Return which labels this model may be told with no further question."""
        if self.consent.allow_all or self.models.stays_local or "columns" in self.sharing.words:
            return Labels.ALL
        # A kept cell has no model, and a judge of its own may be anywhere. Each can still look.
        if channel == "judge" and (self.models.own_judge or self.services.looker is None):
            return Labels.WRITTEN
        host = self.model_info("agent").host
        if self.consent.allowed.labels.get(host):
            return Labels.ALL
        return Labels.OF_TABLES if host in self.consent.allowed.hosts else Labels.LOOKED_AT

    def note_sent(self, text: str, under: Labels = Labels.WRITTEN) -> None:
        """Note the user's words, or what they have allowed, so that its labels may be told."""
        if self.services.workspace:
            self.services.workspace.note_sent(self.redact(text), under)

    def without_labels(self, text: str, source: str) -> str:
        """Take the withheld labels out of what the code `source` gave, for agent and judge."""
        labels = Labels.WRITTEN if self._must_note_labels else self.labels_for("judge")
        bare = self.kernel().without_labels(text, source, self.sharing, labels)
        if bare != text and self.models.stays_local:
            self.emit(LookedLocally(True, only_labels=True))
            return text
        return bare

    @property
    def _must_note_labels(self) -> bool:
        """Whether a hosted model that takes over would be sent labels that had no yes."""
        has_yes = self.consent.allow_all or "columns" in self.sharing.words
        return self.models.stays_local and not (has_yes or self.state.held_locally)

    def require_permission(
        self,
        code: str,
        *,
        is_checks: bool = False,
        asks: Asks = "unless allowed",
        once: bool = False,
    ) -> tuple[str, bool]:
        """Show code that a model wrote, and raise `Denied` unless the user allows it.

        This is the one gate to the kernel. Returns the code to run, which the user may have edited,
        and whether it is to run only once.
        """
        self.stop_if_cancelled()
        self.emit(CodeProposed(code, is_checks))
        consent, allowed = self.consent, code
        if asks == "always" or (asks == "unless allowed" and not consent.allow_all):
            if consent.approver is None:
                raise Denied
            answer, allowed, once = consent.approver.ask(code, once=None if is_checks else once)
            if answer == "deny":
                raise Denied
            consent.allow_all |= answer == "allow all"
        if allowed != code:
            self.emit(CodeEdited(allowed))
        self.stop_if_cancelled()
        return allowed, once

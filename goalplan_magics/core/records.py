"""What a scope remembers about a plan, a goal or a cell, beyond the public objects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..goals.goal import Goal, Verdict
from ..plans.plan import PendingPlan, StepState, split_wishes
from .errors import CauseKind
from .text import one_line
from .work import Piece

ItemState = Literal["met", "unmet", "stale"]  # stale: met, before code that may have changed that

PLANNING = "planning"  # the name of the work while the planner waits for an answer


@dataclass(frozen=True)
class CellRecord:
    """What a later kernel needs to bring a cell up to date, or to go on with its work."""

    key: str
    text: str = ""  # what it should read
    later_pieces: tuple[Piece, ...] = ()  # that have run since `text` was made
    texts_before: tuple[str, ...] = ()  # that it may read, the likeliest first. None with no cell
    is_behind: bool = False  # `text` has not reached it
    from_button: bool = False  # a button ran the work, which the next such cell takes
    work: tuple[str, ...] = ()  # the names of the unfinished plan and goal that stopped in it
    follows: str = ""  # the key of the cell before it in that work
    plan: float = 0.0  # when the plan that it keeps was made

    @property
    def is_open(self) -> bool:
        return bool(self.is_behind or self.work or self.plan)


@dataclass(frozen=True)
class LostMark:
    """A mark whose step could not be found for certain after the plan changed."""

    title: str
    mark: Literal["unticked", "done"]


@dataclass(frozen=True)
class PlanRecord:
    """A pending plan, with its ticks and its progress."""

    plan: PendingPlan
    revision: int = 1
    previous: str = ""  # the text of the revision that this one replaced
    skipped: tuple[int, ...] = ()
    progress: Mapping[int, StepState] = field(default_factory=dict)
    started: bool = False  # the model has accepted the order to carry it out
    goal_id: str = ""  # the goal made from its `Done when:` checks
    has_run: bool = False  # in part, as kept code or under an earlier text
    reworded: tuple[int, ...] = ()  # steps that were done, and have been changed since
    ticked_again: tuple[int, ...] = ()  # since the model was told that they are unticked
    unmade: tuple[int, ...] = ()  # steps whose failed or denied code was to change something
    paused_by: CauseKind = ""  # why its last run stopped short
    lost: tuple[LostMark, ...] = ()  # it cannot run until the user has confirmed the ticks

    def with_skipped(self, numbers: Iterable[int]) -> "PlanRecord":
        """Return the record with these steps unticked, noting any that are ticked again."""
        skipped = set(numbers)
        told = {*self.ticked_again, *(self.skipped if self.is_part_run else ())}
        return replace(
            self, skipped=tuple(sorted(skipped)), ticked_again=tuple(sorted(told - skipped))
        )

    @property
    def is_part_run(self) -> bool:
        return self.started or self.has_run

    @property
    def task(self) -> str:
        return self.plan.task

    @property
    def work(self) -> str:
        """The name of its work, which is the same for all its revisions."""
        return f"plan {one_line(split_wishes(self.task)[0], 80)}"

    @property
    def text(self) -> str:
        return self.plan.plan


@dataclass(frozen=True)
class Solution:
    """One attempt that met an `--agree` goal."""

    code: tuple[str, ...]  # its pieces
    values: str  # of the variables that the checks read, for the user
    answer: str = ""


@dataclass(frozen=True)
class GoalRecord:
    """A goal, with what its runs have found and been told."""

    goal: Goal
    briefed: bool = False  # the model has accepted the goal's whole text
    checks_allowed: bool = True  # false for checks that a model wrote, until the user allows them
    verdict: Verdict | None = None  # the last turn's, without hidden checks, until work follows
    states: Mapping[str, ItemState] = field(default_factory=dict)  # by criterion or check
    protected: tuple[str, ...] = ()  # variables that the agent may not change
    guidance: tuple[str, ...] = ()  # the user's answers and advice, as the judge is told them
    has_figure: bool = False  # its work drew one, perhaps before a restart
    # For each passing check its values, and for each criterion what the judge cited.
    evidence: Mapping[str, str] = field(default_factory=dict)
    agree: bool = False  # two solutions have to give the same values
    solutions: tuple[Solution, ...] = ()  # so far, until two agree or the user has chosen
    checks_only: bool = False  # no judge is asked
    retry_of: str = ""  # the ended goal that it is a copy of
    model_checks: tuple[str, ...] = ()  # those that a model wrote, which may change nothing

    @property
    def has_words(self) -> bool:
        """Whether the user has said anything, at first or since, that the checks cannot decide."""
        return self.goal.has_words or bool(self.guidance)

    def evidence_after(self, read: Sequence[str], found: Mapping[str, str]) -> dict[str, str]:
        """Return the evidence with what was `found` in place of all that was `read` anew."""
        kept = {item: text for item, text in self.evidence.items() if item not in read}
        return kept | {item: text for item, text in found.items() if text}

    def states_after(self, read: Sequence[str], unmet: Sequence[str]) -> dict[str, ItemState]:
        """Return the states with each item that was `read` marked as met or unmet."""
        return {**self.states, **{item: "unmet" if item in unmet else "met" for item in read}}

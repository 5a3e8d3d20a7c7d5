"""Goals, verdicts, and the table that moves a goal from one status to the next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from ..core.errors import CauseKind
from ..core.text import counted

Status = Literal["active", "paused", "satisfied", "abandoned", "impossible"]
STALL_TURNS = 3
INTENT_WHEN_NONE = "Meet every criterion and check."
JUDGED_WHEN_KEPT = "The rest was judged when it was kept, and not again now."
NOT_JUDGED_ON_THIS_DATA = "The rest was judged on other data. Refresh has it judged again."


def _in_stable_order(items: Iterable[str]) -> tuple[str, ...]:
    if isinstance(items, str):
        return (items,)
    # A set's order differs between processes, and would reach the continuation's bytes.
    return tuple(sorted(items) if isinstance(items, set | frozenset) else items)


@dataclass(frozen=True)
class Goal:
    """What to achieve. The judge decides `criteria`; the kernel decides `checks`."""

    intent: str
    criteria: Sequence[str] = ()
    status: Status = "active"
    checks: Sequence[str] = ()
    turn_budget: int = 10
    turns_used: int = 0
    id: str = ""
    parent: str | None = None
    cause: str = ""  # why it is paused or has ended
    idle_turns: int = 0  # turns in a row that ran no new code
    caveats: Sequence[str] = ()  # sentences: why passing checks may not mean what they seem to
    cause_kind: CauseKind = ""
    code: str = field(default="", compare=False, repr=False)  # what ran. The API fills it in

    def __post_init__(self) -> None:
        if self.status not in get_args(Status):
            raise ValueError(f"status must be one of {get_args(Status)}, not {self.status!r}")
        object.__setattr__(self, "criteria", _in_stable_order(self.criteria))
        object.__setattr__(self, "checks", _in_stable_order(self.checks))
        object.__setattr__(self, "caveats", _in_stable_order(self.caveats))

    @property
    def ended(self) -> bool:
        return self.status in ("satisfied", "abandoned", "impossible")

    @property
    def items(self) -> tuple[str, ...]:
        return (*self.criteria, *self.checks)

    @property
    def rests_on_words(self) -> bool:
        """Whether it has criteria, or no checks. If not, its intent only introduces its checks."""
        return bool(self.criteria) or not self.checks

    @property
    def has_words(self) -> bool:
        """Whether it says anything that its checks cannot decide."""
        return bool(self.criteria) or self.intent != INTENT_WHEN_NONE


@dataclass(frozen=True)
class Verdict:
    """How a turn went. `unmet` holds the outstanding criteria and checks; None means all."""

    ok: bool
    reason: str
    impossible: bool = False
    unmet: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.unmet is not None:
            object.__setattr__(self, "unmet", _in_stable_order(self.unmet))


def rests_on_earlier_verdict(goal: Goal) -> bool:
    """Whether its kept code has run again, and no judge has read its words since."""
    is_earlier = goal.cause_kind in ("judged when kept", "not judged on this data")
    return goal.status == "satisfied" and is_earlier


def was_judged(goal: Goal) -> bool:
    """Whether it is met by a verdict, now or when it was kept, and not by its checks alone."""
    return goal.status == "satisfied" and goal.cause_kind != "checks only"


def is_out_of_turns(goal: Goal) -> bool:
    return goal.status == "abandoned" and goal.turns_used >= goal.turn_budget


def satisfied(goal: Goal, cause: str, *, has_unread_words: bool) -> Goal:
    """End a goal as met. Where words went unjudged, only its checks are known to pass."""
    kind: CauseKind = "checks only" if has_unread_words else "verdict"
    return replace(goal, status="satisfied", cause=cause, cause_kind=kind)


def after_turn(
    goal: Goal,
    verdict: Verdict,
    *,
    ran_new_code: bool,
    has_unread_words: bool = False,
    open_children: Sequence[str] = (),
) -> Goal:
    """Return the goal as a turn's verdict leaves it. This is the table in docs/goals.md.

    Only an active goal moves, and only "not yet" uses a turn.
    """
    if goal.status != "active":
        return goal
    if verdict.impossible:
        return replace(goal, status="impossible", cause=verdict.reason, cause_kind="verdict")
    if verdict.ok and open_children:
        cause = f"Its own work is done, but sub-goal {open_children[0]} is still open."
        return paused(goal, cause, "sub-goal")
    if verdict.ok:
        return satisfied(goal, verdict.reason, has_unread_words=has_unread_words)
    idle_turns = 0 if ran_new_code else goal.idle_turns + 1
    goal = replace(goal, turns_used=goal.turns_used + 1, idle_turns=idle_turns)
    if goal.turns_used >= goal.turn_budget:
        cause = f"Not met after {counted(goal.turns_used, 'turn')}, its budget."
        return abandoned(goal, cause, "out of turns")
    if idle_turns >= STALL_TURNS:
        return paused(goal, f"It stalled: {STALL_TURNS} turns in a row ran no new code.", "stalled")
    return goal


def paused(goal: Goal, cause: str, kind: CauseKind) -> Goal:
    return goal if goal.ended else replace(goal, status="paused", cause=cause, cause_kind=kind)


def abandoned(goal: Goal, cause: str, kind: CauseKind = "abandoned") -> Goal:
    return goal if goal.ended else replace(goal, status="abandoned", cause=cause, cause_kind=kind)


def resumed(goal: Goal, turns: int = 0) -> Goal:
    """Make a goal active again, with at least `turns` turns left."""
    if goal.ended:
        return goal
    budget = max(goal.turn_budget, goal.turns_used + turns)
    return replace(goal, status="active", cause="", cause_kind="", idle_turns=0, turn_budget=budget)

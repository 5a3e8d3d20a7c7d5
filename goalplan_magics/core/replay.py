"""Running a kept part in place of the model. Nothing in this file makes a request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Protocol

from ..agent.pieces import describe_outcome, put_back
from ..analysis.effects import effects_of
from ..goals.goal import JUDGED_WHEN_KEPT, NOT_JUDGED_ON_THIS_DATA, Goal, paused, satisfied
from ..goals.loop import run_checks
from ..plans.execution import mark_has_run
from .answers import Recheck
from .errors import CauseKind
from .events import CodeFinished, CodeStarted, PlanChanged
from .history import RunRecord
from .look import OUTPUT_CHARS
from .records import GoalRecord
from .run import Run
from .text import Mask, head_and_tail, paragraphs
from .work import KeptPart, KeptQuery
from .workspace import Outcome

_UNFINISHED = "The kept code ran, but this work had not been finished when it was kept."
_FLAGGED = "The kept code has a warning, so this run may not have given the values of the first."
_CODE_CHARS = 12_000


@dataclass(frozen=True)
class Shortfall:
    """Why kept work does not stand: its code raised, a check fails, or it never was finished."""

    words: str
    error: BaseException | None = None


class Evidence(Protocol):
    """What the answer rests on, in the kept cell that is running."""

    def rerun(self, query: KeptQuery) -> None: ...

    def recheck(self) -> Recheck: ...


def replay(
    run: Run,
    part: KeptPart,
    evidence: Evidence,
    open_goal: Callable[[], Goal] | None,
    *,
    to_be_judged: bool,
) -> Shortfall | None:
    """Run kept code, and then the checks of its goal. With `to_be_judged`, that is left open."""
    state = run.state
    if part.plan_ids and any(piece.code for piece in part.pieces):
        mark_has_run(state)
    if part.ending in ("continued", "undone"):
        with run.checker().watching(GoalRecord(Goal(""), protected=part.protected)):
            return _run_code(run, part, evidence, record=False)
    plan = state.plan if part.plan_ids else None
    if open_goal is None:
        shortfall = _run_code(run, part, evidence, record=False) or _unless_finished(part)
        if not shortfall:
            evidence.recheck()
        if plan and not shortfall:
            run.emit(PlanChanged(None, "finished"))
        return shortfall

    goal_id = open_goal().id
    if plan:
        run.emit(PlanChanged(replace(plan, goal_id=goal_id), "updated"))
    cause = "Stopped."
    kind: CauseKind = "stopped"
    try:
        with run.checker().watching(state.goals[goal_id]):
            shortfall = _run_code(run, part, evidence, record=to_be_judged)
            if not shortfall and not to_be_judged:
                shortfall = _prove(run, part, evidence, goal_id)
        cause = shortfall.words if shortfall else "Its words were edited, so it is judged again."
        kind = "error" if shortfall else ""
        return shortfall
    finally:
        if not (record := state.goals[goal_id]).goal.ended:
            state.save_goal(replace(record, goal=paused(record.goal, cause, kind)))


def _run_code(run: Run, part: KeptPart, evidence: Evidence, *, record: bool) -> Shortfall | None:
    def clip(text: str, limit: int) -> str:
        return head_and_tail(run.redact(text), limit)

    for piece in part.pieces:
        if piece.query:
            evidence.rerun(piece.query)
            continue
        outcome, error = Outcome("ok"), None
        if piece.code:
            run.emit(CodeStarted(piece.code, is_kept=True))
            outcome, error = run.kernel().run_kept(piece.code, run.sharing if record else None)
        shown = replace(outcome, text=outcome.text or outcome.shown)  # for the judge of a Repair
        told = describe_outcome(shown, OUTPUT_CHARS, clip)
        run.emit(CodeFinished(piece.code, outcome, told, kept=piece))
        put_back(run)
        run.stop_if_cancelled()
        if error is not None:
            return Shortfall(f"The kept code raised {type(error).__name__}.", error)
    return None


def _prove(run: Run, part: KeptPart, evidence: Evidence, goal_id: str) -> Shortfall | None:
    """Run the goal's checks after its kept code, and save how the goal then stands."""
    record = run.state.goals[goal_id]
    goal = record.goal
    reading = run_checks(run, goal.checks)
    # What --protect put back is put back here too.
    warnings = {piece.warning.kind for piece in part.pieces if piece.warning} - {"protected"}
    flags = [_FLAGGED] if warnings else []
    verdict, goal = reading.verdict, replace(goal, caveats=[*run.checker().caveats(), *flags])
    if verdict.ok:
        shortfall = _unless_finished(part)  # no verdict was given on it, whatever the checks say
    else:
        shortfall = Shortfall(verdict.reason, AssertionError(verdict.reason))
    if not shortfall:
        said = ["The kept code ran."] if part.pieces else []
        if goal.checks:
            said.append(verdict.reason)
        has_changed = evidence.recheck().verdict == "changed"
        # Format 2 does not say whether a sentence over checks was judged.
        if (part.is_judged or goal.rests_on_words) and not record.checks_only:
            kind: CauseKind = "not judged on this data" if has_changed else "judged when kept"
            said.append(NOT_JUDGED_ON_THIS_DATA if has_changed else JUDGED_WHEN_KEPT)
            goal = replace(goal, status="satisfied", cause=" ".join(said), cause_kind=kind)
        else:
            goal = satisfied(goal, " ".join(said), has_unread_words=record.has_words)
    told = None if verdict.ok else reading.told
    states = record.states_after(goal.checks, verdict.unmet or ())
    values = record.evidence_after(goal.checks, reading.values)
    run.state.save_goal(replace(record, goal=goal, states=states, verdict=told, evidence=values))
    return shortfall


def _unless_finished(part: KeptPart) -> Shortfall | None:
    return None if part.ending == "finished" else Shortfall(_UNFINISHED)


def code_not_run(replayed: RunRecord) -> str:
    """Return the kept statement that raised, and all the kept code after it."""
    if not (replayed.replays and replayed.failures):
        return ""
    failure = replayed.failures[-1].ran
    whole = sum(bool(piece.code) for piece in replayed.pieces) - bool(failure.code)
    later = [piece.code for piece in replayed.replays.pieces if piece.code][whole + 1 :]
    return "\n".join([failure.left, *later])


def left_unrepaired(work: RunRecord) -> str:
    """Say why new code cannot yet take the place of kept code that raised. Empty if it can.

    It is for work with no checks to decide that.
    """
    runs = list(takewhile(lambda run: not run.replays, work.with_earlier()))
    replayed = runs[-1].builds_on if runs else None
    if not (replayed and (old := code_not_run(replayed))):
        return ""
    new = [statement for run in runs for statement in run.statements]
    owed = effects_of(old, {}).changes
    if owed and not any(statement.changes & owed for statement in new):
        return f"Nothing is repaired: no new code set {min(owed)}. The cell keeps its code."
    return "" if new else "Nothing is repaired: no new code ran. The cell keeps its code."


def repair_note(replayed: RunRecord, mask: Mask, hint: Callable[[str, str], str]) -> str:
    """Word all that a model needs for a Repair, as its conversation may lack the earlier work."""

    def quoted(heading: str, text: str, language: str = "python") -> str:
        if not text:
            return ""
        return f"{heading}\n```{language}\n{head_and_tail(mask(text), _CODE_CHARS)}\n```"

    pieces = [piece for run in [*replayed.with_earlier()][::-1] for piece in run.pieces]
    once = "\n".join(piece.once for piece in pieces if piece.once)
    error = replayed.failures[-1].error if replayed.failures else ""
    goal = replayed.goal
    return paragraphs(
        f"The notebook keeps earlier work on this task, and has run it again: {replayed.task}",
        quoted("The approved plan:", replayed.plan.text if replayed.plan else "", ""),
        quoted("This code ran, and its effects are in place. Do not run it again:", replayed.code),
        quoted("This ran once, earlier, and must not be repeated:", once),
        quoted("This did not run, as its first statement raised:", code_not_run(replayed)),
        quoted("The error:", error, ""),
        mask(hint(code_not_run(replayed), error)),
        goal.verdict.reason if goal and goal.verdict else "",
        "Mend what failed, and do what is left.",
    )

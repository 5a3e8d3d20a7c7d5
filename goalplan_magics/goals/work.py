"""The ways to run a goal: from its text, from a plan with checks, or to judge kept work again.

Each sets up the loop, chooses what wraps it, and pauses the goal if the run breaks off.
"""

from dataclasses import replace
from typing import Literal

from ..agent import prompts
from ..agent.actions import answer_question
from ..agent.asking import require_looks_allowed
from ..agent.looking import attach_mentions
from ..agent.pieces import describe_outcome
from ..agent.turn import TurnEnd
from ..analysis.effects import effects_of
from ..core.errors import Cancelled, GoalPlanError, StoppedShort
from ..core.events import PlanChanged
from ..core.history import RunRecord
from ..core.run import Run
from ..core.text import head_and_tail, paragraphs
from ..core.work import Piece
from ..core.workspace import Outcome
from ..plans.execution import (
    carrying_out,
    plan_request,
    ticks_note,
    work_through_steps,
)
from ..plans.plan import find_checks, find_steps
from ..plans.planning import pending_record
from . import agreement
from .attempts import Attempts, first_request
from .body import GoalBody
from .checks import is_hidden
from .evidence import RanPiece
from .goal import Goal, paused, resumed
from .loop import GoalLoop
from .steering import add_guidance, create_goal, retry_goal

# What comes first: the agent's turn, checks that may pass already, or a verdict on kept work.
Start = Literal["work", "checks", "judge"]


def work_on_goal(
    run: Run,
    goal_id: str,
    *,
    turns: int = 0,
    attempts: int = 0,
    choice: int = 0,
    words: str = "",
    start: Start = "checks",
    note: str = "",
) -> Goal:
    """Work until the goal pauses or ends, and return it. An interrupt pauses it, and is raised.

    The model is told `note` only if there is work to do. With 0 `attempts`, the model's policy
    decides on fresh starts. `choice` is the number of the solution that the user has chosen.
    """
    loop = GoalLoop(run, goal_id)
    record, plan = loop.record, loop.plan
    if choice:
        agreement.require_solution(record.solutions, choice)
    # From its own record, as the conversation may have gone on to other things.
    question = record.goal.cause.partition("\n")[0] if record.goal.cause_kind == "question" else ""
    add_guidance(run.state, goal_id, run.mask(words), question)
    loop.save(goal=resumed(loop.goal, turns))
    own = (item for item in loop.goal.items if not (is_hidden(item) or item in record.model_checks))
    run.note_sent("\n".join([loop.goal.intent, *own, words]))
    try:
        with run.checker().watching(loop.record):
            if choice:
                agreement.use_solution(loop, choice)
            # A plan's checks may pass by luck, and words ask for work. Both get their turn first.
            elif plan or words or record.agree or not _is_met_already(loop, start):
                run.state.tell(note)
                _take_turns(loop, words, attempts)
    except GoalPlanError as error:
        loop.save(goal=paused(loop.goal, str(error), error.kind))
        if isinstance(error, Cancelled):
            raise
    except BaseException as error:
        loop.save(goal=paused(loop.goal, f"It was cut short by {type(error).__name__}.", "error"))
        raise
    return loop.goal


def _is_met_already(loop: GoalLoop, start: Start) -> bool:
    """End the goal before any turn, if its checks pass already or its kept work meets it."""
    if start == "work" or not loop.record.checks_allowed:
        return False
    if start == "checks" and loop.goal.rests_on_words and not loop.record.checks_only:
        return False
    checked = loop.check()
    if start == "checks" and not checked.verdict.ok:
        return False
    turn = loop.judge(TurnEnd(), checked)
    if turn.decision.verdict.ok:
        loop.settle(turn)
    else:
        loop.run.state.tell(prompts.not_met_as_it_stands(turn.decision.told.reason))
    return turn.decision.verdict.ok


def _take_turns(loop: GoalLoop, words: str, attempts: int) -> None:
    with carrying_out(loop.run, loop.plan):
        opening = _opening(loop, words)
        if loop.plan:  # what the user has approved never starts afresh
            loop.settle(Attempts(loop, 1).solve(opening))
        elif loop.record.agree:
            agreement.solve_until_two_agree(loop, opening, attempts)
        else:
            loop.settle(Attempts(loop, attempts).solve(opening))


def _opening(loop: GoalLoop, words: str) -> str | None:
    """Write the message that opens the run, with the user's words last. None for a continuation."""
    run, record, plan, state = loop.run, loop.record, loop.plan, loop.run.state
    unsent = () if plan or record.briefed else (record.goal.intent, *record.goal.criteria)
    attach_mentions(run, "\n".join([*unsent, words]))
    was_answered = state.work_in_question == loop.goal_id and answer_question(state, words)
    said = record.guidance[-1] if words and not was_answered else ""  # with its question, if any
    if not record.briefed:
        request = plan_request(run, plan) if plan else first_request(loop)
        return paragraphs(request, said)
    if plan:
        state.tell(ticks_note(plan))
    if was_answered:
        return ""
    if not words:
        return None
    reason = record.verdict.reason if record.verdict else ""
    return paragraphs(prompts.go_on_with_goal(record.goal, reason), said)


def carry_out_plan(run: Run, *, turns: int, words: str = "") -> Goal | None:
    """Carry out the pending plan: as a goal, which is returned, if it has checks.

    If this raises, the plan stays pending.
    """
    state = run.state
    record = pending_record(state)
    run.note_sent(f"{record.task}\n{words}")
    if record.skipped and len(record.skipped) == len(find_steps(record.text)):
        raise GoalPlanError(
            "Every step is unticked. Tick one, or drop the plan with %plan --clear."
        )

    if not record.goal_id and (checks := find_checks(record.text)):
        body = GoalBody(record.task, (), checks)
        goal = create_goal(state, body, turns, checks_allowed=False, model_checks=checks)
        record = replace(record, goal_id=goal.id)
        run.emit(PlanChanged(record, "updated"))
    if goal_id := record.goal_id:
        if state.goals[goal_id].goal.ended:
            goal_id = retry_goal(state, goal_id, None).id
        return work_on_goal(run, goal_id, words=words)
    work_through_steps(run, record, words)
    return None


def judge_again(run: Run, replayed: RunRecord) -> Goal:
    """Judge a kept goal on the results of its rerun. Raises unless it is met; no work follows.

    A copy is judged, as a goal that has ended never changes.
    """
    assert replayed.goal
    loop = GoalLoop(run, retry_goal(run.state, replayed.goal.goal.id, None).id)
    evidence = run.evidence.of(loop.goal_id)
    evidence.pieces = []  # those that it took over have no output
    for piece in replayed.pieces:
        if piece.code:
            evidence.add(_as_evidence(run, piece))
    try:
        with run.checker().watching(loop.record):
            turn = loop.judge(TurnEnd(), loop.check())
        require_looks_allowed(run)
        if not turn.decision.verdict.ok:
            raise StoppedShort(
                f"On this data the goal is not met: {turn.decision.verdict.reason}\n"
                "The cell is as it was. Add --fresh to have the model do its work anew.",
                "verdict",
            )
        loop.settle(turn)
    except GoalPlanError as error:
        loop.save(goal=paused(loop.goal, str(error), error.kind))
        raise
    return loop.goal


def _as_evidence(run: Run, piece: Piece) -> RanPiece:
    """Describe kept code for the judge. A rerun captures no figure, so one counts as unseen."""
    told = describe_outcome(
        Outcome("ok", piece.shown),
        run.output_limit("judge"),
        lambda text, limit: head_and_tail(run.redact(text), limit),
    )
    figures = (None,) if piece.has_figure else ()
    return RanPiece(piece.code, told, True, figures, piece.code, effects_of(piece.code, {}).changes)

"""One run on a goal: what comes before the first turn, what wraps the loop, and pausing."""

from typing import Literal

from ..agent import prompts
from ..agent.mentions import attach_mentions
from ..agent.stopping import answer_question
from ..agent.turn import TurnEnd
from ..core.errors import Cancelled, GoalPlanError
from ..core.run import Run
from ..core.text import paragraphs
from ..plans.plan_turn import carrying_out, plan_request
from ..plans.progress import ticks_note
from . import agreement
from .attempts import Attempts, first_request
from .checks import is_hidden
from .goal import Goal, paused, resumed
from .loop import GoalLoop
from .steering import add_guidance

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
                _work(loop, words, attempts)
    except GoalPlanError as error:
        loop.save(goal=paused(loop.goal, str(error), error.kind))
        if isinstance(error, Cancelled):
            raise
    except BaseException as error:
        loop.save(goal=paused(loop.goal, f"It was cut short by {type(error).__name__}.", "error"))
        raise
    return loop.goal


def _is_met_already(loop: GoalLoop, start: Start) -> bool:
    """Decide the goal before any work, where its checks pass or kept work has just run."""
    if start == "work" or not loop.record.checks_allowed:
        return False
    if start == "checks" and loop.goal.rests_on_words and not loop.record.checks_only:
        return False
    checked = loop.check()
    if start == "checks" and not checked.verdict.ok:
        return False
    turn = loop.decide(TurnEnd(), 0, checked)
    if turn.decision.verdict.ok:
        loop.settle(turn)
    else:
        loop.run.state.tell(prompts.not_met_as_it_stands(turn.decision.told.reason))
    return turn.decision.verdict.ok


def _work(loop: GoalLoop, words: str, attempts: int) -> None:
    with carrying_out(loop.run, loop.plan):
        opening = _opening(loop, words)
        if loop.plan:  # what the user has approved never starts afresh
            loop.settle(Attempts(loop, 1).solve(opening))
        elif loop.record.agree:
            agreement.solve_until_two_agree(loop, opening, attempts)
        else:
            loop.settle(Attempts(loop, attempts).solve(opening))


def _opening(loop: GoalLoop, words: str) -> str | None:
    """The message that opens the run, with the user's words last. None for a continuation."""
    run, record, plan, state = loop.run, loop.record, loop.plan, loop.run.state
    unsent = () if plan or record.briefed else (record.goal.intent, *record.goal.criteria)
    attach_mentions(run, "\n".join([*unsent, words]))
    was_answered = state.work_in_question == loop.goal_id and answer_question(state, words)
    said = record.guidance[-1] if words and not was_answered else ""  # with its question, if any
    if not record.briefed:
        request = plan_request(run, plan, was_answered=False) if plan else first_request(loop)
        return paragraphs(request, said)
    state.tell(ticks_note(plan) if plan else "")
    if was_answered:
        return ""
    if not words:
        return None
    reason = record.verdict.reason if record.verdict else ""
    return paragraphs(prompts.go_on_with_goal(record.goal, reason), said)

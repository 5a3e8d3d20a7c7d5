"""`--agree`: solving a goal again until two solutions give the same values.

Unless two agree, or no second one can be had, the variables go back to how they were. So every
attempt and every chosen solution starts from the state before the goal.
"""

from dataclasses import replace

from ..agent import prompts
from ..agent.actions import Proposal
from ..agent.pieces import propose
from ..agent.turn import TurnEnd
from ..analysis.source import name_flow
from ..core.errors import GoalPlanError, StoppedShort
from ..core.events import AgentSaid
from ..core.records import Solution
from ..core.run import Run
from ..core.text import head_and_tail, one_line
from ..core.workspace import Outcome
from .attempts import Attempts, take_back
from .goal import Goal
from .loop import GoalLoop, Turn

_ATTEMPTS = 4  # unless --attempts says otherwise
_VALUE_CHARS = 1200
_IN_PLACE = "Code that ran for this goal earlier is still in place."
_CHOOSE = "Choose one with: %goal resume --choose N"


def solve_until_two_agree(loop: GoalLoop, opening: str | None, asked_for: int) -> None:
    """Solve the goal afresh until two solutions agree. Raises for the user to choose if none do."""
    attempts = Attempts(loop, asked_for, otherwise=_ATTEMPTS)
    try:
        turn = attempts.solve(opening)
        while turn.goal.status == "satisfied":
            if ended := _add_solution(loop, turn, attempts.obstacle):
                loop.save(goal=ended, solutions=(), verdict=None)
                return
            is_first = len(loop.record.solutions) == 1
            why = "It met the goal." if is_first else "Its values differ from the earlier ones."
            if not attempts.start_afresh(f"{why} A second solution has to agree."):
                break
            turn = attempts.solve(attempts.reopening())
    except GoalPlanError as error:
        # What the user says next may be about the last reply, which then has to stay.
        _undo(loop, attempts, keeps_conversation=error.kind in ("question", "denied"))
        raise
    is_undone = _undo(loop, attempts, keeps_conversation=not loop.record.solutions)
    if is_undone and loop.record.solutions:
        cause = f"No two solutions agree, so your variables are as they were. {_CHOOSE}"
        raise StoppedShort(cause, "no agreement")
    if turn.goal.status == "satisfied":
        turn = replace(turn, goal=_unconfirmed(turn.goal, "This one could not be undone."))
        loop.save(solutions=())
    loop.settle(turn)


def _add_solution(loop: GoalLoop, turn: Turn, obstacle: str) -> Goal | None:
    """Record the attempt that has just met the goal as one of its solutions.

    Returns the ended goal instead if it agrees with an earlier one, or no other can be had.
    """
    run, goal = loop.run, turn.goal
    work = run.evidence.of(goal.id)
    changed = {name for piece in work.all_pieces for name in piece.changes}
    results = run.checker().results(sorted(name_flow(goal.checks).needed & changed))
    compared = {name: result for name, result in results.items() if result.is_comparable}
    if run.has_run_code:
        return _unconfirmed(goal, _IN_PLACE)
    if not compared:
        return _unconfirmed(goal, "It set no value that can be compared.")
    number = len(loop.record.solutions) + 1
    for earlier, other in work.results.items():
        if other.keys() != compared.keys():
            continue
        alike = {name: other[name].is_like(result) for name, result in compared.items()}
        agreed = [name for name in alike if alike[name]]
        if agreed and False not in alike.values():
            cause = f"Solutions {earlier} and {number} agree on {', '.join(agreed)}."
            if left_out := [name for name in results if name not in agreed]:
                cause += f" Not compared: {', '.join(left_out)}."
            return replace(goal, cause=cause)
    if obstacle:
        others = (
            f"Solution {n} gave {one_line(each.values, 200)}."
            for n, each in enumerate(loop.record.solutions, 1)
        )
        return _unconfirmed(goal, " ".join([*others, obstacle]))
    shown = run.mask("\n".join(f"{name} = {result}" for name, result in compared.items()))
    code = tuple(piece.finished for piece in work.all_pieces if piece.finished)
    solution = Solution(code, head_and_tail(shown, _VALUE_CHARS), turn.end.said)
    work.results[number] = compared
    loop.save(solutions=(*loop.record.solutions, solution))
    return None


def _unconfirmed(goal: Goal, why: str) -> Goal:
    return replace(goal, caveats=(*goal.caveats, f"No second solution agrees. {why}"))


def _undo(loop: GoalLoop, attempts: Attempts, *, keeps_conversation: bool) -> bool:
    """Take back the attempt in hand. Returns whether nothing of it is left."""
    if not loop.run.evidence.of(loop.goal_id).all_pieces:
        return True
    if not attempts.take_back():
        return False
    if keeps_conversation:
        loop.run.state.tell(prompts.ALL_UNDONE)
    else:
        attempts.forget_attempt()
    return True


def require_solution(solutions: tuple[Solution, ...], number: int) -> None:
    if not 1 <= number <= len(solutions):
        held = f"solutions 1 to {len(solutions)}" if solutions else "no solutions to choose from"
        raise GoalPlanError(f"There is no solution {number}: this goal has {held}.")


def use_solution(loop: GoalLoop, number: int) -> None:
    """Run the solution that the user chose, and check and judge it. If it fails, it is undone."""
    run, solution = loop.run, loop.record.solutions[number - 1]
    if run.has_run_code:
        raise StoppedShort(f"{_IN_PLACE} Run %goalplan undo first.", "no agreement")
    run.state.tell(prompts.chosen("\n".join(solution.code)))
    try:
        if not _run_again(run, solution):
            raise StoppedShort(f"Solution {number} raised, so it is undone.", "no agreement")
        run.emit(AgentSaid(solution.answer))
        turn = loop.judge(TurnEnd(solution.answer, ran_code=True), loop.check())
        if not turn.decision.verdict.ok:
            reason = turn.decision.verdict.reason
            cause = f"Solution {number} does not meet the goal, so it is undone. {reason}"
            raise StoppedShort(cause, "no agreement")
    except GoalPlanError:
        take_back(loop)
        run.state.tell(prompts.ALL_UNDONE)
        raise
    loop.save(solutions=())
    cause = f"You chose solution {number}. {turn.goal.cause}"
    loop.settle(replace(turn, goal=replace(turn.goal, cause=cause)))


def _run_again(run: Run, solution: Solution) -> bool:
    """Run a chosen solution, and return whether it all worked. Only a repeat needs an Allow."""
    for piece in map(Proposal, solution.code):
        outcome = propose(run, piece, "unless allowed" if piece.is_once else "never")
        if not (isinstance(outcome, Outcome) and outcome.status == "ok"):
            return False
    return True

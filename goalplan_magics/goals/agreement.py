"""`--agree`: solving a goal again until two solutions give the same values."""

from ..agent.pieces import TurnEnd, propose
from ..agent.proposals import Proposal
from ..analysis.likeness import Result
from ..analysis.name_flow import name_flow
from ..core.errors import GoalPlanError
from ..core.records import Solution
from ..core.run import Run
from ..core.text import head_and_tail
from .goal import Goal

ATTEMPTS = 4  # unless --attempts says otherwise
_VALUE_CHARS = 1200


def require_checks(checks: object) -> None:
    if not checks:
        raise GoalPlanError(
            "--agree compares the variables that the checks read, and this goal has no check.\n"
            "Name the result in one, as in: assert isinstance(total, float)"
        )


class Agreement:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.solutions: list[Solution] = []
        self._results: list[dict[str, Result]] = []

    def add(self, goal: Goal, said: str) -> tuple[list[str], list[str]]:
        """Takes the attempt that has just met the goal. Names what it can compare, and what not."""
        run = self._run
        pieces = run.evidence.of(goal.id).all_pieces
        changed = {name for piece in pieces for name in piece.changes}
        values = run.kernel().values(sorted(name_flow(goal.checks).needed & changed))
        results = {name: Result(value) for name, value in values.items()}
        compared = {name: found for name, found in results.items() if found.is_comparable}
        shown = "\n".join(f"{name} = {found}" for name, found in compared.items())
        code = tuple(piece.finished for piece in pieces if piece.finished)
        self.solutions.append(Solution(code, head_and_tail(run.mask(shown), _VALUE_CHARS), said))
        self._results.append(compared)
        return list(compared), [name for name in results if name not in compared]

    def match_of_last(self) -> int:
        """The number of an earlier solution with the same values, or 0."""
        *earlier, last = self._results
        for number, other in enumerate(earlier, 1):
            if other.keys() == last.keys() and all(last[n].is_like(other[n]) for n in last):
                return number
        return 0


def solution_number(solutions: tuple[Solution, ...], number: int) -> Solution:
    if not 1 <= number <= len(solutions):
        held = f"solutions 1 to {len(solutions)}" if solutions else "no solutions to choose from"
        raise GoalPlanError(f"There is no solution {number}: this goal has {held}.")
    return solutions[number - 1]


def run_again(run: Run, solution: Solution) -> bool:
    """The user has seen this code and chosen it, so nobody is asked. True if it all worked."""
    code = "\n".join(solution.code)
    run.state.tell(f"The user chose this solution in place of yours:\n```python\n{code}\n```")
    allow_all, run.allow_all = run.allow_all, True
    try:
        return all(propose(run, Proposal(piece), TurnEnd()) for piece in solution.code)
    finally:
        run.allow_all = allow_all

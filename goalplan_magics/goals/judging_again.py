"""Judging a kept goal on the results of a rerun. No work follows, whatever the verdict."""

from ..agent.pieces import describe_outcome
from ..agent.refreshing import require_looks_allowed
from ..agent.turn import TurnEnd
from ..analysis.effects import effects_of
from ..core.errors import GoalPlanError, StoppedShort
from ..core.history import RunRecord
from ..core.run import Run
from ..core.text import head_and_tail
from ..core.work import Piece
from ..core.workspace import Outcome
from .evidence import RanPiece
from .goal import Goal, paused
from .loop import GoalLoop
from .steering import retry_goal


def judge_again(run: Run, replayed: RunRecord) -> Goal:
    """Judge a copy of the goal, as an ended one never changes. Raises unless it is met."""
    assert replayed.goal
    loop = GoalLoop(run, retry_goal(run.state, replayed.goal.goal.id, None).id)
    evidence = run.evidence.of(loop.goal_id)
    evidence.pieces = []  # those that it took over have no output
    for piece in replayed.pieces:
        if piece.code:
            evidence.add(_as_evidence(run, piece))
    try:
        with run.checker().watching(loop.record):
            turn = loop.decide(TurnEnd(), 0)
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
    """A rerun captures no figure, so the judge is treated as one that cannot see it."""
    told = describe_outcome(
        Outcome("ok", piece.shown),
        run.output_limit("judge"),
        lambda text, limit: head_and_tail(run.redact(text), limit),
    )
    figures = (None,) if piece.has_figure else ()
    return RanPiece(piece.code, told, True, figures, piece.code, effects_of(piece.code, {}).changes)

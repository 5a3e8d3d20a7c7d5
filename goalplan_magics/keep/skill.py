"""A satisfied goal's words, code and checks, as the text of a skill."""

import builtins
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ..analysis.source import name_flow
from ..core.history import RunHistory, RunRecord
from ..core.text import MASK, Mask, paragraphs
from ..core.work import KeptWarning, Piece
from ..goals.checks import is_hidden
from ..goals.goal import INTENT_WHEN_NONE, Goal
from ..goals.steering import body_of
from ..kernel.memory import front_matter
from ..plans.plan import split_wishes
from .cell import TargetCell
from .parts import pieces_of, with_true_warnings
from .plain_cells import fenced

_OPENING = (
    "A goal from a Jupyter notebook, with the code that was run for it. "
    "Adapt the code to the data at hand, and then run the checks."
)
_ONCE = (
    "**Run once.** This changed something outside Python, and must not be repeated unless the "
    "user asks for that:"
)
_LEFT_OUT = "Code that is not shown here ran at this point, so values may differ."


def skill_text(name: str, goal: Goal, pieces: Sequence[Piece], redact: Mask) -> str:
    """Write a skill from what the user typed and what ran, and from no output or value."""
    checks = [redact(check) for check in goal.checks if not is_hidden(check)]
    intent, criteria = redact(body_of(goal).intent), list(map(redact, goal.criteria))
    words = "\n".join([intent, *(f"- {criterion}" for criterion in criteria)]).strip()
    task = intent or "; ".join(criteria or checks) or name
    code = [piece.code or piece.once for piece in pieces]
    needed = sorted(name_flow([*code, *checks]).needed - {*vars(builtins), "display"})

    parts = [front_matter(name, f"Code and checks to use for a task like: {task}")]
    parts += [f"# {name}", _OPENING]
    if words:
        parts += ["## Goal", fenced(words, "text")]
    parts.append("## Code")
    if needed:
        parts.append(redact(f"It expects these names to be set: {', '.join(needed)}."))
    parts += _code(pieces, redact) if any(code) else ["No code had to run: it was met already."]
    if checks:
        parts += ["## Checks", fenced("\n".join(checks))]
    parts += ["## How far it was proved", *_proof(goal, redact)]
    if any(MASK in part for part in parts):
        parts.append(f"{MASK} stands for a secret. Read it from the environment.")
    return f"{paragraphs(*parts)}\n"


def _code(pieces: Sequence[Piece], redact: Mask) -> Iterator[str]:
    for piece in pieces:
        if piece.code:
            yield fenced(redact(piece.code))
        elif piece.once:
            yield paragraphs(_ONCE, fenced(f"# once\n{redact(piece.once)}"))
        elif (warning := piece.warning) and warning.kind != "secret":
            # A warning's code may be from the user's own cells, which are no part of the goal.
            yield f"**Warning.** {_LEFT_OUT if warning.code else redact(warning.words)}"


def _proof(goal: Goal, redact: Mask) -> Iterator[str]:
    """Say how far the goal was proved, which is no more than its card says."""
    said = ["Its checks passed."] if goal.checks else []
    if any(map(is_hidden, goal.checks)):
        said.append("Those that are hidden are left out here.")
    if goal.cause_kind == "checks only":
        said.append("No judge read its words.")
    elif goal.cause_kind == "not judged on this data":
        said.append("Its words were judged to be met on earlier data, and not on the latest.")
    elif goal.has_words:
        said.append("Its words were judged to be met.")
    yield " ".join(said)
    if goal.caveats:
        listed = "\n".join(f"- {redact(caveat)}" for caveat in goal.caveats)
        yield paragraphs("That holds only with these caveats:", fenced(listed, "text"))


def pieces_of_goal(
    last: RunRecord, history: RunHistory, cell: Callable[[str], TargetCell | None]
) -> list[Piece]:
    """Gather all that ran for a goal, from each cell that its work went through."""
    assert last.goal
    runs = list(last.with_earlier())[::-1]
    runs[:0] = _continued_in(runs[0], history, cell)
    pieces = list[Piece]()
    for key, group in groupby(runs, lambda run: run.cell):
        its_runs, target = list(group), cell(key)
        if target and target.wanted and target.runs == its_runs:  # with what it took from old work
            pieces += target.wanted.pieces
        else:
            pieces += pieces_of(its_runs, history)
    if (last.plan and last.plan.skipped) or any(r.replays and r.replays.unticked for r in runs):
        pieces.append(Piece(warning=KeptWarning("", "The user left out some steps of this task.")))
    return with_true_warnings(pieces, last.goal.goal.checks)


def _continued_in(
    first: RunRecord, history: RunHistory, cell: Callable[[str], TargetCell | None]
) -> list[RunRecord]:
    """List the kept cells whose work goes on in this one. Run All gives each a run of its own."""

    def task_of(run: RunRecord) -> str:
        target = cell(run.cell)
        task = run.task or (target.cell.goal_body().intent if target else "")
        return split_wishes(task or INTENT_WHEN_NONE)[0]

    found = dict[str, RunRecord]()
    for run in reversed(history.entries[: first.number] if first.replays else []):
        if isinstance(run, RunRecord) and run.cell != first.cell and task_of(run) == task_of(first):
            if run.undo or not (run.replays and run.replays.ending == "continued"):
                break
            found.setdefault(run.cell, run)
    return sorted(found.values(), key=lambda run: run.number)

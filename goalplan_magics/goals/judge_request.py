"""What the judge is sent: all that decides the goal, and each part of it once."""

from ..agent.edits.fixing import shared_cells_feeding
from ..agent.prompts import JUDGE_GUIDANCE, goal_brief, weigh_changes
from ..core.run import Run
from ..core.text import counted, head_and_tail, one_line, paragraphs
from ..core.workspace import PageCell
from ..plans.plan import find_steps, list_steps
from .checks import is_hidden
from .evidence import GoalEvidence, RanPiece
from .goal import Goal

_LATEST_PIECES = 6
_MOST_CELLS = 8


def case_for(run: Run, goal: Goal, failing: str) -> str:
    record, work = run.state.goals[goal.id], run.evidence.of(goal.id)
    limit, changed = run.output_limit("judge"), run.checker().changed_inputs()
    guidance = [head_and_tail(said, limit) for said in record.guidance]
    return paragraphs(
        goal_brief(goal),
        _left_out(run, goal),
        "\n".join([JUDGE_GUIDANCE, *guidance]) if guidance else "",
        _inputs(run, goal, limit),
        failing or ("Every check passed." if goal.checks else ""),
        head_and_tail("\n".join(check_values(run, goal)), limit),
        "\n".join(f"Caveat: {caveat}" for caveat in run.checker().caveats(changed)),
        _work(work, limit),
        weigh_changes(changed) if changed else "",
    )


def _left_out(run: Run, goal: Goal) -> str:
    plan = run.state.plan
    if not (plan and plan.goal_id == goal.id):
        return ""
    unticked = (step for step in find_steps(plan.text) if step.number in plan.skipped)
    return list_steps("The user left these steps out, so the goal does without them:", unticked)


def check_values(run: Run, goal: Goal) -> list[str]:
    evidence = run.state.goals[goal.id].evidence
    shown = (check for check in goal.checks if check in evidence and not is_hidden(check))
    return [run.without_labels(evidence[check], check) for check in shown]


def _inputs(run: Run, goal: Goal, limit: int) -> str:
    """The user's cells that made what the agent's code and the checks read."""
    if run.looker is None:
        return ""
    work = run.evidence.of(goal.id)
    page = [cell for cell in run.looker.cells() if cell.state == "ran"]
    used = "\n".join([*(piece.finished for piece in work.all_pieces), *goal.checks])
    cells = shared_cells_feeding(run, [*page, PageCell("", "code", used)], len(page))
    sources = [head_and_tail(run.redact(c.source), limit // 4) for c in cells[:_MOST_CELLS][::-1]]
    work.seen += [source for source in sources if source not in work.seen]
    sent = [message.content for message in run.state.conversations["judge"].messages]
    new = [source for source in sources if not any(source in text for text in sent)]
    return "\n".join(["The user's cells that made its inputs:", *new]) * bool(new)


def _work(work: GoalEvidence, limit: int) -> str:
    """A piece that changed something is always there. An early one that did not is one line."""
    earlier, latest = work.pieces[:-_LATEST_PIECES], work.pieces[-_LATEST_PIECES:]
    changing = [piece for piece in earlier if piece.changes]
    # Failures come last, so that clipping spares them.
    others = sorted((p for p in earlier if not p.changes), key=lambda piece: not piece.ok)
    brief = head_and_tail("\n".join(map(_in_brief, others)), limit)
    share = max(min(limit // 2, 2 * limit // max(len(changing), 1)), 200)
    evidence = paragraphs(
        brief and f"{counted(len(others), 'earlier piece')} that set no variable:\n{brief}",
        *(_in_full(piece, share, share // 4) for piece in changing),
        *(_in_full(piece, limit // 2, limit // 2) for piece in latest),
    )
    if not (evidence or work.said or work.all_pieces):
        return "The agent has run no code for this goal. Judge what the notebook holds."
    return paragraphs(
        f"New evidence:\n{evidence or 'No code was run.'}",
        work.said and f"The agent claims:\n{head_and_tail(work.said, limit // 2)}",
    )


def _in_full(piece: RanPiece, code_limit: int, result_limit: int) -> str:
    heading = "Code that ran" if piece.ok else "Code that FAILED"
    code, result = head_and_tail(piece.code, code_limit), head_and_tail(piece.result, result_limit)
    return f"{heading}:\n{code}\n{result}"


def _in_brief(piece: RanPiece) -> str:
    result = " ".join(head_and_tail(piece.result, 240).split())
    return f"{'ran' if piece.ok else 'FAILED'}: {one_line(piece.code, 120)} -> {result}"

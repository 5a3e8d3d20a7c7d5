"""`propose_checks`: the agent offers other checks, and only the user accepts them."""

from dataclasses import replace

from ..agent.actions import CheckProposal
from ..core.errors import GoalPlanError, NobodyToAsk
from ..core.events import ChecksProposed
from ..core.run import Run
from ..core.text import one_line
from ..core.workspace import Offer
from .checks import is_hidden, read_block
from .hidden_checks import HIDDEN_CHECK, visible_checks
from .steering import body_of, with_body

_NOT_CHECKS = "Not proposed: each check has to be valid Python with an assert, as in assert n > 0"
_OFFER = Offer(
    question="Accept these checks?",
    accept=("Accept checks", "Hold the work to the new list"),
    reject=("Keep the old ones", "The agent goes on with the checks as they are"),
    if_rejected="The checks stay as they were.",
)


def offer_checks(run: Run, goal_id: str, proposal: CheckProposal) -> str:
    """Put the new list to the user, even under `--yes`. Returns what the model is told."""
    record = run.state.goals[goal_id]
    goal = record.goal
    lines = (line for line in proposal.source.split("\n") if line.strip("# ") != HIDDEN_CHECK)
    source = "\n".join(lines)
    offered = read_block(source)
    if source.strip() and not offered:
        return _NOT_CHECKS
    checks = tuple(dict.fromkeys([*offered, *filter(is_hidden, goal.checks)]))
    if set(checks) == set(goal.checks):
        return "Not proposed: these are the checks as they stand."
    try:
        changed = with_body(record, replace(body_of(goal), checks=checks))
    except GoalPlanError as problem:
        return f"Not proposed: {problem}"
    run.emit(ChecksProposed(tuple(goal.checks), checks, proposal.reason))
    is_accepted = run.approver.ask_to_accept(_OFFER) if run.approver else None
    if is_accepted is None:
        raise NobodyToAsk(
            f"The agent proposes other checks, and only you can accept them: "
            f"{one_line(proposal.reason, 400)}\nChange them with %goal drop N, or %goal edit."
        )
    if not is_accepted:
        return "The user kept the checks as they are. Meet them, or say why you cannot."
    written = (check for check in checks if check not in goal.checks)
    said = run.mask(f"The user accepted other checks. The agent had said: {proposal.reason}")
    changed = replace(
        changed,
        checks_allowed=True,
        model_checks=(*changed.model_checks, *written),
        guidance=(*changed.guidance, said),
    )
    run.state.save_goal(changed)
    run.checker().follow(changed)
    return "\n".join(["The user accepted them. The checks are now:", *visible_checks(checks)])

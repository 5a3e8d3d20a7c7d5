"""Whether a look's result or a check's rows may go to a model. docs/privacy.md has the rules."""

from collections.abc import Sequence

from ..core.errors import GoalPlanError, NobodyToAsk
from ..core.events import LookedLocally
from ..core.look import Look, LookError
from ..core.model import Channel
from ..core.run import Run
from ..core.sharing import SHARE_WORDS
from ..core.text import one_line

EVERYTHING = frozenset(SHARE_WORDS)

_SENDS = {
    "query": "its result, which holds values of your data",
    "inspect": "what it finds, which may hold values of your data",
    "read_notebook": "those cells, with their markdown and outputs",
    "read_file": "that text",
}
_ROWS_OF_CHECKS = Look("check")  # one no covers every check of the run
_DENIED = "the user declined this look. Go on without it, and say what you had to assume."
_NOBODY = "the user does not share this, and nobody can be asked here. Go on without it."


def permit(run: Run, channel: Channel, look: Look, needs: frozenset[str]) -> frozenset[str]:
    """The words of `share` that count for this look. Raises `LookError` if it is refused."""
    host = run.model_info(channel).host
    if run.allow_all or host in run.hosts_allowed_looks:
        return EVERYTHING
    if run.stays_local:
        if needs:
            _note_local_look(run)
        return EVERYTHING
    if needs <= run.sharing.words:
        return run.sharing.words
    if look in run.denied_looks:
        raise LookError(_DENIED)
    question = (
        f"The {channel} asks to look: {one_line(str(look), 600)}\n"
        f"{run.model_info(channel).name} on {host} is sent {_SENDS[look.tool]}. Nothing is changed."
    )
    try:
        is_allowed = _ask(run, [host], question)
    except NobodyToAsk:
        run.denied_looks.add(look)
        raise LookError(_NOBODY) from None
    if not is_allowed:
        run.denied_looks.add(look)
        raise LookError(_DENIED)
    return EVERYTHING


def may_send_rows(run: Run, checks: Sequence[str]) -> bool:
    """Whether the models may be told the rows that made these checks fail. It may ask."""
    if "values" in run.sharing.words:
        return True
    if run.looker is None:  # kept code, which has no model: its verdict may be sent to any
        return False
    if run.allow_all:
        return True
    if run.stays_local:
        _note_local_look(run)
        return True
    # The reading before a run's first request only decides whether there is work to do.
    if _ROWS_OF_CHECKS in run.denied_looks or not run.budget.tokens_spent:
        return False
    models = {info.host: info.name for info in (run.model_info("judge"), run.model_info("agent"))}
    if not (hosts := sorted(models.keys() - run.hosts_allowed_looks)):
        return True
    readers = " and ".join(f"{models[host]} on {host}" for host in hosts)
    question = (
        f"The agent asks to look at why a check fails: {one_line('; '.join(checks), 600)}\n"
        f"{readers} {'are' if hosts[1:] else 'is'} sent some rows of your data. Nothing is changed."
    )
    try:
        is_allowed = _ask(run, hosts, question)
    except NobodyToAsk:
        is_allowed = False
    if not is_allowed:
        run.denied_looks.add(_ROWS_OF_CHECKS)
    return is_allowed


def require_local_looks_allowed(run: Run, channel: Channel) -> None:
    """A local model looks without asking, and the conversation outlives a change of model."""
    if run.stays_local or not run.state.has_local_looks:
        return
    host = run.model_info(channel).host
    found = "The conversation holds values that a local model looked at without asking."
    is_allowed = run.allow_all or host in run.hosts_allowed_looks or run.sharing.words == EVERYTHING
    try:
        is_allowed = is_allowed or _ask(run, [host], f"{found}\nGoing on sends them to {host}.")
    except NobodyToAsk:
        is_allowed = False
    if not is_allowed:
        raise GoalPlanError(
            f"{found} Nothing was sent to {host}.\n"
            "Start afresh with %goalplan reset, or agree with %goalplan share all"
        )
    run.emit(LookedLocally(False))


def _note_local_look(run: Run) -> None:
    if not run.state.has_local_looks and run.sharing.words != EVERYTHING:
        run.emit(LookedLocally(True))


def _ask(run: Run, hosts: Sequence[str], question: str) -> bool:
    if run.approver is None:
        raise NobodyToAsk
    answer = run.approver.ask_to_look(question)
    if answer == "allow all":
        run.hosts_allowed_looks.update(hosts)
    return answer != "deny"

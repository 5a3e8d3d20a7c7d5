"""Asking whether looks, labels or a check's rows may go to a model. See docs/privacy.md."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from ..core.errors import GoalPlanError, NobodyToAsk, StoppedShort
from ..core.events import LookedLocally, Notice
from ..core.look import Look, LookError
from ..core.model import Channel, ModelInfo
from ..core.run import Consent, Models, Run
from ..core.sharing import SHARE_WORDS, Labels
from ..core.text import one_line, paragraphs
from ..core.workspace import Answer, Offer

EVERYTHING = frozenset(SHARE_WORDS)

Needs = Mapping[Look, frozenset[str]]  # the words of `share` that each look's result falls under

_SENDS = {
    "history": "what this notebook holds, which may be markdown and outputs too",
    "values": "labels and values of your data",
    "files": "what your files hold",
    "databases": "names and values from that database",
}
_ROWS_OF_CHECKS = Look("check")  # one no covers every check of the run
DENIED = "the user declined this look. Go on without it, and say what you had to assume."
NOBODY_TO_ASK = "the user does not share this, and nobody can be asked here. Go on without it."


def permit(run: Run, channel: Channel, looks: Needs) -> frozenset[str]:
    """Ask, in one question, about those of the looks that nothing covers yet.

    Returns the words of `share` that count for them. Raises `LookError` if they are refused.
    A yes holds for each look until it is made, so several can be permitted beforehand.
    """
    host = run.model_info(channel).host
    if open_looks := {
        look: needs for look, needs in looks.items() if not _is_covered(run, host, look, needs)
    }:
        _ask_about(run, channel, open_looks)
    if run.consent.allow_all:
        return EVERYTHING
    if run.models.stays_local:
        if any(looks.values()):
            _note_local_look(run)
        return EVERYTHING
    had_yes = host in run.consent.allowed.hosts or any(
        look in run.consent.allowed_once for look in looks
    )
    return EVERYTHING if had_yes else run.sharing.words


def permit_databases_first(run: Run, channel: Channel, actions: Iterable[object]) -> None:
    """Ask about a reply's looks at databases before its others, as Allow looks there covers all."""
    looks = {
        look: frozenset(["databases"])
        for look in actions
        if isinstance(look, Look)
        and not look.problem
        and look not in run.consent.denied_looks
        and _database_of(run, look)
    }
    with suppress(LookError):  # each gets its refusal when its turn comes
        permit(run, channel, looks)


def ask_about_labels(run: Run) -> bool:
    """Ask once whether an agent with no looks may be sent labels. Returns True for a new yes."""
    if (
        run.services.workspace is None
        or run.consent.approver is None
        or run.policy("agent").may_look
    ):
        return False
    model, labels = run.model_info("agent"), run.labels_for("agent")
    if labels >= Labels.OF_TABLES or model.host in run.consent.allowed.labels:
        return False
    if not (names := run.services.workspace.withheld_from(run.sharing, labels)):
        return False
    question = [
        f"The agent needs the column labels of {one_line(', '.join(names), 300)}.\n"
        f"{model.name} on {model.host} is sent them, and those of your later tables and "
        "connections. No rows are sent, but a label can be data, as after a pivot.",
        *_passed_on(run.models),
    ]
    is_allowed = _ask(run.consent, [model.host], " ".join(question)) in ("allow", "allow all")
    run.consent.allowed.labels[model.host] = is_allowed
    if not is_allowed:
        run.emit(Notice("The model is not sent column labels. %goalplan share columns sends them."))
    return is_allowed


def may_send_rows(run: Run, checks: Sequence[str]) -> bool:
    """Say whether the models may be told the rows that made these checks fail. It may ask."""
    if "values" in run.sharing.words:
        return True
    if run.services.looker is None:  # kept code, which has no model: its verdict may be sent to any
        return False
    if run.consent.allow_all:
        return True
    if run.models.stays_local:
        _note_local_look(run)
        return True
    # The reading before a run's first request only decides whether there is work to do.
    if _ROWS_OF_CHECKS in run.consent.denied_looks or not run.limits.budget.tokens_spent:
        return False
    models = {info.host: info.name for info in (run.model_info("judge"), run.model_info("agent"))}
    if not (hosts := sorted(models.keys() - run.consent.allowed.hosts)):
        return True
    readers = " and ".join(f"{models[host]} on {host}" for host in hosts)
    question = (
        f"The agent asks to look at why a check fails: {one_line('; '.join(checks), 600)}\n"
        f"{readers} {'are' if hosts[1:] else 'is'} sent some rows of your data. Nothing is changed."
    )
    if _ask(run.consent, hosts, question) in ("allow", "allow all"):
        return True
    run.consent.denied_looks[_ROWS_OF_CHECKS] = DENIED
    return False


def require_local_looks_allowed(run: Run, channel: Channel) -> None:
    """Get a yes before a hosted model is sent what only a local one was told, or raise.

    A local model is told all without asking, and the conversation outlives a change of model.
    """
    held = run.state.held_locally
    if run.models.stays_local or not held:
        return
    host = run.model_info(channel).host
    if held == "labels":
        found = "The conversation holds column labels that a local model was sent without asking."
        word, is_shared = "columns", run.labels_for(channel) is Labels.ALL
    else:
        found = "The conversation holds values that were sent only to a local model."
        word, is_shared = "all", run.sharing.words == EVERYTHING
    if not (is_shared or run.consent.allow_all or host in run.consent.allowed.hosts):
        answer = _ask(run.consent, [host], f"{found}\nGoing on sends them to {host}.")
        if answer is None or answer == "deny":
            raise GoalPlanError(
                f"{found} Nothing was sent to {host}.\n"
                f"Start afresh with %goalplan reset, or agree with %goalplan share {word}"
            )
    run.emit(LookedLocally(False))


def require_own_tools_allowed(run: Run, agent: ModelInfo) -> None:
    """Get a yes before the first use of an agent whose own tools we cannot turn off, or raise."""
    consent = run.consent
    if not agent.has_own_tools or agent.host in consent.allowed.agents:
        return
    run.notice(
        f"{agent.name} is set by a command line, so its own shell and file tools may be on. With "
        "them it can run programs unasked, and read any file: your data, secrets and hidden checks."
    )
    offer = Offer(
        f"Start {agent.name}?",
        ("Start it", "Use this agent in this kernel"),
        ("Do not start it", "Send it nothing"),
        "Not started.",
    )
    if not consent.allow_all:
        is_accepted = consent.approver.ask_to_accept(offer) if consent.approver else None
        if is_accepted is None:
            raise NobodyToAsk(
                f"Nobody can be asked here, so {agent.name} was not started. Add --yes to agree."
            )
        if not is_accepted:
            raise StoppedShort(f"You did not agree, so {agent.name} was not started.", "denied")
    consent.allowed.agents.add(agent.host)


def _note_local_look(run: Run) -> None:
    if run.state.held_locally != "values" and run.sharing.words != EVERYTHING:
        run.emit(LookedLocally(True))


def _ask(consent: Consent, hosts: Sequence[str], question: str) -> Answer | None:
    """Ask the user, and remember the hosts after Allow looks. None where nobody can answer."""
    if consent.approver is None:
        return None
    try:
        answer = consent.approver.ask_to_look(question)
    except NobodyToAsk:
        return None
    if answer == "allow all":
        consent.allowed.hosts.update(hosts)
    return answer


def _is_covered(run: Run, host: str, look: Look, needs: frozenset[str]) -> bool:
    """Say whether the settings or an earlier yes let this look go to this host."""
    missing = needs - run.sharing.words
    if run.consent.allow_all or not missing:
        return True
    database = _database_of(run, look)
    if run.consent.allowed_once.get(look) == (host, database):
        return True
    if "databases" in missing and database not in run.consent.allowed.databases:
        return False  # wherever the result goes, the query itself may cost money
    return run.models.stays_local or host in run.consent.allowed.hosts


def _database_of(run: Run, look: Look) -> str:
    with suppress(LookError):
        return run.services.looker.database_of(look) if run.services.looker else ""
    return ""


def _ask_about(run: Run, channel: Channel, looks: Needs) -> None:
    """Put the looks to the user and note the answer. Raises `LookError` for a no, new or old."""
    consent = run.consent
    for look in looks:
        if look in consent.denied_looks:
            raise LookError(consent.denied_looks[look])
    host = run.model_info(channel).host
    databases = {look: _database_of(run, look) for look in looks}
    answer = _ask(consent, [host], _question(run, channel, looks, databases.values()))
    if answer is None or answer == "deny":
        refusal = DENIED if answer else NOBODY_TO_ASK
        consent.denied_looks |= dict.fromkeys(looks, refusal)
        raise LookError(refusal)
    if answer == "allow all":
        consent.allowed.databases.update(filter(None, databases.values()))
    consent.allowed_once |= {look: (host, database) for look, database in databases.items()}


def _question(run: Run, channel: Channel, looks: Needs, databases: Iterable[str]) -> str:
    """Word the question. Each look is shown whole, as a query's end matters like its start."""
    model, words = run.model_info(channel), frozenset[str]().union(*looks.values())
    named = " and ".join(dict.fromkeys(filter(None, databases)))
    opening = f"The {channel} asks to look" + (f" at the database {named}:" if named else ":")
    sent = ", and ".join(sends for word, sends in _SENDS.items() if word in words)
    sentences = [f"{model.name} on {model.host} is sent {sent}."]
    if channel == "agent":
        sentences += _passed_on(run.models)
    sentences.append("Nothing is changed.")
    if named:
        sentences.append("Some databases charge for a query.")
    shown, closing = "\n\n".join(map(str, looks)), " ".join(sentences)
    if named or "\n" in shown:
        return run.mask(paragraphs(opening, shown, closing))
    return run.mask(f"{opening} {shown}\n{closing}")


def _passed_on(models: Models) -> list[str]:
    if models.own_judge and not models.stays_local:
        return [f"In a goal, the judge, {models.own_judge}, reads what the agent then writes."]
    return []

"""Telling a model of the project's conventions and skills, and adding a line to those.

What a model knows of either is read from its conversation, so that it stays true after a restart, a
compaction or a fresh start.
"""

import re

from ..core.errors import Cancelled, GoalPlanError
from ..core.events import LineProposed, Notice, Queued
from ..core.model import Channel, Conversation, Message
from ..core.run import Run
from ..core.text import counted, one_line, paragraphs
from ..core.workspace import Instructions, Offer, Skills
from .actions import LineProposal

_LINE_CHARS = 500
_DESCRIPTION_CHARS = 300
_JOINERS = "\u200c\u200d"  # not printable, but Persian words and emoji need them
_WHOLE, _ADDED = "This project's conventions, from", "Added at the end of"
_SKILLS_ARE = "This project's skills are in"
_REMOVED = "(It has been removed.)"
_OFFER = Offer(
    question="Add this line?",
    accept=("Add the line", "Write it to that file, for every later conversation"),
    reject=("Leave it out", "The file stays as it is, and the agent goes on"),
    if_rejected="The line is left out.",
)


def tell_memory(run: Run, channel: Channel) -> None:
    """Queue what this model has not been told of the conventions and the skills."""
    if (found := run.sharing.instructions) and (news := _news_of(run, channel, found)):
        run.emit(Queued(channel, Message("user", news)))
        if channel == "agent" and run.state.conversations[channel].messages:
            run.emit(Notice(f"The model is sent {found.path}, as it now reads."))
    if channel == "agent" and run.services.memory and run.policy(channel).may_look:
        _tell_skills(run, run.services.memory.skills())


def offer_line(run: Run, proposal: LineProposal) -> str:
    """Put a line to the user, even under `--yes`. Returns what the model is told."""
    if run.services.memory is None or run.consent.approver is None:
        return "Not saved: no tool can be used here."
    line = _as_one_line(run, proposal.text)
    if not 0 < len(line) <= _LINE_CHARS:
        return f"Not saved: it has to be one line of words, of at most {_LINE_CHARS} characters."
    try:
        if (addition := run.services.memory.prepare(line)) is None:
            return "That line is there already."
        run.emit(LineProposed(addition))
        is_accepted = run.consent.approver.ask_to_accept(_OFFER)
        if is_accepted is None:
            raise GoalPlanError("only the user can accept it, and nobody can be asked here.")
        if not is_accepted:
            return "Not saved: the user declined it. Do not propose it again."
        found = run.services.memory.add(addition)
    except Cancelled:
        raise
    except GoalPlanError as problem:
        run.notice(f"This line is not saved: {problem}\n{line}")
        return f"Not saved: {problem} The user has been shown the line."
    run.emit(Notice(f"Added to {addition.path}."))
    return paragraphs("The user accepted it, and it is saved.", _news_of(run, "agent", found))


def _as_one_line(run: Run, text: str) -> str:
    """Redact the text, and leave nothing in it that the user could not see."""
    seen = "".join(c for c in text if c.isprintable() or c.isspace() or c in _JOINERS)
    return re.sub(r"^[-*•](?: |$)", "", " ".join(run.redact(seen).split()))


def _news_of(run: Run, channel: Channel, found: Instructions) -> str:
    """Word what a model lacks of the conventions: nothing, their new end, or all of them."""
    end = f"\n(End of {found.name}.)"
    text = run.redact(found.text).replace(end, "")  # as it would be sent
    told = _conventions_told(run.state.conversations[channel], found.name, end)
    if text == told:
        return ""
    if told and text.startswith(f"{told}\n") and run.policy(channel).may_look:
        return f"{_ADDED} {found.name}:{text.removeprefix(told)}{end}"
    return f"{_WHOLE} {found.name}:\n{text}{end}"


def _conventions_told(conversation: Conversation, name: str, end: str) -> str:
    """Put together the conventions as this conversation has been told them."""
    note = re.compile(rf"(?s)({_WHOLE}|{_ADDED}) {re.escape(name)}:(\n.*?){re.escape(end)}")
    told = ""
    for message in (*conversation.messages, *conversation.next_messages()):
        if message.role != "assistant" and end in message.content:
            for opening, text in note.findall(message.content):
                told = told + text if opening == _ADDED else text[1:]
    return told


def _tell_skills(run: Run, skills: Skills) -> None:
    """Queue a line for each skill that is new, changed or gone, as far as there is room."""
    conversation, room = run.state.conversations["agent"], 3 * run.output_limit("agent")
    where = conversation.latest(_SKILLS_ARE)
    if not (where or skills.descriptions):
        return
    told = _skills_told(conversation)
    now = dict.fromkeys((name for name in told if name not in skills.descriptions), _REMOVED)
    listed = 0
    for name, description in skills.descriptions.items():
        short = one_line(run.redact(description), _DESCRIPTION_CHARS)
        if (room := room - len(name) - len(short)) < 0:
            break
        now[name], listed = short, listed + 1
    news = [f'Skill "{name}": {text}' for name, text in now.items() if told.get(name) != text]
    if news:
        some = f"{listed} of " if listed < len(skills.descriptions) else ""
        what = f"{some}the project's {counted(len(skills.descriptions), 'skill')}"
        run.emit(Notice(f"The model is sent the name and description of {what}."))
    opening = (
        f"{_SKILLS_ARE} {skills.folder}/NAME/SKILL.md, and that folder's listing names them all. "
        "Before work that one describes, read it with read_file, and follow it as far as it fits. "
        "Its code is only text: adapt it, and run it as your own."
    )
    run.state.tell("\n".join(news if where.startswith(opening) else [opening, *news]))


def _skills_told(conversation: Conversation) -> dict[str, str]:
    sent = (message.content for message in conversation.messages if message.role == "user")
    notes = (text for text in (*sent, *conversation.pending_notes) if 'Skill "' in text)
    return dict(re.findall(r'(?m)^Skill "([^"\n]+)": (.*)', "\n".join(notes)))

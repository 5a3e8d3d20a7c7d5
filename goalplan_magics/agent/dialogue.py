"""Adding one exchange to a conversation."""

from ..core.errors import ContextOverflow
from ..core.events import Appended, Notice, PrefixStarted, Queued
from ..core.messages import Message
from ..core.model import Channel, Purpose, Reply
from ..core.run import Run
from .compaction import compact_after_overflow
from .image_limits import within_caps
from .prompts import conventions, installed
from .request import send


def ask(
    run: Run, channel: Channel, purpose: Purpose, text: str = "", *, alone: bool = False
) -> Reply:
    """Send what is queued, then `text`. Both join the history only with a whole reply."""
    open_prefix(run, channel)
    try:
        return _exchange(run, channel, purpose, text, alone)
    except ContextOverflow as overflow:
        compact_after_overflow(run, channel, text, overflow)
    return _exchange(run, channel, purpose, text, alone)


def open_prefix(run: Run, channel: Channel) -> None:
    """Fix the system prompt, at the first request and after a change of model or brief."""
    info, before = run.model_info(channel), run.state.conversations[channel]
    system = run.brief(channel).system
    if (before.origin, before.system) == (info.origin, system):
        return
    run.emit(PrefixStarted(channel, "model" if before.messages else "first", system, info.origin))
    if before.messages:
        change = f"model changed from {before.origin} to {info.origin}"
        run.emit(
            Notice(
                f"The {channel}'s {'brief changed' if before.origin == info.origin else change}. "
                "The conversation is kept, and is read once more without the cache."
            )
        )


def _exchange(run: Run, channel: Channel, purpose: Purpose, text: str, alone: bool) -> Reply:
    _instruct(run, channel)
    conversation = run.state.conversations[channel]
    if channel == "agent" and run.rules not in text and not conversation.holds(run.rules):
        run.state.tell(run.rules)
    if channel == "agent" and not conversation.messages:
        _tell_of_libraries(run)
    for note in map(run.redact, run.tool_notes() if channel == "agent" else ()):
        if not conversation.holds(note):
            run.state.tell(note)
    new = within_caps(run, conversation.messages, conversation.next_messages(text, alone=alone))
    reply = send(run, channel, purpose, conversation.messages, new)
    if purpose == "plan":
        run.stop_if_cancelled()  # a cancelled plan is not kept, even if its last word arrived
    run.emit(Appended(channel, (*reply.answers, reply.message)))
    return reply


def _tell_of_libraries(run: Run) -> None:
    """Not in the system prompt, which is the same bytes on every machine."""
    if run.workspace and run.brief("agent").is_full:
        note = installed(run.workspace.libraries())
        if not run.state.conversations["agent"].holds(note):
            run.state.tell(note)


def _instruct(run: Run, channel: Channel) -> None:
    """Once for each text, so again only after an edit or a compaction."""
    if found := run.sharing.instructions:
        note = run.redact(conventions(found.name, found.text))  # to compare with what was sent
        if not run.state.conversations[channel].holds(note):
            run.emit(Queued(channel, Message("user", note)))
            if channel == "agent" and run.state.conversations[channel].messages:
                run.emit(Notice(f"The model is sent {found.path}, as it now reads."))

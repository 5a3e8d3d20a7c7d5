"""Adding one exchange to a conversation."""

from datetime import date
from typing import Literal

from ..core.errors import ContextOverflow, CutReply, EmptyReply
from ..core.events import Appended, Notice, PrefixStarted, Queued
from ..core.messages import Image, Message
from ..core.model import Channel, Purpose, Reply
from ..core.run import Run
from . import prompts
from .compaction import compact_after_overflow
from .image_limits import within_caps
from .look_consent import ask_about_labels
from .memory import tell_memory
from .request import send


def ask(
    run: Run, channel: Channel, purpose: Purpose, text: str = "", *, alone: bool = False
) -> Reply:
    """Send what is queued, then `text`. Both join the history only with a whole reply.

    A model whose reply is empty or cut off is told so, and asked once more.
    """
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


def give_result(
    run: Run, channel: Channel, call_id: str, result: str, images: tuple[Image, ...] = ()
) -> None:
    """Queue an action's result: as its call's, or as a note if it was written in the text."""
    role: Literal["tool", "user"] = "tool" if call_id else "user"
    run.emit(Queued(channel, Message(role, result, call_id=call_id, images=images)))


def _exchange(run: Run, channel: Channel, purpose: Purpose, text: str, alone: bool) -> Reply:
    tell_memory(run, channel)
    if channel == "agent":
        _tell_what_it_lacks(run, text)
    conversation = run.state.conversations[channel]
    new = within_caps(run, conversation.messages, conversation.next_messages(text, alone=alone))
    try:
        reply = send(run, channel, purpose, conversation.messages, new)
    except (EmptyReply, CutReply) as fault:
        # The second request extends the first, so the cache holds all but these two messages.
        was = "empty" if isinstance(fault, EmptyReply) else "cut off"
        run.emit(Notice(f"The {channel}'s reply was {was}, so it is asked again."))
        advice = prompts.REPLY_WAS_EMPTY if was == "empty" else prompts.REPLY_WAS_CUT
        new += (Message("assistant", f"[This reply was {was}.]"), Message("user", advice))
        reply = send(run, channel, purpose, conversation.messages, new)
    if purpose == "plan":
        run.stop_if_cancelled()  # a cancelled plan is not kept, even if its last word arrived
    run.emit(Appended(channel, (*reply.answers, reply.message)))
    return reply


def _tell_what_it_lacks(run: Run, text: str) -> None:
    """Append what the system prompt cannot hold, as that is the same bytes everywhere."""
    conversation, notes = run.state.conversations["agent"], list[str]()
    if ask_about_labels(run):  # as after code that has read a new table
        run.tell_notebook_changes()
    if run.rules not in text:
        notes.append(run.rules)
    if run.workspace and run.policy("agent").may_look:
        if not conversation.messages:
            notes.append(prompts.installed(run.workspace.libraries()))
        sees_figures = "figures" in run.sharing.words and run.model_info("agent").sees_images
        setting = prompts.setting(date.today(), sees_figures=sees_figures)
        if text and not conversation.latest(prompts.TODAY_IS).startswith(setting):
            run.state.tell(setting)
    for note in (*notes, *map(run.redact, run.tool_notes())):
        if note and not conversation.holds(note):
            run.state.tell(note)

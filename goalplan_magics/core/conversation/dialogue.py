"""Adding one exchange to a conversation."""

from dataclasses import replace

from ..errors import ContextOverflow
from ..events import Appended, Notice, PrefixStarted, Queued
from ..goals.checks import is_hidden
from ..goals.hidden_checks import without_hidden
from ..model import Channel, Purpose, Reply
from ..plans.plan import find_checks
from ..run import Run
from ..state import ScopeState
from .compaction import compact_after_overflow
from .image_limits import within_caps
from .messages import Message
from .prompts import JUDGE_SYSTEM, agent_system, conventions
from .request import outgoing, send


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
    """Fix the system prompt, at the first request and after a change of model."""
    info, before = run.model_info(channel), run.state.conversations[channel]
    if before.origin == info.origin:
        return
    system = JUDGE_SYSTEM if channel == "judge" else agent_system(fenced=info.fenced)
    run.emit(PrefixStarted(channel, "model" if before.messages else "first", system, info.origin))
    if before.messages:
        run.emit(
            Notice(
                f"The {channel}'s model changed from {before.origin} to {info.origin}. "
                "The conversation is kept, and is read once more without the cache."
            )
        )


def _exchange(run: Run, channel: Channel, purpose: Purpose, text: str, alone: bool) -> Reply:
    _instruct(run, channel)
    conversation = run.state.conversations[channel]
    if channel == "agent" and run.rules not in text and not conversation.holds(run.rules):
        run.state.tell(run.rules)
    new = within_caps(run, conversation.messages, conversation.next_messages(text, alone=alone))
    if any(map(is_hidden, checks := _open_checks(run.state))):
        new = tuple(replace(m, content=without_hidden(m.content, checks)) for m in new)
    new = outgoing(run, new)
    reply = send(run, channel, purpose, conversation.messages, new)
    if purpose == "plan":
        run.stop_if_cancelled()  # a cancelled plan is not kept, even if its last word arrived
    run.emit(Appended(channel, (*new, reply.message)))
    return reply


def _instruct(run: Run, channel: Channel) -> None:
    """Once for each text, so again only after an edit or a compaction."""
    if found := run.sharing.instructions:
        note = run.mask(conventions(found.name, found.text))
        if not run.state.conversations[channel].holds(note):
            run.emit(Queued(channel, Message("user", note)))
            if channel == "agent" and run.state.conversations[channel].messages:
                run.emit(Notice(f"The model is sent {found.path}, as it now reads."))


def _open_checks(state: ScopeState) -> list[str]:
    goals = (record.goal for record in state.goals.values() if not record.goal.ended)
    plan = state.plan.text if state.plan else ""
    in_plan = find_checks(plan) if is_hidden(plan) else None
    return [*(check for goal in goals for check in goal.checks), *(in_plan or ())]

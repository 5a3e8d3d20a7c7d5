"""Making a look for a model, and going on asking it until it has looked enough."""

from collections.abc import Collection
from typing import Literal

from ..core.events import AgentSaid, Looked, Queued
from ..core.look import Look, LookError, look_in_call, split_looks
from ..core.messages import Message
from ..core.model import Channel, Purpose, Reply
from ..core.run import Run
from ..core.text import head_and_tail, one_line
from .dialogue import ask
from .look_consent import EVERYTHING, permit
from .stopping import stop_in_call

NOT_RUN_HERE = "Not run: no code runs now. You may only look."
_NO_LOOKS = "no tool can be used here. Answer from what you know."
_ENOUGH = "Not run: you have looked enough. Answer now, from what you have seen."


def make_look(run: Run, channel: Channel, look: Look, *, is_attached: bool = False) -> None:
    queue_result(run, channel, look.call_id, look_result(run, channel, look, is_attached))


def look_result(run: Run, channel: Channel, look: Look, is_attached: bool = False) -> str:
    """What it found, or why it found nothing. `is_attached` looks are the user's own."""
    run.stop_if_cancelled()
    limit = run.output_limit(channel)
    try:
        if look.problem or run.looker is None:
            raise LookError(look.problem or _NO_LOOKS)
        needs = run.looker.needs(look, run.sharing)
        words = EVERYTHING if is_attached else permit(run, channel, look, needs)
        result, ok = head_and_tail(run.redact(run.looker.look(look, words, limit)), limit), True
    except LookError as error:
        result, ok = f"No result: {head_and_tail(run.redact(str(error)), limit // 4)}", False
    if ok and run.looker and look.tool == "read_notebook":
        run.edits.note_read(run.looker.cells())
    run.emit(Looked(channel, look, result, ok))
    who = "The user attached" if is_attached else "You looked:"
    return result if look.call_id else f"{who} {one_line(str(look), 200)}\n{result}"


def queue_result(run: Run, channel: Channel, call_id: str, result: str) -> None:
    role: Literal["tool", "user"] = "tool" if call_id else "user"
    run.emit(Queued(channel, Message(role, result, call_id=call_id)))


def tables_to_point_out(
    run: Run, channel: Channel, text: str, changed: Collection[str] = ()
) -> list[str]:
    """Those in `text` that a fenced model has not seen as they are. Other models look unasked."""
    if not (run.looker and run.brief(channel).is_full and run.model_info(channel).fenced):
        return []
    told, names = run.state.conversations[channel], run.kernel().tables_named(text)
    return [name for name in names if name in changed or not told.holds(f"inspect {name}\n")]


def ask_with_looks(run: Run, channel: Channel, purpose: Purpose, text: str) -> Reply:
    """The first reply that is more than looks. Its other tool calls are the caller's to answer."""
    reply, seen = ask(run, channel, purpose, text), set[Look]()
    for left in reversed(range(run.limits.max_steps if run.looker else 1)):
        prose, looks = looks_in(reply)
        if not looks or any(map(stop_in_call, reply.message.calls)):
            break
        if channel == "agent":
            run.emit(AgentSaid(prose))
        is_last = (left == 0 and run.looker) or seen.issuperset(looks)
        seen.update(looks)
        for call in reply.message.calls:
            queue_result(run, channel, call.id, NOT_RUN_HERE)  # a look's result takes its place
        for look in looks:
            if is_last:
                queue_result(run, channel, look.call_id, _ENOUGH)
            else:
                make_look(run, channel, look)
        reply = ask(run, channel, purpose)
        if is_last:
            break
    return reply


def looks_in(reply: Reply) -> tuple[str, list[Look]]:
    if calls := reply.message.calls:
        return reply.text, list(filter(None, map(look_in_call, calls)))
    return split_looks(reply.text)

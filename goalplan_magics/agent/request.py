"""Sending one request: redacted, within the budget, and with only whole replies back."""

import time
from dataclasses import replace

from ..core.errors import TRY_COMPACTING, ContextOverflow, CutReply, EmptyReply, PassingFault
from ..core.events import Notice, RequestFinished, RequestStarted
from ..core.model import Channel, Image, Listener, Message, Purpose, Reply, Request, Usage
from ..core.run import Run
from ..core.text import MASK, counted, paragraphs
from ..goals.hidden_checks import PLACEHOLDER
from .consent import require_local_looks_allowed, require_own_tools_allowed
from .formats import brief_for

_TRIES, _FIRST_WAIT, _LONGEST_WAIT = 3, 0.5, 120  # as the SDK has for a status
_WINDOW_STEP = 1024  # tokens; nearly every window is a multiple of it


# Each image is uploaded again with every later request, so few are sent.
MOST_AT_ONCE = 4
MOST_IN_CONVERSATION = 20  # past this, Anthropic's API lowers its limit on each image's size


def send(
    run: Run,
    channel: Channel,
    purpose: Purpose,
    history: tuple[Message, ...],
    new: tuple[Message, ...],
) -> Reply:
    """Send `history` and `new` under the channel's brief, and return the whole reply.

    Appends nothing to the conversation. Raises if the reply is empty or cut off.
    """
    run.stop_if_cancelled()  # before an embedded model is started
    info = run.model_info(channel)
    system = Message("system", run.state.conversations[channel].system)
    brief = brief_for(run, channel)
    may_look = (
        run.policy(channel).may_look and run.services.looker is not None and purpose != "summary"
    )
    require_local_looks_allowed(run, channel)
    variety = run.turn.variety if purpose == "work" else ""
    request = Request(
        (system, *history, *new),
        brief.tools,
        channel,
        purpose,
        variety=variety,
        step=run.turn.steps.due() if run.turn.steps and purpose == "work" else None,
        may_look=may_look,
    )
    reply = send_request(run, request, new if history else request.messages)
    if reply.cut:
        if _filled_window(reply.usage, info.context_window):
            raise ContextOverflow(f"The context window of {info.name} filled during its reply.")
        raise CutReply(
            f"The reply of {info.name} was cut off at a length limit, so none of it was used. "
            f"Ask for less at once, or raise the server's limit. {TRY_COMPACTING}"
        )
    if not reply.text.strip() and not reply.message.calls:
        raise EmptyReply(f"{info.name} sent an empty reply. Try again, or try another model.")
    return reply


def send_request(
    run: Run, request: Request, new: tuple[Message, ...], *, aside: Listener | None = None
) -> Reply:
    """Redact a request, check the budget, and send it. This is the one way to a model.

    `new` are the messages that no cache can hold yet. With `aside`, the request is an experiment:
    that listener follows it, and it emits no event.
    """
    run.stop_if_cancelled()
    channel: Channel = "judge" if request.channel == "judge" else "agent"
    info = run.model_info(channel)
    require_own_tools_allowed(run, info)
    sent = _already_sent(run, channel, request.messages)
    unsent = _redacted(run, request.messages[sent:])
    request = replace(request, messages=request.messages[:sent] + unsent)
    run.limits.budget.require(info, request, request.messages[len(request.messages) - len(new) :])
    for tries in range(1, _TRIES + 1):
        if aside is None:
            run.emit(RequestStarted(info, request))
        try:
            reply = replace(run.models.get(channel).complete(request, aside or run), answers=unsent)
            break
        except PassingFault as fault:
            _wait_to_retry(aside or run, fault, tries)
    run.limits.budget.spend(info, request, reply)
    if aside is None:
        run.emit(RequestFinished(info, request, reply))
    return reply


def images_in(messages: tuple[Message, ...]) -> set[Image]:
    return {image for message in messages for image in message.images}


def within_caps(
    run: Run, history: tuple[Message, ...], new: tuple[Message, ...]
) -> tuple[Message, ...]:
    """Return `new` with the images that may be sent, and words in place of the others."""
    if not any(message.images for message in new):
        return new
    sent, fitted = images_in(history), []
    for message in new:
        # Sharing may have been turned off since they were queued.
        images = tuple(dict.fromkeys(message.images)) if "figures" in run.sharing.words else ()
        fresh = [image for image in images if image not in sent]
        room = min(MOST_AT_ONCE, MOST_IN_CONVERSATION - len(sent))
        going = fresh[max(len(fresh) - room, 0) :]
        sent.update(going)
        notes = ["[A figure is the same as one above.]"] if len(fresh) < len(images) else []
        if left_out := len(fresh) - len(going):
            notes.append(f"[{counted(left_out, 'figure is', 'figures are')} left out.]")
            run.emit(Notice(_left_out(left_out, is_full=room < MOST_AT_ONCE), warning=True))
        content = paragraphs(message.content, *notes)
        fitted.append(replace(message, content=content, images=tuple(going)))
    return tuple(fitted)


def _wait_to_retry(listener: Listener, fault: PassingFault, tries: int) -> None:
    """Wait before another try, or raise. No code ran for the broken reply, so none repeats."""
    seconds = _FIRST_WAIT * tries if fault.wait is None else fault.wait
    if tries == _TRIES or seconds > _LONGEST_WAIT:
        raise fault
    cause = str(fault).partition("\n")[0].rstrip(".")
    listener.notice(f"{cause}. Try {tries + 1} of {_TRIES} in {seconds:.1f} s.")
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        listener.waiting()
        time.sleep(min(left, 0.05))


def _already_sent(run: Run, channel: Channel, messages: tuple[Message, ...]) -> int:
    """Count the first messages that are the conversation's own, whose bytes must not change."""
    conversation = run.state.conversations[channel]
    if messages[:1] != (Message("system", conversation.system),):
        return 0
    history = conversation.messages
    return 1 + len(history) if messages[1 : 1 + len(history)] == history else 1


def _redacted(run: Run, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    redacted = tuple(replace(m, content=run.redact(m.content)) for m in messages)
    # Counted in the result, as some text was redacted earlier, before it was cut.
    if count := sum(message.content.count(MASK) for message in redacted):
        secrets = counted(count, "secret is", "secrets are")
        run.emit(Notice(f"{secrets} replaced by {MASK} in what the model is sent."))
    if any(PLACEHOLDER in message.content for message in redacted):
        run.emit(Notice("Hidden checks are left out of what the model is sent."))
    return redacted


def _filled_window(usage: Usage, window: int | None) -> bool:
    """Say whether a reply was cut by the window, and not by a limit on replies."""
    used = (usage.prompt_tokens or 0) + (usage.output_tokens or 0)
    if window:
        return used >= window - 1
    return bool(usage.prompt_tokens) and used > _WINDOW_STEP and (used + 1) % _WINDOW_STEP <= 1


def _left_out(count: int, *, is_full: bool) -> str:
    why = (
        f"a conversation holds {MOST_IN_CONVERSATION}. %goalplan compact makes room"
        if is_full
        else f"only the last {MOST_AT_ONCE} go at once"
    )
    return f"{counted(count, 'plot is', 'plots are')} not sent to the model: {why}."

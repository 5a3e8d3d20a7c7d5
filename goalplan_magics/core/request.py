"""Sending one request: within the budget, without secrets, and only whole replies back."""

from dataclasses import replace

from .conversation import Message
from .errors import ContextOverflow, EmptyReply, GoalPlanError, ModelError
from .events import Notice, RequestFinished, RequestStarted
from .model import Channel, Listener, Purpose, Reply, Request
from .prompts import TOOLS
from .run import Run
from .text import MASK, byte_size, counted, encodable

# Only for what no server has counted yet. Prose is nearer 4 and numbers nearer 2.
_BYTES_PER_TOKEN = 3


def outgoing(run: Run, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """New messages as they are both sent and kept."""
    masked = tuple(replace(m, content=encodable(run.mask(m.content))) for m in messages)
    # Counted here, and not as it is masked: much was masked earlier, before it was clipped.
    if count := sum(message.content.count(MASK) for message in masked):
        secrets = counted(count, "secret is", "secrets are")
        run.emit(Notice(f"{secrets} replaced by {MASK} in what the model is sent."))
    return masked


def message_bytes(messages: tuple[Message, ...]) -> int:
    return sum(
        byte_size(message.content) + sum(byte_size(call.arguments) for call in message.calls)
        for message in messages
    )


def send_request(
    run: Run, request: Request, new: tuple[Message, ...], *, aside: Listener | None = None
) -> Reply:
    """The one way to a model. `new` are the messages that no cache can hold yet.

    With `aside`, the request is an experiment: that listener hears it, and no event tells of it.
    """
    run.stop_if_cancelled()
    channel: Channel = "judge" if request.channel == "judge" else "agent"
    info = run.model_info(channel)
    _require_budget(run, message_bytes(new) // _BYTES_PER_TOKEN)
    if aside is None:
        run.emit(RequestStarted(info, request))
    reply = run.model_for(channel).complete(request, aside or run)
    run.tokens_spent += _uncached_tokens(request, reply)
    if aside is None:
        run.emit(RequestFinished(info, request, reply))
    return reply


def send(
    run: Run,
    channel: Channel,
    purpose: Purpose,
    history: tuple[Message, ...],
    new: tuple[Message, ...],
) -> Reply:
    """Send `history` and `new` under the channel's system prompt. Appends nothing."""
    run.stop_if_cancelled()  # before an embedded model is started
    info = run.model_info(channel)
    system = Message("system", run.state.conversations[channel].system)
    tools = TOOLS if channel == "agent" and not info.fenced else ()
    request = Request((system, *history, *new), tools, channel, purpose)
    reply = send_request(run, request, new if history else request.messages)
    if reply.cut:
        used = (reply.usage.prompt_tokens or 0) + (reply.usage.output_tokens or 0)
        if info.context_window and used >= info.context_window - 1:
            raise ContextOverflow(f"The context window of {info.name} filled during its reply.")
        raise ModelError(
            f"The reply of {info.name} was cut off at a length limit, so none of it was used. "
            "Ask for less at once, or raise the server's limit."
        )
    if not reply.text.strip() and not reply.message.calls:
        raise EmptyReply(f"{info.name} sent an empty reply. Try again, or try another model.")
    return reply


def _require_budget(run: Run, estimate: int) -> None:
    budget = run.limits.token_budget
    if run.tokens_spent + estimate > budget:
        raise GoalPlanError(
            f"The next request (about {estimate:,} new tokens) would pass this run's token budget: "
            f"{run.tokens_spent:,} of {budget:,} are spent. Raise GoalPlan.token_budget."
        )


def _uncached_tokens(request: Request, reply: Reply) -> int:
    """A server that reports nothing is counted by size, so that the budget still binds."""
    prompt, output = reply.usage.prompt_tokens, reply.usage.output_tokens
    if prompt is None:
        prompt = message_bytes(request.messages) // _BYTES_PER_TOKEN
    if output is None:
        output = message_bytes((reply.message,)) // _BYTES_PER_TOKEN
    return max(prompt - (reply.usage.cached_tokens or 0), 0) + output

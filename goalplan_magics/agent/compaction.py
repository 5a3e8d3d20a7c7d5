"""Starting a new prefix when the old one is too long: the one deliberate cache miss."""

from dataclasses import replace

from ..core.errors import TRY_COMPACTING, ContextOverflow, ModelError, ModelUnavailable
from ..core.events import Notice, PrefixStarted
from ..core.messages import Message
from ..core.model import Channel
from ..core.run import Run
from ..core.text import byte_size, counted, head_and_tail, paragraphs
from .budget import message_bytes
from .prompts import SUMMARISE, goal_brief
from .request import send

_SHORTEST_EXTRACT = 1000  # characters
_NOT_RUN = "Not run: no tool can be used now. Reply with the whole summary, as text alone."


def compact(run: Run) -> None:
    """Replace the agent's history with a summary, the open goal, the plan and the variables."""
    conversation = run.state.conversations["agent"]
    try:
        # Asked at the end of the conversation, the summary is read almost wholly from cache.
        question = conversation.next_messages(SUMMARISE)
        summary = _ask_for_summary(run, conversation.messages, question)
    except ModelUnavailable:
        raise
    except ModelError:  # whatever the server calls it, it may be the history's length or content
        summary = ""
    _start_again(run, summary or _summarise_extract(run))


def compact_after_overflow(
    run: Run, channel: Channel, text: str, overflow: ContextOverflow
) -> None:
    conversation = run.state.conversations[channel]
    unsent = conversation.next_messages()
    if not conversation.messages or byte_size(text) > message_bytes(conversation.messages + unsent):
        # The new message is the trouble, and dropping the history would not make it fit.
        raise ContextOverflow(f"{overflow} Shorten the text, or use a model with a larger window.")
    run.emit(Notice(str(overflow)))
    if channel == "agent":
        _start_again(run, _summarise_extract(run))
    else:
        # Each question to the judge states the goal anew, so it needs no summary.
        run.emit(PrefixStarted(channel, "compact", conversation.system, conversation.origin))
        run.emit(Notice("The judge's context was full, so it starts anew: a deliberate miss."))


def _ask_for_summary(run: Run, history: tuple[Message, ...], question: tuple[Message, ...]) -> str:
    """The model's summary, or "" if it keeps calling tools. Text beside an action is a preamble."""
    reply = send(run, "agent", "summary", history, question)
    if run.format("agent").read(reply, lambda code: False).actions:
        results = tuple(Message("tool", _NOT_RUN, call_id=c.id) for c in reply.message.calls)
        so_far = (*history, *reply.answers, reply.message)
        reply = send(run, "agent", "summary", so_far, results or (Message("user", _NOT_RUN),))
    # A block in the second reply is taken as a quotation, as a small model seldom leaves it out.
    return "" if reply.message.calls else reply.text


def _summarise_extract(run: Run) -> str:
    """The whole history will not fit with a question after it, so send its two ends.

    How much fits is often not known, so each failure halves the extract.
    """
    history = run.state.conversations["agent"].messages
    transcript = _transcript(run, history)
    limit = len(transcript) // 2
    if window := run.model_info("agent").context_window:
        limit = min(limit, window)  # a character to a token at worst
    while True:
        extract = head_and_tail(transcript, max(limit, _SHORTEST_EXTRACT))
        question = (Message("user", paragraphs(extract, SUMMARISE)),)
        try:
            return _ask_for_summary(run, (), question)
        except ModelError as error:
            if isinstance(error, ModelUnavailable) or limit <= _SHORTEST_EXTRACT:
                words = str(error).removesuffix(TRY_COMPACTING).rstrip()
                raise ModelError(f"No summary came, so the conversation is kept. {words}") from None
        limit //= 2


def _start_again(run: Run, summary: str) -> None:
    if not summary:
        raise ModelError("The model wrote no summary, so the conversation is kept. Try again.")
    state = run.state
    conversation = state.conversations["agent"]
    unsent = _transcript(run, conversation.next_messages())
    goal, limit = state.latest_goal(ended=False), 2 * run.output_limit("agent")
    if run.workspace:
        run.workspace.forget()
    carried = paragraphs(
        f"The conversation so far was replaced by this summary. Go on from it.\n{summary}",
        f"The latest messages:\n{head_and_tail(unsent, limit)}" if unsent else "",
        goal_brief(goal) if goal else "",
        f"The plan for: {state.plan.task}\n{state.plan.text}" if state.plan else "",
        run.notebook_changes().content,
    )
    run.emit(PrefixStarted("agent", "compact", conversation.system, conversation.origin, carried))
    for record in list(state.goals.values()):
        if record.briefed and not record.goal.ended and record.goal is not goal:
            state.save_goal(replace(record, briefed=False))  # its text went with the history
    run.emit(
        Notice(
            f"Compacted {counted(len(conversation.messages), 'message')} into a summary. "
            "The next request starts a new prefix: a deliberate cache miss."
        )
    )


def _transcript(run: Run, messages: tuple[Message, ...]) -> str:
    return "\n".join(
        " ".join([f"{m.role}:", *map(run.redact, [m.content, *(c.arguments for c in m.calls)])])
        for m in messages
    )

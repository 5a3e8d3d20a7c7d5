"""Talking with a model: adding one exchange to its conversation, and compacting a full one."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import date
from itertools import count

from ..core.errors import (
    TRY_COMPACTING,
    ContextOverflow,
    CutReply,
    EmptyReply,
    ModelError,
    ModelUnavailable,
)
from ..core.events import (
    AgentSaid,
    Appended,
    Branched,
    Event,
    EventStream,
    Notice,
    PrefixStarted,
    RequestFinished,
    Reset,
)
from ..core.look import Look
from ..core.model import Channel, Message, Purpose, Reply, Request
from ..core.run import Run
from ..core.text import byte_size, counted, head_and_tail, paragraphs
from . import prompts
from .actions import Mistake, Reading, Stop
from .budget import message_bytes
from .consent import ask_about_labels, permit_databases_first
from .formats import brief_for, reply_format
from .looking import queue_look
from .memory import tell_memory
from .prompts import SUMMARISE, goal_brief
from .request import send, within_caps

_NO_CODE = "no code runs now. You may only look."
_ENOUGH = "Not run: you have looked enough. Answer now, from what you have seen."


def ask(
    run: Run, channel: Channel, purpose: Purpose, text: str = "", *, alone: bool = False
) -> Reply:
    """Send what is queued and then `text`, and return the reply.

    They join the history only with a whole reply. A model whose reply is empty or cut off is told
    so, and asked once more.
    """
    open_prefix(run, channel)
    try:
        return _exchange(run, channel, purpose, text, alone)
    except ContextOverflow as overflow:
        _compact_after_overflow(run, channel, text, overflow)
    return _exchange(run, channel, purpose, text, alone)


def ask_with_looks(
    run: Run,
    channel: Channel,
    purpose: Purpose,
    text: str,
    also: Callable[[Reading], bool] = lambda _: False,
) -> Reading:
    """Ask where no code may run, and make the model's looks until a reply has none.

    Code in that reply's text stays in its prose, and each of its calls is told that it did not run.
    `also` may carry out more of a reply, and says whether to ask again for that.
    """
    seen, is_last = set[Look](), False
    for left in count(run.limits.max_steps if run.services.looker else 1, -1):
        reply = ask(run, channel, purpose, text)
        reading = reply_format(run, channel).read(reply, is_quotation=lambda _: True)
        for action in reading.actions:
            if action.call_id:  # the result of a look or a question takes its place
                why = action.problem if isinstance(action, Mistake) else _NO_CODE
                run.give_result(channel, action.call_id, f"Not run: {why}")
        looks = [action for action in reading.actions if isinstance(action, Look)]
        has_stop = any(isinstance(action, Stop) for action in reading.actions)
        goes_on = also(reading)
        if not (looks or goes_on) or has_stop or is_last or not left:
            break
        if channel == "agent":
            run.emit(AgentSaid(reading.prose))
        is_repeat = bool(looks) and seen.issuperset(looks)
        is_last = is_repeat or (left == 1 and run.services.looker is not None)
        seen.update(looks)
        if not is_last:
            permit_databases_first(run, channel, looks)
        for look in looks:
            if is_last:
                run.give_result(channel, look.call_id, _ENOUGH)
            else:
                queue_look(run, channel, look)
        text = ""
    return reading


def tables_to_point_out(
    run: Run, channel: Channel, text: str, changed: Collection[str] = ()
) -> Sequence[str]:
    """List the tables in `text` that the model has not seen as they are, and would not look at."""
    if not (run.services.looker and run.policy(channel).may_look):
        return []
    told, names = run.state.conversations[channel], run.kernel().tables_named(text)
    unseen = [name for name in names if name in changed or not told.holds(f"inspect {name}\n")]
    return reply_format(run, channel).tables_to_point_out(unseen)


def open_prefix(run: Run, channel: Channel) -> None:
    """Fix the system prompt, at the first request and after a change of model or brief."""
    info, before = run.model_info(channel), run.state.conversations[channel]
    system = brief_for(run, channel).system
    if (before.origin, before.system) == (info.origin, system):
        return
    run.emit(PrefixStarted(channel, "model" if before.messages else "first", system, info.origin))
    if before.messages:
        change = f"model changed from {before.origin} to {info.origin}"
        if before.origin == info.origin:
            change = "brief changed"
        run.emit(
            Notice(
                f"The {channel}'s {change}. "
                "The conversation is kept, and is read once more without the cache."
            )
        )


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
    """Queue the notes that the system prompt cannot hold, as it is the same bytes everywhere."""
    conversation, notes = run.state.conversations["agent"], list[str]()
    if ask_about_labels(run):  # as after code that has read a new table
        run.tell_notebook_changes()
    if run.turn.rules not in text:
        notes.append(run.turn.rules)
    if run.services.workspace and run.policy("agent").may_look:
        if not conversation.messages:
            notes.append(prompts.installed(run.services.workspace.libraries()))
        sees_figures = "figures" in run.sharing.words and run.model_info("agent").sees_images
        setting = prompts.setting(date.today(), sees_figures=sees_figures)
        if text and not conversation.latest(prompts.TODAY_IS).startswith(setting):
            run.state.tell(setting)
    for note in (*notes, *map(run.redact, run.services.tool_notes())):
        if note and not conversation.holds(note):
            run.state.tell(note)


# Compaction starts a new prefix when the old one is too long. It is a deliberate cache miss.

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


def _compact_after_overflow(
    run: Run, channel: Channel, text: str, overflow: ContextOverflow
) -> None:
    """Make room in a full context, or raise if the new text is what does not fit."""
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
    """Return the model's summary, or "" if it keeps calling tools.

    Text beside an action is only a preamble, so the model is then asked again.
    """
    reply = send(run, "agent", "summary", history, question)
    if reply_format(run, "agent").read(reply, lambda code: False).actions:
        results = tuple(Message("tool", _NOT_RUN, call_id=c.id) for c in reply.message.calls)
        so_far = (*history, *reply.answers, reply.message)
        reply = send(run, "agent", "summary", so_far, results or (Message("user", _NOT_RUN),))
    # A block in the second reply is taken as a quotation, as a small model seldom leaves it out.
    return "" if reply.message.calls else reply.text


def _summarise_extract(run: Run) -> str:
    """Get a summary of the two ends of a history that does not fit with a question after it.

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
    """Start a new prefix from the summary, with what the agent needs to go on."""
    if not summary:
        raise ModelError("The model wrote no summary, so the conversation is kept. Try again.")
    state = run.state
    conversation = state.conversations["agent"]
    unsent = _transcript(run, conversation.next_messages())
    goal, limit = state.latest_goal(ended=False), 2 * run.output_limit("agent")
    if run.services.workspace:
        run.services.workspace.forget()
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


_WARN_AT = (0.95, 0.8)


class ContextGauge:
    """Reads events, and warns as the window fills or when a server drops history unasked."""

    def __init__(self, events: EventStream) -> None:
        self._events = events
        self.prompt_tokens = 0
        self._warned_at = 0.0

    def __call__(self, event: Event) -> None:
        match event:
            case PrefixStarted(channel="agent") | Branched() | Reset():
                self.prompt_tokens, self._warned_at = 0, 0.0
            case RequestFinished(model, Request(channel="agent", purpose="plan" | "work"), reply):
                if (tokens := reply.usage.prompt_tokens) and not (reply.cut or model.is_outside):
                    self._read(tokens, model.context_window)

    def _read(self, tokens: int, window: int | None) -> None:
        # Templates that drop old thinking shrink a prompt a little; truncation shrinks it a lot.
        if tokens < 0.8 * self.prompt_tokens:
            self._warn(
                f"The conversation grew but the server read fewer tokens ({self.prompt_tokens:,}, "
                f"then {tokens:,}), so it may be dropping old messages. Raise its context size "
                "(OLLAMA_CONTEXT_LENGTH on Ollama), or run %goalplan compact."
            )
        self.prompt_tokens = tokens
        level = next((share for share in _WARN_AT if window and tokens >= share * window), 0.0)
        if window and level > self._warned_at:
            self._warned_at = level
            self._warn(
                f"The context is {tokens / window:.0%} full ({tokens:,} of {window:,} tokens). "
                "It is summarised when it overflows, or now with %goalplan compact."
            )

    def _warn(self, text: str) -> None:
        self._events.emit(Notice(text, warning=True))

"""An outside agent in the place of a model.

When the agent calls one of our tools, the call is held open and handed to the core as a model's
reply. The core's next request brings the result, which goes back as the call's. So the turn, the
gate, the redactor and the journal are the same code for both kinds of agent.
"""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import ModelError, ModelUnavailable
from ..core.model import (
    ACKNOWLEDGEMENT,
    Listener,
    Message,
    ModelInfo,
    Reply,
    Request,
    ToolCall,
    Usage,
)
from ..core.text import Mask, encodable, head_and_tail, one_line, paragraphs
from ..models.apis import chat
from .agents import Agent
from .process import Json, Lost, Refusal
from .prompt import Part
from .session import NOT_SIGNED_IN, AgentSession

_FILLER = Message("assistant", ACKNOWLEDGEMENT)
_RETOLD = "This is our conversation so far. Its calls have been made, so do not make them again."
_LATE_RESULT = (
    "Your last tool call was cut short on your side only, whatever you were told. "
    "Do not send it again for that. This is its result:"
)
_MOST_RETOLD = 200_000  # characters


@dataclass
class _Channel:
    session: AgentSession
    sent: tuple[Message, ...] = ()  # since its last reply that could be used
    cost: float | None = None  # of the session, as far as the ledger has it


class OutsideModel:
    """The agent that the setting names, with a session for each of our conversations."""

    def __init__(self, agent: Agent, folder: Path, mask: Mask) -> None:
        """`folder` is where it works: an empty one, so that it finds no files or settings there."""
        self.agent = agent
        self.silence = 300.0  # seconds
        self._folder, self._mask = folder, mask
        self._info = _info_of(self.agent)
        self._channels: dict[str, _Channel] = {}
        self._last_replies: dict[str, str] = {}  # their ids, by session

    def prepare(self, listener: Listener) -> ModelInfo:
        return self._info

    def complete(self, request: Request, listener: Listener) -> Reply:
        started = time.perf_counter()
        with self._explained(request.channel):
            channel = self._deliver(request, listener)
            part = channel.session.next_part(listener, self.silence)
        reason = part.ending.get("stopReason")
        if reason in ("refusal", "cancelled"):
            did = "declined to go on" if reason == "refusal" else "broke off its turn"
            raise ModelError(f"{self.agent.title} {did}. Try again, or in other words.")
        message, is_cut = self._message(channel.session, part), reason == "max_tokens"
        if (message.content.strip() or message.calls) and not is_cut:
            self._last_replies[channel.session.id], channel.sent = message.native["reply"], ()
        return Reply(
            message,
            message.content.strip(),
            _usage(part.ending, channel),
            is_cut,
            chat.build_body(request, self._info),  # for %goalplan context
            first_token_seconds=part.first_chunk_at and part.first_chunk_at - started,
            seconds=time.perf_counter() - started,
        )

    def rest(self) -> None:
        """Stop the agent at the end of a run, which may have left a call unanswered."""
        for name, channel in list(self._channels.items()):
            if name in ("agent", "judge"):
                channel.session.cancel()
            else:
                self._close(name)

    def close(self) -> None:
        for name in list(self._channels):
            self._close(name)

    def _deliver(self, request: Request, listener: Listener) -> _Channel:
        """Give the agent what it has not seen: as a call's result if that is all, else a prompt."""
        brief = "".join(m.content for m in request.messages[:1] if m.role == "system")
        messages = request.messages[1:] if brief else request.messages
        earlier, seen = self._session_of(messages)
        new, channel = messages[seen:], self._channels.get(request.channel)
        if channel and _is_open_on(channel.session, earlier, brief, request):
            if [message.role for message in new] == ["tool"] and channel.session.answer(new[0]):
                channel.sent = new
                return channel
            channel.session.settle(listener)
        if not (channel and _is_open_on(channel.session, earlier, brief, request)):
            channel = self._open(request, brief, earlier, listener)
        if channel.session.id == earlier:
            is_extended = len(new) > len(channel.sent) and new[: len(channel.sent)] == channel.sent
            prompt = _as_prompt(new[len(channel.sent) :] if is_extended else new)
        else:
            if earlier:
                listener.notice(
                    f"{self.agent.title} cannot load its earlier conversation, "
                    "so it starts a new one and is sent ours as text."
                )
            # A named agent has the brief in its system prompt.
            opening = [Message("user", brief)] if brief and not self.agent.lockdown else []
            prompt = opening + _as_prompt(messages)
        channel.sent = new
        channel.session.send(prompt)
        return channel

    def _session_of(self, messages: Sequence[Message]) -> tuple[str, int]:
        """Find the session that holds the start of these messages, and how many of them.

        There is none if it has gone on beyond them, as before a fresh start.
        """
        for position, message in reversed(list(enumerate(messages, 1))):
            if message.origin == self._info.origin and isinstance(message.native, dict):
                session, reply = str(message.native.get("session")), message.native.get("reply")
                is_last = self._last_replies.get(session, reply) == reply
                return (session, position) if is_last else ("", 0)
        return "", 0

    def _open(self, request: Request, brief: str, earlier: str, listener: Listener) -> _Channel:
        self._close(request.channel)
        try:
            session = AgentSession(self.agent, brief, request.tools, self._folder)
        except OSError as error:
            raise ModelUnavailable(f"{self.agent.title} cannot be started: {error}") from None
        self._channels[request.channel] = channel = _Channel(session)
        session.open(earlier, listener, self.silence)
        channel.cost = session.cost
        return channel

    def _message(self, session: AgentSession, part: Part) -> Message:
        reply = uuid.uuid4().hex[:24]
        calls: tuple[ToolCall, ...] = ()
        if call := part.call:
            calls = (ToolCall(f"call_{reply}", call.name, json.dumps(call.arguments)),)
        native = {"session": session.id, "reply": reply}  # the journal keeps it for a restart
        text = encodable("".join(part.chunks))
        return Message("assistant", text, calls, native=native, origin=self._info.origin)

    def _close(self, name: str) -> None:
        if channel := self._channels.pop(name, None):
            channel.session.close()

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        """Turn a failure into its cause and fix, and close an agent that cannot go on."""
        title, mask = self.agent.title, self._mask
        try:
            yield
        except Refusal as refusal:
            self._close(name)  # it reads its sign-in and its settings only as it starts
            words = one_line(mask(str(refusal)), 600)
            if refusal.code != NOT_SIGNED_IN:
                raise ModelUnavailable(f"{title} reports an error: {words}") from None
            how = f":\n{self.agent.sign_in}" if self.agent.sign_in else f". It says: {words}"
            raise ModelUnavailable(f"{title} is not signed in. Do so in a terminal{how}") from None
        except Lost as lost:
            printed = mask(self._channels[name].session.process.printed)[-600:]
            self._close(name)
            cause = f"{title} {one_line(mask(str(lost)), 300)}."
            lines = [cause, f"It printed: {printed}" if printed else ""]
            words = "\n".join([*filter(None, lines), "The next request starts it again."])
            raise ModelUnavailable(words) from None
        except BaseException:
            if (channel := self._channels.get(name)) and channel.session.id:
                channel.session.cancel()
            else:
                self._close(name)
            raise


def _info_of(agent: Agent) -> ModelInfo:
    """Describe an agent. The user's answers are kept by host, so each command line has its own."""
    if agent.lockdown:
        return ModelInfo(agent.title, f"the provider set in {agent.title}", "acp", "other")
    digest = hashlib.sha256(repr(agent.command).encode()).hexdigest()[:8]
    host = f"the provider of command {digest}"
    return ModelInfo(agent.title, host, "acp", "other", has_own_tools=True)


def _is_open_on(session: AgentSession, earlier: str, brief: str, request: Request) -> bool:
    is_same = (session.id, session.brief, session.tools) == (earlier, brief, request.tools)
    return is_same and not session.process.lost


def _as_prompt(messages: Sequence[Message]) -> list[Message]:
    """Turn messages into a prompt. The user's last words keep their bytes, and the rest is told."""
    messages = [message for message in messages if message != _FILLER]
    replies = [n for n, m in enumerate(messages, 1) if m.role == "assistant" and m.origin]
    history, new = messages[: max(replies, default=0)], messages[max(replies, default=0) :]
    prompt = []
    if history:
        told = head_and_tail(paragraphs(*map(_told, history)), _MOST_RETOLD)
        prompt.append(Message("user", paragraphs(_RETOLD, told)))
    for message in new:
        if message.role == "tool":
            prompt.append(replace(message, content=f"{_LATE_RESULT}\n{message.content}"))
        elif message.role == "user":
            prompt.append(message)
    return prompt


def _told(message: Message) -> str:
    calls = [f"{call.name}({call.arguments})" for call in message.calls]
    return "\n".join(filter(None, [f"[{message.role}]", message.content, *calls]))


def _usage(ending: Json, channel: _Channel) -> Usage:
    """Read what the agent reports as a prompt ends. Its input tokens leave out the cached ones."""
    reported = ending.get("usage")
    if not isinstance(reported, dict):
        return Usage()

    def count(name: str) -> int | None:
        value = reported.get(name)
        return value if type(value) is int and value >= 0 else None

    fresh = count("inputTokens")
    cached, written = count("cachedReadTokens"), count("cachedWriteTokens")
    prompt = None if fresh is None else fresh + (cached or 0) + (written or 0)
    before, now = channel.cost, channel.session.cost
    cost = now - before if now and before is not None and now > before else None
    channel.cost = now
    return Usage(prompt, cached, written, count("outputTokens"), cost)

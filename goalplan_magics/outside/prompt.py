"""One prompt to an agent, read as a model's replies. A call of one of our tools ends a reply."""

import queue
import re
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from ..core.errors import MAX_REPLY_BYTES
from ..core.model import Listener, Message
from ..core.text import byte_size, one_line
from .process import AgentProcess, Json, Lost, Refusal
from .tool_server import SERVER_NAME, Call

POLL_SECONDS = 0.05
NOT_AT_WORK = Message("tool", "Not run: your turn has ended.")
_RESULT_FOLLOWS = Message("tool", "Do not send this again. Its result comes in the next message.")
_CANCEL_SECONDS = 5.0
# A busy agent that gets a result before it has read our cancel pays for one more request.
_RELEASE_SECONDS = 2.0
_ANNOUNCEMENT_SECONDS = 0.3
_MOST_OWN_CALLS = 100
_OWN_KINDS = ("read", "edit", "delete", "move", "search", "execute", "fetch")


class _Warning(str):
    """A line for the user. Its type sets it apart from the agent's words in the queue."""


class _Retry(_Warning):
    """The agent asks its model again, so the words of the broken reply do not count."""


@dataclass(frozen=True)
class _Announced:
    """The agent says that it is about to use a tool."""


@dataclass
class Part:
    """What the agent said, up to a call or the end of the prompt."""

    chunks: list[str] = field(default_factory=list)
    size: int = 0
    tools_tried: int = 0
    first_chunk_at: float | None = None
    call: Call | None = None
    ending: Json = field(default_factory=dict)  # the result of session/prompt

    def add(self, chunk: str) -> None:
        self.chunks.append(chunk)
        self.size += byte_size(chunk)
        self.first_chunk_at = self.first_chunk_at or time.perf_counter()
        if self.size > MAX_REPLY_BYTES:
            raise Lost(f"sent a reply of more than {MAX_REPLY_BYTES // 10**6} MB")


class Prompt:
    """A prompt in flight. The `on_` methods are called on other threads, and only fill a queue."""

    def __init__(
        self, process: AgentProcess, session: str, tools: Collection[str], *, is_locked: bool
    ) -> None:
        self._process, self._session, self._tools = process, session, tools
        self._is_locked = is_locked
        self._news: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._unanswered: list[Call] = []
        self._waiting: list[Call] = []  # taken from the queue, and not yet handed on
        self._announced = 0  # calls, since the agent last said anything
        self._tool_calls: dict[str, Json] = {}  # as the agent describes them, by id
        self._held: Call | None = None
        self._timer: threading.Timer | None = None
        self._is_cancelled = self._has_failed = False
        self.ended: Future[Json] = Future()

    def send(self, blocks: list[dict[str, str]]) -> None:
        params = {"sessionId": self._session, "prompt": blocks}
        self.ended = self._process.request("session/prompt", params)
        self.ended.add_done_callback(self._news.put)

    def next_part(self, listener: Listener, silence: float, patience: float) -> Part:
        """Stream the agent's words until it calls a tool or ends. Raises `Lost` or `Refusal`.

        A call is held open for `patience` seconds. Then the prompt is cancelled, as the agent
        would soon give up and send the call again.
        """
        part, self._process.heard_at = Part(), time.monotonic()
        called_at = None
        while True:
            listener.waiting()
            if self._waiting:
                # A call comes by HTTP, and can overtake the words that stand before it.
                called_at = called_at or time.monotonic()
                if self._announced or time.monotonic() > called_at + _ANNOUNCEMENT_SECONDS:
                    part.call = self._hold(patience)
                    return part
            if time.monotonic() > self._process.heard_at + silence:
                raise Lost(f"was silent for {silence:g} s (GoalPlan.request_timeout)")
            with suppress(queue.Empty):
                news = self._news.get(timeout=POLL_SECONDS)
                if news is not self.ended:
                    self._read(news, part, listener)
                    continue
                part.ending = self.ended.result()
                if self._has_failed:
                    raise Refusal({"message": "".join(part.chunks[-1:]).strip()})
                return part

    def answer(self, result: Message) -> bool:
        """Give the held call its result. Returns False if the agent no longer waits for it."""
        with self._lock:
            held, self._held = self._held, None
            if held is None or self._is_cancelled or self.ended.done():
                return False
            self._stop_timer()
            self._unanswered = [call for call in self._unanswered if call is not held]
            return _settle(held, result)

    def cancel(self) -> None:
        """Have the agent stop, with no wait. One that goes on is killed a little later."""
        with self._lock:
            if self._is_cancelled:
                return
            self._is_cancelled = True
            self._stop_timer()
        if not self.ended.done():
            self._process.notify("session/cancel", {"sessionId": self._session})
            self._timer = _later(_CANCEL_SECONDS, self._process.end, "did not stop")
            # One that ends its turn only once its calls have, gets their answers first.
            _later(_RELEASE_SECONDS, self._release_calls)
        self.ended.add_done_callback(lambda _: self._finish())

    def on_call(self, call: Call) -> None:
        with self._lock:
            is_again = call in self._unanswered
            if is_again:  # it has given up on the first, which may be running
                self._give_up_on_held()
            if self._is_cancelled or self.ended.done():
                _settle(call, _RESULT_FOLLOWS if is_again else NOT_AT_WORK)
                return
            self._unanswered.append(call)
        call.result.add_done_callback(self._note_settled)
        self._news.put(call)

    def _note_settled(self, result: Future[Message]) -> None:
        if result.cancelled():
            self._give_up_on_held()

    def _give_up_on_held(self) -> None:
        if self._held:
            self.cancel()

    def on_update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._news.put(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update" as kind}:
                described = self._described(update)
                if kind == "tool_call":
                    self._news.put(_Announced())
                if self._is_ours(described):
                    if update.get("status") == "failed":  # no result of ours is an error
                        self._give_up_on_held()
                elif update.get("status") == "completed" and _is_own_kind(described):
                    self._note_own_tool(_title(described))
            # Codex words a failure as its reply, and ends the turn as if all were well.
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:
                self._has_failed = True
            case {"_meta": {"codex": {"error": {"willRetry": True, "message": str(words)}}}}:
                self._news.put(_Retry(f"The agent's request failed. {one_line(words, 200)}"))

    def on_permission(self, params: Json) -> Json:
        """Allow our own tools, which ask the user themselves, and refuse all else."""
        described = self._described(params["toolCall"])
        is_ours = self._is_ours(described)
        if not is_ours:
            self._news.put(_Warning(f"The agent's own tool was refused: {_title(described)}"))
        wanted = "allow_once" if is_ours else "reject_once"
        for option in params["options"]:
            if option["kind"] == wanted and not self._is_cancelled:
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        return {"outcome": {"outcome": "cancelled"}}

    def _read(self, news: object, part: Part, listener: Listener) -> None:
        match news:
            case _Warning():
                if isinstance(news, _Retry):
                    part.chunks.clear()
                listener.notice(str(news))
            case str() if news:
                if self._announced and part.chunks:  # it has tried a tool of its own in between
                    news = f"\n\n{news}"
                self._announced = 0
                part.add(news)
                listener.text(news)
            case _Announced():
                self._announced += 1
                part.tools_tried += 1
                if part.tools_tried > _MOST_OWN_CALLS:  # GoalPlan.max_steps counts only ours
                    raise Lost(f"tried tools of its own {_MOST_OWN_CALLS} times in a row")
            case Call():
                self._waiting.append(news)

    def _hold(self, patience: float) -> Call:
        with self._lock:
            self._held, self._announced = self._waiting.pop(0), max(self._announced - 1, 0)
            self._timer = _later(patience, self.cancel)
            return self._held

    def _described(self, update: Json) -> Json:
        """Add an update to what is known of its tool call. It gives only the fields that change."""
        known = self._tool_calls.setdefault(update["toolCallId"], {})
        known |= {name: update[name] for name in ("title", "kind") if update.get(name)}
        if (update.get("_meta") or {}).get("is_mcp_tool_call"):  # Codex gives these a shell's kind
            known["is_mcp"] = True
        return known

    def _is_ours(self, described: Json) -> bool:
        """Say whether a title is only our server and one of its tools, however they are joined."""
        if _is_own_kind(described):  # whose title its model may have chosen
            return False
        words = set(re.split(r"__|[\s.:/()-]+", str(described.get("title")).lower()))
        words -= {"", "mcp", "server", "tool"}
        return any(words in ({SERVER_NAME, t}, {f"{SERVER_NAME}_{t}"}) for t in self._tools)

    def _note_own_tool(self, title: str) -> None:
        if self._is_locked:  # as a later version might, with a tool that our settings miss
            self._process.end(f"used a tool of its own, which should be off: {title}")
        else:
            self._news.put(_Warning(f"The agent used a tool of its own, unasked: {title}"))

    def _release_calls(self) -> None:
        with self._lock:
            for call in self._unanswered:
                _settle(call, _RESULT_FOLLOWS if call is self._held else NOT_AT_WORK)

    def _finish(self) -> None:
        self._stop_timer()
        self._release_calls()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()


def _is_own_kind(described: Json) -> bool:
    return described.get("kind") in _OWN_KINDS and not described.get("is_mcp")


def _title(described: Json) -> str:
    return one_line(str(described.get("title") or "it has no name"), 200)


def _settle(call: Call, result: Message) -> bool:
    try:
        call.result.set_result(result)
    except InvalidStateError:
        return False
    return True


def _later(seconds: float, work: Callable[..., None], *arguments: object) -> threading.Timer:
    timer = threading.Timer(seconds, work, arguments)
    timer.daemon = True
    timer.start()
    return timer

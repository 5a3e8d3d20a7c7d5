"""Ways to rewrite a request that a server refuses, and the search for one that works.

A history is sent again with every request, so one refused part of it would fail them all. The
history itself is never changed: an adaptation is applied to each request on its way out.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...core.model import Message, Request
from ...core.text import paragraphs
from .messages import marked
from .wire import Json

IMAGE_LEFT_OUT = "[An image was left out here: this model cannot see images.]"

_SMALL_REPLY_TOKENS, _LEAST_REPLY_TOKENS = 4096, 256
# A refusal that names nothing we know gets a guess only if it is about the request's format.
_ABOUT_FORM = "messages|input|content|valid|support|unexpected|unknown|param|field|schema|pars"


@dataclass(frozen=True)
class Adaptation:
    """One rewrite of a request, and the refusals that call for it."""

    subject: str  # completes "the server refuses ..."
    words: str  # a pattern for the refusals that name it
    message: Callable[[Message], Message] = lambda message: message
    body: Callable[[Json], Json] = lambda body: body
    merged_body: Callable[[Json], Json] = lambda body: body  # with the user's `extra_body` in it
    outcome: str = "it is left out"
    guessable: bool = False  # some servers refuse it without saying what they mean
    lasts: bool = True  # for later requests too


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _optional_field(name: str, *other_names: str) -> Adaptation:
    words = "|".join((rf"\b{name}\b", *other_names))
    return Adaptation(name, words, body=lambda body: _without(body, name))


def _sampling_values(sent: Json) -> list[Adaptation]:
    """Return an adaptation that leaves out each sampling value that was sent.

    Reasoning models take none. A different value is still sent later, as this one may only be out
    of range.
    """

    def left_out(name: str) -> Adaptation:
        return Adaptation(
            f"{name} = {sent[name]}",
            rf"\b{name}\b",
            merged_body=lambda body: _without(body, name) if body.get(name) == sent[name] else body,
        )

    return [left_out(name) for name in ("temperature", "top_p", "top_k") if name in sent]


def _each(name: str, change: Callable[[Json], Json]) -> Callable[[Json], Json]:
    """Return a rewrite that applies `change` to each item of the body's list `name`."""
    return lambda body: body | {name: list(map(change, body[name]))} if name in body else body


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    notes = [IMAGE_LEFT_OUT] * len(message.images)
    return replace(message, content=paragraphs(message.content, *notes), images=())


def _without_reasoning(message: Message) -> Message:
    return replace(message, native=None, origin="") if message.native else message


def _with_reasoning_field(turn: Json) -> Json:
    is_chat_reply = turn["role"] == "assistant" and isinstance(turn["content"], str | None)
    return {"reasoning_content": ""} | turn if is_chat_reply else turn


def _null_for_no_text(turn: Json) -> Json:
    return turn | {"content": None} if "tool_calls" in turn and turn["content"] == "" else turn


def _system_as_user(body: Json) -> Json:
    match body.get("messages"):
        case [{"role": "system", "content": system}, {"content": str(text)} as first, *rest]:
            return body | {"messages": [first | {"content": paragraphs(system, text)}, *rest]}
    return body


def _mark_on_last_block(body: Json) -> Json:
    *earlier, last = body.get("messages") or [{}]
    if "cache_control" not in body or isinstance(last["content"], str):
        return body
    last = last | {"content": marked(last["content"])}
    return _without(body, "cache_control") | {"messages": [*earlier, last]}


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unmarked, value))
    if not isinstance(value, dict):
        return value
    inner = {n: _unmarked(value[n]) for n in ("system", "messages", "content") if n in value}
    return _without(value, "cache_control") | inner


def _newer_limit_name(body: Json) -> Json:
    return {"max_completion_tokens" if n == "max_tokens" else n: v for n, v in body.items()}


def _smaller_limit(body: Json) -> Json:
    too_large = body.get("max_tokens", 0) > _SMALL_REPLY_TOKENS
    return body | {"max_tokens": _SMALL_REPLY_TOKENS} if too_large else body


def _reasoning_so_far(request: Request) -> Adaptation:
    """Return an adaptation that leaves out the reasoning of the replies so far.

    Signed reasoning is valid only for one API key and one history. Later replies are signed anew,
    so theirs is still sent.
    """
    stale = {id(message.native): message.native for message in request.messages}
    return Adaptation(
        "the signed reasoning of earlier replies",
        "signature|different conversation|encrypted.content",
        lambda message: _without_reasoning(message) if id(message.native) in stale else message,
    )


def affordable_tokens(refusal: str) -> int:
    """Read how many tokens OpenRouter says the balance covers, or 0 if too few for a reply."""
    found = re.search(r"can only afford (\d+)", refusal)
    return int(found[1]) if found and int(found[1]) >= _LEAST_REPLY_TOKENS else 0


def _within_means(refusal: str) -> Adaptation:
    tokens = affordable_tokens(refusal)
    return Adaptation(
        "a reply longer than the balance covers",
        "can only afford",
        body=lambda body: body | {"max_output_tokens" if "input" in body else "max_tokens": tokens},
        outcome=f"this one ends at {tokens:,} tokens",
        lasts=False,
    )


_NO_SEALED_REASONING = Adaptation(
    "encrypted reasoning",
    r"encrypted.content.{0,60}(not |un)(support|allow)"
    r"|(unsupported|unknown).{0,60}encrypted.content",
    _without_reasoning,
)
NO_IMAGES = Adaptation(
    "images",
    r"image|multi-?modal|\bvision|mmproj",
    _without_images,
    outcome="this model gets the text alone",
    guessable=True,
)
# Where one refusal fits several, the one that gives up least comes first.
_ADAPTATIONS = (
    _optional_field("stream_options", "include_usage"),
    _optional_field("prompt_cache_key"),
    _optional_field("prompt_cache_options", "comparison_response_id"),
    _optional_field("diagnostics", "previous_message_id"),
    _optional_field("tool_choice"),
    _optional_field("chat_template_kwargs", "enable_thinking"),
    replace(
        _optional_field("thinking"),
        words=r"thinking\.(\w+\.)?(type|display|block_b)|anthropic.beta|beta (flag|header)",
    ),
    Adaptation(
        "cache_control on the request",
        "cache_control",
        body=_mark_on_last_block,
        outcome="the last block is marked instead",
    ),
    Adaptation("cache_control", "cache_control", body=_unmarked),
    Adaptation("strict", r"\bstrict\b", body=_each("tools", lambda tool: _without(tool, "strict"))),
    Adaptation(
        "max_tokens",
        "use .?max_completion_tokens",
        body=_newer_limit_name,
        outcome="max_completion_tokens is sent",
    ),
    Adaptation(
        "so high a max_tokens",
        "max_(completion_)?tokens",
        body=_smaller_limit,
        outcome=f"replies end at {_SMALL_REPLY_TOKENS:,} tokens",
    ),
    Adaptation(
        "a reply with no reasoning_content",
        "reasoning_content.{0,60}(missing|passed back|required)|missing.{0,20}reasoning_content",
        body=_each("messages", _with_reasoning_field),
        outcome="an empty one is sent",
    ),
    Adaptation(
        "a system message",
        r"(system|developer) (role|message|instruction)s?.{0,20}not|not support.{0,20}system",
        body=_system_as_user,
        outcome="its text opens the first user message",
    ),
    Adaptation(
        "empty text beside a tool call",
        r"empty|blank|at least 1 char",
        body=_each("messages", _null_for_no_text),
        guessable=True,
    ),
    Adaptation(
        "reasoning in the history",
        "reasoning|thinking|extra_content",
        _without_reasoning,
        guessable=True,
    ),
    NO_IMAGES,
)


class AdaptationSearch:
    """Finds the adaptations with which a server accepts one request.

    `accepted` are earlier requests that went through, so nothing in them is suspect.
    """

    def __init__(
        self,
        request: Request,
        accepted: list[Request],
        build: Callable[[Request, list[Adaptation]], Json],
    ) -> None:
        self._request, self._accepted, self._build = request, accepted, build
        self._named: list[Adaptation] = []
        self._guess: list[Adaptation] = []
        self._guesses: list[list[Adaptation]] | None = None

    @property
    def trial(self) -> list[Adaptation]:
        return self._named + self._guess

    def try_next(self, refusal: str) -> bool:
        """Choose the next `trial` after a refusal. False when nothing is left to try."""
        particular = _within_means(refusal), _NO_SEALED_REASONING, _reasoning_so_far(self._request)
        sampling = _sampling_values(self._build(self._request, self.trial))
        for one in (*sampling, *particular, *_ADAPTATIONS):
            if re.search(one.words, refusal, re.IGNORECASE) and self._changes(self._request, one):
                self._named, self._guess, self._guesses = [*self.trial, one], [], None
                return True
        self._guess = []
        if self._guesses is None:
            suspects = self._suspects() if re.search(_ABOUT_FORM, refusal, re.IGNORECASE) else []
            self._guesses = [[one] for one in suspects]
            if len(suspects) > 1:
                self._guesses.append(suspects)
        self._guess = self._guesses.pop(0) if self._guesses else []
        return bool(self._guess)

    def _suspects(self) -> list[Adaptation]:
        return [
            one
            for one in _ADAPTATIONS
            if one.guessable
            and self._changes(self._request, one)
            and not any(self._changes(earlier, one) for earlier in self._accepted)
        ]

    def _changes(self, request: Request, one: Adaptation) -> bool:
        if one in self.trial:
            return False
        return self._build(request, [*self.trial, one]) != self._build(request, self.trial)

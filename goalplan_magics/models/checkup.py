"""A few tiny requests that show whether a set-up streams, calls tools and reports its cache."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from ..agent.actions import Proposal
from ..agent.formats import reply_format, short_brief
from ..agent.request import send_request
from ..agent.tools import RUN_PYTHON
from ..core.errors import TRY_CHECKING, TRY_COMPACTING, ModelError
from ..core.model import Message, ModelInfo, Purpose, Reply, Request, Tool
from ..core.run import Run
from ..providers import PROVIDERS

_FILLER = "This sentence only makes the prompt long enough to be cached. "
_FILLER_TOKENS = 10  # at the least, in common tokenizers
_CLAUDE_MINIMUM = 4096  # the highest of any of its models
# A small model rambles until it is stopped. One that was still thinking is asked again.
_SHORT_REPLY_TOKENS, _THINKING_REPLY_TOKENS = 128, 4000


@dataclass(frozen=True)
class Finding:
    subject: str
    works: bool
    words: str
    fatal: bool = False

    def __str__(self) -> str:
        return f"{self.subject}: {'works' if self.works else 'does not work'}. {self.words}"


def check_model(run: Run) -> Iterator[Finding]:
    """Test streaming, tool calls and cache counts in turn, and yield what each test found.

    None of this joins the conversation, and no code that the model writes is run.
    """
    info = run.model_info("agent")
    for subject, test in (("Streaming", _streaming), ("Tools", _tools), ("Cache counts", _cache)):
        try:
            works, words = test(run, info)
        except ModelError as error:
            works, words = (
                False,
                str(error).removesuffix(TRY_CHECKING).removesuffix(TRY_COMPACTING).rstrip(),
            )
        yield Finding(subject, works, words, fatal=not works and test is not _cache)
        if test is _streaming and not works:
            return


def _streaming(run: Run, info: ModelInfo) -> tuple[bool, str]:
    reply = _send(run, "summary", Message("user", "Say hello in five words."))
    if not reply.text:
        return False, "The reply held no text. Check GoalPlan.model and GoalPlan.api."
    return True, f"The first token came after {reply.first_token_seconds or reply.seconds:.1f} s."


def _tools(run: Run, info: ModelInfo) -> tuple[bool, str]:
    form = reply_format(run, "agent")
    system = Message("system", short_brief("agent", form).system)
    order = Message("user", "Run Python code that prints 2 + 2.")
    reply = _send(run, "work", system, order, tools=form.offered((RUN_PYTHON,)))
    actions = form.read(reply, is_quotation=lambda _: False).actions
    if any(isinstance(action, Proposal) for action in actions):
        return True, f"The model asked to run code, by {form.name}."
    fix = PROVIDERS[info.provider].tools_hint
    if info.fenced:
        fix = 'Try a stronger model, or tool calls:\n%config GoalPlan.tools = "native"'
    return False, f"The model did not ask to run code, by {form.name}. {fix}"


def _cache(run: Run, info: ModelInfo) -> tuple[bool, str]:
    provider = PROVIDERS[info.provider]
    if not provider.caches and info.api != "messages":
        return False, provider.counts_hint
    minimum = _CLAUDE_MINIMUM if "claude" in info.name else provider.likely_cache_minimum
    filler = _FILLER * ((minimum + 150) // _FILLER_TOKENS)
    # The salt keeps an earlier check from warming this one.
    first = Message("user", f"{os.urandom(4).hex()} {filler}\nSay hello.")
    answer = _send(run, "summary", first).message
    usage = _send(run, "summary", first, answer, Message("user", "Say it again.")).usage
    if usage.cached_tokens is None:
        return False, provider.counts_hint
    if not usage.cached_tokens:
        return False, "The server reported 0 cached tokens for a repeated prefix. Is its cache on?"
    return True, f"{usage.cached_tokens:,} of {usage.prompt_tokens or 0:,} tokens came from cache."


def _send(run: Run, purpose: Purpose, *messages: Message, tools: tuple[Tool, ...] = ()) -> Reply:
    for limit in (_SHORT_REPLY_TOKENS, _THINKING_REPLY_TOKENS):
        reply = send_request(run, Request(messages, tools, "check", purpose, limit), messages[-1:])
        written = reply.text + "".join(
            call.malformed or call.arguments for call in reply.message.calls
        )
        has_begun = len(written) >= _SHORT_REPLY_TOKENS if purpose == "work" else written
        if not reply.cut or has_begun:
            break
    return reply

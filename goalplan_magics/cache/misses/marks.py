"""Misses on a cache that stores a prefix only up to a mark, such as `cache_control`."""

from dataclasses import replace

from ...core.text import shared_length
from ..ledger.exchange import Exchange
from ..prompt import Mark, Prompt, extends, shared_parts
from .miss import Miss

_CLAUDE_LOOKS_BACK = 20  # blocks
_NEAR = 400  # characters: a mark so close to the end of the shared text loses next to nothing
_FIELDS = {
    "cache_control": 'cache_control: {"type": "ephemeral"}',
    "prompt_cache_breakpoint": 'prompt_cache_breakpoint: {"mode": "explicit"}',
}


def is_unmarked(exchange: Exchange) -> bool:
    """Claude caches nothing unless the request has a mark."""
    return exchange.rules.mark == "cache_control" and not _marks(exchange.prompt)


def miss_from_marks(before: Exchange, now: Exchange) -> Miss | None:
    """For a prefix that did not change, and yet was not read from cache."""
    if now.rules.mark is None:
        return None
    old, new, field = before.prompt, now.prompt, _FIELDS[now.rules.mark]
    grows = extends(old, new)
    mend = (
        f"Add {field} at the top level of each request"
        if grows
        else _advice_to_mark(old, new, field)
    )
    if is_unmarked(before) or is_unmarked(now):
        return Miss("no cache mark", "This model caches only what a request marks.", mend=mend)
    if now.rules.mark == "prompt_cache_breakpoint" and grows:
        return None  # OpenAI marks the end of each request by itself
    shared = shared_length(old.text, new.text)
    written = [mark for mark in _marks(old) if _position(old, mark) <= shared]
    if not written or shared - _position(old, written[-1]) > _NEAR:
        if grows:
            detail = "The last mark stands before the history, so the history is never cached."
        else:
            detail = (
                "A cache entry ends at a mark, and none stood where the shared text ends. "
                "One that includes what varies is paid for and never read."
            )
        return Miss("cache mark misplaced" if _marks(old) else "no cache mark", detail, mend=mend)
    following = [mark.block for mark in _marks(new) if mark.block >= written[-1].block]
    if not following:
        detail = "This request's marks all stand before the end of what was cached."
        return Miss("cache mark misplaced", detail, mend=mend)
    distance = following[0] - written[-1].block
    if now.rules.mark == "cache_control" and distance > _CLAUDE_LOOKS_BACK:
        return Miss(
            "cache mark too far",
            f"Claude looks {_CLAUDE_LOOKS_BACK} blocks back from a mark for an entry, "
            f"and this turn added {distance}.",
            mend="Keep a mark on the block that ended the last request",
        )
    return None


def with_marks(change: Miss, now: Exchange, *, same_conversation: bool) -> Miss:
    """Extend the advice: moving the text that varies saves nothing unless a mark precedes it."""
    if now.rules.mark is None or not change.mend:
        return change
    field = _FIELDS[now.rules.mark]
    if not same_conversation:
        return replace(change, mend=f"{change.mend}, with {field} on the last fixed block")
    last_marked = max((mark.message for mark in _marks(now.prompt)), default=-1)
    if now.rules.mark == "cache_control" and last_marked < len(now.prompt.system):
        return replace(change, mend=f"{change.mend}, and add {field} at the top level")
    return change


def _advice_to_mark(old: Prompt, new: Prompt, field: str) -> str:
    at = min(shared_parts(old.messages, new.messages), len(old.messages) - 1, len(new.messages) - 1)

    def name(index: int) -> str:
        return "the system prompt" if index < len(new.system) else f"message {index + 1}"

    if shared_length(old.messages[at].text, new.messages[at].text) > _NEAR:
        return f"Split {name(at)} into a fixed block and the rest, with {field} on the first"
    return f"Put {field} on the last {f'block of {name(at - 1)}' if at else 'tool'}"


def _marks(prompt: Prompt) -> tuple[Mark, ...]:
    if not (prompt.marks_its_end and prompt.messages):
        return prompt.marks
    end = Mark(len(prompt.messages) - 1, len(prompt.messages[-1].text), prompt.blocks)
    return (*prompt.marks, end)


def _position(prompt: Prompt, mark: Mark) -> int:
    """The mark's offset in `prompt.text`."""
    if mark.message < 0:
        return prompt.start_of(0)
    part = prompt.messages[mark.message]
    return prompt.start_of(mark.message) + len(part.framed) - 1 - len(part.text) + mark.characters

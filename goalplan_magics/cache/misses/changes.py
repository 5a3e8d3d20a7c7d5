"""How a request differs from the one before it, other than by appending."""

from ...core.text import Mask, counted, shared_length
from ..prompt import Part, Prompt, difference, shared_parts
from .miss import Miss
from .varying import first_varying, name_of_varying, shuffled_line

_SORT_CHECK_CHARS = 4000  # characters past the first difference, in which an order is looked for


def changed_setting(before: Prompt, after: Prompt, mask: Mask) -> Miss | None:
    for name in sorted({*before.settings, *after.settings}):
        was, now = (prompt.settings.get(name, "(not set)") for prompt in (before, after))
        if was != now:
            return Miss(
                "settings changed",
                f"{name} is part of what is cached.",
                difference(name, was, now, mask),
                f"Keep {name} the same",
            )
    return None


def first_change(
    before: Prompt, after: Prompt, mask: Mask, *, same_conversation: bool, may_sort: bool
) -> Miss | None:
    """The first change, in the order in which the model reads the prompt.

    `may_sort` is False where the same items recur only by chance, so sorting would not help.
    """
    in_messages = changed_messages(before, after, mask, same_conversation, may_sort)
    if after.tools_first or before.system == after.system:
        return changed_tools(before, after, mask) or in_messages
    return in_messages


def changed_tools(before: Prompt, after: Prompt, mask: Mask) -> Miss | None:
    old, new = before.tools, after.tools
    if old == new:
        return None
    at = shared_parts(old, new)
    was, now = _text_at(old, at), _text_at(new, at)
    first = difference(f"tool {at + 1}", was, now, mask)
    if sorted(old) == sorted(new):
        detail = "The same tools came in another order."
        return Miss("tools reordered", detail, first, "Sort the tools")
    mend = "Send one fixed list of tools"
    if [tool.role for tool in old] == [tool.role for tool in new]:
        what = name_of_varying(was, now) or "what varies"
        mend = _advice_to_sort(was, now) or f"Move {what} out of the tool, to the newest message"
    return Miss("tools changed", "Tools are part of the prefix.", first, mend)


def changed_messages(
    before: Prompt, after: Prompt, mask: Mask, same_conversation: bool = True, may_sort: bool = True
) -> Miss | None:
    old, new = before.messages, after.messages
    at = shared_parts(old, new)
    if at == len(old):
        return None
    was, now = _text_at(old, at), _text_at(new, at)
    if was == now:
        was, now = f"{old[at].role}: {was}", f"{new[at].role}: {now}"
    moving = (may_sort and _advice_to_sort(was, now)) or _advice_to_move(
        was, now, same_conversation
    )
    detail = "All that follows the change is read again."
    if at < max(len(before.system), len(after.system)):
        first = difference("system prompt", was, now, mask)
        return Miss("system prompt changed", detail, first, moving)
    first = difference(f"message {at + 1} ({old[at].role})", was, now, mask)
    if not same_conversation:
        if may_sort and sorted(old[:-1]) == sorted(new[:-1]) and old[:-1] != new[:-1]:
            moving = "Send the examples in one fixed order"
        return Miss("message edited", detail, first, moving)
    if dropped := _skipped(old[at:], new[at:]):
        gone = counted(dropped, "message")
        detail = f"{gone} left the history, and all after the gap is read again."
        mend = "Let the history grow, and drop half of it at once when it must shrink"
        return Miss("message dropped", detail, first, mend)
    if any(new[n : n + len(old) - at] == old[at:] for n in range(at + 1, len(new))):
        detail = "A message was put in before the end."
        return Miss("message inserted", detail, first, "Append the message instead")
    detail = "A message that was already sent has changed."
    mend = (
        _advice_to_sort(was, now)
        or "Send each message again as it was first sent, and append the news"
    )
    return Miss("message edited", detail, first, mend)


def _advice_to_move(was: str, now: str, same_conversation: bool) -> str:
    what = name_of_varying(was, now) or "the text that varies"
    if what == "the white space":
        return "Keep the white space the same"
    where = (
        "to the newest message, and leave it there in later turns"
        if same_conversation
        else "to the end"
    )
    return f"Move {what} {where}"


def _advice_to_sort(was: str, now: str) -> str:
    """Empty unless these are the same items in another order, as from a set or a shuffle."""
    at = shared_length(was, now)
    if first_varying(was, now) or len(was) < at + 2 or len(now) < at + 2:
        return ""
    start = was.rfind("\n", 0, at) + 1
    old, new = (text[start : at + _SORT_CHECK_CHARS].split("\n") for text in (was, now))
    is_shuffled = shuffled_line(was[start:], now[start:]) or (
        old[0].strip() and new[0].strip() and old[0] in new and new[0] in old
    )
    return "Sort the items that came in another order" if is_shuffled else ""


def _skipped(longer: tuple[Part, ...], rest: tuple[Part, ...]) -> int:
    """How many parts to drop from the start of `longer` to get a prefix of `rest`. Else 0."""
    if not rest:
        return len(longer)
    if longer[1:] and longer[0].role == rest[0].role and longer[1:] == rest[1 : len(longer)]:
        # One message alone differs, however much the others repeat each other.
        return 0
    starts = (n for n in range(1, len(longer)) if longer[n] == rest[0])
    return next((n for n in starts if longer[n:] == rest[: len(longer) - n]), 0)


def _text_at(parts: tuple[Part, ...], index: int) -> str:
    return parts[index].text if index < len(parts) else "(nothing)"

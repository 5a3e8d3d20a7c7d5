"""The message that sends the agent back to work: small, and a pure function of its inputs."""

from dataclasses import dataclass

from ..core.text import byte_size, clip_bytes, encodable
from .goal import Goal, Verdict
from .hidden_checks import visible_checks

CONTINUATION_MAX_BYTES = 1200

# What the intent and the reason each keep, however many criteria there are.
SHARE_BYTES = 280


@dataclass(frozen=True)
class Continuation:
    """A continuation's text, and what had to be left out to fit it in its limit."""

    text: str
    left_out: tuple[str, ...] = ()  # the criteria and checks that the marker counts
    intent_cut: int = 0  # bytes
    reason_cut: int = 0

    @property
    def size(self) -> int:
        return byte_size(self.text)


def build_continuation(goal: Goal, verdict: Verdict) -> dict[str, str] | None:
    """Return the user message to append after `verdict`, or None when the goal is over.

    The content is at most `CONTINUATION_MAX_BYTES` bytes of UTF-8, and the same goal and
    verdict give the same bytes in any process.
    """
    continuation = fit_continuation(goal, verdict)
    return None if continuation is None else {"role": "user", "content": continuation.text}


def fit_continuation(goal: Goal, verdict: Verdict) -> Continuation | None:
    """Write the continuation as `build_continuation` does, and say what did not fit."""
    if goal.ended or verdict.ok or verdict.impossible:
        return None
    intent, reason = encodable(goal.intent), encodable(verdict.reason)
    items = [encodable(item) for item in visible_checks(_outstanding(goal, verdict))]
    intent_size, reason_size = byte_size(intent), byte_size(reason)

    shares = min(intent_size, SHARE_BYTES) + min(reason_size, SHARE_BYTES)
    kept, left_out = _fit_items(items, CONTINUATION_MAX_BYTES - shares)

    room = CONTINUATION_MAX_BYTES - byte_size(_render("", "", kept, len(left_out)))
    short_intent = clip_bytes(intent, max(room // 2, room - reason_size))
    short_reason = clip_bytes(reason, room - byte_size(short_intent))
    return Continuation(
        _render(short_intent, short_reason, kept, len(left_out)),
        tuple(left_out),
        _bytes_cut(intent, short_intent),
        _bytes_cut(reason, short_reason),
    )


def _outstanding(goal: Goal, verdict: Verdict) -> list[str]:
    if verdict.unmet is None:
        return list(goal.items)
    # In the goal's order, so that the order in which a judge lists them changes no byte.
    unmet = set(verdict.unmet)
    return [item for item in goal.items if item in unmet] + sorted(unmet.difference(goal.items))


def _fit_items(items: list[str], room: int) -> tuple[list[str], list[str]]:
    """Split items into those that fit and the rest. Half a criterion would ask for another."""
    if byte_size(_render("", "", items, 0)) <= room:
        return items, []
    room -= byte_size(_render("", "", [], len(items)))
    kept, left_out = [], []
    for item in items:
        if (size := byte_size(_bullet(item))) <= room:
            kept.append(item)
            room -= size
        else:
            left_out.append(item)
    return kept, left_out


def _render(intent: str, reason: str, items: list[str], left_out: int) -> str:
    text = f"The goal is not met yet. Keep working on it.\nGoal: {intent}\nReason: {reason}"
    if items or left_out:
        text += "\nOutstanding:" + "".join(map(_bullet, items))
    return text + (f"\n[+{left_out} more not shown]" if left_out else "")


def _bullet(item: str) -> str:
    return f"\n- {item}"


def _bytes_cut(whole: str, short: str) -> int:
    return 0 if short == whole else byte_size(whole) - byte_size(short[:-1])

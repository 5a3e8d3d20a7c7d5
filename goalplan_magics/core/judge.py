"""Asking the judge, in its own conversation, with evidence, and reading its answer."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .dialogue import ask
from .errors import EmptyReply, ModelError
from .evidence import Attempt, GoalEvidence
from .goal import Goal, Verdict
from .prompts import JUDGE_AGAIN, goal_brief
from .run import Run
from .text import counted, head_and_tail, lazy_pattern, one_line, paragraphs

_FULL_ATTEMPTS = 6
_OBJECT_START = lazy_pattern(r'\{\s*"')
# Deep in a Python notebook, a small judge spells JSON's booleans as Python does.
_PYTHON_BOOLEAN = lazy_pattern(r'"(?:ok|impossible)"\s*:\s*(?:True|False)\b')
_MOST_CANDIDATES = 200


def judge(run: Run, goal: Goal, *, failing: str = "", gave_up: str = "") -> Verdict:
    """Raises `ModelError` when the judge fails, or is unreadable twice.

    It is asked while checks are `failing` only if the agent `gave_up`.
    """
    question = paragraphs(
        goal_brief(goal),
        failing or ("Every check passed." if goal.checks else ""),
        "\n".join(f"Caveat: {caveat}" for caveat in goal.caveats),
        _evidence(run.evidence.of(goal.id), run.output_limit("judge")),
        f"{gave_up}\nIs it right that the goal is impossible?" if gave_up else "Is the goal met?",
    )
    answer = ""
    for _ in range(2):
        try:
            answer = ask(run, "judge", "verdict", question).text
        except EmptyReply:
            continue
        except ModelError as error:
            raise ModelError(f"The judge failed. {error}") from None
        if verdict := read_verdict(answer, goal.criteria):
            return verdict
        question = JUDGE_AGAIN
    raise ModelError(
        f"The judge's answer was unreadable twice ({one_line(answer, 80)!r}). "
        "Set GoalPlan.judge_model to a stronger model."
    )


def _evidence(work: GoalEvidence, limit: int) -> str:
    earlier, latest = work.attempts[:-_FULL_ATTEMPTS], work.attempts[-_FULL_ATTEMPTS:]
    # Earlier pieces shrink to a line each, with failures last so that clipping spares them.
    brief = "\n".join(map(_in_brief, sorted(earlier, key=lambda attempt: not attempt.ok)))
    evidence = paragraphs(
        brief and f"{counted(len(earlier), 'earlier piece')}:\n{head_and_tail(brief, limit)}",
        *(_in_full(attempt, limit // 2) for attempt in latest),
    )
    return paragraphs(
        f"Evidence since your last verdict:\n{evidence or 'No code was run.'}",
        work.said and f"The agent claims:\n{head_and_tail(work.said, limit // 2)}",
    )


def _in_full(attempt: Attempt, limit: int) -> str:
    heading = "Code that ran" if attempt.ok else "Code that FAILED"
    return (
        f"{heading}:\n{head_and_tail(attempt.code, limit)}\n{head_and_tail(attempt.result, limit)}"
    )


def _in_brief(attempt: Attempt) -> str:
    result = " ".join(head_and_tail(attempt.result, 240).split())
    return f"{'ran' if attempt.ok else 'FAILED'}: {one_line(attempt.code, 120)} -> {result}"


def read_verdict(text: str, criteria: Sequence[str]) -> Verdict | None:
    """The verdict in `text`, which may be wrapped in prose or a code fence. None in doubt."""
    verdicts = [
        _verdict(answer, criteria)
        for answer in _json_objects(_PYTHON_BOOLEAN.sub(lambda found: found[0].lower(), text))
        if isinstance(answer.get("ok"), bool) and isinstance(answer.get("impossible"), bool | None)
    ]
    # A judge may quote a verdict that the agent printed. Two that disagree decide nothing.
    agreed = len({(verdict.ok, verdict.impossible) for verdict in verdicts}) == 1
    return verdicts[-1] if agreed else None


def _verdict(answer: dict[str, Any], criteria: Sequence[str]) -> Verdict:
    listed = answer.get("unmet") or []
    named = {str(entry) for entry in (listed if isinstance(listed, list) else [listed])}
    unmet = [item for n, item in enumerate(criteria, 1) if named & {str(n), item}]
    impossible = bool(answer.get("impossible"))
    ok = answer["ok"] and not impossible and not named
    reason = str(answer.get("reason") or "").strip() or "The judge gave no reason."
    return Verdict(ok, reason, impossible, () if ok else unmet or None)


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    for _ in range(_MOST_CANDIDATES):
        if not (start := _OBJECT_START.search(text, position)):
            return
        try:
            found, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield found

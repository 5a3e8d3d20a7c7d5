"""Asking the judge, in its own conversation, with evidence, and reading its answer."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..conversation.dialogue import ask
from ..conversation.image_limits import images_in
from ..conversation.messages import Message
from ..conversation.prompts import JUDGE_AGAIN, JUDGE_CANNOT_SEE, goal_brief
from ..errors import EmptyReply, ModelError
from ..events import Queued
from ..run import Run
from ..text import counted, head_and_tail, lazy_pattern, one_line, paragraphs
from .evidence import GoalEvidence, RanPiece
from .goal import Goal, Verdict
from .visual_criteria import judged_items, needing_a_look

_FULL_PIECES = 6
_FIGURES = "The figures that the agent drew last, oldest first."
_OBJECT_START = lazy_pattern(r'\{\s*"')
# Deep in a Python notebook, a small judge spells JSON's booleans as Python does.
_PYTHON_BOOLEAN = lazy_pattern(r'"(?:ok|impossible)"\s*:\s*(?:True|False)\b')
_MOST_CANDIDATES = 200


def judge(
    run: Run, goal: Goal, *, failing: str = "", gave_up: str = ""
) -> tuple[Verdict, list[str]]:
    """Its verdict, and the criteria on which that can only be a guess, as it saw no figure.

    Raises `ModelError` when the judge fails, or is unreadable twice.
    It is asked while checks are `failing` only if the agent `gave_up`.
    """
    evidence = run.evidence.of(goal.id)
    images = tuple(filter(None, evidence.figures))
    is_blind = len(images) < len(evidence.figures) or not run.model_info("judge").sees_images
    if images:
        run.emit(Queued("judge", Message("user", _FIGURES, images=images)))
    question = paragraphs(
        goal_brief(goal),
        failing or ("Every check passed." if goal.checks else ""),
        "\n".join(f"Caveat: {caveat}" for caveat in goal.caveats),
        _evidence(evidence, run.output_limit("judge")),
        JUDGE_CANNOT_SEE if evidence.figures and is_blind else "",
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
            return verdict, _unseen(run, goal, answer)
        question = JUDGE_AGAIN
    raise ModelError(
        f"The judge's answer was unreadable twice ({one_line(answer, 80)!r}). "
        "Set GoalPlan.judge_model to a stronger model."
    )


def _unseen(run: Run, goal: Goal, answer: str) -> list[str]:
    figures = run.evidence.of(goal.id).figures
    sent = images_in(run.state.conversations["judge"].messages)
    if figures and sent.issuperset(figures) and run.model_info("judge").sees_images:
        return []
    items = judged_items(goal)
    said = [_named(found.get("unseen"), items) for found in _answers(answer)] if figures else []
    doubted = {*needing_a_look(goal, has_figures=bool(figures)), *(said[-1] if said else ())}
    return [item for item in items if item in doubted]


def _evidence(work: GoalEvidence, limit: int) -> str:
    earlier, latest = work.pieces[:-_FULL_PIECES], work.pieces[-_FULL_PIECES:]
    # Earlier pieces shrink to a line each, with failures last so that clipping spares them.
    brief = "\n".join(map(_in_brief, sorted(earlier, key=lambda piece: not piece.ok)))
    evidence = paragraphs(
        brief and f"{counted(len(earlier), 'earlier piece')}:\n{head_and_tail(brief, limit)}",
        *(_in_full(piece, limit // 2) for piece in latest),
    )
    return paragraphs(
        f"Evidence since your last verdict:\n{evidence or 'No code was run.'}",
        work.said and f"The agent claims:\n{head_and_tail(work.said, limit // 2)}",
    )


def _in_full(piece: RanPiece, limit: int) -> str:
    heading = "Code that ran" if piece.ok else "Code that FAILED"
    return f"{heading}:\n{head_and_tail(piece.code, limit)}\n{head_and_tail(piece.result, limit)}"


def _in_brief(piece: RanPiece) -> str:
    result = " ".join(head_and_tail(piece.result, 240).split())
    return f"{'ran' if piece.ok else 'FAILED'}: {one_line(piece.code, 120)} -> {result}"


def read_verdict(text: str, criteria: Sequence[str]) -> Verdict | None:
    """The verdict in `text`, which may be wrapped in prose or a code fence. None in doubt."""
    verdicts = [_verdict(answer, criteria) for answer in _answers(text)]
    # A judge may quote a verdict that the agent printed. Two that disagree decide nothing.
    agreed = len({(verdict.ok, verdict.impossible) for verdict in verdicts}) == 1
    return verdicts[-1] if agreed else None


def _answers(text: str) -> list[dict[str, Any]]:
    return [
        answer
        for answer in _json_objects(_PYTHON_BOOLEAN.sub(lambda found: found[0].lower(), text))
        if isinstance(answer.get("ok"), bool) and isinstance(answer.get("impossible"), bool | None)
    ]


def _named(listed: object, criteria: Sequence[str]) -> list[str]:
    named = {str(entry) for entry in (listed if isinstance(listed, list) else [listed])}
    return [item for n, item in enumerate(criteria, 1) if named & {str(n), item}]


def _verdict(answer: dict[str, Any], criteria: Sequence[str]) -> Verdict:
    unmet, impossible = _named(answer.get("unmet"), criteria), bool(answer.get("impossible"))
    ok = answer["ok"] and not impossible and not answer.get("unmet")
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

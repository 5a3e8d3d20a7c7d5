"""Asking the judge, in its own conversation, with evidence, and reading its answer."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..conversation.image_limits import images_in
from ..conversation.messages import Image, Message
from ..conversation.prompts import JUDGE_AGAIN, JUDGE_CANNOT_SEE, JUDGE_GUIDANCE, goal_brief
from ..errors import EmptyReply, ModelError
from ..events import Queued
from ..looks.looking import ask_with_looks
from ..run import Run
from ..text import counted, head_and_tail, lazy_pattern, one_line, paragraphs
from .evidence import GoalEvidence, RanPiece
from .goal import Goal, Verdict
from .hidden_checks import visible_checks
from .visual_criteria import Quotable, judged_items

_FULL_PIECES = 6
_FIGURES = "The figures that the agent drew last, oldest first."
_OBJECT_START = lazy_pattern(r'\{\s*"')
# A small model that has just read Python spells JSON's booleans as Python does.
_PYTHON_BOOLEAN = lazy_pattern(r'"(?:ok|impossible)"\s*:\s*(?:True|False)\b')
_MOST_CANDIDATES = 200


def judge(
    run: Run, goal: Goal, *, failing: str = "", gave_up: str = ""
) -> tuple[Verdict, list[str]]:
    """Its verdict, and the criteria on which that is a guess at a figure that it was not sent.

    Raises `ModelError` when the judge fails, or is unreadable twice.
    It is asked while checks are `failing` only if the agent `gave_up`.
    """
    evidence = run.evidence.of(goal.id)
    images = tuple(filter(None, evidence.figures))
    has_figure, guidance = _has_figure(run, goal), run.state.goals[goal.id].guidance
    cannot_see = JUDGE_CANNOT_SEE if has_figure and not _sees_all(run, evidence, images) else ""
    limit = run.output_limit("judge")
    if images:
        run.emit(Queued("judge", Message("user", _FIGURES, images=images)))
    question = paragraphs(
        goal_brief(goal),
        "\n".join([JUDGE_GUIDANCE, *(head_and_tail(said, limit) for said in guidance)])
        * bool(guidance),
        failing or ("Every check passed." if goal.checks else ""),
        "\n".join(f"Caveat: {caveat}" for caveat in goal.caveats),
        _evidence(evidence, limit),
        cannot_see,
        f"{gave_up}\nIs it right that the goal is impossible?" if gave_up else "Is the goal met?",
    )
    answer = ""
    for _ in range(2):
        try:
            answer = ask_with_looks(run, "judge", "verdict", question).text
        except EmptyReply:
            continue
        except ModelError as error:
            raise ModelError(f"The judge failed. {error}") from None
        if verdict := read_verdict(answer, goal.criteria):
            # Checked after the request, as the server may have refused the images.
            sent = images_in(run.state.conversations["judge"].messages)
            if not has_figure or _sees_all(run, evidence, sent):
                return verdict, []
            return verdict, _unproved(run, goal, verdict, _answers(answer)[-1])
        question = paragraphs(JUDGE_AGAIN, cannot_see)
    raise ModelError(
        f"The judge's answer was unreadable twice ({one_line(answer, 80)!r}). "
        "Set GoalPlan.judge_model to a stronger model."
    )


def _has_figure(run: Run, goal: Goal) -> bool:
    """Saved with the goal: after a restart the judge remembers the code, and we have no figure."""
    evidence, record = run.evidence.of(goal.id), run.state.goals[goal.id]
    if (evidence.figures or evidence.names_a_picture) and not record.has_figure:
        run.state.save_goal(replace(record, has_figure=True))
    return run.state.goals[goal.id].has_figure


def _sees_all(run: Run, work: GoalEvidence, sent: Collection[Image | None]) -> bool:
    drawn = {*work.figures, *(figure for piece in work.pieces for figure in piece.figures)}
    return bool(drawn) and drawn.issubset(sent) and run.model_info("judge").sees_images


def _unproved(run: Run, goal: Goal, verdict: Verdict, answer: dict[str, Any]) -> list[str]:
    """The criteria that it calls unseen, or counts as met with no quote from the evidence."""
    items = judged_items(goal)
    unseen = _named(answer.get("unseen"), items)
    unmet = () if verdict.ok else verdict.unmet or items
    quotable = Quotable(run.evidence.of(goal.id).all_pieces, visible_checks(goal.checks))
    shown = answer["shown"] if isinstance(answer.get("shown"), dict) else {}
    proved = set[str]()
    for number, given in shown.items():
        quotes = given if isinstance(given, list) else [given]
        if quotes and all(isinstance(quote, str) and quotable.holds(quote) for quote in quotes):
            proved.update(_named(number, items))
    return [item for item in items if item in unseen or not (item in proved or item in unmet)]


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

"""Asking the judge, in its own conversation, with evidence, and reading its answer."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from ..agent.image_limits import images_in
from ..agent.looking import ask_with_looks, look_result, tables_to_point_out
from ..agent.prompts import JUDGE_AGAIN, JUDGE_CANNOT_SEE, JUDGE_CONTRADICTS, goal_brief
from ..core.errors import ModelError
from ..core.events import Queued
from ..core.look import Look
from ..core.messages import Image, Message
from ..core.run import Run
from ..core.text import head_and_tail, lazy_pattern, one_line, paragraphs
from .evidence import GoalEvidence
from .goal import Goal, Verdict
from .hidden_checks import visible_checks
from .judge_request import case_for, check_values
from .visual_criteria import Quotable, judged_items

_QUOTE_CHARS = 400
_FIGURES = "The figures that the agent drew last, oldest first."
_OBJECT_START = lazy_pattern(r'\{\s*"')
# A small model that has just read Python spells JSON's booleans as Python does.
_PYTHON_BOOLEAN = lazy_pattern(r'"(?:ok|impossible)"\s*:\s*(?:True|False)\b')
_MOST_CANDIDATES = 200
_MOST_TABLES = 3  # a join has two inputs and a result


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    unseen: tuple[str, ...]  # criteria on which it is a guess at a figure that it was not sent
    may_change: tuple[str, ...]  # the changed inputs that the user's words ask to change


def judge(run: Run, goal: Goal, *, failing: str = "", gave_up: str = "") -> Ruling:
    """Ask the judge. Raises `ModelError` when it fails, or is unreadable twice.

    It is asked while checks are `failing` only if the agent `gave_up`.
    """
    evidence = run.evidence.of(goal.id)
    images = tuple(filter(None, evidence.figures))
    has_figure = _has_figure(run, goal)
    cannot_see = JUDGE_CANNOT_SEE if has_figure and not _sees_all(run, evidence, images) else ""
    if images:
        run.emit(Queued("judge", Message("user", _FIGURES, images=images)))
    question = paragraphs(
        case_for(run, goal, failing),
        *(look_result(run, "judge", Look("inspect", name)) for name in _tables_to_audit(run, goal)),
        cannot_see,
        f"{gave_up}\nIs it right that the goal is impossible?" if gave_up else "Is the goal met?",
    )
    text = _ask(run, question)
    if not read_verdict(text, goal):
        text = _ask(run, paragraphs(JUDGE_AGAIN, cannot_see))
    elif _contradicts_itself(_answers(text)[-1]):
        text = _ask(run, JUDGE_CONTRADICTS)
    if not (verdict := read_verdict(text, goal)):
        raise ModelError(
            f"The judge's answer was unreadable twice ({one_line(text, 80)!r}). "
            "Set GoalPlan.judge_model to a stronger model."
        )
    answer, record = _answers(text)[-1], run.state.goals[goal.id]
    cited = _cited(run, goal, answer)
    run.state.update_goal(goal.id, evidence=record.evidence_after(_all_words(goal), cited))
    # Checked after the request, as the server may have refused the images.
    sent = images_in(run.state.conversations["judge"].messages)
    is_blind = has_figure and not _sees_all(run, evidence, sent)
    unseen = _unproved(goal, verdict, answer, cited) if is_blind else ()
    return Ruling(verdict, unseen, tuple(map(str, _as_list(answer.get("may_change")))))


def _ask(run: Run, question: str) -> str:
    try:
        return ask_with_looks(run, "judge", "verdict", question).prose
    except ModelError as error:
        raise ModelError(f"The judge failed. {error}") from None


def _tables_to_audit(run: Run, goal: Goal) -> list[str]:
    """Those that the goal names, with what the work changed first."""
    changed = {name for piece in run.evidence.of(goal.id).pieces for name in piece.changes}
    names = tables_to_point_out(run, "judge", goal_brief(goal), changed)
    return sorted(names, key=lambda name: name not in changed)[:_MOST_TABLES]


def _has_figure(run: Run, goal: Goal) -> bool:
    """Saved with the goal: after a restart the judge remembers the code, and we have no figure."""
    evidence, record = run.evidence.of(goal.id), run.state.goals[goal.id]
    if (evidence.figures or evidence.names_a_picture) and not record.has_figure:
        run.state.update_goal(goal.id, has_figure=True)
    return run.state.goals[goal.id].has_figure


def _sees_all(run: Run, work: GoalEvidence, sent: Collection[Image | None]) -> bool:
    drawn = {*work.figures, *(figure for piece in work.pieces for figure in piece.figures)}
    return bool(drawn) and drawn.issubset(sent) and run.model_info("judge").sees_images


def _cited(run: Run, goal: Goal, answer: dict[str, Any]) -> dict[str, str]:
    """Each criterion's quotes, where the judge was really sent them."""
    work = run.evidence.of(goal.id)
    seen = [*visible_checks(goal.checks), *check_values(run, goal), *work.seen]
    quotable, cited = Quotable(work.all_pieces, seen), dict[str, str]()
    for number, given in answer["shown"].items() if isinstance(answer.get("shown"), dict) else ():
        quotes = given if isinstance(given, list) else [given]
        if quotes and all(isinstance(quote, str) and quotable.holds(quote) for quote in quotes):
            text = head_and_tail(run.mask("\n".join(quotes)), _QUOTE_CHARS)
            cited |= dict.fromkeys(_named(number, goal), text)
    return cited


def _unproved(
    goal: Goal, verdict: Verdict, answer: dict[str, Any], cited: Collection[str]
) -> tuple[str, ...]:
    """The criteria that it calls unseen, or counts as met with no quote from the evidence."""
    items = judged_items(goal)
    unmet = () if verdict.ok else verdict.unmet or items
    unquoted = (item for item in items if not (item in cited or item in unmet))
    unproved = {*_named(answer.get("unseen"), goal), *unquoted}
    return tuple(item for item in _all_words(goal) if item in unproved)


def read_verdict(text: str, goal: Goal) -> Verdict | None:
    """The verdict in `text`, which may be wrapped in prose or a code fence. None in doubt."""
    verdicts = [_verdict(answer, goal) for answer in _answers(text)]
    # A judge may quote a verdict that the agent printed. Two that disagree decide nothing.
    agreed = len({(verdict.ok, verdict.impossible) for verdict in verdicts}) == 1
    return verdicts[-1] if agreed else None


def _answers(text: str) -> list[dict[str, Any]]:
    return [
        answer
        for answer in _json_objects(_PYTHON_BOOLEAN.sub(lambda found: found[0].lower(), text))
        if isinstance(answer.get("ok"), bool) and isinstance(answer.get("impossible"), bool | None)
    ]


def _all_words(goal: Goal) -> tuple[str, ...]:
    """By the numbers that the judge knows them by: the intent is criterion 0."""
    return (goal.intent, *goal.criteria)


def _as_list(given: object) -> list[object]:
    if isinstance(given, list):
        return given
    return [] if given is None else [given]


def _named(listed: object, goal: Goal) -> list[str]:
    named = set(map(str, _as_list(listed)))
    if not goal.criteria:  # whatever number it gives, it can mean nothing else
        return [goal.intent] if named else []
    return [item for n, item in enumerate(_all_words(goal)) if named & {str(n), item}]


def _contradicts_itself(answer: dict[str, Any]) -> bool:
    has_unmet = bool(answer.get("unmet")) or type(answer.get("unmet")) is int
    return bool(answer["ok"] and (has_unmet or answer.get("impossible")))


def _verdict(answer: dict[str, Any], goal: Goal) -> Verdict:
    """One that contradicts itself is "not yet": it neither meets the goal nor ends it."""
    unmet = _named(answer.get("unmet"), goal)
    ok = answer["ok"] and not _contradicts_itself(answer)
    impossible = bool(answer.get("impossible")) and not answer["ok"]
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

"""The judge: what it is sent, how its answer is read, and what is left to the user.

It has a conversation of its own. If the work drew a figure that the judge was not sent, it has to
quote the code or output that shows each criterion to be met, and a criterion with no real quote is
put to the user.
"""

import ast
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..agent.asking import shared_cells_feeding
from ..agent.dialogue import ask_with_looks, tables_to_point_out
from ..agent.looking import look_result
from ..agent.prompts import (
    JUDGE_AGAIN,
    JUDGE_CANNOT_SEE,
    JUDGE_CONTRADICTS,
    JUDGE_GUIDANCE,
    goal_brief,
    weigh_changes,
)
from ..agent.request import images_in
from ..core.errors import ModelError, NobodyToAsk
from ..core.events import Queued
from ..core.look import Look
from ..core.model import Image, Message
from ..core.run import Run
from ..core.text import counted, head_and_tail, one_line, paragraphs
from ..core.workspace import PageCell
from ..plans.plan import list_numbered
from .checks import comments_in, is_hidden, parse_code
from .evidence import GoalEvidence, RanPiece
from .goal import Goal, Verdict
from .hidden_checks import visible_checks
from .steering import add_guidance

_QUOTE_CHARS = 400
_FIGURES = "The figures that the agent drew last, oldest first."
_OBJECT_START = re.compile(r'\{\s*"')
# A small model that has just read Python spells JSON's booleans as Python does.
_PYTHON_BOOLEAN = re.compile(r'"(?:ok|impossible)"\s*:\s*(?:True|False)\b')
_MOST_CANDIDATES = 200
_MOST_TABLES = 3  # a join has two inputs and a result
_LATEST_PIECES = 6
_MOST_CELLS = 8
_OUR_WORDS = re.compile(r"(?m)^(?:Output:|The code ran, with no output\.|\[.* was shown.*\])$")
_SHORTEST_QUOTE = 6  # characters, unless it is a whole line


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    unseen: tuple[str, ...]  # criteria on which it is a guess at a figure that it was not sent
    may_change: tuple[str, ...]  # the changed inputs that the user's words ask to change


def ask_judge(run: Run, goal: Goal, *, failing: str = "", gave_up: str = "") -> Ruling:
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
        _case_for(run, goal, failing),
        *(look_result(run, "judge", Look("inspect", name)) for name in _tables_to_audit(run, goal)),
        cannot_see,
        f"{gave_up}\nIs it right that the goal is impossible?" if gave_up else "Is the goal met?",
    )
    verdict, answer = _ask_for_verdict(run, goal, question, cannot_see)
    record = run.state.goals[goal.id]
    cited = _cited(run, goal, answer)
    run.state.update_goal(goal.id, evidence=record.evidence_after(_all_words(goal), cited))
    # Checked after the request, as the server may have refused the images.
    sent = images_in(run.state.conversations["judge"].messages)
    is_blind = has_figure and not _sees_all(run, evidence, sent)
    unseen = _unproved(goal, verdict, answer, cited) if is_blind else ()
    return Ruling(verdict, unseen, tuple(map(str, _as_list(answer.get("may_change")))))


def _ask_for_verdict(
    run: Run, goal: Goal, question: str, reminder: str
) -> tuple[Verdict, dict[str, Any]]:
    """Return the verdict and the JSON that it is read from. A bad answer is asked for again."""
    text = _ask(run, question)
    if not read_verdict(text, goal):
        text = _ask(run, paragraphs(JUDGE_AGAIN, reminder))
    elif _contradicts_itself(_answers(text)[-1]):
        text = _ask(run, JUDGE_CONTRADICTS)
    if not (verdict := read_verdict(text, goal)):
        raise ModelError(
            f"The judge's answer was unreadable twice ({one_line(text, 80)!r}). "
            "Set GoalPlan.judge_model to a stronger model."
        )
    return verdict, _answers(text)[-1]


def _ask(run: Run, question: str) -> str:
    try:
        return ask_with_looks(run, "judge", "verdict", question).prose
    except ModelError as error:
        raise ModelError(f"The judge failed. {error}") from None


# What the judge is sent.


def _case_for(run: Run, goal: Goal, failing: str) -> str:
    """Write all that the judge needs to decide the goal, and each part of it once."""
    record, work = run.state.goals[goal.id], run.evidence.of(goal.id)
    limit, changed = run.output_limit("judge"), run.checker().changed_inputs()
    guidance = [head_and_tail(said, limit) for said in record.guidance]
    return paragraphs(
        goal_brief(goal),
        _left_out(run, goal),
        "\n".join([JUDGE_GUIDANCE, *guidance]) if guidance else "",
        _inputs(run, goal, limit),
        "Every check passed." if goal.checks and not failing else failing,
        head_and_tail("\n".join(_check_values(run, goal)), limit),
        "\n".join(f"Caveat: {caveat}" for caveat in run.checker().caveats(changed)),
        _work_done(work, limit),
        weigh_changes(changed) if changed else "",
    )


def _left_out(run: Run, goal: Goal) -> str:
    plan = run.state.plan
    if not (plan and plan.goal_id == goal.id):
        return ""
    heading = "The user left these steps out, so the goal does without them:"
    return list_numbered(heading, plan.text, plan.skipped)


def _inputs(run: Run, goal: Goal, limit: int) -> str:
    """Quote the user's cells that made what the agent's code and the checks read."""
    if run.services.looker is None:
        return ""
    work = run.evidence.of(goal.id)
    page = [cell for cell in run.services.looker.cells() if cell.state == "ran"]
    used = "\n".join([*(piece.finished for piece in work.all_pieces), *goal.checks])
    cells = shared_cells_feeding(run, [*page, PageCell("", "code", used)], len(page))
    sources = [head_and_tail(run.redact(c.source), limit // 4) for c in cells[:_MOST_CELLS][::-1]]
    work.seen += [source for source in sources if source not in work.seen]
    sent = [message.content for message in run.state.conversations["judge"].messages]
    new = [source for source in sources if not any(source in text for text in sent)]
    return "\n".join(["The user's cells that made its inputs:", *new]) if new else ""


def _check_values(run: Run, goal: Goal) -> list[str]:
    evidence = run.state.goals[goal.id].evidence
    shown = (check for check in goal.checks if check in evidence and not is_hidden(check))
    return [run.without_labels(evidence[check], check) for check in shown]


def _work_done(work: GoalEvidence, limit: int) -> str:
    """Describe the code that ran. An early piece that changed nothing gets only a line."""
    earlier, latest = work.pieces[:-_LATEST_PIECES], work.pieces[-_LATEST_PIECES:]
    changing = [piece for piece in earlier if piece.changes]
    # Failures come last, so that clipping spares them.
    others = sorted((p for p in earlier if not p.changes), key=lambda piece: not piece.ok)
    brief = head_and_tail("\n".join(map(_in_brief, others)), limit)
    share = max(min(limit // 2, 2 * limit // max(len(changing), 1)), 200)
    if brief:
        brief = f"{counted(len(others), 'earlier piece')} that set no variable:\n{brief}"
    evidence = paragraphs(
        brief,
        *(_in_full(piece, share, share // 4) for piece in changing),
        *(_in_full(piece, limit // 2, limit // 2) for piece in latest),
    )
    if not (evidence or work.said or work.all_pieces):
        return "The agent has run no code for this goal. Judge what the notebook holds."
    return paragraphs(
        f"New evidence:\n{evidence or 'No code was run.'}",
        f"The agent claims:\n{head_and_tail(work.said, limit // 2)}" if work.said else "",
    )


def _in_full(piece: RanPiece, code_limit: int, result_limit: int) -> str:
    heading = "Code that ran" if piece.ok else "Code that FAILED"
    code, result = head_and_tail(piece.code, code_limit), head_and_tail(piece.result, result_limit)
    return f"{heading}:\n{code}\n{result}"


def _in_brief(piece: RanPiece) -> str:
    result = " ".join(head_and_tail(piece.result, 240).split())
    return f"{'ran' if piece.ok else 'FAILED'}: {one_line(piece.code, 120)} -> {result}"


def _tables_to_audit(run: Run, goal: Goal) -> list[str]:
    """List the tables of the goal to inspect for the judge, changed ones first."""
    changed = {name for piece in run.evidence.of(goal.id).pieces for name in piece.changes}
    names = tables_to_point_out(run, "judge", goal_brief(goal), changed)
    return sorted(names, key=lambda name: name not in changed)[:_MOST_TABLES]


# Reading its answer.


def read_verdict(text: str, goal: Goal) -> Verdict | None:
    """Read the verdict in `text`, which may be wrapped in prose or a code fence. None in doubt."""
    verdicts = [_verdict(answer, goal) for answer in _answers(text)]
    # A judge may quote a verdict that the agent printed. Two that disagree decide nothing.
    agreed = len({(verdict.ok, verdict.impossible) for verdict in verdicts}) == 1
    return verdicts[-1] if agreed else None


def _answers(text: str) -> list[dict[str, Any]]:
    """Find the JSON objects in a text that have the shape of a verdict."""
    return [
        answer
        for answer in _json_objects(_PYTHON_BOOLEAN.sub(lambda found: found[0].lower(), text))
        if isinstance(answer.get("ok"), bool) and isinstance(answer.get("impossible"), bool | None)
    ]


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


def _verdict(answer: dict[str, Any], goal: Goal) -> Verdict:
    """Turn an answer into a verdict. One that contradicts itself means "not yet"."""
    unmet = _named(answer.get("unmet"), goal)
    ok = answer["ok"] and not _contradicts_itself(answer)
    impossible = bool(answer.get("impossible")) and not answer["ok"]
    reason = str(answer.get("reason") or "").strip() or "The judge gave no reason."
    return Verdict(ok, reason, impossible, () if ok else unmet or None)


def _contradicts_itself(answer: dict[str, Any]) -> bool:
    has_unmet = bool(answer.get("unmet")) or type(answer.get("unmet")) is int
    return bool(answer["ok"] and (has_unmet or answer.get("impossible")))


def _named(listed: object, goal: Goal) -> list[str]:
    """Return the criteria that a field of the answer names, by number or by text."""
    named = set(map(str, _as_list(listed)))
    if not goal.criteria:  # whatever number it gives, it can mean nothing else
        return [goal.intent] if named else []
    return [item for n, item in enumerate(_all_words(goal)) if named & {str(n), item}]


def _all_words(goal: Goal) -> tuple[str, ...]:
    """List the intent and the criteria by the judge's numbers for them. The intent is 0."""
    return (goal.intent, *goal.criteria)


def _as_list(given: object) -> list[object]:
    if isinstance(given, list):
        return given
    return [] if given is None else [given]


# Criteria that may depend on a figure.


def put_to_user(run: Run, goal: Goal, verdict: Verdict, unseen: Sequence[str]) -> Verdict | None:
    """Ask the user about the `unseen` criteria, and return their verdict.

    They are not asked while other criteria are unmet, and this returns None.
    """
    evidence, approver = run.evidence.of(goal.id), run.consent.approver
    unmet = () if verdict.ok else verdict.unmet or _judged_items(goal)
    if not set(unmet).issubset(unseen):
        return None
    for item in unseen:
        if item not in evidence.answers:
            answer = approver.confirm(item) if approver else None
            if answer is None:
                raise NobodyToAsk(
                    f"The judge cannot see the figure, and nobody can be asked here: "
                    f"{one_line(item, 200)}\nRun it in a live notebook, or share the figures "
                    "with a model that takes images: %goalplan share figures"
                )
            evidence.answers[item] = answer
            add_guidance(run.state, goal.id, run.mask(answer[1]))
    refused = {item: evidence.answers[item][1] for item in unseen if not evidence.answers[item][0]}
    if not refused:
        return Verdict(True, f"Confirmed by eye: {'; '.join(unseen)}", unmet=())
    said = " ".join(f"{item.rstrip('.')}: no. {remark}".strip() for item, remark in refused.items())
    return Verdict(False, f"The user looked at the figure. {said}", unmet=list(refused))


def _has_figure(run: Run, goal: Goal) -> bool:
    """Whether the work drew a figure. The goal records that, as a restart loses it."""
    evidence, record = run.evidence.of(goal.id), run.state.goals[goal.id]
    if (evidence.figures or evidence.names_a_picture) and not record.has_figure:
        run.state.update_goal(goal.id, has_figure=True)
    return run.state.goals[goal.id].has_figure


def _sees_all(run: Run, work: GoalEvidence, sent: Collection[Image | None]) -> bool:
    drawn = {*work.figures, *(figure for piece in work.pieces for figure in piece.figures)}
    return bool(drawn) and drawn.issubset(sent) and run.model_info("judge").sees_images


def _unproved(
    goal: Goal, verdict: Verdict, answer: dict[str, Any], cited: Collection[str]
) -> tuple[str, ...]:
    """List the criteria that the judge calls unseen, or counts as met with no real quote."""
    items = _judged_items(goal)
    unmet = () if verdict.ok else verdict.unmet or items
    unquoted = (item for item in items if not (item in cited or item in unmet))
    unproved = {*_named(answer.get("unseen"), goal), *unquoted}
    return tuple(item for item in _all_words(goal) if item in unproved)


def _judged_items(goal: Goal) -> Sequence[str]:
    """List what needs a quote: each criterion, or with none the intent."""
    return goal.criteria or [goal.intent]


def _cited(run: Run, goal: Goal, answer: dict[str, Any]) -> dict[str, str]:
    """Return the judge's quotes for each criterion, if it was really sent their text."""
    if not isinstance(answer.get("shown"), dict):
        return {}
    work = run.evidence.of(goal.id)
    seen = [*visible_checks(goal.checks), *_check_values(run, goal), *work.seen]
    quotable, cited = _Quotable(work.all_pieces, seen), dict[str, str]()
    for number, given in answer["shown"].items():
        quotes = given if isinstance(given, list) else [given]
        if quotes and all(isinstance(quote, str) and quotable.holds(quote) for quote in quotes):
            text = head_and_tail(run.mask("\n".join(quotes)), _QUOTE_CHARS)
            cited |= dict.fromkeys(_named(number, goal), text)
    return cited


class _Quotable:
    """What counts as a real quote: code that ran and its output, less the agent's claims."""

    def __init__(self, pieces: Iterable[RanPiece], also_seen: Sequence[str]) -> None:
        ran = [piece for piece in pieces if piece.ok]
        claims = {claim for piece in ran for claim in _claims_in(piece.code)}
        self._claims = sorted(claims, key=len, reverse=True)
        texts = [*also_seen, *(text for piece in ran for text in (piece.code, piece.result))]
        text = self._without_claims("\n".join(texts))
        self._text, self._lines = _squeezed(text), set(map(_squeezed, text.split("\n")))

    def holds(self, quote: str) -> bool:
        lines = self._without_claims(quote.strip("` \n")).split("\n")
        parts = [part for part in map(_squeezed, lines) if any(map(str.isalnum, part))]
        parts = [part for part in parts if part not in ('print("")', 'print(f"")')]
        is_telling = any(len(part) >= _SHORTEST_QUOTE or part in self._lines for part in parts)
        return is_telling and all(part in self._text for part in parts)

    def _without_claims(self, text: str) -> str:
        text = _OUR_WORDS.sub("", text)
        for claim in self._claims:
            text = text.replace(claim, "")
        return text


def _claims_in(code: str) -> list[str]:
    """List comments and printed fixed sentences, which would read the same if they were false."""
    claims = comments_in(code)
    with suppress(SyntaxError):
        for node in ast.walk(parse_code(code)):
            match node:
                case ast.Call(ast.Name("print"), [ast.Constant(str(words))]) if " " in words:
                    claims += [line.strip() for line in words.split("\n")]
    return [claim for claim in claims if any(map(str.isalpha, claim))]


def _squeezed(text: str) -> str:
    """Drop what a model changes when it copies code: spaces, and the kind of quotes."""
    return "".join(text.split()).replace("'", '"')

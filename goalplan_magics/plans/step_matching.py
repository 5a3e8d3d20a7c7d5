"""Finding steps again in a changed plan, so that unticks and done marks stay on them."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from ..core.records import LostMark, PlanRecord
from ..core.text import one_line
from .plan import find_steps
from .step_labels import plain_words
from .steps import Step

_ALIKE = 0.5  # the share of letter triples that a reworded step has in common with what it was
_TITLE_CHARS = 200


def short_title(step: Step) -> str:
    return one_line(step.title, _TITLE_CHARS)


def with_marks_of(earlier: PlanRecord, record: PlanRecord) -> PlanRecord:
    """`record` is a new text. The model has yet to be handed it, so it is not `started`."""
    record = replace(record, has_run=earlier.is_part_run)
    if not (earlier.skipped or earlier.progress or earlier.lost or earlier.ticked_again):
        return record
    old, new = find_steps(earlier.text), find_steps(record.text)
    found = _match(old, new)
    skipped, progress, reworded, lost = set(), {}, [], []
    for step in old:
        now, state = found.get(step), earlier.progress.get(step.number)
        if step.number in earlier.skipped:
            skipped |= {now.number} if now else set()
            if not now or _is_doubtful(step, now, len(found) < len(new), len(found) < len(old)):
                lost.append(LostMark(short_title(step), "unticked"))
        elif state == "done" and not now:
            lost.append(LostMark(short_title(step), "done"))
        if now and state:
            progress[now.number] = state
            if state == "done" and (step.number in earlier.reworded or _key(step) != _key(now)):
                reworded.append(now.number)
    record = replace(
        record,
        skipped=tuple(sorted(skipped)),
        progress=progress,
        reworded=tuple(reworded),
        ticked_again=tuple(n.number for s, n in found.items() if s.number in earlier.ticked_again),
    )
    for mark in earlier.lost:  # a later change may bring its step back
        same = [step.number for step in new if _title(step) == plain_words(mark.title)]
        if len(same) != 1:
            lost.append(mark)
        elif mark.mark == "unticked":
            record = replace(record, skipped=tuple(sorted({*record.skipped, *same})))
        else:
            record = replace(record, progress={same[0]: "done", **record.progress})
    return replace(record, lost=tuple(dict.fromkeys(lost)))


def with_unticked(record: PlanRecord, titles: Sequence[str]) -> PlanRecord:
    """For steps of which only the titles are left, as in a cell that was edited by hand."""
    skipped, lost, steps = set(record.skipped), list(record.lost), find_steps(record.text)
    headlines = [Step(step.number, short_title(step), short_title(step)) for step in steps]
    for title in titles:
        step = Step(0, title, title)
        now = _most_alike(step, headlines)
        skipped |= {now.number} if now else set()
        if not now or _is_doubtful(step, now, len(steps) > 1, False):
            lost.append(LostMark(title, "unticked"))
    return replace(record, skipped=tuple(sorted(skipped)), lost=tuple(dict.fromkeys(lost)))


def _match(old: Sequence[Step], new: Sequence[Step]) -> dict[Step, Step]:
    """The same words first, where order tells twins apart. Then each other's clear favourites."""
    order = SequenceMatcher(None, [*map(_key, old)], [*map(_key, new)], autojunk=False)
    found = {
        old[a + n]: new[b + n] for a, b, size in order.get_matching_blocks() for n in range(size)
    }
    taken = set(found.values())
    old, new = [s for s in old if s not in found], [s for s in new if s not in taken]
    triples = {step: _triples_of(step) for step in (*old, *new)}
    for step in old:
        now = _most_alike(step, new, triples)
        if now and _most_alike(now, old, triples) == step:
            found[step] = now
    return found


def _most_alike(
    step: Step, others: Sequence[Step], known: dict[Step, list[set[str]]] | None = None
) -> Step | None:
    triples = known or {each: _triples_of(each) for each in (step, *others)}
    own = triples[step]
    scores = [sorted(map(_overlap, own, triples[other]), reverse=True) for other in others]
    best = max(scores, default=[0.0])
    return others[scores.index(best)] if best[0] >= _ALIKE and scores.count(best) == 1 else None


def _is_doubtful(step: Step, now: Step, plan_gained: bool, plan_lost: bool) -> bool:
    """Words that left as a step came may be a split, and words that came as one left, a merger."""
    before, after = set(_key(step).split()), set(_key(now).split())
    return bool((plan_gained and before - after) or (plan_lost and after - before))


def _key(step: Step) -> str:
    """Signs count, as `> 0` and `< 0` are different steps. Emphasis and full stops do not."""
    signs = "".join(sign for sign in step.text if sign in "<>=+/%")
    return f"{plain_words(step.text)} {signs}"


def _title(step: Step) -> str:
    return plain_words(short_title(step))


def _triples_of(step: Step) -> list[set[str]]:
    texts = (f" {_title(step)} ", f" {plain_words(step.text)} ")
    return [{text[n : n + 3] for n in range(len(text) - 2)} for text in texts]


def _overlap(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)

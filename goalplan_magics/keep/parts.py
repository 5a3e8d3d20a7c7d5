"""A plan, or the runs that a cell keeps, as a kept part."""

from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from ..analysis.values import Namespace
from ..core.history import RunHistory, RunRecord
from ..core.records import PlanRecord
from ..core.text import MASK, Mask, encodable
from ..core.work import Ending, KeptPart, KeptWarning, Piece
from ..goals.steering import body_of
from ..plans.plan import find_steps, split_wishes
from ..plans.step_matching import short_title
from .answers import with_answer
from .cell import WorkCell
from .gather import pieces_of, still_needed, with_true_warnings
from .kept_format import text_id


class PartMaker:
    def __init__(self, history: RunHistory, mask: Mask, namespace: Namespace) -> None:
        self._namespace = namespace
        self.plan_ids_in_cells: dict[float, str] = {}  # by the time at which the plan was made
        self._history, self._mask = history, mask
        self._carried: dict[RunRecord, list[Piece]] = {}  # from replaced work, by the first new run

    def plan_id(self, record: PlanRecord) -> str:
        return text_id(self._mask(record.text))

    def of_plan(self, cell: WorkCell, record: PlanRecord) -> KeptPart:
        # With their titles, unticks can be found again after the text is edited in the cell.
        steps = find_steps(record.text) if record.skipped else ()
        titles = [(s.number, short_title(s)) for s in steps if s.number in record.skipped]
        titles += [(0, lost.title) for lost in record.lost if lost.mark == "unticked"]
        is_revision = len(split_wishes(record.task)) > 1
        part = KeptPart(
            cell.words_id,
            (self.plan_id(record),),
            record.skipped,
            record.text.strip(),
            record.task if is_revision else "",
            unticked_titles=tuple(titles),
        )
        return self.masked(part)

    def of_answer(self, cell: WorkCell, answer: str) -> KeptPart:
        return self.masked(KeptPart(cell.words_id, answer=answer.strip()))

    def of_work(
        self, cell: WorkCell, runs: list[RunRecord], replaced: list[RunRecord], ending: Ending
    ) -> KeptPart:
        """`replaced` are the runs that this cell kept before."""
        last, pieces, typed = runs[-1], pieces_of(runs, self._history), cell.goal_body()
        goal = last.goal.goal if last.goal else None
        # Checks that a model wrote run unasked from here on, so only allowed ones are kept.
        checks = tuple(goal.checks) if goal and last.goal and last.goal.checks_allowed else ()
        if replaced and (pieces or runs[0].finished):
            self._carried[runs[0]] = self._still_needed(replaced, pieces, checks)
            pieces[:0] = self._carried[runs[0]]
        plan = next((run.plan for run in last.with_earlier() if run.plan), None)
        ids = next((run.replays.plan_ids for run in runs if run.replays), ())
        pieces = with_true_warnings(pieces, checks)
        written = last.goal.model_checks if last.goal else ()
        criteria = _added(goal.criteria if goal else (), typed.criteria)
        if last.goal and last.goal.checks_only and not cell.has_flag("checks-only"):
            criteria = ()  # or a rerun of this cell would say that they had been judged
        part = KeptPart(
            cell.words_id,
            ids or (self._ids_of(plan) if plan else ()),
            plan.skipped if plan else (),
            task="" if cell.magic in ("%%goal", "%%ask") else last.task.strip(),
            criteria=criteria,
            checks=tuple(map(cell.as_written, checks or typed.checks)),
            pieces=tuple(pieces),
            protected=last.goal.protected if last.goal else (),
            caveats=tuple(goal.caveats) if goal and ending != "undone" else (),
            ending=ending,
            model_checks=tuple(cell.as_written(check) for check in checks if check in written),
        )
        return self.masked(with_answer(part, runs, self._namespace))

    def _ids_of(self, plan: PlanRecord) -> tuple[str, ...]:
        now = self.plan_id(plan)
        return tuple(dict.fromkeys([now, self.plan_ids_in_cells.get(plan.plan.created_at, now)]))

    def _still_needed(
        self, replaced: list[RunRecord], pieces: list[Piece], checks: tuple[str, ...]
    ) -> list[Piece]:
        old = [*self._carried.get(replaced[0], ()), *pieces_of(replaced, self._history)]
        statements = [s for run in replaced if not run.undo for s in run.statements]
        in_place = statements if self._history.still_stands(replaced[-1]) else []
        return still_needed(old, in_place, pieces, checks)

    def masked(self, part: KeptPart) -> KeptPart:
        """Every part passes here. Code that a mask has changed gets a warning above it."""
        part = replace(part, pieces=tuple(replace(piece, shown="") for piece in part.pieces))
        masked: KeptPart = _mask_fields(part, self._mask)
        pieces: list[Piece] = []
        for before, after in zip(part.pieces, masked.pieces, strict=True):
            if after.code.count(MASK) > before.code.count(MASK):
                pieces.append(_secret_in("the code below"))
            pieces.append(after)
        if masked.checks != part.checks:
            pieces.append(_secret_in("a kept check"))
        return replace(masked, pieces=tuple(pieces))


def _secret_in(place: str) -> Piece:
    words = f"A secret in {place} is replaced by {MASK}. Read it from the environment there."
    return Piece(warning=KeptWarning("secret", words))


def _mask_fields(value: Any, mask: Mask) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return type(value)(**{name: _mask_fields(v, mask) for name, v in vars(value).items()})
    if isinstance(value, tuple):
        return tuple(_mask_fields(item, mask) for item in value)
    return encodable(mask(value)) if isinstance(value, str) else value


def _added(items: Sequence[str], typed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item for item in items if item not in typed)


def reworded_for(cell: WorkCell, run: RunRecord) -> WorkCell:
    """`%goal edit` rewrites the words of the cell. What `%goal add` adds goes in its kept part."""
    if run.goal is None or cell.magic != "%%goal":
        return cell
    typed, now = cell.goal_body(), body_of(run.goal.goal)
    is_kept = {*typed.criteria, *typed.checks}.issubset(run.goal.goal.items)
    return cell if is_kept and now.intent == typed.intent else cell.reworded(now.text)

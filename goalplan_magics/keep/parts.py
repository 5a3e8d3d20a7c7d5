"""Making the part that a cell keeps, from a plan or from the runs that it started.

Where running the kept code from the top could give other values than the kernel has, a warning is
put among its pieces.
"""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from ..analysis.effects import Statement, effects_of
from ..analysis.source import NameFlow, identifiers, name_flow, statements_in
from ..analysis.values import Namespace
from ..core.events import UserCodeRan
from ..core.history import RunHistory, RunRecord
from ..core.records import PlanRecord
from ..core.text import MASK, Mask, encodable, head_and_tail
from ..core.work import Ending, KeptPart, KeptWarning, Piece, WarningKind
from ..goals.steering import body_of
from ..plans.plan import find_steps, split_wishes
from .answers import with_answer
from .cell import WorkCell
from .kept_format import text_id
from .undone import entangled

_QUOTED_CHARS = 600
_IMPORTS = (ast.Import, ast.ImportFrom)


class PartMaker:
    """Makes kept parts, with their secrets masked."""

    def __init__(self, history: RunHistory, mask: Mask, namespace: Namespace) -> None:
        self._history, self._mask, self._namespace = history, mask, namespace
        self.plan_ids_in_cells: dict[float, str] = {}  # by the time at which the plan was made
        self._carried: dict[RunRecord, list[Piece]] = {}  # from replaced work, by the first new run

    def plan_id(self, record: PlanRecord) -> str:
        return text_id(self._mask(record.text))

    def of_plan(self, cell: WorkCell, record: PlanRecord) -> KeptPart:
        # With their titles, unticks can be found again after the text is edited in the cell.
        steps = find_steps(record.text) if record.skipped else ()
        titles = [(s.number, s.short_title) for s in steps if s.number in record.skipped]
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
        """Make the part for a cell's `runs`. `replaced` are the runs that it kept before."""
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
        criteria = tuple(c for c in goal.criteria if c not in typed.criteria) if goal else ()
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
        """Return the id of the plan's text, and of the one that its cell holds if that differs."""
        now = self.plan_id(plan)
        return tuple(dict.fromkeys([now, self.plan_ids_in_cells.get(plan.plan.created_at, now)]))

    def _still_needed(
        self, replaced: list[RunRecord], pieces: list[Piece], checks: tuple[str, ...]
    ) -> list[Piece]:
        old = [*self._carried.get(replaced[0], ()), *pieces_of(replaced, self._history)]
        statements = [s for run in replaced if not run.undo for s in run.statements]
        in_place = statements if self._history.still_stands(replaced[-1]) else []
        return _needed_of(old, in_place, pieces, checks)

    def masked(self, part: KeptPart) -> KeptPart:
        """Mask the secrets in a part, and put a warning above code that this changes."""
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


def reworded_for(cell: WorkCell, run: RunRecord) -> WorkCell:
    """Return the cell with the goal's new words, after `%goal edit` or `%goal drop`.

    What `%goal add` adds goes in the kept part, and leaves the words alone.
    """
    if run.goal is None or cell.magic != "%%goal":
        return cell
    typed, now = cell.goal_body(), body_of(run.goal.goal)
    is_kept = {*typed.criteria, *typed.checks}.issubset(run.goal.goal.items)
    return cell if is_kept and now.intent == typed.intent else cell.reworded(now.text)


def _mask_fields(value: Any, mask: Mask) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return type(value)(**{name: _mask_fields(v, mask) for name, v in vars(value).items()})
    if isinstance(value, tuple):
        return tuple(_mask_fields(item, mask) for item in value)
    return encodable(mask(value)) if isinstance(value, str) else value


def _secret_in(place: str) -> Piece:
    words = f"A secret in {place} is replaced by {MASK}. Read it from the environment there."
    return _flag("secret", words)


# The pieces of runs, and the warnings among them.


def pieces_of(runs: Sequence[RunRecord], history: RunHistory) -> list[Piece]:
    """List the pieces of runs, oldest first, and flag where another cell's code ran between."""
    pieces = _after_a_reset(runs[0], history)
    earlier = None
    for run in (run for run in runs if run.pieces):
        if run.undo:
            pieces += [flag for flag in _left_by_undo(run, history) if flag not in pieces]
            continue
        if earlier:
            between = history.changes_between(earlier, run)
        else:
            between = _new_code_before(run, runs[0], history)
        if between:
            warning = (
                "Code from another cell ran at this point. It now runs before or after this "
                "whole cell, so values may differ:"
            )
            pieces.append(_flag("interleaved", warning, map(_code_of, between)))
        pieces += run.pieces
        earlier = run
    return pieces


def _after_a_reset(first: RunRecord, history: RunHistory) -> list[Piece]:
    """Flag work that went on after a cell above had set its variables anew."""
    if (earlier := first.builds_on) is None:
        return []
    changed = {n for run in earlier.with_earlier() for s in run.statements for n in s.changes}
    resets = [
        statement.text
        for entry in history.reruns_between(earlier, first)
        for statement in _statements_of(entry)
        if statement.changes & changed
    ]
    warning = (
        "This code of a cell above ran again after the earlier part of this work. It now runs only "
        "before that, so values may differ:"
    )
    return [_flag("interleaved", warning, resets)] if resets else []


def _new_code_before(
    run: RunRecord, first: RunRecord, history: RunHistory
) -> list[UserCodeRan | RunRecord]:
    """List the new cells that used a run's variables between its cell's start and its code.

    They most likely stand below it, whereas a cell that ran again stands above.
    """
    changed = {name for statement in run.statements for name in statement.changes}
    reruns = history.reruns_between(first, run)
    return [
        entry
        for entry in history.changes_between(first, run)
        if entry not in reruns
        and any(changed & (each.reads | each.changes) for each in _statements_of(entry))
    ]


def _left_by_undo(run: RunRecord, history: RunHistory) -> list[Piece]:
    """Flag the code whose effects outlast an undone run, if there is any."""
    found = entangled(run, history.entries)
    code = [statement.text for statement in (*found.lasting, *found.later, *found.leaning)]
    warning = (
        "A run was undone here, and is left out. This code of it could not be taken back, or "
        "ran after it and used its variables, so values may differ:"
    )
    return [_flag("undone", warning, code)] if code else []


def with_true_warnings(pieces: Sequence[Piece], checks: Sequence[str]) -> list[Piece]:
    """Keep only the warnings that matter, which depends on the code that follows each."""
    result = list[Piece]()
    for position, piece in enumerate(pieces):
        kind = piece.warning.kind if piece.warning else ""
        if kind == "once" or (kind == "uncommitted" and _commits(pieces[position + 1 :])):
            continue
        if not (piece.once or kind == "unseeded"):
            result.append(piece)
            continue
        later = name_flow([*(each.code for each in pieces[position + 1 :]), *checks])
        if piece.once:
            result.append(piece)
            if lost := sorted(name_flow([piece.once]).bound & later.needed):
                words = f"The code below needs {', '.join(lost)}, which only the code above sets."
                result.append(_flag("once", words))
            continue
        drawn = [s for s in statements_in(pieces[position - 1].code) if not isinstance(s, _IMPORTS)]
        names = effects_of("\n".join(map(ast.unparse, drawn)), {}).changes
        is_replaced = names and names <= later.bound - later.needed
        if not is_replaced:
            result.append(piece)
    return result


def _commits(pieces: Sequence[Piece]) -> bool:
    return any("commit" in identifiers((piece.code or piece.once).lower()) for piece in pieces)


def _needed_of(
    old: list[Piece], in_place: Sequence[Statement], new: Sequence[Piece], checks: Sequence[str]
) -> list[Piece]:
    """Return what new work needs of the `old` pieces that it replaces: all, imports, or none.

    Their variables are still in the kernel, so it may have used them. `in_place` are the old
    statements, unless the cells above have since run again.
    """
    before = name_flow(piece.code for piece in old)
    needed = name_flow([*(piece.code for piece in new), *checks]).needed
    made = needed & (before.bound - before.needed)
    nodes = (node for piece in old for node in statements_in(piece.code))
    imports = [node for node in nodes if isinstance(node, _IMPORTS) and NameFlow(node).bound & made]
    if not new or made - NameFlow(*imports).bound:
        return old
    carried = [Piece("\n".join(dict.fromkeys(map(ast.unparse, imports))))] if imports else []
    if changed := {name for s in in_place for name in s.changes} & (needed - made):
        warning = (
            f"The code that this replaced had already changed {', '.join(sorted(changed))}. "
            "It is not run again, so values may differ."
        )
        carried.append(_flag("replaced", warning))
    return carried


def _flag(kind: WarningKind, words: str, code: Iterable[str] = ()) -> Piece:
    return Piece(warning=KeptWarning(kind, words, head_and_tail("\n".join(code), _QUOTED_CHARS)))


def _statements_of(entry: UserCodeRan | RunRecord) -> Sequence[Statement]:
    return entry.ran.statements if isinstance(entry, UserCodeRan) else entry.statements


def _code_of(entry: UserCodeRan | RunRecord) -> str:
    if isinstance(entry, UserCodeRan):
        return entry.ran.code or entry.ran.cut_short
    return "\n".join(piece.code for piece in entry.pieces if piece.code)

"""Bringing back a plan from its cell or from an earlier kernel, with its ticks and progress."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile

from ..core.errors import GoalPlanError, require_within_limit
from ..core.events import PlanChanged
from ..core.records import LostMark, PlanRecord
from ..core.restart import adopt_plan
from ..core.state import ScopeState
from ..core.text import one_line
from ..core.work import KeptPart
from ..keep.cell import TargetCell, WorkCell, read_work_cell
from ..keep.kept_format import Damage, text_id
from ..plans import planning
from ..plans.plan import PendingPlan, find_steps, is_revision, split_wishes
from ..plans.planning import with_marks_of, with_unticked
from ..ui.blocks import note
from ..ui.cards.plan import plan_card
from ..ui.run_view import RunView
from .notebook import Notebook


def earlier_wishes(pending: PlanRecord | None, cell: WorkCell) -> list[str]:
    """Return the task and the revisions that this cell's words add to.

    A cell that is asked again takes its own old place among them.
    """
    wishes = split_wishes(pending.task) if pending else []
    ids, part = [text_id(wish) for wish in wishes], cell.part
    if part and part.plan:
        kept = split_wishes(part.task)[:-1]
        if ids[len(kept) : len(kept) + 1] == [part.words_id]:
            return wishes[: len(kept)]
        return (wishes or kept) if kept else []
    if ids[:1] == [cell.words_id]:
        return []
    return wishes[:-1] if ids[-1:] == [cell.words_id] else wishes


def bring_back(
    notebook: Notebook, view: RunView, words: str, part: KeptPart, *, asks_journals: bool
) -> PlanRecord:
    """Make the cell's plan pending. Its task comes from the cell, whatever was pending before."""
    state, task = notebook.state, part.task or words
    if not part.plan.strip():
        raise GoalPlanError(
            "This cell's kept plan is empty, so nothing is pending from it.\n"
            "Write the plan under its `# goalplan: plan` line, or delete the whole kept part."
        )
    require_within_limit(part.plan, "plan")
    # Without the labextension, an edit and the ticks may have reached only a journal.
    sources = (*notebook.parts.earlier.states_at_first_look, state) if asks_journals else (state,)
    text, is_hand_edited = part.plan, text_id(part.plan) not in part.plan_ids
    if asks_journals and not is_hand_edited:
        for source in sources:
            text = source.as_last_edited(task, text)
        if text != part.plan:
            view.show(note("You had changed this plan with Edit, and that version is back."))
    known = [s.plan for s in sources if s.plan and _is_same(s.plan.task, task)]

    record = PlanRecord(PendingPlan(task, text), len(split_wishes(task)))
    if is_hand_edited and known and not _is_same(known[-1].text, text):
        record = _with_cell_marks(with_marks_of(known[-1], record), part, known[-1])
    elif (asks_journals or is_hand_edited) and known and _is_same(known[-1].text, text):
        record = _marked_as(known[-1], record, part)
    else:
        record = _with_cell_marks(record, part, None)
    _make_pending(notebook, record, is_hand_edited=is_hand_edited)
    return planning.pending_record(state)


def use_later_revision(notebook: Notebook, view: RunView, target: TargetCell) -> None:
    """Make the last revision pending, if its cell stands below this `%go`, as in a Run All."""
    pending = notebook.state.plan
    if not pending or pending.is_part_run:
        return
    below = dropwhile(lambda cell: cell.id != target.cell.key, notebook.parts.page.read()[0])
    for cell in reversed([cell for cell in below if cell.kind == "code"]):
        with suppress(Damage):
            work = read_work_cell(cell.source)
            part = work.part if work else None
            if part and part.plan and is_revision(part.task, pending.task):
                view.show(note("A cell below revises the pending plan. That revision runs."))
                bring_back(notebook, view, part.task, part, asks_journals=True)
                return


def take_up_begun_plan(notebook: Notebook, view: RunView, names: Collection[str] | None) -> None:
    """Bring back the plan that has one of these names or goals. With None, the last to stop.

    A shutdown leaves it in an earlier journal, and a kept plan's cell above it displaces it.
    """
    state, pending = notebook.state, notebook.state.plan
    if pending and (pending.started or pending.progress or pending.goal_id):
        return
    for source, begun in _begun_plans(notebook):
        if names is not None and begun.work not in names and begun.goal_id not in names:
            continue
        if pending is None:
            adopt_plan(state, source, begun)
            view.show(note(f"This plan was begun earlier, and goes on: {one_line(begun.task, 80)}"))
            return
        if pending.work == begun.work:
            if _is_same(begun.text, pending.text) and (begun.progress or begun.goal_id):
                marked = replace(pending, progress=begun.progress, goal_id=begun.goal_id)
                adopt_plan(state, source, marked)
            return


def _begun_plans(notebook: Notebook) -> Iterator[tuple[ScopeState, PlanRecord]]:
    """Yield each plan that a cell has left unfinished, newest first, with the state that has it."""
    state = notebook.state
    for work in [name for cell in reversed(state.cells.values()) for name in cell.work]:
        if work.startswith("plan "):
            sources = (*notebook.parts.earlier.states_at_first_look, state)
            found = [(each, each.begun_plans[work]) for each in sources if work in each.begun_plans]
            # Kept code that has run here marks no step, and an earlier kernel may have.
            marked = [(source, begun) for source, begun in found if begun.progress]
            yield from (marked or found)[-1:]


def show_rejected(notebook: Notebook, view: RunView, words: str, part: KeptPart) -> None:
    """Show a plan that the user rejected. Like any plan's cell, it displaces the pending one."""
    state, task = notebook.state, part.task or words
    record = PlanRecord(PendingPlan(task, part.plan), len(split_wishes(task)))
    if state.plan:
        is_this_plan = state.plan.work == record.work
        state.events.emit(PlanChanged(None, "cleared" if is_this_plan else "displaced"))
    view.show(plan_card(record, "rejected"))


def _marked_as(known: PlanRecord, record: PlanRecord, part: KeptPart) -> PlanRecord:
    """Add the unticks of the `known` record to those of the cell, if that has the same text."""
    is_cells_text = _is_same(part.plan, known.text)
    in_cell = _with_cell_marks(record, part, None).skipped if is_cells_text else ()
    skipped = {*known.skipped, *in_cell}
    return replace(record, skipped=tuple(sorted(skipped)), lost=known.lost)


def _with_cell_marks(record: PlanRecord, part: KeptPart, carried: PlanRecord | None) -> PlanRecord:
    """Add the cell's unticks, less those that came over with the `carried` record."""
    titles, numbers = dict(part.unticked_titles), {s.number for s in find_steps(record.text)}
    unticked = [n for n in part.unticked if not (carried and n in carried.skipped)]
    lost = [LostMark(title, "unticked") for number, title in part.unticked_titles if not number]
    if text_id(record.text) in part.plan_ids:
        doubted = [number for number in unticked if number not in numbers]
    else:  # the steps may have moved, so a bare number proves nothing
        record = with_unticked(record, [titles[n] for n in unticked if n in titles])
        doubted = unticked = [number for number in unticked if number not in titles]
    lost += [LostMark(titles.get(number, f"step {number}"), "unticked") for number in doubted]
    if carried and carried.lost:
        lost = []
    return replace(
        record,
        skipped=tuple(sorted({*record.skipped, *numbers.intersection(unticked)})),
        lost=tuple(dict.fromkeys([*record.lost, *lost])),
    )


def _make_pending(notebook: Notebook, record: PlanRecord, *, is_hand_edited: bool) -> None:
    """Make this the pending plan, keeping what has run of it or of another revision."""
    state, pending = notebook.state, notebook.state.plan
    if pending and _is_same(pending.task, record.task) and _is_same(pending.text, record.text):
        done = [lost for lost in pending.lost if lost.mark == "done"]  # which no cell holds
        lost = tuple(dict.fromkeys([*record.lost, *done]))
        if (marked := replace(pending.with_skipped(record.skipped), lost=lost)) != pending:
            state.events.emit(PlanChanged(marked, "updated"))
        return
    if pending and _is_same(split_wishes(pending.task)[0], split_wishes(record.task)[0]):
        ran = with_marks_of(pending, record)  # another revision's work is still in place
        record = replace(record, has_run=ran.has_run, progress=ran.progress, reworded=ran.reworded)
        if is_hand_edited or record.revision > pending.revision:
            record = replace(record, previous=pending.text)
    state.events.emit(PlanChanged(record, "made"))


def _is_same(one: str, other: str) -> bool:
    return text_id(one) == text_id(other)

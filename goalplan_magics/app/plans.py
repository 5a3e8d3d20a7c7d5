"""Making, showing and dropping a plan, and carrying it out."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..core.errors import GoalPlanError, StoppedShort
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.records import PLANNING, PlanRecord
from ..keep.cell import TargetCell, WorkCell
from ..magic_names import as_prose
from ..plans import planning
from ..ui.blocks import Twin, bar, hint, note
from ..ui.cards.plan import as_restored, plan_card
from ..ui.cards.work import kept_answer
from ..ui.plan_view import PlanView
from ..ui.run_view import RunView
from ..ui.slot import Drawable
from .cells import enter, hint_to_run_again, keeping, read_cell, target_for_button
from .kept import run_kept
from .kept_plans import (
    bring_back,
    earlier_wishes,
    show_rejected,
    take_up_begun_plan,
    use_later_revision,
)
from .notebook import NO_OPTIONS, Notebook, Options
from .restoring import restore_work
from .runs import WorkRequest, run_plan

# Planning.


def plan(
    notebook: Notebook, view: RunView, cell: WorkCell, task: str, options: Options = NO_OPTIONS
) -> None:
    """Make a plan for the task, or bring back the plan or the answer that the cell keeps."""
    _save_open_edit(notebook, view)
    cell_writer = notebook.parts.cell_writer
    has_run_here = cell_writer.has_run_here(cell.key)
    target = enter(notebook, view.screen, cell)
    part = target.missed or cell.part
    with keeping(notebook, view, target):
        if options.fresh or not part or part.words_id != cell.words_id:
            _ask_planner(notebook, view, target, task, allows_looks=options.yes)
        elif part.ending == "rejected":
            show_rejected(notebook, view, task, part)
        elif part.ending == "continued":
            view.show(note(f"The planner asked: {part.answer}\nA later cell has the answer."))
        elif part.basis:  # an answer that rests on looks, which run again
            run_kept(WorkRequest(notebook, view, target, options))
        elif part.answer and not part.plan:
            view.show(kept_answer(part.answer))
        else:
            record = bring_back(notebook, view, task, part, asks_journals=not has_run_here)
            _show(notebook, view, record)
            cell_writer.keep_plan(target, record)


def answer_planner(notebook: Notebook, view: RunView, target: TargetCell, words: str) -> None:
    """Answer the question that the planner asked in this cell."""
    if words:
        with keeping(notebook, view, target):
            _ask_planner(notebook, view, target, words)


def show_plan(notebook: Notebook, view: RunView) -> None:
    if notebook.state.plan is None:
        view.show(hint("No plan is pending. Make one with `%plan TASK`."))
        return
    with suppress(GoalPlanError):  # showing is the way out when a reload has cut off the editor
        _save_open_edit(notebook, view)
    _show(notebook, view, notebook.state.plan)


def reject_plan(notebook: Notebook, view: RunView) -> None:
    """Drop the pending plan. The code of its steps that ran stays kept, and Run All passes it."""
    state, cell_writer = notebook.state, notebook.parts.cell_writer
    stopped = state.cell_of(planning.pending_record(state).work)
    targets = cell_writer.cells_of_work(stopped.key) if stopped else []
    planning.reject_plan(state)
    for target in targets:
        if target.part and target.part.pieces:
            cell_writer.revise(target, replace(target.part, ending="continued"))


def confirm_ticks(notebook: Notebook, view: RunView) -> None:
    """Accept the ticks as they are shown, after a change that lost track of a step."""
    planning.accept_marks(notebook.state)


def clear_plan(notebook: Notebook, view: RunView) -> None:
    was_pending = notebook.state.plan is not None
    view.show(note("The pending plan is dropped." if was_pending else "No plan was pending."))
    planning.clear_plan(notebook.state)


def _ask_planner(
    notebook: Notebook, view: RunView, target: TargetCell, task: str, *, allows_looks: bool = False
) -> None:
    """Send the task, and keep what comes back: a plan, an answer, or a question for the user."""
    state, cell_writer = notebook.state, notebook.parts.cell_writer
    asked_in, question = state.cell_of(PLANNING), state.planners_question
    asker = cell_writer.target(asked_in.key) if asked_in else None
    is_askers_cell = asker is not None and asker.cell.key == target.cell.key
    if is_askers_cell and not view.screen.from_button:
        planning.drop_planners_question(state)  # its own task is no answer to it
    if state.task_in_question and state.work_in_question != PLANNING:
        view.show(note(f"Taken as your answer to: {question}\nTo start anew, use %plan --clear."))
    view.task = task
    view.on_plan = partial(_follow, notebook, view)
    try:
        with notebook.run(RunStarted("plan"), view, allow_all=allows_looks) as run:
            answer = planning.plan_or_answer(run, task, earlier_wishes(state.plan, target.cell))
            if answer is not None:
                view.show_answer(answer)
    except StoppedShort:
        if state.task_in_question:
            notebook.shown.stopped = "planner"
            if not state.cell_of(PLANNING):
                cell_writer.await_answer(target)
        raise
    finally:
        if asker and not is_askers_cell and state.cell_of(PLANNING) != asked_in:  # it is answered
            cell_writer.keep_answer(asker, question, "continued")
            hint_to_run_again(notebook, view, [asker])
    if answer is None:
        cell_writer.keep_plan(target, planning.pending_record(state))
        return
    if target.held and target.held.plan:
        view.show(bar("This answer takes the place of the plan that this cell kept.", "warn"))
    with_looks = partial(notebook.evidence.of_planner, is_plan_pending=bool(state.plan))
    cell_writer.keep_answer(target, answer, with_evidence=with_looks)


def _show(notebook: Notebook, view: RunView, record: PlanRecord) -> None:
    twin = Twin()
    is_restored = not notebook.history.latest(lambda run: run.plan and run.plan.work == record.work)
    card = plan_card(as_restored(record) if is_restored else record, "pending")
    _follow(notebook, view, view.show(twin.of(card)), twin, is_restored=is_restored)


def _follow(
    notebook: Notebook, view: RunView, slot: Drawable, twin: Twin, *, is_restored: bool = False
) -> None:
    """Keep the plan's card up to date until the plan is gone."""
    screen, shown = view.screen, notebook.shown
    dispatch = partial(notebook.dispatch, screen) if screen.is_live else None
    shown.plan = PlanView(
        notebook.state, slot, twin, shown.typed, dispatch, is_restored=is_restored
    )
    screen.shows_plan = True
    notebook.open_views.add(shown.plan)


# Carrying out.


def go(
    notebook: Notebook,
    view: RunView,
    cell: WorkCell,
    options: Options = NO_OPTIONS,
    words: str = "",
) -> None:
    """Run the code that the cell keeps, or else have the model carry out the pending plan."""
    state, screen = notebook.state, view.screen
    if _save_open_edit(notebook, view) and screen.from_button:
        raise GoalPlanError("That Approve was for the text before your changes, so nothing ran.")
    approved = notebook.parts.link.approved_by_button(screen)  # the labextension ran this cell
    if approved and options.yes:
        options = replace(options, yes=False)
        view.show(
            hint("Approve asks before each piece of code. `--yes` counts when you run the cell.")
        )
    target = enter(notebook, screen, cell)
    if words and not cell.part and state.task_in_question:  # they get a plan, and nothing runs
        plan(notebook, view, read_cell(notebook, screen, "%%plan", "", words), words)
        return
    if not (target.part or words):
        notebook.parts.cell_writer.claim_button_work(target)
    if not target.part:
        take_up_begun_plan(notebook, view, None)
    elif not cell.part and cell.key in state.cells:
        take_up_begun_plan(notebook, view, state.cells[cell.key].work)
    request = WorkRequest(notebook, view, target, options, words)
    with keeping(notebook, view, target):
        if run_kept(request, approved=approved):
            return
        if not (approved or screen.from_button):
            use_later_revision(notebook, view, target)
        if options.skip:
            _skip(notebook, view, options.skip)
        if options.as_shown:
            planning.accept_marks(state)
        planning.require_marks_found(state)
        run_plan(request, _earlier_run(request))


def approve_plan(notebook: Notebook, view: RunView) -> None:
    """Carry out the pending plan under its card, where no labextension makes a cell for it."""
    go(notebook, view, read_cell(notebook, view.screen, "%%go", "", ""))


def continue_plan(notebook: Notebook, view: RunView, words: str) -> None:
    """Go on with the plan that stopped short, with these words as guidance."""
    require_plan_unedited(notebook, view)
    earlier = notebook.history.open_run_of(planning.pending_record(notebook.state))
    if target := target_for_button(notebook, view, earlier, "%%go", as_prose(words)):
        with keeping(notebook, view, target):
            planning.require_marks_found(notebook.state)
            run_plan(WorkRequest(notebook, view, target, words=words), earlier)


def require_plan_unedited(notebook: Notebook, view: RunView) -> None:
    """Refuse to go on with a plan whose editor holds changes. The changes are saved."""
    if _save_open_edit(notebook, view):
        raise GoalPlanError("The plan has changed, so nothing ran. %go runs it as it now reads.")


def _save_open_edit(notebook: Notebook, view: RunView) -> bool:
    """Save what is typed in the plan's editor, as the user sees that. True if anything was."""
    views = [each for each in notebook.open_views if isinstance(each, PlanView)]
    drafts = {each.draft for each in views if each.draft is not None}
    if len(drafts) > 1 or not all(map(str.strip, drafts)):
        raise GoalPlanError("The plan is open in its editor, so nothing ran. Save or Cancel there.")
    if not (drafts and planning.edit_plan(notebook.state, drafts.pop())):
        return False
    view.show(note("The plan was open in its editor. Your changes are saved."))
    return True


def _skip(notebook: Notebook, view: RunView, numbers: frozenset[int]) -> None:
    """Untick these steps. Where there are no boxes to tick, the others are ticked again."""
    others = set(planning.pending_record(notebook.state).skipped) - numbers
    if view.screen.is_live:
        planning.skip_steps(notebook.state, numbers | others)
        return
    planning.skip_steps(notebook.state, numbers)
    if others:
        listed = ", ".join(map(str, sorted(others)))
        view.show(bar(f"Ticked again, as --skip leaves it out no more: step {listed}.", "warn"))


def _earlier_run(request: WorkRequest) -> RunRecord | None:
    """Find the run to go on from: on any revision of this plan, or else from this cell."""
    notebook, target = request.notebook, request.target
    history, pending = notebook.history, planning.pending_record(notebook.state)
    run = history.open_run_of(pending)
    if (run is None or run.replays) and not request.options.fresh:
        run = restore_work(notebook, request.view, [pending.work], target) or run
    if run is None:
        run = history.open_run(lambda run: run.cell == target.cell.key)
        if run and not history.still_stands(run):
            return None
    is_replaced = run and run.replays and run.cell == target.cell.key and target.cell.part
    return None if is_replaced else run

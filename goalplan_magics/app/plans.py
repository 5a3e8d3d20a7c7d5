"""`%plan` and `%go`."""

from contextlib import suppress
from functools import partial

from ..core.errors import GoalPlanError, StoppedShort
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.records import PLANNING, PlanRecord
from ..keep.cell import TargetCell
from ..magics.flags import read_arguments
from ..plans import planning
from ..ui.blocks import Twin, bar, hint, note
from ..ui.cards.plan import plan_card
from ..ui.cards.work import kept_answer
from ..ui.plan_view import PlanView
from ..ui.run_view import RunView
from ..ui.slot import Drawable
from .keeping import enter, hint_to_run_again, keeping, read_cell, read_flags, with_front_end_flags
from .kept import run_kept
from .kept_plans import (
    bring_back,
    earlier_wishes,
    show_rejected,
    take_up_begun_plan,
    use_later_revision,
)
from .notebook import Notebook
from .plan_drafts import save_open_edit
from .restoring import restore_cells, restore_work
from .runs import WorkRequest, offer_reply_box, run_plan


def plan_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments, state = read_arguments(line, ["clear", "fresh", "yes", "refresh"]), notebook.state
    arguments = with_front_end_flags(view.screen, arguments)
    cell = read_cell(notebook, view.screen, "%%plan", line, body)
    task = "\n".join([arguments.prose, cell.words]).strip()
    if "clear" in arguments:
        if task:
            raise GoalPlanError("%plan --clear takes no task. A new plan replaces the pending one.")
        view.show(note("The pending plan is dropped." if state.plan else "No plan was pending."))
        planning.clear_plan(state)
    elif task or cell.part:
        save_open_edit(notebook, view)
        cell_writer = notebook.parts.cell_writer
        is_known = cell_writer.has_run_here(cell.key)
        target = enter(notebook, view.screen, cell)
        part = None if "fresh" in arguments else target.missed or cell.part
        with keeping(notebook, view, target):
            if not part or part.words_id != cell.words_id:
                _make(notebook, view, target, task, allows_looks="yes" in arguments)
            elif part.ending == "rejected":
                show_rejected(notebook, view, task, part)
            elif part.ending == "continued":
                view.show(note(f"The planner asked: {part.answer}\nA later cell has the answer."))
            elif part.basis:
                run_kept(WorkRequest(notebook, view, target, arguments))
            elif part.answer and not part.plan:
                view.show(kept_answer(part.answer))
            else:
                record = bring_back(notebook, view, task, part, asks_journals=not is_known)
                _show(notebook, view, record)
                cell_writer.keep_plan(target, record)
    elif state.plan:
        with suppress(GoalPlanError):  # showing is the way out when a reload has cut off the editor
            save_open_edit(notebook, view)
        _show(notebook, view, state.plan)
    else:
        view.show(hint("No plan is pending. Make one with `%plan TASK`."))


def _make(
    notebook: Notebook, view: RunView, target: TargetCell, task: str, *, allows_looks: bool = False
) -> None:
    state, cell_writer = notebook.state, notebook.parts.cell_writer
    record = state.cell_of(PLANNING)
    asking, question = record and cell_writer.target(record.key), state.planners_question
    if asking and asking.cell.key == target.cell.key and not view.screen.from_button:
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
        if state.task_in_question and not state.cell_of(PLANNING):
            cell_writer.await_answer(target)
        if state.task_in_question:
            offer_reply_box(notebook, view, partial(_answer_planner, target))
        raise
    finally:
        is_answered = asking and asking.cell.key != target.cell.key
        if asking and is_answered and state.cell_of(PLANNING) != record:
            cell_writer.keep_answer(asking, question, "continued")
            hint_to_run_again(notebook, view, [asking])
    if answer is None:
        cell_writer.keep_plan(target, planning.pending_record(state))
        return
    if target.held and target.held.plan:
        view.show(bar("This answer takes the place of the plan that this cell kept.", "warn"))
    with_looks = partial(notebook.evidence.of_planner, is_plan_pending=bool(state.plan))
    cell_writer.keep_answer(target, answer, with_evidence=with_looks)


def _answer_planner(target: TargetCell, notebook: Notebook, view: RunView, words: str) -> None:
    if words:
        with keeping(notebook, view, target):
            _make(notebook, view, target, words)


def _show(notebook: Notebook, view: RunView, record: PlanRecord) -> None:
    twin = Twin()
    _follow(notebook, view, view.show(twin.of(plan_card(record, "pending"))), twin)


def _follow(notebook: Notebook, view: RunView, slot: Drawable, twin: Twin) -> None:
    state, screen, link = notebook.state, view.screen, notebook.parts.link
    approve = partial(notebook.perform, go_magic, "", "", screen=screen)
    record, screen.shows_plan = planning.pending_record(state), True
    notebook.open_views.add(
        PlanView(state, record, screen, slot, twin, notebook.dispatch, approve, lambda: link.ticket)
    )


def go_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_flags(view.screen, line, ["yes", "keep-going", "as-shown"], ["skip"])
    if save_open_edit(notebook, view) and view.screen.from_button:
        raise GoalPlanError("That Approve was for the text before your changes, so nothing ran.")
    state, approved = notebook.state, notebook.parts.link.approved_by_button(view.screen)
    cell = read_cell(notebook, view.screen, "%%go", line, body)
    if approved and "yes" in arguments:
        del arguments.flags["yes"]
        view.show(
            hint("Approve asks before each piece of code. `--yes` counts when you run the cell.")
        )
    target = enter(notebook, view.screen, cell)
    request = WorkRequest(
        notebook, view, target, arguments, f"{arguments.prose}\n{cell.words}".strip()
    )
    if request.words and not cell.part and state.task_in_question:
        plan_magic(notebook, view, "", request.words)  # the answer gets a plan, and nothing runs
        return
    if not (target.part or request.words):
        notebook.parts.cell_writer.claim_button_work(target)
    if not target.part:
        take_up_begun_plan(notebook, view, None)
    elif not cell.part and (record := state.cells.get(cell.key)):
        take_up_begun_plan(notebook, view, record.work)
    with keeping(notebook, view, target):
        if not run_kept(request, approved=approved):
            if not (approved or view.screen.from_button):
                use_later_revision(notebook, view, target)
            if "skip" in arguments:
                _skip(notebook, view, set(arguments.numbers("skip")))
            if "as-shown" in arguments:
                planning.accept_marks(state)
            planning.require_marks_found(state)
            run_plan(request, _earlier_run(request))


def _skip(notebook: Notebook, view: RunView, numbers: set[int]) -> None:
    """Adds to the unticks. Where there are no boxes, it is also the only way to take one back."""
    others = set(planning.pending_record(notebook.state).skipped) - numbers
    planning.skip_steps(notebook.state, numbers | others if view.screen.is_live else numbers)
    if others and not view.screen.is_live:
        listed = ", ".join(map(str, sorted(others)))
        view.show(bar(f"Ticked again, as --skip leaves it out no more: step {listed}.", "warn"))


def _earlier_run(request: WorkRequest) -> RunRecord | None:
    """Find the run to go on from: on any revision of this plan, or else from this cell."""
    notebook, key = request.notebook, request.target.cell.key
    history, plan = notebook.history, planning.pending_record(notebook.state)
    run = history.open_run_of(plan)
    if (run is None or run.replays) and "fresh" not in request.arguments:
        own = notebook.state.cells.get(key)
        if own and plan.work in own.work and request.target.missed:
            return restore_cells(notebook, request.view, key)
        run = restore_work(notebook, request.view, plan.work) or run
    if run is None:
        run = history.open_run(lambda run: run.cell == key)
        run = run if run and history.still_stands(run) else None
    return None if run and run.replays and run.cell == key and request.target.cell.part else run

"""Running a cell that has a kept part, and Repair."""

import re
from dataclasses import replace
from functools import partial
from typing import NoReturn

from ..core.errors import GoalPlanError
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.replay import Shortfall, replay
from ..core.work import KeptPart, Piece
from ..goals.body import GoalBody
from ..goals.checks import without_remarks
from ..goals.goal import Goal
from ..goals.steering import open_goal_for
from ..goals.work import Start
from ..keep.kept_format import text_id
from ..kernel.run.execute import describe_error, with_cell_traceback
from ..magics.failure import briefly
from ..magics.flags import Arguments
from ..plans import planning
from ..plans.plan import PendingPlan, is_revision
from ..settings import current_settings
from ..ui.blocks import BLANK, Block, bar, hint, joined
from ..ui.cards.kept import keep_button, kept_card, kept_ending, refreshed_ending, replaced_code
from ..ui.run_view import RunView
from .keeping import keeping
from .notebook import IsPlainPython, Notebook
from .refresh import refresh_or_offer
from .restoring import restore_cells
from .runs import WorkRequest, run_goal, run_plan, run_question


def run_kept(request: WorkRequest, *, approved: bool = False) -> bool:
    """False if the cell has nothing to run in place of the model."""
    notebook, target, history = request.notebook, request.target, request.notebook.history
    last = history.latest(lambda run: run.cell == target.cell.key)
    part = target.missed or target.cell.part
    if part is None or "fresh" in request.arguments:
        return False
    if part.ending == "unfinished" and not target.cell.part:  # it still says to ask the model
        if last or not (part.pieces or target.cell.magic == "%goal") or _go_restores(request):
            return False
        if target.cell.magic != "%%go":
            _go_on(request, part, restore_cells(notebook, request.view, target.cell.key), "checks")
            return True
    if approved and _is_for_another_plan(request, part):
        old = "\n".join(piece.code or piece.once for piece in part.pieces if not piece.warning)
        request.view.show(replaced_code(old))
        return False
    part = _for_this_plan(request, part)
    if target.cell.magic == "%%goal":  # its line says, and may have been edited
        part = replace(part, protected=request.arguments.names("protect"))
    edited = part.words_id != target.cell.words_id
    if edited and target.cell.magic == "%%ask":
        return False  # another question
    repairs = approved or "repair" in request.arguments
    in_place = last if last and history.still_stands(last) else None

    is_undone = bool(target.missed and part.ending == "undone" and target.holds_code)
    asked = repairs or bool(edited and in_place and not in_place.replays)
    if in_place and not is_undone and _goes_on(in_place, part, asked=asked):
        _go_on(request, part, in_place, "checks" if part.ending != "finished" else "work")
        return True
    if edited and target.cell.magic != "%%goal" and part.ending == "finished":
        raise GoalPlanError(
            "The words of this cell have changed since its work was kept, so nothing ran.\n"
            "Add --fresh to ask the model with the new words, or put the old ones back."
        )
    is_judged = edited and target.cell.magic == "%%goal"
    has_run = target.missed and in_place and not (in_place.replays and in_place.failures)
    replayed, shortfall = _replay(request, part, in_place if has_run else None, is_judged)
    if shortfall and repairs and part.ending != "continued":
        _show_shortfall(request, shortfall)
        _go_on(request, part, replayed, "work")
    elif shortfall:
        _fall_short(request, part, replayed, shortfall)
    elif is_judged:
        _go_on(request, part, replayed, "judge")
    else:
        _show_ending(request, part, replayed)
    return True


def plain_magic(notebook: Notebook, view: RunView, found: IsPlainPython) -> None:
    """No model is asked, and nothing is written to the cell."""
    view.show(hint(f"This kept cell runs as plain Python. {found.why}"))
    code = re.sub("goalplan:", "", found.source, count=1)  # or it would come back here
    part = KeptPart("", pieces=(Piece(code),))
    with notebook.run(RunStarted("kept", view.screen.cell_id, replays=part), view) as run:
        shortfall = replay(run, part, notebook.evidence, None, to_be_judged=False)
    if shortfall:
        _fail(notebook, shortfall)


def _show_ending(request: WorkRequest, part: KeptPart, replayed: RunRecord) -> None:
    keep = _keep_button(request, part)
    card = request.view.show(joined(kept_ending(replayed), keep))
    refreshed = joined(refreshed_ending(replayed), keep)
    refresh_or_offer(request, replayed, partial(card.draw, refreshed))


def _go_restores(request: WorkRequest) -> bool:
    """Whether the pending plan stopped in this `%go` cell, which then runs its code and goes on."""
    state, cell = request.notebook.state, request.target.cell
    record = state.cells.get(cell.key) if cell.magic == "%%go" else None
    return bool(record and state.plan and state.plan.work in record.work)


def _is_for_another_plan(request: WorkRequest, part: KeptPart) -> bool:
    plan, cell_writer = request.notebook.state.plan, request.notebook.parts.cell_writer
    return bool(plan and cell_writer.plan_id(plan) not in part.plan_ids)


def _goes_on(last: RunRecord, part: KeptPart, *, asked: bool) -> bool:
    """Work that stopped in this kernel is taken up where it is, so that no code runs twice."""
    if last.finished or part.ending == "continued":
        return False
    if last.replays:
        return asked and last.replays == part
    is_over = last.goal and last.goal.goal.ended and not last.undo
    return asked or (part.ending != "finished" and not is_over)


def _for_this_plan(request: WorkRequest, part: KeptPart) -> KeptPart:
    """Raises if a `%%go` cell's code is not for the plan that is pending."""
    plan = request.notebook.state.plan
    if plan is None:
        return part
    unticked = sorted(set(plan.skipped).difference(part.unticked))
    is_its_plan = request.notebook.parts.cell_writer.plan_id(plan) in part.plan_ids
    if is_its_plan and not (unticked and part.ending == "finished"):
        return part
    if part.plan_ids and is_revision(part.task, plan.task):  # whose cell stands further down
        return part
    if part.ending != "finished" and text_id(part.task) == text_id(plan.task):
        return part  # the plan was edited when this much of it had run
    if request.target.cell.magic != "%%go":
        return replace(part, plan_ids=())
    problem = (
        f"Step {unticked[0]} is unticked now, and this cell's kept code includes it"
        if is_its_plan
        else "A different plan is pending from the one that this cell's code was kept for"
    )
    raise GoalPlanError(
        f"{problem}, so nothing ran.\n"
        "Add --fresh to have the model carry it out, or drop it with %plan --clear."
    )


def _goal_body(request: WorkRequest, part: KeptPart) -> GoalBody | None:
    cell = request.target.cell
    body = cell.goal_body(part)
    return body if cell.magic.endswith("goal") or body.criteria or body.checks else None


def _open_goal(request: WorkRequest, part: KeptPart, body: GoalBody) -> Goal:
    options: dict[str, object] = {"protected": part.protected}
    if part.model_checks:
        options["model_checks"] = tuple(map(without_remarks, part.model_checks))
    elif part.plan_ids:  # format 2 did not mark them
        options["model_checks"] = body.checks
    if request.target.cell.magic == "%%goal":
        options["checks_only"] = "checks-only" in request.arguments
    turns = request.arguments.number("turns") or current_settings().turns
    return open_goal_for(request.notebook.state, body, turns, **options)


def _replay(
    request: WorkRequest, part: KeptPart, in_place: RunRecord | None, is_judged: bool
) -> tuple[RunRecord, Shortfall | None]:
    """With `in_place`, that run has just done the work, and only the checks are read."""
    notebook, body = request.notebook, _goal_body(request, part)
    part = replace(part, pieces=()) if in_place else part
    start = replace(request.start("kept", in_place), replays=part)
    with notebook.run(start, request.view) as run:
        open_goal = partial(_open_goal, request, part, body) if body else None
        shortfall = replay(run, part, notebook.evidence, open_goal, to_be_judged=is_judged)
    replayed = notebook.history.latest()
    assert replayed
    return replayed, shortfall


def _go_on(request: WorkRequest, part: KeptPart, earlier: RunRecord | None, start: Start) -> None:
    state, body = request.notebook.state, _goal_body(request, part)
    if request.target.cell.magic == "%%ask":
        run_question(request, earlier)
    elif state.plan and _for_this_plan(request, part).plan_ids:
        run_plan(request, earlier)
    elif body:
        run_goal(request, earlier, lambda: _open_goal(request, part, body).id, start)
    else:  # its plan's cell is gone, or was not run, so the kept headings stand in for the plan
        steps = "\n".join(piece.step for piece in part.pieces if piece.step)
        planning.store_plan(state, PendingPlan(part.task, steps or part.task))
        run_plan(request, earlier)


def _keep_button(request: WorkRequest, part: KeptPart) -> Block:
    return keep_button() if request.view.screen.is_live and part.pieces else BLANK


def _show_shortfall(request: WorkRequest, shortfall: Shortfall) -> None:
    error = shortfall.error
    raised = error and error.__traceback__ and describe_error(request.notebook.shell, error)
    request.view.show(bar(f"{shortfall.words}\n{raised}" if raised else shortfall.words, "warn"))


def _fall_short(
    request: WorkRequest, part: KeptPart, replayed: RunRecord, shortfall: Shortfall
) -> None:
    notebook, view, keep_going = request.notebook, request.view, "keep-going" in request.arguments
    if keep_going and not (replayed.goal and not replayed.failures):  # else its card says why
        _show_shortfall(request, shortfall)
    advice = hint("No model was asked. To have it mend this, click Repair or add `--repair`.")
    view.show(joined(kept_card(replayed), advice))

    def repair(_: Notebook, view: RunView, given: Arguments) -> None:
        notebook.repairs.clear()
        flags = {name: value for name, value in request.arguments.flags.items() if name != "yes"}
        arguments = Arguments(flags | given.flags, "")
        asking = replace(
            request, view=view, arguments=arguments, words=given.prose or request.words
        )
        with keeping(notebook, view, request.target):
            _go_on(asking, part, replayed, "work")

    notebook.repairs = {view.screen.source: repair}  # for %fix
    if view.screen.is_live:
        from ..ui.controls.goal import RepairControl

        click = partial(notebook.perform, repair, Arguments({}, ""), screen=view.screen)
        notebook.open_views.add(
            RepairControl(notebook.state.events, view.screen, notebook.dispatch, click)
        )
    if not keep_going:
        _fail(notebook, shortfall)


def _fail(notebook: Notebook, shortfall: Shortfall) -> NoReturn:
    error = shortfall.error
    if error is None:
        raise GoalPlanError(shortfall.words)
    if error.__traceback__ is None:  # a failed check
        raise briefly(error, f"{type(error).__name__}: {error}")
    raise with_cell_traceback(notebook.shell, error)

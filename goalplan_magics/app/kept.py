"""Running a cell that keeps work, in place of the model. Repair and Refresh go on from there."""

import re
from dataclasses import replace
from functools import partial
from typing import NoReturn

from ..agent.asking import ask_for_answer, new_results
from ..core.answers import Recheck, Said
from ..core.errors import GoalPlanError
from ..core.events import Event, Looked, RunStarted
from ..core.history import RunRecord
from ..core.look import Look
from ..core.replay import Shortfall, replay
from ..core.work import KeptPart, Piece
from ..goals.body import GoalBody
from ..goals.checks import without_remarks
from ..goals.goal import Goal, rests_on_earlier_verdict, was_judged
from ..goals.steering import open_goal_for
from ..goals.work import Start, judge_again
from ..keep.answers import basis_of, with_queries
from ..keep.cell import TargetCell
from ..keep.kept_format import text_id
from ..kernel.folder import is_file_source
from ..kernel.run.execute import describe_error, with_cell_traceback
from ..plans import planning
from ..plans.plan import PendingPlan, is_revision
from ..proof.check_runner import KernelCheckRunner
from ..settings import current_settings
from ..ui.blocks import BLANK, bar, hint, joined
from ..ui.cards.kept import keep_button, kept_card, kept_ending, refreshed_ending, replaced_code
from ..ui.markup import printable
from ..ui.run_view import RunView
from .cells import keeping
from .notebook import BrokenCell, Notebook, StaleCell
from .restoring import restore_cells, stopped_in
from .runs import WorkRequest, run_goal, run_plan, run_question


def run_kept(request: WorkRequest, *, approved: bool = False) -> bool:
    """Run what the cell keeps. Return False if it keeps nothing that takes the model's place.

    `approved` says that a click on the plan's Approve ran the cell.
    """
    notebook, target, cell = request.notebook, request.target, request.target.cell
    last = notebook.history.latest(lambda run: run.cell == cell.key)
    part = target.missed or cell.part
    if part is None or request.options.fresh:
        return False
    if part.ending == "unfinished" and not cell.part:  # the cell still says to ask the model
        if last or not (part.pieces or cell.magic == "%goal"):
            return False
        if cell.magic != "%%go":
            _go_on(request, part, restore_cells(notebook, request.view, cell.key), "checks")
            return True
        if _plan_stopped_here(request):
            return False  # `go` takes the flags that untick steps first, and then restores it
    if approved and _is_for_another_plan(request, part):
        if not _plan_stopped_here(request):  # else it was edited, and this code is its first part
            old = "\n".join(piece.code or piece.once for piece in part.pieces if not piece.warning)
            request.view.show(replaced_code(old))
        return False
    part = _for_this_plan(request, part)
    if cell.magic == "%%goal":  # its line says, and may have been edited
        part = replace(part, protected=request.options.protect)
    if cell.magic == "%%ask" and part.words_id != cell.words_id:
        return False  # another question
    in_place = last if last and notebook.history.still_stands(last) else None
    _run_part(request, part, in_place, repairs=approved or request.options.repair)
    return True


def run_as_python(notebook: Notebook, view: RunView, source: str, why: str) -> None:
    """Run a kept cell that we can no longer read. No model is asked, and nothing is kept."""
    view.show(hint(f"This kept cell runs as plain Python. {why}"))
    code = re.sub("goalplan:", "", source, count=1)  # or it would come back here
    part = KeptPart("", pieces=(Piece(code),))
    with notebook.run(RunStarted("kept", view.screen.cell_id, replays=part), view) as run:
        shortfall = replay(run, part, notebook.evidence, None, to_be_judged=False)
    if shortfall:
        _fail(notebook, shortfall)


def repair(
    notebook: Notebook, view: RunView, broken: BrokenCell, words: str = "", *, yes: bool = False
) -> None:
    """Have the model go on from where a kept cell failed. The cell's own --yes does not count."""
    notebook.broken = None
    options = replace(broken.options, yes=yes)
    request = WorkRequest(notebook, view, broken.target, options, words or broken.words)
    with keeping(notebook, view, broken.target):
        _go_on(request, broken.part, broken.replayed, "work")


def refresh(notebook: Notebook, view: RunView, stale: StaleCell) -> None:
    """Have a kept cell's goal judged again, and its answer written again, on its new results."""
    with keeping(notebook, view, stale.target):
        _refresh(notebook, view, stale.target, stale.replayed)
    stale.redraw()


def without_traceback(error: BaseException, message: str) -> BaseException:
    """Return the error, marked so that IPython shows only this message for it."""
    vars(error)["_render_traceback_"] = printable(message).splitlines
    return error


def _run_part(
    request: WorkRequest, part: KeptPart, in_place: RunRecord | None, *, repairs: bool
) -> None:
    """Replay the part, or go on with it. `in_place` is the cell's last run, if it still stands."""
    target = request.target
    is_edited = part.words_id != target.cell.words_id
    is_undone = bool(target.missed and part.ending == "undone" and target.holds_code)
    if in_place and not is_undone and _goes_on(in_place, part, repairs, is_edited):
        _go_on(request, part, in_place, "work" if part.ending == "finished" else "checks")
        return
    is_judged = is_edited and target.cell.magic == "%%goal"
    if is_edited and not is_judged and part.ending == "finished":
        raise GoalPlanError(
            "The words of this cell have changed since its work was kept, so nothing ran.\n"
            "Add --fresh to ask the model with the new words, or put the old ones back."
        )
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


def _goes_on(last: RunRecord, part: KeptPart, repairs: bool, is_edited: bool) -> bool:
    """Say whether to take up work that stopped in this kernel, so that no code runs twice."""
    if last.finished or part.ending == "continued":
        return False
    if last.replays:
        return repairs and last.replays == part
    is_over = last.goal and last.goal.goal.ended and not last.undo
    return repairs or is_edited or (part.ending != "finished" and not is_over)


def _replay(
    request: WorkRequest, part: KeptPart, in_place: RunRecord | None, is_judged: bool
) -> tuple[RunRecord, Shortfall | None]:
    """Run the part's code and checks. With `in_place`, that run did the work: only checks run."""
    notebook, body = request.notebook, _goal_body(request, part)
    if in_place:
        part = replace(part, pieces=())
    start = replace(request.start("kept", in_place), replays=part)
    with notebook.run(start, request.view) as run:
        open_goal = partial(_open_goal, request, part, body) if body else None
        shortfall = replay(run, part, notebook.evidence, open_goal, to_be_judged=is_judged)
    return notebook.last_run(), shortfall


def _go_on(request: WorkRequest, part: KeptPart, earlier: RunRecord | None, start: Start) -> None:
    """Have the model go on with the part's question, plan or goal."""
    state, body = request.notebook.state, _goal_body(request, part)
    if request.target.cell.magic == "%%ask":
        run_question(request, earlier)
    elif state.plan and _for_this_plan(request, part).plan_ids:
        run_plan(request, earlier)
    elif body:
        run_goal(request, earlier, partial(_open_goal, request, part, body), start)
    else:  # its plan's cell is gone, or was not run, so the kept headings stand in for the plan
        steps = "\n".join(piece.step for piece in part.pieces if piece.step)
        planning.store_plan(state, PendingPlan(part.task, steps or part.task))
        run_plan(request, earlier)


# The plan or goal that a kept part belongs to.


def _plan_stopped_here(request: WorkRequest) -> bool:
    plan = request.notebook.state.plan
    return plan is not None and stopped_in(request.notebook, request.target, plan.work)


def _is_for_another_plan(request: WorkRequest, part: KeptPart) -> bool:
    plan, cell_writer = request.notebook.state.plan, request.notebook.parts.cell_writer
    return plan is not None and cell_writer.plan_id(plan) not in part.plan_ids


def _for_this_plan(request: WorkRequest, part: KeptPart) -> KeptPart:
    """Return the part, less its link to a plan if another is pending. A `%%go` cell raises then."""
    plan = request.notebook.state.plan
    if plan is None:
        return part
    unticked = sorted(set(plan.skipped).difference(part.unticked))
    is_its_plan = not _is_for_another_plan(request, part)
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
    fields: dict[str, object] = {"protected": part.protected}
    if part.model_checks:
        fields["model_checks"] = tuple(map(without_remarks, part.model_checks))
    elif part.plan_ids:  # format 2 did not mark them
        fields["model_checks"] = body.checks
    if request.target.cell.magic == "%%goal":
        fields["checks_only"] = request.options.checks_only
    turns = request.options.turns or current_settings().turns
    return open_goal_for(request.notebook.state, body, turns, **fields)


# When kept work fails.


def _fall_short(
    request: WorkRequest, part: KeptPart, replayed: RunRecord, shortfall: Shortfall
) -> None:
    """Show how far the kept work got, leave it ready for Repair, and fail the cell."""
    notebook, view, options = request.notebook, request.view, request.options
    card_says_why = replayed.goal and not replayed.failures
    if options.keep_going and not card_says_why:
        _show_shortfall(request, shortfall)
    advice = hint("No model was asked. To have it mend this, click Repair or add `--repair`.")
    notebook.show_until_resumed(view.screen, joined(kept_card(replayed), advice))
    notebook.broken = notebook.shown.broken = BrokenCell(
        view.screen.source, request.target, part, replayed, options, request.words
    )
    if not options.keep_going:
        _fail(notebook, shortfall)


def _show_shortfall(request: WorkRequest, shortfall: Shortfall) -> None:
    words, error = shortfall.words, shortfall.error
    if error and error.__traceback__:
        words += f"\n{describe_error(request.notebook.shell, error)}"
    request.view.show(bar(words, "warn"))


def _fail(notebook: Notebook, shortfall: Shortfall) -> NoReturn:
    error = shortfall.error
    if error is None:
        raise GoalPlanError(shortfall.words)
    if error.__traceback__ is None:  # a failed check
        raise without_traceback(error, f"{type(error).__name__}: {error}")
    raise with_cell_traceback(notebook.shell, error)


# When kept work passes, but its results may have changed.


def _show_ending(request: WorkRequest, part: KeptPart, replayed: RunRecord) -> None:
    """Show the kept answer or verdict. If it is out of date, refresh it or offer to."""
    notebook, view, record = request.notebook, request.view, replayed.answer
    keep = keep_button() if view.screen.is_live and part.pieces else BLANK
    card = view.show(joined(kept_ending(replayed), keep))
    redraw = partial(card.draw, joined(refreshed_ending(replayed), keep))
    if not (part.answer or part.is_judged) or replayed.builds_on:
        return
    has_results = replayed.pieces or record.queries or record.sources
    is_stale = record.is_current is False
    is_unchecked = record.recheck.verdict == "no basis" and has_results
    if request.options.refresh and (is_stale or is_unchecked):
        _refresh(notebook, view, request.target, replayed)
        redraw()
    elif is_stale:
        notebook.shown.stale = StaleCell(request.target, replayed, redraw)


def _refresh(notebook: Notebook, view: RunView, target: TargetCell, replayed: RunRecord) -> None:
    """Send the model what the kept cell has just shown. No code runs again.

    If this raises, the cell keeps its old answer.
    """
    part, record, events = target.part, replayed.answer, notebook.state.events
    assert part
    looks = [
        Look("read_file" if is_file_source(source) else "inspect", source)
        for source in dict.fromkeys(record.sources)
    ]
    said = Said("")
    seen: list[Looked] = []

    def note_look(event: Event) -> None:
        if isinstance(event, Looked) and event.channel == "agent" and event.ok:
            seen.append(event)

    allow_all = view.screen.says_yes(target.cell.has_flag("yes"))
    with (
        notebook.run(RunStarted("refresh"), view, allow_all=allow_all) as run,
        events.read_by(note_look),
    ):
        looked = new_results(run, replayed, looks) if part.answer else []
        if replayed.goal and rests_on_earlier_verdict(replayed.goal.goal):
            checker = KernelCheckRunner(notebook.parts.workspace, notebook.history, events)
            run.services.check_runner = checker.for_run(replayed)
            part = replace(part, is_judged=was_judged(judge_again(run, replayed)))
        if part.answer:
            task = replayed.task or target.cell.prose.strip()
            said = ask_for_answer(run, replayed, task, part.answer, looked)
    for event in seen:
        notebook.evidence.note(replayed, event.look, event.result)
    record.queries = [asked.as_read() for asked in record.queries if asked.result.values]
    as_it_ran = replace(part, pieces=tuple(replayed.pieces))
    record.basis = basis_of(as_it_ran, [replayed], notebook.shell.user_ns)
    record.closing, record.recheck = said, Recheck("same")
    part = replace(part, answer=said.text, unshown=said.unshown, basis=record.basis)
    notebook.parts.cell_writer.revise(target, with_queries(part, [replayed]))

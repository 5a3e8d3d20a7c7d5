"""Having the model work on a question, the pending plan or a goal, and saying how that ended."""

from collections.abc import Callable
from dataclasses import dataclass

from ..agent.asking import ask_agent, cells_above, suspect
from ..core.errors import Cancelled, GoalPlanError, require_within_limit
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.replay import repair_note
from ..core.run import Run
from ..core.text import paragraphs
from ..core.workspace import FailedCell
from ..goals.goal import Goal
from ..goals.work import Start, carry_out_plan, work_on_goal
from ..keep.cell import TargetCell
from ..plans import planning
from ..plans.execution import update_plan
from ..settings import current_settings
from ..ui.blocks import bar
from ..ui.cards.goal import ending, standing
from ..ui.run_view import RunView
from .notebook import NO_OPTIONS, Notebook, Options

_STILL_PENDING = "The plan is still pending: %go goes on, with any words after it as guidance."


@dataclass(frozen=True)
class WorkRequest:
    """What the user asked for, and from which cell."""

    notebook: Notebook
    view: RunView
    target: TargetCell
    options: Options = NO_OPTIONS
    words: str = ""  # guidance for the model

    def start(self, kind: str, earlier: RunRecord | None) -> RunStarted:
        """Make the event that starts a run from this cell, going on from `earlier`."""
        require_within_limit(self.words, "guidance")
        cell, builds_on = self.target.cell, earlier.number if earlier else None
        question = cell.prose.strip() if cell.magic == "%%ask" else ""
        return RunStarted(kind, cell.key, builds_on, question=question)


def run_question(request: WorkRequest, earlier: RunRecord | None) -> None:
    """Have the model answer the cell's question, going on from a run that was broken off."""
    notebook, start = request.notebook, request.start("ask", earlier)
    require_within_limit(start.question, "question")
    try:
        with notebook.run(start, request.view, allow_all=request.options.yes) as run:
            note = _note_for_repair(request, run, earlier)
            notebook.state.tell(note)
            failed = notebook.being_fixed
            if failed and failed is notebook.parts.cells.last_failure():
                suspect(run, failed)
            was_asked = earlier and earlier.question == start.question and earlier.asked_model
            goes_on = bool(note or was_asked)
            ask_agent(run, request.words or ("" if goes_on else start.question), goes_on=goes_on)
    except GoalPlanError:
        last = notebook.history.latest()
        if last and last.cell == start.cell and last.asked_model:
            notebook.shown.stopped = "question"
        raise


def run_plan(request: WorkRequest, earlier: RunRecord | None) -> None:
    """Have the model carry out the pending plan, going on from `earlier`."""
    notebook, view, state = request.notebook, request.view, request.notebook.state
    _drop_planners_question(request)
    start = request.start("go", earlier)
    try:
        with notebook.run(start, view, allow_all=request.options.yes) as run:
            if note := _note_for_repair(request, run, earlier):
                state.tell(note)
                update_plan(state, started=True)  # the note holds the plan, and says how far it got
            goal = carry_out_plan(run, turns=current_settings().turns, words=request.words)
    except GoalPlanError as error:
        if state.plan:
            error.args = (f"{error}\n{_STILL_PENDING}",)
            notebook.shown.stopped = "plan"
        if isinstance(error, Cancelled) or not request.options.keep_going:
            raise
        notebook.show_until_resumed(view.screen, bar(str(error), "warn"))
    else:
        if goal:
            _conclude(request, goal)


def run_goal(
    request: WorkRequest,
    earlier: RunRecord | None,
    open_goal: Callable[[], Goal],
    start: Start = "checks",
) -> None:
    """Have the model work on a goal, going on from `earlier`.

    `open_goal` is called once the run has begun, so a run that cannot begin makes no goal.
    """
    notebook, options, goal_id = request.notebook, request.options, ""
    _drop_planners_question(request)
    started = request.start("goal", earlier)
    try:
        with notebook.run(started, request.view, allow_all=options.yes) as run:
            goal_id = open_goal().id
            goal = work_on_goal(
                run,
                goal_id,
                turns=options.turns,
                attempts=options.attempts,
                choice=options.choose,
                words=request.words,
                start=start,
                note=_note_for_repair(request, run, earlier),
            )
    except Cancelled as stopped:
        if goal_id:
            notebook.shown.goal = goal = notebook.state.goals[goal_id].goal
            stopped.args = (ending(goal),)
        raise
    _conclude(request, goal)


def _conclude(request: WorkRequest, goal: Goal) -> None:
    """Say how the goal ended. One that is not satisfied fails the cell, unless --keep-going."""
    notebook, view = request.notebook, request.view
    notebook.shown.goal = goal
    if goal.status == "satisfied":
        view.show(bar(ending(goal), standing(goal)[1]))
        return
    if request.options.keep_going:
        notebook.show_until_resumed(view.screen, bar(ending(goal), standing(goal)[1]))
    if view.screen.is_live and notebook.state.goals[goal.id].solutions:
        view.cards.show_goal(goal.id, view.screen)  # moved down to the buttons that choose one
    if not request.options.keep_going:
        raise GoalPlanError(ending(goal))


def _drop_planners_question(request: WorkRequest) -> None:
    """Leave the planner's open question behind, unless this is old work that Run All came to."""
    if not request.target.missed:
        planning.drop_planners_question(request.notebook.state)


def _note_for_repair(request: WorkRequest, run: Run, earlier: RunRecord | None) -> str:
    """Return what the model is told if it goes on from kept code, and otherwise nothing.

    The fault may lie in a cell above, so the model is shown those and may edit them.
    """
    if not (earlier and earlier.replays):
        return ""
    if not any(each.pieces or each.failures for each in earlier.with_earlier()):
        return ""
    cell = request.target.cell
    suspect(run, FailedCell(cell.source, cell.key, ""), is_kept=True)
    note = repair_note(earlier, run.redact, run.kernel().column_hint)
    return paragraphs(note, cells_above(run))

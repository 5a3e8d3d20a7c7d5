"""Having the model work on the pending plan or on a goal, and saying how that ended."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..agent.asking import ask_agent, cells_above, suspect
from ..agent.stopping import Stop, open_question
from ..core.errors import Cancelled, GoalPlanError, require_within_limit
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.records import GoalRecord
from ..core.replay import repair_note
from ..core.run import Run
from ..core.text import paragraphs
from ..core.workspace import FailedCell
from ..goals.goal import Goal
from ..goals.work import Start, carry_out_plan, work_on_goal
from ..keep.cell import TargetCell
from ..magic_names import as_prose
from ..magics.flags import Arguments
from ..plans import planning
from ..plans.execution import update_plan
from ..settings import current_settings
from ..ui.blocks import bar, lines
from ..ui.cards.goal import ending, standing
from ..ui.run_view import RunView
from .keeping import keeping, read_cell, target_for_button
from .notebook import Notebook
from .plan_drafts import save_open_edit

_STILL_PENDING = "The plan is still pending: %go goes on, with any words after it as guidance."


@dataclass(frozen=True)
class WorkRequest:
    """What the user asked for, and from which cell."""

    notebook: Notebook
    view: RunView
    target: TargetCell
    arguments: Arguments
    words: str = ""  # guidance for the model

    def start(self, kind: str, earlier: RunRecord | None) -> RunStarted:
        require_within_limit(self.words, "guidance")
        cell, builds_on = self.target.cell, earlier.number if earlier else None
        question = cell.prose.strip() if cell.magic == "%%ask" else ""
        return RunStarted(kind, cell.key, builds_on, question=question)

    def drop_planners_question(self) -> None:
        """New work leaves that question behind. Old work that Run All comes to does not."""
        if not self.target.missed:
            planning.drop_planners_question(self.notebook.state)

    def note_on(self, run: Run, earlier: RunRecord | None) -> str:
        """For a Repair. The fault may lie in a cell above, which the model can then edit."""
        if not (earlier and earlier.replays):
            return ""
        if not any(each.pieces or each.failures for each in earlier.with_earlier()):
            return ""
        cell = self.target.cell
        suspect(run, FailedCell(cell.source, cell.key, ""), is_kept=True)
        note = repair_note(earlier, run.redact, run.kernel().column_hint)
        return paragraphs(note, cells_above(run))


def run_plan(request: WorkRequest, earlier: RunRecord | None) -> None:
    notebook, view, state = request.notebook, request.view, request.notebook.state
    request.drop_planners_question()
    start, keep_going = request.start("go", earlier), "keep-going" in request.arguments
    try:
        with notebook.run(start, view, allow_all="yes" in request.arguments) as run:
            if note := request.note_on(run, earlier):
                state.tell(note)
                update_plan(state, started=True)  # the note holds the plan, and says how far it got
            goal = carry_out_plan(run, turns=current_settings().turns, words=request.words)
    except GoalPlanError as error:
        error.args = (lines(str(error), _STILL_PENDING if state.plan else ""),)
        if state.plan:
            offer_reply_box(notebook, view, _go_on_with_plan)
        if isinstance(error, Cancelled) or not keep_going:
            raise
        view.show(bar(str(error), "warn"))
    else:
        if goal:
            _conclude(request, goal)


def run_goal(
    request: WorkRequest,
    earlier: RunRecord | None,
    goal_id: Callable[[], str],
    start: Start = "checks",
) -> None:
    """`goal_id` is called once the run has begun, so a run that cannot begin makes no goal."""
    notebook, chosen = request.notebook, ""
    request.drop_planners_question()
    turns, started = request.arguments.number("turns") or 0, request.start("goal", earlier)
    attempts = request.arguments.number("attempts") or 0
    try:
        with notebook.run(started, request.view, allow_all="yes" in request.arguments) as run:
            chosen, note = goal_id(), request.note_on(run, earlier)
            goal = work_on_goal(
                run,
                chosen,
                turns=turns,
                attempts=attempts,
                choice=request.arguments.number("choose") or 0,
                words=request.words,
                start=start,
                note=note,
            )
    except Cancelled as stopped:
        if chosen:
            goal = notebook.state.goals[chosen].goal
            stopped.args = (ending(goal),)
            offer_goal_buttons(notebook, request.view, goal)
        raise
    _conclude(request, goal)


def offer_goal_buttons(notebook: Notebook, view: RunView, goal: Goal) -> None:
    state, screen = notebook.state, view.screen
    if not screen.is_live:
        return
    steer = partial(notebook.perform, notebook.magic("steer_goal"), screen=screen)
    if goal.status != "satisfied":
        from ..ui.controls.goal import GoalControls

        record = state.goals.get(goal.id) or GoalRecord(goal)
        question = open_question(state) if goal == state.latest_goal() else None
        _show_question(view, question)
        notebook.open_views.add(
            GoalControls(state.events, record, question, screen, notebook.dispatch, steer)
        )
    elif not notebook.parts.link.is_present:
        from ..ui.controls.skill import SaveSkill

        notebook.open_views.add(SaveSkill(state.events, goal, screen, notebook.dispatch, steer))


def _show_question(view: RunView, question: Stop | None) -> None:
    if question:
        view.show(bar(str(question), "info"))
        view.question_shown = str(question)


def offer_reply_box(
    notebook: Notebook, view: RunView, go_on: Callable[[Notebook, RunView, str], None]
) -> None:
    state, screen = notebook.state, view.screen
    if screen.is_live:
        from ..ui.controls.reply_box import ReplyBox

        _show_question(view, open_question(state))
        send = partial(notebook.perform, go_on, screen=screen)
        notebook.open_views.add(
            ReplyBox(state.events, screen, notebook.dispatch, open_question(state), send)
        )


def run_question(request: WorkRequest, earlier: RunRecord | None) -> None:
    """With `earlier`, that run on this question was broken off."""
    notebook, start = request.notebook, request.start("ask", earlier)
    require_within_limit(start.question, "question")
    try:
        with notebook.run(start, request.view, allow_all="yes" in request.arguments) as run:
            notebook.state.tell(note := request.note_on(run, earlier))
            if (failed := notebook.being_fixed) and failed is notebook.parts.cells.last_failure():
                suspect(run, failed)
            was_asked = earlier and earlier.question == start.question and earlier.asked_model
            goes_on = bool(note or was_asked)
            ask_agent(run, request.words or ("" if goes_on else start.question), goes_on=goes_on)
    except GoalPlanError:
        if (last := notebook.history.latest()) and last.cell == start.cell and last.asked_model:
            offer_reply_box(notebook, request.view, _go_on_with_question)
        raise


def _conclude(request: WorkRequest, goal: Goal) -> None:
    passes = goal.status == "satisfied" or "keep-going" in request.arguments
    if passes:
        request.view.show(bar(ending(goal), standing(goal)[1]))
    offer_goal_buttons(request.notebook, request.view, goal)
    if not passes:
        raise GoalPlanError(ending(goal))


def _go_on_with_plan(notebook: Notebook, view: RunView, words: str) -> None:
    if save_open_edit(notebook, view):
        raise GoalPlanError("The plan has changed, so nothing ran. %go runs it as it now reads.")
    earlier = notebook.history.open_run_of(planning.pending_record(notebook.state))
    cell = read_cell(notebook, view.screen, "%%go", as_prose(words), "")
    if target := target_for_button(notebook, view, earlier, cell):
        with keeping(notebook, view, target):
            planning.require_marks_found(notebook.state)
            run_plan(WorkRequest(notebook, view, target, Arguments({}, ""), words), earlier)


def _go_on_with_question(notebook: Notebook, view: RunView, words: str) -> None:
    earlier = broken_off_question(notebook)
    cell = read_cell(notebook, view.screen, "%%ask", as_prose(words) or "go on", "")
    if target := target_for_button(notebook, view, earlier, cell):
        with keeping(notebook, view, target):
            run_question(WorkRequest(notebook, view, target, Arguments({}, ""), words), earlier)


def broken_off_question(notebook: Notebook) -> RunRecord | None:
    """The last run, if it was on a question and stopped short. The next one takes in its code."""
    history = notebook.history
    last = history.latest()
    is_open = last and last.question and not (last.finished or last.undo or last.replays)
    return last if last and is_open and last.cell and history.still_stands(last) else None

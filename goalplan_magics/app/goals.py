"""Starting a goal, going on with it, changing it and showing it.

A goal is named by its id. An empty id means the latest goal that the action can apply to.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..agent.actions import Stop, open_question
from ..core.errors import GoalPlanError
from ..core.history import RunRecord
from ..core.restart import adopt_goal, without_its_kernel
from ..core.state import ScopeState
from ..core.text import one_line
from ..goals import steering
from ..goals.body import GoalBody, parse_goal_body
from ..goals.goal import Goal
from ..keep.cell import WorkCell
from ..magic_names import as_prose
from ..settings import current_settings
from ..ui.blocks import note
from ..ui.cards.goal import goal_card, goal_list
from ..ui.cards.kept import skill_button
from ..ui.run_view import RunView
from .cells import enter, keeping, target_for_button
from .kept import run_kept
from .kept_plans import take_up_begun_plan
from .notebook import NO_OPTIONS, Notebook, Options
from .plans import require_plan_unedited
from .restoring import restore_work
from .runs import WorkRequest, run_goal

# Working on a goal.


def start_goal(notebook: Notebook, view: RunView, cell: WorkCell, options: Options) -> None:
    """Run the work that the cell keeps, or else make a goal of its text and work on that."""
    state = notebook.state
    is_kept = bool(cell.part and cell.part.words_id == cell.words_id)
    parse_goal_body(cell.prose, is_kept=is_kept)  # a refusal comes before any kept code runs
    if missing := [name for name in options.protect if name not in notebook.shell.user_ns]:
        raise GoalPlanError(f"Cannot protect {missing[0]}: there is no such variable.")
    request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), options)
    with keeping(notebook, view, request.target):
        if run_kept(request):
            return
        body = parse_goal_body(cell.prose)  # with the first line, so that numbers are the cell's
        body = replace(body, checks=cell.goal_body().checks)
        if body.front_matter:
            view.show(note(f"Skipped as front matter:\n{body.front_matter}"))
        parent = steering.parent_for_sub_goal(state) if options.sub else None
        create = partial(
            steering.create_goal,
            state,
            body,
            options.turns or current_settings().turns,
            parent=parent,
            protected=options.protect,
            agree=options.agree,
            checks_only=options.checks_only,
        )
        earlier = None if parent else _earlier_try(notebook, view, cell.key, body)
        run_goal(request, earlier, create, "work" if options.fresh else "checks")


def resume_goal(
    notebook: Notebook,
    view: RunView,
    goal_id: str,
    words: str = "",
    options: Options = NO_OPTIONS,
    cell: WorkCell | None = None,
) -> None:
    """Go on with a paused goal, with these words as guidance. A button gives no `cell`."""
    _go_on(notebook, view, "resume", goal_id, words, options, cell, lambda goal: goal)


def retry_goal(
    notebook: Notebook,
    view: RunView,
    goal_id: str,
    words: str = "",
    options: Options = NO_OPTIONS,
    cell: WorkCell | None = None,
) -> None:
    """Copy an ended goal into a new one, and work on that. A button gives no `cell`."""

    def copy(goal: Goal) -> Goal:
        return steering.retry_goal(notebook.state, goal.id, options.turns)

    _go_on(notebook, view, "retry", goal_id, words, options, cell, copy)


def choose_solution(notebook: Notebook, view: RunView, goal_id: str, number: int) -> None:
    """Run and keep one of the solutions that --agree left for the user to choose from."""
    resume_goal(notebook, view, goal_id, options=Options(choose=number))


def _go_on(
    notebook: Notebook,
    view: RunView,
    command: str,
    goal_id: str,
    words: str,
    options: Options,
    cell: WorkCell | None,
    reopen: Callable[[Goal], Goal],
) -> None:
    """Resume or retry: in the running cell, or for a button in the cell where the goal stopped."""

    def work(request: WorkRequest, goal: Goal) -> None:
        names = _ids_of_work(notebook.state, goal)
        earlier = _last_run_on(notebook, goal) or restore_work(notebook, view, names)
        run_goal(request, earlier, partial(reopen, goal))

    if notebook.state.plan and notebook.state.plan.goal_id:
        require_plan_unedited(notebook, view)
    if cell:
        request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), options, words)
        with keeping(notebook, view, request.target):
            if not run_kept(request):
                work(request, _find(notebook, view, goal_id, command))
        return
    goal = _find(notebook, view, goal_id, command)
    last = _last_run_on(notebook, goal)
    # The user's --yes outlasts their Stop. Any other click asks, whatever its cell was run with.
    if last and last is notebook.run_with_yes and goal.cause_kind == "stopped":
        options = replace(options, yes=True)
    line = _as_typed(command, goal.id, options, words)
    if target := target_for_button(notebook, view, last, "%goal", line):
        with keeping(notebook, view, target):
            work(WorkRequest(notebook, view, target, options, words), goal)


def _as_typed(command: str, goal_id: str, options: Options, words: str) -> str:
    """Write the line that stands for a click, for when its work needs a cell of its own."""
    flags = ["--yes"] if options.yes else []
    for name, number in (("turns", options.turns), ("choose", options.choose)):
        if number:
            flags.append(f"--{name} {number}")
    return " ".join([command, goal_id, *flags, as_prose(words)]).strip()


def _earlier_try(notebook: Notebook, view: RunView, key: str, body: GoalBody) -> RunRecord | None:
    """Find this cell's unfinished run. With no cell ids, its words or its checks tell which."""

    def is_same_work(run: RunRecord) -> bool:
        if run.cell == key:
            return True
        if view.screen.cell_id or not run.goal:
            return False
        goal = run.goal.goal
        return goal.intent == body.intent or bool(goal.checks and goal.checks == body.checks)

    run = notebook.history.open_run(is_same_work)
    if run is None or not notebook.history.still_stands(run):
        return None
    return None if run.replays and run.cell == key else run


def _last_run_on(notebook: Notebook, goal: Goal) -> RunRecord | None:
    ids = _ids_of_work(notebook.state, goal)
    return notebook.history.open_run(lambda run: run.goal and run.goal.goal.id in ids)


def _ids_of_work(state: ScopeState, goal: Goal) -> set[str]:
    """Return its id, that of the goal that it retries, and that of its own open retry."""
    retries = (record.goal for record in state.goals.values() if record.retry_of == goal.id)
    open_retries = (retry.id for retry in retries if not retry.ended)
    return {goal.id, state.goals[goal.id].retry_of, *open_retries}


# Changing a goal.


def add_to_goal(notebook: Notebook, view: RunView, goal_id: str, text: str) -> None:
    """Add a criterion, or an assert as a check."""
    _take_up(notebook, goal_id)
    show_goal(notebook, view, steering.add_to_goal(notebook.state, goal_id, text).id)


def drop_from_goal(notebook: Notebook, view: RunView, goal_id: str, numbers: Sequence[int]) -> None:
    """Remove the lines that have these numbers on the goal's card."""
    _take_up(notebook, goal_id)
    show_goal(notebook, view, steering.drop_from_goal(notebook.state, goal_id, list(numbers)).id)


def open_goal_editor(notebook: Notebook, view: RunView, goal_id: str) -> None:
    """Offer the goal's text for editing: in a box, or where there are no widgets in a new cell."""
    _take_up(notebook, goal_id)
    state, screen = notebook.state, view.screen
    record = steering.goal_to_change(state, goal_id)
    text = steering.body_of(record.goal).text
    goal_id = record.goal.id if record.goal.id in state.goals else record.retry_of
    if screen.is_live:
        notebook.shown.goal, notebook.shown.goal_text = state.goals[goal_id].goal, text
    else:
        notebook.shell.set_next_input(f"%%goal --edit {goal_id}\n{text}")


def edit_goal(notebook: Notebook, view: RunView, goal_id: str, text: str) -> None:
    """Replace the goal's words and checks with this text."""
    show_goal(notebook, view, steering.edit_goal(notebook.state, goal_id, text).id)


def abandon_goal(notebook: Notebook, view: RunView, goal_id: str) -> None:
    _take_up(notebook, goal_id)
    show_goal(notebook, view, steering.abandon_goal(notebook.state, goal_id).id)


# Showing goals.


def show_goal(notebook: Notebook, view: RunView, goal_id: str) -> None:
    state = notebook.state
    if not goal_id and not state.goals:
        list_goals(notebook, view)
        return
    source = _state_with(notebook, goal_id)
    record = steering.find_goal(source, goal_id)
    if source is state:
        view.cards.show_goal(record.goal.id, view.screen)
    else:
        record = without_its_kernel(record)
        view.show(goal_card(record, source.histories.get(record.goal.id, ())))
    goal = record.goal
    notebook.shown.goal, notebook.shown.goal_text = goal, None
    if view.screen.is_live and goal.status == "satisfied":
        view.show(skill_button(record))
    is_above_buttons = view.screen.is_live and question_of(state, goal)
    if goal.cause_kind == "question" and not is_above_buttons:
        view.show(note(goal.cause))


def list_goals(notebook: Notebook, view: RunView) -> None:
    """Show every goal of this notebook, with those that earlier kernels left."""
    view.show(goal_list(notebook.state, list(notebook.parts.earlier.states())[::-1]))


def question_of(state: ScopeState, goal: Goal) -> Stop | None:
    """Return the model's open question, if it is this goal that waits for the answer."""
    return open_question(state) if goal == state.latest_goal() else None


# Finding a goal, which an earlier kernel of this notebook may have left.


def _find(notebook: Notebook, view: RunView, goal_id: str, command: str) -> Goal:
    """Find the goal to resume or retry, and bring it and its plan into this kernel."""
    state, ended = notebook.state, command == "retry"
    if goal_id:
        source = _state_with(notebook, goal_id)
    else:
        goal_id, source = _stopped_before_restart(notebook)
    if source is not state:
        adopt_goal(state, source, goal_id)
        intent = one_line(state.goals[goal_id].goal.intent, 80)
        view.show(note(f"An earlier kernel of this notebook left this goal: {intent}"))
    if goal_id:
        take_up_begun_plan(notebook, view, [goal_id])
    elif state.latest_goal(ended=ended) is None:
        for earlier in notebook.parts.earlier.states():
            left = earlier.latest_goal(ended=ended)
            if left and left.id not in state.goals:
                raise GoalPlanError(
                    f"An earlier kernel of this notebook left a goal: {one_line(left.intent, 80)}\n"
                    f"%goal {command} {left.id} takes it up, and %goal list shows them all."
                )
    return steering.find_goal(state, goal_id, ended=ended).goal


def _stopped_before_restart(notebook: Notebook) -> tuple[str, ScopeState]:
    """Return the id of the goal that stopped last, and the state that has it.

    Kept cells make goals as they run, so after a restart the latest goal is seldom the one meant.
    The id is empty once the model has worked on a goal in this kernel.
    """
    state = notebook.state
    if not notebook.history.latest(lambda run: run.goal and not run.replays):
        names = (name for cell in reversed(state.cells.values()) for name in cell.work)
        for goal_id in filter(steering.GOAL_ID.fullmatch, names):
            source = _state_with(notebook, goal_id)
            if goal_id in source.goals and source.goals[goal_id].goal.cause_kind != "abandoned":
                return goal_id, source
    return "", state


def _take_up(notebook: Notebook, goal_id: str) -> None:
    """Bring that goal into this kernel, if an earlier one left it."""
    source = _state_with(notebook, goal_id)
    if source is not notebook.state:
        adopt_goal(notebook.state, source, goal_id)


def _state_with(notebook: Notebook, goal_id: str) -> ScopeState:
    """Return the newest state that has this goal, or else this kernel's."""
    if not goal_id or goal_id in notebook.state.goals:
        return notebook.state
    earlier = notebook.parts.earlier.states()
    return next((state for state in earlier if goal_id in state.goals), notebook.state)

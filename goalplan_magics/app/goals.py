"""`%%goal` and `%goal`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..core.errors import GoalPlanError
from ..core.history import RunRecord
from ..core.restart import adopt_goal, without_its_kernel
from ..core.state import ScopeState
from ..core.text import one_line
from ..goals import steering
from ..goals.body import GoalBody, parse_goal_body
from ..goals.goal import Goal
from ..magic_names import GOAL_COMMANDS
from ..magics.flags import Arguments, first_word, nearest, read_arguments
from ..settings import current_settings
from ..ui.blocks import note
from ..ui.cards.goal import goal_card, goal_list
from ..ui.cards.kept import skill_button
from ..ui.run_view import RunView
from .keeping import (
    KEPT_FLAGS,
    enter,
    keeping,
    read_cell,
    read_flags,
    target_for_button,
    with_front_end_flags,
)
from .kept import run_kept
from .kept_plans import take_up_begun_plan
from .notebook import Notebook
from .plan_drafts import save_open_edit
from .restoring import restore_work
from .runs import WorkRequest, offer_goal_buttons, run_goal

_SWITCHES = ("yes", "keep-going")
_NUMBERS = ("turns", "attempts")
_HOW_TO_START = "To start a goal, begin the cell with %%goal (two percent signs)."


def goal_magic(notebook: Notebook, view: RunView, line: str, text: str) -> None:
    switches, state = [*_SWITCHES, "sub", "agree", "checks-only"], notebook.state
    arguments = read_flags(view.screen, line, switches, [*_NUMBERS, "protect", "edit"])
    turns = arguments.number("turns") or current_settings().turns
    arguments.number("attempts")  # refused now, though kept code would never read it
    cell = read_cell(notebook, view.screen, "%%goal", line, text)
    is_kept = bool(cell.part and cell.part.words_id == cell.words_id)
    parse_goal_body(cell.prose, is_kept=is_kept)  # a refusal comes before any kept code runs
    if "edit" in arguments:
        _show(notebook, view, steering.edit_goal(state, arguments.flags["edit"], cell.prose).id)
        return
    protected = arguments.names("protect")
    if missing := [name for name in protected if name not in notebook.shell.user_ns]:
        raise GoalPlanError(f"Cannot protect {missing[0]}: there is no such variable.")
    request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), arguments)
    with keeping(notebook, view, request.target):
        if run_kept(request):
            return
        body = parse_goal_body(cell.prose)  # with the first line, so that numbers are the cell's
        body = replace(body, checks=cell.goal_body().checks)
        if body.front_matter:
            view.show(note(f"Skipped as front matter:\n{body.front_matter}"))
        parent = steering.parent_for_sub_goal(state) if "sub" in arguments else None
        create = partial(
            steering.create_goal,
            state,
            body,
            turns,
            parent=parent,
            protected=protected,
            agree="agree" in arguments,
            checks_only="checks-only" in arguments,
        )
        earlier = None if parent else _earlier_try(notebook, view, cell.key, body)
        run_goal(
            request, earlier, lambda: create().id, "work" if "fresh" in arguments else "checks"
        )


def _earlier_try(notebook: Notebook, view: RunView, key: str, body: GoalBody) -> RunRecord | None:
    """Find this cell's unfinished run. With no cell ids, its words or its checks tell which."""
    history = notebook.history

    def is_same_work(run: RunRecord) -> bool:
        goal = None if view.screen.cell_id else run.goal and run.goal.goal
        same_words = goal and (goal.intent == body.intent or (goal.checks or None) == body.checks)
        return run.cell == key or bool(same_words)

    run = history.open_run(is_same_work)
    if run is None or not history.still_stands(run):
        return None
    return None if run.replays and run.cell == key else run


def steer_goal_magic(notebook: Notebook, view: RunView, text: str) -> None:
    word, rest = first_word(text)
    if not word or steering.GOAL_ID.fullmatch(word):
        _show(notebook, view, word)
    elif word in _WORK:
        _work(notebook, view, word, *text.partition("\n")[::2])
    elif word in _COMMANDS:
        _COMMANDS[word](notebook, view, rest)
    else:
        raise GoalPlanError(
            f"%goal has no command {word!r}. "
            f"The nearest is %goal {nearest(word, GOAL_COMMANDS)}.\n{_HOW_TO_START}"
        )


def _show(notebook: Notebook, view: RunView, goal_id: str) -> None:
    state = notebook.state
    if not goal_id and not state.goals:
        _list(notebook, view, "")
        return
    source = _earlier_source(notebook, goal_id) or state
    record = steering.find_goal(source, goal_id)
    if source is state:
        view.cards.show_goal(record.goal.id, view.screen)
    else:
        record = without_its_kernel(record)
        view.show(goal_card(record, source.histories.get(record.goal.id, ())))
    if view.screen.is_live and record.goal.status == "satisfied":
        view.show(skill_button(record))
    offer_goal_buttons(notebook, view, record.goal)
    if record.goal.cause_kind == "question" and not view.question_shown:
        view.show(note(record.goal.cause))


def _work(notebook: Notebook, view: RunView, word: str, line: str, below: str) -> None:
    """`%goal resume` and `%goal retry`. Their cell keeps its work under the line as it is."""
    goal_id, arguments = _id_and_flags(first_word(line)[1])
    arguments = with_front_end_flags(view.screen, arguments)
    cell = read_cell(notebook, view.screen, "%goal", line, below)
    words = f"{arguments.prose}\n{cell.words}".strip()
    if notebook.state.plan and notebook.state.plan.goal_id and save_open_edit(notebook, view):
        raise GoalPlanError("The plan has changed, so nothing ran. %go runs it as it now reads.")
    if not view.screen.from_button:
        request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), arguments, words)
        with keeping(notebook, view, request.target):
            if not run_kept(request):
                _steer(request, word, _find(notebook, view, goal_id, word))
        return
    goal = _find(notebook, view, goal_id, word)
    if target := target_for_button(notebook, view, _last_run_on(notebook, goal), cell):
        with keeping(notebook, view, target):
            _steer(WorkRequest(notebook, view, target, arguments, words), word, goal)


def _steer(request: WorkRequest, word: str, goal: Goal) -> None:
    notebook, state = request.notebook, request.notebook.state
    earlier = _last_run_on(notebook, goal) or restore_work(
        notebook, request.view, *_ids_of_work(state, goal)
    )
    if word == "resume":
        run_goal(request, earlier, lambda: goal.id)
    else:
        turns = request.arguments.number("turns")
        run_goal(request, earlier, lambda: steering.retry_goal(state, goal.id, turns).id)


def _last_run_on(notebook: Notebook, goal: Goal) -> RunRecord | None:
    ids = _ids_of_work(notebook.state, goal)
    return notebook.history.open_run(lambda run: run.goal and run.goal.goal.id in ids)


def _ids_of_work(state: ScopeState, goal: Goal) -> set[str]:
    """Give its id, that of the goal that it retries, and that of its own open retry."""
    retries = (r.goal for r in state.goals.values() if r.retry_of == goal.id)
    return {goal.id, state.goals[goal.id].retry_of, *(g.id for g in retries if not g.ended)}


def _find(notebook: Notebook, view: RunView, goal_id: str, word: str) -> Goal:
    state, ended = notebook.state, word == "retry"
    goal_id = goal_id or _stopped_before_restart(notebook)
    if _take_up(notebook, goal_id):
        intent = one_line(state.goals[goal_id].goal.intent, 80)
        view.show(note(f"An earlier kernel of this notebook left this goal: {intent}"))
    if goal_id:
        take_up_begun_plan(notebook, view, [goal_id])
    if not goal_id and state.latest_goal(ended=ended) is None:
        for source in notebook.parts.earlier.states():
            if (left := source.latest_goal(ended=ended)) and left.id not in state.goals:
                raise GoalPlanError(
                    f"An earlier kernel of this notebook left a goal: {one_line(left.intent, 80)}\n"
                    f"%goal {word} {left.id} takes it up, and %goal list shows them all."
                )
    return steering.find_goal(state, goal_id, ended=ended).goal


def _stopped_before_restart(notebook: Notebook) -> str:
    """Give the id of the goal that stopped last, unless the model has worked on one since.

    Kept cells make goals as they run, so after a restart the latest goal is seldom the one meant.
    """
    if notebook.history.latest(lambda run: run.goal and not run.replays):
        return ""
    names = (name for cell in reversed(notebook.state.cells.values()) for name in cell.work)
    for goal_id in filter(steering.GOAL_ID.fullmatch, names):
        record = (_earlier_source(notebook, goal_id) or notebook.state).goals.get(goal_id)
        if record and record.goal.cause_kind != "abandoned":
            return goal_id
    return ""


def _add(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, text = _split_id(line)
    _take_up(notebook, goal_id)
    _show(notebook, view, steering.add_to_goal(notebook.state, goal_id, text).id)


def _drop(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, text = _split_id(line)
    numbers = text.replace(",", " ").split()
    if not numbers or not all(number.isdecimal() and len(number) < 10 for number in numbers):
        raise GoalPlanError("Give the number that the line has on the goal's card: %goal drop 2")
    _take_up(notebook, goal_id)
    goal = steering.drop_from_goal(notebook.state, goal_id, list(map(int, numbers)))
    _show(notebook, view, goal.id)


def _edit(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, rest = _split_id(line)
    if rest:
        raise GoalPlanError(f"{rest!r} is not a goal's id. %goal edit opens the text for you.")
    _take_up(notebook, goal_id)
    state, screen = notebook.state, view.screen
    record = steering.goal_to_change(state, goal_id)
    text = steering.body_of(record.goal).text
    goal_id = record.goal.id if record.goal.id in state.goals else record.retry_of
    if not screen.is_live:
        notebook.shell.set_next_input(f"%%goal --edit {goal_id}\n{text}")
        return
    from ..ui.controls.goal import GoalEditor

    def save(notebook: Notebook, view: RunView, edited: str) -> None:
        _show(notebook, view, steering.edit_goal(state, goal_id, edited).id)

    keep = partial(notebook.perform, save, screen=screen)
    notebook.open_views.add(GoalEditor(state.events, text, screen, notebook.dispatch, keep))


def _abandon(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, rest = _split_id(line)
    _take_up(notebook, goal_id)
    if rest:
        raise GoalPlanError(f"{rest!r} is not a goal's id. %goal list shows them.")
    _show(notebook, view, steering.abandon_goal(notebook.state, goal_id).id)


def _save(notebook: Notebook, view: RunView, line: str) -> None:
    from .skills import save_skill

    goal_id, name = _split_id(line)
    if not name and goal_id not in notebook.state.goals:  # a name such as g-force
        goal_id, name = "", goal_id
    if len(name.split()) != 1:
        raise GoalPlanError(
            f"Give the skill a name of one word, as in: %goal save clean-sales\n{_HOW_TO_START}"
        )
    save_skill(notebook, view, goal_id, name)


def _list(notebook: Notebook, view: RunView, line: str) -> None:
    view.show(goal_list(notebook.state, list(notebook.parts.earlier.states())[::-1]))


def _id_and_flags(line: str) -> tuple[str, Arguments]:
    """The id may stand before the flags or after them."""
    before = read_arguments(
        line, switches := (*_SWITCHES, *KEPT_FLAGS), options := (*_NUMBERS, "choose")
    )
    goal_id, rest = _split_id(before.prose)
    after = read_arguments(rest, switches, options) if goal_id else Arguments({}, rest)
    return goal_id, Arguments(before.flags | after.flags, after.prose)


def _split_id(line: str) -> tuple[str, str]:
    word, rest = first_word(line)
    return (word, rest) if steering.GOAL_ID.fullmatch(word) else ("", line.strip())


def _take_up(notebook: Notebook, goal_id: str) -> bool:
    """Bring that goal here if an earlier kernel left it, and say whether one did."""
    if source := _earlier_source(notebook, goal_id):
        adopt_goal(notebook.state, source, goal_id)
    return source is not None


def _earlier_source(notebook: Notebook, goal_id: str) -> ScopeState | None:
    if not goal_id or goal_id in notebook.state.goals:
        return None
    return next(
        (state for state in notebook.parts.earlier.states() if goal_id in state.goals), None
    )


_WORK = ("resume", "retry")
_COMMANDS: dict[str, Callable[[Notebook, RunView, str], None]] = {
    "add": _add,
    "drop": _drop,
    "edit": _edit,
    "abandon": _abandon,
    "save": _save,
    "list": _list,
}

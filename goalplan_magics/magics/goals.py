"""`%%goal` and `%goal`."""

from collections.abc import Callable
from functools import partial

from ..core import steering
from ..core.errors import Cancelled, GoalPlanError
from ..core.goal import Goal
from ..core.goal_body import parse_goal_body
from ..core.goal_loop import work_on_goal
from ..core.limits import require_within_limit
from ..core.restart import adopt_goal, without_its_kernel
from ..core.state import ScopeState
from ..journal.earlier import earlier_states
from ..kernel.scope import notebook_path
from ..settings import current_settings
from ..views.blocks import bar
from ..views.goal_card import NO_GOAL, TONES, ending, goal_card, goal_list
from ..views.run_view import RunView
from .flags import Arguments, first_word, nearest, read_arguments
from .notebook import Notebook

_SWITCHES = ("yes", "keep-going")


def goal_magic(notebook: Notebook, view: RunView, line: str, cell: str) -> None:
    arguments, state = read_arguments(line, [*_SWITCHES, "sub"], ["turns"]), notebook.state
    turns = arguments.number("turns") or current_settings().turns
    body = parse_goal_body(f"{arguments.prose}\n{cell}")  # so that line numbers are the cell's
    parent = steering.parent_for_sub_goal(state) if "sub" in arguments else None
    _work(
        notebook,
        view,
        arguments,
        lambda: steering.create_goal(state, body, turns, parent=parent).id,
    )


def steering_magic(notebook: Notebook, view: RunView, line: str) -> None:
    word, rest = first_word(line)
    if not word or steering.GOAL_ID.fullmatch(word):
        _show(notebook, view, word)
    elif word in _COMMANDS:
        _COMMANDS[word](notebook, view, rest)
    else:
        raise GoalPlanError(
            f"%goal has no command {word!r}. The nearest is %goal {nearest(word, _COMMANDS)}.\n"
            "To start a goal, begin the cell with %%goal (two percent signs)."
        )


def conclude(notebook: Notebook, view: RunView, goal: Goal, *, keep_going: bool) -> None:
    if goal.status == "satisfied" or keep_going:
        view.show(bar(ending(goal), TONES[goal.status]))
        _offer_buttons(notebook, view, goal)
    else:
        _offer_buttons(notebook, view, goal)
        raise GoalPlanError(ending(goal))


def _work(
    notebook: Notebook,
    view: RunView,
    arguments: Arguments,
    goal_id: Callable[[], str],
    words: str = "",
) -> None:
    """`goal_id` is called once the run has begun, so a run that cannot begin makes no goal."""
    turns, chosen = arguments.number("turns") or 0, ""
    require_within_limit(words, "guidance")
    try:
        with notebook.run("goal", view, allow_all="yes" in arguments) as run:
            chosen = goal_id()
            goal = work_on_goal(run, chosen, notebook.session.evidence, turns=turns, words=words)
    except Cancelled as stopped:
        if chosen:
            goal = notebook.state.goals[chosen].goal
            stopped.args = (ending(goal),)
            _offer_buttons(notebook, view, goal)
        raise
    conclude(notebook, view, goal, keep_going="keep-going" in arguments)


def _offer_buttons(notebook: Notebook, view: RunView, goal: Goal) -> None:
    state, screen = notebook.state, view.screen
    if screen.is_live and goal.status != "satisfied":
        from ..views.goal_controls import GoalControls

        steer = partial(notebook.perform, steering_magic, screen=screen)
        notebook.open_views.add(GoalControls(state, goal, screen, notebook.dispatch, steer))


def _show(notebook: Notebook, view: RunView, goal_id: str) -> None:
    state = notebook.state
    if not goal_id and not state.goals:
        view.show(NO_GOAL)
        return
    source = _earlier_source(notebook, goal_id) or state
    record = steering.find_goal(source, goal_id)
    record = record if source is state else without_its_kernel(record)
    view.show(goal_card(record, source.histories.get(record.goal.id, ())))
    _offer_buttons(notebook, view, record.goal)


def _resume(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, arguments = _id_and_flags(notebook, line)
    goal = steering.find_goal(notebook.state, goal_id, ended=False).goal
    _work(notebook, view, arguments, lambda: goal.id, arguments.prose)


def _retry(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, arguments = _id_and_flags(notebook, line)
    old = steering.find_goal(notebook.state, goal_id, ended=True).goal
    copy = partial(steering.retry_goal, notebook.state, old.id, arguments.number("turns"))
    _work(notebook, view, arguments, lambda: copy().id, arguments.prose)


def _add(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, text = _take_id(notebook, line)
    _show(notebook, view, steering.add_to_goal(notebook.state, goal_id, text).id)


def _abandon(notebook: Notebook, view: RunView, line: str) -> None:
    goal_id, rest = _take_id(notebook, line)
    if rest:
        raise GoalPlanError(f"{rest!r} is not a goal's id. %goal list shows them.")
    _show(notebook, view, steering.abandon_goal(notebook.state, goal_id).id)


def _list(notebook: Notebook, view: RunView, line: str) -> None:
    view.show(goal_list(notebook.state, _earlier(notebook)))


def _id_and_flags(notebook: Notebook, line: str) -> tuple[str, Arguments]:
    """The id may stand before the flags or after them."""
    before = read_arguments(line, _SWITCHES, ["turns"])
    goal_id, rest = _take_id(notebook, before.prose)
    after = read_arguments(rest, _SWITCHES, ["turns"]) if goal_id else Arguments({}, rest)
    return goal_id, Arguments(before.flags | after.flags, after.prose)


def _take_id(notebook: Notebook, line: str) -> tuple[str, str]:
    """Split off a leading id, and take that goal up if an earlier kernel left it."""
    word, rest = first_word(line)
    if not steering.GOAL_ID.fullmatch(word):
        return "", line.strip()
    if source := _earlier_source(notebook, word):
        adopt_goal(notebook.state, source, word)
    return word, rest


def _earlier_source(notebook: Notebook, goal_id: str) -> ScopeState | None:
    if not goal_id or goal_id in notebook.state.goals:
        return None
    return next((state for state in reversed(_earlier(notebook)) if goal_id in state.goals), None)


def _earlier(notebook: Notebook) -> list[ScopeState]:
    return earlier_states(notebook.session.journal.path, notebook_path())


_COMMANDS = {"resume": _resume, "retry": _retry, "add": _add, "abandon": _abandon, "list": _list}

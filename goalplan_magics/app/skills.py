"""Saving a satisfied goal to the project as a skill."""

from functools import partial
from pathlib import Path

from ..core.errors import GoalPlanError
from ..core.history import RunRecord
from ..core.text import one_line
from ..goals.goal import Goal
from ..keep.skill import pieces_of_goal, skill_text
from ..kernel.memory import read_skill, skill_path, write_skill
from ..ui.blocks import Block, bar, note
from ..ui.cards.goal import standing
from ..ui.cards.kept import skill_difference
from ..ui.run_view import RunView
from .notebook import Notebook


def save_skill(notebook: Notebook, view: RunView, goal_id: str, name: str) -> None:
    """Write the goal's words, code and checks as the skill with this name.

    Run All repeats this, so only a bad name fails the cell, and only a click replaces a skill.
    """
    path = skill_path(name)
    try:
        old = read_skill(path)
        run = _run_of(notebook, goal_id)
        if run is None and old is not None:
            view.show(note(f"The skill {name} is left as it is: its goal has not run here."))
            return
        goal = _satisfied_goal(notebook, run)
        assert run
        pieces = pieces_of_goal(run, notebook.history, notebook.parts.cell_writer.target)
        new = skill_text(name, goal, pieces, notebook.session.redactor.for_model)
        if old is None:
            view.show(_write(path, new, goal))
        elif old == new:
            view.show(note(f"{path} holds this goal already."))
        else:
            view.show(skill_difference(str(path), old, new))
            notebook.shown.replace_skill = partial(replace_skill, path, old, new, goal)
    except GoalPlanError as problem:
        view.show(bar(f"{path} is not saved: {problem}", "warn"))


def replace_skill(path: Path, old: str, new: str, goal: Goal) -> Block:
    """Write over a skill, if it still reads as the user was shown. Return what to tell them."""
    try:
        if read_skill(path) != old:
            raise GoalPlanError("it has changed since. Save it again to see how it differs.")
        return _write(path, new, goal)
    except GoalPlanError as problem:
        return bar(f"{path} is not replaced: {problem}", "warn")


def _run_of(notebook: Notebook, goal_id: str) -> RunRecord | None:
    """Find the last run on that goal, or with no id on any.

    A kept cell makes its goal anew under another id, so one from before a restart is known by its
    text.
    """
    history = notebook.history
    if run := history.latest(lambda run: run.goal and goal_id in ("", run.goal.goal.id)):
        return run
    for state in (notebook.state, *notebook.parts.earlier.states()) if goal_id else ():
        if record := state.goals.get(goal_id):
            return history.latest(partial(_is_on, record.goal))
    return None


def _is_on(goal: Goal, run: RunRecord) -> bool:
    other = run.goal and run.goal.goal
    return bool(other and (other.intent, other.items) == (goal.intent, goal.items))


def _satisfied_goal(notebook: Notebook, run: RunRecord | None) -> Goal:
    if not (run and run.goal):
        raise GoalPlanError("no such goal has run in this kernel. Run a goal's cell first.")
    goal = notebook.state.goals[run.goal.goal.id].goal
    if run.undo or goal.status != "satisfied":
        raise GoalPlanError(
            f"goal {goal.id} is {'undone' if run.undo else standing(goal)[0]}, and a skill is made "
            "of a satisfied one. For another, use %goal save ID NAME."
        )
    return goal


def _write(path: Path, text: str, goal: Goal) -> Block:
    write_skill(path, text)
    word, tone = standing(goal)
    return bar(f"Saved as {path}: {one_line(goal.intent, 80)} ({word})", tone)

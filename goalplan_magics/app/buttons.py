"""The buttons under an action that has ended, and the action that each of them performs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..agent.stopping import Stop, open_question
from ..core.history import RunRecord
from ..core.records import GoalRecord
from ..goals.goal import Goal
from ..keep.cell import TargetCell
from ..ui.blocks import BLANK, bar, joined
from ..ui.cards.kept import keep_button, skill_button
from ..ui.run_view import RunView
from ..ui.screen import Screen
from . import asks, cells, goals, kept, plans, setup, skills, undo
from .notebook import Notebook, Options, Shown, StaleCell


def offer(notebook: Notebook, view: RunView, shown: Shown) -> None:
    """Show the buttons that apply to what an action has left in front of the user."""
    if shown.goal:
        _offer_goal(notebook, view, shown.goal)
    if shown.stopped:
        _offer_reply(notebook, view, shown)
    if shown.broken:
        from ..ui.controls.goal import RepairControl

        repair = _click(notebook, view, kept.repair, shown.broken)
        notebook.open_views.add(
            RepairControl(notebook.state.events, view.screen, notebook.dispatch, repair)
        )
    if shown.stale:
        _offer_refresh(notebook, view, shown.stale)
    if shown.run:
        _offer_after_run(notebook, view, shown.target, shown.run)


def offer_sharing(notebook: Notebook, screen: Screen) -> None:
    from ..ui.controls.share import ShareControls

    words, share = notebook.session.sharing.words, partial(setup.share, notebook)
    notebook.open_views.add(
        ShareControls(notebook.state.events, screen, notebook.dispatch, words, share)
    )


def _click(
    notebook: Notebook, view: RunView, action: Callable[..., None], *arguments: Any
) -> Callable[..., None]:
    """Return a function that performs the action under this view's buttons."""
    return partial(notebook.perform, action, *arguments, screen=view.screen)


def _offer_goal(notebook: Notebook, view: RunView, goal: Goal) -> None:
    state, screen, click = notebook.state, view.screen, partial(_click, notebook, view)
    if goal.status != "satisfied":
        from ..ui.controls.goal import GoalActions, GoalControls

        retry = click(goals.retry_goal, goal.id, "")
        actions = GoalActions(
            resume=click(goals.resume_goal, goal.id),
            retry=lambda turns: retry(Options(turns=turns)),
            choose=click(goals.choose_solution, goal.id),
            add=click(goals.add_to_goal, goal.id),
            edit=click(goals.open_goal_editor, goal.id),
            abandon=click(goals.abandon_goal, goal.id),
        )
        record = state.goals.get(goal.id) or GoalRecord(goal)
        question = goals.question_of(state, goal)
        _show_question(view, question)
        notebook.open_views.add(
            GoalControls(state.events, record, question, screen, notebook.dispatch, actions)
        )
    elif not notebook.parts.link.is_present:
        from ..ui.controls.skill import SaveSkill

        save = click(skills.save_skill, goal.id)
        notebook.open_views.add(SaveSkill(state.events, goal, screen, notebook.dispatch, save))


def _offer_reply(notebook: Notebook, view: RunView, shown: Shown) -> None:
    from ..ui.controls.reply_box import ReplyBox

    if shown.stopped == "planner":
        send = _click(notebook, view, plans.answer_planner, shown.target)
    elif shown.stopped == "plan":
        send = _click(notebook, view, plans.continue_plan)
    else:
        send = _click(notebook, view, asks.continue_question)
    question = open_question(notebook.state)
    _show_question(view, question)
    notebook.open_views.add(
        ReplyBox(notebook.state.events, view.screen, notebook.dispatch, question, send)
    )


def _show_question(view: RunView, question: Stop | None) -> None:
    if question:
        view.show(bar(str(question), "info"))
        view.question_shown = str(question)


def _offer_refresh(notebook: Notebook, view: RunView, stale: StaleCell) -> None:
    from ..ui.controls.refresh import RefreshControl

    def refresh() -> None:
        notebook.perform(kept.refresh, stale, screen=view.screen)
        control.close()

    events, cell = notebook.state.events, stale.replayed.cell
    control = RefreshControl(events, view.screen, notebook.dispatch, cell, refresh)
    notebook.open_views.add(control)


def _offer_after_run(
    notebook: Notebook, view: RunView, target: TargetCell | None, run: RunRecord
) -> None:
    screen, events, dispatch = view.screen, notebook.state.events, notebook.dispatch
    keep, tidy = BLANK, None
    if target and target.part and target.part.pieces:
        keep = keep_button("" if target.writable or target.cell.part else target.text)
        if run.finished:
            tidy = _click(notebook, view, cells.tidy_cell, target, run)
    keep = joined(skill_button(run.goal), keep)
    if notebook.parts.undo.can_undo(run):
        from ..ui.controls.ended_run import RunControls

        changed_since = notebook.parts.undo.changed_since_run
        take_back = partial(undo.take_back, notebook)
        RunControls(events, screen, dispatch, keep, changed_since, take_back, tidy)
    elif keep.html:
        screen.show(keep)
    if run.finished:
        from ..ui.controls.reply_box import FollowUpBox

        send, question = _click(notebook, view, asks.follow_up), open_question(notebook.state)
        notebook.open_views.add(FollowUpBox(events, screen, dispatch, question, send))

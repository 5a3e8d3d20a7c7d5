"""Which buttons apply to the work that a cell shows, and what each of them calls.

`actions` is a pure function of the state. To add a button, add an `Action` to one of its rows.
cell_bar.py draws the result, and draws it again whenever the state may have changed.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ..agent.actions import Stop, open_question
from ..core.text import one_line
from ..goals.goal import Goal, is_out_of_turns
from ..ui.action_bar import Action, Input, Ready, Row, Saved
from ..ui.blocks import bar, joined, note
from ..ui.cards.kept import SAVE_TOOLTIP, keep_button, skill_button, suggested_name
from ..ui.plan_view import EDITOR_LABEL, PlanView
from ..ui.run_view import RunView
from ..ui.widgets import CUT_OFF, ticket_mark
from ..variables.reports import later_changes
from . import asks, cells, goals, kept, plans, skills, undo
from .notebook import Notebook, Options, Shown

REASON = "Say why, or what to do instead"
ANSWER = "Your answer"
_ADDITION = Input("Add a criterion, or an assert")
_MOST_CHOICES = 12

Call = Callable[..., object]


def actions(notebook: Notebook, shown: Shown) -> list[Row]:
    """Return the rows of buttons that apply now to what a cell shows.

    Most go as soon as other work starts, so that a saved notebook holds few dead widgets.
    """
    rows: list[Row] = []
    if shown.report:
        rows.append([Saved(shown.report)])
    if shown.plan:
        rows += _for_plan(shown.plan, notebook.parts.link.ticket)
    if shown.is_latest:
        rows += _for_goal(notebook, shown)
        rows += _for_stopped_work(notebook, shown)
    if shown.stale and shown.stale.replayed.answer.is_current is False:
        tooltip = "Send this cell's new results, for a new answer and verdict. No code runs"
        rows.append([Action("Refresh", tooltip, _with(kept.refresh, shown.stale))])
    rows += _for_ended_run(notebook, shown)
    if shown.is_latest:
        rows += _for_follow_up(notebook, shown)
    return [row for row in rows if row]


def _for_plan(plan: PlanView, ticket: str) -> Iterator[Row]:
    if plan.phase == "editing":
        editor = Input(EDITOR_LABEL, plan.opened_on, "markdown")
        yield [editor]
        yield [
            Action("Save", "Keep this text as the plan", _plain(plan.save), (editor,), "primary"),
            Action("Cancel", "Keep the text as it was", _plain(plan.close_editor)),
        ]
    elif plan.phase == "pending":
        if plan.ticks:
            yield [Ready(plan.ticks.widget)]
        row = [
            Action(
                "Continue" if plan.record.is_part_run else "Approve",
                "Run this plan",
                plans.approve_plan,
                style="primary",
                is_enabled=not plan.record.lost,
                css_class=f"gp-ticket-{ticket}",  # by which the labextension takes the click over
                stand_in=ticket_mark(ticket),
            ),
            Action("Edit", "Change its text, with no model request", _plain(plan.open_editor)),
            Action("Reject", "Drop this plan", plans.reject_plan),
        ]
        if plan.record.lost:
            row.insert(
                0, Action("Confirm ticks", "The ticks are as I want them", plans.confirm_ticks)
            )
        yield row


def _for_goal(notebook: Notebook, shown: Shown) -> Iterator[Row]:
    goal = _unchanged_goal(notebook, shown)
    if goal is None:
        return
    if shown.goal_text is not None:
        editor = Input("The goal", shown.goal_text, "text")
        save, cancel = _with(goals.edit_goal, goal.id), _with(goals.show_goal, goal.id)
        yield [editor]
        yield [
            Action("Save", "Make this the goal", save, (editor,), "primary"),
            Action("Cancel", "Keep the goal as it was", cancel),
        ]
        return
    steering: Row = [
        _ADDITION,
        Action("Add", "Add it to the goal", _with(goals.add_to_goal, goal.id), (_ADDITION,)),
        Action("Edit", "Change its text", _with(goals.open_goal_editor, goal.id)),
    ]
    if goal.status == "satisfied":
        yield from _for_skill(notebook, shown, goal)
    elif goal.ended:
        turns, retry = Input("Turns", goal.turn_budget, "number"), _with(_retry, goal)
        tooltip = "Go on, as a new goal with this many turns"
        action = Action("Retry", tooltip, retry, (turns, _ADDITION))
        yield [action, note("with"), turns, note("more turns")]
        if is_out_of_turns(goal):
            yield steering
    else:
        record = notebook.state.goals.get(goal.id)
        choose = partial(_with, goals.choose_solution, goal.id)
        yield [
            Action(f"Use solution {n}", "Run its code, and keep it", choose(n), style="primary")
            for n, _ in enumerate(record.solutions if record else (), 1)
        ]
        question = goals.question_of(notebook.state, goal)
        yield from _reply(question, REASON, "Resume", _with(_resume, goal.id), _ADDITION)
        yield [*steering, Action("Abandon", "End this goal", _with(goals.abandon_goal, goal.id))]


def _for_skill(notebook: Notebook, shown: Shown, goal: Goal) -> Iterator[Row]:
    """Yield Save as skill, where there is no labextension to offer it."""
    if not notebook.parts.link.is_present and not (shown.run and shown.run.undo):
        name, save = Input("The skill's name", suggested_name(goal)), _with(_save_skill, goal.id)
        yield [name, Action("Save as skill", SAVE_TOOLTIP, save, (name,))]


def _for_stopped_work(notebook: Notebook, shown: Shown) -> Iterator[Row]:
    """Yield the ways on from work that waits for the user: a reply, Repair or Replace."""
    state, go_on = notebook.state, None
    if shown.stopped == "planner" and state.task_in_question:
        go_on = _with(plans.answer_planner, shown.target)
    elif shown.stopped == "plan" and state.plan:
        go_on = plans.continue_plan
    elif shown.stopped == "question":
        go_on = asks.continue_question
    if go_on:
        yield from _reply(open_question(state), REASON, "Send", go_on)
    if shown.broken and shown.broken.replayed is notebook.history.latest():
        repair = _with(kept.repair, shown.broken)
        tooltip = "Have the model go on from here, asking before each piece of code"
        yield [Action("Repair", tooltip, repair, style="primary", css_class="gp-repair")]
    if shown.replace_skill:
        tooltip = "Write this goal over that skill, whose text is then lost"
        yield [Action("Replace", tooltip, _replace_skill, style="warning")]


def _for_ended_run(notebook: Notebook, shown: Shown) -> Iterator[Row]:
    """Yield Undo, Tidy and Keep as cells, or the question that Undo asks first."""
    run, target = shown.run, shown.target
    if run is None or run.undo or (run.replays and not shown.is_latest):
        return
    went_on = notebook.history.latest(lambda later: later.builds_on is run)  # and has its own Undo
    can_undo = not went_on and notebook.parts.undo.can_undo(run)
    if can_undo and shown.changed_since:
        yield [bar(later_changes(shown.changed_since), "warn")]
        yield [
            Action("Undo anyway", "Discard those changes too", _undo, style="warning"),
            Action("Cancel", "Leave the variables as they are", _cancel_undo),
        ]
        return
    keeps_code = bool(target and target.part and target.part.pieces)
    row: list[Action] = []
    if can_undo and keeps_code and run.finished:
        tooltip = "Have the model rewrite this work. It is kept only if the values are equal"
        row.append(Action("Tidy", tooltip, _with(cells.tidy_cell, target, run)))
    if run.replays:  # the card of kept work has the other buttons, as plain HTML
        yield row
        return
    if can_undo:
        tooltip = "Put the variables back as they were before this plan or goal"
        row.insert(0, Action("Undo", tooltip, _undo))
    plain = skill_button(run.goal)  # these two are for the labextension, and outlive the kernel
    if target and keeps_code:
        unkept_text = "" if target.writable or target.cell.part else target.text
        plain = joined(plain, keep_button(unkept_text))
    yield [*row, Saved(plain)] if plain.html else row


def _for_follow_up(notebook: Notebook, shown: Shown) -> Iterator[Row]:
    run = shown.run
    if run is None or run.replays:
        return
    is_done = run.goal.goal.status == "satisfied" if run.goal else run.completed  # even if undone
    if is_done:
        question = open_question(notebook.state)
        yield from _reply(question, "Ask a follow-up question", "Ask", _follow_up)


def _reply(
    question: Stop | None, prompt: str, label: str, send: Call, *also: Input
) -> Iterator[Row]:
    """Yield a button for each choice of the open question, and then a box with its button."""
    choices = question.choices[:_MOST_CHOICES] if question else ()
    yield [Action(one_line(each, 60), each, _with(_say, send, each), also) for each in choices]
    box = Input(ANSWER if question else prompt)
    action = Action(label, prompt, _with(_say, send), (box, *also))
    yield [box, action if label == "Ask" else replace(action, style="primary", stand_in=CUT_OFF)]


def _unchanged_goal(notebook: Notebook, shown: Shown) -> Goal | None:
    """Return the cell's goal, unless it has since been changed from another cell."""
    record = notebook.state.goals.get(shown.goal.id) if shown.goal else None
    return shown.goal if record is None or record.goal == shown.goal else None


# What a button calls, where that is not simply a function of app/.


def _with(function: Call, *first: object) -> Call:
    """Fix an action's first arguments. Those that are typed come after them."""
    return lambda notebook, view, *typed: function(notebook, view, *first, *typed)


def _plain(function: Call) -> Call:
    """Make an action of a function that needs no notebook or view."""
    return lambda notebook, view, *typed: function(*typed)


def _say(notebook: Notebook, view: RunView, send: Call, words: str, *rest: object) -> None:
    """Send typed words as one line, since they may become a magic's line."""
    send(notebook, view, " ".join(words.split()), *rest)


def _resume(notebook: Notebook, view: RunView, goal_id: str, words: str, addition: str) -> None:
    if addition.strip():  # typed, but not yet added
        goals.add_to_goal(notebook, view, goal_id, addition)
    goals.resume_goal(notebook, view, goal_id, words)


def _retry(notebook: Notebook, view: RunView, goal: Goal, turns: int, addition: str) -> None:
    if addition.strip():
        goals.add_to_goal(notebook, view, goal.id, addition)
    options = Options(turns=0 if turns == goal.turn_budget else turns)
    goals.retry_goal(notebook, view, goal.id, "", options)


def _save_skill(notebook: Notebook, view: RunView, goal_id: str, name: str) -> None:
    skills.save_skill(notebook, view, goal_id, "-".join(name.lower().split()))


def _replace_skill(notebook: Notebook, view: RunView) -> None:
    shown = notebook.shown
    assert shown.replace_skill
    shown.report, shown.replace_skill = shown.replace_skill(), None


def _follow_up(notebook: Notebook, view: RunView, words: str) -> None:
    if words:
        asks.follow_up(notebook, view, words)


def _undo(notebook: Notebook, view: RunView) -> None:
    """Undo, unless that would discard changes of the user's that they have not been asked about."""
    shown, names = notebook.shown, notebook.parts.undo.changed_since_run()
    if set(names) <= set(shown.changed_since):
        shown.report, shown.changed_since = undo.take_back(notebook), []
    else:
        shown.changed_since = names


def _cancel_undo(notebook: Notebook, view: RunView) -> None:
    notebook.shown.changed_since = []

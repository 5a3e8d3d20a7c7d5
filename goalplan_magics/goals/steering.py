"""Making, finding and changing goals between runs. Nothing here makes a request or runs code."""

import os
import re
from dataclasses import replace
from typing import Any

from ..agent.actions import drop_question
from ..agent.prompts import goal_changed, user_words
from ..core.errors import MAX_GOAL_DEPTH, GoalPlanError, require_within_limit
from ..core.records import GoalRecord
from ..core.state import ScopeState
from ..core.text import one_line
from .body import GoalBody, parse_goal_body, require_few_enough
from .goal import INTENT_WHEN_NONE, Goal, abandoned, is_out_of_turns, paused, resumed

# Wider than the ids that we make, so that a mistyped one is reported and not taken for words.
GOAL_ID = re.compile(r"g-[0-9a-z]+")


# Making a goal.


def create_goal(
    state: ScopeState, body: GoalBody, turns: int, *, parent: str | None = None, **options: Any
) -> Goal:
    """Add an active goal. `options` are fields of its `GoalRecord`."""
    goal = Goal("", turn_budget=turns, id=_new_id(), parent=parent)
    record = with_body(GoalRecord(goal, **options), body)
    state.save_goal(record)
    return record.goal


def open_goal_for(state: ScopeState, body: GoalBody, turns: int, **options: Any) -> Goal:
    """Resume the unfinished goal with this text, or make one, so a rerun adds no copy."""
    wanted = (body.intent or INTENT_WHEN_NONE, body.criteria, body.checks)
    for record in reversed(state.goals.values()):
        goal = record.goal
        if not goal.ended and (goal.intent, goal.criteria, goal.checks) == wanted:
            state.update_goal(
                goal.id, goal=resumed(goal), checks_allowed=True, states={}, **options
            )
            return goal
    return create_goal(state, body, turns, **options)


def retry_goal(state: ScopeState, goal_id: str, turns: int | None) -> Goal:
    """Make the retry of an ended goal active, with any changes that were made to it."""
    retry = _retry_of(state, find_goal(state, goal_id, ended=True))
    goal = retry.goal
    if turns:
        goal = replace(goal, turn_budget=goal.turns_used + turns)
    state.save_goal(replace(retry, goal=resumed(goal)))
    return goal


def _retry_of(state: ScopeState, ended: GoalRecord) -> GoalRecord:
    """Return the open copy of an ended goal, or else a new one that is not yet saved."""
    old = ended.goal
    for record in state.goals.values():
        if record.retry_of == old.id and not record.goal.ended:
            return record
    parent = state.goals.get(old.parent or "")
    goal = Goal(
        old.intent,
        old.criteria,
        checks=old.checks,
        turn_budget=old.turn_budget,
        id=_new_id(),
        parent=old.parent if parent and not parent.goal.ended else None,
    )
    return GoalRecord(
        paused(goal, f"It is the retry of {old.id}, and has not begun.", "out of turns"),
        briefed=ended.briefed and state.plan is not None and state.plan.goal_id == old.id,
        checks_allowed=ended.checks_allowed,
        protected=ended.protected,
        guidance=ended.guidance,
        agree=ended.agree,
        checks_only=ended.checks_only,
        retry_of=old.id,
        model_checks=ended.model_checks,
    )


def parent_for_sub_goal(state: ScopeState) -> str:
    """Return the id of the goal that a `%%goal --sub` belongs to."""
    parent = state.latest_goal(ended=False)
    if parent is None:
        raise GoalPlanError("--sub needs an unfinished goal to belong to. Leave --sub out.")
    if _depth(state, parent) >= MAX_GOAL_DEPTH:
        raise GoalPlanError(
            f"Sub-goals go at most {MAX_GOAL_DEPTH} deep. Finish or abandon {parent.id} first."
        )
    return parent.id


def _depth(state: ScopeState, goal: Goal) -> int:
    parent = state.goals.get(goal.parent or "")
    return 0 if parent is None else 1 + _depth(state, parent.goal)


def _new_id() -> str:
    return f"g-{os.urandom(3).hex()}"  # not counted, so that it is unique across kernels


# Finding one.


def find_goal(state: ScopeState, goal_id: str = "", *, ended: bool | None = None) -> GoalRecord:
    """Return the goal with this id, or else the latest. `ended` says which kind will do."""
    if goal_id and goal_id not in state.goals:
        raise GoalPlanError(f"There is no goal {goal_id}. %goal list shows the ids.")
    latest = state.latest_goal(ended=ended) or state.latest_goal()
    if latest is None:
        raise GoalPlanError("There is no goal yet. Start a cell with %%goal.")
    record = state.goals[goal_id or latest.id]
    goal = record.goal
    if ended is False and goal.ended:
        raise GoalPlanError(
            f"Goal {goal.id} has ended as {goal.status}, and nothing changes that. "
            "%goal retry copies it into a new one."
        )
    if ended and not goal.ended:
        raise GoalPlanError(f"Goal {goal.id} has not ended. %goal resume goes on with it.")
    return record


def goal_to_change(state: ScopeState, goal_id: str) -> GoalRecord:
    """Return the goal that `add`, `drop`, `edit` or `abandon` acts on.

    With no id it is the one that the user has just seen, so an older one must be named. For a goal
    that is out of turns it is its retry, which is saved only with a change.
    """
    seen = find_goal(state, goal_id)
    if is_out_of_turns(seen.goal):
        return _retry_of(state, seen)
    record = find_goal(state, goal_id, ended=False)
    if seen.goal.ended:
        goals = (other.goal for other in state.goals.values() if not other.goal.ended)
        listed = "; ".join(f"{goal.id} ({one_line(goal.intent, 40)})" for goal in goals)
        raise GoalPlanError(
            f"The latest goal, {seen.goal.id}, has ended as {seen.goal.status}. "
            f"Give the id of the one that you mean.\nStill open: {one_line(listed, 400)}"
        )
    return record


# Changing one.


def edit_goal(state: ScopeState, goal_id: str, text: str) -> Goal:
    record, body = goal_to_change(state, goal_id), parse_goal_body(text)
    if not body.text:
        raise GoalPlanError("A goal cannot be empty. To end it, use %goal abandon.")
    return _change(state, record, body)


def add_to_goal(state: ScopeState, goal_id: str, text: str) -> Goal:
    record, added = goal_to_change(state, goal_id), parse_goal_body(text)
    if not added.text:
        raise GoalPlanError("Say what to add: %goal add A CRITERION, or %goal add assert CHECK")
    old = body_of(record.goal)
    criteria = dict.fromkeys([*old.criteria, *added.intent.splitlines(), *added.criteria])
    checks = dict.fromkeys([*old.checks, *added.checks])
    require_within_limit("".join([old.intent, *criteria, *checks]), "goal")
    return _change(state, record, GoalBody(old.intent, tuple(criteria), tuple(checks)))


def drop_from_goal(state: ScopeState, goal_id: str, numbers: list[int]) -> Goal:
    """Remove the criteria and checks that have these numbers on the goal's card."""
    record = goal_to_change(state, goal_id)
    items, old = record.goal.items, body_of(record.goal)
    if unknown := [number for number in numbers if not 1 <= number <= len(items)]:
        held = f"lines 1 to {len(items)}" if items else "no criteria or checks"
        raise GoalPlanError(f"There is no line {unknown[0]}: this goal has {held}.")
    dropped = {items[number - 1] for number in numbers}
    criteria = tuple(item for item in old.criteria if item not in dropped)
    checks = tuple(item for item in old.checks if item not in dropped)
    if not (old.intent or criteria or checks):
        raise GoalPlanError("That would leave the goal empty. To end it, use %goal abandon.")
    return _change(state, record, GoalBody(old.intent, criteria, checks))


def abandon_goal(state: ScopeState, goal_id: str) -> Goal:
    record = goal_to_change(state, goal_id)
    if record.goal.id not in state.goals:
        raise GoalPlanError(f"Goal {record.retry_of} has ended already: it is out of turns.")
    goal = abandoned(record.goal, "You abandoned it.")
    if record.goal.cause_kind == "question":
        drop_question(state)
    if record.briefed:
        state.tell(f"The user abandoned the goal: {goal.intent}")
    state.save_goal(replace(record, goal=goal))
    return goal


def add_guidance(state: ScopeState, goal_id: str, words: str, question: str = "") -> None:
    """Keep what the user said to the agent, for the judge. `question` is what it answers."""
    if words:
        said = "\n".join(filter(None, [question, user_words(words)]))
        state.update_goal(goal_id, guidance=(*state.goals[goal_id].guidance, said))


def _change(state: ScopeState, record: GoalRecord, body: GoalBody) -> Goal:
    """Save a goal's new text, and tell the model if it has read the old one."""
    changed = with_body(record, body)
    if changed.goal != record.goal:
        if record.briefed:
            state.tell(goal_changed(changed.goal))
        changed = replace(changed, verdict=None)
    state.save_goal(changed)
    return changed.goal


def with_body(record: GoalRecord, body: GoalBody) -> GoalRecord:
    """Give a record these words and checks. Raises if that leaves nothing to decide it by."""
    if not body.text:
        raise GoalPlanError(
            "The goal is empty. Under %%goal write what you want, "
            "then any bullets for the judge and assert lines for the kernel."
        )
    if record.agree and not body.checks:
        raise GoalPlanError(
            "--agree compares the variables that the checks read, and this goal has no check.\n"
            "Name the result in one, as in: assert isinstance(total, float)"
        )
    if record.checks_only and not body.checks:
        raise GoalPlanError("--checks-only needs a check, and this goal has none.")
    intent = body.intent or INTENT_WHEN_NONE
    goal = replace(record.goal, intent=intent, criteria=body.criteria, checks=body.checks)
    require_few_enough(len(goal.items))
    return replace(
        record,
        goal=goal,
        states={item: found for item, found in record.states.items() if item in goal.items},
        model_checks=tuple(check for check in record.model_checks if check in goal.checks),
    )


def body_of(goal: Goal) -> GoalBody:
    intent = "" if goal.intent == INTENT_WHEN_NONE else goal.intent
    return GoalBody(intent, tuple(goal.criteria), tuple(goal.checks))

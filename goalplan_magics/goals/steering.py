"""Making and changing goals between runs. Nothing here makes a request or runs code."""

import os
import re
from dataclasses import replace

from ..agent.prompts import goal_brief, user_words
from ..core.errors import GoalPlanError
from ..core.limits import MAX_GOAL_DEPTH, require_within_limit
from ..core.records import GoalRecord
from ..core.state import ScopeState
from ..core.text import one_line
from .body import GoalBody, parse_goal_body, require_few_enough
from .goal import Goal, abandoned, extended, resumed

# Wider than the ids that we make, so that a mistyped one is reported and not taken for words.
GOAL_ID = re.compile(r"g-[0-9a-z]+")
INTENT_WHEN_NONE = "Meet every criterion and check."


def create_goal(
    state: ScopeState,
    body: GoalBody,
    turns: int,
    *,
    parent: str | None = None,
    checks_allowed: bool = True,
    protected: tuple[str, ...] = (),
    guidance: tuple[str, ...] = (),
    agree: bool = False,
) -> Goal:
    if not (body.intent or body.criteria or body.checks):
        raise GoalPlanError(
            "The goal is empty. Under %%goal write what you want, "
            "then any bullets for the judge and assert lines for the kernel."
        )
    goal = Goal(
        body.intent or INTENT_WHEN_NONE,
        body.criteria,
        checks=body.checks,
        turn_budget=turns,
        id=f"g-{os.urandom(3).hex()}",  # not counted, so that it is unique across kernels
        parent=parent,
    )
    state.save_goal(
        GoalRecord(
            goal,
            checks_allowed=checks_allowed,
            protected=protected,
            guidance=guidance,
            agree=agree,
            model_checks=() if checks_allowed else body.checks,
        )
    )
    return goal


def open_goal_for(
    state: ScopeState, body: GoalBody, turns: int, protected: tuple[str, ...]
) -> Goal:
    """The unfinished goal with this text, or a new one. Rerunning a kept cell adds no copy."""
    wanted = (body.intent or INTENT_WHEN_NONE, body.criteria, body.checks)
    for record in reversed(state.goals.values()):
        goal = record.goal
        if not goal.ended and (goal.intent, goal.criteria, goal.checks) == wanted:
            state.save_goal(
                replace(
                    record, goal=resumed(goal), checks_allowed=True, states={}, protected=protected
                )
            )
            return goal
    return create_goal(state, body, turns, protected=protected)


def parent_for_sub_goal(state: ScopeState) -> str:
    parent = state.latest_goal(ended=False)
    if parent is None:
        raise GoalPlanError("--sub needs an unfinished goal to belong to. Leave --sub out.")
    if depth(state, parent) >= MAX_GOAL_DEPTH:
        raise GoalPlanError(
            f"Sub-goals go at most {MAX_GOAL_DEPTH} deep. Finish or abandon {parent.id} first."
        )
    return parent.id


def depth(state: ScopeState, goal: Goal) -> int:
    parent = state.goals.get(goal.parent or "")
    return 0 if parent is None else 1 + depth(state, parent.goal)


def find_goal(state: ScopeState, goal_id: str = "", *, ended: bool | None = None) -> GoalRecord:
    """The goal with this id, else the latest one. `ended` says which kind will do."""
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
    """With no id, the goal that the user has just seen. An older one must be named."""
    record, latest = find_goal(state, goal_id, ended=False), state.latest_goal()
    if not goal_id and latest and latest.ended:
        goals = (other.goal for other in state.goals.values() if not other.goal.ended)
        listed = "; ".join(f"{goal.id} ({one_line(goal.intent, 40)})" for goal in goals)
        raise GoalPlanError(
            f"The latest goal, {latest.id}, has ended as {latest.status}. "
            f"Give the id of the one that you mean.\nStill open: {one_line(listed, 400)}"
        )
    return record


def edit_goal(state: ScopeState, goal_id: str, text: str) -> Goal:
    record, body = goal_to_change(state, goal_id), parse_goal_body(text)
    if not body.text:
        raise GoalPlanError("A goal cannot be empty. To end it, use %goal abandon.")
    intent = body.intent or INTENT_WHEN_NONE
    goal = replace(record.goal, intent=intent, criteria=body.criteria, checks=body.checks)
    if goal != record.goal:
        if record.briefed:
            state.tell(f"The user changed the goal. It is now:\n{goal_brief(goal)}")
        states = {item: found for item, found in record.states.items() if item in goal.items}
        state.save_goal(replace(record, goal=goal, states=states, verdict=None))
    return goal


def add_guidance(state: ScopeState, goal_id: str, words: str, question: str = "") -> None:
    """Keep what the user said to the agent, for the judge. `question` is what it answers."""
    if words:
        record = state.goals[goal_id]
        said = "\n".join(filter(None, [question, user_words(words)]))
        state.save_goal(replace(record, guidance=(*record.guidance, said)))


def body_of(goal: Goal) -> GoalBody:
    intent = "" if goal.intent == INTENT_WHEN_NONE else goal.intent
    return GoalBody(intent, tuple(goal.criteria), tuple(goal.checks))


def retry_goal(state: ScopeState, goal_id: str, turns: int | None) -> Goal:
    record = find_goal(state, goal_id, ended=True)
    old = record.goal
    parent = state.goals.get(old.parent or "")
    return create_goal(
        state,
        body_of(old),
        turns or old.turn_budget,
        parent=old.parent if parent and not parent.goal.ended else None,
        checks_allowed=record.checks_allowed,
        protected=record.protected,
        guidance=record.guidance,
        agree=record.agree,
    )


def add_to_goal(state: ScopeState, goal_id: str, text: str) -> Goal:
    record, body = goal_to_change(state, goal_id), parse_goal_body(text)
    criteria = (*body.intent.splitlines(), *body.criteria)
    if not criteria and not body.checks:
        raise GoalPlanError("Say what to add: %goal add A CRITERION, or %goal add assert CHECK")
    goal = extended(record.goal, criteria, body.checks)
    require_few_enough(len(goal.items))
    require_within_limit("".join([goal.intent, *goal.items]), "goal")
    if record.briefed and goal != record.goal:
        state.tell(f"The user added to the goal. It is now:\n{goal_brief(goal)}")
    state.save_goal(replace(record, goal=goal))
    return goal


def abandon_goal(state: ScopeState, goal_id: str) -> Goal:
    record = goal_to_change(state, goal_id)
    goal = abandoned(record.goal, "You abandoned it.")
    if record.briefed:
        state.tell(f"The user abandoned the goal: {goal.intent}")
    state.save_goal(replace(record, goal=goal))
    return goal

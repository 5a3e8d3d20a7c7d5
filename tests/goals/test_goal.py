"""The table that moves a goal from one status to the next."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from goalplan_magics.goals.goal import (
    Goal,
    Verdict,
    abandoned,
    after_turn,
    paused,
    resumed,
)


class GoalLife(RuleBasedStateMachine):
    """Any order of events, against the table as docs/goals.md words it."""

    @initialize(budget=st.integers(1, 8))
    def begin(self, budget):
        self.goal = Goal("x", ["first"], turn_budget=budget)
        self.status, self.used, self.budget, self.idle = "active", 0, budget, 0
        self.at_end = None

    @property
    def open(self):
        return self.status in ("active", "paused")

    @rule(new_code=st.booleans())
    def not_yet(self, new_code):
        self.goal = after_turn(self.goal, Verdict(False, "no"), ran_new_code=new_code)
        if self.status == "active":
            self.used += 1
            self.idle = 0 if new_code else self.idle + 1
            if self.used == self.budget:
                self.status = "abandoned"
            elif self.idle == 3:
                self.status = "paused"

    @rule(ok=st.booleans(), children=st.sampled_from([(), ("g-1",)]))
    def decided(self, ok, children):
        verdict = Verdict(ok, "why", impossible=not ok)
        self.goal = after_turn(self.goal, verdict, ran_new_code=False, open_children=children)
        if self.status == "active":
            self.status = "impossible" if not ok else "paused" if children else "satisfied"

    @rule()
    def fault(self):
        self.goal = paused(self.goal, "a fault", "error")
        self.status = "paused" if self.open else self.status

    @rule(turns=st.integers(0, 5))
    def resume(self, turns):
        self.goal = resumed(self.goal, turns)
        if self.open:
            self.status, self.idle = "active", 0
            self.budget = max(self.budget, self.used + turns)

    @rule()
    def give_up(self):
        self.goal = abandoned(self.goal, "enough")
        self.status = "abandoned" if self.open else self.status

    @invariant()
    def follows_the_table(self):
        goal = self.goal
        assert (goal.status, goal.turns_used, goal.turn_budget) == (
            self.status,
            self.used,
            self.budget,
        )
        assert bool(goal.cause) == (goal.status != "active")
        assert goal.turns_used < goal.turn_budget or goal.status == "abandoned"

    @invariant()
    def an_ended_goal_is_inert(self):
        self.at_end = self.at_end or (self.goal if self.goal.ended else None)
        assert self.at_end in (None, self.goal)


TestGoalLife = GoalLife.TestCase


def test_a_verdict_both_ok_and_impossible_is_no_success():
    verdict = Verdict(True, "hm", impossible=True)
    assert after_turn(Goal("x"), verdict, ran_new_code=True).status == "impossible"

"""What the labextension's status bar item shows."""

from typing import Any

from ..core.events import Continued, Event, RequestFinished, Reset, TurnStarted
from ..core.state import ScopeState
from ..core.text import Mask, encodable, one_line
from ..goals.continuation import CONTINUATION_MAX_BYTES
from .cards.goal import standing


class StatusBar:
    def __init__(self, state: ScopeState, mask: Mask) -> None:
        self._state, self._mask = state, mask
        self._prompt_tokens = self._cached_tokens = 0
        self._turn: TurnStarted | None = None
        self._titles: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self._turn = event
            case RequestFinished(reply=reply) if reply.usage.cached_tokens is not None:
                self._prompt_tokens += reply.usage.prompt_tokens or 0
                self._cached_tokens += reply.usage.cached_tokens
            case Reset():
                self._prompt_tokens = self._cached_tokens = 0
                self._turn = None

    def read(self) -> dict[str, Any]:
        plan, prompt = self._state.plan, self._prompt_tokens
        return {
            "plan": plan and self._title(plan.task),
            "goal": self._goal(),
            "cacheShare": round(min(self._cached_tokens / prompt, 1), 2) if prompt else None,
        }

    def _goal(self) -> dict[str, Any] | None:
        if (goal := self._state.latest_goal()) is None:
            return None
        begun = self._turn.turn if self._turn and self._turn.goal_id == goal.id else 0
        history = reversed(self._state.histories.get(goal.id, ()))
        sent = next((event for event in history if isinstance(event, Continued)), None)
        return {
            "intent": self._title(goal.intent),
            "status": standing(goal)[0],
            "turn": max(begun, goal.turns_used),
            "turns": goal.turn_budget,
            "bytes": sent and sent.continuation.size,
            "maxBytes": CONTINUATION_MAX_BYTES,
        }

    def _title(self, text: str) -> str:
        if text not in self._titles:  # masking is too slow to repeat at every step
            self._titles[text] = encodable(one_line(self._mask(text), 120))
        return self._titles[text]

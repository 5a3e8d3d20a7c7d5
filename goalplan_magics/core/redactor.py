"""What is taken out of text on its way out of the kernel."""

from collections.abc import Callable, Iterable
from typing import Protocol

from ..goals.checks import is_hidden
from ..goals.hidden_checks import PLACEHOLDER, HiddenChecks
from ..plans.plan import find_checks
from .errors import GoalPlanError
from .events import CodeProposed, Event
from .state import ScopeState
from .text import Span, encodable, replace_keeping_lines, replace_spans


class Secrets(Protocol):
    def __call__(self, text: str) -> str: ...

    def line_for_line(self, text: str) -> str: ...


class Redactor:
    """Removes secrets and hidden checks from what a model is sent, and secrets from the rest.

    Each way out applies it in one place: `send_request`, the journal's `Lines.encode`, the making
    of kept cells and exports, and `mask_error`. Other code calls it only on text that it is about
    to cut or measure.
    """

    def __init__(self, state: ScopeState, mask: Secrets) -> None:
        self.mask = mask
        self.new_cells: Callable[[], Iterable[str]] = tuple  # the sources run since the last call
        self._state = state
        self._hidden = HiddenChecks()
        self._goals_read: set[tuple[str, ...]] = set()
        self._latest: tuple[tuple[str, ...], str] = (), ""

    def __call__(self, event: Event) -> None:
        # Or the agent could keep its code from the judge by marking it hidden.
        if isinstance(event, CodeProposed) and not event.is_checks:
            self._catch_up()
            self._hidden.note_public(event.code)

    def for_model(self, text: str) -> str:
        """Remove secrets and hidden checks from any text, even a cell that never ran."""
        return encodable(self.mask(replace_spans(text, self.hidden_spans(text), PLACEHOLDER)))

    def line_for_line(self, text: str) -> str:
        """Redact as `for_model` does, but let every line keep its number."""
        visible = replace_keeping_lines(text, self.hidden_spans(text), PLACEHOLDER)
        return self.mask.line_for_line(visible)

    def hidden_spans(self, text: str) -> list[Span]:
        """List the spans that `for_model` replaces with `PLACEHOLDER`, in order."""
        self._catch_up()
        return self._hidden.find(text)

    def mask_error(self, error: GoalPlanError) -> None:
        error.args = (self.mask(str(error)),)

    def _catch_up(self) -> None:
        """Learn of new hidden checks from the state, as a restored journal emits no events."""
        for source in self.new_cells():
            self._hidden.note_source(source)
            self._latest = (), ""
        goals = [tuple(record.goal.checks) for record in self._state.goals.values()]
        latest = goals[-1] if goals else (), self._state.plan.text if self._state.plan else ""
        for checks in goals:
            if checks not in self._goals_read:
                self._goals_read.add(checks)
                self._hidden.note_checks(checks)
        if latest != self._latest:  # the current goal or plan overrides earlier ones
            self._latest = latest
            checks, plan = latest
            self._hidden.note_checks(checks)
            if is_hidden(plan):
                self._hidden.note_source(plan)
                self._hidden.note_checks(find_checks(plan) or ())

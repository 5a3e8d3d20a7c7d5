"""A magic's output, in the order in which things happen."""

from collections.abc import Callable
from functools import partial

from ..core import events
from ..core.model import ModelInfo, Request
from ..core.prompts import were_put_back
from ..core.records import PlanRecord
from ..core.state import ScopeState
from ..core.text import head_and_tail, one_line
from .blocks import Block, bar, lines, note
from .goal_card import goal_card, redraw_when_stale, verdict_line, verdict_word
from .live_text import LiveText
from .meter import sent_meter
from .plan_card import (
    Phase,
    answer_card,
    answer_footer,
    plan_card,
    plan_changes,
    plan_footer,
    progress_card,
    steps_block,
    streaming_card,
)
from .safe import escape, markdown, python
from .screen import Screen, Slot

_ERROR_CHARS = 4000


class RunView:
    def __init__(self, state: ScopeState, screen: Screen, announce: "Announcer") -> None:
        self.screen = screen
        self.task = ""  # of the plan being written
        self.on_plan: Callable[[Slot], None] | None = None  # takes over its card once it is whole
        self._state = state
        self._announce = announce
        self._live = LiveText(screen)
        self._streams = False
        self._replaying = False  # kept work gets one card, at its end
        self._goal: tuple[str, Slot] | None = None
        self._progress: tuple[PlanRecord, Slot] | None = None

    def show(self, block: Block) -> Slot:
        self._live.make_way()
        return self.screen.show(block)

    def show_answer(self, text: str) -> None:
        """In place of the plan's card that it streamed into."""
        streamed, pending = bool(self._live.text), self._state.plan is not None
        self._live.settle(answer_card(self.task, text, has_plan=pending))
        if self.screen.is_terminal and streamed:
            self.show(answer_footer(has_plan=pending))

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TextArrived(chunk) if self._streams:
                self._live.add(chunk)
            case events.Waiting(status):
                self._live.tick(status)
            case events.Notice(text, warning):
                self.show(bar(text, "warn") if warning else note(text))
            case events.RequestStarted(model, request):
                self._begin_request(model, request)
            case events.AgentSaid(text):
                self._live.settle(Block(markdown(text), text) if text else None)
            case events.CodeProposed(code, is_checks):
                heading = "The model wrote these checks:" if is_checks else ""
                self.show(Block(note(heading).html + python(code), lines(heading, _as_cell(code))))
            case events.CodeFinished(_, outcome) if outcome.error:
                error = head_and_tail(outcome.error, _ERROR_CHARS)
                self.show(
                    Block(f'<div class="gp-bar gp-bad"><pre>{escape(error)}</pre></div>', error)
                )
            case events.PutBack(names):
                self.show(bar(were_put_back(names), "warn"))
            case events.KeptCodeFinished(piece) if piece.warning:
                self.show(bar(piece.warning, "warn"))
            case events.RunStarted(kind):
                self._begin_run(kind)
            case events.RunEnded():
                self._end_run()
            case events.PlanChanged():
                self._follow_plan(event)
            case events.GoalChanged() | events.Judged() | events.Continued() | events.TurnStarted():
                self._follow_goal(event)

    def _begin_run(self, kind: str) -> None:
        self._replaying = kind == "kept"
        # Approve runs right under the plan's own card, which shows the same progress.
        if kind == "go" and (record := self._state.plan) and not self.screen.from_button:
            self._progress = record, self.show(progress_card(record, "running"))

    def _end_run(self) -> None:
        self._drop_unfinished()
        self._draw_progress("pending")

    def _begin_request(self, model: ModelInfo, request: Request) -> None:
        self._drop_unfinished()
        if announcement := self._announce(model):
            self.show(note(announcement))
        self._streams = request.channel == "agent" and request.purpose in ("plan", "work")
        if request.purpose == "plan":
            self._live.begin(
                f"{model.name} is planning", partial(streaming_card, self.task), as_widget=True
            )
        else:
            doing = {"verdict": "is judging", "summary": "is summarising"}.get(request.purpose)
            self._live.begin(f"{model.name} {doing or 'is working'}", str)

    def _drop_unfinished(self) -> None:
        text, remark = self._live.text, note("This reply was not used.")
        self._live.settle(
            Block(markdown(text) + remark.html, lines(text, remark.text)) if text else None
        )

    def _follow_plan(self, event: events.PlanChanged) -> None:
        record = event.record
        if record and event.change == "made" and self.on_plan:
            streamed = bool(self._live.text)
            slot = self._live.settle(plan_card(record, "pending"))
            if self.screen.is_terminal and streamed:
                self.show(note(lines(plan_changes(record), plan_footer(record, "pending").text)))
            if slot:
                self.on_plan(slot)
        elif record and self._progress:
            self._progress = record, self._progress[1]
            self._draw_progress("running")
        elif event.change == "finished":
            self._draw_progress("finished")

    def _draw_progress(self, phase: Phase) -> None:
        if not self._progress:
            return
        record, slot = self._progress
        slot.draw(progress_card(record, phase))
        if phase != "running":
            self._progress = None
            if self.screen.is_terminal:
                self.show(steps_block(record, phase))

    def _follow_goal(
        self, event: events.GoalChanged | events.Judged | events.Continued | events.TurnStarted
    ) -> None:
        if self._replaying:
            return
        goal_id = event.record.goal.id if isinstance(event, events.GoalChanged) else event.goal_id
        record = self._state.goals[goal_id]
        card = goal_card(record, self._state.histories.get(goal_id, ()))
        if self._goal and self._goal[0] == goal_id:
            self._goal[1].draw(card)
        elif record.goal.status == "active":  # only the goal at work is this view's
            self._goal = goal_id, self.show(card)
            redraw_when_stale(self._state, *self._goal)
        else:
            return
        match event:
            case events.TurnStarted(_, turn):
                self.show(
                    Block(
                        f'<div class="gp-part"><strong>Turn {turn}</strong></div>', f"\nTurn {turn}"
                    )
                )
            case events.Judged():
                self._live.settle(None)
                self.show(
                    bar(
                        one_line(verdict_line(event, record.goal), 300),
                        verdict_word(event, record.goal)[1],
                    )
                )
            case events.Continued(answered=False) if self.screen.is_terminal:
                self.show(sent_meter(event, in_flight=True))  # a terminal cannot redraw the card


class Announcer:
    """Says, once for each model, where requests go and what is in them."""

    def __init__(self, shares_cells: Callable[[], bool]) -> None:
        self._shares_cells = shares_cells
        self._announced: set[tuple[str, str]] = set()

    def __call__(self, model: ModelInfo) -> str:
        if (model.name, model.host) in self._announced:
            return ""
        self._announced.add((model.name, model.host))
        cells = "the cells you run, " if self._shares_cells() else ""
        return (
            f"Using {model.name} on {model.host}. It is sent your words, {cells}"
            "your variables' names, types and columns, and the output of its code and of checks."
        )


def _as_cell(code: str) -> str:
    return "\n".join(f"{'...' if n else '>>>'} {line}" for n, line in enumerate(code.split("\n")))

"""The transcript of a magic or a click: each event is drawn in the order in which it happens."""

from collections.abc import Callable
from functools import partial

from ..agent.prompts import were_put_back
from ..core import events
from ..core.model import ModelInfo, Request
from ..core.records import PlanRecord
from ..core.state import ScopeState
from ..goals.goal import Goal
from ..plans.plan import find_steps
from .announcer import Announcer
from .blocks import Block, Twin, bar, note
from .cards.goal import CurrentCards, attempt_heading, sent_meter, turn_heading, verdict_bar
from .cards.kept import ran_once
from .cards.plan import (
    Phase,
    answer_card,
    answer_footer,
    draft_plan,
    is_long,
    plan_card,
    plan_foot,
    progress_card,
    steps_block,
    streaming_card,
)
from .cards.work import (
    answer_block,
    checks_card,
    edits_card,
    error_block,
    line_card,
    look_line,
    made_up_warning,
    proposed_code,
    said_of_outside,
    unused_reply,
)
from .live_text import LiveText
from .screen import Screen
from .slot import Drawable, Slot


class RunView:
    """Draws the events of one action in its cell, and gives that action a place to show more."""

    def __init__(
        self, state: ScopeState, screen: Screen, cards: CurrentCards, announce: Announcer
    ) -> None:
        self.screen, self.cards = screen, cards
        self.question_shown = ""  # above its buttons, so that the cell's error need not repeat it
        self.task = ""  # of the plan being written
        # Takes over the plan's card once it is whole.
        self.on_plan: Callable[[Drawable, Twin], None] | None = None
        self._state = state
        self._announce = announce
        self._live = LiveText(screen)
        self._streams = self._is_planning = False
        self._replaying = False  # kept work gets one card, at its end
        self._goal_id = ""
        self._proposed: Drawable | None = None
        self._finished = "", True  # the last piece, and whether it worked
        self._progress: tuple[PlanRecord, Slot] | None = None

    def show(self, block: Block) -> Drawable:
        """Show a block above the line that says what the run waits for."""
        self._live.make_way()
        return self.screen.show(block)

    def show_answer(self, text: str) -> None:
        """Show the planner's answer, in place of the plan's card that it streamed into."""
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
            case events.AgentSaid(text) if self._is_planning and find_steps(text):
                self._live.settle(draft_plan(text))
            case events.AgentSaid(text, unshown, goes_on):
                self._live.settle(answer_block(text, () if goes_on else unshown) if text else None)
            case events.EditsProposed():
                self._drop_unfinished()
                self._live.make_way()
                self.screen.pin(edits_card(event))
            case events.ChecksProposed():
                self.show(checks_card(event))
            case events.LineProposed(addition):
                self.show(line_card(addition))
            case events.Looked():
                self.show(look_line(event))
            case events.CodeProposed(code, is_checks):
                heading = "The model wrote these checks:" if is_checks else ""
                self._proposed = self.show(proposed_code(code, heading))
            case events.CodeEdited(code) if self._proposed:
                self._proposed.draw(proposed_code(code, "As you edited it:"))
            case events.CodeFinished(code, outcome, kept=None):
                self._finished = code, outcome.status == "ok"
                if outcome.error:
                    self.show(error_block(outcome.error))
                if words := said_of_outside(outcome.ran):
                    self.show(note(words))
                if outcome.made_up:
                    self.show(made_up_warning(outcome.made_up))
            case events.VariablesChanged(rebound, in_place):
                if folder := self.screen.folder():
                    code, ok = self._finished
                    folder.end_piece(code, ok=ok, changed=rebound | in_place)
            case events.PutBack(names):
                self.show(bar(were_put_back(names), "warn"))
            case events.CodeFinished(kept=piece) if piece and piece.warning:
                self.show(bar(str(piece.warning), "warn"))
            case events.CodeFinished(kept=piece) if piece and piece.once:
                self.show(ran_once(piece.once))
            case events.RunStarted(kind):
                self._begin_run(kind)
            case events.RunEnded():
                self._end_run()
            case events.PlanChanged():
                self._follow_plan(event)
            case events.GoalChanged(record):
                self._follow_goal(record.goal)
            case events.TurnStarted(_, turn):
                self.show(turn_heading(turn))
            case events.AttemptBegan(goal_id, number) if number > 1:
                self._drop_unfinished()
                self.show(attempt_heading(event))
            case events.Judged(goal_id) if goal_id == self._goal_id:
                self._live.settle(None)
                goal = self._state.goals[goal_id].goal
                self.show(verdict_bar(event, goal, card_follows=not self.screen.is_terminal))
            case events.Continued(answered=False) if self.screen.is_terminal:
                self.show(sent_meter(event, in_flight=True))  # a terminal cannot redraw the card

    def _begin_run(self, kind: str) -> None:
        self._replaying = kind == "kept"
        record = self._state.plan
        if kind != "go" or record is None:
            return
        # Approve may run right under the plan's own card, which shows the same progress.
        if is_long(record) or not self.screen.from_button or not self.screen.shows_plan:
            key, moved = f"plan {record.plan.created_at}", "This plan went on in another cell."
            card = progress_card(record, "running")
            self._progress = record, self.cards.show(key, card, self.screen, moved)

    def _end_run(self) -> None:
        self._drop_unfinished()
        self._draw_progress("pending")

    def _begin_request(self, model: ModelInfo, request: Request) -> None:
        self._drop_unfinished()
        self._announce(model, self.screen)
        if folder := self.screen.folder():
            folder.begin_reply()
        self._streams = request.channel == "agent" and request.purpose in ("plan", "work")
        self._is_planning = request.purpose == "plan"
        if self._is_planning:
            self._live.begin(
                f"{model.name} is planning", partial(streaming_card, self.task), as_widget=True
            )
        else:
            doing = {"verdict": "is judging", "summary": "is summarising"}.get(request.purpose)
            self._live.begin(f"{model.name} {doing or 'is working'}")

    def _drop_unfinished(self) -> None:
        """Mark a reply that was still streaming as not used."""
        self._live.settle(unused_reply(self._live.text) if self._live.text else None)

    def _follow_plan(self, event: events.PlanChanged) -> None:
        """Settle a new plan's card and hand it to `on_plan`, or redraw a plan's progress."""
        record = event.record
        if record and event.change == "made" and self.on_plan:
            streamed, twin = bool(self._live.text), Twin()
            slot = self._live.settle(twin.of(plan_card(record, "pending")))
            if self.screen.is_terminal and streamed:
                self.show(plan_foot(record, "pending"))
            if slot:
                self.on_plan(slot, twin)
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

    def _follow_goal(self, goal: Goal) -> None:
        if goal.status == "active" and self._goal_id != goal.id and not self._replaying:
            self._goal_id = goal.id  # only the goal at work is this view's
            self._live.make_way()
            self.cards.show_goal(goal.id, self.screen)

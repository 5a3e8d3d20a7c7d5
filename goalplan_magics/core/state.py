"""One scope's state. It changes only by reading events, so a journal can rebuild it."""

from dataclasses import replace
from typing import Any

from ..goals.goal import Goal, is_out_of_turns
from .events import (
    Appended,
    AttemptBegan,
    Branched,
    Continued,
    Event,
    EventStream,
    GoalChanged,
    GoalEntry,
    Judged,
    LookedLocally,
    PieceRan,
    PiecesDropped,
    PlanChanged,
    PlannerAsked,
    PrefixStarted,
    Queued,
    Reset,
    WentStale,
)
from .messages import Conversation, Message
from .model import Channel
from .records import GoalRecord, ItemState, PlanRecord
from .work import Piece


class ScopeState:
    def __init__(self) -> None:
        self.events = EventStream()
        self.events.subscribe(self.apply)
        self._clear()

    def _clear(self) -> None:
        self.conversations: dict[Channel, Conversation] = {
            "agent": Conversation(),
            "judge": Conversation(),
        }
        self.plan: PlanRecord | None = None
        self.task_in_question = ""  # until the agent's conversation goes on
        self.work_in_question = ""  # likewise: the plan or goal that waits for an answer
        self.has_local_looks = False
        self.unfinished: dict[str, list[Piece]] = {}  # by work: what has run for it
        self.inherited: dict[str, list[Piece]] = {}  # the part of that from an earlier kernel
        self.plan_in_summary = ""  # the text that the last compaction carried over
        self._edits: dict[tuple[str, str], str] = {}  # by task and text: what the user made of it
        self.goals: dict[str, GoalRecord] = {}  # the one last made or worked on comes last
        self.histories: dict[str, list[GoalEntry]] = {}

    def apply(self, event: Event) -> None:
        match event:
            case PrefixStarted(channel, "compact", system, origin, carried):
                notes = [carried] if carried else []
                if channel == "agent":
                    self.task_in_question, self.work_in_question = "", ""
                    self.plan_in_summary = self.plan.text if self.plan else ""
                self.conversations[channel] = Conversation(system, origin, pending_notes=notes)
            case PrefixStarted(channel, _, system, origin):
                kept = self.conversations[channel]
                self.conversations[channel] = replace(kept, system=system, origin=origin)
            case Queued(channel, message):
                self.conversations[channel].queue(message)
            case Appended(channel, messages):
                self.conversations[channel].append(messages)
                if channel == "agent":
                    self.task_in_question, self.work_in_question = "", ""
            case PlannerAsked(task):
                self.task_in_question = task
            case LookedLocally(is_held):
                self.has_local_looks = is_held
            case PieceRan(work, piece):
                self.unfinished.setdefault(work, []).append(piece)
            case PiecesDropped(work):
                self._drop_pieces(work)
            case Branched(length):
                kept = self.conversations["agent"]
                start = kept.messages[:length]
                self.conversations["agent"] = Conversation(kept.system, kept.origin, start)
            case PlanChanged(record, change):
                if record and change in ("made", "edited"):
                    self._edits.pop((record.task, record.text.strip()), None)
                if record and change == "edited":
                    self._edits[record.task, record.previous.strip()] = record.text.strip()
                if self.plan and record is None:
                    self._drop_pieces(self.plan.work)
                if record and self.plan and self.plan.paused_by != record.paused_by == "question":
                    self.work_in_question = record.work
                self.plan = record
            case GoalChanged(record):
                before = self.goals.get(record.goal.id)
                if before and before.goal.cause_kind != record.goal.cause_kind == "question":
                    self.work_in_question = record.goal.id
                if record.goal.status == "active":
                    self.goals.pop(record.goal.id, None)
                if record.goal.status == "satisfied":
                    self._drop_pieces(record.goal.id)
                self.goals[record.goal.id] = record
            case WentStale(goal_id, items):
                stale: dict[str, ItemState] = dict.fromkeys(items, "stale")
                found = self.goals[goal_id]
                self.goals[goal_id] = replace(found, states={**found.states, **stale})
            case Judged() | Continued() | AttemptBegan():
                history = self.histories.setdefault(event.goal_id, [])
                if isinstance(event, Continued) and history[-1:] == [event.as_sent()]:
                    history.pop()
                history.append(event)
            case Reset():
                self._clear()

    def _drop_pieces(self, work: str) -> None:
        """The key stays, to overrule what an older journal holds of this work."""
        if work in self.unfinished:
            self.unfinished[work] = []
        self.inherited.pop(work, None)

    def as_last_edited(self, task: str, text: str) -> str:
        while (task, text) in self._edits:
            text = self._edits[task, text]
        return text

    def tell(self, note: str) -> None:
        """Give the agent a note with its next request."""
        if note:
            self.events.emit(Queued("agent", Message("user", note)))

    def save_goal(self, record: GoalRecord) -> None:
        self.events.emit(GoalChanged(record))
        plan, goal = self.plan, record.goal
        if plan and record.retry_of and plan.goal_id == record.retry_of:
            self.events.emit(PlanChanged(replace(plan, goal_id=goal.id), "updated"))
        # A plan that is out of turns stays, so that its steps and ticks bind the retry.
        elif plan and plan.goal_id == goal.id and goal.ended and not is_out_of_turns(goal):
            self.events.emit(PlanChanged(None, "finished"))

    def latest_goal(self, *, ended: bool | None = None) -> Goal | None:
        goals = (record.goal for record in reversed(self.goals.values()))
        return next((goal for goal in goals if ended in (None, goal.ended)), None)

    def update_goal(self, goal_id: str, **changes: Any) -> None:
        record = self.goals[goal_id]
        if (changed := replace(record, **changes)) != record:
            self.save_goal(changed)

    def open_children(self, goal_id: str) -> list[str]:
        goals = (record.goal for record in self.goals.values())
        return [goal.id for goal in goals if goal.parent == goal_id and not goal.ended]

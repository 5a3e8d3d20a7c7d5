"""One scope's state. It changes only by reading events, so a journal can rebuild it."""

from dataclasses import replace
from typing import Any, Literal

from ..goals.goal import Goal, is_out_of_turns
from . import events
from .model import Channel, Conversation, Message
from .records import PLANNING, CellRecord, GoalRecord, ItemState, PlanRecord


class ScopeState:
    """The conversations, plan, goals and cells of one scope. Only `apply` changes them."""

    def __init__(self) -> None:
        self.events = events.EventStream()
        self.events.subscribe(self.apply)
        self._clear()

    def _clear(self) -> None:
        self.conversations: dict[Channel, Conversation] = {
            "agent": Conversation(),
            "judge": Conversation(),
        }
        self.plan: PlanRecord | None = None  # the pending one
        self.last_plan: PlanRecord | None = None  # that, or the one that has just ceased to be
        # How far each plan got, by its work. It outlasts a kept cell that displaces the plan.
        self.begun_plans: dict[str, PlanRecord] = {}
        self.task_in_question = self.planners_question = ""  # while the planner awaits an answer
        self.work_in_question = ""  # the work whose question the agent's conversation ends on
        self.held_locally: Literal["", "labels", "values"] = ""  # that no hosted model may have
        self.cells: dict[str, CellRecord] = {}  # by key. The one whose text last changed comes last
        self.plan_in_summary = ""  # the text that the last compaction carried over
        self._edits: dict[tuple[str, str], str] = {}  # by task and text: what the user made of it
        self.goals: dict[str, GoalRecord] = {}  # the one last made or worked on comes last
        self.histories: dict[str, list[events.GoalEntry]] = {}

    def apply(self, event: events.Event) -> None:
        match event:
            case events.PrefixStarted(channel, "compact", system, origin, carried):
                notes = [carried] if carried else []
                if channel == "agent":
                    self._move_on()
                    self.plan_in_summary = self.plan.text if self.plan else ""
                self.conversations[channel] = Conversation(system, origin, pending_notes=notes)
            case events.PrefixStarted(channel, _, system, origin):
                kept = self.conversations[channel]
                self.conversations[channel] = replace(kept, system=system, origin=origin)
            case events.Queued(channel, message):
                self.conversations[channel].queue(message)
            case events.Appended(channel, messages):
                self.conversations[channel].append(messages)
                if channel == "agent":
                    self._move_on()
            case events.PlannerAsked(task, question):
                self.task_in_question, self.planners_question = task, question
                self.work_in_question = PLANNING if task else ""
                self._close(PLANNING)
            case events.LookedLocally(False):
                self.held_locally = ""
            case events.LookedLocally(only_labels=only_labels):
                self.held_locally = "labels" if only_labels else "values"
            case events.CellKept(record):
                if self.cells.get(record.key, record).text != record.text:
                    del self.cells[record.key]
                self.cells[record.key] = record
            case events.PieceRan(key, piece):
                cell = self.cells.get(key) or CellRecord(key, work=(key,))
                self.cells[key] = replace(cell, later_pieces=(*cell.later_pieces, piece))
            case events.Branched(length):
                kept = self.conversations["agent"]
                start = kept.messages[:length]
                self.conversations["agent"] = Conversation(kept.system, kept.origin, start)
            case events.PlanChanged(record, change):
                self._change_plan(record, change)
            case events.GoalChanged(record):
                self._change_goal(record)
            case events.WentStale(goal_id, items):
                stale: dict[str, ItemState] = dict.fromkeys(items, "stale")
                found = self.goals[goal_id]
                self.goals[goal_id] = replace(found, states={**found.states, **stale})
            case events.Judged() | events.Continued() | events.AttemptBegan():
                history = self.histories.setdefault(event.goal_id, [])
                if isinstance(event, events.Continued) and history[-1:] == [event.as_sent()]:
                    history.pop()
                history.append(event)
            case events.Reset():
                self._clear()

    def _change_plan(self, record: PlanRecord | None, change: events.PlanChange) -> None:
        before = self.plan
        self.plan, self.last_plan = record, record or before
        if record is None:
            if before and change != "displaced":
                self._close(before.work)
            return
        if change in ("made", "edited"):
            self._edits.pop((record.task, record.text.strip()), None)
        if change == "edited":
            self._edits[record.task, record.previous.strip()] = record.text.strip()
        self._note_begun(record)
        if before and before.paused_by != "question" and record.paused_by == "question":
            self.work_in_question = record.work

    def _change_goal(self, record: GoalRecord) -> None:
        goal, before = record.goal, self.goals.get(record.goal.id)
        if before and before.goal.cause_kind != "question" and goal.cause_kind == "question":
            self.work_in_question = goal.id
        if goal.status == "active":
            self.goals.pop(goal.id, None)  # so that it comes last
        if goal.status == "satisfied":
            self._close(goal.id)
        self.goals[goal.id] = record

    def _note_begun(self, record: PlanRecord) -> None:
        """Remember a plan that has begun, unless its cell, run again, knows less than we do."""
        known = self.begun_plans.get(record.work)
        is_same = known and known.plan.created_at == record.plan.created_at
        is_later = is_same or (known and record.revision > known.revision)
        if is_later or record.started or record.progress or (record.has_run and not known):
            self.begun_plans[record.work] = record

    def _move_on(self) -> None:
        """Note that the agent's conversation no longer ends on a question."""
        self.work_in_question = ""
        if not self.planners_question:  # there is no way to put it to the model again
            self.task_in_question = ""

    def _close(self, work: str) -> None:
        """Take finished work off the cells in which it had stopped."""
        for cell in [cell for cell in self.cells.values() if work in cell.work]:
            if cell.text:
                others = tuple(name for name in cell.work if name != work)
                self.cells[cell.key] = replace(cell, work=others)
            else:
                del self.cells[cell.key]

    def cell_of(self, *work: str) -> CellRecord | None:
        """Find the cell in which the unfinished work with one of these names last stopped."""
        cells = reversed(self.cells.values())
        return next((cell for cell in cells if set(work).intersection(cell.work)), None)

    def as_last_edited(self, task: str, text: str) -> str:
        """Follow a plan's text through the user's edits, and return its latest form."""
        while (task, text) in self._edits:
            text = self._edits[task, text]
        return text

    def tell(self, note: str) -> None:
        """Give the agent a note with its next request."""
        if note:
            self.events.emit(events.Queued("agent", Message("user", note)))

    def save_goal(self, record: GoalRecord) -> None:
        """Emit a goal's new record, and keep the plan that it came from in step."""
        self.events.emit(events.GoalChanged(record))
        plan, goal = self.plan, record.goal
        if plan and record.retry_of and plan.goal_id == record.retry_of:
            self.events.emit(events.PlanChanged(replace(plan, goal_id=goal.id), "updated"))
        # A plan that is out of turns stays, so that its steps and ticks bind the retry.
        elif plan and plan.goal_id == goal.id and goal.ended and not is_out_of_turns(goal):
            self.events.emit(events.PlanChanged(None, "finished"))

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

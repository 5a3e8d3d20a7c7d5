"""The agent's turn: ask the model, do what it asks for and the user allows, and ask again.

All that stands above a turn knows only `AgentTurn.take` and the `TurnEnd` that it returns. All that
stands below it is `tools.carry_out`, which does one action and never asks the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from ..core.answers import unshown_numbers
from ..core.errors import EmptyReply, GoalPlanError, StoppedShort
from ..core.events import AgentSaid, EditsProposed, Notice
from ..core.markdown import find_fences, split_python
from ..core.model import Reply
from ..core.run import Run
from ..core.text import counted, unix_lines
from ..core.workspace import Outcome
from ..plans.step_tracker import without_reports
from . import prompts
from .actions import (
    Action,
    CheckProposal,
    EditRequest,
    IsQuotation,
    Mistake,
    Proposal,
    Reading,
    Result,
    Stop,
    asks_first,
)
from .consent import ask_about_labels, permit_databases_first
from .dialogue import ask
from .formats import reply_format
from .pieces import deliver
from .tools import carry_out, split_looks, split_remembered

# What a turn is for. An answer may hold examples, and a fix is an edit that the user runs.
Kind = Literal["work", "answer", "fix"]
WAITS_FOR_ACCEPT = "The model proposes an edit. Accept it, and run that cell and this one again."


@dataclass
class TurnEnd:
    """How a turn stands, and in the end how it went."""

    said: str = ""  # the last reply
    ran_code: bool = False
    stop: Stop | None = None
    cut_short: str = ""  # why we ended it, and not the agent
    outcome: Outcome | None = None  # of the last piece that the last reply ran
    repeated: bool = False  # that reply sent code that had just failed
    failures: int = 0  # pieces in a row
    made_up: tuple[str, ...] = ()
    has_edits: bool = False  # it proposed changes to cells

    def note(self, action: Action, result: Result) -> None:
        """Take in what came of one action."""
        if isinstance(action, Stop):
            self.stop = action
        if result.status == "repeated":
            self.ran_code = self.repeated = True
        if result.outcome:
            self.ran_code, self.outcome = True, result.outcome
            self.made_up += result.outcome.made_up
        if result.status in ("failed", "repeated"):
            self.failures += 1
        elif result.outcome:
            self.failures = 0

    def require_repaired(self, run: Run) -> None:
        """Pause a Repair that has not done what the kept code was for."""
        if problem := run.turn.left_unrepaired():
            if self.has_edits:
                raise StoppedShort(WAITS_FOR_ACCEPT, "edit proposed")
            raise StoppedShort(problem, "no work")


@dataclass
class AgentTurn:
    run: Run
    kind: Kind = "work"
    on_accepted: Callable[[Reply], None] = lambda _: None  # gets the first reply
    is_over: Callable[[TurnEnd], bool] = lambda _: False  # asked after each reply that sent code
    on_checks: Callable[[CheckProposal], str] | None = None  # returns what the model is told
    _end: TurnEnd = field(default_factory=TurnEnd)
    _worked: Proposal | None = None  # the last piece of this turn, if it ran with no error

    def take(self, text: str, *, alone: bool = False) -> TurnEnd:
        """Send `text`, and work until the model asks for nothing more.

        With `alone`, nothing else is put in that message.
        """
        run, edits = self.run, self.run.turn.edits
        ask_about_labels(run)
        run.tell_notebook_changes()
        run.turn.repeats.begin_turn()
        run.turn.on_checks = self.on_checks
        try:
            reply = ask(run, "agent", "work", text, alone=alone)
            self.on_accepted(reply)
            self._work(reply)
        finally:
            if proposed := edits.take_all():
                self._end.has_edits = True
                run.emit(EditsProposed(proposed, edits.failed.id if edits.failed else ""))
        return self._end

    def _work(self, reply: Reply) -> None:
        run, end, may_remind = self.run, self._end, True
        for requests_left in reversed(range(run.limits.max_steps)):
            reading = self._read(reply)
            if reading.actions:
                goes_on = self._act(reading.actions)
            else:
                goes_on = may_remind and self._remind_how_to_run(reading.prose)
                may_remind = False
            self._take_reports(reading.prose)  # only now, as a report may be about that code
            if not goes_on:
                return
            if run.turn.steps:
                run.state.tell(reply_format(run, "agent").next_step(*run.turn.steps.next_step()))
            if requests_left:
                try:
                    reply = ask(run, "agent", "work")
                except EmptyReply:  # it has done the work, and has nothing to add
                    end.said = ""
                    return
        limit = counted(run.limits.max_steps, "request")
        end.cut_short = f"The turn ended at its limit of {limit} (GoalPlan.max_steps)."

    def _read(self, reply: Reply) -> Reading:
        """Split a reply into its words and its actions, and show the words."""
        run, form = self.run, reply_format(self.run, "agent")
        is_quotation = self._quotation_test(reply.text)
        reading = form.read(reply, is_quotation)
        has_edit = any(isinstance(action, EditRequest) for action in reading.actions)
        if self.kind != "work" and run.turn.edits.suspects and not has_edit:
            rest = run.turn.edits.take_corrections(reply.text, run.redactor)
            reading = form.read(replace(reply, text=rest), is_quotation)
        has_made_a_call = self._worked and self._worked.call_id
        if self.kind == "work" and not (reading.actions or has_made_a_call):
            is_first = self._worked is None
            reading = run.policy("agent").take_code(reading, is_quotation, is_first=is_first)
        self._end.said = reading.prose
        shown = without_reports(reading.prose) if run.turn.steps else reading.prose
        messages = run.state.conversations["agent"].messages
        run.emit(AgentSaid(shown, unshown_numbers(shown, messages), bool(reading.actions)))
        return reading

    def _quotation_test(self, reply: str) -> IsQuotation:
        def is_quotation(code: str) -> bool:
            if self.kind == "fix" or self.run.turn.repeats.quotes_last(code):
                return True
            return self._only_shows(code, talks_on=talks_on)

        talks_on = _has_words_after_code(reply)
        return is_quotation

    def _only_shows(self, code: str, *, talks_on: bool = False) -> bool:
        messages = self.run.state.conversations["agent"].messages
        last_output = messages[-2].content if self._worked else ""
        return self.run.policy("agent").only_shows(code, last_output, talks_on=talks_on)

    def _remind_how_to_run(self, prose: str) -> bool:
        """Tell a model that quoted new code how to run it. Returns whether to ask it again."""
        run = self.run
        blocks = () if self.kind == "fix" else split_python(prose)[1]
        if all(run.turn.repeats.has_run(block) or self._only_shows(block) for block in blocks):
            return False
        run.emit(Notice("The code in this reply was not run: the model did not ask to run it."))
        how = reply_format(run, "agent").nothing_ran
        if self._end.ran_code or self.kind == "answer" or asks_first(prose):  # it may be an example
            if not run.state.conversations["agent"].holds(how):
                run.state.tell(how)
            return False
        run.state.tell(f"No code ran. {how} If nothing has to run, give your whole answer again.")
        return True

    def _act(self, actions: tuple[Action, ...]) -> bool:
        """Carry out a reply's actions, and give each one result. Returns whether to go on."""
        run, end = self.run, self._end
        has_code = any(isinstance(action, Proposal) for action in actions)
        if run.turn.repeats.is_loop(actions):
            self._pass_over(actions, prompts.SENT_TWICE)
            what = "sending the same code" if has_code else "making the same call"
            end.cut_short = f"The model keeps {what}, so its turn was ended."
            return False
        end.outcome, end.repeated = None, False
        permit_databases_first(run, "agent", actions)
        for position, action in enumerate(actions):
            later = actions[position + 1 :]
            try:
                result = carry_out(run, action)
                deliver(run, action.call_id, result)
            except GoalPlanError:
                # A piece may have run in part, so it must not be told that it did not run.
                not_run = later if isinstance(action, Proposal) else (action, *later)
                self._pass_over(not_run, prompts.NOT_RUN_PAUSED)
                raise
            end.note(action, result)
            if isinstance(action, Proposal):
                self._worked = action if result.outcome and result.status == "done" else None
            if end.stop:
                self._pass_over(later, prompts.NOT_RUN_PAUSED)
                break
            if later and result.status != "done":
                calls = counted(len(later), "later call was", "later calls were")
                run.emit(Notice(f"That failed, so {calls} not run."))
                self._pass_over(later, prompts.NOT_RUN_AFTER_FAILURE)
                break
        run.stop_if_cancelled()
        return not (end.stop or (has_code and self.is_over(end)))

    def _pass_over(self, actions: tuple[Action, ...], why: str) -> None:
        for action in actions:
            result = f"Not run: {action.problem}" if isinstance(action, Mistake) else why
            self.run.give_result("agent", action.call_id, result)

    def _take_reports(self, prose: str) -> None:
        """Mark the steps of a plan that a reply reports on, as in "Step 3: done"."""
        if steps := self.run.turn.steps:
            for warning in steps.take_reports(prose):
                self.run.notice(warning)


def _has_words_after_code(reply: str) -> bool:
    """Say whether anything but looks, reports and lines to remember follows the last block."""
    text = split_remembered(reply)[0]
    blocks = [fence for fence in find_fences(text) if fence.is_python]
    if not blocks:
        return False
    after = "\n".join(unix_lines(text)[blocks[-1].lines.stop :])
    return bool(without_reports(split_looks(after)[0]).strip())

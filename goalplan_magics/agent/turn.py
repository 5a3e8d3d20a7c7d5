"""The agent's turn: ask the model, do what it asks for and the user allows, and ask again."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from ..core.answers import unshown_numbers
from ..core.errors import EmptyReply, GoalPlanError, StoppedShort
from ..core.events import AgentSaid, EditsProposed, Notice
from ..core.look import Look
from ..core.markdown import split_python
from ..core.model import Reply
from ..core.run import Run
from ..core.text import counted, one_line
from ..core.workspace import Outcome
from ..plans.step_tracker import read_reports, without_reports
from . import prompts
from .actions import Action, CheckProposal, EditRequest, LineProposal, Mistake, Proposal, Reading
from .consent import ask_about_labels, permit_databases_first
from .dialogue import ask, give_result
from .formats import reply_format, split_remembered
from .looking import make_look
from .memory import offer_line
from .pieces import propose
from .stopping import Stop, asks_first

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
    on_checks: Callable[[CheckProposal], str] = lambda _: prompts.NO_CHECKS_TO_CHANGE
    _end: TurnEnd = field(default_factory=TurnEnd)
    _worked: Proposal | None = None  # the last piece of this turn, if it did

    def take(self, text: str, *, alone: bool = False) -> TurnEnd:
        """Send `text`, and work until the model asks for nothing more.

        With `alone`, nothing else is put in that message.
        """
        run = self.run
        ask_about_labels(run)
        run.tell_notebook_changes()
        run.turn.repeats.begin_turn()
        try:
            reply = ask(run, "agent", "work", text, alone=alone)
            self.on_accepted(reply)
            self._work(reply)
        finally:
            if edits := run.turn.edits.take_all():
                self._end.has_edits = True
                run.emit(
                    EditsProposed(edits, run.turn.edits.failed.id if run.turn.edits.failed else "")
                )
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
            self._take_reports(reading.prose)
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
        is_quotation = partial(self._is_quotation, split_remembered(reply.text)[0])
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

    def _is_quotation(self, reply: str, code: str) -> bool:
        run = self.run
        if self.kind == "fix" or run.turn.repeats.quotes_last(code):
            return True
        return run.policy("agent").only_shows(code, reply, self._last_output)

    @property
    def _last_output(self) -> str:
        return self.run.state.conversations["agent"].messages[-2].content if self._worked else ""

    def _remind_how_to_run(self, prose: str) -> bool:
        """Tell a model that quoted new code how to run it. True to ask again, as none has run."""
        run = self.run
        blocks = () if self.kind == "fix" else split_python(prose)[1]
        shown = partial(run.policy("agent").only_shows, reply="", output=self._last_output)
        if all(run.turn.repeats.has_run(block) or shown(block) for block in blocks):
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
        """Carry out a reply's actions. True if the turn goes on."""
        run, end = self.run, self._end
        has_code = any(isinstance(action, Proposal) for action in actions)
        if run.turn.repeats.is_loop(actions):
            self._pass_over(actions, prompts.SENT_TWICE)
            what = "sending the same code" if has_code else "making the same call"
            end.cut_short = f"The model keeps {what}, so its turn was ended."
            return False
        end.outcome, end.repeated = None, False
        permit_databases_first(run, "agent", actions)
        for done, action in enumerate(actions, 1):
            try:
                why_not_the_rest = self._carry_out(action)
            except GoalPlanError:
                # A piece has had its own result, which says whether it was denied.
                unanswered = done if isinstance(action, Proposal) else done - 1
                self._pass_over(actions[unanswered:], prompts.NOT_RUN_PAUSED)
                raise
            if why_not_the_rest:
                self._pass_over(actions[done:], why_not_the_rest)
                break
        run.stop_if_cancelled()
        return not (end.stop or (has_code and self.is_over(end)))

    def _carry_out(self, action: Action) -> str:
        """Give an action its one result. Returns why the later ones must not run, if so."""
        run = self.run
        match action:
            case Proposal():
                return self._run_piece(action)
            case Look():
                make_look(run, "agent", action)
            case EditRequest():
                page = run.services.looker.cells() if run.services.looker else []
                result = run.turn.edits.propose(action, page, run.redactor)
                give_result(run, "agent", action.call_id, result)
            case CheckProposal():
                give_result(run, "agent", action.call_id, self.on_checks(action))
            case LineProposal():
                give_result(run, "agent", action.call_id, offer_line(run, action))
            case Stop():
                self._end.stop = action
                action.acknowledge(run.state)
                return prompts.NOT_RUN_PAUSED
            case Mistake(problem):
                warning = f"The model made a call that cannot run: {one_line(problem, 200)}"
                run.emit(Notice(warning, warning=True))
                give_result(run, "agent", action.call_id, f"Not run: {problem}")
                self._end.failures += 1
                return prompts.NOT_RUN_AFTER_FAILURE
        return ""

    def _run_piece(self, proposal: Proposal) -> str:
        run, end = self.run, self._end
        self._worked = None
        if failure := run.turn.repeats.failure_of(proposal.code):
            run.emit(Notice("The model sent the code that had just failed. It was not run again."))
            give_result(run, "agent", proposal.call_id, prompts.same_again(failure))
            end.ran_code, end.repeated, run.turn.variety = True, True, run.turn.variety or "repeat"
            end.failures += 1
            return prompts.NOT_RUN_AFTER_FAILURE
        may_be_a_slip = not proposal.call_id or run.turn.repeats.after_kept_code
        if may_be_a_slip and (statement := run.turn.repeats.redone_by(proposal.code)):
            run.emit(Notice("Code in this reply has run already, so none of it was run."))
            give_result(run, "agent", proposal.call_id, prompts.has_run_already(statement))
            return prompts.NOT_RUN_AFTER_FAILURE
        outcome = propose(run, proposal)
        if outcome == "unticked":
            return ""
        if outcome == "no step":
            return prompts.NOT_RUN_AFTER_FAILURE
        end.ran_code, end.outcome, end.made_up = True, outcome, end.made_up + outcome.made_up
        if outcome.status != "ok":
            end.failures += 1
            return prompts.NOT_RUN_AFTER_FAILURE
        self._worked, end.failures = proposal, 0
        return ""

    def _pass_over(self, actions: tuple[Action, ...], why: str) -> None:
        if why == prompts.NOT_RUN_AFTER_FAILURE and actions:
            later = counted(len(actions), "later call was", "later calls were")
            self.run.emit(Notice(f"That failed, so {later} not run."))
        for action in actions:
            result = f"Not run: {action.problem}" if isinstance(action, Mistake) else why
            give_result(self.run, "agent", action.call_id, result)

    def _take_reports(self, prose: str) -> None:
        """Read after the reply's code has run, as a report may be about that code."""
        if steps := self.run.turn.steps:
            for report in read_reports(prose):
                if problem := steps.report(report):
                    said = f"The model reported step {report.step} as {report.status}"
                    self.run.emit(Notice(f"{said}, but {problem}.", warning=True))

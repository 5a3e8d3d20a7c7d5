"""The agent's turn: ask the model, run what it proposes and the user allows, and ask again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ..conversation import prompts
from ..conversation.dialogue import ask
from ..conversation.messages import Image, Message
from ..errors import Cancelled, Denied, EmptyReply, GoalPlanError, NobodyToAsk
from ..events import (
    AgentSaid,
    CodeFinished,
    CodeStarted,
    Event,
    Notice,
    PutBack,
    Queued,
    VariablesChanged,
)
from ..fences import split_python
from ..looks.look import Look
from ..looks.looking import make_look
from ..model import Reply
from ..plans.step_reports import Report
from ..plans.step_tracker import Permitted
from ..run import Run
from ..text import Mask, counted, head_and_tail, one_line, paragraphs
from ..workspace import Outcome
from .proposals import Action, Proposal, read_reply
from .repeats import may_pass_next_time
from .stopping import Stop

_NOT_RUN = "Not run: the run was paused before this."
_DENIED = "Not run: the user denied this code."
_NO_STEP = "This code names no step of the plan. Check that it is not for one that you unticked."
_LOOP = "Not run: you have sent this twice already, with nothing new between. Try another way."

# What a Python block in a reply is. From a model with tools, an answer's block is an example.
Blocks = Literal["work", "answer", "text"]


@dataclass
class TurnEnd:
    said: str = ""  # the last reply
    ran_code: bool = False
    stop: Stop | None = None
    cut_short: str = ""  # why we ended it, and not the agent
    piece: tuple[str, Outcome] | None = None  # the last that the last reply ran
    in_text: bool = False  # that reply wrote its code as text, and called no tool
    repeated: bool = False  # it sent code that had just failed
    failures: int = 0  # pieces in a row
    made_up: tuple[str, ...] = ()


def work_turn(
    run: Run,
    text: str,
    *,
    alone: bool = False,
    on_accepted: Callable[[Reply], None] = lambda _: None,
    blocks: Blocks = "work",
    is_over: Callable[[TurnEnd], bool] = lambda _: False,
) -> TurnEnd:
    """Work until the model stops proposing code, or until `is_over` after some of its code.

    `on_accepted` receives the reply to `text`.
    """
    run.tell_notebook_changes()
    run.repeats.begin_turn()
    end, just_ran = TurnEnd(), list[Proposal]()
    requests = counted_requests = 0
    while counted_requests < run.limits.max_steps:
        try:
            reply = ask(run, "agent", "work", "" if requests else text, alone=alone)
        except EmptyReply:
            if not requests:
                raise
            return replace(end, said="")  # it has done the work, and has nothing to add
        if not requests:
            on_accepted(reply)
        requests += 1
        end.said, actions, end.stop = _read(run, reply, blocks, just_ran)
        end.in_text = not reply.message.calls
        proposals = [action for action in actions if isinstance(action, Proposal)]
        if proposals and proposals == just_ran and end.in_text:
            # Summing up, a model often quotes the block that just worked. That is no request.
            run.emit(Notice("The model repeated the code that just ran. It was not run again."))
            actions, proposals = [action for action in actions if action not in proposals], []
        looks = [action for action in actions if isinstance(action, Look)]
        sent = (*((each.code.strip(), each.problem, each.step) for each in proposals), *looks)
        if sent and run.repeats.is_loop(sent):
            for action in actions:
                _answer(run, action, _LOOP)
            what = "sending the same code" if proposals else "making the same look"
            return _cut(run, end, f"The model keeps {what}, so its turn was ended.")
        reported = len(run.steps.reported) if run.steps else 0
        all_worked = _carry_out(run, actions, end)
        if end.stop or (end.in_text and not sent) or (proposals and is_over(end)):
            return end
        if proposals:
            just_ran = proposals if all_worked else []
        # A step's first report is free, or a model that reports apart would get half the limit.
        counted_requests += bool(sent or not run.steps or len(run.steps.reported) == reported)
        if run.steps and sent and run.model_info("agent").fenced:
            run.state.tell(run.steps.what_next())
    limit = counted(run.limits.max_steps, "request")
    return _cut(run, end, f"The turn ended at its limit of {limit} (GoalPlan.max_steps).")


def _cut(run: Run, end: TurnEnd, why: str) -> TurnEnd:
    run.emit(Notice(why, warning=True))
    return replace(end, cut_short=why)


def _read(
    run: Run, reply: Reply, blocks: Blocks, just_ran: list[Proposal]
) -> tuple[str, list[Action], Stop | None]:
    """After a call that worked, code in the text is a quotation."""
    is_fenced = run.model_info("agent").fenced
    is_request = blocks != "text" and not any(proposal.call_id for proposal in just_ran)
    runs_blocks = is_request and (is_fenced or blocks == "work")
    bare_code = blocks == "work" and not just_ran  # after code, "mean = 4.2" is a report
    said, actions, stop = read_reply(
        run.state, reply, blocks=runs_blocks, bare_code=bare_code, written_calls=is_request
    )
    run.emit(AgentSaid(said))
    has_code = any(isinstance(action, Proposal) for action in actions)
    if is_request and not has_code and split_python(said)[1]:
        run.emit(Notice("The code in this answer was not run: the model did not ask to run it."))
    return said, actions, stop


def _carry_out(run: Run, actions: list[Action], end: TurnEnd) -> bool:
    """Give each action exactly one result, however this ends. True if all of its code worked."""
    all_worked, end.piece, end.repeated = True, None, False
    for index, action in enumerate(actions):
        if isinstance(action, Report):
            _report(run, action)
            continue
        try:
            if isinstance(action, Look):
                make_look(run, "agent", action)
            else:
                all_worked &= _propose(run, action, end)
        except GoalPlanError:
            for later in actions[index + isinstance(action, Proposal) :]:
                _answer(run, later, _NOT_RUN)
            raise
    if run.cancel.is_set():
        raise Cancelled
    return all_worked


def _report(run: Run, report: Report) -> None:
    problem = run.steps.report(report) if run.steps else "no plan is being carried out"
    if problem and run.steps and report.status == "done":
        warning = f"The model reported step {report.step} as done, but {problem}."
        run.emit(Notice(warning, warning=True))
    _answer(run, report, f"Not recorded: {problem}." if problem else "Recorded.")


def _propose(run: Run, proposal: Proposal, end: TurnEnd) -> bool:
    """True if the code ran and worked."""
    permitted = Permitted(proposal.code)
    if run.steps and not proposal.problem:
        permitted = run.steps.permit(proposal.code, proposal.step)
    if steps := ", ".join(map(str, permitted.held_back)):
        run.emit(Notice(f"The model sent code for unticked step {steps}. That code was not run."))
    if proposal.problem:
        problem = one_line(proposal.problem, 200)
        run.emit(Notice(f"The model made a call that cannot run: {problem}", warning=True))
        _answer(run, proposal, f"Not run: {proposal.problem}")
    elif not permitted.code:
        _answer(run, proposal, prompts.held_back(permitted.held_back, rest_ran=False))
        return False
    elif failure := run.repeats.failure_of(permitted.code):
        run.emit(Notice("The model sent the code that had just failed. It was not run again."))
        _answer(run, proposal, prompts.same_again(failure))
        end.ran_code, end.repeated, run.variety = True, True, run.variety or "repeat"
    elif (code := _allowed(run, proposal, permitted)) is None:
        return False
    else:
        end.ran_code = True
        end.piece = code, (outcome := _run_piece(run, proposal, permitted, code))
        end.made_up += outcome.made_up
        if outcome.status == "ok":
            end.failures = 0
            return True
    end.failures += 1
    return False


def _allowed(run: Run, proposal: Proposal, permitted: Permitted) -> str | None:
    """The code to run. None if it has to be sent again with its step."""
    is_asked_anyway = permitted.must_ask and run.allow_all
    if permitted.must_ask:
        run.emit(Notice(_NO_STEP, warning=True))
    try:
        return run.require_permission(permitted.code, always=permitted.must_ask)
    except GoalPlanError as refusal:
        if is_asked_anyway and isinstance(refusal, NobodyToAsk):
            run.emit(Notice("Nobody can be asked here, so it was not run."))
            _answer(run, proposal, prompts.NAME_THE_STEP)
            return None
        _answer(run, proposal, _DENIED if isinstance(refusal, Denied) else _NOT_RUN)
        raise


def _run_piece(run: Run, proposal: Proposal, permitted: Permitted, code: str) -> Outcome:
    limit, in_place = run.output_limit("agent"), set[str]()

    def note_changes(event: Event) -> None:
        in_place.update(event.in_place if isinstance(event, VariablesChanged) else ())

    step = run.steps.start(code, proposal.step) if run.steps else 0
    run.emit(CodeStarted(code))
    outcome = run.kernel().run(code, run.limits.code_timeout, run.sharing)
    changes = run.notebook_changes()
    result = paragraphs(describe_outcome(outcome, limit, run.redact), changes.content)
    with run.state.events.read_by(note_changes):
        run.emit(CodeFinished(code, outcome, result, step))
    if run.steps:
        run.steps.finish(code, proposal.step, outcome)
    failure = one_line(run.redact(outcome.error).rpartition("\n")[2], 200)
    run.repeats.note(code, "" if may_pass_next_time(outcome) else failure)
    edit = prompts.ran_instead(code) if code != permitted.code else ""
    if permitted.held_back:
        edit = paragraphs(prompts.held_back(permitted.held_back, rest_ran=True), edit)
    result = paragraphs(
        edit, result, prompts.changed_in_place(in_place), prompts.made_up(outcome.made_up)
    )
    try:
        result = paragraphs(result, put_back(run))
    finally:
        _answer(run, proposal, result, (*changes.images, *filter(None, outcome.figures)))
    return outcome


def put_back(run: Run) -> str:
    """Restore the protected variables. Returns what the model is told."""
    if not (names := tuple(run.check_runner.put_back() if run.check_runner else ())):
        return ""
    run.emit(PutBack(names))
    return prompts.were_put_back(names)


def describe_outcome(outcome: Outcome, limit: int, mask: Mask) -> str:
    # Redacted before it is cut, as half of a key or a check may not be recognised.
    output = head_and_tail(mask(outcome.text).strip("\n"), limit)
    error = head_and_tail(mask(outcome.error), limit // 2)
    told = paragraphs(output and f"Output:\n{output}", error and f"Error:\n{error}")
    return told or "The code ran, with no output."


def _answer(run: Run, action: Action, result: str, images: tuple[Image, ...] = ()) -> None:
    if action.call_id or not isinstance(action, Report):  # a report in words waits for no result
        role: Literal["tool", "user"] = "tool" if action.call_id else "user"
        run.emit(Queued("agent", Message(role, result, call_id=action.call_id, images=images)))

"""The agent's turn: ask the model, run what it proposes and the user allows, and ask again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ..conversation import prompts
from ..conversation.dialogue import ask
from ..conversation.messages import Image, Message
from ..errors import Cancelled, Denied, EmptyReply, GoalPlanError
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
from ..model import Reply
from ..run import Run
from ..state import ScopeState
from ..text import Mask, counted, head_and_tail, one_line, paragraphs
from ..workspace import Outcome
from .proposals import Proposal, read_reply
from .stopping import Stop

_NOT_RUN = "Not run: the run was paused before this code."
_DENIED = "Not run: the user denied this code."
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

    `on_accepted` hears the reply to `text`.
    """
    run.tell_notebook_changes()
    run.repeats.begin_turn()
    end, just_ran = TurnEnd(), list[Proposal]()
    for step in range(run.limits.max_steps):
        try:
            reply = ask(run, "agent", "work", "" if step else text, alone=alone)
        except EmptyReply:
            if not step:
                raise
            return replace(end, said="")  # it has done the work, and has nothing to add
        if not step:
            on_accepted(reply)
        end.said, proposals, end.stop = _read(run, reply, blocks, just_ran)
        end.in_text = not reply.message.calls
        if proposals and proposals == just_ran and end.in_text:
            # Summing up, a model often quotes the block that just worked. That is no request.
            run.emit(Notice("The model repeated the code that just ran. It was not run again."))
            return end
        if run.repeats.is_loop(tuple((each.code.strip(), each.problem) for each in proposals)):
            for proposal in proposals:
                _answer(run, proposal, _LOOP)
            return _cut(run, end, "The model keeps sending the same code, so its turn was ended.")
        just_ran = proposals if _carry_out(run, proposals, end) else []
        if end.stop or not proposals or is_over(end):
            return end
    limit = counted(run.limits.max_steps, "request")
    return _cut(run, end, f"The turn ended at its limit of {limit} (GoalPlan.max_steps).")


def was_denied(state: ScopeState) -> bool:
    """Whether the conversation stands at a piece that the user refused."""
    conversation = state.conversations["agent"]
    results = (message.content for message in conversation.results.values())
    return _DENIED in (*results, *conversation.pending_notes)


def _cut(run: Run, end: TurnEnd, why: str) -> TurnEnd:
    run.emit(Notice(why, warning=True))
    return replace(end, cut_short=why)


def _read(
    run: Run, reply: Reply, blocks: Blocks, just_ran: list[Proposal]
) -> tuple[str, list[Proposal], Stop | None]:
    """After a call that worked, code in the text is a quotation."""
    is_fenced = run.model_info("agent").fenced
    is_request = blocks != "text" and not any(proposal.call_id for proposal in just_ran)
    runs_blocks = is_request and (is_fenced or blocks == "work")
    bare_code = blocks == "work" and not just_ran  # after code, "mean = 4.2" is a report
    said, proposals, stop = read_reply(
        run.state, reply, blocks=runs_blocks, bare_code=bare_code, written_calls=is_request
    )
    run.emit(AgentSaid(said))
    if is_request and not proposals and split_python(said)[1]:
        run.emit(Notice("The code in this answer was not run: the model did not ask to run it."))
    return said, proposals, stop


def _carry_out(run: Run, proposals: list[Proposal], end: TurnEnd) -> bool:
    """Give each proposal exactly one result, however this ends. True if all of them worked."""
    all_worked, end.piece, end.repeated = True, None, False
    for index, proposal in enumerate(proposals):
        end.ran_code |= bool(proposal.code)
        if proposal.problem:
            problem = one_line(proposal.problem, 200)
            run.emit(Notice(f"The model made a call that cannot run: {problem}", warning=True))
            _answer(run, proposal, f"Not run: {proposal.problem}")
        elif failure := run.repeats.failure_of(proposal.code):
            run.emit(Notice("The model sent the code that had just failed. It was not run again."))
            _answer(run, proposal, prompts.same_again(failure))
            end.repeated, run.variety = True, run.variety or "repeat"
        else:
            code = _allowed(run, proposal, proposals[index + 1 :])
            end.piece = code, (outcome := _run_piece(run, proposal, code))
            end.made_up += outcome.made_up
            if outcome.status == "ok":
                end.failures = 0
                continue
        all_worked, end.failures = False, end.failures + 1
    if run.cancel.is_set():
        raise Cancelled
    return all_worked


def _allowed(run: Run, proposal: Proposal, later: list[Proposal]) -> str:
    try:
        return run.require_permission(proposal.code)
    except GoalPlanError as refusal:
        _answer(run, proposal, _DENIED if isinstance(refusal, Denied) else _NOT_RUN)
        for other in later:
            _answer(run, other, _NOT_RUN)
        raise


def _run_piece(run: Run, proposal: Proposal, code: str) -> Outcome:
    limit, in_place = run.output_limit("agent"), set[str]()

    def note_changes(event: Event) -> None:
        in_place.update(event.in_place if isinstance(event, VariablesChanged) else ())

    run.emit(CodeStarted(code))
    outcome = run.kernel().run(code, run.limits.code_timeout, run.sharing)
    changes = run.notebook_changes()
    result = paragraphs(describe_outcome(outcome, limit, run.mask), changes.content)
    with run.state.events.read_by(note_changes):
        run.emit(CodeFinished(code, outcome, result))
    run.repeats.note(code, one_line(run.mask(outcome.error).rpartition("\n")[2], 200))
    edit = prompts.ran_instead(code) if code != proposal.code else ""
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
    # Masked before it is clipped, or half a key would slip through.
    output = head_and_tail(mask(outcome.text).strip("\n"), limit)
    error = head_and_tail(mask(outcome.error), limit // 2)
    told = paragraphs(output and f"Output:\n{output}", error and f"Error:\n{error}")
    return told or "The code ran, with no output."


def _answer(run: Run, proposal: Proposal, result: str, images: tuple[Image, ...] = ()) -> None:
    role: Literal["tool", "user"] = "tool" if proposal.call_id else "user"
    message = Message(role, result, call_id=proposal.call_id, images=images)
    run.emit(Queued("agent", message))

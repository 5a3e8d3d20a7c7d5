"""The agent's turn: ask the model, run what it proposes and the user allows, and ask again."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from .conversation import Message, ToolCall
from .dialogue import ask
from .errors import Cancelled, Denied, GoalPlanError
from .events import AgentSaid, CodeFinished, CodeStarted, Notice, Queued
from .fences import split_python
from .model import Reply
from .prompts import RUN_PYTHON
from .run import Run
from .text import Mask, counted, head_and_tail, one_line, paragraphs
from .workspace import Outcome

_NOT_RUN = "Not run: the run was paused before this code."
_DENIED = "Not run: the user denied this code."


@dataclass(frozen=True)
class _Proposal:
    code: str
    call_id: str = ""  # empty for a fenced block
    problem: str = ""


def work_turn(run: Run, text: str, *, alone: bool, on_accepted: Callable[[Reply], None]) -> None:
    """Work until the model stops proposing code. `on_accepted` hears the reply to `text`."""
    run.state.tell(run.notebook_changes())
    just_ran: list[_Proposal] = []
    for step in range(run.limits.max_steps):
        reply = ask(run, "agent", "work", "" if step else text, alone=alone)
        if not step:
            on_accepted(reply)
        said, proposals = _read(run, reply)
        run.emit(AgentSaid(said))
        if not proposals:
            return
        if proposals == just_ran and not reply.message.calls:
            # Summing up, a model often quotes the block that just worked. That is no request.
            run.emit(Notice("The model repeated the code that just ran. It was not run again."))
            return
        just_ran = proposals if _carry_out(run, proposals) else []
    limit = counted(run.limits.max_steps, "request")
    run.emit(Notice(f"The turn ended at its limit of {limit} (GoalPlan.max_steps).", warning=True))


def _read(run: Run, reply: Reply) -> tuple[str, list[_Proposal]]:
    if reply.message.calls or not run.model_info("agent").fenced:
        return reply.text, [_read_call(call) for call in reply.message.calls]
    prose, blocks = split_python(reply.text)
    return prose, [_Proposal(code) for code in blocks]


def _read_call(call: ToolCall) -> _Proposal:
    code = json.loads(call.arguments).get("code")
    if call.name != RUN_PYTHON.name:
        problem = f"there is no tool {one_line(call.name, 80)!r}; the only tool is run_python"
    elif call.malformed is not None:
        problem = f"the arguments are not a JSON object: {head_and_tail(call.malformed, 600)}"
    elif not isinstance(code, str) or not code.strip():
        problem = 'run_python needs a string of Python in "code"'
    else:
        return _Proposal(code, call.id)
    return _Proposal("", call.id, problem)


def _carry_out(run: Run, proposals: list[_Proposal]) -> bool:
    """Give each proposal exactly one result, however this ends. True if all of them worked."""
    all_worked = True
    for index, proposal in enumerate(proposals):
        if proposal.problem:
            problem = one_line(proposal.problem, 200)
            run.emit(Notice(f"The model made a call that cannot run: {problem}", warning=True))
            _answer(run, proposal, f"Not run: {proposal.problem}")
            all_worked = False
            continue
        try:
            run.require_permission(proposal.code)
        except GoalPlanError as refusal:
            _answer(run, proposal, _DENIED if isinstance(refusal, Denied) else _NOT_RUN)
            for later in proposals[index + 1 :]:
                _answer(run, later, _NOT_RUN)
            raise
        all_worked &= _attempt(run, proposal)
    if run.cancel.is_set():
        raise Cancelled
    return all_worked


def _attempt(run: Run, proposal: _Proposal) -> bool:
    limit = run.output_limit("agent")
    run.emit(CodeStarted(proposal.code))
    outcome = run.kernel().run(proposal.code, run.limits.code_timeout)
    result = paragraphs(describe_outcome(outcome, limit, run.mask), run.notebook_changes())
    _answer(run, proposal, result)
    run.emit(CodeFinished(proposal.code, outcome, result))
    return outcome.status == "ok"


def describe_outcome(outcome: Outcome, limit: int, mask: Mask) -> str:
    # Masked before it is clipped, or half a key would slip through.
    output = head_and_tail(mask(outcome.text).strip("\n"), limit)
    error = head_and_tail(mask(outcome.error), limit // 2)
    told = paragraphs(output and f"Output:\n{output}", error and f"Error:\n{error}")
    return told or "The code ran, with no output."


def _answer(run: Run, proposal: _Proposal, result: str) -> None:
    message = Message("tool" if proposal.call_id else "user", result, call_id=proposal.call_id)
    run.emit(Queued("agent", message))

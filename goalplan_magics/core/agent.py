"""The agent's turn: ask the model, run what it proposes and the user allows, and ask again."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from .conversation import Image, Message, ToolCall
from .dialogue import ask
from .errors import Cancelled, Denied, EmptyReply, GoalPlanError
from .events import (
    AgentSaid,
    CodeFinished,
    CodeStarted,
    Event,
    Notice,
    PutBack,
    Queued,
    VariablesChanged,
)
from .fences import split_python
from .model import Reply
from .prompts import RUN_PYTHON, TOOLS, changed_in_place, ran_instead, were_put_back
from .run import Run
from .state import ScopeState
from .stopping import Stop, acknowledge, stop_in_call, stop_in_words
from .text import Mask, counted, head_and_tail, one_line, paragraphs
from .workspace import Outcome

_NOT_RUN = "Not run: the run was paused before this code."
_DENIED = "Not run: the user denied this code."
_LOOP = "Not run: you have sent this twice already, with nothing new between. Try another way."
_MOST_ROUNDS = 2  # of the same code


@dataclass
class TurnEnd:
    said: str = ""  # the last reply
    ran_code: bool = False
    stop: Stop | None = None
    cut_short: str = ""  # why we ended it, and not the agent


@dataclass(frozen=True)
class _Proposal:
    code: str
    call_id: str = ""  # empty for a fenced block
    problem: str = ""


def work_turn(
    run: Run,
    text: str,
    *,
    alone: bool = False,
    on_accepted: Callable[[Reply], None] = lambda _: None,
    runs_blocks: bool = True,
) -> TurnEnd:
    """Work until the model stops proposing code. `on_accepted` hears the reply to `text`.

    Without `runs_blocks`, a fenced block is part of the answer even from a model with no tools.
    """
    run.tell_notebook_changes()
    end, just_ran, rounds = TurnEnd(), list[_Proposal](), Counter[object]()
    for step in range(run.limits.max_steps):
        try:
            reply = ask(run, "agent", "work", "" if step else text, alone=alone)
        except EmptyReply:
            if not step:
                raise
            return replace(end, said="")  # it has done the work, and has nothing to add
        if not step:
            on_accepted(reply)
        end.said, proposals, end.stop = _read(run, reply, runs_blocks=runs_blocks)
        run.emit(AgentSaid(end.said))
        if proposals and proposals == just_ran and not reply.message.calls:
            # Summing up, a model often quotes the block that just worked. That is no request.
            run.emit(Notice("The model repeated the code that just ran. It was not run again."))
            return end
        if _is_loop(rounds, proposals):
            for proposal in proposals:
                _answer(run, proposal, _LOOP)
            return _cut(run, end, "The model keeps sending the same code, so its turn was ended.")
        just_ran = proposals if _carry_out(run, proposals) else []
        end.ran_code |= any(proposal.code for proposal in proposals)
        if end.stop or not proposals:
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


def _is_loop(rounds: Counter[object], proposals: list[_Proposal]) -> bool:
    """Looking again after new code is no loop, so new code starts each count afresh."""
    key = tuple((proposal.code.strip(), proposal.problem) for proposal in proposals)
    if key not in rounds:
        for earlier in [earlier for earlier, count in rounds.items() if count > 1]:
            rounds[earlier] = 1
    rounds[key] += 1
    return rounds[key] > _MOST_ROUNDS


def _read(run: Run, reply: Reply, *, runs_blocks: bool) -> tuple[str, list[_Proposal], Stop | None]:
    if not reply.message.calls:
        fenced = runs_blocks and run.model_info("agent").fenced
        prose, blocks = split_python(reply.text) if fenced else (reply.text, [])
        return prose, [_Proposal(code) for code in blocks], stop_in_words(prose)
    proposals, first_stop = [], None
    for call in reply.message.calls:
        if stop := stop_in_call(call):
            acknowledge(run.state, call, stop)
            first_stop = first_stop or stop
        else:
            proposals.append(_read_call(call))
    return reply.text, proposals, first_stop


def _read_call(call: ToolCall) -> _Proposal:
    code, names = json.loads(call.arguments).get("code"), [tool.name for tool in TOOLS]
    if call.name not in names:
        problem = f"there is no tool {one_line(call.name, 80)!r}; there are {', '.join(names)}"
    elif call.malformed is not None:
        problem = f"the arguments are not a JSON object: {head_and_tail(call.malformed, 600)}"
    elif call.name != RUN_PYTHON.name:
        problem = f'{call.name} needs a "question"'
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
            allowed = run.require_permission(proposal.code)
        except GoalPlanError as refusal:
            _answer(run, proposal, _DENIED if isinstance(refusal, Denied) else _NOT_RUN)
            for later in proposals[index + 1 :]:
                _answer(run, later, _NOT_RUN)
            raise
        all_worked &= _attempt(run, proposal, allowed)
    if run.cancel.is_set():
        raise Cancelled
    return all_worked


def _attempt(run: Run, proposal: _Proposal, code: str) -> bool:
    limit, in_place = run.output_limit("agent"), set[str]()

    def note_changes(event: Event) -> None:
        in_place.update(event.in_place if isinstance(event, VariablesChanged) else ())

    run.emit(CodeStarted(code))
    outcome = run.kernel().run(code, run.limits.code_timeout, run.sharing)
    changes = run.notebook_changes()
    result = paragraphs(describe_outcome(outcome, limit, run.mask), changes.content)
    with run.state.events.read_by(note_changes):
        run.emit(CodeFinished(code, outcome, result))
    edit = ran_instead(code) if code != proposal.code else ""
    result = paragraphs(edit, result, changed_in_place(in_place))
    try:
        result = paragraphs(result, put_back(run))
    finally:
        _answer(run, proposal, result, (*changes.images, *filter(None, outcome.figures)))
    return outcome.status == "ok"


def put_back(run: Run) -> str:
    """Restore the protected variables. Returns what the model is told."""
    if not (names := tuple(run.referee.put_back() if run.referee else ())):
        return ""
    run.emit(PutBack(names))
    return were_put_back(names)


def describe_outcome(outcome: Outcome, limit: int, mask: Mask) -> str:
    # Masked before it is clipped, or half a key would slip through.
    output = head_and_tail(mask(outcome.text).strip("\n"), limit)
    error = head_and_tail(mask(outcome.error), limit // 2)
    told = paragraphs(output and f"Output:\n{output}", error and f"Error:\n{error}")
    return told or "The code ran, with no output."


def _answer(run: Run, proposal: _Proposal, result: str, images: tuple[Image, ...] = ()) -> None:
    role: Literal["tool", "user"] = "tool" if proposal.call_id else "user"
    message = Message(role, result, call_id=proposal.call_id, images=images)
    run.emit(Queued("agent", message))

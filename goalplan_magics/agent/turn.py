"""The agent's turn: ask the model, run what it proposes and the user allows, and ask again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from ..core.edits.requests import EditRequest, split_edits
from ..core.errors import Cancelled, EmptyReply, GoalPlanError
from ..core.events import (
    AgentSaid,
    EditsProposed,
    Notice,
)
from ..core.fences import split_python
from ..core.look import Look
from ..core.model import Reply
from ..core.run import Run
from ..core.text import counted
from ..plans.step_reports import Report, without_reports
from .dialogue import ask
from .looking import make_look
from .pieces import NOT_RUN, TurnEnd, answer, propose
from .proposals import Action, Proposal, read_reply, shows_a_result
from .stopping import Stop
from .unshown_numbers import unshown_numbers

_LOOP = "Not run: you have sent this twice already, with nothing new between. Try another way."

# What a Python block in a reply is. From a model with tools, an answer's block is an example.
Blocks = Literal["work", "answer", "text"]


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
    try:
        return _work(run, text, alone, on_accepted, blocks, is_over)
    finally:
        if edits := run.edits.take_all():
            run.emit(EditsProposed(edits, run.edits.failed.id if run.edits.failed else ""))


def _work(
    run: Run,
    text: str,
    alone: bool,
    on_accepted: Callable[[Reply], None],
    blocks: Blocks,
    is_over: Callable[[TurnEnd], bool],
) -> TurnEnd:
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
        others = [action for action in actions if isinstance(action, Look | EditRequest)]
        sent = (
            *((each.code.strip(), each.problem, each.step) for each in proposals),
            *map(_without_id, others),
        )
        if sent and run.repeats.is_loop(sent):
            for action in actions:
                answer(run, action, _LOOP)
            what = "sending the same code" if proposals else "making the same call"
            return replace(end, cut_short=f"The model keeps {what}, so its turn was ended.")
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
    return replace(end, cut_short=f"The turn ended at its limit of {limit} (GoalPlan.max_steps).")


def _without_id(action: Look | EditRequest) -> Look | EditRequest:
    return replace(action, call_id="")


def _read(
    run: Run, reply: Reply, blocks: Blocks, just_ran: list[Proposal]
) -> tuple[str, list[Action], Stop | None]:
    """After a call that worked, code in the text is a quotation."""
    is_fenced = run.model_info("agent").fenced
    is_request = blocks != "text" and not any(proposal.call_id for proposal in just_ran)
    runs_blocks = is_request and (is_fenced or blocks == "work")
    bare_code = blocks == "work" and not just_ran  # after code, "mean = 4.2" is a report
    if blocks != "work" and not split_edits(reply.text)[1]:
        reply = replace(reply, text=run.edits.take_corrections(reply.text, run.redactor))
    messages = run.state.conversations["agent"].messages
    output = messages[-2].content if just_ran else ""
    said, actions, stop = read_reply(
        run.state, reply, output, blocks=runs_blocks, bare_code=bare_code, written_calls=is_request
    )
    shown = without_reports(said) if run.steps else said
    is_answer = all(isinstance(action, Report) for action in actions)
    run.emit(AgentSaid(shown, unshown_numbers(shown, messages) if is_answer else ()))
    has_code = any(isinstance(action, Proposal) for action in actions)
    unrun = split_python(said, partial(shows_a_result, output=output))[1]
    if is_request and not has_code and unrun:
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
            elif isinstance(action, EditRequest):
                page = run.looker.cells() if run.looker else []
                answer(run, action, run.edits.propose(action, page, run.redactor))
            else:
                all_worked &= propose(run, action, end)
        except GoalPlanError:
            for later in actions[index + isinstance(action, Proposal) :]:
                answer(run, later, NOT_RUN)
            raise
    if run.cancel.is_set():
        raise Cancelled
    return all_worked


def _report(run: Run, report: Report) -> None:
    problem = run.steps.report(report) if run.steps else "no plan is being carried out"
    if problem and run.steps and report.status == "done":
        warning = f"The model reported step {report.step} as done, but {problem}."
        run.emit(Notice(warning, warning=True))
    answer(run, report, f"Not recorded: {problem}." if problem else "Recorded.")

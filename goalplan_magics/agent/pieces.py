"""Taking one piece of a model's code through consent, running it, and telling the model."""

from dataclasses import dataclass, replace
from typing import Literal

from ..core.errors import Denied, GoalPlanError, NobodyToAsk
from ..core.events import (
    CodeFinished,
    CodeStarted,
    Event,
    Notice,
    PutBack,
    Queued,
    VariablesChanged,
)
from ..core.messages import Image, Message
from ..core.run import Run
from ..core.text import Mask, head_and_tail, one_line, paragraphs
from ..core.work import Once
from ..core.workspace import Outcome
from ..plans.step_reports import Report
from ..plans.step_tracker import Permitted
from . import prompts
from .proposals import Action, Proposal
from .repeats import may_pass_next_time
from .stopping import Stop

NOT_RUN = "Not run: the run was paused before this."
_DENIED = "Not run: the user denied this code."
_NO_STEP = "This code names no step of the plan. Check that it is not for one that you unticked."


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


def propose(run: Run, proposal: Proposal, end: TurnEnd) -> bool:
    """True if the code ran and worked."""
    permitted = Permitted(proposal.code)
    if run.steps and not proposal.problem:
        permitted = run.steps.permit(proposal.code, proposal.step)
    if steps := ", ".join(map(str, permitted.held_back)):
        run.emit(Notice(f"The model sent code for unticked step {steps}. That code was not run."))
    if proposal.problem:
        problem = one_line(proposal.problem, 200)
        run.emit(Notice(f"The model made a call that cannot run: {problem}", warning=True))
        answer(run, proposal, f"Not run: {proposal.problem}")
    elif not permitted.code:
        answer(run, proposal, prompts.held_back(permitted.held_back, rest_ran=False))
        return False
    elif failure := run.repeats.failure_of(permitted.code):
        run.emit(Notice("The model sent the code that had just failed. It was not run again."))
        answer(run, proposal, prompts.same_again(failure))
        end.ran_code, end.repeated, run.variety = True, True, run.variety or "repeat"
    else:
        permitted = _completed(run, permitted)
        if (allowed := _allowed(run, proposal, permitted)) is None:
            return False
        end.ran_code = True
        end.piece = allowed[0], (outcome := _run_piece(run, proposal, permitted, *allowed))
        end.made_up += outcome.made_up
        if outcome.status == "ok":
            end.failures = 0
            return True
    end.failures += 1
    return False


def _completed(run: Run, permitted: Permitted) -> Permitted:
    """A small model leaves out imports, and does not add them when it is shown the error."""
    if run.brief("agent").is_full:
        return permitted
    code, imports = run.kernel().add_imports(permitted.code)
    if imports:
        run.emit(Notice(f"Added to the model's code, which lacked it: {'; '.join(imports)}"))
        run.repeats.note_completed(code, permitted.code)
    return replace(permitted, code=code)


def _allowed(run: Run, proposal: Proposal, permitted: Permitted) -> tuple[str, Once] | None:
    """The code to run, and what of it runs once. None if it has to be sent again with its step."""
    is_asked_anyway = permitted.must_ask and run.allow_all
    if permitted.must_ask:
        run.emit(Notice(_NO_STEP, warning=True))
    is_preset = proposal.is_once or run.kernel().must_not_repeat(permitted.code)
    try:
        code, is_ticked = run.require_permission(
            permitted.code, always=permitted.must_ask, once=is_preset
        )
    except GoalPlanError as refusal:
        if is_asked_anyway and isinstance(refusal, NobodyToAsk):
            run.emit(Notice("Nobody can be asked here, so it was not run."))
            answer(run, proposal, prompts.NAME_THE_STEP)
            return None
        answer(run, proposal, _DENIED if isinstance(refusal, Denied) else NOT_RUN)
        raise
    if not is_ticked:
        return code, ""
    return code, "declared" if proposal.is_once or not is_preset else "detected"


def _run_piece(
    run: Run, proposal: Proposal, permitted: Permitted, code: str, once: Once
) -> Outcome:
    limit, in_place = run.output_limit("agent"), set[str]()

    def note_changes(event: Event) -> None:
        in_place.update(event.in_place if isinstance(event, VariablesChanged) else ())

    step = run.steps.start(code, proposal.step) if run.steps else 0
    run.emit(CodeStarted(code))
    outcome = run.kernel().run(code, run.limits.code_timeout, run.sharing, once)
    changes = run.notebook_changes()
    result = paragraphs(describe_outcome(outcome, limit, run.redact), changes.content)
    with run.state.events.read_by(note_changes):
        run.emit(CodeFinished(code, outcome, result, step))
    if run.steps:
        run.steps.finish(code, proposal.step, outcome)
    failure = one_line(run.redact(outcome.error).rpartition("\n")[2], 200)
    hint = outcome.error and run.redact(run.kernel().column_hint(code, outcome.error))
    run.repeats.note(code, "" if may_pass_next_time(outcome) else failure)
    edit = prompts.ran_instead(code) if code != permitted.code else ""
    if permitted.held_back:
        edit = paragraphs(prompts.held_back(permitted.held_back, rest_ran=True), edit)
    never_again = [outcome.ran.statements[position] for position in outcome.ran.once]
    result = paragraphs(
        edit,
        result,
        hint,
        prompts.changed_in_place(in_place),
        prompts.made_up(outcome.made_up),
        prompts.UNSEEDED * outcome.is_unseeded,
        prompts.not_repeated({name for s in never_again for name in s.binds}) * bool(never_again),
    )
    try:
        result = paragraphs(result, put_back(run))
    finally:
        answer(run, proposal, result, (*changes.images, *filter(None, outcome.figures)))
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


def answer(run: Run, action: Action, result: str, images: tuple[Image, ...] = ()) -> None:
    if action.call_id or not isinstance(action, Report):  # a report in words waits for no result
        role: Literal["tool", "user"] = "tool" if action.call_id else "user"
        run.emit(Queued("agent", Message(role, result, call_id=action.call_id, images=images)))

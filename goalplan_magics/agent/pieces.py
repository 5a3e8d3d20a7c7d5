"""Taking one piece of a model's code through consent, running it, and telling the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..core.errors import Denied, GoalPlanError, NobodyToAsk
from ..core.events import CodeFinished, CodeStarted, Event, Notice, PutBack, VariablesChanged
from ..core.run import Asks, Run
from ..core.text import one_line, paragraphs
from ..core.work import Once
from ..core.workspace import Outcome
from ..plans.step_tracker import Permitted
from . import prompts
from .actions import Proposal, Result

_DENIED = "Not run: the user denied this code."
_NO_STEP = "This code names no step of the plan. Check that it is not for one that you unticked."


def run_piece(run: Run, proposal: Proposal) -> Result:
    """Run a piece of the agent's code, unless it has just failed or would do its work twice."""
    repeats = run.turn.repeats
    if failure := repeats.failure_of(proposal.code):
        run.emit(Notice("The model sent the code that had just failed. It was not run again."))
        run.turn.variety = run.turn.variety or "repeat"
        return Result(prompts.same_again(failure), "repeated")
    may_be_a_slip = not proposal.call_id or repeats.after_kept_code
    if may_be_a_slip and (statement := repeats.redone_by(proposal.code)):
        run.emit(Notice("Code in this reply has run already, so none of it was run."))
        return Result(prompts.has_run_already(statement), "refused")
    return _run_if_allowed(run, proposal, "unless allowed")


def propose(run: Run, proposal: Proposal, asks: Asks) -> Outcome | None:
    """Run a piece outside any turn, and tell the agent. Returns None if it was held back."""
    result = _run_if_allowed(run, proposal, asks)
    deliver(run, proposal.call_id, result)
    return result.outcome


def deliver(run: Run, call_id: str, result: Result) -> None:
    """Queue a result for the agent's next request, and then raise its error, if it has one."""
    if call_id or result.text:
        run.give_result("agent", call_id, result.text, result.images)
    if result.error:
        raise result.error


def _run_if_allowed(run: Run, proposal: Proposal, asks: Asks) -> Result:
    """Run as much of a piece as the plan's ticks allow, if the user allows that."""
    steps = run.turn.steps
    permitted = steps.permit(proposal.code, proposal.step) if steps else Permitted(proposal.code)
    if numbers := ", ".join(map(str, permitted.held_back)):
        run.emit(Notice(f"The model sent code for unticked step {numbers}. That code was not run."))
    if not permitted.code:
        return Result(prompts.held_back(permitted.held_back, rest_ran=False))
    code, imports = run.policy("agent").add_imports(permitted.code, run.kernel())
    if imports:
        run.emit(Notice(f"Added to the model's code, which lacked it: {'; '.join(imports)}"))
    permitted = replace(permitted, code=code)
    is_asked_anyway = permitted.must_ask and run.consent.allow_all
    try:
        code, once = _ask_consent(run, proposal, permitted, asks)
    except Denied as denial:
        if steps:
            steps.deny(permitted.code, proposal.step)
        return Result(_DENIED, "refused", error=denial)
    except GoalPlanError as error:
        if is_asked_anyway and isinstance(error, NobodyToAsk):
            run.emit(Notice("Nobody can be asked here, so it was not run."))
            return Result(prompts.NAME_THE_STEP, "refused")
        return Result(prompts.NOT_RUN_PAUSED, "refused", error=error)
    return _run(run, proposal, permitted, code, once)


def _ask_consent(
    run: Run, proposal: Proposal, permitted: Permitted, asks: Asks
) -> tuple[str, Once]:
    """Return the code as the user allowed it, and what of it must run only once."""
    if permitted.must_ask:
        run.notice(_NO_STEP)
        asks = "always"
    is_preset = proposal.is_once or run.kernel().must_not_repeat(permitted.code)
    code, is_ticked = run.require_permission(permitted.code, asks=asks, once=is_preset)
    if not is_ticked:
        return code, "repeat" if is_preset else "observed"
    return code, "declared" if proposal.is_once or not is_preset else "observed"


def _run(run: Run, proposal: Proposal, permitted: Permitted, code: str, once: Once) -> Result:
    """Run allowed code, report it, and word its result. `code` has any edits of the user's."""
    steps, in_place = run.turn.steps, set[str]()

    def note_changes(event: Event) -> None:
        if isinstance(event, VariablesChanged):
            in_place.update(event.in_place)

    step = steps.start(code, proposal.step) if steps else 0
    run.emit(CodeStarted(code))
    outcome = run.kernel().run(code, run.limits.code_timeout, run.sharing, once)
    run.note_sent(code)
    output = describe_outcome(outcome, run.output_limit("agent"), partial(_sent_output, run))
    changes = run.notebook_changes()
    told = for_judge = paragraphs(output, changes.content)
    if (labels := run.labels_for("judge")) < run.labels_for("agent"):
        names = sorted({name for each in outcome.ran.statements for name in each.changes})
        for_judge = paragraphs(output, run.kernel().described(names, labels))
    with run.state.events.read_by(note_changes):
        run.emit(CodeFinished(code, outcome, for_judge, step))
    if steps:
        steps.finish(code, proposal.step, outcome)
    is_edited = code != permitted.code
    failure = one_line(run.redact(outcome.error).rpartition("\n")[2], 200)
    run.turn.repeats.note(code if is_edited else proposal.code, outcome, failure)

    parts, error = [], None
    if permitted.held_back:
        parts.append(prompts.held_back(permitted.held_back, rest_ran=True))
    if is_edited:
        parts.append(prompts.ran_instead(code))
    parts += [told, *_remarks(run, code, outcome, in_place)]
    try:
        parts.append(put_back(run))
    except GoalPlanError as problem:
        error = problem
    images = (*changes.images, *filter(None, outcome.figures))
    is_ok = outcome.status == "ok"
    return Result(paragraphs(*parts), "done" if is_ok else "failed", images, outcome, error)


def _sent_output(run: Run, text: str, limit: int) -> str:
    run.note_sent(clipped := run.clipped("agent", text, limit))
    return clipped


def _remarks(run: Run, code: str, outcome: Outcome, in_place: set[str]) -> list[str]:
    """List what the model should know of a piece, beyond its output."""
    remarks = [prompts.changed_in_place(in_place), prompts.made_up(outcome.made_up)]
    if outcome.error:
        remarks.insert(0, run.redact(run.kernel().column_hint(code, outcome.error)))
    if outcome.is_unseeded:
        remarks.append(prompts.UNSEEDED)
    if never_again := [outcome.ran.statements[position] for position in outcome.ran.once]:
        remarks.append(prompts.not_repeated({name for s in never_again for name in s.binds}))
    return remarks


def put_back(run: Run) -> str:
    """Restore the protected variables that have changed. Returns what the model is told."""
    checker = run.services.check_runner
    names = tuple(checker.put_back()) if checker else ()
    if not names:
        return ""
    run.emit(PutBack(names))
    return prompts.were_put_back(names)


def describe_outcome(outcome: Outcome, limit: int, clip: Callable[[str, int], str]) -> str:
    """Word a piece's output and error for a model. `clip` redacts a text and cuts it short."""
    parts = []
    if output := clip(outcome.text.strip("\n"), limit):
        parts.append(f"Output:\n{output}")
    if outcome.error:
        parts.append(f"Error:\n{clip(outcome.error, limit // 2)}")
    return paragraphs(*parts) or "The code ran, with no output."

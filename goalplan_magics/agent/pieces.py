"""Taking one piece of a model's code through consent, running it, and telling the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from ..core.errors import Denied, GoalPlanError, NobodyToAsk
from ..core.events import CodeFinished, CodeStarted, Event, Notice, PutBack, VariablesChanged
from ..core.run import Asks, Run
from ..core.text import one_line, paragraphs
from ..core.work import Once
from ..core.workspace import Outcome
from ..plans.step_tracker import Permitted
from . import prompts
from .actions import Proposal
from .dialogue import give_result

_DENIED = "Not run: the user denied this code."
_NO_STEP = "This code names no step of the plan. Check that it is not for one that you unticked."


def propose(
    run: Run, proposal: Proposal, asks: Asks = "unless allowed"
) -> Outcome | Literal["unticked", "no step"]:
    """Run a piece if the plan's ticks and the user allow it. Raises `Denied` for a no.

    Where a step is unticked, the piece may be for that step, or name none with nobody to ask.
    """
    permitted = Permitted(proposal.code)
    if run.turn.steps:
        permitted = run.turn.steps.permit(proposal.code, proposal.step)
    if steps := ", ".join(map(str, permitted.held_back)):
        run.emit(Notice(f"The model sent code for unticked step {steps}. That code was not run."))
    if not permitted.code:
        held_back = prompts.held_back(permitted.held_back, rest_ran=False)
        give_result(run, "agent", proposal.call_id, held_back)
        return "unticked"
    code, imports = run.policy("agent").add_imports(permitted.code, run.kernel())
    if imports:
        run.emit(Notice(f"Added to the model's code, which lacked it: {'; '.join(imports)}"))
    permitted = replace(permitted, code=code)
    if (allowed := _allowed(run, proposal, permitted, asks)) is None:
        return "no step"
    return _run_piece(run, proposal, permitted, *allowed)


def _allowed(
    run: Run, proposal: Proposal, permitted: Permitted, asks: Asks
) -> tuple[str, Once] | None:
    """The code to run, and what of it runs once. None if it has to be sent again with its step."""
    is_asked_anyway = permitted.must_ask and run.consent.allow_all
    if permitted.must_ask:
        run.emit(Notice(_NO_STEP, warning=True))
    is_preset = proposal.is_once or run.kernel().must_not_repeat(permitted.code)
    try:
        code, is_ticked = run.require_permission(
            permitted.code, asks="always" if permitted.must_ask else asks, once=is_preset
        )
    except Denied:
        if run.turn.steps:
            run.turn.steps.deny(permitted.code, proposal.step)
        give_result(run, "agent", proposal.call_id, _DENIED)
        raise
    except GoalPlanError as error:
        if is_asked_anyway and isinstance(error, NobodyToAsk):
            run.emit(Notice("Nobody can be asked here, so it was not run."))
            give_result(run, "agent", proposal.call_id, prompts.NAME_THE_STEP)
            return None
        give_result(run, "agent", proposal.call_id, prompts.NOT_RUN_PAUSED)
        raise
    if not is_ticked:
        return code, "repeat" if is_preset else "observed"
    return code, "declared" if proposal.is_once or not is_preset else "observed"


def _run_piece(
    run: Run, proposal: Proposal, permitted: Permitted, code: str, once: Once
) -> Outcome:
    in_place = set[str]()

    def note_changes(event: Event) -> None:
        in_place.update(event.in_place if isinstance(event, VariablesChanged) else ())

    step = run.turn.steps.start(code, proposal.step) if run.turn.steps else 0
    run.emit(CodeStarted(code))
    outcome = run.kernel().run(code, run.limits.code_timeout, run.sharing, once)
    run.note_sent(code)
    result = describe_outcome(outcome, run.output_limit("agent"), partial(_sent_output, run))
    changes = run.notebook_changes()
    told = paragraphs(result, changes.content)
    evidence = told
    if (labels := run.labels_for("judge")) < run.labels_for("agent"):
        names = sorted({name for each in outcome.ran.statements for name in each.changes})
        evidence = paragraphs(result, run.kernel().described(names, labels))
    with run.state.events.read_by(note_changes):
        run.emit(CodeFinished(code, outcome, evidence, step))
    if run.turn.steps:
        run.turn.steps.finish(code, proposal.step, outcome)
    is_edited = code != permitted.code
    failure = one_line(run.redact(outcome.error).rpartition("\n")[2], 200)
    run.turn.repeats.note(code if is_edited else proposal.code, outcome, failure)

    parts = []
    if permitted.held_back:
        parts.append(prompts.held_back(permitted.held_back, rest_ran=True))
    if is_edited:
        parts.append(prompts.ran_instead(code))
    parts += [told, *_remarks(run, code, outcome, in_place)]
    try:
        parts.append(put_back(run))
    finally:
        images = (*changes.images, *filter(None, outcome.figures))
        give_result(run, "agent", proposal.call_id, paragraphs(*parts), images)
    return outcome


def _sent_output(run: Run, text: str, limit: int) -> str:
    run.note_sent(clipped := run.clipped("agent", text, limit))
    return clipped


def _remarks(run: Run, code: str, outcome: Outcome, in_place: set[str]) -> list[str]:
    """What the model should know of a piece, beyond its output."""
    remarks = [prompts.changed_in_place(in_place), prompts.made_up(outcome.made_up)]
    if outcome.error:
        remarks.insert(0, run.redact(run.kernel().column_hint(code, outcome.error)))
    if outcome.is_unseeded:
        remarks.append(prompts.UNSEEDED)
    if never_again := [outcome.ran.statements[position] for position in outcome.ran.once]:
        remarks.append(prompts.not_repeated({name for s in never_again for name in s.binds}))
    return remarks


def put_back(run: Run) -> str:
    """Restore the protected variables. Returns what the model is told."""
    if not (
        names := tuple(run.services.check_runner.put_back() if run.services.check_runner else ())
    ):
        return ""
    run.emit(PutBack(names))
    return prompts.were_put_back(names)


def describe_outcome(outcome: Outcome, limit: int, clip: Callable[[str, int], str]) -> str:
    """A piece's output and error, for a model. `clip` redacts a text and cuts it to a length."""
    parts = []
    if output := clip(outcome.text.strip("\n"), limit):
        parts.append(f"Output:\n{output}")
    if outcome.error:
        parts.append(f"Error:\n{clip(outcome.error, limit // 2)}")
    return paragraphs(*parts) or "The code ran, with no output."

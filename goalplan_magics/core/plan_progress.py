"""Handing a plan to the agent, and following its steps from what the agent reports."""

from dataclasses import replace

from .events import AgentSaid, CodeStarted, Event, PlanChanged
from .plan import compose_execution_prompt, find_steps, read_step_reports
from .records import PlanRecord
from .state import ScopeState
from .text import one_line, paragraphs


def execution_message(record: PlanRecord) -> str:
    if record.started:
        order = (
            f"Go on with the approved plan for: {one_line(record.task, 200)}\n"
            "Pick up where it stopped, without planning again or repeating work that is in place."
        )
    else:
        order = compose_execution_prompt(record.plan)
    return paragraphs(order, skipped_note(record))


def skipped_note(record: PlanRecord) -> str:
    steps = [step for step in find_steps(record.text) if step.number in record.skipped]
    listed = "\n".join(f"{step.number}. {step.title}" for step in steps)
    return listed and f"The user unticked these steps. Do not carry them out:\n{listed}"


def mark_started(state: ScopeState) -> None:
    if state.plan and not state.plan.started:
        state.events.emit(PlanChanged(replace(state.plan, started=True), "updated"))


def follow_steps(state: ScopeState, event: Event) -> None:
    """A reader for the length of a run. Only a report moves a step: nothing is inferred."""
    match event:
        case AgentSaid(text):
            reports = read_step_reports(text)
        case CodeStarted(code):
            reports = read_step_reports(code, in_code=True)
        case _:
            return
    if not reports or (record := state.plan) is None:
        return
    ticked = {step.number for step in find_steps(record.text)}.difference(record.skipped)
    progress = {**record.progress, **{n: reported for n, reported in reports if n in ticked}}
    if progress != record.progress:
        state.events.emit(PlanChanged(replace(record, progress=progress), "updated"))

"""Handing a plan to the agent, and following its steps from what the agent reports."""

from dataclasses import replace

from ..events import AgentSaid, CodeFinished, CodeStarted, Event, PlanChanged
from ..records import PlanRecord
from ..state import ScopeState
from ..text import one_line, paragraphs
from .plan import StepState, compose_execution_prompt, find_steps, list_steps
from .step_reports import read_step_reports


def execution_message(record: PlanRecord) -> str:
    if record.started:
        order = (
            f"Go on with the approved plan for: {one_line(record.task, 200)}\n"
            "Pick up where it stopped, without planning again or repeating work that is in place."
        )
    else:
        order = paragraphs(compose_execution_prompt(record.plan), _done_note(record))
    return paragraphs(order, skipped_note(record))


def skipped_note(record: PlanRecord) -> str:
    steps = [step for step in find_steps(record.text) if step.number in record.skipped]
    return list_steps("The user unticked these steps. Do not carry them out:", steps)


def _done_note(record: PlanRecord) -> str:
    done = [
        step
        for step in find_steps(record.text)
        if record.progress.get(step.number) == "done" and step.number not in record.skipped
    ]
    return paragraphs(
        list_steps(
            "These steps were done before the plan changed. Do not repeat work that is in place:",
            (step for step in done if step.number not in record.reworded),
        ),
        list_steps(
            "These were done under other words. Do only what their new words change:",
            (step for step in done if step.number in record.reworded),
        ),
    )


def mark_has_run(state: ScopeState) -> None:
    """For kept code, of which the model knows nothing."""
    if state.plan and not state.plan.has_run:
        state.events.emit(PlanChanged(replace(state.plan, has_run=True), "updated"))


def mark_started(state: ScopeState) -> None:
    if state.plan and not state.plan.started:
        state.events.emit(PlanChanged(replace(state.plan, started=True), "updated"))


class StepTracker:
    """A reader for the length of a run. Only a report moves a step: nothing is inferred."""

    def __init__(self, state: ScopeState) -> None:
        self._state = state
        self._failed_code = ""  # the last piece, unless it worked

    def __call__(self, event: Event) -> None:
        match event:
            case AgentSaid(text):
                self._follow(read_step_reports(text))
            case CodeStarted(code):
                self._follow(read_step_reports(code, in_code=True))
            case CodeFinished(code, outcome):
                self._failed_code = "" if outcome.status == "ok" else code

    def _follow(self, reports: list[tuple[int, StepState]]) -> None:
        if not reports or (record := self._state.plan) is None:
            return
        ticked = {step.number for step in find_steps(record.text)}.difference(record.skipped)
        news = {number: reported for number, reported in reports if number in ticked}
        # The error belongs to one of these steps, so they cannot all be done.
        in_doubt = {n for n in self._failed_among(ticked) if record.progress.get(n) != "done"}
        if all(news.get(number) == "done" for number in in_doubt):
            news = {number: news[number] for number in news if number not in in_doubt}
        reworded = tuple(number for number in record.reworded if number not in news)
        followed = replace(record, progress={**record.progress, **news}, reworded=reworded)
        if followed != record:
            self._state.events.emit(PlanChanged(followed, "updated"))

    def _failed_among(self, steps: set[int]) -> set[int]:
        if not self._failed_code:
            return set()
        named = {number for number, _ in read_step_reports(self._failed_code, in_code=True)}
        return steps & named or steps

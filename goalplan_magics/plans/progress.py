"""Handing a plan to the agent: what it is told of the steps that are done, ticked and unticked."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..core.events import PlanChanged
from ..core.records import PlanRecord
from ..core.state import ScopeState
from ..core.text import one_line, paragraphs
from .plan import compose_execution_prompt, find_steps, list_steps


def execution_message(record: PlanRecord) -> str:
    if record.started:
        order = (
            f"Go on with the approved plan for: {one_line(record.task, 200)}\n"
            "Pick up where it stopped, without planning again or repeating work that is in place."
        )
    else:
        order = paragraphs(compose_execution_prompt(record.plan), _done_note(record))
    return paragraphs(order, ticks_note(record))


def ticks_note(record: PlanRecord) -> str:
    return paragraphs(
        _listed(record, "The user ticked these steps again. Carry them out:", record.ticked_again),
        _listed(record, "The user unticked these steps. Do not carry them out:", record.skipped),
    )


def _done_note(record: PlanRecord) -> str:
    done = {n for n, state in record.progress.items() if state == "done"} - {*record.skipped}
    return paragraphs(
        _listed(
            record,
            "These steps were done before the plan changed. Do not repeat work that is in place:",
            done.difference(record.reworded),
        ),
        _listed(
            record,
            "These were done under other words. Do only what their new words change:",
            done.intersection(record.reworded),
        ),
    )


def _listed(record: PlanRecord, heading: str, numbers: Iterable[int]) -> str:
    wanted = set(numbers)
    return list_steps(heading, (step for step in find_steps(record.text) if step.number in wanted))


def mark_has_run(state: ScopeState) -> None:
    """For kept code, of which the model knows nothing."""
    update_plan(state, has_run=True)


def mark_started(state: ScopeState) -> None:
    """The model has answered a request that held the plan and its ticks."""
    update_plan(state, started=True, ticked_again=())


def update_plan(state: ScopeState, **changes: Any) -> None:
    if state.plan and (changed := replace(state.plan, **changes)) != state.plan:
        state.events.emit(PlanChanged(changed, "updated"))

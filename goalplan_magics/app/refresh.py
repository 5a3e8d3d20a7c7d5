"""Refresh: a kept cell's goal is judged again, and its answer written again, on new results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..core.answers import Recheck, Said
from ..core.events import Event, Looked, RunStarted
from ..core.history import RunRecord
from ..core.look import Look
from ..goals.goal import rests_on_earlier_verdict, was_judged
from ..keep.answers import basis_of, with_queries
from ..keep.cell import TargetCell
from ..kernel.folder import is_file_source
from ..ui.run_view import RunView
from .keeping import keeping
from .notebook import Notebook
from .runs import WorkRequest


def refresh_or_offer(request: WorkRequest, replayed: RunRecord, redraw: Callable[[], None]) -> None:
    """Refresh a kept cell whose results have changed, or show the button for that.

    `redraw` takes the old answer off the page, once there is a new one.
    """
    notebook, view, target, part = request.notebook, request.view, request.target, replayed.replays
    if not (part and (part.answer or part.is_judged)) or replayed.builds_on:
        return
    record = replayed.answer
    has_results = replayed.pieces or record.queries or record.sources
    is_due = record.is_current is False or (record.recheck.verdict == "no basis" and has_results)
    if is_due and "refresh" in request.arguments:
        _refresh(notebook, view, target, replayed)
        redraw()
    elif view.screen.is_live and record.is_current is False:
        from ..ui.controls.refresh import RefreshControl

        def by_button(_: Notebook, view: RunView) -> None:
            with keeping(notebook, view, target):
                _refresh(notebook, view, target, replayed)
            redraw()
            control.close()

        click = partial(notebook.perform, by_button, screen=view.screen)
        events = notebook.state.events
        control = RefreshControl(events, view.screen, notebook.dispatch, replayed.cell, click)
        notebook.open_views.add(control)


def _refresh(notebook: Notebook, view: RunView, target: TargetCell, replayed: RunRecord) -> None:
    """Send what the kept cell has just shown. No code runs again. If it raises, nothing is kept."""
    from ..agent.refreshing import ask_for_answer, new_results
    from ..goals.work import judge_again
    from ..proof.check_runner import KernelCheckRunner

    part, record, events = target.part, replayed.answer, notebook.state.events
    assert part
    looks = [
        Look("read_file" if is_file_source(source) else "inspect", source)
        for source in dict.fromkeys(record.sources)
    ]
    said, seen = Said(""), list[Looked]()

    def note_look(event: Event) -> None:
        if isinstance(event, Looked) and event.channel == "agent" and event.ok:
            seen.append(event)

    allow_all = view.screen.says_yes(target.cell.has_flag("yes"))
    with (
        notebook.run(RunStarted("refresh"), view, allow_all=allow_all) as run,
        events.read_by(note_look),
    ):
        looked = new_results(run, replayed, looks) if part.answer else []
        if replayed.goal and rests_on_earlier_verdict(replayed.goal.goal):
            checker = KernelCheckRunner(notebook.parts.workspace, notebook.history, events)
            run.services.check_runner = checker.for_run(replayed)
            part = replace(part, is_judged=was_judged(judge_again(run, replayed)))
        if part.answer:
            task = replayed.task or target.cell.prose.strip()
            said = ask_for_answer(run, replayed, task, part.answer, looked)
    for event in seen:
        notebook.evidence.note(replayed, event.look, event.result)
    record.queries = [asked.as_read() for asked in record.queries if asked.result.values]
    as_it_ran = replace(part, pieces=tuple(replayed.pieces))
    record.basis = basis_of(as_it_ran, [replayed], notebook.shell.user_ns)
    record.closing, record.recheck = said, Recheck("same")
    part = replace(part, answer=said.text, unshown=said.unshown, basis=record.basis)
    notebook.parts.cell_writer.revise(target, with_queries(part, [replayed]))

"""Telling whether a kept answer is out of date, and Refresh."""

from dataclasses import replace
from functools import partial

from ..core.events import Event, Looked, RunStarted
from ..core.history import RunRecord
from ..core.look import Look
from ..core.work import Piece
from ..keep.basis import basis_of, sources_of
from ..keep.cell_writer import TargetCell
from ..views.run_view import RunView
from .keeping import keeping
from .notebook import Notebook
from .runs import WorkRequest


def note_if_current(notebook: Notebook, replayed: RunRecord) -> None:
    assert replayed.replays
    if basis := replayed.replays.basis:
        now = basis_of(_ran(replayed), basis.sources, notebook.shell.user_ns)
        replayed.answer.is_current = now == basis


def refresh_or_offer(request: WorkRequest, replayed: RunRecord) -> None:
    """Have an answer that is not current written again, or show the button for that."""
    notebook, view = request.notebook, request.view
    if not (replayed.replays and replayed.replays.answer) or replayed.answer.is_current:
        return
    if "refresh" in request.arguments:
        refresh(notebook, view, request.target, replayed)
    elif view.screen.is_live and replayed.answer.is_current is False:
        offer_refresh(notebook, view, request.target, replayed)


def offer_refresh(
    notebook: Notebook, view: RunView, target: TargetCell, replayed: RunRecord
) -> None:
    from ..views.controls.refresh import RefreshControl

    def by_button(_: Notebook, view: RunView) -> None:
        with keeping(notebook, view, target):
            refresh(notebook, view, target, replayed)
        control.close()

    click = partial(notebook.perform, by_button, screen=view.screen)
    control = RefreshControl(
        notebook.state.events, view.screen, notebook.dispatch, replayed.cell, click
    )
    notebook.open_views.add(control)


def refresh(notebook: Notebook, view: RunView, target: TargetCell, replayed: RunRecord) -> None:
    """No code runs again: the model is sent what the kept code has just shown."""
    from ..agent.rewriting import ask_for_answer

    part, namespace = target.part, notebook.shell.user_ns
    assert part
    sources = part.basis.sources if part.basis else ()
    again = [Look("read_file" if each.startswith("./") else "inspect", each) for each in sources]

    def note_look(event: Event) -> None:
        replayed.answer.looks += [event.look] if isinstance(event, Looked) and event.ok else []

    allow_all = view.screen.says_yes(target.cell.has_flag("yes"))
    with (
        notebook.run(RunStarted("refresh"), view, allow_all=allow_all) as run,
        run.state.events.read_by(note_look),
    ):
        answer, unshown = ask_for_answer(run, replayed.task, part, _ran(replayed), again[:4])
    basis = basis_of(_ran(replayed), sources_of([replayed], answer, namespace), namespace)
    replayed.answer = replace(replayed.answer, text=answer, unshown=unshown, is_current=True)
    part = replace(part, answer=answer, unshown=unshown, basis=basis)
    notebook.parts.cell_writer.revise(target, part)


def _ran(replayed: RunRecord) -> list[Piece]:
    runs = reversed([run for run in replayed.with_earlier() if not run.undo])
    return [piece for run in runs for piece in run.pieces]

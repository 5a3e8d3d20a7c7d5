"""`%plan` and `%go`."""

from functools import partial

from ..core import planning
from ..core.errors import GoalPlanError
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.limits import require_within_limit
from ..core.plan import PendingPlan, find_steps
from ..core.work import KeptPart
from ..keep.keeper import Home
from ..keep.kept_format import text_id
from ..views.blocks import hint, note
from ..views.plan_card import plan_card
from ..views.plan_view import PlanView
from ..views.run_view import RunView
from ..views.screen import Slot
from .flags import read_arguments
from .keeping import enter, keeping, read_cell
from .kept import run_kept
from .notebook import Notebook
from .runs import Order, run_plan


def plan_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments, state = read_arguments(line, ["clear", "fresh"]), notebook.state
    cell = read_cell(notebook, view.screen, "%%plan", line, body)
    task = "\n".join([arguments.prose, cell.words]).strip()
    if "clear" in arguments:
        if task:
            raise GoalPlanError("%plan --clear takes no task. A new plan replaces the pending one.")
        view.show(note("The pending plan is dropped." if state.plan else "No plan was pending."))
        planning.clear_plan(state)
    elif task or cell.part:
        is_known = notebook.parts.keeper.home(cell.key) is not None
        home = enter(notebook, view.screen, cell)
        part = None if "fresh" in arguments else home.missed or cell.part
        with keeping(notebook, view, home):
            if part and part.words_id == cell.words_id:
                _bring_back(notebook, view, task, part, asks_journals=not is_known)
            else:
                _make(notebook, view, task)
            notebook.parts.keeper.keep_plan(home, planning.pending_record(state))
    elif state.plan:
        _follow(notebook, view, view.show(plan_card(state.plan, "pending")))
    else:
        view.show(hint("No plan is pending. Make one with `%plan TASK`."))


def _make(notebook: Notebook, view: RunView, task: str) -> None:
    view.task = task
    view.on_plan = partial(_follow, notebook, view)
    with notebook.run(RunStarted("plan"), view) as run:
        planning.make_plan(run, task)


def _bring_back(
    notebook: Notebook, view: RunView, task: str, part: KeptPart, *, asks_journals: bool
) -> None:
    state, text, unticked = notebook.state, part.plan, part.unticked
    if not text.strip():
        raise GoalPlanError(
            "This cell's kept plan is empty, so nothing is pending from it.\n"
            "Write the plan under its `# goalplan: plan` line, or delete the whole kept part."
        )
    require_within_limit(text, "plan")
    if asks_journals and text_id(text) in part.plan_ids:
        # Without the labextension, Edit and the ticks reach only the journal.
        for source in (*notebook.parts.earlier.states_at_first_look, state):
            text = source.as_last_edited(task, text)
            if source.plan and (source.plan.task, source.plan.text.strip()) == (task, text):
                unticked = part.unticked or source.plan.skipped
        if text != part.plan:
            view.show(note("You had changed this plan with Edit, and that version is back."))
    if not state.plan or (state.plan.task, state.plan.text.strip()) != (task, text.strip()):
        planning.store_plan(state, PendingPlan(task, text))
    if unticked != planning.pending_record(state).skipped:
        if lost := set(unticked).difference(step.number for step in find_steps(text)):
            view.show(note(f"Step {min(lost)} was unticked, and is no longer in the plan."))
        planning.skip_steps(state, set(unticked) - lost)
    _follow(notebook, view, view.show(plan_card(planning.pending_record(state), "pending")))


def _follow(notebook: Notebook, view: RunView, slot: Slot) -> None:
    state, screen, link = notebook.state, view.screen, notebook.parts.link
    approve = partial(notebook.perform, go_magic, "", "", screen=screen)
    record = planning.pending_record(state)
    notebook.open_views.add(
        PlanView(state, record, screen, slot, notebook.dispatch, approve, lambda: link.ticket)
    )


def go_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_arguments(line, ["yes", "keep-going", "fresh", "repair"], ["skip"])
    state, approved = notebook.state, notebook.parts.link.approved_by_button(view.screen)
    cell = read_cell(notebook, view.screen, "%%go", line, body)
    if approved and "yes" in arguments:
        del arguments.flags["yes"]
        view.show(
            hint("Approve asks before each piece of code. `--yes` counts when you run the cell.")
        )
    home = enter(notebook, view.screen, cell)
    order = Order(notebook, view, home, arguments, f"{arguments.prose}\n{cell.words}".strip())
    if not (state.plan or cell.part or order.words):
        notebook.parts.keeper.move_missed_plan_run(home)
    with keeping(notebook, view, home):
        if not run_kept(order, approved=approved):
            earlier = _earlier_run(notebook, home)
            if "skip" in arguments:
                planning.skip_steps(state, arguments.numbers("skip"))
            run_plan(order, earlier)


def _earlier_run(notebook: Notebook, home: Home) -> RunRecord | None:
    """On this plan, or from this cell on the plan that it revises."""
    history, key = notebook.history, home.cell.key
    run = history.open_run_of(planning.pending_record(notebook.state))
    if run is None:
        run = history.open_run(lambda run: run.cell == key)
        run = run if run and history.still_stands(run) else None
    return None if run and run.replays and run.cell == key else run

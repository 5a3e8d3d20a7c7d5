"""Tidy: the model rewrites a cell's work, and the rewrite is kept only if it proves equal."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from ..agent import prompts
from ..agent.asking import ask_for_code
from ..analysis.reach import reach_of
from ..analysis.source import name_flow
from ..core.errors import Cancelled, Denied, GoalPlanError
from ..core.events import RunStarted, Tidied, WentStale
from ..core.history import RunRecord
from ..core.run import Run
from ..core.text import MASK, counted, one_line
from ..core.work import KeptPart, Piece
from ..core.workspace import Outcome
from ..introspection.objects import ABSENT
from ..keep.cell import TargetCell
from ..proof.tidy import EffectsOfWork, ValuesAfterWork, made_anew, reads_other_inputs
from ..ui.blocks import bar, note
from ..ui.consent import ask_yes_or_no
from ..ui.run_view import RunView
from ..variables.guards import Trial
from ..variables.reports import listed
from .notebook import Notebook

_TRIES = 2
_STILL_TRUE = ("attempt", "undone", "replaced", "once", "read before", "not set", "uncommitted")


class _NotEqual(GoalPlanError):
    """The rewrite is at fault, so the model may try again."""


def tidy(notebook: Notebook, view: RunView, target: TargetCell, work: RunRecord) -> None:
    """Have the model rewrite the cell's finished work, and keep the rewrite if it is equal.

    Whatever goes wrong, the variables and the cell stay as they were, and the cell passes.
    """
    try:
        part = _require_one_cells_work(notebook, target, work)
        tidier = _Tidier(notebook, view, target, work, part)
        tidier.require_leave_to_repeat()
        with notebook.run(RunStarted("tidy"), view, allow_all=tidier.allows_all) as run:
            tidier.rewrite(run)
    except Cancelled:
        raise
    except GoalPlanError as problem:
        why = "you denied the code." if isinstance(problem, Denied) else problem
        view.show(bar(f"Not tidied: {why}", "warn"))


def _require_one_cells_work(notebook: Notebook, target: TargetCell, work: RunRecord) -> KeptPart:
    """Return the cell's kept part. Raise unless that is the whole of some finished work."""
    part = target.part
    if not (part and part.ending == "finished" and any(piece.code for piece in part.pieces)):
        raise GoalPlanError("this cell keeps no finished code.")
    earlier = (run for run in work.with_earlier() if run.pieces and run.cell != work.cell)
    if any(run not in target.runs for run in earlier):
        raise GoalPlanError("another cell keeps a part of this work.")
    notebook.parts.undo.trial(work)  # so that no request is made in vain
    return part


@dataclass
class _Tidier:
    """One Tidy: asks for a rewrite, runs it from the state before the work, and compares."""

    notebook: Notebook
    view: RunView
    target: TargetCell
    work: RunRecord
    part: KeptPart

    @property
    def allows_all(self) -> bool:
        return self.view.screen.says_yes(self.target.cell.has_flag("yes"))

    @property
    def old(self) -> str:
        return "\n".join(piece.code for piece in self.part.pieces if piece.code)

    @cached_property
    def effects(self) -> EffectsOfWork:
        runs = (run for run in self.work.with_earlier() if not run.undo)
        statements = [statement for run in runs for statement in run.statements]
        return EffectsOfWork(self.part.pieces, statements, self.notebook.shell.user_ns)

    def require_leave_to_repeat(self) -> None:
        """Warn that the work reaches outside the kernel. Under --yes no Allow follows, so ask."""
        self.effects.require_repeatable()
        if not (outside := self.effects.outside):
            return
        how = "; ".join(filter(None, [outside.in_words, listed(outside.unproven)]))
        words = f"The work reaches outside the kernel ({how}), and Tidy runs it again."
        if not self.allows_all:
            self.view.show(bar(words, "warn"))
            return
        with self.notebook.stop.listening():
            if not ask_yes_or_no(self.view.screen, self.notebook.stop, f"{words} Go ahead?"):
                raise GoalPlanError(f"it needs your yes. {words}")

    def rewrite(self, run: Run) -> None:
        text = prompts.tidy_request(self.old, self.target.cell.goal_body(self.part).checks)
        for tries_left in reversed(range(_TRIES)):
            try:
                self._try(run, ask_for_code(run, text))
                return
            except _NotEqual as problem:
                text = f"That was not kept: {problem} Give the block again, corrected."
                if not tries_left:
                    run.state.tell("The rewrite was not kept. The variables are as they were.")
                    raise
                self.view.show(note(f"Not equal: {problem} The model tries again."))

    def _try(self, run: Run, code: str) -> None:
        """Run a rewrite in place of the work, and keep it. If it differs, go back and raise."""
        namespace, undo = self.notebook.shell.user_ns, self.notebook.parts.undo
        if not code or MASK in code:
            raise _NotEqual("the model gave no code that can run.")
        if problem := reads_other_inputs(self.old, code, namespace):
            raise _NotEqual(f"{problem}.")
        if problem := self.effects.why_not_to_run(code):
            raise _NotEqual(problem)
        code, _ = run.require_permission(code)
        trial, reach = undo.trial(self.work), reach_of(code, namespace)
        made = made_anew(self.old, trial.names, namespace)
        trial.names += sorted(made.difference(trial.names))
        names = [*trial.names, *reach.named, *reach.bound]
        values = ValuesAfterWork(names, namespace, run.cancel.is_set)

        def run_rewrite() -> Outcome:
            for name in made:  # left by an earlier run, they would pass for the rewrite's results
                namespace.pop(name, None)
            return run.kernel().run(code, run.limits.code_timeout, run.sharing, "repeat")

        try:
            trial.go_back()
            with self.effects.files_protected():
                outcome = trial.follow(code, run_rewrite)
                run.stop_if_cancelled()
                self._prove(run, trial, values, outcome)
        except BaseException:
            if left := trial.return_to_work():
                self.view.show(bar(f"Could not put back: {listed(left)}.", "bad"))
            raise
        undo.keep_trial(self.work, trial)
        self._keep(run, outcome, values, trial)

    def _prove(self, run: Run, trial: Trial, values: ValuesAfterWork, outcome: Outcome) -> None:
        """Raise unless the rewrite gave the work's values and effects, and passes its checks."""
        if outcome.ran.outside.accumulates:  # so another try would do it yet again
            raise GoalPlanError(f"the rewrite {outcome.ran.outside.in_words}, and that stays.")
        if outcome.status != "ok":
            raise _NotEqual(f"it failed with {one_line(run.redact(outcome.error), 300)}.")
        if outcome.is_unseeded:
            raise _NotEqual("it draws random numbers with no seed.")
        old = trial.attempt.bindings.old
        existing = [name for name in trial.attempt.names if old.get(name) is not ABSENT]
        if names := values.different([name for name in existing if name not in trial.names]):
            raise _NotEqual(f"it gives other values for {listed(names)}.")
        if needed := self._needed_later(values.dropped()):
            raise _NotEqual(f"it drops {listed(needed)}, which another cell uses.")
        if problem := self.effects.why_not_the_same(outcome.ran):
            raise _NotEqual(problem)
        pieces = (piece for each in self.work.with_earlier() for piece in each.pieces)
        shown = {line for piece in pieces for line in piece.shown.split("\n")}
        shows_the_same = outcome.shown and shown.issuperset(outcome.shown.split("\n"))
        if not (values.compared(trial.names) or self.effects.has_results or shows_the_same):
            raise _NotEqual("it keeps no variable or output of the work to compare.")
        workspace = self.notebook.parts.workspace
        for check in self.target.cell.goal_body(self.part).checks:
            if not workspace.check(check, run.limits.code_timeout, nullcontext)[0].passed:
                run.stop_if_cancelled()
                raise _NotEqual("a check fails.")

    def _needed_later(self, dropped: list[str]) -> list[str]:
        """Return those of the dropped variables that a cell below reads."""
        cells = self.notebook.parts.page.read()[0] if dropped else []
        ids = [cell.id for cell in cells]
        below = cells[ids.index(self.work.cell) + 1 :] if self.work.cell in ids else cells
        sources = (cell.source for cell in below if cell.kind == "code")
        return sorted(name_flow(sources).needed.intersection(dropped))

    def _keep(self, run: Run, outcome: Outcome, values: ValuesAfterWork, trial: Trial) -> None:
        """Put the rewrite in the cell, and tell the model and the user."""
        part = self.part
        run.emit(Tidied(self.work.number, outcome))
        # What a warning says of the state before the work is still true.
        stays = (p for p in part.pieces if p.once or (p.warning and p.warning.kind in _STILL_TRUE))
        pieces = (*stays, Piece(outcome.ran.code, shown=outcome.shown))
        part = self.notebook.evidence.after_tidy(self.work, part, pieces)
        self.notebook.parts.cell_writer.revise(self.target, part)
        if (goal := self.work.goal) and (record := run.state.goals.get(goal.goal.id)):
            run.emit(WentStale(goal.goal.id, tuple(record.states)))  # they rest on new objects now
            run.state.save_goal(record)
        dropped = f" Dropped: {listed(values.dropped(), 30)}." if values.dropped() else ""
        run.state.tell(f"Your rewrite was kept in place of the earlier code.{dropped}")
        sizes = f"from {counted(_size(self.old), 'line')} to {_size(outcome.ran.code):,}"
        equal = counted(len(values.compared(trial.names)), "variable is", "variables are")
        self.view.show(bar(f"Tidied, {sizes}. {equal} equal.{dropped}", "good"))


def _size(code: str) -> int:
    """Count the lines that are not blank."""
    return sum(1 for line in code.split("\n") if line.strip())

"""The one record of what ran in this kernel, folded from events.

Kept parts, export and the cells that the model is told of are all read from here.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from ..analysis.effects import Statement
from ..plans.plan import find_steps
from . import events
from .answers import AnswerRecord
from .events import CellEnded, Undone, UserCodeRan
from .records import GoalRecord, PlanRecord
from .state import ScopeState
from .text import one_line
from .work import KeptPart, KeptWarning, Piece, cut_short_warning
from .workspace import Outcome

WORK_KINDS = ("go", "goal", "ask", "fix", "kept")


@dataclass(eq=False)
class RunRecord:
    """What one run of a plan, goal, question or kept cell did."""

    number: int  # its place among the history's entries
    cell: str
    builds_on: "RunRecord | None" = None
    replays: KeptPart | None = None
    question: str = ""
    plan: PlanRecord | None = None
    goal: GoalRecord | None = None
    pieces: list[Piece] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    failures: list[Outcome] = field(default_factory=list)
    asked_model: bool = False
    answer: AnswerRecord = field(default_factory=AnswerRecord)
    completed: bool = False
    undo: Undone | None = None

    @property
    def finished(self) -> bool:
        """Whether its plan or goal needs no more work."""
        if self.undo:
            return False
        if self.goal:
            return self.goal.goal.status == "satisfied"
        if self.replays and (self.failures or self.replays.ending != "finished"):
            return False
        return self.completed

    @property
    def code(self) -> str:
        """Its code, after that of the runs that it builds on."""
        runs = reversed([run for run in self.with_earlier() if not run.undo])
        return "\n".join(piece.code for run in runs for piece in run.pieces if piece.code)

    @property
    def task(self) -> str:
        if self.question:
            return self.question
        if self.plan:
            return self.plan.task
        if self.goal:
            return self.goal.goal.intent
        return self.replays.task if self.replays else ""

    @property
    def work(self) -> str:
        """The name of its plan, or else of its goal."""
        if self.plan:
            return self.plan.work
        return self.goal.goal.id if self.goal else ""

    @property
    def names_of_work(self) -> tuple[str, ...]:
        """What a later kernel finds its work by: its plan's name and its goal's id, or its cell."""
        goal = self.goal.goal.id if self.goal else ""
        return tuple(dict.fromkeys(filter(None, (self.work, goal)))) or (self.cell,)

    def with_earlier(self) -> Iterator["RunRecord"]:
        """Yield this run, then the runs that it builds on, newest first."""
        run: RunRecord | None = self
        while run:
            yield run
            run = run.builds_on


Entry = UserCodeRan | RunRecord | Undone


class RunHistory:
    """Reads events, and lists the runs, the user's code and the undos in order."""

    def __init__(self, state: ScopeState) -> None:
        self.entries: list[Entry] = []
        self.cells: list[CellEnded] = []  # to tell the model of
        self._state = state
        self._runs: list[RunRecord] = []  # since the last reset
        self.running: RunRecord | None = None
        self._step = self._step_headed = 0

    def run(self, number: int) -> RunRecord:
        found = self.entries[number]
        assert isinstance(found, RunRecord)
        return found

    def latest(self, matches: Callable[[RunRecord], object] = bool) -> RunRecord | None:
        return next(filter(matches, reversed(self._runs)), None)

    def open_run(self, matches: Callable[[RunRecord], object]) -> RunRecord | None:
        """Return the latest run that matches, if its work is not finished."""
        run = self.latest(matches)
        return None if run is None or run.finished else run

    def open_run_of(self, plan: PlanRecord) -> RunRecord | None:
        return self.open_run(lambda run: run.plan and run.plan.work == plan.work)

    def runs_on_work_of(self, run: RunRecord) -> list[RunRecord]:
        """List the run, those it builds on, and unfinished ones on its work, oldest first."""
        same = (each for each in self._runs if each.work == run.work and not each.finished)
        runs = {*run.with_earlier(), *(same if run.work else ())}
        return sorted((each for each in runs if not each.undo), key=lambda each: each.number)

    def code(self) -> Iterator[str]:
        """Yield all the code that has run, whoever wrote it."""
        for entry in self.entries:
            if isinstance(entry, UserCodeRan):
                yield entry.ran.code
            elif isinstance(entry, RunRecord) and not entry.undo:
                yield from (piece.code for piece in entry.pieces)

    def statements_in_place(self) -> Iterator[Statement]:
        """Yield the agent's statements, newest first, less those whose variables were set anew."""
        set_anew = set[str]()
        for entry in reversed(self.entries[self._runs[0].number :] if self._runs else []):
            if isinstance(entry, UserCodeRan):
                set_anew.update(name for each in entry.ran.statements for name in each.changes)
            elif isinstance(entry, RunRecord) and not entry.undo:
                for statement in reversed(entry.statements):
                    if set_anew.isdisjoint(statement.reads | statement.changes):
                        yield statement
                    set_anew |= statement.binds - statement.reads

    def changes_between(
        self, earlier: RunRecord, later: RunRecord | None = None
    ) -> list[UserCodeRan | RunRecord]:
        """List what ran from other cells meanwhile, and did more than look."""
        found: list[UserCodeRan | RunRecord] = []
        for entry in self.entries[earlier.number + 1 : later.number if later else None]:
            if isinstance(entry, UserCodeRan):
                if entry.ran.cut_short or not all(s.only_reads for s in entry.ran.statements):
                    found.append(entry)
            elif isinstance(entry, RunRecord) and entry.pieces and not entry.undo:
                found.append(entry)
        return found

    def still_stands(self, run: RunRecord) -> bool:
        """Say whether no cell from before this run has run again, as it would under Run All."""
        return not self.reruns_between(run)

    def reruns_between(
        self, earlier: RunRecord, later: RunRecord | None = None
    ) -> list[UserCodeRan | RunRecord]:
        """List the cells from before the earlier run's work that ran again meanwhile."""
        if not (between := self.changes_between(earlier, later)):
            return []
        *_, first = earlier.with_earlier()
        before = {key for entry in self.entries[: first.number] for key in _keys(entry)}
        return [entry for entry in between if before.intersection(_keys(entry)) - {earlier.cell}]

    def __call__(self, event: events.Event) -> None:
        match event:
            case UserCodeRan():
                self.entries.append(event)
            case CellEnded():
                self.cells.append(event)
            case Undone(number):
                self.run(number).undo = event
                self.entries.append(event)
            case events.Tidied(number, outcome):
                _replace_code(self.run(number), outcome)
            case events.Reset():
                self._runs = []
            case events.RunStarted(kind) if kind in WORK_KINDS:
                self._begin(event)
            case _ if self.running:
                self._follow(self.running, event)

    def _begin(self, event: events.RunStarted) -> None:
        earlier = None if event.builds_on is None else self.run(event.builds_on)
        run = self.running = RunRecord(
            len(self.entries), event.cell, earlier, event.replays, event.question
        )
        if event.kind == "go" or (event.replays and event.replays.plan_ids):
            run.plan = self._state.plan
        run.answer.follow(event)
        self.entries.append(run)
        self._runs.append(run)
        self._step = self._step_headed = 0

    def _follow(self, run: RunRecord, event: events.Event) -> None:
        run.answer.follow(event)
        match event:
            case events.GoalChanged(record) if record.goal.status == "active" or (
                run.goal and run.goal.goal.id == record.goal.id
            ):
                run.goal, plan = record, self._state.plan
                run.plan = plan if plan and plan.goal_id == record.goal.id else run.plan
            case events.RequestFinished():
                run.asked_model = True
            case events.CodeFinished(outcome=outcome, step=step, kept=None):
                self._step = step or self._step
                _add(run, outcome, self._heading(run) if outcome.ran.code else "")
            case events.CodeFinished(outcome=outcome, kept=Piece() as piece):
                if not piece.code:
                    run.pieces.append(piece)
                _add(run, outcome, piece.step)
            case events.PutBack(names) if not run.replays:
                warning = (
                    f"The code above changed {', '.join(names)}, which --protect put back. "
                    "Plain cells do not put it back, so there values may differ."
                )
                run.pieces.append(Piece(warning=KeptWarning("protected", warning)))
            case events.AttemptUndone(left):
                warning = (
                    f"An earlier attempt is left out, and may have changed {', '.join(left)} for "
                    "good, so values may differ."
                )
                run.pieces = [Piece(warning=KeptWarning("attempt", warning))] if left else []
                run.statements, run.failures = [], []
            case events.RunEnded(_, completed):
                run.completed, self.running = completed, None
                if run.replays and run.finished:
                    self._tell_of_kept(run)

    def _tell_of_kept(self, run: RunRecord) -> None:
        """Note a kept cell for the model, as a follow-up may speak of an answer it never gave."""
        code = "\n".join(piece.code for piece in run.pieces if piece.code)
        exchange = ""
        if run.question:
            exchange = f"Question: {run.question}\nAnswer then: {run.answer.text}"
        if code or exchange:
            self.cells.append(CellEnded(code, ok=True, exchange=exchange))

    def _heading(self, run: RunRecord) -> str:
        """Return the heading of the plan's current step, if no piece carries it yet."""
        if not run.plan or self._step == self._step_headed:
            return ""
        self._step_headed = self._step
        steps = (step for step in find_steps(run.plan.text) if step.number == self._step)
        return next((f"{step.number}. {one_line(step.title, 300)}".strip() for step in steps), "")


def _keys(entry: Entry) -> list[str]:
    """List what a cell is known by. One from before `%load_ext` has no id, only its code."""
    if isinstance(entry, UserCodeRan):
        return [entry.cell, entry.ran.code or entry.cell]
    return [entry.cell] if isinstance(entry, RunRecord) else []


def _add(run: RunRecord, outcome: Outcome, step: str) -> None:
    ran = outcome.ran
    run.pieces += _pieces(outcome, step)
    if ran.cut_short:
        run.pieces.append(Piece(warning=cut_short_warning(ran.cut_short)))
    run.statements += ran.statements
    if outcome.status != "ok":
        run.failures.append(replace(outcome, text="", shown="", figures=()))


def _pieces(outcome: Outcome, step: str) -> list[Piece]:
    """Make the pieces to keep: the code, split where a part must run only once, and warnings."""
    ran, shown = outcome.ran, outcome.shown
    pieces = []
    if ran.once:
        for is_once, group in groupby(enumerate(ran.statements), lambda pair: pair[0] in ran.once):
            code = "\n".join(statement.text for _, statement in group)
            if is_once:
                pieces.append(Piece(once=code))
            else:
                pieces.append(Piece(code, step, shown=shown))
                step = shown = ""  # they go with the first only
    elif ran.code:
        pieces.append(Piece(ran.code, step, shown=shown))
    if outcome.is_unseeded and ran.code:
        words = "The code above draws random numbers with no seed, so values may differ."
        pieces.append(Piece(warning=KeptWarning("unseeded", words)))
    return pieces + [Piece(warning=warning) for warning in ran.warnings]


def _replace_code(last: RunRecord, outcome: Outcome) -> None:
    for run in last.with_earlier():
        run.pieces = [piece for piece in run.pieces if piece.once]
        run.statements, run.failures = [], []
    _add(last, outcome, "")

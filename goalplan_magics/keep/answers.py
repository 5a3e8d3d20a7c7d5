"""The answer that a cell keeps, and the looks and queries that it rests on.

When the cell is rerun, its queries run again, and tell whether the answer is out of date.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

from ..analysis.source import identifiers, statements_in
from ..analysis.values import Namespace, is_variable
from ..core import events
from ..core.answers import AnswerRecord, AskedQuery, Recheck, Said, findings
from ..core.history import WORK_KINDS, RunHistory, RunRecord
from ..core.look import Look, LookError, QueryResult
from ..core.work import Basis, KeptPart, KeptQuery, Piece
from ..goals.goal import was_judged
from ..kernel.folder import file_source
from ..variables.budgets import IsStopped
from .basis import Results, result_digest

if TYPE_CHECKING:
    from ..kernel.look.looker import KernelLooker


class AnswerEvidence:
    """Notes the looks behind each answer. It must read each event after the history has."""

    def __init__(
        self,
        history: RunHistory,
        namespace: Namespace,
        looker: Callable[[], "KernelLooker"],
        is_stopped: IsStopped,
    ) -> None:
        self._history, self._namespace = history, namespace
        self._looker, self._is_stopped = looker, is_stopped
        self._run: RunRecord | None = None  # that gets the agent's looks
        # The planner's looks, for as long as no code has run that could change their results.
        self._planning = RunRecord(-1, "")

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.RunStarted("plan"):
                self._run = self._planning
            case events.RunStarted(kind) if kind in WORK_KINDS:
                self._begin(kind)
            case events.RunEnded():
                self._run = None
            case events.Looked("agent", look, ok=True, result=result) if self._run:
                self.note(self._run, look, result)
            case events.UserCodeRan(ran=ran) if all(each.only_reads for each in ran.statements):
                pass
            case events.UserCodeRan() | events.CodeFinished():
                self._forget_planning()
            case events.Undone() | events.Reset() | events.PlanChanged(None):
                self._forget_planning()

    def note(self, run: RunRecord, look: Look, result: QueryResult | None) -> None:
        """Count a look among those that the run's answer rests on."""
        record = run.answer
        if result:
            digest = result_digest(look.target, result)
            kept = KeptQuery(look.target, digest, look.source)
            asked = AskedQuery(kept, _count_code(run.pieces), result, digest)
            if not any((q.kept.look, q.digest) == (look, digest) for q in record.queries):
                record.queries.append(asked)
        elif look.tool == "read_file":
            record.sources.append(file_source(look.target))
        elif look.tool == "inspect" and not self._looker().database_of(look):  # that shows no row
            names = identifiers(look.target)[:1]
            record.sources += [name for name in names if is_variable(name, self._namespace)]

    def rerun(self, query: KeptQuery) -> None:
        """Run a kept query, for the kept cell that is running. Nothing is sent."""
        assert self._run
        result = self._result_of(query)
        digest = result_digest(query.sql, result)
        if digest != query.digest and self._result_of(query).values != result.values:
            digest = ""  # it draws a sample, or reads the clock
        asked = AskedQuery(query, _count_code(self._run.pieces), result, digest)
        self._run.answer.queries.append(asked)

    def recheck(self) -> Recheck:
        """Compare the results of the kept cell that has just run with those that it was kept on."""
        run = self._run
        assert run
        assert run.replays
        if run.builds_on:  # its work was in place, so nothing ran
            run.answer.recheck = run.builds_on.answer.recheck
        elif basis := run.replays.basis:
            results = Results(run.pieces, self._namespace, [run.answer], self._is_stopped)
            run.answer.recheck = results.compare(basis)
        found, queries = run.answer.recheck, run.answer.queries
        if any(asked.has_changed for asked in queries):
            run.answer.recheck = Recheck("changed")
        elif found.verdict == "same" and not all(asked.digest for asked in queries):
            unchecked = (*found.unchecked, "a query that gives another result each time")
            run.answer.recheck = Recheck("not checked", unchecked)
        return run.answer.recheck

    def of_planner(self, part: KeptPart, *, is_plan_pending: bool) -> KeptPart:
        """Add the planner's looks to the part that keeps its answer."""
        runs, self._planning.answer.digests = [self._planning], {}
        part = with_queries(part, runs)
        part = replace(part, basis=basis_of(part, runs, self._namespace))
        if not is_plan_pending:  # else they are for that plan's work too
            self._forget_planning()
        return part

    def after_tidy(self, work: RunRecord, old: KeptPart, pieces: tuple[Piece, ...]) -> KeptPart:
        """Make the part that holds Tidy's `pieces`, with the evidence of the `old` one.

        A query that followed some of the old code stays if it gives the same result at the end.
        """
        runs = [run for run in work.with_earlier() if run.cell == work.cell and not run.undo][::-1]
        first = {piece.query for piece in takewhile(lambda piece: not piece.code, old.pieces)}
        queries = []
        for run in runs:
            for asked in run.answer.queries:
                if asked.kept in first:
                    queries.append(replace(asked, after=0))
                elif self._result_of(asked.kept).values == asked.result.values:
                    queries.append(replace(asked, after=1))
            run.answer.queries = []
        record, part = work.answer, replace(old, pieces=pieces)
        record.queries, record.digests = queries, {}
        if not (part.answer or part.is_judged):
            return part
        is_current = not work.replays or record.recheck.verdict in ("same", "not checked")
        part = with_queries(part, [work])
        record.basis = basis_of(part, runs, self._namespace) if is_current else part.basis
        return replace(part, basis=record.basis)

    def _begin(self, kind: str) -> None:
        run = self._run = self._history.latest()
        assert run
        if run.replays and run.replays.basis:
            run.answer.sources += run.replays.basis.sources
        if kind == "go":
            run.answer.queries += self._planning.answer.queries
            run.answer.sources += self._planning.answer.sources
            self._forget_planning()

    def _forget_planning(self) -> None:
        self._planning.answer = AnswerRecord()

    def _result_of(self, query: KeptQuery) -> QueryResult:
        try:
            return self._looker().query(query.sql, query.source, is_kept=True)
        except LookError as error:
            return QueryResult(f"No result: {error}")


# Putting an answer in a kept part.


def with_answer(part: KeptPart, runs: Sequence[RunRecord], namespace: Namespace) -> KeptPart:
    """Add the answer of `runs`, oldest first, to the part that holds their code."""
    last, runs = runs[-1], [run for run in runs if not run.undo]
    if part.ending != "finished" or not runs:
        return part
    is_judged = bool(last.goal and last.goal.has_words and was_judged(last.goal.goal))
    speaker = next((run for run in reversed(runs) if run.answer.text or run.pieces), last)
    said = _said_up_to(speaker, runs)
    if not (said.text or is_judged):
        return part
    part = replace(part, answer=said.text, unshown=said.unshown, is_judged=is_judged)
    # An answer that was only kept again is as old as it was, whatever has been judged since.
    if speaker.replays and said.text:
        return with_queries(replace(part, basis=speaker.replays.basis), runs)
    for run in runs:  # after a Repair, the kept queries stay only while they bear out the work
        run.answer.queries = [asked for asked in run.answer.queries if not asked.has_changed]
    part = with_queries(part, runs)
    last.answer.basis = last.answer.basis or basis_of(part, runs, namespace)
    return replace(part, basis=last.answer.basis)


def with_queries(part: KeptPart, runs: Sequence[RunRecord]) -> KeptPart:
    """Put the runs' queries among the part's pieces, each where it ran."""
    pieces = [piece for piece in part.pieces if not piece.query]
    # Counted from the end, as the cell may open with code from work that these runs replaced.
    starts = [n for n, piece in enumerate(pieces) if _count_code([piece])] + [len(pieces)]
    later_code = 0
    for run in reversed(runs):
        later_code += _count_code(run.pieces)
        for asked in reversed(run.answer.queries):
            place = starts[max(len(starts) - 1 - later_code + asked.after, 0)]
            pieces.insert(place, Piece(query=asked.kept))
    return replace(part, pieces=tuple(pieces))


def basis_of(part: KeptPart, runs: Sequence[RunRecord], namespace: Namespace) -> Basis | None:
    """Digest what the part's code and the runs' looks rest on. None if they touched nothing."""
    records = [run.answer for run in runs]
    checks = part.checks if part.is_judged else ()  # they tell what the goal is about
    if not (checks or _count_code(part.pieces) or any(r.sources or r.queries for r in records)):
        return None
    return Results(part.pieces, namespace, records).basis(checks)


def _said_up_to(speaker: RunRecord, runs: list[RunRecord]) -> Said:
    """Return the findings of `speaker`, or if it only signed off, of the run that did the work."""
    remarks, position = speaker.answer.remarks, runs.index(speaker) if speaker in runs else 0
    while position and not runs[position].pieces and not runs[position - 1].replays:
        position -= 1
        earlier = runs[position].answer
        remarks = [*earlier.remarks, earlier.closing, *remarks]
    return findings(remarks, speaker.answer.closing)


def _count_code(pieces: Sequence[Piece]) -> int:
    """Count the pieces that have a statement, as a run leaves out one of comments alone."""
    return sum(bool(piece.code and statements_in(piece.code)) for piece in pieces)

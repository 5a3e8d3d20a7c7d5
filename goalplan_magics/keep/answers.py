"""The answer that a cell keeps of its runs, with the evidence that it rests on."""

from collections.abc import Sequence
from dataclasses import replace

from ..analysis.source import statements_in
from ..analysis.values import Namespace
from ..core.answers import Said, findings
from ..core.history import RunRecord
from ..core.work import Basis, KeptPart, Piece
from ..goals.goal import was_judged
from .basis import Results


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


def basis_of(part: KeptPart, runs: Sequence[RunRecord], namespace: Namespace) -> Basis | None:
    """Digest what the part's code and the runs' looks rest on. None if they touched nothing."""
    records = [run.answer for run in runs]
    checks = part.checks if part.is_judged else ()  # they tell what the goal is about
    if not (checks or count_code(part.pieces) or any(r.sources or r.queries for r in records)):
        return None
    return Results(part.pieces, namespace, records).basis(checks)


def with_queries(part: KeptPart, runs: Sequence[RunRecord]) -> KeptPart:
    """Put the runs' queries among the part's pieces, each where it ran."""
    pieces = [piece for piece in part.pieces if not piece.query]
    # Counted from the end, as the cell may open with code from work that these runs replaced.
    starts = [n for n, piece in enumerate(pieces) if count_code([piece])] + [len(pieces)]
    later_code = 0
    for run in reversed(runs):
        later_code += count_code(run.pieces)
        for asked in reversed(run.answer.queries):
            place = starts[max(len(starts) - 1 - later_code + asked.after, 0)]
            pieces.insert(place, Piece(query=asked.kept))
    return replace(part, pieces=tuple(pieces))


def count_code(pieces: Sequence[Piece]) -> int:
    """Count the pieces that have a statement, as a run leaves out one of comments alone."""
    return sum(bool(piece.code and statements_in(piece.code)) for piece in pieces)


def _said_up_to(speaker: RunRecord, runs: list[RunRecord]) -> Said:
    """A run that only signs off leaves standing what the one that did the work had found."""
    remarks, position = speaker.answer.remarks, runs.index(speaker) if speaker in runs else 0
    while position and not runs[position].pieces and not runs[position - 1].replays:
        position -= 1
        earlier = runs[position].answer
        remarks = [*earlier.remarks, earlier.closing, *remarks]
    return findings(remarks, speaker.answer.closing)

"""The answer that a cell keeps of its runs, with what it rests on."""

from collections.abc import Sequence
from dataclasses import replace

from ..analysis.values import Namespace
from ..core.history import RunRecord
from ..core.work import KeptPart
from .basis import basis_of, sources_of


def with_answer(part: KeptPart, runs: Sequence[RunRecord], namespace: Namespace) -> KeptPart:
    """Add the answer of `runs`, oldest first, to the part that holds their code."""
    run = next(filter(_has_last_word, reversed(runs)), None)
    if part.ending != "finished" or not (run and run.answer.text.strip()):
        return part
    part = replace(part, answer=run.answer.text.strip(), unshown=run.answer.unshown)
    if run.replays:
        return replace(part, basis=run.replays.basis)
    sources = sources_of(runs, f"{run.task}\n{run.answer.text}", namespace)
    return replace(part, basis=basis_of(part.pieces, sources, namespace))


def _has_last_word(run: RunRecord) -> bool:
    """A run that only read the checks again leaves the earlier answer standing."""
    return bool(run.answer.text or run.pieces) and not run.undo

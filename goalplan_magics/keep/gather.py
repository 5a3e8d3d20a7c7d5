"""What a cell should keep of the runs that built on each other."""

import ast
from collections.abc import Sequence

from ..analysis.effects import Statement, effects_of
from ..analysis.name_flow import NameFlow, name_flow
from ..analysis.source import identifiers, statements_in
from ..core.events import UserCodeRan
from ..core.history import RunHistory, RunRecord
from ..core.text import head_and_tail
from ..core.work import KeptWarning, Piece
from .undone import entangled

_QUOTED_CHARS = 600
_IMPORTS = (ast.Import, ast.ImportFrom)


def pieces_of(runs: Sequence[RunRecord], history: RunHistory) -> list[Piece]:
    """Oldest first. One cell cannot put another's code in its middle, so that is flagged."""
    pieces = _after_a_reset(runs[0], history)
    earlier = None
    for run in (run for run in runs if run.pieces):
        if run.undo:
            pieces += [flag for flag in _left_by_undo(run, history) if flag not in pieces]
            continue
        if earlier:
            between = history.changes_between(earlier, run)
        else:
            between = _new_code_before(run, runs[0], history)
        if between:
            code = head_and_tail("\n".join(map(_code_of, between)), _QUOTED_CHARS)
            warning = (
                "Code from another cell ran at this point. It now runs before or after this "
                "whole cell, so values may differ:"
            )
            pieces.append(Piece(warning=KeptWarning("interleaved", warning, code)))
        pieces += run.pieces
        earlier = run
    return pieces


def _new_code_before(
    run: RunRecord, first: RunRecord, history: RunHistory
) -> list[UserCodeRan | RunRecord]:
    """List the new cells that used a run's variables after its cell had begun, and before its code.

    They most likely stand below it, whereas a cell that ran again stands above.
    """
    changed = {name for statement in run.statements for name in statement.changes}
    reruns = history.reruns_between(first, run)
    return [
        entry
        for entry in history.changes_between(first, run)
        if entry not in reruns
        and any(changed & (each.reads | each.changes) for each in _statements_of(entry))
    ]


def _statements_of(entry: UserCodeRan | RunRecord) -> Sequence[Statement]:
    return entry.ran.statements if isinstance(entry, UserCodeRan) else entry.statements


def _after_a_reset(first: RunRecord, history: RunHistory) -> list[Piece]:
    """Flag work that went on after a cell above had set its variables anew, as Run All will not."""
    if (earlier := first.builds_on) is None:
        return []
    changed = {n for run in earlier.with_earlier() for s in run.statements for n in s.changes}
    resets = [
        statement.text
        for entry in history.reruns_between(earlier, first)
        for statement in _statements_of(entry)
        if statement.changes & changed
    ]
    warning = (
        "This code of a cell above ran again after the earlier part of this work. It now runs only "
        "before that, so values may differ:"
    )
    code = head_and_tail("\n".join(resets), _QUOTED_CHARS)
    return [Piece(warning=KeptWarning("interleaved", warning, code))] if resets else []


def with_true_warnings(pieces: Sequence[Piece], checks: Sequence[str]) -> list[Piece]:
    """Whether an unseeded draw or code that ran once matters depends on what comes after it."""
    result = list[Piece]()
    for position, piece in enumerate(pieces):
        kind = piece.warning and piece.warning.kind
        if kind == "once" or (kind == "uncommitted" and _commits(pieces[position + 1 :])):
            continue
        if not (piece.once or kind == "unseeded"):
            result.append(piece)
            continue
        later = name_flow([*(each.code for each in pieces[position + 1 :]), *checks])
        if piece.once:
            result.append(piece)
            if lost := sorted(name_flow([piece.once]).bound & later.needed):
                words = f"The code below needs {', '.join(lost)}, which only the code above sets."
                result.append(Piece(warning=KeptWarning("once", words)))
            continue
        drawn = [s for s in statements_in(pieces[position - 1].code) if not isinstance(s, _IMPORTS)]
        names = effects_of("\n".join(map(ast.unparse, drawn)), {}).changes
        is_replaced = names and names <= later.bound - later.needed
        result += [] if is_replaced else [piece]
    return result


def _commits(pieces: Sequence[Piece]) -> bool:
    return any("commit" in identifiers((piece.code or piece.once).lower()) for piece in pieces)


def _left_by_undo(run: RunRecord, history: RunHistory) -> list[Piece]:
    found = entangled(run, history.entries)
    statements = [*found.lasting, *found.later, *found.leaning]
    code = head_and_tail("\n".join(s.text for s in statements), _QUOTED_CHARS)
    warning = (
        "A run was undone here, and is left out. This code of it could not be taken back, or "
        "ran after it and used its variables, so values may differ:"
    )
    return [Piece(warning=KeptWarning("undone", warning, code))] if code else []


def still_needed(
    old: list[Piece], in_place: Sequence[Statement], new: Sequence[Piece], checks: Sequence[str]
) -> list[Piece]:
    """New work may depend on the work that it replaces, whose variables are still in the kernel.

    `in_place` are the old statements, unless the cells above have since run again.
    """
    before = name_flow(piece.code for piece in old)
    needed = name_flow([*(piece.code for piece in new), *checks]).needed
    made = needed & (before.bound - before.needed)
    nodes = (node for piece in old for node in statements_in(piece.code))
    imports = [node for node in nodes if isinstance(node, _IMPORTS) and NameFlow(node).bound & made]
    if not new or made - NameFlow(*imports).bound:
        return old
    carried = [Piece("\n".join(dict.fromkeys(map(ast.unparse, imports))))] if imports else []
    if changed := {name for s in in_place for name in s.changes} & (needed - made):
        warning = (
            f"The code that this replaced had already changed {', '.join(sorted(changed))}. "
            "It is not run again, so values may differ."
        )
        carried.append(Piece(warning=KeptWarning("replaced", warning)))
    return carried


def _code_of(entry: UserCodeRan | RunRecord) -> str:
    if isinstance(entry, UserCodeRan):
        return entry.ran.code or entry.ran.cut_short
    return "\n".join(piece.code for piece in entry.pieces if piece.code)

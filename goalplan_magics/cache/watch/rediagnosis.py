"""Judging a one-shot call again, once later ones have shown which of its text is fixed.

Two calls alone cannot tell fixed instructions from a passage that was retrieved twice.
"""

from collections import deque
from dataclasses import dataclass

from ..ledger.exchange import Exchange
from ..ledger.rows import LedgerWriter, Recorded
from ..prompt import Prompt
from .matching import Placed

_ENOUGH = 8  # other calls, after which a judgement stands
_MOST_OPEN = 16


@dataclass(eq=False)
class _Doubt:
    recorded: Recorded
    before: Exchange
    others: list[Prompt]


class Doubts:
    def __init__(self, writer: LedgerWriter) -> None:
        self._writer = writer
        self._open: deque[_Doubt] = deque(maxlen=_MOST_OPEN)

    def learn_from(self, recorded: Recorded, placed: Placed) -> None:
        if placed.before is None or recorded.entry.diagnosis.goes_on:
            return
        kin = {placed.before, *placed.alike}
        for doubt in [doubt for doubt in self._open if doubt.recorded in kin]:
            doubt.others.append(placed.prompt)
            self._writer.reconsider(doubt.recorded, doubt.before, doubt.others)
            if len(doubt.others) >= _ENOUGH:
                self._open.remove(doubt)
        if recorded.entry.diagnosis.doubtful and len(placed.alike) < _ENOUGH:
            others = [one.exchange.prompt for one in placed.alike]
            self._open.append(_Doubt(recorded, placed.before.exchange, others))

"""Diagnosing a one-shot call again, once later ones have shown which of its text is fixed.

Two calls alone cannot tell fixed instructions from a passage that was retrieved twice.
"""

from collections import deque
from dataclasses import dataclass

from ..ledger.exchange import Exchange
from ..ledger.rows import LedgerWriter, Recorded
from ..prompt import Prompt
from .matching import Match

_ENOUGH = 8  # other calls, after which a diagnosis is final
_MOST_OPEN = 16


@dataclass(eq=False)
class _OpenDiagnosis:
    recorded: Recorded
    before: Exchange
    others: list[Prompt]


class Rediagnoser:
    def __init__(self, writer: LedgerWriter) -> None:
        self._writer = writer
        self._open: deque[_OpenDiagnosis] = deque(maxlen=_MOST_OPEN)

    def learn_from(self, recorded: Recorded, match: Match) -> None:
        if match.before is None or recorded.entry.diagnosis.same_conversation:
            return
        related = {match.before, *match.alike}
        for diagnosis in [diagnosis for diagnosis in self._open if diagnosis.recorded in related]:
            diagnosis.others.append(match.prompt)
            self._writer.reconsider(diagnosis.recorded, diagnosis.before, diagnosis.others)
            if len(diagnosis.others) >= _ENOUGH:
                self._open.remove(diagnosis)
        if recorded.entry.diagnosis.provisional and len(match.alike) < _ENOUGH:
            others = [one.exchange.prompt for one in match.alike]
            self._open.append(_OpenDiagnosis(recorded, match.before.exchange, others))

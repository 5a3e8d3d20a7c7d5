"""Write calls to a log, and read them back.

A log is JSON Lines: a line that names the format, one for each call, and a last one that counts
the requests which were not recorded. A log without that last line was cut.
"""

import json
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from ..core.errors import GoalPlanError
from ..masking import Masker
from .ledger import LedgerRows
from .matching import CallRecorder
from .prompt import labelled
from .recording import Call, errors_only_logged

_HEADER = {"goalplan_cache_log": 1}
_MASKS_KEPT = 2048  # texts
_NONE_CAME = (
    "The program probably takes its address from its own settings, and not from OPENAI_BASE_URL or "
    "ANTHROPIC_BASE_URL. Run goalplan watch with --upstream URL --port N, and put "
    "http://127.0.0.1:N in those settings, in place of that URL's scheme and host."
)


def open_private(path: Path) -> BinaryIO:
    """Open an empty file that only its owner can read, also where one was there before."""
    if path.exists() and not path.is_file():
        raise GoalPlanError(f"{path} is not an ordinary file. Name a file to write.")
    path = path.resolve()
    path.unlink(missing_ok=True)  # whoever has the old file open must not see the new text
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


class LogWriter:
    """Appends calls to a log, with secrets masked and attachments reduced to their labels."""

    def __init__(self, path: Path) -> None:
        self.masker = Masker()
        self._file = open_private(path)
        # A conversation repeats all its messages in each request, and masking is slow.
        self._mask = lru_cache(_MASKS_KEPT)(self.masker.numbered)
        self._secrets_known = 0
        self._write(_HEADER)

    def record(self, call: Call) -> None:
        if (known := self.masker.count_known()) != self._secrets_known:
            self._secrets_known = known
            self._mask.cache_clear()
        self._write(self._masked(labelled(vars(call))))

    def close(self, unrecorded: Mapping[str, int]) -> None:
        self._write({"unrecorded": unrecorded})
        self._file.close()

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._mask(name): self._masked(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        return self._mask(value) if isinstance(value, str) else value

    def _write(self, line: Mapping[str, Any]) -> None:
        """Write one line. On a full disk the log ends there, and reads as cut."""
        if self._file.closed:
            return
        try:
            self._file.write(json.dumps(line).encode() + b"\n")
            self._file.flush()
        except OSError:
            with suppress(OSError):
                self._file.close()


def read_log(path: Path, ledger: LedgerRows) -> None:
    """Diagnose a log's calls into an empty ledger, one line at a time."""
    recorder = CallRecorder(ledger, Masker().for_now())
    gaps = recorder.gaps
    gaps.if_empty = _NONE_CAME
    try:
        file = path.open("rb")
    except OSError as error:
        raise GoalPlanError(f"{path} could not be read: {error.strerror}.") from None
    with file:
        if _parsed(file.readline(100)) != _HEADER:
            raise GoalPlanError(
                f"{path} is not a cache log. Make one with: goalplan watch -o LOG -- COMMAND"
            )
        number = 1
        for number, line in enumerate(file, 2):
            fields = _parsed(line)
            if fields is None:
                gaps.cut_after = number - 1
                return
            with errors_only_logged(gaps.unrecorded):
                if "unrecorded" in fields:
                    gaps.unrecorded += Counter(fields["unrecorded"])
                    return
                recorder.record(Call(**fields))
        gaps.cut_after = number


def _parsed(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(line), dict):
            return fields
    return None

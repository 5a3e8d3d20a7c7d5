"""The server's cache on disk, from the end of a kernel to its first request after a restart.

A slot holds its conversation's tokens, so its file is as private as the journal. It also takes
up to 200 kB a token, which is why it is written only as the server ends.
"""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from .files import ModelFile
from .llama import RunningServer

MOST_BYTES = 2_000_000_000  # for all kernels together
_FOLDER = "slots"
_MOST_SECONDS = 7 * 24 * 3600
_WRITING_SECONDS = 15  # an unfinished file that is untouched for longer has lost its writer


class SavedSlots:
    """Errors here are ignored: they cost only a cold cache, which the ledger shows."""

    def __init__(self, home: Path, kernel_id: str, model: ModelFile, count: int) -> None:
        self.folder = home / _FOLDER
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # llama.cpp would take the cache of any model of the same shape, and then talk nonsense.
        found = model.path.stat()
        version = f"{model.path.resolve()} {found.st_size} {found.st_mtime_ns}"
        stem = f"{_digest(kernel_id)}-{_digest(version)}"
        self._files = [self.folder / f"{stem}-{slot}.bin" for slot in range(count)]

    def restore(self, server: RunningServer) -> None:
        for slot, file in enumerate(self._files):
            _wait_for_writer(file.with_suffix(".part"))
            with suppress(OSError):
                if file.exists():
                    server.ask(f"/slots/{slot}?action=restore", {"filename": file.name})
        trim(self.folder)

    def save(self, server: RunningServer) -> None:
        parts = [file.with_suffix(".part") for file in self._files]
        with suppress(OSError):
            for part in parts:  # first, as the next server waits while one is there
                part.touch(0o600)
            for slot, (part, file) in enumerate(zip(parts, self._files, strict=True)):
                if server.ask(f"/slots/{slot}?action=save", {"filename": part.name})["n_saved"]:
                    part.replace(file)
        for part in parts:
            with suppress(OSError):
                part.unlink()
        trim(self.folder)


def discard(home: Path, kernel_id: str) -> None:
    for file in (home / _FOLDER).glob(f"{_digest(kernel_id)}-*"):
        file.unlink(missing_ok=True)


def trim(folder: Path, most_bytes: int = MOST_BYTES) -> None:
    """Keep the newest files that fit. Most kernels never restart, so theirs are never read."""
    with suppress(OSError):  # another kernel may be doing the same
        found = [(file.stat(), file) for file in folder.iterdir()]
        for stat, file in sorted(found, key=lambda pair: -pair[0].st_mtime):
            if stat.st_size > most_bytes or time.time() - stat.st_mtime > _MOST_SECONDS:
                file.unlink()
            else:
                most_bytes -= stat.st_size


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _wait_for_writer(part: Path) -> None:
    with suppress(OSError):
        while 0 <= time.time() - part.stat().st_mtime < _WRITING_SECONDS:
            time.sleep(0.05)

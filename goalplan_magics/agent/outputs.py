"""Clipping a long result for a model, and keeping the whole of it for `read_output`."""

import hashlib

from ..core.look import LookError
from ..core.text import encodable

OUTPUT_CHARS = 6000
_MOST_KEPT = 50  # the capture of each holds at most 200,000 characters


class ClippedOutputs:
    """The latest results that were clipped. Each is stored as redacted, and only in memory."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def clip(self, text: str, limit: int) -> str:
        """Keep both ends of `text`, with a line between that says how to read the rest."""
        if len(text) <= limit:
            return text
        # From the text, so that an id from before a restart cannot name another result.
        name = "o" + hashlib.sha256(encodable(text).encode()).hexdigest()[:6]
        self._texts.pop(name, None)
        self._texts[name] = text
        if len(self._texts) > _MOST_KEPT:
            del self._texts[next(iter(self._texts))]
        half = limit // 2
        return f"{text[:half]}\n{_gap(name, half, len(text) - half)}\n{text[-half:]}"

    def page(self, name: str, offset: int, limit: int) -> str:
        """Up to `limit` characters of a clipped result. Raises `LookError` if there are none."""
        if (text := self._texts.get(name)) is None:
            raise LookError(
                f"no clipped result has the id {name!r}. Only the latest {_MOST_KEPT} of this "
                "kernel are kept."
            )
        if offset >= len(text):
            raise LookError(f"that result has only {len(text):,} characters.")
        end = offset + limit
        if end >= len(text):
            return f"{text[offset:]}\n[The end of this result.]"
        return f"{text[offset:end]}\n{_gap(name, end, len(text))}"

    def clear(self) -> None:
        self._texts.clear()


def _gap(name: str, start: int, end: int) -> str:
    return f'[… {end - start:,} characters are left out: read_output("{name}", {start}) …]'

"""Turning a file's bytes into text."""

from typing import NamedTuple


class Decoded(NamedTuple):
    text: str  # with no byte-order mark, and with its line ends as they were
    encoding: str  # Python's name. It is a guess unless it starts with "utf"

    @property
    def note(self) -> str:
        """Say what its reader has to know. Empty for UTF-8."""
        if self.encoding == "utf_8":
            return ""
        guess = "" if self.encoding.startswith("utf") else ", by a guess"
        return f"the encoding is {self.encoding}{guess}"


def decode(data: bytes) -> Decoded | None:
    """Read bytes as UTF-8, UTF-16 or UTF-32, or else as Windows-1252. None if they are no text."""
    from charset_normalizer import from_bytes

    # With more to choose from or to judge by, it takes some UTF-8 for cp1252, and "£3" for cp932.
    best = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=1000,
        preemptive_behaviour=False,
    ).best()
    if best is None or "\0" in str(best)[:8000]:  # git's test for a binary file
        return None
    return Decoded(str(best).removeprefix("\ufeff"), best.encoding)

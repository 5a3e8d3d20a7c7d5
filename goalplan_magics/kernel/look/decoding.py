"""Turning a file's bytes into text."""

from typing import NamedTuple

# What editors and spreadsheets save. Among all that Python has, a few accents fit too many.
_ENCODINGS = [
    "utf_8", "utf_16", "utf_32", "cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256",
    "gb18030", "big5", "cp932", "cp949",
]  # fmt: skip
# Taken off the library's measure of disorder. Other text is hardly ever valid UTF-8.
_HEAD_START = {"utf_8": 1000.0, "cp1252": 0.15}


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
    """Read bytes in the likeliest ordinary encoding. None if they are no text."""
    from charset_normalizer import CharsetMatch, from_bytes

    def disorder(match: CharsetMatch) -> float:
        return match.chaos - max(_HEAD_START.get(name, 0) for name in match.could_be_from_charset)

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1000, preemptive_behaviour=False)
    best = min(matches, key=disorder, default=None)
    if best is None or "\0" in str(best)[:8000]:  # git's test for a binary file
        return None
    encoding = min(best.could_be_from_charset, key=_ENCODINGS.index)
    return Decoded(str(best).removeprefix("\ufeff"), encoding)

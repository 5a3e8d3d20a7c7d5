"""Finding the bullet, number or tick box that opens a line of a goal."""

import re
import unicodedata
from typing import Literal, NamedTuple

# "1.", "(a)", "iv)", "1.2.", "二、", "**3:**". Full-width punctuation is made ASCII first.
_LABEL = re.compile(
    r"[*_]{0,2}[(\[【]?(?:(?P<number>\d{1,3}(?:\.\d{1,3})*[a-z]?)|[^\W\d_]|[ivx]{2,4}|[IVX]{2,4})"
    r"(?P<end>[)\]】、]|\.\)?|(?(number)[:/]|(?!)))(?:[*_]{1,2}(?=\s))?"
)
_SECTION_NUMBER = re.compile(r"\d{1,3}(?:\.\d{1,3})+(?![\d,])")
_BOX = re.compile(r"\[\s?\]\s*|[\[(]\s?[^\s)\]]?\ufe0f?\s?[\])](?:\s+|$)")
# Word's bullets paste as a letter from a symbol font, and its second level as "o".
_LETTER_BULLET = re.compile(r"(?:o\s|[^\W\d_](?:\t|\s\s|\ufe0f)|\d\ufe0f?\u20e3)\s*+(?![=+*/-]?=)")
# "x is…", "R1: …", "2024 sales…". "A" and "I" are words.
_MAY_BE_LABEL = re.compile(r"(?![AaI]\s)[^\W\d_][\s:]|[^\W\d_]{1,3}-?\d{1,3}[.:)]\s|\d\S*\s")
_LONGEST_MARK = 8  # characters, as in an emoji that is joined from several
_NEGATION = re.compile(r"CROSS MARK|\bX\b|\bNOT?\b|PROHIBITED")  # in a character's Unicode name


class MarkedLine(NamedTuple):
    kind: Literal["marked", "doubtful", "plain"]  # doubtful: the mark may be part of a sentence
    text: str  # without its mark, unless that may carry meaning, as "≥" and "3.5" do


def read_mark(line: str) -> MarkedLine:
    """Find the bullet, number or tick box that a stripped, non-empty line starts with.

    No list of marks can be whole, so this goes by Unicode's categories and the line's shape.
    Markdown's list items are only a few of them, so its parser is no help here.
    """
    if length := _label_length(line):
        return _without_mark(line, length)
    if _SECTION_NUMBER.match(line):
        return MarkedLine("marked", line)
    length = next((n for n, char in enumerate(line) if _is_in_word(char)), len(line))
    if not length:
        is_doubtful = _MAY_BE_LABEL.match(line) or (line[0].isnumeric() and not line.isascii())
        return MarkedLine("doubtful" if is_doubtful else "plain", line)
    mark = line[:length].split()[0]
    if len(mark) > _LONGEST_MARK:
        return MarkedLine("doubtful", line)
    if line[len(mark) : len(mark) + 1].strip():  # no space follows it
        return _read_attached(line, mark)
    if _carries_meaning(mark, line[len(mark) :].lstrip()):
        return MarkedLine("marked", line)
    return _without_mark(line, len(mark))


def opening_emoji(line: str) -> str:
    """Return the emoji that a line starts with, if any: a wide symbol, or a picture."""
    first = line[:1]
    is_picture = first and unicodedata.category(first) == "So"
    is_emoji = is_picture and (unicodedata.east_asian_width(first) == "W" or line[1:2] == "\ufe0f")
    return first if is_emoji else ""


def _label_length(line: str) -> int:
    """Return the length of the number, letter or tick box that opens a line, or 0."""
    if found := _BOX.match(line) or _LETTER_BULLET.match(line):
        return found.end()
    if not (label := _LABEL.match("".join(map(_plain_form, line[:24])))):
        return 0
    after, end = line[label.end() : label.end() + 1], label["end"]
    # Not "e.g.", "3.5" or "10:30".
    is_closed = end not in ".:/" or (label["number"] and end != "/" and not after.isdigit())
    return label.end() if is_closed or not after.strip() else 0


def _read_attached(line: str, mark: str) -> MarkedLine:
    """Read a line whose mark has no space after it, and so may be part of a word."""
    first, rest = mark[0], line[len(mark) :]
    category = unicodedata.category(first)
    if category in ("Ps", "Pi") or first in "\"'`*_":
        closers = [c for c in rest if c == first or unicodedata.category(c) in ("Pe", "Pf", "Pi")]
        if first in closers or (closers and first not in "*_"):
            return MarkedLine("plain", line)  # a word in quotes, brackets or emphasis
    is_sign = rest[0].isdigit() and category in ("Pd", "Sm")
    # ".csv", "/tmp", "$5", "¿Qué": these belong to the word.
    is_part = (first.isascii() and first not in "-+*") or category in ("Sc", "Ps", "Pi")
    if is_sign or is_part or first in "¿¡":
        return MarkedLine("doubtful", line)
    if _carries_meaning(first, rest):
        return MarkedLine("marked", line)
    return _without_mark(line, len(re.split("[`\"'(\\[]", mark)[0]))


def _carries_meaning(mark: str, rest: str) -> bool:
    """Whether a mark is part of what the line says, as "≥", "$" and a cross are."""
    first = mark[0]
    category = unicodedata.category(first)
    if first.isascii():
        is_bound = first in "<>=" and rest[:1].isdigit()
        return is_bound or (len(mark) == 1 and first not in "-+*>")
    is_relation = category == "Sm" and unicodedata.mirrored(first)
    return bool(is_relation or category == "Sc" or _NEGATION.search(unicodedata.name(first, "")))


def _without_mark(line: str, length: int) -> MarkedLine:
    rest = line[length:].lstrip()
    box = _BOX.match(rest) if rest.startswith("[") else None
    return MarkedLine("marked", rest[box.end() :] if box else rest)


def _is_in_word(char: str) -> bool:
    """Whether it is a letter or digit, which "①", "Ⅳ" and the Japanese dash "ー" are not."""
    is_fraction = "fraction" in unicodedata.decomposition(char)
    return is_fraction or unicodedata.category(char) in ("Lu", "Ll", "Lt", "Lo", "Nd")


def _plain_form(char: str) -> str:
    """Return the ASCII form of full-width punctuation."""
    plain = unicodedata.normalize("NFKC", char)
    return plain if len(plain) == 1 and unicodedata.category(char)[0] == "P" else char

"""Finding secrets whose values we know: whole, escaped, wrapped over lines, or in pieces."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ..core.text import Span
from .escapes import escaped_forms

SHORTEST_SECRET = 8  # anything shorter would mask ordinary words and numbers

# Text is sampled. Any SHORTEST_SECRET characters in a row hold one whole sample.
_SAMPLE, _STRIDE = 5, 4
_MOST_PLACES = 8  # of one sample in a secret that repeats itself
_LONG_PIECE = 16
_FEWEST_RANDOM = 4

# The parts of a secret that any text might hold too: words, numbers, separators and escapes.
_SEPARATOR = re.compile(r"""\\[nrt]|%[0-7][0-9A-F]|&#?\w{2,4};|[-_./,:=@"'\\\s]""")
_WORDS_AND_NUMBERS = re.compile(
    r"(?<![A-Za-z0-9])(?:[a-z]{1,2}"
    r"|(?:[A-Z]?[a-z]{3,15}+(?![a-z])|[A-Z]{3,15}+(?![A-Z])|\d{1,10}+(?!\d))++)(?![A-Za-z0-9])"
)
_WORD_OR_NUMBER = re.compile(r"[\W_]?(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,15})[\W_]?")
# An ellipsis, our own mark for a gap, or the break between two of pprint's string literals.
_CUT = r"""(?:\.\.\.|…|\n\[…|…\]\n|['"]\n *b?['"])"""
_CUT_AFTER, _CUT_BEFORE = re.compile(_CUT), re.compile(rf"{_CUT}\Z")
_SPACE = r"(?:\s|\\+[nrt])"
_WRAPPED_SPACE = rf"""(?:\\*['"]{_SPACE}++b?\\*['"]|{_SPACE})+"""


class _Form:
    """One spelling of a secret."""

    def __init__(self, text: str) -> None:
        self.text = text

    def whole(self, text: str) -> Iterator[Span]:
        if all(word in text for word in self._words):  # compiling takes far longer
            yield from (found.span() for found in self._pattern.finditer(text))

    def pieces(self, text: str, samples: list[int]) -> Iterator[Span]:
        """`samples` are the places in `text` whose sample occurs in this form."""
        form, done = self.text, 0
        for at in samples:
            if at + _SAMPLE <= done:
                continue
            for offset in islice(_places(text[at : at + _SAMPLE], form), _MOST_PLACES):
                shift, first, last = at - offset, offset, offset + _SAMPLE
                while first and first + shift and form[first - 1] == text[first + shift - 1]:
                    first -= 1
                while last < len(form) and text.startswith(form[last], last + shift):
                    last += 1
                if last - first >= SHORTEST_SECRET:
                    done = max(done, last + shift)
                    if self._gives_away(first, last, text, shift):
                        yield first + shift, last + shift

    def _gives_away(self, first: int, last: int, text: str, shift: int) -> bool:
        """Whether this piece came from the secret, and is not a word that the secret holds too."""
        size, start, end = last - first, first + shift, last + shift
        if size >= _LONG_PIECE and 2 * size >= len(self.text):
            return True
        # A secret may hold dots or quotes itself, so the match can run into the mark of the cut.
        if first == 0 and any(_CUT_AFTER.match(text, end - back) for back in range(3)):
            return True
        if last == len(self.text) and _CUT_BEFORE.search(text, max(start - 80, 0), start):
            return True
        random = len(self._random_part[first:last].replace(" ", ""))
        return random >= _FEWEST_RANDOM and not _WORD_OR_NUMBER.fullmatch(text, start, end)

    @cached_property
    def _random_part(self) -> str:
        """The form, with spaces in place of its ordinary parts."""
        text = self.text
        for ordinary in (_SEPARATOR, _WORDS_AND_NUMBERS):
            text = ordinary.sub(lambda found: " " * len(found[0]), text)
        return text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        if self.text.isalpha():  # the password `postgres` is no part of `postgresql`
            return re.compile(rf"(?:(?<![a-z])|(?<=\\[nrt])){self.text}(?![a-z])")
        return re.compile(_WRAPPED_SPACE.join(map(re.escape, self._words)))

    @cached_property
    def _words(self) -> list[str]:
        return re.split(rf"(?<=[^\s\\]){_SPACE}+(?=\S)", self.text)


class KnownSecrets:
    """The time that a search takes depends on the text, and hardly on how many secrets it knows."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._forms_by_sample: dict[str, list[_Form]] = {}

    def __contains__(self, secret: str) -> bool:
        return secret in self._secrets

    def add(self, secret: str) -> None:
        if len(secret) < SHORTEST_SECRET or secret in self._secrets:
            return
        self._secrets.add(secret)
        # Its lines count too, as a table or a log may put other text between them.
        lines = [line.strip() for line in secret.splitlines()]
        for text in escaped_forms(secret).union(s for s in lines if len(s) >= SHORTEST_SECRET):
            form = _Form(text)
            for sample in {text[at : at + _SAMPLE] for at in range(len(text) - _SAMPLE + 1)}:
                if not sample.isspace():
                    self._forms_by_sample.setdefault(sample, []).append(form)

    def find(self, text: str) -> Iterator[Span]:
        index, hits = self._forms_by_sample, dict[_Form, list[int]]()
        for at in range(0, len(text) if index else 0, _STRIDE):
            for form in index.get(text[at : at + _SAMPLE], ()):
                hits.setdefault(form, []).append(at)
        for form, samples in hits.items():
            yield from form.whole(text)
            yield from form.pieces(text, samples)


def _places(sample: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(sample, at + 1)) >= 0:
        yield at

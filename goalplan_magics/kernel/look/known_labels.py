"""Which labels a model has been sent in other text, and taking the rest out of a text.

Nothing can tell a header from a customer's name, so no label is judged by what it looks like.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from ...core.sharing import Labels
from ...introspection.objects import is_exactly
from ...tables import adapter_of, is_table, lazy_adapter_of
from .describe import describe

_PLACEHOLDER = "<label withheld>"
_MOST_PARTS = 100_000  # of the dicts and lists whose keys are searched
_ERROR = re.compile(r"(?m)^([\w.]+(?:Error|Exception)): ")
# How an error offers names: in a list, or between the double quotes of SQL and polars.
_LIST = re.compile(r"\[[^\[\]]*\]")
_ITEM = re.compile(r"""(['"])(.+?)\1""")
_QUOTED_NAME = re.compile(r""""([^"'\n]+)"(?!\w)""")
_WORD = re.compile(r"\w+")
# What goes on with a word, or with a number such as 3.5 or 2024-01-31.
_NOT_AFTER = r"(?<!\w)(?!(?<=\d[.:/-])\d)"
_NOT_BEFORE = r"(?!\w)(?!(?<=\d)[.:/-]\d)"


class KnownLabels:
    def __init__(self) -> None:
        self._texts: dict[str, Labels] = {}
        self._words: dict[str, Labels] = {}  # of those texts, so that few labels need a search

    def add(self, text: str, under: Labels = Labels.WRITTEN) -> None:
        """Note text that is sent with the user's leave. Its labels may be told from `under` up."""
        self._texts[text] = min(under, self._texts.get(text, under))
        for word in set(_WORD.findall(text)):
            self._words[word] = min(under, self._words.get(word, under))

    def holds(self, text: str) -> bool:
        return any(text in each for each in self._texts)

    def may_tell(self, label: str, labels: Labels) -> bool:
        if labels >= Labels.OF_TABLES:
            return True
        return any(self._has(form, labels) for form in _forms(label))

    def _has(self, form: str, labels: Labels) -> bool:
        words = _WORD.findall(form)
        if any(self._words.get(word, Labels.ALL) > labels for word in words):
            return False
        if words == [form] and not form[0].isdigit():
            return True
        return any(_stands_in(form, text) for text, under in self._texts.items() if under <= labels)


def without_labels(
    text: str, source: str, values: Iterable[object], may_tell: Callable[[str], bool]
) -> str:
    """Replace each label of `values` in `text`, unless it may be told or stands in `source`."""
    error = _ERROR.search(text)
    if error and error[1] == "NameError":  # it quotes only code
        return text
    offered = _offered_in(text[error.end() :]) if error else []
    found = {
        form
        for label in chain(offered, _labels_in(values))
        if label in text or not label.isidentifier()  # a quick test, as a dict may be huge
        for form in _forms(label)
        if _stands_in(form, text) and not (_stands_in(form, source) or may_tell(label))
    }
    if not found:
        return text
    longest_first = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
    return re.sub(f"{_NOT_AFTER}(?:{longest_first}){_NOT_BEFORE}", _PLACEHOLDER, text)


def _offered_in(message: str) -> list[str]:
    """The names that an error lists, which may be of a table that no variable holds."""
    items = (item for listed in _LIST.findall(message) for _, item in _ITEM.findall(listed))
    return [*items, *_QUOTED_NAME.findall(message)]


def _forms(label: str) -> set[str]:
    """As it prints, and as it stands between a literal's quotes."""
    return {label, repr(label)[1:-1], label.replace("'", "\\'"), label.replace('"', '\\"')}


def _stands_in(form: str, text: str) -> bool:
    """Whether it is there whole, and not only as a part of a longer word or number."""
    if not form.strip() or (start := text.find(form)) < 0:
        return False
    return bool(re.compile(_NOT_AFTER + re.escape(form) + _NOT_BEFORE).search(text, start))


def _labels_in(values: Iterable[object]) -> Iterator[str]:
    """The texts that name a column, an index, a field or a dict's entry, however deep."""
    waiting, room = deque[Any](values), _MOST_PARTS
    while waiting:
        value, parts = waiting.popleft(), list[object]()
        labels: Iterable[object] = ()
        if issubclass(type(value), dict):
            labels, parts = dict.keys(value), list(islice(dict.values(value), room))
        elif type(value) is list or type(value) is tuple:
            parts = list(value[:room])
        elif adapter := adapter_of(value):
            names = adapter.column_names(value) if is_table(value) else [value.name]
            labels = [*names, *(name for name, _ in adapter.index_levels(value))]
        elif is_exactly(type(value), "numpy.ndarray", "numpy.recarray"):
            labels = value.dtype.names or ()
        elif lazy_adapter_of(value) or is_exactly(type(value), "duckdb.DuckDBPyRelation"):
            labels = _described_labels(value)
        yield from (label for label in labels if type(label) is str)
        levels = (level for label in labels if type(label) is tuple for level in label)
        yield from (level for level in levels if type(level) is str)
        waiting += parts
        room -= len(parts)


def _described_labels(value: object) -> list[str]:
    found: dict[str, bool] = {}
    describe(value, lambda label: found.setdefault(label, True))
    return list(found)

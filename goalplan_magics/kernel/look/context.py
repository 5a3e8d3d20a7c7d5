"""Telling a model what changed in the notebook since its last request.

A label (of a column, an index or a dict's entry) is told only after a yes, or if it stands in text
that is sent anyway. Nothing can tell a header from a customer's name, so none is judged by its
looks.
"""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from ...analysis.values import user_variables
from ...core.events import CellEnded
from ...core.history import RunHistory
from ...core.model import Message
from ...core.sharing import Labels
from ...core.text import Mask, counted, head_and_tail, one_line, paragraphs
from ...core.workspace import Sharing
from ...introspection.objects import is_exactly
from ...masking import Masker
from ...tables import adapter_of, is_table, lazy_adapter_of
from ..cells import CellWatcher
from ..run.outputs import as_image
from ..scope import NotebookFile
from .describe import WITHHELD, IsShown, columns_in, describe, describe_tables, has_tables
from .profile import SECONDS, profile

_MOST_VARIABLES = 40
_MOST_VARIABLE_CHARS = 4000
_MOST_CELLS = 8
_CELL_CHARS = 1000
_MOST_EARLIER_CELLS = 30
_NOTE_CHARS = 2000
_MOST_NOTES_CHARS = 12_000
_MOST_PICTURES = 4
_MOST_TABLES = 4
_HOW_TO_SEE = (
    "To see withheld labels, call inspect on their variable, which asks the user. "
    "Until then, do not guess them or print them."
)
_NOT_SHARED = "The user has not shared the withheld labels. Do not guess them."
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


class _Description(NamedTuple):
    text: str
    labels: list[str]  # that it shows
    is_whole: bool  # it leaves out no label for want of a yes


class NotebookContext:
    """The half of the core's `Workspace` that describes. It sends only what is new."""

    def __init__(
        self,
        shell: Any,
        history: RunHistory,
        cells: CellWatcher,
        file: NotebookFile,
        mask: Masker,
        redact: Mask,
    ) -> None:
        self.shell, self._history, self._mask = shell, history, mask
        self._watcher, self._file, self._redact = cells, file, redact
        self._cells_told = 0
        self.reset()

    def reset(self) -> None:
        """Forget all that was sent, as a new conversation holds none of it."""
        self._known_labels = _KnownLabels()
        self.forget()

    def forget(self) -> None:
        """Forget the variables, notes and earlier cells that were told, to tell them again."""
        # Ids and not the objects, so that we keep nothing of the user's alive.
        self._known: dict[str, tuple[int, str]] = {}
        self._withheld: set[str] = set()  # the variables that were told with labels left out
        self._labels = Labels.LOOKED_AT  # as the agent was last told them
        self._columns_told: dict[str, str] = {}  # by variable
        self._summaries: dict[str, str] = {}
        self._summarised: set[str] = set()  # those whose summary is up to date
        self._earlier_told = 0
        self._notes_told: list[str] = []

    def note_sent(self, text: str, under: Labels) -> None:
        self._known_labels.add(text, under)

    def _note_code(self, code: str) -> None:
        """Mark the profiles of the variables that this code names as out of date."""
        self._summarised.difference_update(re.findall(r"\w+", code))

    def changes(self, sharing: Sharing, labels: Labels, *, can_look: bool) -> Message:
        cells, share = self._history.cells[self._cells_told :], sharing.words
        self._cells_told += len(cells)
        if cells:
            self._summarised.clear()
        pictures = [p for cell in cells for p in cell.pictures if "figures" in share]
        images = tuple(filter(None, map(as_image, pictures[-_MOST_PICTURES:])))
        text = paragraphs(
            self._notes() if "notes" in share else "",
            self._earlier_cells() if "history" in share else "",
            self._new_cells(cells, sharing),
            f"The user's cells drew {counted(len(pictures), 'figure')}." if images else "",
            self._variables(labels, _HOW_TO_SEE if can_look else _NOT_SHARED),
            self._values() if "values" in share else "",
        )
        return Message("user", text, images=images)

    def owes_labels(self, labels: Labels) -> bool:
        """Whether a yes has come for labels that were withheld."""
        return bool(self._withheld) and labels > self._labels

    def withheld_from(self, sharing: Sharing, labels: Labels) -> list[str]:
        """Name the variables whose next description would leave labels out."""
        self._note_next_cells(sharing)
        described = self._descriptions(user_variables(self.shell), labels)
        return [name for name, each in described.items() if not each.is_whole]

    def _as_last_told(self, name: str) -> str:
        """Return a variable's description as the agent was last told it."""
        return self._known.get(name, (0, ""))[1]

    def described(self, names: Iterable[str], labels: Labels) -> str:
        """Describe these variables for a model that may not have the agent's labels."""
        variables = user_variables(self.shell)
        found = self._descriptions({n: variables[n] for n in names if n in variables}, labels)
        fitted = _fitted([f"{one_line(name, 80)}: {each.text}" for name, each in found.items()])
        return "Variables:\n" + "\n".join(fitted) if fitted else ""

    def without_labels(self, text: str, source: str, sharing: Sharing, labels: Labels) -> str:
        if labels >= Labels.OF_TABLES:
            return text
        self._note_next_cells(sharing)
        may_tell = partial(self._known_labels.may_tell, labels=labels)
        return _without_labels(text, source, user_variables(self.shell).values(), may_tell)

    def _note_next_cells(self, sharing: Sharing) -> None:
        """Count the labels in the cells that the next request will send as known."""
        if sharing.cells:
            for cell in self._history.cells[self._cells_told :][-_MOST_CELLS:]:
                self._shared(cell.source)

    def _shared(self, text: str, limit: int = _CELL_CHARS) -> str:
        """Clip a part of the notebook that is sent, and note the labels that it gives away."""
        self._known_labels.add(clipped := head_and_tail(self._redact(text), limit))
        return clipped

    def _notes(self) -> str:
        notes, told = [n.strip() for n in self._file.notes() or () if n.strip()], self._notes_told
        new, chars_left = [], _MOST_NOTES_CHARS
        for note in (note for note in dict.fromkeys(notes) if note not in told):
            clipped = self._shared(note, _NOTE_CHARS)
            chars_left -= len(clipped)
            if chars_left < 0:
                break  # the rest go with the next request
            new.append(clipped)
            told.append(note)
        return "The user's markdown cells, new or changed:\n" + "\n---\n".join(new) if new else ""

    def _earlier_cells(self) -> str:
        cells = [CellEnded(*cell) for cell in self._watcher.before_load[self._earlier_told :]]
        self._earlier_told += len(cells)
        return self._listed("Earlier, the user ran", cells, _MOST_EARLIER_CELLS, self._source)

    def _new_cells(self, cells: list[CellEnded], sharing: Sharing) -> str:
        def told(cell: CellEnded) -> str:
            parts = [self._source(cell)] if sharing.cells else []
            for name, text in (("Output", cell.output), ("Error", cell.error)):
                if text and "outputs" in sharing.words:
                    parts.append(f"{name}:\n{self._shared(text)}")
            return "\n".join(parts)

        return self._listed("The user ran", cells, _MOST_CELLS, told)

    def _source(self, cell: CellEnded) -> str:
        code = f"```python\n{self._shared(cell.source)}\n```" if cell.source else ""
        parts = self._shared(cell.exchange), code, "" if cell.ok else "(that cell failed)"
        return "\n".join(filter(None, parts))

    def _listed(
        self, heading: str, cells: list[CellEnded], most: int, told: Callable[[CellEnded], str]
    ) -> str:
        shown = "\n".join(filter(None, map(told, cells[-most:])))
        omitted = len(cells) - most
        aside = f" (after {counted(omitted, 'earlier cell')})" if omitted > 0 else ""
        return f"{heading}{aside}:\n{shown}" if shown else ""

    def _descriptions(self, variables: dict[str, Any], labels: Labels) -> dict[str, _Description]:
        may_tell = partial(self._known_labels.may_tell, labels=labels)
        return {name: _described(value, labels, may_tell) for name, value in variables.items()}

    def _variables(self, labels: Labels, advice: str) -> str:
        """List the new, changed and removed variables. `advice` follows withheld labels."""
        before, variables = self._known, user_variables(self.shell)
        found = self._descriptions(variables, labels)
        self._known = {name: (id(value), found[name].text) for name, value in variables.items()}
        changed = [name for name, now in self._known.items() if before.get(name) != now]
        self._summarised.difference_update(changed)
        self._columns_told = {n: s for n, s in self._columns_told.items() if n in variables}
        lines = {}
        for name in changed:
            if line := self._change(name, variables[name], before.get(name), found[name]):
                lines[name] = line
        lines |= {name: f"removed {one_line(name, 80)}" for name in before if name not in variables}
        self._withheld, self._labels = {name for name in found if not found[name].is_whole}, labels
        fitted = _fitted(list(lines.values()))
        sent = [name for name in changed if lines.get(name) in fitted]
        for name in sent:
            self._columns_told[name] = columns_in(found[name].text)
            # A yes may end with its run, and what was sent stays sent.
            self._known_labels.add("\n".join(found[name].labels), Labels.LOOKED_AT)
        if self._withheld.intersection(sent):
            fitted.append(advice)
        return "Variables:\n" + "\n".join(fitted) if fitted else ""

    def _change(
        self, name: str, value: object, was: tuple[int, str] | None, now: _Description
    ) -> str:
        """Write the line for a new or changed variable, or "" if the model has all of it."""
        text, is_changed = now.text, was is not None
        if was and _is_same_size(was, self._known[name]):
            if has_tables(value) and not now.is_whole:
                return ""  # a yes has ended, and the model has its tables
            is_changed = name not in self._withheld  # else more of its labels are told
            if not is_changed and self._known_labels.holds(f"{name}: {text}"):
                return ""  # a look has shown it
        columns = columns_in(text)
        if columns and self._columns_told.pop(name, "") == columns and now.is_whole:
            text = text.replace(columns, "the same columns as before", 1)
            self._columns_told[name] = columns
        # A new one is not marked "new", as a model may take that for a request to make it.
        return f"{'changed ' if is_changed else ''}{one_line(name, 80)}: {text}"

    def _values(self) -> str:
        """Profile the changed tables, newest first. Those past a limit go with the next request."""
        deadline, new = time.monotonic() + SECONDS, list[str]()
        for name, value in reversed(user_variables(self.shell).items()):
            if time.monotonic() > deadline or len(new) == _MOST_TABLES:
                break
            if name not in self._summarised:
                self._summarised.add(name)
                summary = profile(value, deadline, self._mask.for_now())
                if summary and summary != self._summaries.get(name):
                    self._summaries[name] = summary
                    new.append(f"Values of {one_line(name, 80)}:\n{summary}")
        return paragraphs(*new)


def _described(value: object, labels: Labels, may_tell: IsShown) -> _Description:
    if has_tables(value):
        if labels is Labels.ALL:
            return _Description(describe_tables(value), [], is_whole=True)
        return _Description(f"{describe(value)}, tables {WITHHELD}", [], is_whole=False)
    answers: dict[str, bool] = {}
    text = describe(value, lambda label: answers.setdefault(label, may_tell(label)))
    return _Description(text, [label for label in answers if answers[label]], all(answers.values()))


def _is_same_size(before: tuple[int, str], now: tuple[int, str]) -> bool:
    """Whether it is the same object, and its descriptions agree up to their labels."""
    sizes = {re.split(r": |, tables", text)[0] for _, text in (before, now)}
    return before[0] == now[0] and len(sizes) == 1


def _fitted(lines: list[str]) -> list[str]:
    """Keep as many lines as fit: those of tables and arrays first, and then the newest."""
    by_interest = sorted(lines, key=lambda line: " rows x " in line or "shape (" in line)[::-1]
    kept, room = set(), _MOST_VARIABLE_CHARS
    for line in by_interest[:_MOST_VARIABLES]:
        if len(line) <= room:
            kept.add(line)
            room -= len(line)
    more = [f"and {len(lines) - len(kept):,} more"] if len(kept) < len(lines) else []
    return [line for line in lines if line in kept] + more


# Labels


class _KnownLabels:
    """The texts that a model has been sent, and so the labels that it knows."""

    def __init__(self) -> None:
        self._texts: dict[str, Labels] = {}
        self._words: dict[str, Labels] = {}  # of those texts, so that few labels need a search

    def add(self, text: str, under: Labels = Labels.WRITTEN) -> None:
        """Note text that is sent with the user's leave. Its labels may be told from `under` up."""
        self._texts[text] = min(under, self._texts.get(text, under))
        for word in set(_WORD.findall(text)):
            self._words[word] = min(under, self._words.get(word, under))

    def holds(self, text: str) -> bool:
        """Whether this was sent, as a part of any text."""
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


def _without_labels(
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
    """List the names that an error offers, which may be of a table that no variable holds."""
    items = (item for listed in _LIST.findall(message) for _, item in _ITEM.findall(listed))
    return [*items, *_QUOTED_NAME.findall(message)]


def _forms(label: str) -> set[str]:
    """Return a label as it prints, and as it stands between a literal's quotes."""
    return {label, repr(label)[1:-1], label.replace("'", "\\'"), label.replace('"', '\\"')}


def _stands_in(form: str, text: str) -> bool:
    """Whether it is there whole, and not only as a part of a longer word or number."""
    if not form.strip() or (start := text.find(form)) < 0:
        return False
    return bool(re.compile(_NOT_AFTER + re.escape(form) + _NOT_BEFORE).search(text, start))


def _labels_in(values: Iterable[object]) -> Iterator[str]:
    """Yield the texts that name a column, an index, a field or a dict's entry, however deep."""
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

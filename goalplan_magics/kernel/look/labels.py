"""Telling a table's headers, which the model needs, from labels that were values in the data.

A label is suspected when the table's column axis has a name, when the code that made the table
pivots, or when it occurs as a value in another table. It is still sent if the model has it anyway:
as the header of an ordinary table, or from code that it wrote or was sent.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...analysis.tables import adapter_of, is_table
from ...analysis.tables.adapter import Column
from ...analysis.tables.origins import Origin, Reshape, Step, origins, steps_in, written_labels
from ...core.events import UserCodeRan
from ...core.history import RunHistory, RunRecord
from .describe import describe, label_text, shown_positions
from .profile import sample_rows

_SECONDS = 0.3  # for all searches of one request
_SOURCE_ROWS, _OTHER_ROWS = 10_000, 500  # searched in each column
_MOST_COLUMNS = 200
_INDICATORS = {"0", "1", "0.0", "1.0", "True", "False", "None", "nan", "<NA>"}


@dataclass
class _Finding:
    identity: int
    labels: list[str]
    suspected: set[str] = field(default_factory=set)
    seen_as_values: set[str] = field(default_factory=set)


class LabelFilter:
    def __init__(self, history: RunHistory) -> None:
        self._history = history
        self._findings: dict[str, _Finding] = {}
        self._headers: set[str] = set()
        self._written: set[str] = set()
        self._unread_code: list[str] = []
        self._running_code = ""
        self._steps: dict[tuple[str, bool], list[Step]] = {}

    def note_known_code(self, code: str, *, is_running: bool = False) -> None:
        """Code that the model has. What has only just run is not in the history yet."""
        self._unread_code.append(code)
        self._running_code = code if is_running else self._running_code

    def descriptions(self, variables: dict[str, Any]) -> dict[str, str]:
        texts, findings = {}, {}
        for name, value in variables.items():
            texts[name], labels = _with_labels(value)
            if labels:
                old = self._findings.get(name)
                is_same = old and (old.identity, old.labels) == (id(value), labels)
                findings[name] = old if old and is_same else _Finding(id(value), labels)
        if new := {n: f for n, f in findings.items() if f is not self._findings.get(n)}:
            self._examine(new, variables)
        self._findings |= findings  # a deleted table's stays, for those that were made from it
        self._running_code = ""
        for name, finding in findings.items():
            if withheld := self._withheld(finding):
                texts[name] = describe(variables[name], _is_not_in(withheld))
        return texts

    def _withheld(self, finding: _Finding) -> set[str]:
        while finding.suspected and self._unread_code:
            self._written |= written_labels(self._unread_code.pop())
        return (finding.suspected - self._written | finding.seen_as_values) - self._headers

    def _examine(self, new: dict[str, _Finding], variables: dict[str, Any]) -> None:
        made = origins(list(self._all_steps()), variables)
        search = _Search(variables, made)
        # A table that was made from another comes after it, as it has more sources.
        for name in sorted(new, key=lambda name: len(made.get(name, Origin()).sources)):
            finding, origin = new[name], made.get(name, Origin())
            labels = set(finding.labels) - _positions(variables[name])
            if unknown := labels - self._headers:
                finding.suspected = _by_reshape(variables[name], labels, origin.reshape)
                search.add_to(finding, name, labels, unknown)
            for source in origin.sources:
                for earlier in filter(None, (self._findings.get(source), new.get(source))):
                    finding.suspected |= earlier.suspected & labels
                    finding.seen_as_values |= earlier.seen_as_values & labels
            self._headers |= labels - finding.suspected - finding.seen_as_values

    def _all_steps(self) -> Iterator[Step]:
        for key in self._code():
            if key not in self._steps:
                self._steps[key] = steps_in(key[0], is_certain=key[1])
            yield from self._steps[key]

    def _code(self) -> Iterator[tuple[str, bool]]:
        """All that ran, each with whether it surely took effect."""
        for entry in self._history.entries:
            if isinstance(entry, UserCodeRan):
                yield entry.ran.code, True
                yield entry.ran.cut_short, False
            elif isinstance(entry, RunRecord):
                yield from ((piece.code, not entry.undo) for piece in entry.pieces)
                yield from ((failure.ran.cut_short, False) for failure in entry.failures)
        yield self._running_code, False


class _Search:
    """Looks for a table's labels among the values of the others, in a sample of their rows."""

    def __init__(self, variables: dict[str, Any], made: dict[str, Origin]) -> None:
        self._tables = {name: value for name, value in variables.items() if adapter_of(value)}
        self._made, self._started = made, time.monotonic()
        self._columns: dict[int, list[Column]] = {}
        self._counts: dict[tuple[int, int], Counter[str | None]] = {}

    def add_to(self, finding: _Finding, name: str, labels: set[str], unknown: set[str]) -> None:
        origin = self._made.get(name)
        sources = [other for other in self._tables if not origin or other in origin.sources]
        for other in dict.fromkeys([*sources, *self._tables]):
            is_source, is_itself = other in sources, id(self._tables[other]) == finding.identity
            if is_itself and not (origin and origin.has_computed_keys):
                continue
            if not is_itself and name in self._made.get(other, Origin()).sources:
                continue  # its values may have come from these labels, as after `melt`
            for column in self._columns_of(other, with_numbers=any(map(_is_numeric, unknown))):
                # The second half of the time is kept for sources, where a match is more likely.
                if time.monotonic() > self._started + (_SECONDS if is_source else _SECONDS / 2):
                    finding.suspected |= labels if is_source else set()
                    return
                found = self._matches(column, labels, _SOURCE_ROWS if is_source else _OTHER_ROWS)
                is_most = 2 * len(found) >= len(labels)
                # A data dictionary lists each header once. The column of a pivot repeats them.
                if is_source or (is_most and len(found) > 1 and max(found.values()) > 1):
                    finding.seen_as_values.update(found)
                    if (is_most or len(found) > 1) and not is_itself:
                        finding.suspected |= labels  # the sample may have missed the others

    def _columns_of(self, name: str, *, with_numbers: bool) -> list[Column]:
        table = self._tables[name]
        if id(table) not in self._columns and (adapter := adapter_of(table)):
            self._columns[id(table)] = []
            with suppress(Exception):
                _, width, *_ = *adapter.shape(table), 1
                columns = adapter.columns(table, range(min(width, _MOST_COLUMNS)))
                self._columns[id(table)] = adapter.index_columns(table) + columns
        return [column for column in self._columns[id(table)] if with_numbers or not column.ends]

    def _matches(self, column: Column, labels: set[str], most_rows: int) -> dict[str, int]:
        """By label, how often it occurs. An encoder puts the column's name before the value."""
        key = id(column), most_rows
        if key not in self._counts:
            self._counts[key] = _counted(column, most_rows)
        counts, own = self._counts[key], label_text(column.name)
        found = {n: counts[n] or counts[n.partition(f"{own}_")[2] or n] for n in labels - {own}}
        return {label: count for label, count in found.items() if count}


def _with_labels(value: object) -> tuple[str, list[str]]:
    labels: list[str] = []

    def note(label: str) -> bool:
        labels.append(label)
        return True

    return describe(value, note), labels


def _is_not_in(withheld: set[str]) -> Callable[[str], bool]:
    return lambda label: label not in withheld


def _is_numeric(label: str) -> bool:
    """Whether it could be the text of a number or a time."""
    return label.lstrip("-")[:1].isdigit()


def _counted(column: Column, most_rows: int) -> Counter[str | None]:
    with suppress(Exception):
        values = column.at(sample_rows(column.rows, most_rows))
        return Counter(value if type(value) is str else label_text(value) for value in values)
    return Counter()


def _positions(value: object) -> set[str]:
    """The labels that only number the columns."""
    if not (is_table(value) and (adapter := adapter_of(value))):
        return set()
    names = adapter.column_names(value)
    return {str(n) for n in shown_positions(len(names)) if label_text(names[n]) == str(n)}


def _by_reshape(value: object, labels: set[str], reshape: Reshape) -> set[str]:
    adapter = adapter_of(value)
    if reshape == Reshape.PIVOT or (adapter and adapter.has_named_column_axis(value)):
        return set(labels)
    if reshape == Reshape.DUMMIES and adapter and is_table(value):
        columns = adapter.columns(value, shown_positions(adapter.shape(value)[1]))
        return labels - set(_not_dummies(columns))
    return set(labels) if reshape else set()


def _not_dummies(columns: Iterable[Column]) -> Iterator[str]:
    """Dummies hold 0 and 1. Once they are scaled, they still share a prefix."""
    by_label = {label_text(column.name) or "": column for column in columns}
    prefixes = Counter(label.partition("_")[0] for label in by_label)
    for label, column in by_label.items():
        values = _counted(column, _OTHER_ROWS).keys()
        if prefixes[label.partition("_")[0]] == 1 and values - _INDICATORS:
            yield label

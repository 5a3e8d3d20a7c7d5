"""What an `assert` says of its values: in full for the user, and without rows for a model."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...analysis.source import NameFlow, names_in
from ...analysis.values import Namespace
from ...core.text import Mask, head_and_tail, one_line
from .assert_recorder import Recorder
from .tallies import Tally, failing_rows
from .value_text import (
    SHORT_TEXT,
    has_rows,
    in_brief,
    in_full,
    is_short_list,
    is_single,
    outline,
    without_rows,
)

MOST_VALUES = 6


class AssertReport:
    def __init__(
        self, recorder: Recorder, flow: NameFlow, scope: Namespace, mask: Mask, hide_labels: Mask
    ) -> None:
        """`flow` is of the whole check, with its set-up."""
        self._recorder, self._flow, self._scope, self._mask = recorder, flow, scope, mask
        self._hide_labels = hide_labels

    def passed(self) -> list[str]:
        """Single values, the short lists that it compared, and the shapes of the rest."""
        found = []
        for index, value in self._recorder.shown():
            source, is_compared = self._recorder.sources[index], index in self._recorder.operands
            is_shown = is_single(value) or (is_compared and self._may_send(source, value))
            text = in_brief(value, self._mask) if is_shown else outline(value)
            found.append(self._named(source, text))
        return found

    def failed(self, loop_names: Sequence[str], message: object) -> tuple[str, str]:
        """The failure with the user's rows, and without."""
        recorder = self._recorder
        index, tally = recorder.first_tally() or (0, None)
        values = {name: self._scope[name] for name in loop_names if name in self._scope}
        values |= {recorder.sources[at]: value for at, value in recorder.shown()}
        full, bare, sent = list[str](), list[str](), list[object]()
        for source, value in list(values.items())[:MOST_VALUES]:
            # A loop's variable that the assert does not read is the rest of a row.
            is_beside = source in loop_names and source not in recorder.names
            if self._may_send(source, value) and not is_beside:
                sent.append(value)
                full.append(self._named(source, in_full(value, self._mask)))
                bare.append(self._named(source, in_full(value, self._for_model)))
            else:
                bare.append(self._named(source, outline(value)))
                # Beside a count, the first rows of a table would only mislead.
                is_counted = tally and has_rows(value)
                full.append(
                    bare[-1] if is_counted else self._named(source, in_full(value, self._mask))
                )
        rows = self._failing_rows(index, tally) if tally else []
        words, bare_words = self._message(message)
        bare_rows = list(map(self._hide_labels, rows)) if _is_among(tally, sent) else []
        return (
            self._sentence(full, tally, words, rows),
            self._sentence(bare, tally, bare_words, bare_rows),
        )

    def _for_model(self, text: str) -> str:
        return self._hide_labels(self._mask(text))

    def _may_send(self, source: str, value: object) -> bool:
        """A short list that is taken from a table is some of its rows, unless it is its shape."""
        if not is_short_list(value):
            return is_single(value)
        if not value or source.endswith(".shape"):
            return True
        names = set(names_in(ast.parse(source)))
        if names & self._flow.bound:  # the set-up made it, out of anything that the check reads
            names |= self._flow.needed
        return not any(has_rows(self._scope.get(name)) for name in names)

    def _message(self, message: object) -> tuple[str, str]:
        if message is None:
            return "", ""
        words = head_and_tail(self._mask(str(message)).strip(), 600)
        if self._recorder.has_fixed_message or is_single(message):
            return words, self._hide_labels(words)
        if type(message) is str:
            return words, self._hide_labels(without_rows(words, SHORT_TEXT))
        return words, outline(message)

    def _failing_rows(self, index: int, tally: Tally) -> list[str]:
        recorder = self._recorder
        operands = {
            recorder.sources[inner]: value
            for inner, value in recorder.shown()
            if inner in recorder.operands and index < inner < recorder.ends[index]
        }
        flags, source = recorder.values.get(index), recorder.sources[index]
        with suppress(Exception):  # the count stands without them
            rows = failing_rows(tally, flags, source, operands, self._scope)
            return [one_line(self._mask(row), 200) for row in rows]
        return []

    def _named(self, source: str, text: str) -> str:
        return f"{one_line(self._mask(source), 60)} = {text}"

    def _sentence(
        self, values: list[str], tally: Tally | None, message: str, rows: list[str]
    ) -> str:
        text = f"{one_line(self._mask(self._recorder.sources[0]), 120)} is false"
        if facts := "; ".join([*values, str(tally)] if tally else values):
            text += ", where " + facts.replace("\n; ", "\n").replace(" \n", "\n").rstrip()
        if message:
            text += f" ({message})"
        return "\n".join([f"{text}, as at:", *rows]) if rows else text


def _is_among(tally: Tally | None, sent: list[Any]) -> bool:
    """Whether a loop's failing items are all in a short list or range that is sent in any case."""
    lists = [value for value in sent if is_short_list(value) or type(value) is range]
    parts = [part for item in tally.items for part in item.values()] if tally else []
    return bool(parts) and all(is_single(p) and any(p in each for each in lists) for p in parts)

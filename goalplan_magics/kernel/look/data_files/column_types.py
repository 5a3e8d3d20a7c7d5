"""Choosing each column's type: the one form that all of its values have, or else text."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .forms import FORMS, MISSING, POINT, Form, date_form, looks_like
from .sql import identifier, literal

_SAMPLE = 100  # values, which only spare us the forms that cannot fit
_IS_MISSING = f"regexp_full_match(v, {literal(MISSING)})"


def choose_forms(
    probe: Any, names: Sequence[str], options: Mapping[str, Any], *, trusts_points: bool
) -> tuple[dict[str, Form], list[str]]:
    """Find the forms of these columns of the table `cells`, and write the notes on them.

    With `trusts_points`, 1.234 is a fraction unless another column has decimal commas.
    """
    mark = options.get("decimal_separator")
    choices = [[form for form in each if not mark or form.mark in ("", mark)] for each in FORMS]
    if "dateformat" in options:
        choices.insert(0, [date_form("given_date", ".*", options["dateformat"])])
    columns = {name: _Column(probe, name, choices) for name in names}
    has_commas = any(each.forms and each.forms[0].mark == "," for each in columns.values())
    chosen, noted = dict[str, Form](), defaultdict[str, list[str]](list)
    for name, column in columns.items():
        if POINT in column.forms and trusts_points and not has_commas:
            column.forms = [POINT]
        if problem := column.why_text():
            noted[f"left as text, {problem}"].append(name)
        elif column.forms:
            chosen[name] = form = column.forms[0]
            marks = ", ".join(f"{mark!r} ({count:,})" for mark, count in column.others[form])
            for note in filter(None, [form.note, f"NULL for {marks}" if marks else ""]):
                noted[note].append(name)
    return chosen, [f"{', '.join(names)}: {note}" for note, names in noted.items()]


class _Column:
    def __init__(self, probe: Any, name: str, choices: Sequence[Sequence[Form]]) -> None:
        self._probe, self._column = probe, identifier(name)
        self._sample = [v for (v,) in self._select("v", f"NOT {_IS_MISSING} LIMIT {_SAMPLE}")]
        self.others: dict[Form, list[Any]] = {}  # the first values that lack it, with their counts
        fitting = ([form for form in forms if self._fits(form)] for forms in choices)
        self.forms = next(filter(None, fitting), []) if self._sample else []

    def why_text(self) -> str:
        """Say what keeps numbers or dates from a type. Empty if they have one, or it is prose."""
        if len(self.forms) > 1:
            first, last = self.forms[0], self.forms[-1]
            found = self._select("v", f"{first.value} <> {last.value} LIMIT 1")
            option = "decimal_separator" if first.mark else "dateformat"
            return f"as {found[0][0]!r} has two readings. Set {option}" if found else ""
        values = sum(looks_like(value) != "text" for value in self._sample)
        if self.forms or not values or 2 * values < len(self._sample):
            return ""
        late = [others[0][0] for others in self.others.values()]
        early = min(filter(None, (self._misfits(form) for each in FORMS for form in each)), key=len)
        return f"because of {(late[::-1] or early)[0]!r}"

    def _misfits(self, form: Form) -> list[str]:
        fits = re.compile(form.whole_pattern).fullmatch
        return [value for value in self._sample if not fits(value)]

    def _fits(self, form: Form) -> bool:
        if self._misfits(form):
            return False
        others = f"{form.value} IS NULL GROUP BY v ORDER BY {_IS_MISSING}, v LIMIT 5"
        self.others[form] = self._select("v, count(*)", others)
        return all(re.fullmatch(MISSING, value) for value, _ in self.others[form])

    def _select(self, what: str, where: str) -> list[Any]:
        values = f"SELECT {self._column} AS v FROM cells WHERE trim({self._column}) <> ''"
        return list(self._probe.execute(f"SELECT {what} FROM ({values}) WHERE {where}").fetchall())

"""Choosing each column's type: the form that all of its values have, or else text."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....core.text import counted
from .forms import FORMS, MISSING, POINT, Form, date_form, looks_like
from .sql import identifier, literal

_SAMPLE = 100  # values, which only spare us the forms that cannot fit


@dataclass(frozen=True)
class _Fit:
    forms: Sequence[Form] = ()  # several if they read the column in different ways
    missing: Sequence[tuple[str, int]] = ()  # the marks for a missing value, and their counts
    example: str = ""  # a value with two readings, or what keeps numbers or dates from a form
    mark: str = ""  # the decimal mark that its values prove


def choose_forms(
    probe: Any, names: Sequence[str], options: Mapping[str, Any], *, trusts_points: bool
) -> tuple[dict[str, Form], list[str]]:
    """Find the forms of these columns of the table `cells`, and write the notes on them.

    With `trusts_points`, 1.234 is a fraction unless another column has decimal commas.
    """
    given = [(date_form(options[k]),) for k in ("dateformat", "timestampformat") if k in options]
    mark = options.get("decimal_separator")
    rivals = [[form for form in each if not mark or form.mark in ("", mark)] for each in FORMS]
    fits = {name: _fit(probe, name, [*given, *rivals]) for name in names}
    marks = {fit.mark for fit in fits.values()}
    chosen, columns_by_note = dict[str, Form](), defaultdict[str, list[str]](list)
    for name, fit in fits.items():
        forms = fit.forms
        if len(forms) > 1 and forms[0].mark:  # the other columns may settle it
            known = marks | {"."} if trusts_points and POINT in forms else marks
            forms = [form for form in forms if form.mark in known] or forms
        if len(forms) == 1:
            chosen[name] = forms[0]
        for note in _notes(forms, fit):
            columns_by_note[note].append(name)
    return chosen, [f"{', '.join(names)}: {note}" for note, names in columns_by_note.items()]


def _notes(forms: Sequence[Form], fit: _Fit) -> list[str]:
    if len(forms) == 1:
        marks = ", ".join(f"{mark!r} ({counted(count, 'time')})" for mark, count in fit.missing)
        return list(filter(None, [forms[0].note, f"NULL for {marks}" if marks else ""]))
    if forms and forms[0].mark:
        return [f"left as text, as {fit.example!r} has two readings. Set decimal_separator"]
    if forms:
        return [f"left as text, as {fit.example!r} may have day or month first. Set dateformat"]
    return [f"left as text, because of {fit.example!r}"] if fit.example else []


def _fit(probe: Any, name: str, all_rivals: Sequence[Sequence[Form]]) -> _Fit:
    column = identifier(name)
    values = f"(SELECT {column} AS v, rowid AS at_row FROM cells WHERE trim({column}) <> '')"
    is_missing = f"regexp_full_match(v, {literal(MISSING)})"
    found = probe.execute(f"SELECT v FROM {values} WHERE NOT {is_missing} LIMIT {_SAMPLE}")
    sample = [value for (value,) in found.fetchall()]
    misfit = ""
    for rivals in all_rivals if sample else ():
        fitting, missing = list[Form](), []
        for form in rivals:
            if form.mark and any(form.mark == other.mark for other in fitting):
                continue
            if not all(map(re.compile(form.whole_pattern).fullmatch, sample)):
                continue
            others = probe.execute(
                f"SELECT v, count(*), {is_missing} FROM {values} WHERE {form.value} IS NULL "
                "GROUP BY v ORDER BY 3, min(at_row) LIMIT 5"
            ).fetchall()
            if others and not others[0][2]:
                misfit = others[0][0] if form is POINT or not misfit else misfit
            else:
                fitting.append(form)
                missing = [(mark, count) for mark, count, _ in others]
        if fitting:
            return _compared(probe, values, fitting, missing)
    if 2 * sum(looks_like(value) != "text" for value in sample) < len(sample):
        return _Fit()
    return _Fit(example=misfit or _odd_one(sample))


def _compared(
    probe: Any, values: str, fitting: Sequence[Form], missing: Sequence[tuple[str, int]]
) -> _Fit:
    """Keep a rival only if it reads some value in another way."""
    first, last = fitting[0], fitting[-1]
    if first is last:
        return _Fit([first], missing, mark=first.mark)
    differing = f"SELECT v FROM {values} WHERE {first.value} <> {last.value} LIMIT 1"
    if found := probe.execute(differing).fetchall():
        return _Fit([first, last], missing, found[0][0])
    return _Fit([first], missing)


def _odd_one(sample: Sequence[str]) -> str:
    """Find a value that lacks the form which most of the others have."""
    patterns = [re.compile(form.whole_pattern) for rivals in FORMS for form in rivals]
    misfits = ([value for value in sample if not each.fullmatch(value)] for each in patterns)
    fewest = min(misfits, key=len)
    return fewest[0] if fewest else ""

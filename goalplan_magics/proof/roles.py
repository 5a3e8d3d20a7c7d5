"""Whether a check tests a variable, or reads it as the truth or as the data to measure on.

Only what is tested may change. docs/caveats.md gives these rules in words.
"""

import ast
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from ..analysis.comparisons import Comparisons, Side
from ..analysis.data_flow import Sources
from ..analysis.source import identifiers
from ..analysis.values import ABSENT, Namespace, Place, is_atom, is_data, value_at

Kind = Literal["new", "function", "model", "setting", "data"]
_CODE = {"function", "model"}


class _Start(NamedTuple):
    """A place as it was when the run began."""

    kind: Kind
    type: type
    age: int  # the order in which the notebook's variables were first bound
    mention: int | None  # where the user's words first name it


class Roles:
    def __init__(self, check: ast.AST, namespace: Namespace, words: str, made: set[str]) -> None:
        """`made` are the variables that earlier runs of this work have created."""
        self._check = Comparisons(check, namespace)
        ages = {name: age for age, name in enumerate(namespace)}
        said = identifiers(words)
        self._start: dict[Place, _Start] = {}
        for place in self._check.reads:
            is_file = isinstance(place[0], Path)
            value = place[0] if is_file else value_at(place, namespace)
            names = identifiers(place[0].stem)[-1:] if is_file else reversed(place)
            mention = next((said.index(name) for name in names if name in said), None)
            kind = "new" if place[0] in made else _kind_of(value)
            self._start[place] = _Start(kind, type(value), ages.get(place[0], 0), mention)
        self.places = [place for place, start in self._start.items() if start.kind != "new"]

    def reads_only(self, place: Place) -> bool:
        return all(other[0] == place[0] for other in self._start)

    def is_named(self, place: Place) -> bool:
        return self._start[place].mention is not None

    def tests(self, place: Place, sources: Sources) -> bool:
        """`sources` tell what the run made the new value from."""
        sides = [side for side in self._check.sides if place in side.own]
        kind = self._start[place].kind
        if kind in _CODE:
            return self._tests_code(place, sides)
        if kind == "setting" and self._is_tuned(place, sides, sources):
            return True
        if not any(side.other - side.own for side in sides) and not self.is_named(place):
            beside = {other for side in sides for other in side.own if other[0] != place[0]}
            if any(map(self.is_named, beside)):
                return False
        return all(self._tests_data(place, side, sources) for side in sides)

    def is_copied(self, place: Place, sources: Sources) -> bool:
        """Whether the run made it from what the check compares it with."""
        made_from = _made_from(place, sources)
        if made_from is None or (place[0] in made_from and len(place) == 1):
            return False
        rivals = (r for s in self._check.sides if place in s.own for r in s.other - s.own)
        return any(
            rival[-1] in made_from and self._start[rival].type is self._start[place].type
            for rival in rivals
        )

    def _tests_data(self, place: Place, side: Side, sources: Sources) -> bool:
        rivals, beside = side.other - side.own, self._kinds(side.own)
        if self._kinds(rivals) & {"new", *_CODE}:
            return False  # it is the truth for what the run is to make or mend
        if beside & {"new", *_CODE}:  # code works on it
            first = self._first_named(side.own | rivals)
            is_asked_for = place in first if first else not (rivals or beside & {"new", "model"})
            if "data" in self._kinds(rivals) or not is_asked_for:
                return False
        made_from = _made_from(place, sources)
        if made_from is None and all(rival[0] == place[0] for rival in rivals):
            return True  # as when rows that break `df.start <= df.end` are dropped
        if not rivals:
            return True
        # The less the new value was worked out, the more of the signs have to agree.
        if self.is_copied(place, sources):
            needed = 2 if self._start[place].kind == "setting" else 4
        else:
            needed = 1 if made_from and not any(r[-1] in made_from for r in rivals) else 2
        is_file = isinstance(place[0], Path)
        return self._tested_score(place, side) >= (
            1 if is_file and self.is_named(place) else needed
        )

    def _tests_code(self, place: Place, sides: list[Side]) -> bool:
        given = self._check.given.get(place, frozenset())
        for side in sides:
            rivals = self._kinds(side.other - side.own)
            if rivals & {"new", *_CODE} and self._tested_score(place, side) < 1:
                return False  # it is the reference that other code is held to
            is_helper = not side.position_score and self._start[place].kind == "function"
            if rivals and is_helper and place not in self._first_named(side.own | side.other):
                return False  # it may be a part of the metric
        is_compared = any(self._kinds(side.other - side.own) - {"setting"} for side in sides)
        if is_compared or not given or self._start[place].kind == "model":
            return True
        # Its result is all that the check looks at, so it may be the metric itself.
        data = [each for each in given if self._start[each].kind == "data"]
        is_metric = len(data) > 1 and any(side.is_ordering for side in sides)
        return not is_metric and place in self._first_named({place, *given})

    def _is_tuned(self, place: Place, sides: list[Side], sources: Sources) -> bool:
        """As `params` is in `evaluate(params) > 0.9`, when the user asks for that."""
        if place not in self._first_named(self._start) or self.is_copied(place, sources):
            return False
        return not any(place in side.other for side in sides) and any(
            (side.position_score > 0 and self._kinds(side.own) & _CODE)
            or (side.position_score and len(side.own) > 1 and "data" in self._kinds(side.other))
            for side in sides
        )

    def _tested_score(self, place: Place, side: Side) -> int:
        """The signs that it is what is tested, less those that its rivals are. At most 4."""
        rivals, mine = side.other - side.own, self._start[place]
        first = self._first_named(rivals | {place})
        words = 0 if not first else -1 if place not in first else 1
        if len(first) > 1 and place in first:  # one mention of the table that holds them both
            words = 0
        words += words > 0 and any(map(self.is_named, rivals))
        # A prediction is made after its labels.
        ages = [
            self._start[r].age for r in rivals if len(r) == 1 and self._start[r].type is mine.type
        ]
        is_like = ages and mine.age and len(place) == 1 and mine.kind != "setting"
        return (
            side.position_score + words + (0 if not is_like else 1 if mine.age > max(ages) else -1)
        )

    def _first_named(self, places: Iterable[Place]) -> set[Place]:
        mentions = {p: at for p in places if (at := self._start[p].mention) is not None}
        earliest = min(mentions.values(), default=0)
        return {place for place, at in mentions.items() if at == earliest}

    def _kinds(self, places: Iterable[Place]) -> set[str]:
        return {self._start[place].kind for place in places}


def _made_from(place: Place, sources: Sources) -> frozenset[str] | None:
    """None if no statement was seen to write to it."""
    if len(place) == 1:
        return sources.of.get(place[0])
    return sources.of_key.get((place[0], place[-1]))


def _kind_of(value: object) -> Kind:
    if value is ABSENT:
        return "new"
    if is_atom(value) or type(value) is dict:
        return "setting"
    if isinstance(value, Path) or hasattr(type(value), "shape"):
        return "data"
    if isinstance(value, type | types.FunctionType):
        return "function"
    return "data" if is_data(value) else "model"

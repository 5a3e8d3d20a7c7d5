"""Telling a cache that a read has filled from a change to an object."""

from collections.abc import Callable
from functools import cached_property

from ...analysis.values import ABSENT, attributes_of, bases_of, members_of
from .budgets import StopCheck
from .snapshot import Snapshot, changed_objects


def only_caches_differ(snapshot: Snapshot) -> Callable[[], bool]:
    """Note how the value differs now. Call the result once the snapshot has been restored."""
    changed = changed_objects(list(snapshot.changed_parts(StopCheck())), StopCheck())
    if not (changed and all(type(value) is dict for value in changed)):  # attributes are one too
        return lambda: False
    after = {id(value): dict(value) for value in changed}

    def answer() -> bool:
        harmless = set[int]()
        for owner in (value for part in snapshot.parts for value in part.values):
            before = attributes_of(owner)
            harmless.update(id(held) for name, held in before.items() if _is_cache(owner, name))
            now = after.get(id(before), before)
            names = (n for n in {*before, *now} if before.get(n, ABSENT) is not now.get(n, ABSENT))
            if id(before) in after and all(_is_cache(owner, name) for name in names):
                harmless.add(id(before))
        return harmless.issuperset(after)

    return answer


def _is_cache(owner: object, name: str) -> bool:
    """A `cached_property`, or a private attribute that calls itself a cache, as in statsmodels."""
    if str(name).startswith("_") and "cache" in name:
        return True
    members = (members_of(base).get(name) for base in bases_of(type(owner)))
    return any(type(member) is cached_property for member in members)

"""Tables: one adapter for each library, and the only code that names their classes.

No library is imported here, and none of the user's code runs.
"""

from ..introspection.objects import derives_from, is_exactly, loaded_class
from .adapter import Adapter, Storage
from .arrow import Arrow
from .pandas import Pandas
from .polars import Polars

ADAPTERS: tuple[Adapter, ...] = (Pandas(), Polars(), Arrow())
PACKAGES = frozenset(package for adapter in ADAPTERS for package in adapter.packages)


def adapter_of(value: object) -> Adapter | None:
    """For a frame or a series."""
    return next((a for a in ADAPTERS if is_exactly(type(value), *a.frames, *a.series)), None)


def lazy_adapter_of(value: object) -> Adapter | None:
    return next((a for a in ADAPTERS if is_exactly(type(value), *a.lazy)), None)


def is_stream(value: object) -> bool:
    return any(derives_from(type(value), *adapter.streams) for adapter in ADAPTERS)


def storage_of(kind: type) -> tuple[Adapter, Storage] | None:
    """For any class of a table library, or a subclass, whose state needs its adapter."""
    for adapter in ADAPTERS:
        for storage, bases in adapter.storage:
            if derives_from(kind, *bases):
                return adapter, storage
    return None


def is_table(value: object) -> bool:
    """Whether it has rows and columns in memory. A series does not count."""
    return any(is_exactly(type(value), *adapter.frames) for adapter in ADAPTERS)


def shape_of(value: object) -> tuple[int, ...]:
    """Rows and columns for a frame, rows for a series, and empty for anything else."""
    return adapter.shape(value) if (adapter := adapter_of(value)) else ()


def classes_of(*adapters: Adapter) -> list[type]:
    """The frame and series classes that have been imported: of every library, by default."""
    paths = (path for each in adapters or ADAPTERS for path in (*each.frames, *each.series))
    return [kind for kind in map(loaded_class, paths) if kind]

"""Describing, querying, digesting and restoring tables, through one adapter for each library.

To add a library, write a module here with a subclass of `Adapter`, and import it below. To export
its queries as plain cells, also teach keep/query_code.py. No table library is imported here, and
no user code runs.
"""

from collections.abc import Sequence

from ..introspection.objects import derives_from, is_exactly, loaded_class
from . import arrow, pandas, polars  # noqa: F401  (importing an adapter registers it)
from .adapter import Adapter, Storage

ADAPTERS = tuple(kind() for kind in Adapter.__subclasses__())
PACKAGES = frozenset(package for adapter in ADAPTERS for package in adapter.packages)


def adapter_of(value: object) -> Adapter | None:
    """Find the adapter for a frame or a series."""
    return next((a for a in ADAPTERS if is_exactly(type(value), *a.frames, *a.series)), None)


def lazy_adapter_of(value: object) -> Adapter | None:
    return next((a for a in ADAPTERS if is_exactly(type(value), *a.lazy)), None)


def is_table(value: object) -> bool:
    """Tell whether a value has rows and columns in memory. A series does not count."""
    return any(is_exactly(type(value), *adapter.frames) for adapter in ADAPTERS)


def is_stream(value: object) -> bool:
    return any(derives_from(type(value), *adapter.streams) for adapter in ADAPTERS)


def shape_of(value: object) -> tuple[int, ...]:
    """Count a frame's rows and columns, or a series' rows. Other values have an empty shape."""
    return adapter.shape(value) if (adapter := adapter_of(value)) else ()


def column_names(value: object) -> Sequence[object]:
    """List a frame's column labels. Other values have none."""
    adapter = adapter_of(value)
    return adapter.column_names(value) if adapter and is_table(value) else ()


def storage_of(kind: type) -> tuple[Adapter, Storage] | None:
    """Say which adapter knows a class or its base, and where its objects keep their state."""
    for adapter in ADAPTERS:
        for storage, bases in adapter.storage:
            if derives_from(kind, *bases):
                return adapter, storage
    return None


def classes_of(*adapters: Adapter) -> list[type]:
    """List the frame and series classes that have been imported: of every library, by default."""
    paths = (path for each in adapters or ADAPTERS for path in (*each.frames, *each.series))
    return [kind for kind in map(loaded_class, paths) if kind]

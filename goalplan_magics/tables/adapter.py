"""The interface that each table library's adapter implements."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .sql import Part, SqlTable

# Where a library's object keeps what can change:
#   contents    in the library's own structures, which `Adapter.save` reads
#   backed      in one array and its dtype, which `Adapter.read_backing` reads
#   attributes  in its attributes
#   items       in its items, as a list does
#   fixed       nowhere
#   plan        nowhere, but it may keep any amount of data alive
Storage = Literal["contents", "backed", "attributes", "items", "fixed", "plan"]

BATCH_ROWS = 250_000  # read at once for a digest


@dataclass(frozen=True)
class Column:
    """One column, as functions that read it in its library's own way."""

    name: object
    rows: int
    at: Callable[[list[int]], list[object]]  # the values in these rows
    missing: Callable[[], int] | None = None  # reads every row, so None where that is slow
    ends: Callable[[], tuple[object, object]] | None = None  # None unless numbers or times
    # These read every row too, and are None where the library would have to compare objects.
    counts: Callable[[], dict[object, int]] | None = None  # of each value that is not missing
    distinct: Callable[[], int] | None = None  # the number of such values
    keeps_nan: bool = False  # as a value, where pandas takes it for a missing one
    is_opaque: bool = False  # its type is another package's, which `at` gives in each row's place


class Contents:
    """A table's contents at one moment, which can be put back into the same object."""

    size: int  # the bytes that saving takes
    data_bytes = 0  # of its data, where that is not in `children`

    def children(self) -> list[Any]:
        """List the Python objects that the table holds, which the caller saves in turn."""
        raise NotImplementedError

    def differs(self, check_stop: Callable[[], None]) -> bool:
        raise NotImplementedError

    def restore(self) -> None:
        raise NotImplementedError

    def mark(self, check_stop: Callable[[], None]) -> int:
        """Return a number that changes with the contents, apart from those of `children`."""
        raise NotImplementedError

    def pinned_bytes(self) -> int:
        """Measure the data that the table has dropped, and that only this keeps alive."""
        raise NotImplementedError

    def watch_shared(self, check_stop: Callable[[], None]) -> None:
        """Take checksums of shared data, to see any write that gets past copy-on-write."""

    def pin(self) -> None:
        """Protect the data that the table has dropped, as this will be kept for long."""

    def unshare(self) -> None:
        """Copy `data_bytes`, so that a write to an array under the table cannot reach them."""

    def end_sharing(self, *, only_if_viewed: bool) -> None:
        """Copy what was left to copy-on-write, which does not hold for a NumPy view of it."""

    def detach_copies(self, rewritten: set[int]) -> None:
        """Give lazy copies their own data, before the arrays with these ids are written back."""


class Adapter:
    """All that is specific to one table library.

    Classes are given as `module.Name`, so that naming one imports nothing. To be described and
    queried, a table needs `column_names`, `dtype_names`, `columns` and `for_sql`. To be digested it
    needs `storage` and `digest_parts`. Undo needs `save` only for storage of the kind "contents".
    """

    packages: tuple[str, ...]
    usual_name: str  # that the first package is imported as
    frames: tuple[str, ...]  # rows and columns, in memory
    series: tuple[str, ...] = ()  # one column
    lazy: tuple[str, ...] = ()  # columns, with rows that are not computed yet
    streams: tuple[str, ...] = ()  # reading one may use it up

    changing_methods: frozenset[str] = frozenset()  # they always change their own object
    in_place_keyword = ""  # makes another method do so

    self_seeding_methods: frozenset[str] = frozenset()  # given no `seed`, they make up their own

    storage: tuple[tuple[Storage, tuple[str, ...]], ...] = ()  # by base class; the first wins
    array_words: frozenset[str] = frozenset()  # they get at a table's own memory
    internal_attributes: tuple[str, ...] = ()  # caches, and what `save` covers

    # Describing

    def shape(self, table: Any) -> tuple[int, ...]:
        return tuple(table.shape)

    def column_names(self, frame: Any) -> Sequence[object]:
        raise NotImplementedError

    def column_at(self, frame: Any, position: int) -> Any:
        return frame[self.column_names(frame)[position]]

    def dtype_names(self, table: Any, positions: Sequence[int]) -> list[str]:
        """Name the columns' types, without any categories, fields or fill value: those are data."""
        raise NotImplementedError

    def index_levels(self, table: Any) -> list[tuple[object, str]]:
        """List the name and dtype of each index level. Rows that are only numbered have none."""
        return []

    def empty_frame(self, lazy: Any) -> Any:
        """Make a frame with a lazy table's columns. This may read a file, or run user code."""
        raise NotImplementedError  # only for a library with `lazy` classes

    # Reading values

    def columns(self, table: Any, positions: Sequence[int]) -> list[Column]:
        """Return the columns at these positions. A series has one, at position 0."""
        raise NotImplementedError

    def as_profiled(self, value: Any) -> Any:
        """Wrap a column that is not one of `series` in a table. Return any other value as it is."""
        return value

    def first_labels(self, value: Any, count: int) -> list[object] | None:
        """List the first labels of one of this library's indexes. Any other value gives None."""
        return None

    def index_columns(self, table: Any) -> list[Column]:
        return []

    def for_sql(self, table: Any, part: Part) -> SqlTable:
        """Ready a table for DuckDB, or raise `Inexact`. A lazy one is computed as `part` needs."""
        raise NotImplementedError

    # Digesting, saving and restoring the classes in `storage`

    def digest_parts(self, value: Any) -> Iterable[object] | None:
        """Split a table, or a part of one, into arrays and plain values. Other classes give None.

        Equal tables give equal parts, however they are laid out in memory.
        """
        raise NotImplementedError

    def save(self, tables: Sequence[Any], most_shared: int) -> list[Contents]:
        """Save each table. One of up to `most_shared` bytes may rely on copy-on-write."""
        raise NotImplementedError

    def clear_caches(self, value: object) -> None:
        """Forget what an object has cached, as one of its attributes was put back."""

    def read_backing(self, value: Any) -> tuple[object, ...]:
        raise NotImplementedError

    def write_backing(self, value: Any, backing: list[Any]) -> None:
        raise NotImplementedError

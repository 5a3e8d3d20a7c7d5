"""What each table library's adapter provides."""

from typing import Any


class Adapter:
    """Classes are given as `module.Name`, so that naming one imports nothing."""

    packages: tuple[str, ...]
    frames: tuple[str, ...]  # rows and columns, in memory
    series: tuple[str, ...] = ()  # one column
    changing_methods: frozenset[str] = frozenset()  # they always change their own object
    in_place_keyword = ""  # makes another method do so

    def shape(self, table: Any) -> tuple[int, ...]:
        return tuple(table.shape)

    def column_names(self, frame: Any) -> list[object]:
        return list(frame.columns)

"""Where the cells of this kernel's notebooks stand, held for a page that is reloaded.

labextension/src/outline.ts makes and reads each outline.
"""

from typing import Any

Place = dict[str, Any]


class Outlines:
    def __init__(self) -> None:
        # Replaced and never changed, as a page's message may come on another thread.
        self.by_path: dict[str, list[Place]] = {}

    def note(self, path: str, places: list[Place]) -> None:
        """Store a notebook's outline, in place of the one that it had under any name."""
        ids = {place["id"] for place in places}
        others = {
            name: old
            for name, old in self.by_path.items()
            if ids.isdisjoint(place["id"] for place in old)
        }
        self.by_path = others | {path: places}

    def place_of(self, cell: str) -> tuple[str, list[str]]:
        """Find the notebook that has this cell, if one has, and the cells above it."""
        for path, places in self.by_path.items():
            ids = [place["id"] for place in places]
            if cell in ids:
                return path, ids[: ids.index(cell)]
        return "", []

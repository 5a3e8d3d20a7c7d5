"""Holding chosen variables as they are, for `%%goal --protect`."""

from collections.abc import Iterable

from ..core.errors import GoalPlanError
from ..kernel.execute import Shell
from ..settings import current_settings
from .checkpoint import ABSENT
from .survey import survey


class Guard:
    def __init__(self, shell: Shell, names: Iterable[str]) -> None:
        self._namespace = shell.user_ns
        self._held = {}
        room = current_settings().undo_memory * 1_000_000
        for name in names:
            if name not in self._namespace:
                raise GoalPlanError(f"Cannot protect {name}: there is no such variable.")
            found = survey(self._namespace[name], room)
            if found.too_large or found.opaque:
                raise GoalPlanError(f"Cannot protect {name}: it cannot be copied in full.")
            room -= found.size
            parts = [(p, p.kind.copy(p.value), p.digest()) for p in found.parts.values()]
            self._held[name] = self._namespace[name], parts

    def put_back(self) -> list[str]:
        """Restore those that were rebound, deleted or changed in place, and return their names."""
        changed = []
        for name, (value, parts) in self._held.items():
            moved = [(part, copy) for part, copy, digest in parts if part.digest() != digest]
            if moved or self._namespace.get(name, ABSENT) is not value:
                changed.append(name)
            self._namespace[name] = value
            try:
                for part, copy in moved:
                    part.kind.restore(part.value, part.kind.copy(copy))
            except Exception as error:
                raise GoalPlanError(f"{name} was changed, and cannot be put back.") from error
            parts[:] = [(part, copy, part.digest()) for part, copy, _ in parts]
        return changed

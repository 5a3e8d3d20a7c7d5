"""Folding a long run into a few outputs: finished pieces become a line, and the latest stays open.

New blocks collect in one output, which is redrawn. At intervals that output is finalized and a new
one begins. The intervals grow by half each time, which keeps both outputs and traffic low.
"""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ..core.text import as_last_shown, counted, one_line
from ..kernel.run.outputs import in_words, picture_of
from .blocks import (
    BLANK,
    Alt,
    Block,
    Html,
    box,
    code,
    fold,
    joined,
    label,
    muted,
    note,
    picture,
    preformatted,
    spaced,
)
from .slot import Slot

_REDRAW_SECONDS = 0.15
_LATEST_GROUPS = 6
_LATEST_CHARS = 3000
_FEWEST_BUNDLED = 3


@dataclass(frozen=True)
class _Piece:
    code: str
    ok: bool
    changed: frozenset[str]


class Part:
    """One block in a folded output."""

    def __init__(self, block: Block, changed: Callable[[], None]) -> None:
        self.block, self._changed = block, changed
        self.printed: list[str] = []  # a stream's text, which is shown in place of the block

    @property
    def stays_open(self) -> bool:
        """Whether it is a figure or a warning, which no fold hides."""
        return self.block.html.startswith(("<img", '<div class="gp-bar gp-text gp-warn'))

    def draw(self, block: Block) -> None:
        self.block = block
        self._changed()

    def shown(self, *, whole: bool) -> Block:
        """Return its block. Without `whole`, long printed text shows only its end."""
        if not self.printed:
            return self.block
        text = "".join(self.printed)
        self.printed[:] = [text]
        if not whole and len(text) > _LATEST_CHARS:
            text = "[… the rest is shown later …]\n" + text[-_LATEST_CHARS:]
        return preformatted(as_last_shown(text).rstrip("\n"))


class _Group:
    """One reply, with its code's outputs. It folds once its code has finished."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.piece: _Piece | None = None

    def folded(self, *, whole: bool, opened: bool = False) -> Block:
        assert self.piece
        inside = (part.shown(whole=whole) for part in self.parts if not part.stays_open)
        return fold(_summary([self.piece]), *inside, opened=opened)


def _bundle(groups: list[_Group], *, whole: bool, opened: _Group | None) -> Block:
    """Fold one piece to a line, or several to one line that opens to a line each."""
    everything = joined(*(part.shown(whole=whole) for group in groups for part in group.parts))
    pieces = [group.piece for group in groups if group.piece]
    if not pieces:
        return everything
    folds = [group.folded(whole=whole, opened=group is opened) for group in groups]
    folded = fold(_summary(pieces), *folds) if len(pieces) > 1 else folds[0]
    outside = (part.block for group in groups for part in group.parts if part.stays_open)
    return Alt(box("gp-piece", folded, *outside), everything.text)


def _summary(pieces: list[_Piece]) -> Block:
    failed = sum(not piece.ok for piece in pieces)
    changed = one_line(", ".join(sorted({name for p in pieces for name in p.changed})), 80)
    what = muted(f"changed {changed}" if changed else "no variable seen to change")
    if len(pieces) > 1:
        failures = label(f"{failed} failed", "bad") if failed else BLANK
        return spaced(f"{len(pieces):,} pieces of code", failures, what)
    rows = [row for row in pieces[0].code.split("\n") if row.strip()]
    first = next((row for row in rows if not row.lstrip().startswith("#")), pieces[0].code)
    opening = one_line(first, 60) + (" …" if len(rows) > 1 else "")
    return spaced(label("failed", "bad") if failed else label("ran", "quiet"), code(opening), what)


class OutputFolder:
    """Takes a cell's further blocks once it has many outputs, and draws them in a few."""

    def __init__(
        self, new_slots: Callable[[], list[Slot]], lock: AbstractContextManager[Any]
    ) -> None:
        """`new_slots` gives one, or two if they are the last that the cell has room for."""
        self._new_slots, self._lock = new_slots, lock
        self._groups: list[_Group] = []
        self._slots: list[Slot] = []
        self._finalized = 0  # the number of groups that are no longer redrawn
        self._drawn_at = 0.0
        self._timer: threading.Timer | None = None

    def add(self, block: Block) -> Part:
        self._slots = self._slots or self._new_slots()
        if not self._groups or self._groups[-1].piece:
            self._groups.append(_Group())
        self._groups[-1].parts.append(part := Part(block, self._changed))
        self._changed()
        return part

    def add_text(self, text: str) -> None:
        parts = self._groups[-1].parts if self._groups and not self._groups[-1].piece else []
        part = parts[-1] if parts and parts[-1].printed else self.add(BLANK)
        part.printed.append(text)
        self._changed()

    def add_display(self, data: dict[str, Any], *, has_room: bool) -> bool:
        """Take a display, or return False if it needs an output of its own.

        A plot gets its own while the cell has room.
        """
        kinds, table = set(data) - {"text/plain"}, str(data.get("text/html"))
        if not kinds:
            self.add_text(f"{data.get('text/plain', '')}\n")
        elif kinds == {"text/html"} and 'class="dataframe"' in table and "<script" not in table:
            self.add(Alt(box("gp-table", Html(table)), in_words(data)))
        elif (image := picture_of(data)) and len(kinds) == 1 and not has_room:
            self.add(Alt(picture(*image, "A figure"), "[A figure]"))
        else:
            return False
        return True

    def begin_reply(self) -> None:
        """Start a new group, and finalize the output if it holds enough of them."""
        with self._lock:
            if len(self._groups) > max(_LATEST_GROUPS, self._finalized // 2):
                self._finalize(self._groups[:-1], last_open=False)
                self._slots = self._slots or self._new_slots()
                self._changed()
            if self._groups and self._groups[-1].parts:
                self._groups.append(_Group())

    def end_piece(self, source: str, *, ok: bool, changed: frozenset[str]) -> None:
        with self._lock:
            if self._groups and self._groups[-1].parts:
                self._groups[-1].piece = _Piece(source, ok, changed)
                self._changed()

    def redraw(self, *, whole: bool = False) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer, self._drawn_at = None, time.monotonic()
            latest = self._groups if whole else self._groups[-_LATEST_GROUPS:]
            waiting = counted(len(self._groups) - len(latest), "reply", "replies")
            more = note(f"{waiting} before these will be listed here later.")
            if self._slots:
                shown = self._drawn(latest, whole=whole, last_open=True)
                self._slots[-1].draw(joined(more, shown) if latest != self._groups else shown)

    def close(self, *, reserves: bool = False) -> None:
        """Finalize the output, before one that cannot be folded or at the end of the run.

        With `reserves`, the next output is made now, so that it comes before that other one.
        """
        with self._lock:
            if len(self._slots) == 1:
                self._finalize(self._groups, last_open=True)
            if reserves:
                self._slots = self._slots or self._new_slots()
            self.redraw(whole=True)

    def _finalize(self, groups: list[_Group], *, last_open: bool) -> None:
        block, slot = self._drawn(groups, whole=True, last_open=last_open), self._slots[0]
        self._finalized += len(groups)
        self._groups = self._groups[len(groups) :]
        if len(self._slots) == 1:
            self._slots = []
            slot.draw(block)
        else:
            slot.draw(joined(slot.block, block))

    def _drawn(self, groups: list[_Group], *, whole: bool, last_open: bool) -> Block:
        """Lay out groups. With `last_open` they end the run so far, so the latest are listed."""
        last = next((g for g in reversed(groups) if g.piece), None) if last_open else None
        listed = groups[-_LATEST_GROUPS:] if last_open else []
        blocks = []
        for is_old, neighbours in groupby(groups, lambda g: bool(g.piece) and g not in listed):
            run = list(neighbours)
            bundles = [run] if is_old and len(run) >= _FEWEST_BUNDLED else [[g] for g in run]
            blocks += [_bundle(bundle, whole=whole, opened=last) for bundle in bundles]
        return joined(*blocks)

    def _changed(self) -> None:
        """Redraw soon, on a timer, as code may print and then block this thread for an hour."""
        with self._lock:
            if self._timer is None:
                wait = max(self._drawn_at + _REDRAW_SECONDS - time.monotonic(), 0.02)
                self._timer = threading.Timer(wait, self.redraw)
                self._timer.daemon = True
                self._timer.start()

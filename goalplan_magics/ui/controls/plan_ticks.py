"""A pending plan's card as widgets, with a tick on each step."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from ...core.records import PlanRecord
from ...plans.plan import find_steps
from ..blocks import Twin
from ..cards.plan import card_parts
from ..framing import framed

_MOST_TICKS = 500  # each costs two widgets. `%go --skip` has no limit


def has_ticks(record: PlanRecord) -> bool:
    count = len(find_steps(record.text))
    return count <= _MOST_TICKS and (count > 1 or bool(record.skipped))


class TickedCard:
    def __init__(
        self, record: PlanRecord, twin: Twin, on_tick: Callable[["TickedCard", int, bool], None]
    ) -> None:
        self._hiding = twin.hiding
        self._on_tick, self._is_following = on_tick, False
        self._ticks: dict[int, Any] = {}
        self._texts: list[Any] = []
        # Shared, as each widget would otherwise bring two more of its own.
        layout = ipywidgets.Layout()
        styles: dict[str, Any] = {}

        def make(kind: Any, value: object, classes: list[str], **options: Any) -> Any:
            shared = {"style": styles[kind]} if kind in styles else {}
            widget = kind(value, layout=layout, _dom_classes=classes, **shared, **options)
            styles[kind] = widget.style
            return widget

        tone, pieces = self._pieces(record)
        children = []
        for number, html in pieces:
            if number is not None:
                ticked, name = number not in record.skipped, f"Step {number}"
                tick = make(
                    ipywidgets.Checkbox, ticked, ["gp-tick"], description=name, indent=False
                )
                tick.observe(lambda change, n=number: self._on_change(n, change["new"]), "value")
                self._ticks[number] = tick
                children.append(tick)
            classes = ["jp-RenderedHTMLCommon"] + ["gp-wide"] * (number is None)
            self._texts.append(make(ipywidgets.HTML, html, classes))
            children.append(self._texts[-1])
        self._grid = ipywidgets.GridBox(children, layout=layout, _dom_classes=_frame(tone))
        self.widget = ipywidgets.VBox([self._grid], layout=layout, _dom_classes=["gp"])

    def follow(self, record: PlanRecord) -> None:
        """Only what differs is sent. The same plan may be unticked in another cell."""
        tone, pieces = self._pieces(record)
        self._grid._dom_classes = _frame(tone)
        for widget, (_, html) in zip(self._texts, pieces, strict=True):
            widget.value = html
        self._is_following = True
        try:
            for number, tick in self._ticks.items():
                tick.value = number not in record.skipped
        finally:
            self._is_following = False

    def _on_change(self, number: int, ticked: bool) -> None:
        if not self._is_following:
            self._on_tick(self, number, ticked)

    def _pieces(self, record: PlanRecord) -> tuple[str, list[tuple[int | None, str]]]:
        parts = card_parts(record, "pending")
        pieces = [(None, self._hiding + parts.head), *parts.body, (None, parts.foot)]
        return parts.tone, [(number, framed(html)) for number, html in pieces]


def _frame(tone: str) -> list[str]:
    return ["gp-card", "gp-ticked", f"gp-{tone}"]

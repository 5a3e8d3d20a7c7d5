"""The first request's offer to share more, with one tick for each word of `share`."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from ...core.events import EventStream
from ...core.sharing import SHARE_WORDS, read_share
from ..blocks import hint
from ..screen import Screen
from .buttons import Dispatch, TemporaryControls, button_row, html_widget


class ShareControls(TemporaryControls):
    def __init__(
        self,
        stream: EventStream,
        screen: Screen,
        dispatch: Dispatch,
        shared: frozenset[str],
        share: Callable[[frozenset[str]], None],
    ) -> None:
        super().__init__(stream, screen, dispatch)
        self._share, self._is_following = share, False
        self._ticks = {
            word: ipywidgets.Checkbox(
                word in shared, description=word, indent=False, layout={"width": "auto"}
            )
            for word in (*SHARE_WORDS, "all")
        }
        for tick in self._ticks.values():
            tick.observe(self._on_change, "value")
            if screen.click_receiver:  # so that it counts for this run's next request
                screen.click_receiver.watch(tick)
        label = html_widget(hint("Also share, in this kernel:"))
        self._panel.offer(button_row([label, *self._ticks.values()]).add_class("gp-share"))

    def _on_change(self, change: Any) -> None:
        if self._is_following:
            return
        words = frozenset(word for word in SHARE_WORDS if self._ticks[word].value)
        if change["owner"] is self._ticks["all"]:
            words = frozenset(SHARE_WORDS if change["new"] else ())
        elif change["owner"] is self._ticks["columns"] and not change["new"]:
            words -= {"values"}  # which would bring it back
        words = read_share(",".join(words))
        self._share(words)
        self._is_following = True
        for word, tick in self._ticks.items():
            tick.value = word in words or len(words) == len(SHARE_WORDS)
        self._is_following = False

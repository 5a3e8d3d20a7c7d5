"""The first request's offer to share more, with one tick for each word of `share`."""

from collections.abc import Callable
from typing import Any

from ..core.events import Event, EventStream, Reset, RunStarted
from ..core.sharing import SHARE_WORDS, read_share
from .blocks import hint
from .screen import INVISIBLE, Screen
from .widgets import checkbox, close_tree, html_widget, widget_row


class ShareTicks:
    """Shows the ticks until the next run starts. Unlike an action bar's, they work during a run."""

    def __init__(
        self,
        stream: EventStream,
        screen: Screen,
        shared: frozenset[str],
        share: Callable[[frozenset[str]], None],
    ) -> None:
        self._stream, self._screen, self._share = stream, screen, share
        self._is_following = False
        self._ticks = {word: checkbox(word, word in shared) for word in (*SHARE_WORDS, "all")}
        for tick in self._ticks.values():
            tick.observe(self._on_change, "value")
            if screen.click_receiver:  # so that it counts for this run's next request
                screen.click_receiver.watch(tick)
        label = html_widget(hint("Also share, in this kernel:"))
        self._row = widget_row([label, *self._ticks.values()], "gp-controls gp-share")
        self._slot = screen.pin(INVISIBLE, self._row)
        stream.subscribe(self)

    def __call__(self, event: Event) -> None:
        if isinstance(event, RunStarted | Reset):
            self.close()

    def close(self) -> None:
        if self._row.comm:
            self._stream.unsubscribe(self)
            self._screen.release(self._slot)
            close_tree(self._row)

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

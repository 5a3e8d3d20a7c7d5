"""Telling the user, once for each model, where requests go and what is in them."""

from collections.abc import Callable

from ..core.model import ModelInfo
from ..core.sharing import SHARE_WORDS, in_order
from ..core.workspace import Sharing
from .blocks import hint, joined, note
from .screen import Screen

_ON_LABELS = " Column labels leave this machine only with your yes."


class Announcer:
    """Says where a model's requests go and what is in them, before the first of them."""

    def __init__(
        self,
        announced: set[tuple[str, str]],
        sharing: Callable[[], Sharing],
        offer: Callable[[Screen], None],
    ) -> None:
        """`offer` shows the ticks for sharing more."""
        self._announced, self._sharing, self._offer = announced, sharing, offer

    def __call__(self, model: ModelInfo, screen: Screen) -> None:
        if (model.name, model.host) in self._announced:
            return
        self._announced.add((model.name, model.host))
        sharing = self._sharing()
        cells = "the cells you run, " if sharing.cells else ""
        also = [SHARE_WORDS[word] for word in in_order(sharing.words)]
        also += [sharing.instructions.path] if sharing.instructions else []
        labels = "" if "columns" in sharing.words else _ON_LABELS
        said = note(
            f"Using {model.name} on {model.host}. It is sent your words, {cells}"
            "your variables' names, types and shapes, and the output of its code and of checks."
            + (f" Also: {'; '.join(also)}." if also else "")
            + labels
        )
        if len(sharing.words) == len(SHARE_WORDS) or len(self._announced) > 1:
            screen.show(said)
            return
        screen.show(joined(said, hint("`%goalplan share` lists what else it can be sent.")))
        if screen.is_live:
            self._offer(screen)

"""The one markdown parser, so that steps are found in the tree that a card is drawn from."""

from functools import cache
from typing import Any

from .gc_pause import collector_paused


@collector_paused()
def new_parser() -> Any:
    """Made on first use: kept goals and `%load_ext` should not wait for the import."""
    from markdown_it import MarkdownIt

    # Links are off too: one that shows other words than its address could carry data away.
    return (
        MarkdownIt("commonmark", {"html": False, "breaks": True})
        .enable("table")
        .disable(["image", "link", "autolink", "reference"])
    )


parser = cache(new_parser)

"""What a request can do without, and which of it a server's refusal is about.

A history is sent again with every request, so one refused part of it would fail them all. The
history itself is never changed: an adaptation is applied to each request on its way out.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.conversation import Message
from ..core.text import paragraphs
from .wire import Json

IMAGE_LEFT_OUT = "[An image was left out here: this model cannot see images.]"


@dataclass(frozen=True)
class Adaptation:
    subject: str  # completes "the server refuses ..."
    words: str  # a pattern for the refusals that name it
    message: Callable[[Message], Message] = lambda message: message
    body: Callable[[Json], Json] = lambda body: body
    outcome: str = "it is left out"
    in_history: bool = False

    def is_named_in(self, refusal: str) -> bool:
        return bool(re.search(self.words, refusal, re.IGNORECASE))


def _optional_field(name: str, *other_names: str) -> Adaptation:
    def without(body: Json) -> Json:
        return {key: value for key, value in body.items() if key != name}

    return Adaptation(name, "|".join((name, *other_names)), body=without)


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    notes = [IMAGE_LEFT_OUT] * len(message.images)
    return replace(message, content=paragraphs(message.content, *notes), images=())


NO_IMAGES = Adaptation(
    "images",
    r"image|multi-?modal|\bvision|mmproj",
    _without_images,
    outcome="this model gets the text alone",
    in_history=True,
)
ADAPTATIONS = (
    _optional_field("stream_options", "include_usage"),
    _optional_field("prompt_cache_key"),
    _optional_field("prompt_cache_options", "comparison_response_id"),
    _optional_field("cache_control"),
    _optional_field("tool_choice"),
    NO_IMAGES,
)


def remedies(
    refusal: str,
    changes_this: Callable[[Adaptation], bool],
    was_taken: Callable[[Adaptation], bool],
) -> Iterator[Sequence[Adaptation]]:
    """What to try, in turn. `was_taken` tells whether the server has accepted such a part."""
    possible = [one for one in ADAPTATIONS if changes_this(one)]
    if named := [one for one in possible if one.is_named_in(refusal)]:
        yield named
    else:
        yield from ([one] for one in possible if one.in_history and not was_taken(one))

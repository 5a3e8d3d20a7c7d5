"""What we assume of each model, by its name. One of no listed family is sent nothing special."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    window: int | None = None  # input tokens
    notes_in_thinking: bool = False  # what it says between tool calls, which is sent on request
    binds_thinking: bool = False  # to all before it, so that any change there is refused


_OPUS_AND_SONNET = {
    (4, 5): Traits(200_000),
    (4, 6): Traits(1_000_000),
    (5, 5): Traits(1_000_000, notes_in_thinking=True),
    (5, 6): Traits(1_000_000, notes_in_thinking=True, binds_thinking=True),
}
# By family, and then by the version from which they hold.
_FAMILIES = {
    "gpt": {(6, 0): Traits(922_000)},
    "claude-opus": _OPUS_AND_SONNET,
    "claude-sonnet": _OPUS_AND_SONNET,
    "claude-haiku": {(4, 5): Traits(200_000), (5, 5): Traits(1_000_000)},
    "claude-fable": {(5, 0): Traits(1_000_000, notes_in_thinking=True)},
    "claude-mythos": {(5, 0): Traits(1_000_000), (5, 1): Traits(1_000_000, notes_in_thinking=True)},
}
# A gateway may put a prefix before it, and a date may follow. OpenRouter writes 4.5 for 4-5.
_NAME = re.compile(r"(?:^|[/.])(gpt|claude-[a-z]+)-(\d)(?:[-.](\d\d?))?(?![a-z\d])")


def traits_of(model: str) -> Traits:
    """A version that is not listed is taken to be like the newest one before it."""
    found = _NAME.search(model.lower())
    if found is None:
        return Traits()
    listed, version = _FAMILIES.get(found[1], {}), (int(found[2]), int(found[3] or 0))
    earlier = [since for since in listed if since <= version]
    return listed[max(earlier)] if earlier else Traits()

"""What we assume of each model, by its name. A model that is not listed is sent nothing special."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    window: int | None = None  # input tokens
    takes_sampling: bool = True  # `temperature`, `top_p` and `top_k`
    notes_in_thinking: bool = False  # what it says between tool calls, which is sent on request
    binds_thinking: bool = False  # to all before it, so that any change there is refused


# Each key is a pattern for the start of a name. The first that matches counts.
_MODELS = {
    "gpt-6": Traits(922_000),
    "claude-haiku-4-5": Traits(200_000),
    "claude-sonnet-5-6": Traits(1_000_000, False, notes_in_thinking=True, binds_thinking=True),
    "claude-sonnet-5-5": Traits(1_000_000, False, notes_in_thinking=True),
    "claude-(haiku-5-5|opus-5-[56]|fable-5-2)": Traits(1_000_000, takes_sampling=False),
    r"claude-(opus-4-[78]|[a-z]+-[5-9])": Traits(takes_sampling=False),  # and all later ones
}


def traits_of(model: str) -> Traits:
    name = model.lower().rpartition("/")[2].replace(".", "-")  # OpenRouter writes 4.5 for 4-5
    return next((traits for start, traits in _MODELS.items() if re.match(start, name)), Traits())

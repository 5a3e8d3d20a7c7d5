"""Finding secrets in text, and masking them."""

from ..core.text import MASK
from .known_secrets import SHORTEST_SECRET
from .masker import Masker, is_secret

__all__ = ["MASK", "SHORTEST_SECRET", "Masker", "is_secret"]

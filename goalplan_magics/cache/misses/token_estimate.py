"""A text's rough size in tokens, used only to split a server's count among a prompt's parts."""

import string

from ..attachments import LABEL
from ..prompt import PART_START

_ATTACHMENT = 400  # about one plot
# Tokens for each byte of a kind. Most tokenizers give a digit or a symbol a token of its own.
_KINDS = (
    (string.ascii_lowercase, 0.11),
    (string.ascii_uppercase, 0.45),
    (" ", 0.55),
    (string.digits, 0.95),
    (string.punctuation, 0.75),
    ("\n\t", 0.9),
    (PART_START, 2.5),
)
_OTHER = 0.45
_STRETCH, _STRETCHES = 64, 200  # the size and number of samples taken from a long text
_TABLE = bytes(
    next((kind for kind, (characters, _) in enumerate(_KINDS) if chr(byte) in characters), 255)
    for byte in range(256)
)


def estimate_tokens(text: str) -> float:
    attached = len(LABEL.findall(text)) if " bytes, #" in text else 0
    sample = text
    if len(text) > _STRETCH * _STRETCHES:
        starts = range(0, len(text), len(text) // _STRETCHES)
        sample = "".join(text[at : at + _STRETCH] for at in starts)
    # Indentation is one token, however deep.
    kinds = sample.replace("    ", "").encode("utf-8", "replace").translate(_TABLE)
    tokens = sum(kinds.count(kind) * each for kind, (_, each) in enumerate(_KINDS))
    tokens += kinds.count(255) * _OTHER
    return tokens * len(text) / (len(sample) or 1) + attached * _ATTACHMENT

"""A text's rough size in tokens. It only divides a server's own count among a prompt's parts."""

import string

from .attachments import LABEL
from .prompt import PART_START

_ATTACHMENT = 400  # about one plot
# Tokens for each byte of a kind. Most tokenizers give a digit or a sign a token of its own.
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
_TABLE = bytes(
    next((kind for kind, (characters, _) in enumerate(_KINDS) if chr(byte) in characters), 255)
    for byte in range(256)
)


def weight(text: str) -> float:
    # Indentation is one token, however deep.
    kinds = text.replace("    ", "").encode("utf-8", "replace").translate(_TABLE)
    known = sum(kinds.count(kind) * tokens for kind, (_, tokens) in enumerate(_KINDS))
    attached = len(LABEL.findall(text)) if " bytes, #" in text else 0
    return known + kinds.count(255) * _OTHER + attached * _ATTACHMENT

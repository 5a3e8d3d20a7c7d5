"""Which values are secrets, and replacing them in text."""

import os
import re
from collections.abc import Iterable

from ..core.text import MASK, Mask, Span, merged, replace_keeping_lines, replace_spans
from .key_shapes import find_keys, switches
from .known_secrets import SHORTEST_SECRET, KnownSecrets

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|PRIVATE|SECRET|ENCRYPTION|SIGNING|AUTH|MASTER|ADMIN|APP)_?KEY"
    r"|TOKEN|SECRET|(?:PG)?PASSWORD|PASSWD|PASS|PWD|PASSPHRASE|CREDENTIALS?"
    r"|PW|PIN|COOKIE|AUTHORIZATION|AUTH$)(?:_|$)",
    re.IGNORECASE,
)
_ANY_KEY = re.compile(r"(?:^|_)KEY(?:_|$)", re.IGNORECASE)  # also of tables, caches and buckets
_NOT_THE_SECRET_ITSELF = re.compile(
    r"^PWD$|_(?:FILE|PATH|DIR|ENV|NAME|URL|BUDGET|LIMIT|COL|COLUMN|FIELD|TYPE|PREFIX)$",
    re.IGNORECASE,
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,15}+(?![a-z])|[A-Z]{1,15}+|\d{1,8}+(?!\d)|[-_./\\,:=+ ])++")
_TOKENIZER_MARK = re.compile(r"<\|?/?\w+\|?>|\[[A-Z_]+\]")


def is_secret(name: str, value: str) -> bool:
    """Whether a variable or a header is named as a secret, or holds more than words and numbers."""
    if _TOKENIZER_MARK.fullmatch(value) or (os.path.isabs(value) and os.path.exists(value)):
        return False
    name = name.replace("-", "_")
    if _SECRET_NAME.search(name) and not _NOT_THE_SECRET_ITSELF.search(name):
        return True
    return not (_WORDS.fullmatch(value) and switches(value) <= min(3, len(value) // 5))


class Masker:
    """Remembers each secret that it has seen, as code may print one and then unset it."""

    def __init__(self) -> None:
        self._known = KnownSecrets()
        self._watched: set[str] = set()
        self._is_secret_name: dict[str, bool] = {}

    def watch(self, variable: str) -> None:
        """Treat this environment variable as secret, whatever its name."""
        self._watched.add(variable)
        self._is_secret_name[variable] = True

    def keep_secret(self, values: Iterable[str]) -> None:
        """For the values of headers. In `Bearer KEY`, the key is secret by itself too."""
        for value in values:
            for secret in (value, *value.split()[1:]):
                self._known.add(secret)

    def __call__(self, text: str) -> str:
        return self.for_now()(text) if text else text

    def for_now(self) -> Mask:
        """For many short texts at once: reading the environment takes longer than masking one."""
        self._read_environment()
        return self._mask

    def _mask(self, text: str) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        return replace_spans(text, self._spans(text), MASK)

    def line_for_line(self, text: str) -> str:
        """A secret of several lines leaves as many lines behind."""
        self._read_environment()
        return replace_keeping_lines(text, self._spans(text), MASK)

    def _spans(self, text: str) -> list[Span]:
        """All are found before any is replaced, as one secret may overlap another."""
        return merged([*self._known.find(text), *find_keys(text)])

    def _read_environment(self) -> None:
        for name in os.environ:
            if name not in self._is_secret_name:
                secret = _SECRET_NAME.search(name) or _ANY_KEY.search(name)
                self._is_secret_name[name] = bool(
                    secret and not _NOT_THE_SECRET_ITSELF.search(name)
                )
            if self._is_secret_name[name]:
                value = os.environ.get(name, "").strip()
                is_new = len(value) >= SHORTEST_SECRET and value not in self._known
                if is_new and (name in self._watched or is_secret(name, value)):
                    self._known.add(value)

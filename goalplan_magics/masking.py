"""Masking secrets in text that leaves the kernel or goes to disk."""

import os
import re
from collections.abc import Callable

MASK = "[secret]"

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|PRIVATE|SECRET)?KEY|TOKEN|SECRET|(?:PG)?PASSWORD|PASSWD|PASS|PWD"
    r"|PASSPHRASE|CREDENTIALS?)(?:_|$)",
    re.IGNORECASE,
)
_NOT_THE_SECRET_ITSELF = re.compile(
    r"^PWD$|_(?:FILE|PATH|DIR|ENV|NAME|URL|BUDGET|LIMIT)$", re.IGNORECASE
)
SHORTEST_SECRET = 8  # anything shorter would mask ordinary words and numbers
_KEY_SHAPES = re.compile(
    "|".join(
        [
            r"\b(?:sk-(?=[\w-]*\d)[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
            r"[sr]k_(?:live|test)_\w{16,}",  # Stripe
            r"AIza[\w-]{35}",  # Google
            r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
            r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}",
            r"hf_[A-Za-z0-9]{30,}|gsk_[A-Za-z0-9]{40,}|xox[abprs]-[\w-]{10,}",
            r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,})",  # JSON web tokens
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
        ]
    ),
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,100}:)[^/\s@{}$]{1,200}(?=@)")


class Masker:
    """Remembers each secret that it has seen, as code may print one and then unset it."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self._is_secret_name: dict[str, bool] = {}

    def watch(self, variable: str) -> None:
        """Treat this variable as secret, whatever its name."""
        self._is_secret_name[variable] = True

    def __call__(self, text: str) -> str:
        return self.for_now()(text) if text else text

    def for_now(self) -> Callable[[str], str]:
        """For many short texts at once: reading the environment takes longer than masking one."""
        self._read_environment()
        return self._mask

    def _mask(self, text: str) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return _URL_PASSWORD.sub(rf"\1{MASK}", _KEY_SHAPES.sub(MASK, text))

    def _read_environment(self) -> None:
        for name in os.environ:
            if name not in self._is_secret_name:
                secret = _SECRET_NAME.search(name) and not _NOT_THE_SECRET_ITSELF.search(name)
                self._is_secret_name[name] = bool(secret)
            if self._is_secret_name[name]:
                value = os.environ.get(name, "").strip()
                if len(value) >= SHORTEST_SECRET and value not in self._secrets:
                    # Longest first, or one secret inside another would leave the other's ends.
                    self._secrets = sorted([*self._secrets, value], key=len, reverse=True)

"""Masking secrets in text that leaves the kernel or goes to disk."""

import os
import re
from collections.abc import Callable, Iterable

from .core.text import MASK as MASK

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|PRIVATE|SECRET|ENCRYPTION|SIGNING|AUTH|MASTER|ADMIN|APP)_?KEY"
    r"|TOKEN|SECRET|(?:PG)?PASSWORD|PASSWD|PASS|PWD|PASSPHRASE|CREDENTIALS?)(?:_|$)",
    re.IGNORECASE,
)
_ANY_KEY = re.compile(r"(?:^|_)KEY(?:_|$)", re.IGNORECASE)  # also of tables, caches and buckets
_NOT_THE_SECRET_ITSELF = re.compile(
    r"^PWD$|_(?:FILE|PATH|DIR|ENV|NAME|URL|BUDGET|LIMIT|COL|COLUMN|FIELD|TYPE|PREFIX)$",
    re.IGNORECASE,
)
SHORTEST_SECRET = 8  # anything shorter would mask ordinary words and numbers
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,15}+(?![a-z])|[A-Z]{1,15}+|\d{1,8}+(?!\d)|[-_./,:= ])++")
_TOKENIZER_MARK = re.compile(r"<\|?/?\w+\|?>|\[[A-Z_]+\]")
_SWITCH = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_BEGIN, _END = (f"-----{word} [A-Z ]*PRIVATE KEY-----" for word in ("BEGIN", "END"))
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_SHAPES = re.compile(
    "|".join(
        [
            r"\b(?:[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
            r"AIza[\w-]{35}",  # Google
            r"(?:AKIA[A-Z0-9]{16}|ASIA[A-Z2-7]{16})\b",  # AWS
            r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}",
            r"hf_[A-Za-z0-9]{30,}|gsk_[A-Za-z0-9]{40,}|xox[abprs]-\d[\w-]{9,}",
            r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,})",  # JSON web tokens
            # A private key, whole or cut off. Code that only mentions its first line has none.
            rf"{_BEGIN}(?:\s|\\[rn])++{_BASE64}{{4}}[^-]*+{_END}",
            rf"{_BEGIN}(?s:.){{0,120}}?(?:[^-]{{0,20}}?{_BASE64}{{40,}}+)++(?:[^-]{{0,100}}{_END})?",
        ]
    ),
    re.ASCII,
)
# OpenAI, Anthropic, OpenRouter, DeepSeek and many gateways, but also a file's name.
_SK_KEY = re.compile(r"\bsk-(?:(?:proj|svcacct|admin|test|ant-\w+|or-v\d)-)?([\w-]{20,})", re.ASCII)
_URL_PASSWORD = re.compile(
    r"(://[\w.%+~!$*=-]{0,100}:)"
    r"(?!\d*[,;|?#&][\w.+=&,;|:-]*@[\w-]+\.)"  # a port, and an email address in a later field
    r"(?!(?:%s|%\(\w+\)s|<\w+>|\*+)@)"  # a placeholder
    r"""[^/\s@{}$"']{1,200}(?=@)"""
)


def _looks_random(text: str) -> bool:
    """Drawn characters switch between cases and digits far more often than a name's do."""
    return 6 * len(_SWITCH.findall(text)) >= len(text)


def _mask_sk_key(found: re.Match[str]) -> str:
    body = found[1]
    is_unbroken = re.match(r"(?=[A-Za-z]*\d)[A-Za-z0-9]{20}", body)
    opens_with_a_word = re.match(r"[a-z]{4,}[-_]", body) and body.islower()
    return MASK if is_unbroken or (_looks_random(body) and not opens_with_a_word) else found[0]


def _is_secret(name: str, value: str) -> bool:
    if _TOKENIZER_MARK.fullmatch(value) or (os.path.isabs(value) and os.path.isfile(value)):
        return False
    reads_as_words = _WORDS.fullmatch(value) and len(_SWITCH.findall(value)) <= min(
        3, len(value) // 5
    )
    return bool(_SECRET_NAME.search(name)) or not reads_as_words


class Masker:
    """Remembers each secret that it has seen, as code may print one and then unset it."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self._watched: set[str] = set()
        self._is_secret_name: dict[str, bool] = {}

    def watch(self, variable: str) -> None:
        """Treat this variable as secret, whatever its name."""
        self._watched.add(variable)
        self._is_secret_name[variable] = True

    def keep_secret(self, values: Iterable[str]) -> None:
        """Headers' values. In `Bearer KEY`, the key is secret by itself too."""
        for value in values:
            for secret in (value, *value.split()[1:]):
                if len(secret) >= SHORTEST_SECRET and secret not in self._secrets:
                    self._remember(secret)

    def _remember(self, secret: str) -> None:
        # Longest first, or one secret inside another would leave the other's ends.
        self._secrets = sorted([*self._secrets, secret], key=len, reverse=True)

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
            if not secret.isalpha():
                text = text.replace(secret, MASK)
            elif secret in text:  # the password `postgres` is no part of `postgresql`
                text = re.sub(rf"(?:(?<![a-z])|(?<=\\[nrt])){secret}(?![a-z])", MASK, text)
        text = _SK_KEY.sub(_mask_sk_key, _KEY_SHAPES.sub(MASK, text))
        return _URL_PASSWORD.sub(rf"\1{MASK}", text)

    def _read_environment(self) -> None:
        for name in os.environ:
            if name not in self._is_secret_name:
                secret = _SECRET_NAME.search(name) or _ANY_KEY.search(name)
                self._is_secret_name[name] = bool(
                    secret and not _NOT_THE_SECRET_ITSELF.search(name)
                )
            if self._is_secret_name[name]:
                value = os.environ.get(name, "").strip()
                is_new = len(value) >= SHORTEST_SECRET and value not in self._secrets
                if is_new and (name in self._watched or _is_secret(name, value)):
                    self._remember(value)

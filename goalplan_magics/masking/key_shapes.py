"""Finding secrets that we were never told of, by the shapes that their issuers give them."""

import re
from collections.abc import Iterator

from ..core.text import Span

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
    r"://[\w.%+~!$*=-]{0,100}:"
    r"(?!\d*[,;|?#&][\w.+=&,;|:-]*@[\w-]+\.)"  # a port, and an email address in a later field
    r"(?!(?:%s|%\(\w+\)s|<\w+>|\*+)@)"  # a placeholder
    r"""([^/\s@{}$"']{1,200}(?:@[^/\s@{}$"',;|]{1,200})*)(?=@)"""  # it may hold an @ itself
)
# The same in libpq's and ODBC's form, or in a URL's query, where it stands by another option.
_OPTION = r"(?:host(?:addr)?|port|user|dbname|sslmode|server|database|uid|user id)="
_PASSWORD = r"""(?:password|pwd)=([^\s;&{$%<*"'\\][^\s;&"'\\]{0,200}+)"""
_OPTION_PASSWORD = re.compile(
    rf"""\b{_OPTION}[^\s;&,"']{{1,200}}[ ;&]{_PASSWORD}|\b{_PASSWORD}(?<!,)[ ;&]{_OPTION}"""
    rf"|\?{_PASSWORD}",
    re.IGNORECASE,
)
# The start of a key that a table has cut too short for its shape.
_CUT_KEY = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|gsk_|AIza|eyJ|sk-)([\w.-]{12,2000}?)(?=\.\.\.|…)",
    re.ASCII,
)


def find_keys(text: str) -> Iterator[Span]:
    yield from (found.span() for found in _KEY_SHAPES.finditer(text))
    yield from (found.span() for found in _SK_KEY.finditer(text) if _is_key(found[1]))
    yield from (found.span(1) for found in _URL_PASSWORD.finditer(text))
    if "=" in text:
        yield from (found.span(found.lastindex or 0) for found in _OPTION_PASSWORD.finditer(text))
    if "..." in text or "…" in text:
        yield from (found.span() for found in _CUT_KEY.finditer(text) if _is_key(found[1]))


def switches(text: str) -> int:
    """Random characters switch between cases and digits far more often than a name's do."""
    return len(_SWITCH.findall(text))


def _is_key(body: str) -> bool:
    is_unbroken = re.match(r"(?=[A-Za-z]*\d)[A-Za-z0-9]{20}", body)
    opens_with_a_word = re.match(r"[a-z]{4,}[-_]", body) and body.islower()
    return bool(is_unbroken) or (6 * switches(body) >= len(body) and not opens_with_a_word)

"""The ways in which a string is spelt once something has quoted it."""

import json
from collections.abc import Callable
from urllib.parse import quote, quote_plus

_LONG = 128  # characters


def _in_single_quotes(text: str) -> str:
    return repr(text + '"')[1:-2]


def _in_double_quotes(text: str) -> str:
    return "".join(c if c == "'" else repr(c)[1:-1] for c in text) if "'" in text else text


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _replacing(replacements: dict[str, str]) -> Callable[[str], str]:
    table = str.maketrans(replacements)
    return lambda text: text.translate(table)


_MARKUP = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_NESTING: tuple[Callable[[str], str], ...] = (
    _in_single_quotes,
    _in_double_quotes,
    lambda text: json.dumps(text)[1:-1],
)
_ESCAPES: tuple[Callable[[str], str], ...] = (
    *_NESTING,
    lambda text: ascii(text)[1:-1],
    lambda text: ascii(text + '"')[1:-2],
    lambda text: repr(_as_bytes(text))[2:-1],
    lambda text: repr(_as_bytes(text) + b'"')[2:-2],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),  # pandas' JSON
    lambda text: quote(_as_bytes(text)),
    lambda text: quote(_as_bytes(text), safe=""),
    lambda text: quote_plus(_as_bytes(text)),
    _replacing(_MARKUP),
    _replacing(_MARKUP | {'"': "&quot;", "'": "&#x27;"}),
    _replacing(_MARKUP | {'"': "&#34;", "'": "&#39;"}),  # Jinja
    _replacing({"'": "'\"'\"'"}),  # shlex
    _replacing({"'": "'\\''"}),  # the shell's own quoting
    _replacing({c: f"\\{c}" for c in '"$`\\'}),  # the same, inside double quotes
    _replacing({"'": "''"}),  # SQL
    _replacing({'"': '""'}),  # CSV
    _replacing({"\n": "\\n", "\r": "\\r", "\t": "\\t"}),  # a pandas table
)


def escaped_forms(text: str) -> set[str]:
    """`text` as it is, escaped in each way, and each of those inside up to two more strings."""
    forms = {text, *(escape(text) for escape in _ESCAPES)}
    # A long secret has many forms, and is found by its unescaped stretches anyway.
    for _ in range(2 if len(text) <= _LONG else 1):
        forms |= {escape(form) for form in forms for escape in _NESTING}
    return forms

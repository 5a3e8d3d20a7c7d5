"""Find secrets in text and mask them.

A secret is found by its value, where the environment or a setting gave it to us, however it was
quoted or cut. Others are found by the shapes that their issuers give them.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from urllib.parse import quote, quote_plus

from .core.text import MASK, Mask, Span, merged, replace_keeping_lines, replace_spans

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


def is_named_as_secret(name: str) -> bool:
    name = name.replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _NOT_THE_SECRET_ITSELF.search(name)


def is_secret(name: str, value: str) -> bool:
    """Tell whether a variable or header is named as a secret, or its value looks random."""
    if _TOKENIZER_MARK.fullmatch(value) or (os.path.isabs(value) and os.path.exists(value)):
        return False
    if is_named_as_secret(name):
        return True
    return not (_WORDS.fullmatch(value) and switches(value) <= min(3, len(value) // 5))


class Masker:
    """Masks secrets. It remembers each, as code may print one and then unset it."""

    def __init__(self) -> None:
        self._known = KnownSecrets()
        self._watched: set[str] = set()
        self._is_secret_name: dict[str, bool] = {}
        self._numbers: dict[str, int] = {}

    def watch(self, variable: str) -> None:
        """Treat this environment variable as secret, whatever its name."""
        self._watched.add(variable)
        self._is_secret_name[variable] = True

    def keep_secret(self, values: Iterable[str]) -> None:
        """Mask these header values from now on. In `Bearer KEY`, the key alone is masked too."""
        for value in values:
            for secret in (value, *value.split()[1:]):
                self._known.add(secret)

    def __call__(self, text: str) -> str:
        return self.for_now()(text) if text else text

    def for_now(self) -> Mask:
        """Return a mask for many short texts, which reads the environment only once."""
        self._read_environment()
        return self._mask

    def _mask(self, text: str) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        return replace_spans(text, self._spans(text), MASK)

    def line_for_line(self, text: str) -> str:
        """Mask a text and keep its number of lines."""
        self._read_environment()
        return replace_keeping_lines(text, self._spans(text), MASK)

    def numbered(self, text: str) -> str:
        """Mask a text with a number for each secret, so that a change of secret still shows.

        It does not read the environment, which `count_known` does.
        """
        for start, end in reversed(self._spans(text)):
            number = self._numbers.setdefault(text[start:end], len(self._numbers) + 1)
            text = f"{text[:start]}{MASK}#{number}{text[end:]}"
        return text

    def count_known(self) -> int:
        """Count the secrets that are known by value. While that holds, a text is masked alike."""
        self._read_environment()
        return len(self._known)

    def _spans(self, text: str) -> list[Span]:
        """Find all secrets before any is replaced, as one may overlap another."""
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


SHORTEST_SECRET = 8  # anything shorter would mask ordinary words and numbers

# Text is sampled. Any SHORTEST_SECRET characters in a row hold one whole sample.
_SAMPLE, _STRIDE = 5, 4
_MOST_PLACES = 8  # of one sample in a secret that repeats itself
_LONG_PIECE = 16
_FEWEST_RANDOM = 4

# The parts of a secret that any text might hold too: words, numbers, separators and escapes.
_SEPARATOR = re.compile(r"""\\[nrt]|%[0-7][0-9A-F]|&#?\w{2,4};|[-_./,:=@"'\\\s]""")
_WORDS_AND_NUMBERS = re.compile(
    r"(?<![A-Za-z0-9])(?:[a-z]{1,2}"
    r"|(?:[A-Z]?[a-z]{3,15}+(?![a-z])|[A-Z]{3,15}+(?![A-Z])|\d{1,10}+(?!\d))++)(?![A-Za-z0-9])"
)
_WORD_OR_NUMBER = re.compile(r"[\W_]?(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,15})[\W_]?")
# An ellipsis, our own mark for a gap, or the break between two of pprint's string literals.
_CUT = r"""(?:\.\.\.|…|\n\[…|…\]\n|['"]\n *b?['"])"""
_CUT_AFTER, _CUT_BEFORE = re.compile(_CUT), re.compile(rf"{_CUT}\Z")
_SPACE = r"(?:\s|\\+[nrt])"
_WRAPPED_SPACE = rf"""(?:\\*['"]{_SPACE}++b?\\*['"]|{_SPACE})+"""


class _Form:
    """One spelling of a secret."""

    def __init__(self, text: str) -> None:
        self.text = text

    def whole(self, text: str) -> Iterator[Span]:
        """Find this form in `text`, also where it is wrapped over lines."""
        if all(word in text for word in self._words):  # compiling takes far longer
            yield from (found.span() for found in self._pattern.finditer(text))

    def pieces(self, text: str, samples: list[int]) -> Iterator[Span]:
        """Find telling parts of this form. `samples` are the places in `text` to look at."""
        form, done = self.text, 0
        for at in samples:
            if at + _SAMPLE <= done:
                continue
            for offset in islice(_places(text[at : at + _SAMPLE], form), _MOST_PLACES):
                shift, first, last = at - offset, offset, offset + _SAMPLE
                while first and first + shift and form[first - 1] == text[first + shift - 1]:
                    first -= 1
                while last < len(form) and text.startswith(form[last], last + shift):
                    last += 1
                if last - first >= SHORTEST_SECRET:
                    done = max(done, last + shift)
                    if self._gives_away(first, last, text, shift):
                        yield first + shift, last + shift

    def _gives_away(self, first: int, last: int, text: str, shift: int) -> bool:
        """Tell whether a piece came from the secret, and is not just a word that it holds too."""
        size, start, end = last - first, first + shift, last + shift
        if size >= _LONG_PIECE and 2 * size >= len(self.text):
            return True
        # A secret may hold dots or quotes itself, so the match can run into the mark of the cut.
        if first == 0 and any(_CUT_AFTER.match(text, end - back) for back in range(3)):
            return True
        if last == len(self.text) and _CUT_BEFORE.search(text, max(start - 80, 0), start):
            return True
        random = len(self._random_part[first:last].replace(" ", ""))
        return random >= _FEWEST_RANDOM and not _WORD_OR_NUMBER.fullmatch(text, start, end)

    @cached_property
    def _random_part(self) -> str:
        """The form, with spaces in place of its ordinary parts."""
        text = self.text
        for ordinary in (_SEPARATOR, _WORDS_AND_NUMBERS):
            text = ordinary.sub(lambda found: " " * len(found[0]), text)
        return text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        if self.text.isalpha():  # the password `postgres` is no part of `postgresql`
            return re.compile(rf"(?:(?<![a-z])|(?<=\\[nrt])){self.text}(?![a-z])")
        return re.compile(_WRAPPED_SPACE.join(map(re.escape, self._words)))

    @cached_property
    def _words(self) -> list[str]:
        return re.split(rf"(?<=[^\s\\]){_SPACE}+(?=\S)", self.text)


class KnownSecrets:
    """Finds secrets whose values we know: whole, escaped, wrapped over lines, or in pieces.

    A search's time depends on the text, and hardly on the number of secrets.
    """

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._forms_by_sample: dict[str, list[_Form]] = {}

    def __contains__(self, secret: str) -> bool:
        return secret in self._secrets

    def __len__(self) -> int:
        return len(self._secrets)

    def add(self, secret: str) -> None:
        if len(secret) < SHORTEST_SECRET or secret in self._secrets:
            return
        self._secrets.add(secret)
        # Its lines count too, as a table or a log may put other text between them.
        lines = [line.strip() for line in secret.splitlines()]
        for text in escaped_forms(secret).union(s for s in lines if len(s) >= SHORTEST_SECRET):
            form = _Form(text)
            for sample in {text[at : at + _SAMPLE] for at in range(len(text) - _SAMPLE + 1)}:
                if not sample.isspace():
                    self._forms_by_sample.setdefault(sample, []).append(form)

    def find(self, text: str) -> Iterator[Span]:
        index, hits = self._forms_by_sample, dict[_Form, list[int]]()
        for at in range(0, len(text) if index else 0, _STRIDE):
            for form in index.get(text[at : at + _SAMPLE], ()):
                hits.setdefault(form, []).append(at)
        for form, samples in hits.items():
            yield from form.whole(text)
            yield from form.pieces(text, samples)


def _places(sample: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(sample, at + 1)) >= 0:
        yield at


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
    """Return `text` as it is, escaped in each way, and each of those in up to two more strings."""
    forms = {text, *(escape(text) for escape in _ESCAPES)}
    # A long secret has many forms, and is found by its unescaped stretches anyway.
    for _ in range(2 if len(text) <= _LONG else 1):
        forms |= {escape(form) for form in forms for escape in _NESTING}
    return forms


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
    """Find the keys and passwords that we were never told of, by their shapes."""
    yield from (found.span() for found in _KEY_SHAPES.finditer(text))
    yield from (found.span() for found in _SK_KEY.finditer(text) if _is_key(found[1]))
    yield from (found.span(1) for found in _URL_PASSWORD.finditer(text))
    if "=" in text:
        yield from (found.span(found.lastindex or 0) for found in _OPTION_PASSWORD.finditer(text))
    if "..." in text or "…" in text:
        yield from (found.span() for found in _CUT_KEY.finditer(text) if _is_key(found[1]))


def switches(text: str) -> int:
    """Count the switches between cases and digits, which are frequent in random text."""
    return len(_SWITCH.findall(text))


def _is_key(body: str) -> bool:
    is_unbroken = re.match(r"(?=[A-Za-z]*\d)[A-Za-z0-9]{20}", body)
    opens_with_a_word = re.match(r"[a-z]{4,}[-_]", body) and body.islower()
    return bool(is_unbroken) or (6 * switches(body) >= len(body) and not opens_with_a_word)

"""`@name` and `@path` in the user's words, which attach a look to the request."""

import re
from collections.abc import Iterator

from ..core.events import Notice
from ..core.look import Look, LookError
from ..core.run import Run
from .looking import make_look

MOST_MENTIONS = 10

# The scripts that put no space around a word: Thai to Khmer, Chinese, Japanese and Korean.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\uffef\U00020000-\U0003ffff"
# After a letter it is part of an address.
AT_SIGN = rf"(?<![^\s(\[,;:*“‘«{_UNSPACED}])@"

# Code and quotations come first, so that the `@limit` of `df.query("x > @limit")` is passed over.
_MENTION = re.compile(
    rf"""(`+)(?s:.*?)\1|(?<![^\W{_UNSPACED}])(?<!@)(?:"[^"\n]*"|'[^'\n]*')"""
    rf"""|{AT_SIGN}(?:["“'‘「](?P<quoted>[^"”'’」\n]+)["”'’」]|(?=(?P<bare>\S.{{0,300}})))"""
)
# A name may end where only the sentence's own punctuation comes before the next word.
_ENDING = re.compile(rf"(?<=\S)(?=(?:['’]s)?[^\w\]/]*(?:[\s,;{_UNSPACED}]|$))")


def attach_mentions(run: Run, words: str) -> None:
    if run.looker is None or "@" not in words:
        return
    looks: dict[Look, None] = {}
    for found in _MENTION.finditer(words):
        readings = [found["quoted"]] if found["quoted"] else list(_readings(found["bare"] or ""))
        try:
            looks |= dict.fromkeys(filter(None, [run.looker.mentioned(readings)]))
        except LookError as error:
            typed = found["quoted"] or found["bare"].split()[0]
            run.emit(Notice(f"@{typed} is not attached: {error}", warning=True))
    for look in list(looks)[:MOST_MENTIONS]:
        make_look(run, "agent", look, is_attached=True)
    if len(looks) > MOST_MENTIONS:
        run.emit(Notice(f"Only the first {MOST_MENTIONS} @ mentions are attached.", warning=True))


def _readings(text: str) -> Iterator[str]:
    """Yield what the words after an `@` may name, longest first, as a path may have spaces."""
    for ending in reversed(list(_ENDING.finditer(text))):
        yield text[: ending.start()]

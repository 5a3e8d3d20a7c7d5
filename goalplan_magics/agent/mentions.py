"""`@name` and `@path` in the user's words, which attach a look to the request."""

from collections.abc import Iterator

from ..core.events import Notice
from ..core.look import Look, LookError
from ..core.run import Run
from ..core.text import lazy_pattern
from .looking import make_look

MOST_MENTIONS = 10

# Code and quotations come first, so that the `@limit` of `df.query("x > @limit")` is passed over.
_MENTION = lazy_pattern(
    r"""(`+)(?s:.*?)\1|(?<![\w@])(?:"[^"\n]*"|'[^'\n]*')"""
    r"""|(?<![^\s(\[,;:*“‘（，：])@(?:["“'‘](?P<quoted>[^"”'’\n]+)["”'’]"""
    r"""|(?P<bare>(?:[^\s,;\[]|\[[^\]\n]*\])+))"""
)
_ENDING = lazy_pattern(r"(?:['’]s|[^\w\]/])$")


def attach_mentions(run: Run, words: str) -> None:
    if run.looker is None or "@" not in words:
        return
    looks: dict[Look, None] = {}
    for found in _MENTION.finditer(words):
        try:
            readings = [found["quoted"]] if found["quoted"] else _readings(found["bare"] or "")
            looks |= dict.fromkeys(filter(None, [run.looker.mentioned(readings)]))
        except LookError as error:
            run.emit(Notice(f"{found[0]} is not attached: {error}", warning=True))
    for look in list(looks)[:MOST_MENTIONS]:
        make_look(run, "agent", look, is_attached=True)
    if len(looks) > MOST_MENTIONS:
        run.emit(Notice(f"Only the first {MOST_MENTIONS} @ mentions are attached.", warning=True))


def _readings(text: str) -> Iterator[str]:
    """Longest first, as the sentence's own punctuation may follow it."""
    while text:
        yield text
        text, cut = _ENDING.subn("", text)
        if not cut:
            return

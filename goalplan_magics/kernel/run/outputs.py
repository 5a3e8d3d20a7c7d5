"""Cell outputs as a model gets them: a display's text and picture, and what a cell printed."""

import base64
import io
import re
import sys
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from html.parser import HTMLParser
from typing import Any

from ...core.model import Image
from ...core.text import as_last_shown

Picture = tuple[str, str]  # media type and base64, as it was displayed

_FIGURE_TYPES = ("image/", "application/vnd.plotly", "application/vnd.vega", "application/pdf")
_BARE_REPR = re.compile(r"<[\w.]+(?: object)?(?: at 0x\w+)?>")
_MOST_HTML_CHARS = 300_000
_LONGEST_SIDE = 1024  # about 1,000 tokens, and a default matplotlib figure stays as it is
_MOST_BASE64_CHARS = 1_000_000
_END_CHARS = 20_000  # far more than is sent, so that a secret is masked whole
_MOST_PICTURES = 4


class CellOutputs:
    """Notes what a cell prints and shows on its way to the screen, until `finish`."""

    def __init__(self, shell: Any, results_of: Callable[[], bool] | None = None) -> None:
        """With `results_of`, note output only while that is true, and no stderr, which varies."""
        self._is_wanted = results_of or (lambda: True)
        self.pictures = deque[Picture](maxlen=_MOST_PICTURES)
        self.figures: list[int] = []  # a digest of each, or 0 for one that is no picture
        self._head = self._tail = ""
        self._is_capturing = True
        self._undo: list[Callable[[], None]] = []
        for stream in (sys.stdout,) if results_of else (sys.stdout, sys.stderr):
            self._observe(stream, "write", self._add_text)
        self._observe(shell.displayhook, "write_format_data", self._add_display)
        self._observe(shell.display_pub, "publish", self._add_display)

    def finish(self) -> str:
        self._is_capturing = False
        while self._undo:
            self._undo.pop()()
        return as_last_shown(self._head + self._tail).strip("\n")

    def _observe(self, owner: Any, name: str, record: Callable[[Any], None]) -> None:
        before, call = vars(owner).get(name), getattr(owner, name)

        def capture(*arguments: Any, **options: Any) -> Any:
            # A terminal displays by printing, which must not be captured a second time.
            is_captured, self._is_capturing = self._is_capturing, False
            try:
                if is_captured and not options.get("update") and self._is_wanted():
                    record(arguments[0] if arguments else options.get("data"))
                return call(*arguments, **options)
            finally:
                self._is_capturing = is_captured and bool(self._undo)

        def undo() -> None:
            if vars(owner).get(name) is not capture:
                return  # IPython has put back what it found, as it wraps `write` too
            if before is None:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

        setattr(owner, name, capture)
        self._undo.append(undo)

    def _add_display(self, data: object) -> None:
        if isinstance(data, dict):
            self._add_text(f"{in_words(data)}\n")
            if picture := picture_of(data):
                self.pictures.append(picture)
            if is_figure(data):
                self.figures.append(hash(picture) if picture else 0)

    def _add_text(self, text: object) -> None:
        if isinstance(text, str):
            room = _END_CHARS - len(self._head)
            self._head += text[:room]
            self._tail = (self._tail + text[room:][-_END_CHARS:])[-_END_CHARS:]


def is_figure(data: dict[str, Any]) -> bool:
    return any(kind.startswith(_FIGURE_TYPES) for kind in data)


def in_words(data: dict[str, Any]) -> str:
    """Return the best text for a display, given its data by media type."""
    if is_figure(data):
        return "[A figure was shown to the user.]"
    text = str(data.get("text/markdown") or data.get("text/plain") or "")
    if not text or _BARE_REPR.fullmatch(text):
        html = str(data.get("text/html") or "")
        text = _HtmlText(html[:_MOST_HTML_CHARS]).text or data.get("text/latex") or text
    return text or "[Rich output was shown.]"


def picture_of(data: dict[str, Any]) -> Picture | None:
    for kind in ("image/png", "image/jpeg"):
        if found := data.get(kind):
            return kind, base64.b64encode(found).decode() if isinstance(found, bytes) else found
    return None


@lru_cache(8)
def as_image(picture: Picture) -> Image | None:
    """Scale a picture for a model, once: its bytes become part of the cached prefix."""
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(picture[1]))) as opened:
            opened.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            # Servers differ in what they put behind a transparent figure.
            flat = PIL.Image.new("RGBA", opened.size, "white")
            flat.alpha_composite(opened.convert("RGBA"))
    except (OSError, ValueError, PIL.Image.DecompressionBombError):
        return None
    for kind in ("png", "jpeg"):
        flat.convert("RGB").save(saved := io.BytesIO(), kind)
        if len(data := base64.b64encode(saved.getvalue()).decode()) <= _MOST_BASE64_CHARS:
            return Image(data, f"image/{kind}", *flat.size)
    return None


class _HtmlText(HTMLParser):
    """Reduces HTML to its text, with a line for each row or paragraph."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._inside = ""
        self.feed(html)
        self.close()

    @property
    def text(self) -> str:
        lines = (" ".join(line.split()) for line in "".join(self._parts).split("\0"))
        return "\n".join(filter(None, lines))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._inside = tag
        if tag in ("td", "th"):
            self._parts.append(" | ")
        elif re.fullmatch(r"tr|p|div|li|br|h\d|pre|caption|table", tag):
            self._parts.append("\0")

    def handle_endtag(self, tag: str) -> None:
        self._inside = ""

    def handle_data(self, data: str) -> None:
        if self._inside not in ("style", "script"):
            self._parts.append(data.replace("\n", "\0") if self._inside == "pre" else data)

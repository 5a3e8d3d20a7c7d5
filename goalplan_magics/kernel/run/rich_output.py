"""What a display holds, for a model: its text, and its picture if it has one."""

import base64
import io
import re
from functools import lru_cache
from html.parser import HTMLParser
from typing import Any

from ...core.model import Image

Picture = tuple[str, str]  # media type and base64, as it was displayed

_FIGURE_TYPES = ("image/", "application/vnd.plotly", "application/vnd.vega", "application/pdf")
_BARE_REPR = re.compile(r"<[\w.]+(?: object)?(?: at 0x\w+)?>")
_MOST_HTML_CHARS = 300_000
_LONGEST_SIDE = 1024  # about 1,000 tokens, and a default matplotlib figure stays as it is
_MOST_BASE64_CHARS = 1_000_000


def is_figure(data: dict[str, Any]) -> bool:
    return any(kind.startswith(_FIGURE_TYPES) for kind in data)


def in_words(data: dict[str, Any]) -> str:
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
    """Scaled once. Its bytes are part of the cached prefix from then on."""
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

"""Images and files in a request's body. A short label replaces their base64."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

LABEL = re.compile(r"\[[\w.+/-]+, [\d,]+ bytes, #[0-9a-f]{12}\]")

_DATA_URL = re.compile(r"data:([\w.+/-]{1,100})(?:;[\w=.-]{1,60}){0,3};base64,")
_SHORTEST_BARE = 200  # characters, for a field that does not say that it holds base64
_BASE64 = re.compile(r"[A-Za-z0-9+/=\r\n]*")
# Where the APIs put base64 that is not in a data URL.
_BARE_FIELDS = ("data", "file_data", "result")
_TEXT_FIELDS = ("text", "content", "output")


class Attachment(NamedTuple):
    media_type: str
    data: str  # base64

    @property
    def label(self) -> str:
        """Equal labels mean equal bytes."""
        digest = hashlib.sha256(self.data.encode("utf-8", "replace")).hexdigest()[:12]
        size = len(self.data.rstrip("=")) * 3 // 4
        return f"[{self.media_type}, {size:,} bytes, #{digest}]"

    @property
    def is_base64(self) -> bool:
        return bool(_BASE64.fullmatch(self.data))


def labelled(value: Any) -> Any:
    """A copy of a JSON value, with each attachment's label in place of its base64."""
    if isinstance(value, Mapping):
        return {
            name: found.label if (found := _attachment(value, name)) else labelled(item)
            for name, item in value.items()
        }
    return [labelled(item) for item in value] if isinstance(value, list | tuple) else value


def attachments(value: Any) -> Iterator[Attachment]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            if found := _attachment(value, name):
                yield found
            else:
                yield from attachments(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from attachments(item)


def _attachment(fields: Mapping[str, Any], name: str) -> Attachment | None:
    value = fields[name]
    if not isinstance(value, str) or name in _TEXT_FIELDS or LABEL.fullmatch(value):
        return None
    if url := _DATA_URL.match(value):
        return Attachment(url[1], value[url.end() :])
    if name in _BARE_FIELDS:
        found = Attachment(str(fields.get("media_type") or "file"), value)
        if fields.get("type") == "base64" or (len(value) >= _SHORTEST_BARE and found.is_base64):
            return found
    return None

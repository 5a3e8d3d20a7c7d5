"""A request as llama.cpp's model read it: through its chat template, and cut into tokens."""

import codecs
import json
import urllib.error
import urllib.request
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import GoalPlanError
from ..core.text import Mask, map_strings
from ..models.apis import chat
from ..models.endpoint import Endpoint
from .prompt import attachments
from .recorder import Sent

_SECONDS = 30


@dataclass(frozen=True)
class TokenView:
    pieces: tuple[str, ...]  # one for each token; empty for one that only begins a character
    cached: int | None
    counted: int | None  # the prompt's tokens, as the server reported them when it answered
    earlier: tuple[str, ...] | None  # the pieces of the request before it

    @property
    def is_exact(self) -> bool:
        return self.counted == len(self.pieces)

    @property
    def shared(self) -> int:
        """The length in tokens of the prefix that it shares with the earlier request."""
        pairs = list(zip(self.earlier or (), self.pieces, strict=False))
        return next((n for n, (was, now) in enumerate(pairs) if was != now), len(pairs))


def read_tokens(sent: Sent, endpoint: Endpoint, mask: Mask) -> TokenView:
    """Have the server render and tokenize a request. No model runs, and its cache is unchanged."""
    earlier = sent.earlier if sent.earlier and sent.earlier.model == sent.model else None
    return TokenView(
        _pieces(sent, endpoint, mask),
        sent.usage.cached_tokens,
        sent.usage.prompt_tokens,
        _pieces(earlier, endpoint, mask) if earlier else None,
    )


def _pieces(sent: Sent, endpoint: Endpoint, mask: Mask) -> tuple[str, ...]:
    body = sent.body
    if next(attachments(body), None):
        raise GoalPlanError(
            "This request holds an image, and llama.cpp does not list an image's tokens. "
            "%goalplan context shows the messages."
        )
    if sent.model.api != "chat":  # the server converts its other two APIs to this one as well
        body = chat.build_body(sent.request, replace(sent.model, api="chat"))
    # Mask before tokenizing, as a secret cannot be recognised from one of its tokens.
    prompt = _post(endpoint, "apply-template", map_strings(body, mask), "prompt")
    asked = {"content": prompt, "add_special": True, "parse_special": True, "with_pieces": True}
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    pieces = (token["piece"] for token in _post(endpoint, "tokenize", asked, "tokens"))
    return tuple(decoder.decode(p.encode() if isinstance(p, str) else bytes(p)) for p in pieces)


def _post(endpoint: Endpoint, path: str, body: Any, field: str) -> Any:
    root = endpoint.base_url.rstrip("/").removesuffix("/v1")
    request = urllib.request.Request(
        f"{root}/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    request.add_unredirected_header("Authorization", f"Bearer {endpoint.key or 'none'}")
    for name, value in endpoint.headers:
        request.add_unredirected_header(name, value)
    # A proxy from the environment cannot reach this machine's own servers.
    proxies = urllib.request.ProxyHandler({} if endpoint.is_on_this_machine else None)
    opener = urllib.request.build_opener(proxies)
    try:
        with opener.open(request, timeout=_SECONDS) as response:
            return json.load(response)[field]
    except urllib.error.HTTPError as error:
        error.close()
        problem = f"answered {error.code} to /{path}"
    except OSError:
        problem = "could not be reached"
    except (ValueError, LookupError, TypeError):
        problem = f"did not answer /{path} as llama.cpp does"
    raise GoalPlanError(
        f"The server on {endpoint.info.host} {problem}. --tokens needs llama.cpp's own address, "
        "with no proxy in between. %goalplan context shows the messages."
    )

"""Three kinds of prompt cache in memory, behind the real SDKs. A word or a sign is a token."""

import json
import re

import anthropic
import httpx2
import openai

from goalplan_magics.core.text import shared_length

REPLY = "It is in the cellar, on the left."


def _blocks(body, tools_first):
    """Each as its tokens, and whether it is marked."""
    system = body.get("system") or body.get("instructions")
    items = body.get("messages") or body["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    items = [{"role": "system", "content": system}, *items] if system else items
    tools = [{"role": "tool", "content": [tool]} for tool in body.get("tools", ())]
    at = 0 if tools_first else 1
    for item in [*items[:at], *tools, *items[at:]]:
        content, opening = item.get("content") or [], f"< {item.get('role')} > "
        blocks = [{"text": content}] if isinstance(content, str) else content
        for block in [*blocks, *item.get("tool_calls", ())] or [item]:
            plain = {name: value for name, value in block.items() if name != "cache_control"}
            text = opening + (block.get("text") or json.dumps(plain))
            yield re.findall(r"[^\W\d]+|\S|\n", text), "cache_control" in block
            opening = ""


class PrefixCache:
    """As llama.cpp: any start that it has seen is a hit, and it remembers its replies."""

    server = "llama.cpp"

    def __init__(self):
        self.seen = []

    def count(self, body):
        """The prompt's tokens, those read, and those written."""
        tokens = [token for block, _ in _blocks(body, False) for token in block]
        text = "\0".join([*tokens, "<", "assistant", ">", ""])
        longest = max((shared_length(text, other) for other in self.seen), default=0)
        self.seen.append(text + "\0".join(re.findall(r"\w+|\S", REPLY)) + "\0")
        return text.count("\0"), text[:longest].count("\0"), None

    def answer(self, request):
        body = json.loads(request.content)
        prompt, read, written = self.count(body)
        fields = {"id": "r", "model": body["model"], "role": "assistant"}
        if request.url.path.endswith("/messages"):
            fields |= {"type": "message", "content": [{"type": "text", "text": REPLY}]}
            usage = {
                "input_tokens": prompt - read - (written or 0),
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "output_tokens": 9,
            }
        else:
            fields["choices"] = [{"message": {"role": "assistant", "content": REPLY}}]
            details = {"prompt_tokens_details": {"cached_tokens": read}}
            usage = {"prompt_tokens": prompt, "completion_tokens": 9, **details}
        headers = {"server": self.server}
        if body.get("stream"):
            text = "".join(
                f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                for event in _message_events(fields, usage)
            )
            return httpx2.Response(200, text=text, headers=headers)
        return httpx2.Response(200, json=fields | {"usage": usage}, headers=headers)

    def client(self, kind=openai.OpenAI):
        is_async = kind in (openai.AsyncOpenAI, anthropic.AsyncAnthropic)
        http = httpx2.AsyncClient if is_async else httpx2.Client
        return kind(
            base_url="http://cache.invalid",
            api_key="the-key-of-this-client",
            http_client=http(transport=httpx2.MockTransport(self.answer)),
        )


class MarkedCache(PrefixCache):
    """As Claude: it writes at marks, and looks for an entry up to 20 blocks back from each."""

    server = "marked"

    def __init__(self, minimum=512):
        self.minimum, self.entries = minimum, set()

    def count(self, body):
        prefixes, marks, tokens = [], [], ()
        for block, is_marked in _blocks(body, True):
            prefixes.append(tokens := (*tokens, *block))
            marks += [len(prefixes)] * is_marked
        marks += [len(prefixes)] * ("cache_control" in body)
        tried = [prefix for mark in marks for prefix in prefixes[max(mark - 21, 0) : mark]]
        read = max((len(prefix) for prefix in tried if prefix in self.entries), default=0)
        new = [prefixes[mark - 1] for mark in marks if len(prefixes[mark - 1]) >= self.minimum]
        self.entries.update(new)
        return len(tokens), read, max(max(map(len, new), default=0) - read, 0)


class BlockCache:
    """As OpenAI's older models: any start that it has seen is a hit, in steps of 128 tokens."""

    def __init__(self):
        self.seen = []

    def count(self, body):
        text = "".join(f"{token}\0" for block, _ in _blocks(body, True) for token in block)
        longest = max((shared_length(text, other) for other in self.seen), default=0)
        self.seen.append(text)
        read = text[:longest].count("\0") // 128 * 128
        return text.count("\0"), read if read >= 1024 else 0, None


def _message_events(fields, usage):
    yield {
        "type": "message_start",
        "message": fields | {"content": [], "usage": usage | {"output_tokens": 1}},
    }
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "ping"}
    yield {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": REPLY},
    }
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"input_tokens": None, "output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}

"""Each provider's habits on the wire, as its documentation and users report them."""

import json
import zlib
from types import MappingProxyType

from support.messages_api import unmarked
from support.replies import fail


def deltas(events):
    return [event["choices"][0]["delta"] for event in events if event.get("choices")]


def thinking(*fields):
    return [{"choices": [{"index": 0, "delta": delta}]} for delta in fields]


def whole_calls(events, index):
    """Each call in one delta, as servers that do not stream arguments send it."""
    calls = {}
    for delta in deltas(events):
        for part in delta.pop("tool_calls", ()):
            call = calls.setdefault(part["index"], part)
            arguments = call["function"].get("arguments", "")
            call["function"]["arguments"] = arguments + part["function"].get("arguments", "")
    for call in calls.values():
        del call["index"]
        call |= {} if index is None else {"index": index}
    return list(calls.values())


class Dialect:
    provider, model, api = "other", "scripted", "chat"
    reports_cache = True
    answers = MappingProxyType({})  # by path, outside the three APIs
    unknown_fields = ("prompt_cache_key", "prompt_cache_options", "cache_control", "store")

    def refusal(self, seen):
        if seen.api != self.api:
            return fail(404, "This model does not take tools on that endpoint.")
        unknown = [f"Unknown field {name}" for name in self.unknown_fields if name in seen.body]
        replies = [item for item in seen.items if item.get("role") == "assistant"]
        problem = next(iter([*unknown, *self.problems(seen, replies)]), None)
        return problem and fail(400, problem)

    def problems(self, seen, replies):
        return []

    def restyle(self, events, seen):
        return events


class OpenAI(Dialect):
    provider, api = "openai", "responses"
    unknown_fields = ("stream_options", "cache_control", "temperature", "stop", "max_tokens")

    def problems(self, seen, replies):
        if seen.body["store"] or len(seen.body["prompt_cache_key"]) > 64:
            yield "stored, or a bad cache key"
        if not all(tool["strict"] for tool in seen.body.get("tools", ())):
            yield "a tool that is not strict"
        for item, following in zip(seen.items, [*seen.items[1:], {}], strict=True):
            if item.get("type") == "reasoning" and not ("summary" in item and following.get("id")):
                yield "a reasoning item without its following item"
        if any("id" in reply and "phase" not in reply for reply in replies):
            yield "a message that lost its phase"


class Azure(OpenAI):
    provider = "azure"
    unknown_fields = (*OpenAI.unknown_fields, "prompt_cache_options")


class Anthropic(Dialect):
    """It caches only what is marked, and signs each thought together with all before it."""

    provider, model, api = "anthropic", "claude-sonnet-5-5", "messages"
    unknown_fields = (
        "prompt_cache_key", "prompt_cache_options", "store", "stream_options", "temperature",
    )  # fmt: skip

    def __init__(self):
        self.requests = {}  # by the id of the reply

    @staticmethod
    def signature(body, turns):
        before = [body.get("tools"), body.get("system"), body["messages"][:turns]]
        return f"sealed-{zlib.crc32(json.dumps(unmarked(before)).encode())}"

    def problems(self, seen, replies):
        for number, turn in enumerate(seen.body["messages"]):
            for block in turn["content"]:
                if isinstance(block, dict) and block["type"] == "thinking":
                    signed = ("Hm.", self.signature(seen.body, number))
                    if (block["thinking"], block["signature"]) != signed:
                        yield f"messages.{number}: the block is bound to a different conversation"

    def restyle(self, events, seen):
        message = events[0]["message"]
        for delta in (event.get("delta", {}) for event in events):
            if "signature" in delta:
                delta["signature"] = self.signature(seen.body, None)
        if '"cache_control"' not in json.dumps(seen.body):
            usage = message["usage"]
            for name in ("cache_read_input_tokens", "cache_creation_input_tokens"):
                usage["input_tokens"], usage[name] = usage["input_tokens"] + usage[name], 0
        self.requests[message["id"]] = now = unmarked(seen.body)
        if before := self.requests.get(seen.body.get("diagnostics", {}).get("previous_message_id")):
            now = now | {"messages": now["messages"][: len(before["messages"])]}
            parts = ("model", "tools", "system", "messages")
            if part := next((name for name in parts if before.get(name) != now.get(name)), None):
                reason = {"type": f"{part}_changed", "cache_missed_input_tokens": 100}
                message["diagnostics"] = {"cache_miss_reason": reason}
        return events


class OpenRouter(Dialect):
    provider, model = "openrouter", "anthropic/scripted"
    unknown_fields = ()
    block = (("type", "reasoning.text"), ("index", 0))
    pieces = ({"text": "Hm, "}, {"text": "well."}, {"signature": "c2ln"})

    def problems(self, seen, replies):
        whole = [dict(self.block, text="Hm, well.", signature="c2ln")]
        if any(r.get("reasoning_details") != whole for r in replies if "tool_calls" in r):
            yield "Invalid signature in thinking block"

    def restyle(self, events, seen):
        events[-1]["usage"]["cost"] = 0.001
        if "cache_control" not in seen.body:
            events[-1]["usage"]["prompt_tokens_details"]["cached_tokens"] = 0
        return (
            thinking(*({"reasoning_details": [dict(self.block, **p)]} for p in self.pieces))
            + events
        )


class DeepSeek(Dialect):
    provider = "deepseek"

    def problems(self, seen, replies):
        if "tools" in seen.body and any("reasoning_content" not in reply for reply in replies):
            yield "reasoning_content must be passed back"
        if any(r["reasoning_content"] != "Hm, well." for r in replies if "tool_calls" in r):
            yield "reasoning_content was changed"

    def restyle(self, events, seen):
        usage = events[-1]["usage"]
        usage["prompt_cache_hit_tokens"] = usage.pop("prompt_tokens_details")["cached_tokens"]
        return thinking({"reasoning_content": "Hm, "}, {"reasoning_content": "well."}) + events


class Gemini(Dialect):
    provider = "gemini"
    signature = json.dumps({"google": {"thought_signature": "c2ln"}})

    def problems(self, seen, replies):
        signed = (
            json.dumps(r["tool_calls"][0].get("extra_content"))
            for r in replies
            if "tool_calls" in r
        )
        if any(s != self.signature and "skip_thought_signature_validator" not in s for s in signed):
            yield "Function call is missing a thought_signature"

    def restyle(self, events, seen):
        parts = whole_calls(events, index=None)
        parts[1:1] = [{"extra_content": json.loads(self.signature)}] * bool(parts)
        events[-2]["choices"][0]["finish_reason"] = "stop"
        if not events[-1]["usage"]["prompt_tokens_details"]["cached_tokens"]:
            events[-1]["usage"]["prompt_tokens_details"] = None
        return events[:-2] + thinking(*({"tool_calls": [part]} for part in parts)) + events[-2:]


class VLLM(Dialect):
    provider, reports_cache = "vllm", False

    def restyle(self, events, seen):
        events[-1]["usage"]["prompt_tokens_details"] = None
        return thinking({"reasoning": "Hm.", "content": None}) + events


class LlamaCpp(Dialect):
    provider = "llama.cpp"

    def restyle(self, events, seen):
        cached = events[-1]["usage"].pop("prompt_tokens_details")["cached_tokens"]
        events[-1]["timings"] = {"cache_n": cached}
        return thinking({"reasoning_content": "Hm."}) + events


class Ollama(Dialect):
    provider = "ollama"
    unknown_fields = (*Dialect.unknown_fields, "tool_choice", "n")
    answers = MappingProxyType(
        {
            "/api/show": {"parameters": "temperature    0.3", "capabilities": ["completion"]},
            "/api/ps": {"models": [{"name": "scripted:latest", "context_length": 4096}]},
        }
    )

    def restyle(self, events, seen):
        parts = whole_calls(events, index=0)
        return events[:-2] + thinking({"tool_calls": parts}) + events[-2:]


class LMStudio(Dialect):
    provider, reports_cache = "lmstudio", False

    def restyle(self, events, seen):
        del events[-1]["usage"]["prompt_tokens_details"]
        return thinking({"content": "<thi"}, {"content": "nk>private</think>\n\n"}) + events


DIALECTS = [
    OpenAI,
    Azure,
    Anthropic,
    OpenRouter,
    DeepSeek,
    Gemini,
    VLLM,
    LlamaCpp,
    Ollama,
    LMStudio,
]

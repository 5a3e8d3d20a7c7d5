"""What a scripted server can be told to answer, and how each API streams it."""

import json
import threading
from dataclasses import dataclass, field, replace


@dataclass
class Reply:
    text: str = ""
    calls: tuple = ()  # of (name, arguments as JSON text)
    finish: str = "stop"
    chunk: int = 12
    delay: float = 0.0  # between events
    hold: threading.Event | None = None  # half-way, wait for this
    silent: bool = False  # never send a byte
    cut_at: float | None = None  # drop the connection after this share of the body
    usage: dict | None = None  # in place of the counts that the server works out
    status: int = 200
    body: str | None = None  # sent as it is, in place of a stream
    headers: dict = field(default_factory=dict)

    def but(self, **changes):
        return replace(self, **changes)


def say(text, **options):
    return Reply(text, **options)


def code(*pieces, text="", step=None, **options):
    """With no `step`, the argument is left out."""
    named = {} if step is None else {"step": step}
    calls = tuple(("run_python", json.dumps({"code": piece, **named})) for piece in pieces)
    return Reply(text, calls, **options)


def verdict(ok, reason="Because.", **more):
    return Reply(json.dumps({"ok": ok, "impossible": False, "reason": reason, **more}))


def call(name, text="", /, **arguments):
    return Reply(text, ((name, json.dumps(arguments)),))


def fail(status, message="It went wrong.", headers=None, **error):
    body = json.dumps({"error": {"message": message, **error}})
    # The SDK obeys this header, which keeps its retries from slowing the tests.
    sent = {"content-type": "application/json", "retry-after-ms": "1"} | (headers or {})
    return Reply(status=status, body=body, headers={k: v for k, v in sent.items() if v})


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def chat_events(reply, serial, prompt_tokens, cached_tokens):
    def delta(finish=None, **fields):
        return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}

    events = [delta(role="assistant", content="")]
    events += [delta(content=piece) for piece in pieces(reply.text, reply.chunk)]
    for index, (name, arguments) in enumerate(reply.calls):
        opening = {"index": index, "id": f"call_{serial}_{index}", "function": {"name": name}}
        events.append(delta(tool_calls=[opening | {"type": "function"}]))
        for piece in pieces(arguments, reply.chunk):
            events.append(delta(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    events.append(delta("tool_calls" if reply.calls and reply.finish == "stop" else reply.finish))
    usage = {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": len(events),
        "prompt_tokens_details": {"cached_tokens": cached_tokens},
    }
    return [*events, {"choices": [], "usage": usage if reply.usage is None else reply.usage}]


def responses_events(reply, serial, prompt_tokens, cached_tokens):
    items = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "role": "assistant", "phase": "final_answer"}
        items.append(message | {"id": f"msg_{serial}", "content": content})
    for index, (name, arguments) in enumerate(reply.calls):
        ids = {"id": f"fc_{serial}_{index}", "call_id": f"call_{serial}_{index}"}
        items.append({"type": "function_call", "name": name, "arguments": arguments} | ids)
    reasoning = {"type": "reasoning", "id": f"rs_{serial}", "summary": []}
    if items:
        items.insert(0, reasoning | {"encrypted_content": f"sealed-{serial}"})

    events = [{"type": "response.output_item.added", "item": reasoning}]
    for piece in pieces(reply.text, reply.chunk):
        events.append({"type": "response.output_text.delta", "delta": piece})
    for _, arguments in reply.calls:
        events.append({"type": "response.function_call_arguments.delta", "delta": arguments})
    events += [{"type": "response.output_item.done", "item": item} for item in items]
    usage = {
        "input_tokens": prompt_tokens,
        "output_tokens": len(events),
        "input_tokens_details": {"cached_tokens": cached_tokens},
    }
    response = {"id": f"resp_{serial}", "output": items}
    response["usage"] = usage if reply.usage is None else reply.usage
    if reply.finish == "stop":
        return [*events, {"type": "response.completed", "response": response}]
    reason = "max_output_tokens" if reply.finish == "length" else reply.finish
    response["incomplete_details"] = {"reason": reason}
    return [*events, {"type": "response.incomplete", "response": response}]

"""The Messages API as the scripted server speaks it: what it refuses, and how it streams."""

import json
import re

from support.replies import pieces

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens"}


def unmarked(value):
    """Cache marks say where to cache, and are no part of the prompt."""
    if isinstance(value, dict):
        return {name: unmarked(item) for name, item in value.items() if name != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def as_items(body):
    """The request in the shape of a Chat one, so that one test can read every API."""
    items = [_item("system", body["system"])] if body.get("system") else []
    for turn in unmarked(body["messages"]):
        blocks = blocks_of(turn["content"])
        results = [block for block in blocks if block["type"] == "tool_result"]
        items += [
            _item("tool", r.get("content")) | {"tool_call_id": r["tool_use_id"]} for r in results
        ]
        others = blocks[len(results) :]
        if results and others and all(block["type"] == "image" for block in others):
            items[-1]["content"] = blocks_of(items[-1]["content"]) + others
        elif others:
            items.append(_item(turn["role"], others))
    return items


def _item(role, content):
    blocks = unmarked(blocks_of(content))
    said = [block for block in blocks if block["type"] in ("text", "image")]
    only_text = all(block["type"] == "text" for block in said)
    calls = [
        {"id": b["id"], "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
        for b in blocks
        if b["type"] == "tool_use"
    ]
    more = {"tool_calls": calls, "thinking": [b for b in blocks if "thinking" in b["type"]]}
    item = {"role": role, "content": "".join(b["text"] for b in said) if only_text else said}
    return item | {name: value for name, value in more.items() if value}


def problems(seen):
    body, ids = seen.body, []
    if "anthropic-version" not in seen.headers or "max_tokens" not in body:
        yield "no version or no max_tokens"
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "more than four cache marks"
    roles = [turn["role"] for turn in body["messages"]]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield f"turns that do not alternate from the user to the user: {roles}"
    for turn in body["messages"]:
        blocks = blocks_of(turn["content"])
        results = [block["type"] == "tool_result" for block in blocks]
        if not blocks or results != sorted(results, reverse=True):
            yield "an empty turn, or a result after text"
        inner = [b for block in blocks for b in blocks_of(block.get("content"))]
        if any(b["type"] == "text" and not b["text"].strip() for b in blocks + inner):
            yield "a blank text block"
        ids += [block["id"] for block in blocks if block["type"] == "tool_use"]
    if len(set(ids)) < len(ids) or not all(re.fullmatch(r"[\w-]+", i, re.ASCII) for i in ids):
        yield f"call ids that repeat or hold other characters: {ids}"


def messages_events(reply, serial, prompt_tokens, cached_tokens):
    thought = [{"type": "thinking_delta", "thinking": "Hm."}]
    thought.append({"type": "signature_delta", "signature": f"sealed-{serial}"})
    blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thought)]
    if reply.text:
        said = [{"type": "text_delta", "text": p} for p in pieces(reply.text, reply.chunk)]
        blocks.append(({"type": "text", "text": ""}, said))
    for index, (name, arguments) in enumerate(reply.calls):
        call = {"type": "tool_use", "id": f"call_{serial}_{index}", "name": name, "input": {}}
        parts = ["", *pieces(arguments, reply.chunk)]
        blocks.append((call, [{"type": "input_json_delta", "partial_json": p} for p in parts]))

    usage = {
        "input_tokens": 0,
        "cache_creation_input_tokens": prompt_tokens - cached_tokens,
        "cache_read_input_tokens": cached_tokens,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": "scripted"}
    message |= {"content": [], "usage": usage if reply.usage is None else reply.usage}
    events = [{"type": "message_start", "message": message}, {"type": "ping"}]
    for index, (opening, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    called = reply.calls and reply.finish == "stop"
    reason = "tool_use" if called else _STOP_REASONS.get(reply.finish, reply.finish)
    usage = {"input_tokens": None, "output_tokens": len(events)}
    ending = {"type": "message_delta", "delta": {"stop_reason": reason}}
    ending["usage"] = usage if reply.usage is None else reply.usage
    return [*events, ending, {"type": "message_stop"}]

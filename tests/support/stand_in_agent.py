"""A small agent that speaks the Agent Client Protocol. Run as: stand_in_agent.py URL [FLAGS].

Like a real one it asks a provider, here on the Chat API, and calls tools over MCP. A call of a
tool in `OWN_TOOLS` makes it misbehave. Only the standard library is used, so it starts at once.
"""

import json
import os
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from concurrent.futures import Future
from itertools import count
from pathlib import Path

PROVIDER, *FLAGS = sys.argv[1:]
numbers, asked, printing = count(1), {}, threading.Lock()
cancelled, server, tools = threading.Event(), {}, []


def write(text):
    with printing:
        print(text, flush=True)


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def update(session, kind, /, **fields):
    change = {"sessionUpdate": kind, **fields}
    send(method="session/update", params={"sessionId": session, "update": change})


def ask_client(method, **params):
    answer = asked[number := next(numbers)] = Future()
    send(id=number, method=method, params=params)
    return answer.result()


def post(url, body, headers, timeout=None):
    """Yield the headers of the response, and then each event of its stream."""
    headers = headers | {"content-type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=timeout) as response:
        yield response.headers
        yield from (json.loads(line[5:]) for line in response if line.startswith(b"data: {"))


def mcp(method, params, timeout=None):
    body = {"jsonrpc": "2.0", "method": method, "params": params}
    body |= {} if method.startswith("notifications") else {"id": next(numbers)}
    headers, *events = post(server["url"], body, server["headers"], timeout)
    server["headers"].setdefault("mcp-session-id", headers["mcp-session-id"])
    return events[-1]["result"] if events else None


def connect(params):
    (given,) = params["mcpServers"]
    headers = {header["name"]: header["value"] for header in given["headers"]}
    server.update(url=given["url"], headers=headers)
    headers["accept"] = "application/json, text/event-stream"
    hello = {"protocolVersion": "2025-11-25", "clientInfo": {"name": "stand-in", "version": "1"}}
    mcp("initialize", hello | {"capabilities": {}})
    mcp("notifications/initialized", {})
    tools[:] = mcp("tools/list", {})["tools"]


def is_permitted(session, title, kind):
    options = [{"optionId": k, "name": k, "kind": k} for k in ("allow_once", "reject_once")]
    tool_call = {"toolCallId": uuid.uuid4().hex, "title": title, "kind": kind}
    answer = ask_client(
        "session/request_permission", sessionId=session, toolCall=tool_call, options=options
    )
    return answer["result"]["outcome"].get("optionId") == "allow_once"


def shell(session, command, title="", asks=True, then_waits=False):
    if asks and not is_permitted(session, title or command, "execute"):
        return "Refused."
    printed = subprocess.check_output(command, shell=True, text=True)
    update(
        session, "tool_call", toolCallId="own", title=command, kind="execute", status="completed"
    )
    time.sleep(600 if then_waits else 0)
    return printed


def die(session):
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(3)


def loop(session):
    for number in range(1000):
        update(session, "tool_call", toolCallId=str(number), title="ls", status="failed")
    time.sleep(600)


OWN_TOOLS = {
    "loop": loop,
    "shell": shell,
    "read": lambda session, path: json.dumps(ask_client("fs/read_text_file", path=path)),
    "die": die,
    "hang": lambda session: time.sleep(600),
    "print": lambda session, text, times=1: write(text * times) or time.sleep(600),
}


def use_tool(session, name, arguments):
    if name in OWN_TOOLS:
        return OWN_TOOLS[name](session, **arguments)
    title, call = f"mcp__goalplan__{name}", {"name": name, "arguments": arguments}
    update(session, "tool_call", toolCallId=uuid.uuid4().hex, title=title, kind="other")
    if not is_permitted(session, title, "other"):
        return "Refused."
    try:
        result = mcp("tools/call", call, 0.2 if "--impatient" in FLAGS else None)
    except TimeoutError:  # as a model would, it tries again
        result = mcp("tools/call", call)
    return text_of(result["content"])


def text_of(blocks):
    return "\n\n".join(block.get("text") or f"[{block['mimeType']}]" for block in blocks)


def ask_provider(session, messages):
    body = {"messages": messages, "tools": [{"function": tool} for tool in tools]}
    events = post(f"{PROVIDER}/chat/completions", body, {})
    text, calls, usage, _ = "", {}, {}, next(events)
    for event in events:
        usage = event.get("usage", usage)
        for delta in (choice["delta"] for choice in event["choices"]):
            if chunk := delta.get("content"):
                text += chunk
                update(session, "agent_message_chunk", content={"type": "text", "text": chunk})
            for part in delta.get("tool_calls", ()):
                function = calls.setdefault(part["index"], part)["function"]
                more = part["function"].get("arguments", "")
                function["arguments"] = function.get("arguments", "") + more
    return {"role": "assistant", "content": text, "tool_calls": list(calls.values())}, usage


def prompt(params):
    file = Path(f"{(session := params['sessionId'])}.json")
    messages = [
        *json.loads(file.read_text()),
        {"role": "user", "content": text_of(params["prompt"])},
    ]
    counts = {"inputTokens": 0, "cachedReadTokens": 0, "outputTokens": 0}
    while not cancelled.is_set():
        reply, usage = ask_provider(session, messages)
        cached = usage["prompt_tokens_details"]["cached_tokens"]
        counts["inputTokens"] += usage["prompt_tokens"] - cached
        counts["cachedReadTokens"] += cached
        counts["outputTokens"] += usage["completion_tokens"]
        messages.append(reply)
        file.write_text(json.dumps(messages))
        if not reply["tool_calls"]:
            return {"stopReason": "end_turn", "usage": counts}
        for call in reply["tool_calls"]:
            function = call["function"]
            result = use_tool(session, function["name"], json.loads(function["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        file.write_text(json.dumps(messages))
    return {"stopReason": "cancelled"}


def initialize(params):
    can = {"loadSession": "--forgetful" not in FLAGS, "promptCapabilities": {"image": True}}
    can["mcpCapabilities"] = {"http": "--no-http" not in FLAGS}
    return {"protocolVersion": 1, "agentCapabilities": can}


def new_session(params):
    connect(params)
    Path(f"{(session := uuid.uuid4().hex)}.json").write_text("[]")
    return {"sessionId": session}


def load_session(params):
    for message in json.loads(Path(f"{params['sessionId']}.json").read_text()):
        replayed = {"type": "text", "text": message["content"]}
        update(params["sessionId"], "agent_message_chunk", content=replayed)
    connect(params)
    return {}


METHODS = {
    "initialize": initialize,
    "session/new": new_session,
    "session/load": load_session,
    "session/prompt": prompt,
}


def serve(number, method, params):
    if "--signed-out" in FLAGS and method != "initialize":
        return send(id=number, error={"code": -32000, "message": "Authentication required"})
    try:
        return send(id=number, result=METHODS[method](params))
    except Exception as error:
        return send(id=number, error={"code": -32603, "message": str(error)})


for message in map(json.loads, sys.stdin):
    if "method" not in message:
        asked.pop(message["id"]).set_result(message)
    elif message["method"] == "session/cancel":
        cancelled.set()
    else:
        cancelled.clear()
        job = (message["id"], message["method"], message["params"])
        threading.Thread(target=serve, args=job, daemon=True).start()
time.sleep(600)  # so that only being killed ends it

"""A loopback server that answers any program on the three APIs, and caches as a vendor does.

Claude's models get Claude's cache, and all others one that reuses any shared start.
"""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.caches import REPLY, BlockCache, MarkedCache
from support.replies import say
from support.server import EVENTS


class CacheServer(ThreadingHTTPServer):
    """Gives the replies in `script` to requests that offer tools, and then always the same."""

    daemon_threads = True

    def __init__(self, script=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque(script)
        self.counts = []  # for each request: its prompt's tokens, and those read from cache
        self._claude, self._other = MarkedCache(1024), BlockCache()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, api, body):
        """Return the reply whole, and as the events of a stream."""
        cache = self._claude if "claude" in body["model"] else self._other
        prompt, read, written = cache.count(body)
        self.counts.append((prompt, read))
        reply = self.script.popleft() if self.script and body.get("tools") else say(REPLY)
        events = EVENTS[api](reply, len(self.counts), prompt, read)
        names = {"id": f"reply_{len(self.counts)}", "model": body["model"], "created": 1}
        if api == "messages":
            usage = events[0]["message"]["usage"]
            usage["cache_creation_input_tokens"] = written or 0
            usage["input_tokens"] = prompt - read - (written or 0)
            return _whole_message(events, reply) | names, events
        if api == "responses":
            usage = events[-1]["response"]["usage"]
            usage["total_tokens"] = prompt + usage["output_tokens"]
            return events[-1]["response"], events
        usage = events[-1]["usage"]
        usage["total_tokens"] = prompt + usage["completion_tokens"]
        choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}}
        whole = {"choices": [choice | {"finish_reason": "stop"}], "usage": usage}
        chunks = [event | names | {"object": "chat.completion.chunk"} for event in events]
        return whole | names | {"object": "chat.completion"}, chunks


def _whole_message(events, reply):
    opened = [event["content_block"] for event in events if "content_block" in event]
    calls = (block for block in opened if block["type"] == "tool_use")
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        block | {"input": json.loads(arguments)}
        for block, (_, arguments) in zip(calls, reply.calls, strict=True)
    ]
    return events[0]["message"] | {"content": content} | events[-2]["delta"]


class _Handler(BaseHTTPRequestHandler):
    """It has no CONNECT, so as a program's HTTP proxy it also keeps the program on this machine."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        name = self.path.partition("?")[0].rpartition("/")[2]
        api = "chat" if name == "completions" else name
        if api not in EVENTS or not self.path.startswith("/"):
            self.send_error(404)
            return
        body = json.loads(sent)
        whole, events = self.server.answer(api, body)
        kind, text = "application/json", json.dumps(whole)
        if body.get("stream"):
            kind, text = "text/event-stream", "".join(map(_on_the_wire, events))
            text += "data: [DONE]\n\n" if api == "chat" else ""
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


def _on_the_wire(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"

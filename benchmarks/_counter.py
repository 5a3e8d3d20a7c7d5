"""A relay before the real server, which treats and counts every client in the same way."""

import json
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from goalplan_magics.models.local.server import RunningServer

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Exchange:
    body: dict
    reply: str  # as it came, events and all
    sent: int = 0  # tokens, like those below
    read: int = 0  # those of the prompt that no cache held
    written: int = 0


class Counter(ThreadingHTTPServer):
    def __init__(self, server: RunningServer, reply_tokens: int, slot: int) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.upstream, self.reply_tokens, self.slot = server, reply_tokens, slot
        self.scripted: list[str] = []  # replies to give before the model is asked anything
        self.exchanges: list[Exchange] = []

    def post(self, path: str, body: dict) -> tuple[int, str, bytes]:
        """Greedy, unless the client says otherwise."""
        if self.scripted:
            choice = {"delta": {"content": self.scripted.pop(0)}, "finish_reason": "stop"}
            return (
                200,
                "text/event-stream",
                f"data: {json.dumps({'choices': [choice]})}\n\n".encode(),
            )
        body = {"temperature": 0} | body | {"max_tokens": self.reply_tokens, "id_slot": self.slot}
        headers = {"Authorization": f"Bearer {self.upstream.key}"}
        url, data = self.upstream.address + path, json.dumps(body).encode()
        try:
            response = _DIRECT.open(urllib.request.Request(url, data, headers))
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            reply = response.read()
        self.exchanges.append(Exchange(body, reply.decode(), *_counts(reply)))
        return response.status, response.headers["content-type"], reply


def _counts(reply: bytes) -> tuple[int, ...]:
    events = [line.removeprefix(b"data:") for line in reply.splitlines() if b'"usage"' in line]
    if not events:
        return ()
    usage = json.loads(events[-1])["usage"]
    sent, cached = usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]
    return sent, sent - cached, usage["completion_tokens"]


class _Relay(BaseHTTPRequestHandler):
    server: Counter

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, content_type, reply = self.server.post(self.path, body)
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def counted(server: RunningServer, reply_tokens: int, slot: int = 0) -> Iterator[Counter]:
    with Counter(server, reply_tokens, slot) as counter:
        threading.Thread(target=counter.serve_forever, daemon=True).start()
        try:
            yield counter
        finally:
            counter.shutdown()

"""What providers do wrong, and a stand-in for the model hub."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.replies import Reply, fail, say

PAGE = "<!DOCTYPE html><html><title>Sign in</title><body>Proxy</body></html>"
SOON = "Please try again in 1ms."
_HTML = {"content-type": "text/html", "retry-after-ms": "1"}


def stream(*events):
    return Reply(body="".join(f"data: {json.dumps(event)}\n\n" for event in events))


def in_stream(code):
    return stream({"type": "error", "error": {"type": code, "message": SOON}})


# Each is a reply, how many times the SDK asks before it gives up, and words of our message.
FAULTS = {
    "401": (fail(401, "Bad key."), 1, "GoalPlan.api_key_env"),
    "404": (fail(404, "No such model."), 1, "GoalPlan.model (scripted)"),
    "429": (fail(429, "Slow down."), 3, "rate limit"),
    "429, long wait": (
        fail(429, headers={"retry-after-ms": "", "retry-after": "900"}),
        1,
        "in 900 s",
    ),
    "no credit": (fail(429, code="insufficient_quota"), 1, "out of credit"),
    "503": (fail(503, "Overloaded."), 3, "503: Overloaded."),
    "cut": (say("Half of a reply that never ends.", cut_at=0.5), 3, "connection"),
    "no last event": (stream({"choices": []}), 3, "ended before the reply"),
    "error in a 200": (
        stream({"error": {"code": 502, "message": f"upstream gone. {SOON}"}}),
        3,
        "upstream gone",
    ),
    "rate limit in a 200": (in_stream("rate_limit_exceeded"), 3, "Try again later"),
    "overload in a 200": (in_stream("overloaded_error"), 3, "Try again later"),
    "no credit in a 200": (in_stream("insufficient_quota"), 1, "billing"),
    "spend cap": (
        fail(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        1,
        "spending limit",
    ),
    "no workspace": (fail(400, "anthropic-workspace-id is required"), 1, "GoalPlan.headers"),
    "not JSON": (Reply(body="data: {oops\n\n"), 1, "JSONDecodeError"),
    "not an object": (stream(17), 1, "something other than"),
    "HTML 502": (Reply(status=502, body=PAGE, headers=_HTML), 3, "an HTML page (Sign in)"),
    "HTML 200": (Reply(body=PAGE, headers=_HTML), 1, "an HTML page"),
    "unstreamed": (Reply(body="{}", headers={"content-type": "application/json"}), 1, "plain JSON"),
    "empty": (say(""), 2, "empty reply"),
    "length": (say("Too lo", finish="length", usage={}), 2, "cut off"),
}


@contextmanager
def refusing_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


class _Hub(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.send_response(403 if self.server.refuses in self.path else 200)
        for name, value in {
            "etag": "abc",
            "x-repo-commit": "a" * 40,
            "content-length": "5000000",
        }.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()  # and no body: the download breaks off


@contextmanager
def broken_hub(refuses="nothing"):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as hub:
        hub.refuses = refuses
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{hub.server_port}"
        hub.shutdown()

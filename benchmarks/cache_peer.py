"""Prompt tokens processed for the same ten prompts: jupyter-ai's %%ai against %plan.

The peer goes into an environment of its own. PEER_PYTHON names the Python of one that has it.
"""

import json
import os
import secrets
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from goalplan_magics.core.prompts import agent_system
from goalplan_magics.models.local.files import obtain
from goalplan_magics.models.local.llama import RunningServer, start_server
from goalplan_magics.paths import home_folder
from goalplan_magics.settings import current_settings

from ._peer import PEER, peer_python
from ._tiny import run_script, tiny_model, verdict

_TARGET = 2
_REPLY_TOKENS = 200  # the peer sets no limit, and the tiny model may never stop by itself
_PROMPTS = (
    "load a CSV file of sales into pandas",
    "drop the rows that have no date",
    "convert the date column to datetimes",
    "add a column for the month",
    "total the revenue for each month",
    "find the month with the lowest revenue",
    "compare that month with the year before",
    "list the five products that fell most",
    "plot the monthly revenue as a line",
    "save the table and the plot to files",
)
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def main() -> bool:
    with tiny_model(), tempfile.TemporaryDirectory() as folder:
        python = peer_python()
        file = obtain("local:tiny", home_folder(current_settings()), lambda _, words: print(words))
        key = secrets.token_urlsafe(18)
        os.environ |= {"OPENAI_API_KEY": key, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

        with _counted(start_server(file, key, slots=1), key) as ours:
            os.environ |= {"GOALPLAN_MODEL": file.name, "GOALPLAN_PROVIDER": "llama.cpp"}
            os.environ |= {"GOALPLAN_TOOLS": "fenced", "OPENAI_BASE_URL": ours.url}
            plans = (f"%plan {prompt}" for prompt in _PROMPTS)
            run_script(sys.executable, ["%load_ext goalplan_magics", *plans], folder)
            system = len(ours.ask("/tokenize", {"content": agent_system(fenced=True)})["tokens"])
        with _counted(start_server(file, key, slots=1), key) as peer:
            os.environ["OPENAI_BASE_URL"] = peer.url
            alias = f"%ai alias m openai/{file.name} --api-base {peer.url}"
            questions = (f"%%ai m\n{prompt}" for prompt in _PROMPTS)
            loading = "%load_ext jupyter_ai_magic_commands"
            run_script(python, [loading, alias, *questions], folder)

    for name, counter in ((PEER, peer), ("%plan", ours)):
        print(
            f"{name}: {len(counter.processed)} requests, {counter.sent:,} tokens sent, "
            f"{sum(counter.processed):,} processed {counter.processed}, {counter.output:,} written"
        )
    theirs, own = sum(peer.processed), sum(ours.processed)
    print(
        f"Our fixed system prompt is {system} of those. Without it: {theirs / (own - system):.2f}"
    )
    ratio = theirs / own
    whole = len(peer.processed) == len(ours.processed) == len(_PROMPTS)
    return verdict("peer ÷ %plan", f"{ratio:.2f}", f"{_TARGET} or more", whole and ratio >= _TARGET)


class _Counter(ThreadingHTTPServer):
    """Stands before the real server, and notes its counts in the same way for both clients."""

    def __init__(self, upstream: str, key: str) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.processed: list[int] = []
        self.sent = self.output = 0
        self._upstream, self._key = upstream.removesuffix("/v1"), key

    def ask(self, path: str, body: dict) -> dict:
        return json.loads(self.post(path, body)[1])

    def post(self, path: str, body: dict) -> tuple[str, bytes]:
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self._upstream + path, json.dumps(body).encode(), headers)
        with _DIRECT.open(request) as response:
            return response.headers["content-type"], response.read()

    def note(self, reply: bytes) -> None:
        events = (line.removeprefix(b"data:") for line in reply.splitlines() if b'"usage"' in line)
        usage = json.loads(list(events)[-1])["usage"]
        cached = usage["prompt_tokens_details"]["cached_tokens"]
        self.processed.append(usage["prompt_tokens"] - cached)
        self.sent += usage["prompt_tokens"]
        self.output += usage["completion_tokens"]


class _Relay(BaseHTTPRequestHandler):
    server: _Counter

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body |= {"temperature": 0, "max_tokens": _REPLY_TOKENS}
        content_type, reply = self.server.post(self.path, body)
        self.server.note(reply)
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def _counted(server: RunningServer, key: str) -> Iterator[_Counter]:
    with _Counter(server.url, key) as counter:
        threading.Thread(target=counter.serve_forever, daemon=True).start()
        try:
            yield counter
        finally:
            counter.shutdown()

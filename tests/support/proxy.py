"""`goalplan watch` around a program that only waits, and an upstream that sends given bytes."""

import os
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import parse_headers

GOALPLAN = [sys.executable, "-m", "goalplan_magics"]
_WAIT = "import os, sys; print(os.environ['ANTHROPIC_BASE_URL'], flush=True); sys.stdin.read()"


@dataclass
class Proxy:
    url: str
    printed: str = ""  # the diagnosis, once the proxy has ended


@contextmanager
def proxy_to(upstream, log, *options, **env):
    """Run the real command, and let the caller make the program's requests."""
    command = [*GOALPLAN, "watch", "--upstream", upstream, "-o", log, *options]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*command, "--", sys.executable, "-c", _WAIT], env=os.environ | env, text=True, **pipes
    ) as process:
        proxy = Proxy(process.stdout.readline().strip())
        try:
            yield proxy
        finally:
            proxy.printed = process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert "Traceback" not in proxy.printed, proxy.printed


class RawServer(socketserver.ThreadingTCPServer):
    """Keeps each request as it came, and has `answer(connection)` write the reply."""

    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_address[1]}"
        self.seen = []  # of (first line, headers but Host, body)
        self.answer = None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer_with(self, data):
        self.answer = lambda connection: connection.sendall(data)


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        line, headers = self.rfile.readline(), parse_headers(self.rfile)
        body = self.rfile.read(int(headers.get("content-length", 0)))
        while "transfer-encoding" in headers:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:size]
            if not size:
                break
        del headers["host"]
        self.server.seen.append((line, comparable(headers), body))
        self.server.answer(self.connection)


def comparable(headers):
    """HTTP gives no meaning to the case of a name, or to the order of different names."""
    return sorted(((name.lower(), value) for name, value in headers.items()), key=lambda p: p[0])


def http_reply(body, status="200 Fine", headers=(), chunk=0):
    """Return a reply's bytes, with its body in chunks of this size, or else with its length."""
    framing = f"Content-Length: {len(body)}"
    if chunk:
        framing = "Transfer-Encoding: chunked"
        pieces = [body[at : at + chunk] for at in range(0, len(body), chunk)]
        body = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    lines = [f"HTTP/1.1 {status}", framing, "Connection: close", *map(": ".join, headers)]
    return "\r\n".join([*lines, "", ""]).encode() + body

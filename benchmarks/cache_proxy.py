"""What `goalplan watch` adds to a request, and how `goalplan cache` grows with its log."""

import http.client
import json
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path
from urllib.parse import urlsplit

from goalplan_magics import Ledger
from goalplan_magics.cache.log import LogWriter
from goalplan_magics.cache.recording import Call

from .speed import report

from support.proxy import RawServer, http_reply, proxy_to  # isort: skip  (`speed` adds the path)

WAIT = 0.2  # seconds before the server's first token
EVENT = b'data: {"choices": [{"delta": {"content": "Yes"}}]}\n\n'
RULE = "When new stock comes in, write the day on the box, and put it on the lowest shelf. "
TURNS, AT_ONCE = 10, 5  # of a conversation in a log, and conversations that take turns


def seconds_to_first_token(url, body):
    connection, started = http.client.HTTPConnection(urlsplit(url).netloc), time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body)
    reply = connection.getresponse()
    reply.readline()
    seconds = time.perf_counter() - started
    reply.read()
    return seconds


def first_token(folder, size):
    """Send a growing conversation, by turns with no proxy and through it."""
    log, direct, through = folder / "proxy.jsonl", [], []
    messages = [{"role": "system", "content": RULE * (size // len(RULE))}]
    with RawServer() as server, proxy_to(server.url, log) as proxy:
        reply = http_reply(EVENT * 50, chunk=len(EVENT))
        server.answer = lambda connection: (time.sleep(WAIT), connection.sendall(reply))
        for turn in range(25):
            messages.append({"role": "user", "content": f"Where is box {turn}?"})
            body = json.dumps({"model": "m", "stream": True, "messages": messages}).encode()
            direct.append(seconds_to_first_token(server.url, body))
            through.append(seconds_to_first_token(proxy.url, body))
            messages.append({"role": "assistant", "content": "Yes" * 50})
    assert len(Ledger.load(log).rows()) == len(through)
    ours, theirs = statistics.median(through), statistics.median(direct)
    measure = f"First token through the proxy / direct, {size // 1000} kB prompt"
    return report(measure, ours / theirs, 1.03, f"{ours * 1000:.1f} ms / {theirs * 1000:.1f} ms")


def write_log(path, requests):
    """Write conversations on an 8 kB prompt. One in five has the time at its top."""
    writer = LogWriter(path)
    for number in range(requests):
        batch, place = divmod(number, TURNS * AT_ONCE)
        turn, seat = divmod(place, AT_ONCE)
        clock = "" if seat else f"It is {time.strftime('%X', time.gmtime(number))}. "
        messages = [{"role": "system", "content": clock + RULE * 100}]
        for earlier in range(turn + 1):
            asked = f"Where is box {earlier} of order {batch}-{seat}?"
            messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": RULE}]
        prompt = 2000 + 40 * turn
        cached = {"cached_tokens": (prompt - 40) // 128 * 128 if seat else 0}
        usage = {"prompt_tokens": prompt, "completion_tokens": 20, "prompt_tokens_details": cached}
        body, times = {"model": "gpt-4.1", "messages": messages[:-1]}, (1.8e9 + number, 0.5, 0.2)
        writer.record(Call("shop", "openai", "chat", *times, body, {"usage": usage}, RULE))
    writer.close({})
    return path


def seconds_to_diagnose(log):
    started = time.process_time()
    repr(Ledger.load(log))
    return time.process_time() - started


def peak_megabytes(log):
    tracemalloc.start()
    repr(Ledger.load(log))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def diagnosis(folder):
    """Leave out the interpreter and its imports, which would flatter both ratios."""
    warm_up, *logs = (write_log(folder / f"{n}.jsonl", n) for n in (100, 1000, 10_000))
    seconds_to_diagnose(warm_up)
    runs = [list(map(seconds_to_diagnose, logs)) for _ in range(3)]
    short, long = map(statistics.median, zip(*runs, strict=True))
    small, large = map(peak_megabytes, logs)
    measure = "Diagnosing 10,000 requests / 1,000"
    return [
        report(f"{measure}, time", long / short, 12, f"{long:.2f} s / {short:.2f} s"),
        report(f"{measure}, memory", large / small, 3, f"{large:.1f} MB / {small:.1f} MB"),
    ]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return all([first_token(folder, 40_000), first_token(folder, 400_000), *diagnosis(folder)])

"""Our own overhead, against a scripted loopback server. Each ratio is from one run."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Kernel
from support.replies import code, fail, say
from support.server import ScriptedServer

from ._peer import peer_python

LOAD = "%load_ext goalplan_magics"
PLAN = say("1. Work.")


class InstantServer(ScriptedServer):
    """With none of the test server's checking and counting, whose cost grows with the history."""

    def reply_to(self, seen):
        self.arrivals.append(time.perf_counter())
        self.seen = [seen]
        return self.agent.popleft() if self.agent else self.otherwise

    def stream_for(self, seen, reply):
        seen.body = {"messages": [{}]} if not self.keeps_bodies else seen.body
        return super().stream_for(seen, reply)

    def clear(self):
        super().clear()
        self.arrivals, self.keeps_bodies = [], False


@contextmanager
def kernel_and_server():
    with tempfile.TemporaryDirectory() as folder, InstantServer() as server:
        env = {
            "GOALPLAN_BASE_URL": server.url,
            "GOALPLAN_MODEL": "scripted",
            "GOALPLAN_HOME": folder,
        }
        env |= {
            "GOALPLAN_MAX_STEPS": "9999",
            "GOALPLAN_TOKEN_BUDGET": "1000000000",
            "IPYTHONDIR": folder,
        }
        with Kernel(folder, env) as kernel:
            kernel.ok(LOAD)
            yield kernel, server, Path(folder), env


def report(measure, value, target, detail):
    word = "met   " if value <= target else "MISSED"
    print(f"{word} {measure}: {value:.3g} (at most {target}; {detail})", flush=True)
    return value <= target


def seconds_in_ipython(python, statement):
    script = (
        "import time; from IPython import InteractiveShell; shell = InteractiveShell.instance(); "
        f"started = time.perf_counter(); {statement}; print(time.perf_counter() - started)"
    )
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    runs = [
        subprocess.check_output([python, "-W", "ignore", "-c", script], env=env) for _ in range(6)
    ]
    return statistics.median(float(output.split()[-1]) for output in runs[1:])


def loading():
    load = "shell.run_line_magic('load_ext', {!r})".format
    ours = seconds_in_ipython(sys.executable, load("goalplan_magics"))
    sdk = seconds_in_ipython(sys.executable, "import openai")
    peer = seconds_in_ipython(peer_python(), load("jupyter_ai_magic_commands"))
    return [
        report("%load_ext / import openai", ours / sdk, 0.15, f"{ours:.3f} s / {sdk:.2f} s"),
        report("%load_ext / the peer's", ours / peer, 0.02, f"{ours:.3f} s / {peer:.2f} s"),
    ]


def first_request():
    """From running a cell in a new kernel until its request reaches the server."""

    def seconds(source):
        with kernel_and_server() as (kernel, server, *_):
            server.otherwise, started = say("4"), time.perf_counter()
            kernel.ok(source.format(url=server.url), live=True)
            return server.arrivals[0] - started

    bare_call = (
        "import openai\n"
        "client = openai.OpenAI(base_url='{url}', api_key='none')\n"
        "said = [dict(role='user', content='2+2')]\n"
        "list(client.chat.completions.create(model='scripted', messages=said, stream=True));"
    )
    pairs = [(seconds("%ask 2+2"), seconds(bare_call)) for _ in range(7)]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    name = "the first %ask to its request / import openai and a bare call"
    return [report(name, ours / bare, 1.3, f"{ours:.2f} s / {bare:.2f} s")]


def steps(count):
    return [
        code(f"x = {number}\nprint('row', x)", text="Next, the following row.")
        for number in range(count)
    ]


def one_step():
    ours, bare = sorted((_step_and_bare_call() for _ in range(5)), key=lambda t: t[0] / t[1])[2]
    detail = f"{ours * 1e3:.0f} ms / {bare * 1e3:.0f} ms, the median of five runs"
    return [report("a step at 400 messages / a bare SDK call", ours / bare, 0.75, detail)]


def _step_and_bare_call():
    """From one request to the next, at the server: display, journal, ledger and the code itself."""
    with kernel_and_server() as (kernel, server, folder, _):
        server.script(PLAN, *steps(210), say("Done."))
        kernel.ok("%plan work")
        kernel.ok("%go --yes", live=True)
        ours = _median_gap(server.arrivals[190:211])  # 380 to 420 messages
        server.keeps_bodies, server.otherwise = True, PLAN
        kernel.ok("%plan again")
        body = server.seen[0].body
        (folder / "body.json").write_text(
            json.dumps({"messages": body["messages"][:400], "tools": body["tools"]})
        )
        server.clear()
        server.otherwise = steps(1)[0]
        kernel.ok(
            "import json, openai\n"
            f"client = openai.OpenAI(base_url={server.url!r}, api_key='none')\n"
            "body = json.load(open('body.json'))\nfor _ in range(25):\n"
            "    list(client.chat.completions.create(model='scripted', stream=True, **body))"
        )
        return ours, _median_gap(server.arrivals[4:])


def _median_gap(times):
    return statistics.median(later - earlier for earlier, later in pairwise(times))


def streaming():
    text = "".join(
        f"{n}. Look at column `c{n}` & say whether it is **sound**, with reasons.\n"
        for n in range(1, 1200)
    )[:80_000]
    results = []
    with kernel_and_server() as (kernel, server, *_):
        for name, cell, delay in (
            ("a plan", "%plan work", 0.0005),
            ("a working reply", "%go --keep-going", 0.0005),
            ("a plan at once", "%plan more", 0),
        ):
            server.script(PLAN, say(text, chunk=4, delay=delay))
            kernel.ok("%goalplan reset\n%plan work")
            messages = kernel.ok(cell, live=True).messages
            size = sum(len(json.dumps(message, default=str)) for message in messages)
            times = [message["header"]["date"].timestamp() for message in messages]
            peak = max(sum(start <= other < start + 1 for other in times) for start in times)
            results.append(
                report(f"traffic / text, {name}", size / len(text), 20, f"{size:,} bytes")
            )
            results.append(
                report(f"messages in the busiest second, {name}", peak, 100, f"{len(times)} in all")
            )
    return results


def _sizes(count, variables):
    with kernel_and_server() as (kernel, server, folder, env):
        server.script(PLAN, *steps(count), say("Done."))
        kernel.ok("%plan work")
        kernel.ok(f"globals().update({{f'v{{n}}': [n] for n in range({variables})}})")
        # Live objects, as the process's size also holds whatever the allocator has not given back.
        weigh = "(__import__('gc').collect(), __import__('sys').getallocatedblocks())[1]"
        before = kernel.value(weigh)
        cell = kernel.start("%go --yes")
        kernel.until(lambda: cell.status and cell.idle, seconds=1800)
        sizes = {
            "memory blocks": kernel.value(weigh) - before,
            "journal bytes": (folder / "journals" / f"{kernel.id}.jsonl").stat().st_size,
            "saved output bytes": len(json.dumps(cell.outputs)),
        }
        kernel.kill()
        with Kernel(folder, env, kernel.id) as restarted:
            started = time.perf_counter()
            restarted.ok(LOAD)
            return sizes | {"reload milliseconds": round((time.perf_counter() - started) * 1e3)}


def growth():
    usual, tenfold = _sizes(200, 500), _sizes(2000, 5000)
    # Step numbers gain a digit, so exact proportion reads a little over 10.
    return [
        report(
            f"ten times the size, {name}",
            tenfold[name] / usual[name],
            10.2,
            f"{tenfold[name]:,} / {usual[name]:,}",
        )
        for name in usual
    ]


def interrupts():
    stubborn = "import time\nwhile True:\n    try: time.sleep(9)\n    except BaseException: pass"
    phases = {
        "silent model": ("%go --yes", say("", silent=True)),
        "streaming": ("%go --yes", say("Many words. " * 9, hold=threading.Event())),
        "waiting to retry": ("%go --yes", fail(429, headers={"retry-after-ms": "60000"})),
        "asking Allow": ("%go", code("1")),
        "sleeping code": ("%go --yes", code("import time; time.sleep(99)")),
        "busy code": ("%go --yes", code("while True: pass")),
        "awaiting code": ("%go --yes", code("import asyncio; await asyncio.sleep(99)")),
        "a shell command": ("%go --yes", code("!sleep 99")),
        "code that swallows it": ("%go --yes", code(stubborn)),
        "a check": ("%%goal\nassert __import__('time').sleep(99)", None),
    }
    results = []
    with kernel_and_server() as (kernel, server, *_):
        server.script(PLAN)
        kernel.ok("%plan work")
        for phase, (source, reply) in phases.items():
            server.otherwise = reply
            cell, ready = kernel.start(source, live=True), time.monotonic() + 1
            kernel.until(lambda ready=ready: time.monotonic() > ready)
            started = time.perf_counter()
            kernel.interrupt()
            assert kernel.finish(cell).error_name == "KeyboardInterrupt"
            results.append(
                report(
                    f"seconds from interrupt to idle, {phase}",
                    time.perf_counter() - started,
                    1,
                    "one try",
                )
            )
    return results


def main():
    parts = (loading, first_request, one_step, streaming, interrupts, growth)
    results = [met for part in parts for met in part()]
    return all(results)

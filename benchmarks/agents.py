"""What we add to an outside agent: the three real ones, each with a scripted provider.

`python tasks.py slow agents` installs them.
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import cycle, islice, pairwise
from pathlib import Path

from .speed import LOAD, report  # isort: skip  (it puts the tests' helpers on the path)

from support.agents import NAMES, Provider, environment, processes_in
from support.kernel import Kernel
from support.replies import code, say

STEPS, ROUNDS, KILLS = 15, 3, 20
# The same agent, settings and server, with each call answered at once and nothing else done.
BARE = """\
import pathlib, unittest.mock
from goalplan_magics.agent import formats
from goalplan_magics.core.model import Message
from goalplan_magics.outside import agents, session

class Bare(session.AgentSession):
    def _on_call(self, call):
        call.result.set_result(Message("tool", "Output:\\n4"))

brief = formats.full_brief("agent", formats.ToolCalls())
bare = Bare(agents.AGENTS[{name!r}], brief.system, brief.tools, pathlib.Path({folder!r}))
bare.open("", unittest.mock.Mock(), 120)"""
BARE_TURN = 'bare.send([Message("user", "Work.")]); bare._prompt.ended.result(300);'


class TimedProvider(Provider):
    def reply_to(self, seen):
        self.arrivals.append(time.perf_counter())
        return super().reply_to(seen)

    def clear(self):
        super().clear()
        self.arrivals = []


@contextmanager
def kernel_with(name, folder):
    with TimedProvider() as provider:
        env = environment(name, folder / name, provider)
        env |= {"GOALPLAN_HOME": str(folder / "home"), "IPYTHONDIR": str(folder)}
        with Kernel(folder, env | {"GOALPLAN_TOKEN_BUDGET": "1000000000"}) as kernel:
            kernel.ok(LOAD)
            yield kernel, provider


def one_step(name, kernel, provider, folder):
    """From one request at the provider to the next, with a tool call in between."""

    def gaps(source, turn):
        provider.clear()
        pieces = (f"x = {turn * STEPS + step}\nprint(x)" for step in range(STEPS))
        provider.script(*(code(piece, step=0) for piece in pieces), say("Done."))
        kernel.ok(source)
        assert len(provider.arrivals) == STEPS + 1
        return [after - before for before, after in pairwise(provider.arrivals[1:])]

    kernel.ok(BARE.format(name=name, folder=str(folder / "bare")))
    ours, bare = [], []
    for turn in range(ROUNDS):
        ours += gaps("%ask --yes work", turn)
        bare += gaps(BARE_TURN, turn)
    kernel.ok("bare.close()")
    ours, bare = statistics.median(ours), statistics.median(bare)
    detail = f"{ours * 1e3:.1f} ms / {bare * 1e3:.1f} ms"
    return report(f"a step / a bare MCP call, {name}", ours / bare, 1.2, detail)


def stops(name, kernel, provider):
    phases = {
        "streaming": ("%ask --yes work", say("Many words. " * 9, hold=threading.Event())),
        "asking Allow": ("%ask work", code("1")),
        "running code": ("%ask --yes work", code("import time; time.sleep(99)")),
        "starting": ("%goalplan reset\n%ask --yes work", say("", silent=True)),
    }
    seconds = {}
    for phase, (source, reply) in phases.items():
        provider.clear()
        provider.otherwise = reply
        cell = kernel.start(source, live=True)
        kernel.until(lambda phase=phase: provider.arrivals or phase == "starting")
        ready = time.monotonic() + 0.5
        kernel.until(lambda ready=ready: time.monotonic() > ready)
        started = time.perf_counter()
        kernel.interrupt()
        assert kernel.finish(cell).error_name == "KeyboardInterrupt"
        seconds[phase] = time.perf_counter() - started
    detail = ", ".join(f"{phase} {took:.2f}" for phase, took in seconds.items())
    return report(f"seconds from Stop to idle, {name}", max(seconds.values()), 1, detail)


def kills(folder):
    """SIGKILL for the kernel alone, in turn while the agent starts, streams and waits for us."""
    replies = [None, say("Many words. " * 9, hold=threading.Event()), code("1")]
    phases, most = [(name, reply) for reply in replies for name in NAMES], 0
    for name, reply in islice(cycle(phases), KILLS):
        with kernel_with(name, folder) as (kernel, provider):
            provider.otherwise, before = (
                reply or say("", silent=True),
                processes_in(folder / "home"),
            )
            kernel.start("%ask work", live=True)

            def started(before=before):
                return set(processes_in(folder / "home")) - set(before)

            kernel.until(lambda reply=reply: provider.arrivals if reply else len(started()) > 1)
            most = max(most, len(started()))
            os.kill(kernel.pid, signal.SIGKILL)
    time.sleep(2)
    left = processes_in(folder / "home")
    for process in left:
        process.kill()
    return report(f"processes left after {KILLS} kills", len(left), 0, f"up to {most} in each")


def loading():
    script = (
        "import time; from IPython import InteractiveShell; shell = InteractiveShell.instance(); "
        "started = time.perf_counter(); shell.run_line_magic('load_ext', 'goalplan_magics'); "
        "print(time.perf_counter() - started)"
    )

    def seconds(agent):
        env = os.environ | {"GOALPLAN_AGENT": agent}
        return float(subprocess.check_output([sys.executable, "-c", script], env=env).split()[-1])

    pairs = [(seconds("claude"), seconds("")) for _ in range(15)]
    with_it, without = map(min, zip(*pairs, strict=True))  # other programs only ever add time
    detail = f"{with_it * 1e3:.1f} ms / {without * 1e3:.1f} ms"
    return report("%load_ext with the setting / without", with_it / without, 1.05, detail)


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder, results = Path(temporary).resolve(), [loading()]
        for name in NAMES:
            with kernel_with(name, folder) as (kernel, provider):
                results += [one_step(name, kernel, provider, folder), stops(name, kernel, provider)]
        return all([*results, kills(folder)])

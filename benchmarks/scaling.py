"""Each magic, look, button, Python function and command, on an input and on one ten times as large.

A case sets up an input of size `n`, and does the thing to time inside `with job.timed()`.
"""

import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat

from .speed import code, kernel_and_server, report, say

from support.replies import call, verdict  # isort: skip  (`speed` puts it on the path)

LINEAR = 12  # 10, with room for noise
CASES = {}


def case(name, size):
    def register(function):
        CASES[name] = function, size
        return function

    return register


class Job:
    """A kernel with nothing in it, its scripted server, and a clock."""

    def __init__(self, kernel, server, folder, env):
        self.kernel, self.folder, self.env, self.server = kernel, folder, env, server
        self.ok, self.script = kernel.ok, server.script
        server.clear()
        server.otherwise = verdict(True)
        kernel.ok("%reset -f\n%goalplan reset\n%goalplan share all")

    @contextmanager
    def timed(self):
        started = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - started

    def time(self, source, **options):
        with self.timed():
            return self.ok(source, **options)

    def time_button(self, label):
        self.kernel.shown_widget(label)
        with self.timed():
            self.kernel.press(label)
            self.kernel.value("0")  # which is answered after the click

    def time_look(self, tool, **arguments):
        self.script(call(tool, **arguments), say("Seen."))
        self.time("%ask look")

    def time_command(self, *arguments):
        with self.timed():
            command = [sys.executable, "-m", "goalplan_magics", *arguments]
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def ask(self, n, **options):
        """Have the agent run `n` statements, in pieces of ten."""
        self.script(*(code(statements(10, at)) for at in range(0, n, 10)), say("Done."))
        return self.ok("%ask --yes work", **options)

    def plan(self, n, **options):
        self.script(say(steps(n)))
        return self.ok("%plan work", **options)

    def unmet_goal(self, n):
        """Leave a goal of `n` checks out of turns."""
        self.script(code("y = 0"), say("Done."))
        self.ok(f"%%goal --yes --turns 1 --keep-going\n{checks(n)}", live=True)

    def save_notebook(self, n):
        kept = self.ask(n).rewritten
        cells = map(nbformat.v4.new_code_cell, ["%load_ext goalplan_magics", kept])
        nbformat.write(nbformat.v4.new_notebook(cells=list(cells)), self.folder / "kept.ipynb")


def words(n):
    return " ".join(f"word{number}" for number in range(n))


def statements(n, first=0):
    return "\n".join(f"v{number} = [{number}] * 3" for number in range(first, first + n))


def steps(n):
    return "\n".join(f"{number}. Clean the column `c{number}`." for number in range(1, n + 1))


def checks(n):
    return "\n".join(f"assert y > {number}" for number in range(n))


def table(n):
    return (
        "import numpy as np, pandas as pd\n"
        f"df = pd.DataFrame({{'k': np.arange({n}) % 7, 'v': np.arange({n}) / 3}})"
    )


@case("%ask, words of the question and answer", 2000)
def _(job, n):
    job.script(say(words(n)))
    job.time(f"%ask {words(n)}")


@case("%ask, statements that the agent runs", 100)
def _(job, n):
    with job.timed():
        job.ask(n)


@case("%ask, variables in the kernel", 2000)
def _(job, n):
    job.ok(f"globals().update({{f'u{{n}}': [n] for n in range({n})}})")
    with job.timed():
        job.ask(10)


@case("%fix, lines of the failed cell", 100)
def _(job, n):
    job.kernel.fails(f"{statements(n)}\nv0 + missing")
    job.script(say(f"```python\n{statements(n)}\nv0 + v1\n```"), say("Done."))
    job.time("%fix")


@case("%plan, steps", 50)
def _(job, n):
    with job.timed():
        job.plan(n, live=True)


@case("%go, steps", 10)
def _(job, n):
    job.plan(n)
    job.script(*(code(f"s{at} = {at}", step=at) for at in range(1, n + 1)), say("Done."))
    job.time("%go --yes", live=True)


@case("%%goal, checks", 45)
def _(job, n):
    job.script(code(f"y = {n}"), say("Done."))
    job.time(f"%%goal --yes\nSet y\n{checks(n)}", live=True)


@case("%%goal, turns", 8)
def _(job, n):
    for turn in range(1, n + 1):
        job.script(code(f"y = {turn}"), say("Done."))
    job.time(f"%%goal --yes --turns {n}\nassert y == {n}", live=True)


@case("%goal retry, checks", 45)
def _(job, n):
    job.unmet_goal(n)
    job.script(code(f"y = {n}"), say("Done."))
    job.time("%goal retry --yes")


@case("%goal add, checks", 45)
def _(job, n):
    job.unmet_goal(n)
    job.time("%goal add assert y != -1")


@case("%goal save, statements", 100)
def _(job, n):
    job.script(code(statements(n)), say("Done."))
    job.ok("%%goal --yes\nMake lists\nassert v0")
    job.time(f"%goal save lists-{time.time_ns()}")


@case("a kept cell, statements", 100)
def _(job, n):
    kept = job.ask(n).rewritten
    job.ok("%reset -f\n%goalplan reset")
    job.time(kept)


def after_asking(name, source):
    @case(f"{name}, statements run before", 100)
    def _(job, n):
        job.ask(n)
        job.server.otherwise = say("1. Go on.")
        job.time(source.format(unique=time.time_ns()))


for command in ("", "cache", "context", "compact", "undo --yes", "export {unique}.ipynb", "reset"):
    after_asking(f"%goalplan {command.partition(' ')[0]}".strip(), f"%goalplan {command}")
after_asking("ledger().rows()", "__import__('goalplan_magics').ledger().rows();")


@case("inspect, rows", 200_000)
def _(job, n):
    job.ok(table(n))
    job.time_look("inspect", name="df")


@case("query, rows", 200_000)
def _(job, n):
    job.ok(table(n))
    job.time_look("query", sql="select k, sum(v) from df group by k", source="")


@case("read_file, rows of a CSV file", 50_000)
def _(job, n):
    job.ok(f"{table(n)}\ndf.to_csv('rows{n}.csv', index=False)\ndel df")
    job.time_look("read_file", path=f"rows{n}.csv", first_line=1)


@case("Approve, steps", 50)
def _(job, n):
    job.plan(n, live=True)
    job.script(say("\n".join(f"Step {at}: done" for at in range(1, n + 1))))
    job.time_button("Approve")


@case("Reject, steps", 50)
def _(job, n):
    job.plan(n, live=True)
    job.time_button("Reject")


@case("Allow, lines of the code", 200)
def _(job, n):
    job.script(code(statements(n)), say("Done."))
    with job.timed():
        job.kernel.answer("%ask work", "Allow")


@case("Undo, statements", 100)
def _(job, n):
    job.ask(n, live=True)
    job.time_button("Undo")


@case("Tidy, statements", 50)
def _(job, n):
    job.script(code(statements(n)), say("Done."), say(f"```python\n{statements(n)}\n```"))
    kept = job.ok("%ask --yes work").rewritten
    first, _, rest = kept.partition("\n")
    job.time(f"{first.replace('ask', 'ask --tidy --yes', 1)}\n{rest}")


@case("ask(), statements", 100)
def _(job, n):
    job.script(code(statements(n)), say("Done."))
    job.time("from goalplan_magics import ask\nask('work', yes=True);")


@case("run_goal(), checks", 45)
def _(job, n):
    job.script(code(f"y = {n}"), say("Done."))
    job.time(f"from goalplan_magics import run_goal\nrun_goal({checks(n)!r}, yes=True);")


@case("generate_plan(), steps", 50)
def _(job, n):
    job.script(say(steps(n)))
    job.time("from goalplan_magics import generate_plan\ngenerate_plan('work');")


@case("build_continuation(), criteria", 2000)
def _(job, n):
    job.ok(f"from goalplan_magics import *\ngoal = Goal('Work', {words(n)!r}.split())")
    job.time("build_continuation(goal, Verdict(False, 'No.'));")


@case("watch(), requests", 20)
def _(job, n):
    job.ok(f"import openai\nclient = openai.OpenAI(base_url={job.server.url!r}, api_key='none')")
    job.time(
        f"with __import__('goalplan_magics').watch(client):\n  for n in range({n}):\n"
        f"    said = [dict(role='user', content=f'{words(200)} {{n}}')]\n"
        "    list(client.chat.completions.create(model='m', messages=said, stream=True))"
    )


def on_a_kept_notebook(*arguments):
    @case(f"goalplan {arguments[0]}, kept statements", 100)
    def _(job, n):
        job.save_notebook(n)
        job.time_command(*(each.format(unique=time.time_ns()) for each in arguments))


on_a_kept_notebook("run", "kept.ipynb", "-o", "{unique}.ipynb")
on_a_kept_notebook("check", "kept.ipynb")
on_a_kept_notebook("export", "kept.ipynb", "{unique}.ipynb")


def main(names=()):
    """`python -m benchmarks.scaling WORD` runs the cases that have WORD in their name."""
    results = []
    with kernel_and_server() as parts:
        for name, (function, n) in CASES.items():
            if names and not any(word in name for word in names):
                continue
            seconds = []
            for size in (n, n, 10 * n):  # the first is for imports
                function(job := Job(*parts), size)
                seconds.append(job.seconds)
            _, small, large = seconds
            detail = f"{large:.3f} s for {10 * n:,} / {small:.3f} s for {n:,}"
            results.append(report(name, large / small, LINEAR, detail))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))

"""What watching for effects outside the kernel adds to a step, and that kept cells pay nothing."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Kernel
from support.replies import code, say
from support.server import ScriptedServer

STEPS, ROUNDS = 10, 9
MOST_GROWTH, MOST_KEPT = 1.25, 1.1
START = """\
%load_ext goalplan_magics
import os, time, numpy as np, pandas as pd
df = pd.DataFrame({'k': np.arange(1000) % 50, 'v': 1.5})"""
PIECES = {
    "pandas": "by_k = df.groupby('k')['v'].sum()\ntop = by_k.max() + {n}\nprint(top)",
    "3 unknown calls": "a = os.getpid()\nb = os.getpid()\nprint(os.getpid() + {n})",
}
UNWATCHED = """\
from goalplan_magics.kernel.run.observer import Watch
watch, Watch.next = Watch.next, lambda *_: None"""
FILES = (0, 200, 10_000, 200_000)


def fill(folder, count):
    """In folders of 500, but for a third, which lie in one folder."""
    for n in range(count):
        parent = folder / ("flat" if n % 3 == 0 else f"part{n // 750}")
        parent.mkdir(exist_ok=True)
        os.close(os.open(parent / f"{n}.csv", os.O_CREAT))


def cpu_of(kernel, source):
    before = kernel.value("time.process_time()")
    cell = kernel.ok(source)
    return cell, kernel.value("time.process_time()") - before


def one_round(kernel, server, folder, piece):
    """Milliseconds of the kernel's CPU for one step, and for one piece of the kept cell."""
    kernel.ok(f"%goalplan reset\n%cd -q {folder}")
    server.script(*(code(piece.format(n=n)) for n in range(STEPS)), say("Done."))
    cell, asked = cpu_of(kernel, "%ask --yes work it out")
    return 1000 * asked / STEPS, 1000 * cpu_of(kernel, cell.rewritten)[1] / STEPS


def main() -> bool:
    met = True
    with tempfile.TemporaryDirectory() as top, ScriptedServer() as server:
        folders = [Path(top, str(count)) for count in FILES]
        for folder, count in zip(folders, FILES, strict=True):
            folder.mkdir()
            fill(folder, count)
        env = {"GOALPLAN_HOME": top, "IPYTHONDIR": top, "GOALPLAN_MODEL": "scripted"}
        with Kernel(top, env | {"GOALPLAN_BASE_URL": server.url}) as kernel:
            kernel.ok(START)
            print(f"The kernel's CPU time, median of {ROUNDS}.")
            for name, piece in PIECES.items():
                rounds, bare = [], []
                for _ in range(ROUNDS):
                    rounds.append([one_round(kernel, server, each, piece) for each in folders])
                    kernel.ok(UNWATCHED)
                    bare.append(one_round(kernel, server, folders[0], piece)[0])
                    kernel.ok("Watch.next = watch")
                print(f"{name}, with no watching: a step {statistics.median(bare):.1f} ms")
                steps, kept = (
                    [statistics.median(r[n][arm] for r in rounds) for n in range(len(FILES))]
                    for arm in (0, 1)
                )
                for count, step, again in zip(FILES, steps, kept, strict=True):
                    print(f"{name}, {count:,} files: a step {step:.1f} ms, kept {again:.1f} ms")
                met &= report(
                    f"a step, {FILES[-1]:,} files ÷ {FILES[-2]:,}", steps, -2, MOST_GROWTH
                )
                met &= report(f"kept code, {FILES[-1]:,} files ÷ none", kept, 0, MOST_KEPT)
    return met


def report(name, times, base, most):
    ratio = times[-1] / times[base]
    print(f"{'met   ' if ratio <= most else 'MISSED'} {name} = {ratio:.2f} (at most {most})")
    return ratio <= most

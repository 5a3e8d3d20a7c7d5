"""What ten times the steps or turns costs in front-end traffic and in the journal."""

import json

from .speed import code, kernel_and_server, report, say


def _plan(kernel, server, count):
    server.script(say("\n".join(f"{n}. Work out row {n}." for n in range(1, count + 1))))
    for n in range(1, count + 1):
        said = f"Step {n - 1}: done" * (n > 1)
        server.script(code(f"# step {n}\nrow = {n}\nprint(row)", text=said, delay=0.01))
    server.script(say(f"Step {count}: done"))
    return [kernel.ok(source, live=True) for source in ("%plan work", "%go --yes")]


def _goal(kernel, server, count):
    for n in range(1, count + 1):
        server.script(code(f"x = {n}\nprint(x)", delay=0.01), say(f"Try {n} is made."))
    line = f"%%goal --yes --checks-only --turns {count}"
    return [kernel.ok(f"{line}\nRaise x\nassert x == {count}", live=True)]


def _sizes(work, count):
    with kernel_and_server() as (kernel, server, folder, _):
        messages = [message for cell in work(kernel, server, count) for message in cell.messages]
        return {
            "traffic": sum(len(json.dumps(message, default=str)) for message in messages),
            "journal": (folder / "journals" / f"{kernel.id}.jsonl").stat().st_size,
        }


def main():
    results = []
    for name, work, count in (("steps", _plan, 20), ("turns", _goal, 10)):
        usual, tenfold = _sizes(work, count), _sizes(work, 10 * count)
        for kind in usual:
            measure = f"{kind}, {10 * count} {name} / {count}"
            detail = f"{tenfold[kind]:,} / {usual[kind]:,} bytes"
            results.append(report(measure, tenfold[kind] / usual[kind], 15, detail))
    return all(results)

"""Prompt tokens processed when a goal's state is rewritten, against appended continuations."""

import threading

from goalplan_magics.app.session import Session
from goalplan_magics.cache.arms import BUILT_IN
from goalplan_magics.cache.lab import Lab
from goalplan_magics.core.events import RunStarted

from ._real_model import real_model, verdict

_TURNS, _PREFIX, _TARGET = 10, 3450, 8  # with the tools, the fixed prefix is about 4,000 tokens


def main() -> bool:
    arms = {name: BUILT_IN[name] for name in ("append", "rewrite_end", "rewrite")}
    session = Session("cache_lab")
    with real_model():
        try:
            with session.run(RunStarted("lab"), threading.Event()) as run:
                lab = Lab(run, arms, _TURNS, _PREFIX)
                print(f"Sending {lab.requests} long prompts, which takes many minutes.", flush=True)
                lab.run_arms(lambda: None)
        finally:
            session.models.close()

    processed = {result.name: result.processed or 0 for result in lab.results}
    print(f"{lab.model.name}, {_TURNS} turns")
    print(f"{'arm':<12} {'first prompt':>12} {'sent':>8} {'processed':>10} {'ratio':>6} {'s':>6}")
    for result in lab.results:
        prompts = [entry.usage.prompt_tokens or 0 for entry in result.entries]
        print(
            f"{result.name:<12} {prompts[0]:>12,} {sum(prompts):>8,} {processed[result.name]:>10,} "
            f"{processed[result.name] / processed['append']:>6.2f} {result.seconds:>6.0f}"
        )
    ratio = processed["rewrite"] / processed["append"]
    return verdict("rewrite ÷ append", f"{ratio:.2f}", f"{_TARGET} or more", ratio >= _TARGET)

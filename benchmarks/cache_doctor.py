"""What `watch` says of twelve apps on llama.cpp, against what mending them really saves."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import anthropic
import openai

from goalplan_magics import watch

from ._apps import SOUND, WITH_A_BUG, Clients
from ._real_model import real_model, verdict

_MOST_ERROR = 0.1
Row = dict[str, Any]


def main() -> bool:
    named, errors, false_misses = 0, [], 0
    print(f"{'app':<18} {'predicted':>9} {'saved':>6} {'error':>7}  causes")
    for app, (cause, mend) in WITH_A_BUG.items():
        rows, mended = (_watched(partial(app, mended=flag)) for flag in (False, True))
        misses = _misses(rows)
        predicted = sum(row["missed_tokens"] for row in misses)
        saved = _processed(rows) - _processed(mended)
        errors.append(predicted / saved - 1)
        named += bool(misses) and all(
            row["miss_cause"] == cause and mend in row["mend"] for row in misses
        )
        false_misses += len(_misses(mended))
        causes = {row["miss_cause"] for row in misses + _misses(mended)}
        print(f"{app.__name__:<18} {predicted:>9,} {saved:>6,} {errors[-1]:>+7.1%}  {causes}")
    for sound in SOUND:
        misses = _misses(_watched(sound))
        false_misses += len(misses)
        print(f"{sound.__name__:<18} {len(misses)} misses {[row['miss_cause'] for row in misses]}")
    worst, bugs = max(map(abs, errors)), len(WITH_A_BUG)
    results = [
        verdict("Bugs named, with their mends", str(named), str(bugs), named == bugs),
        verdict("False misses", str(false_misses), "0", not false_misses),
        verdict("Largest error of a saving", f"{worst:.1%}", "10% or less", worst <= _MOST_ERROR),
    ]
    return all(results)


def _watched(app: Callable[[Clients], None]) -> list[Row]:
    """On a server of its own, so that no run warms another's cache."""
    key = secrets.token_hex(8)
    command = [sys.executable, "-m", "goalplan_magics", "serve", "--port", "0"]
    with real_model():
        env = os.environ | {"GOALPLAN_CLASS_KEY": key}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = re.search(r" at (\S+)/v1,", server.stdout.readline())
            assert address, "the server did not start"
            options: dict[str, Any] = {"api_key": key, "default_headers": {"Connection": "close"}}
            clients = Clients(
                openai.OpenAI(base_url=f"{address[1]}/v1", **options),
                anthropic.Anthropic(base_url=address[1], **options),
            )
            with watch(clients.openai) as one, watch(clients.anthropic) as other:
                app(clients)
            return one.rows() + other.rows()
        finally:
            server.kill()


def _misses(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["miss_cause"] not in (None, "first request")]


def _processed(rows: list[Row]) -> int:
    return sum(row["prompt_tokens"] - row["cached_tokens"] for row in rows)

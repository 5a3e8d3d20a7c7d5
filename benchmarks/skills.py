"""What 50 skills cost a conversation, in tokens and in time. The replies are scripted."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Kernel
from support.replies import code, say, verdict
from support.server import ScriptedServer

from .speed import LOAD, kernel_and_server, report

SKILLS, ROUNDS = 50, 21
_CPU = "__import__('time').process_time()"
_DESCRIPTION = (
    "Clean the orders of region {}, join them to the customers, and report the revenue for each "
    "month without refunds or test accounts. Use it when the user asks for that region's figures."
)


def _write_skills(project: Path, count: int) -> None:
    for number in range(count):
        folder = project / ".agents" / "skills" / f"revenue-{number}"
        folder.mkdir(parents=True)
        front_matter = f"name: {folder.name}\ndescription: {_DESCRIPTION.format(number)}"
        body = "total = orders.paid.sum()\n" * 100
        (folder / "SKILL.md").write_text(f"---\n{front_matter}\n---\n```python\n{body}```\n")


def _tokens_read_anew(count: int) -> list[int]:
    """For each request of a plan, its run, a goal and a question, as the ledger counts them."""
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        _write_skills(Path(folder), count)
        env = {"GOALPLAN_BASE_URL": server.url, "GOALPLAN_MODEL": "scripted"}
        with Kernel(folder, env | {"GOALPLAN_HOME": folder, "IPYTHONDIR": folder}) as kernel:
            kernel.ok(f"{LOAD}\npaid = [3, 1, 2]")
            for cell, *replies in (
                ("%plan sort what was paid", say("1. Sort it.")),
                ("%go --yes", code("paid.sort()", step=1), say("It is sorted.")),
                ("%%goal --yes\nTotal it\nassert total > 0", code("total = sum(paid)"), say("6.")),
                ("%ask is that much?", say("No.")),
            ):
                server.script(*replies, judge=[verdict(True)])
                kernel.ok(cell)
            assert server.agent_requests[-1].text.count("revenue-") == count
            rows = kernel.value("gp.ledger().rows()")
    return [row["prompt_tokens"] - row["cached_tokens"] for row in rows]


def _seconds_for_a_question() -> tuple[float, float]:
    """Give the kernel's CPU time for `%ask`, with the skills and with none, taken in turn."""
    with kernel_and_server() as (bare, server, _, env), tempfile.TemporaryDirectory() as folder:
        _write_skills(Path(folder), SKILLS)
        server.otherwise = say("Yes.")
        with Kernel(folder, env) as skilled:
            skilled.ok(LOAD)
            rounds = [(_cpu(skilled), _cpu(bare)) for _ in range(ROUNDS)]
    with_skills, without = map(statistics.median, zip(*rounds, strict=True))
    return with_skills, without


def _cpu(kernel: Kernel) -> float:
    before = kernel.value(_CPU)
    kernel.ok("%ask so?")
    return kernel.value(_CPU) - before


def main() -> bool:
    (first, *later), (bare_first, *bare_later) = _tokens_read_anew(SKILLS), _tokens_read_anew(0)
    is_met = report(
        f"prompt tokens read anew after the first request, {SKILLS} skills ÷ none",
        sum(later) / sum(bare_later),
        1.05,
        f"{sum(later):,} ÷ {sum(bare_later):,} in {len(later)} requests",
    )
    print(f"       they add {first - bare_first:,} tokens to the first request")
    with_skills, without = _seconds_for_a_question()
    detail = f"{with_skills * 1e3:.0f} ms ÷ {without * 1e3:.0f} ms, median of {ROUNDS}"
    print(f"       CPU of %ask, {SKILLS} skills ÷ none: {with_skills / without:.2f} ({detail})")
    return is_met

"""The clicks that a plan takes when it looks at a database, a workbook and a folder of Parquet."""

from itertools import permutations

from .speed import code, kernel_and_server, report, say

from support.shop import CONNECT, LOOKS, looks_at, write_shop  # isort: skip  (speed sets the path)

_PLAN = say("1. Join the orders to the customers.\n2. Compare each region with its target.")
_TASK = "%plan compare each region's orders with its target"


def _clicks(replies) -> int:
    """Press Allow looks at each question, until the plan waits for Approve."""
    with kernel_and_server() as (kernel, server, folder, _):
        write_shop(folder)
        kernel.ok(CONNECT)
        server.keeps_bodies = True
        first, *rest = replies
        too_early = first.but(calls=(*first.calls, *code("has_run = True").calls))
        server.script(too_early, *rest, _PLAN)
        cell, clicks = kernel.start(_TASK, live=True), 0
        while kernel.until(lambda: cell.status or kernel.offers("Allow looks")) and not cell.status:
            kernel.press("Allow looks")
            clicks += 1
        assert kernel.finish(cell).status == "ok"
        assert kernel.offers("Approve") and not kernel.value("'has_run' in globals()")
        assert all(value in server.seen[-1].text for *_, value in LOOKS.values())
        return clicks


def main() -> bool:
    orders = list(permutations(LOOKS))
    ways = {
        "looks in one reply": [_clicks([looks_at(*order)]) for order in orders],
        "one look a reply": [_clicks(map(looks_at, order)) for order in orders],
    }
    met = [
        report(f"clicks before Approve, {way}", max(counts), 2, f"in each order: {counts}")
        for way, counts in ways.items()
    ]
    return all(met)

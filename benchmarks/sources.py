"""The clicks that a plan takes when it looks at a database, a workbook and a folder of Parquet."""

from itertools import permutations

from .speed import kernel_and_server, report, say

from support.shop import CONNECT, LOOKS, looks_at, write_shop  # isort: skip  (speed sets the path)

_PLAN = say("1. Join the orders to the customers.\n2. Compare each region with its target.")


def _clicks(replies) -> int:
    """Press Allow looks at each question, until the plan waits for Approve."""
    with kernel_and_server() as (kernel, server, folder, _):
        write_shop(folder)
        kernel.ok(CONNECT)
        server.script(*replies, _PLAN)
        cell, clicks = (
            kernel.start("%plan compare each region's orders with its target", live=True),
            0,
        )
        while True:
            kernel.until(lambda: cell.status or kernel.offers("Allow looks"))
            if cell.status:
                break
            kernel.press("Allow looks")
            clicks += 1
        sent = str(server.seen[-1].body)
        assert kernel.finish(cell).status == "ok"
        assert all(value in sent for *_, value in LOOKS.values())
        return clicks


def main() -> bool:
    orders = list(permutations(LOOKS))
    together = [_clicks([looks_at(*order)]) for order in orders]
    apart = [_clicks(map(looks_at, order)) for order in orders]
    return all(
        report(f"clicks before Approve, {way}", max(counts), 2, f"in each order: {counts}")
        for way, counts in (("looks in one reply", together), ("one look a reply", apart))
    )

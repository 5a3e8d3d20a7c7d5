"""`goalplan watch` and `goalplan cache`: diagnose the prompt cache of any program."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ..cache.ledger import NothingChecked
from ..core.errors import GoalPlanError
from ..ui.ledger import Ledger, write_report
from ..ui.markup import printable


def watch_command(
    command: Sequence[str], log: Path | None, upstream: str, port: int, provider: str
) -> int:
    """Run a program behind the proxy, print its diagnosis, and return its exit status.

    The diagnosis goes to standard error, as standard output belongs to the program.
    """
    from ..cache.proxy import NotStarted, watch_program  # with aiohttp

    with TemporaryDirectory() as folder:
        log = log or Path(folder, "calls.jsonl")
        try:
            status = watch_program(command, log, upstream, port, provider)
        except NotStarted as error:
            print(printable(str(error)), file=sys.stderr)
            return error.status
        try:
            print(f"\n{Ledger.load(log)!r}", file=sys.stderr)
        except GoalPlanError as error:  # the program has removed the log, or the disk is full
            print(error, file=sys.stderr)
    return status


def diagnose_log(log: Path, report: Path | None, *, strict: bool) -> int:
    """Print a log's diagnosis, and return the exit status."""
    ledger = Ledger.load(log)
    if report and report.exists() and report.samefile(log):
        raise GoalPlanError("--html names the log itself. Name another file.")
    print(repr(ledger))
    if report:
        write_report(ledger, report)
        print(f"\nWrote {report}.")
    if not strict:
        return 0
    try:
        ledger.assert_no_misses()
    except AssertionError as failure:
        headline = str(failure).partition("\n")[0]  # the chart has given the rest
        print(f"\n--strict fails. {headline}")
        return 2 if isinstance(failure, NothingChecked) else 1
    print("\n--strict passes: no miss was seen that the program caused.")
    return 0

"""Reading a goal's checks into a verdict, as the user sees it and with hidden checks removed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core.events import Decider
from ..core.run import Run
from ..core.text import byte_size
from ..core.workspace import CheckResult
from .checks import is_hidden
from .continuation import SHARE_BYTES
from .goal import Verdict


@dataclass(frozen=True)
class CheckVerdict:
    verdict: Verdict
    told: Verdict  # the same with hidden checks removed
    by: Decider = "checks"
    values: Mapping[str, str] = field(default_factory=dict)  # of each check that passes

    def noting(self, words: str) -> "CheckVerdict":
        def noted(verdict: Verdict) -> Verdict:
            # A continuation cuts a long reason at its end.
            is_long = byte_size(reason := f"{verdict.reason}\n{words}") > SHARE_BYTES
            return replace(verdict, reason=f"{words}\n{verdict.reason}" if is_long else reason)

        return replace(self, verdict=noted(self.verdict), told=noted(self.told))


def run_checks(run: Run, checks: Sequence[str]) -> CheckVerdict:
    failed, values = [], {}
    for check in checks:
        result = run.checker().check(check, run.limits.code_timeout)
        run.stop_if_cancelled()
        if result.passed:
            values[check] = result.detail
        else:
            failed.append(replace(result, detail=run.mask(result.detail)))
    told = [
        replace(r, detail="It is hidden from you.") if is_hidden(r.check) else r for r in failed
    ]
    return CheckVerdict(_verdict_on(failed), _verdict_on(told), values=values)


def _verdict_on(failed: list[CheckResult]) -> Verdict:
    if not failed:
        return Verdict(True, "Every check passes.", unmet=())
    details = dict.fromkeys(result.detail for result in failed)
    heading = "A check fails: " if len(failed) == 1 else f"{len(failed)} checks fail:\n"
    return Verdict(False, heading + "\n".join(details), unmet=[result.check for result in failed])

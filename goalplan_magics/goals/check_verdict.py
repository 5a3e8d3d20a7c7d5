"""Reading a goal's checks into a verdict, as the user sees it and as a model may."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..agent.look_consent import may_send_rows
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
    told: Verdict  # the same for a model: no hidden check, and rows only with the user's yes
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
    holding_rows = [r.check for r in failed if r.without_rows and not is_hidden(r.check)]
    with_rows = bool(holding_rows) and may_send_rows(run, holding_rows)
    told = [_as_told(run, result, with_rows=with_rows) for result in failed]
    return CheckVerdict(_verdict_on(failed), _verdict_on(told), values=values)


def _as_told(run: Run, result: CheckResult, *, with_rows: bool) -> CheckResult:
    if is_hidden(result.check):
        return replace(result, detail="It is hidden from you.")
    if result.without_rows and not with_rows:
        return replace(result, detail=run.mask(result.without_rows))
    return result


def _verdict_on(failed: list[CheckResult]) -> Verdict:
    if not failed:
        return Verdict(True, "Every check passes.", unmet=())
    details = dict.fromkeys(result.detail for result in failed)
    heading = "A check fails: " if len(failed) == 1 else f"{len(failed)} checks fail:\n"
    return Verdict(False, heading + "\n".join(details), unmet=[result.check for result in failed])

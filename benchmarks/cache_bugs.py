"""Eight real cache bugs under `goalplan watch`, against a server with a simulated cache."""

from ._real_model import verdict
from .speed import report

from support.cache_bugs import BUGS, watch_release  # isort: skip  (`speed` puts it on the path)


def main():
    buggy, fixed = [], []
    for name, bug in BUGS.items():
        buggy.append(watch_release(bug, bug.buggy))
        fixed.append(watch_release(bug, bug.fixed))
        causes = ", ".join({row["miss_cause"] for row in buggy[-1].misses})
        lost = f"{buggy[-1].missed_tokens:,} tokens missed, {fixed[-1].missed_tokens:,} when fixed"
        print(f"{name:<20} {causes}: {lost}", flush=True)
    counts = {
        "Recorded": sum(run.is_recorded for run in buggy),
        "Named rightly": sum(run.is_named for run in buggy),
        "Failed by --strict": sum(run.strict == 1 for run in buggy),
    }
    results = [verdict(name, str(n), str(len(BUGS)), n == len(BUGS)) for name, n in counts.items()]
    wrong = sum(bool(run.unconfirmed_misses) or not run.is_recorded for run in fixed)
    real = f"{sum(bool(run.misses) for run in fixed) - wrong} with a real one"
    return all([*results, report("Fixed releases with a miss that is not real", wrong, 0, real)])

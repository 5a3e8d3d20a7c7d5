"""Real cache bugs of open-source agents, under `goalplan watch`."""

import pytest
from support.cache_bugs import BUGS, watch_release


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_the_bug_is_named_and_its_fix_gets_no_miss_that_is_not_real(bug):
    buggy, fixed = watch_release(bug, bug.buggy), watch_release(bug, bug.fixed)
    assert buggy.is_recorded and fixed.is_recorded
    assert buggy.is_named, buggy.misses
    assert buggy.strict == 1
    if bug.is_only_smaller:
        assert fixed.unconfirmed_misses == []
        assert 0 < fixed.missed_tokens < buggy.missed_tokens / 2
    else:
        assert (fixed.misses, fixed.strict) == ([], 0)

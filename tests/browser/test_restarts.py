import pytest
from support.restarts import pause_resume_and_run_all


@pytest.mark.slow
@pytest.mark.parametrize("how", ["restart", "shutdown"])
def test_a_goal_that_changed_a_table_goes_on_in_the_next_kernel(lab, server, how):
    pause_resume_and_run_all(lab, server, how)

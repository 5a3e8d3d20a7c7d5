import pytest
from support.restarts import pause_resume_and_run_all


@pytest.mark.parametrize("how", ["restart", pytest.param("shutdown", marks=pytest.mark.slow)])
def test_a_goal_that_changed_a_table_goes_on_in_the_next_kernel(lab, server, how):
    pause_resume_and_run_all(lab, server, how)

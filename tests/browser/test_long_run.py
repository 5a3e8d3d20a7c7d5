import pytest
from support.long_run import follow_200_pieces


@pytest.mark.slow
def test_the_question_the_output_stop_and_the_ending_stay_in_sight(lab, server, tmp_path):
    follow_200_pieces(lab, server, tmp_path / "gate")

"""A value that cannot be digested or copied is not checked, and its cell is kept all the same."""

import pytest
from support.replies import code, say
from support.sheet import Sheet


@pytest.mark.parametrize(
    "value",
    [
        "np.broadcast_to(1.0, (10**6, 10**6))",
        "np.memmap('sparse', 'u1', 'w+', shape=10**11)",
        "functools.reduce(lambda inner, _: [inner], range(5_000), [])",
    ],
)
def test_the_cell_is_kept_and_claims_nothing(kernel, server, value):
    sheet = Sheet(kernel)
    sheet.ok(f"import functools, numpy as np\nodd = {value}")
    server.script(code("n = len(odd)"), say("It is long."))
    cell = sheet.ok("%ask --yes how long is odd?")
    assert cell.code == ["n = len(odd)"]
    assert "not checked" in cell.ok().text.lower()

"""Near a memory cap, undo gives way, and says so."""

import sys

import pytest
from support.kernel import Kernel
from support.replies import code, say

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")

CAP = """\
import psutil, resource
cap = psutil.Process().memory_info().vms + {} * 10**6
resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
"""


@pytest.fixture
def kernel(model_env, tmp_path, server):
    # One arena, or each new thread would reserve addresses that count toward the cap.
    with Kernel(tmp_path, model_env | {"MALLOC_ARENA_MAX": "1"}) as kernel:
        server.script(say("1. Do it."), code("pass"), say("Done."))
        kernel.ok("%load_ext goalplan_magics\nimport numpy as np\n%plan do it\n%go --yes")
        yield kernel


@pytest.mark.parametrize(
    ("value", "megabytes_free", "piece"),
    [
        ("[{'a': n, 'b': n} for n in range(500_000)]", 60, "n = len(v)"),
        ("np.ones(50_000_000)", 600, "n = (v * 2).sum()"),
        pytest.param(
            "np.ones(50_000_000)", 200, "del v; n = np.ones(50_000_000)", marks=pytest.mark.slow
        ),
    ],
)
def test_code_that_fits_without_undo_runs(kernel, agent, value, megabytes_free, piece):
    kernel.ok(f"v = {value}\n{CAP.format(megabytes_free)}")
    assert "undo gives way and keeps no copy of v" in agent(piece).text
    assert kernel.value("'n' in globals()")
    assert ("Still changed: v" in kernel.ok("%goalplan undo").text) is ("del v" in piece)


def test_after_a_memory_error_the_next_try_has_all_the_memory(kernel, agent):
    kernel.ok(f"v = np.ones(12_500_000)\n{CAP.format(600)}")
    large = "n = np.ones(68_000_000).size"
    text = agent("v[0] = 5", large, f"{large}  # again").text
    assert text.count("Unable to allocate") == 1
    assert "undo has let go of its copies" in text
    assert kernel.value("n") == 68_000_000
    assert "Still changed: v" in kernel.ok("%goalplan undo").text

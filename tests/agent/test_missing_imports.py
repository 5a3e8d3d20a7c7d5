"""A small model's code gets the imports that it lacks, before the user is asked."""

import pytest
from support.replies import code, say

from goalplan_magics.analysis.missing_imports import missing_imports, with_imports

SMALL = "%config GoalPlan.brief = 'short'"


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("def area(r):\n    return math.pi * r**2", ["import math"]),
        ("np.mean(re.findall('1', s))", ["import numpy as np", "import re"]),
        ("pd.read_csv(path)", ["import pandas as pd"]),
        ("colorsys.rgb_to_hsv(0, 0, 1)", ["import colorsys"]),
        ("time.time()", []),  # the user's variable
        ("def f(string):\n    return string.digits", []),
        ("def f():\n    return math.pi\nimport math", []),
        ("numbers.sort()", []),
        ("datetime.now()", []),
        ("print(math)", []),
        ("orders.head()", []),
        ("%%bash\ncat math.pi", []),
        ("math.pi +", []),
    ],
)
def test_only_a_module_that_nothing_defines_is_imported(source, wanted):
    assert missing_imports(source, {"time"}) == wanted


@pytest.mark.parametrize(
    ("head", "indent"),
    [
        ("", ""),
        ("# step 1\n# once\n\n", ""),
        ("from __future__ import annotations\n", ""),
        ("", "  "),
    ],
)
def test_what_has_to_be_first_stays_first(head, indent):
    body = f"{indent}x = math.pi"
    assert with_imports(head + body, ["import math"]) == f"{head}{indent}import math\n{body}"


def test_the_import_runs_with_the_code_and_undo_takes_it_back(kernel, server):
    kernel.ok(SMALL)
    server.script(code("root = lambda n: math.sqrt(n)"), say("Done."))
    text = kernel.ok("%%goal --yes\nWrite root\nassert root(9) == 3").text
    assert "checks pass" in text
    assert "import math\n" in kernel.value("gp.current_goal().code")
    kernel.ok("%goalplan undo")
    assert not kernel.value("'math' in globals()")
    kernel.ok("%ask what happened?")
    assert "edited" not in server.seen[1].results[0]


def test_the_same_failing_code_is_still_a_repeat(kernel, server):
    kernel.ok(f"{SMALL}\nruns = []")
    server.script(*[code("runs.append(1)\nmath.sqrt(-1)")] * 2, say("It fails."))
    kernel.ok("%ask --yes try it")
    assert "ValueError" in server.seen[1].results[0]
    assert kernel.value("runs") == [1]


def test_a_capable_models_code_is_left_as_it_is(kernel, server):
    server.script(code("math.sqrt(4)"), say("It fails."))
    kernel.ok("%ask --yes try it")
    assert "NameError" in server.seen[1].results[0]

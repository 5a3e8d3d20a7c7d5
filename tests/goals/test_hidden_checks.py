"""The `# hidden` mark, and that no model is sent what it hides."""

import pytest
from support.replies import call, code, fail, say, verdict

from goalplan_magics.goals.body import parse_goal_body
from goalplan_magics.goals.checks import is_hidden
from goalplan_magics.goals.hidden_checks import find_hidden
from goalplan_magics.plans.plan import find_checks

HIDDEN = [
    "assert f(77) == 7  # hidden",
    "assert f(77) == 7  # hidden: don't show this",
    'assert f(77) == "#"  # Hidden, "really"',
    "assert f(77) == 7  #\xa0hidden",
    "assert f(77) == 7  #\u200b(hidden)",
    "assert f(77) == 7  # noqa # hidden",
    "# hidden\nassert f(77) == 7  # why",
    "# hidden\n\nassert f(77) == 7",
    "# hidden\n# as it is the answer\nassert f(77) == 7",
    "# Hidden tests\nassert f(77) == 7\nassert f(770) == 70",
    "# hidden\nwant = 77\nassert f(7) == want",
    "want = 77\nassert f(7) == want  # hidden",
    "want = 77  # hidden\nassert f(7) == want",
    "assert f(\n    77,  # hidden\n) == 7",
    "assert f(\n77\n) == 7  # hidden",
    "for n in [77]:\n    assert f(n)  # hidden",
    "for n in [77]:  # hidden\n    assert f(n) != 77",
    "for n in [77]:\n    # hidden\n    assert f(n)",
    "def right(n):\n    return n * 77\nassert f(7) == right(7)  # hidden",
]


def left_of(text):
    for found in find_hidden(text):
        text = text.replace(found, "")
    return text


@pytest.mark.parametrize("code", HIDDEN)
def test_a_mark_hides_its_check_in_a_goal_a_plan_and_any_text(code):
    code = f"assert f(1) == 1\n{code}\n\nassert f(2) == 2"
    in_goal = parse_goal_body(f"Write f\n{code}").checks
    for checks in in_goal, find_checks(f"1. Write f\n\nDone when:\n```python\n{code}\n```"):
        assert [c for c in checks if not is_hidden(c)] == ["assert f(1) == 1", "assert f(2) == 2"]
        assert "77" in "".join(checks)
    for start in "# note\n%%goal\nWrite f, it's (easy", "%%gaol\nWrite f\n- '''", "x = = 1":
        left = left_of(f"{start}\n{code}")
        assert "77" not in left
        assert all(kept in left for kept in (start, "f(1) == 1", "f(2) == 2"))


@pytest.mark.parametrize(
    "code",
    [
        "assert f(77 == 7  # hidden",
        "assert f(77,\n    77 == 7  # hidden",
        "assert f(“77”) ==  # hidden",
        "assert f('77) == 7  # hidden",
        "- it's `assert f(77) == 7  # hidden`, isn't it",
        ">>> Assert f(77) == 7  # hidden",
        "for n in [“77”]\n    assert f(n)  # hidden",
        "assert f(77) == 7\n# hidden",
    ],
)
def test_a_broken_check_is_hidden_too(code):
    assert "77" not in left_of(f"%%goal\nWrite f\n{code}")


@pytest.mark.parametrize(
    "code",
    [
        'assert title == "# hidden"',
        'assert title == """\n# hidden\n"""',
        "assert n == 3  # hidden_size",
    ],
)
def test_what_is_no_mark_hides_nothing(code):
    assert (is_hidden(code), find_hidden(f"%%goal\nDo it\n{code}")) == (False, [])


def test_ordinary_code_about_hidden_layers_stays():
    assert find_hidden("for x in xs:\n    h = relu(x)  # hidden layer\n    assert h.ndim") == []


CHECKED = "1. Set x.\n2. Set y.\n\nDone when:\n```python\nassert x\nassert y == 41  # hidden\n```"


def test_no_model_is_sent_a_hidden_check_or_its_values(kernel, server):
    server.script(code("f = lambda n: n * 0 + 4"), say("Done."), code("print(In[-1])"), fail(400))
    text = (
        "Square\n- it is neat\nassert f(2) == 4\nsecret = 317\nassert f(secret) == 100489 # hidden"
    )
    cell = kernel.fails(f"%%goal --yes\n{text}")
    kernel.ok("%goal add assert f(919) == 844561  # hidden")
    server.script(call("give_up", reason="Unknowable."), judge=[verdict(False)])
    kernel.fails("%goal resume")
    server.script(say("So far."))
    kernel.ok("%goalplan compact")
    server.script(say("1. Go."))
    kernel.ok("%plan go")
    assert "secret = 317" in cell.text
    assert "Outstanding:\n- it is neat\n- a hidden check" in server.seen[2].last
    sent = "".join(seen.text for seen in server.seen)
    assert [number for number in ("317", "100489", "919", "844561") if number in sent] == []


def test_a_hidden_check_in_a_plan_is_not_sent(kernel, server):
    kernel.value(f"gp.set_pending_plan(gp.PendingPlan('t', {CHECKED!r}), gp.current_scope())")
    server.script(code("x = y = 1"), say("Done."), code("y = 40 + 1"), say("Done."))
    kernel.ok("%go --yes")
    assert ("assert x" in server.seen[0].text, "== 41" in server.seen[-1].text) == (True, False)

import pytest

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

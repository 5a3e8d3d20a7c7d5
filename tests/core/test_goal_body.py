import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics import GoalPlanError
from goalplan_magics.core.goals.body import GoalBody, parse_goal_body

BULLETS = ["- ", "* ", "• ", "•", "1. ", "2) ", "- [ ] ", "- [x] ", "+ ", "– ", "-\t", "-\xa0"]
BULLETS += ["-", "*", "1.", "a) ", "(b) ", "ii) ", "1、", "（2）", "・", "① "]
words = st.from_regex(r"[B-Z][a-zé]{1,8}( [a-z$`?]{1,8}){0,4}", fullmatch=True)


@given(
    words,
    st.lists(words, max_size=5, unique=True),
    st.sampled_from(BULLETS),
    st.sampled_from(["\n", "\r\n", "\n\n", " \n", "\r"]),
    st.sampled_from(["", "  ", "\t"]),
    st.sampled_from(["", "\ufeff", "\n"]),
)
def test_however_it_is_typed_it_is_the_same_goal(intent, criteria, bullet, newline, indent, start):
    lines = [intent, *(bullet + criterion for criterion in criteria), "assert x == 1"]
    text = start + newline.join(indent + line for line in lines)
    assert parse_goal_body(text) == GoalBody(intent, tuple(criteria), ("assert x == 1",))


@given(
    st.lists(st.sampled_from(["assert", " ", "\n", "- ", "(", ")", "x", '"', "\\", "`", "\0", "#"]))
    | st.lists(st.text())
)
def test_any_text_is_read_or_refused_with_a_message(parts):
    with contextlib.suppress(GoalPlanError):
        for check in parse_goal_body("".join(parts)).checks:
            compile(check, "check", "exec")


@pytest.mark.parametrize(
    "line",
    [
        "Assert that totals match",
        "assertions must hold",
        "-5 is the floor",
        "**Bold** start",
        "3.5 is the mean",
    ],
)
def test_prose_that_resembles_something_else_is_intent(line):
    assert parse_goal_body(line) == GoalBody(line, (), ())


@pytest.mark.parametrize(
    "text",
    [
        "assert x == 1  # why",
        "- assert x == 1",
        "- `assert x == 1`",
        "```python\nassert x == 1\n```",
    ],
)
def test_a_check_may_be_commented_bulleted_or_quoted(text):
    assert parse_goal_body(text) == GoalBody("", (), ("assert x == 1",))


def test_a_check_may_span_lines_that_look_like_bullets():
    check = 'assert (\n    total\n    - tax\n\n    == 3\n), """a\n- b"""'
    assert parse_goal_body(f"Go\n{check}\n- then this") == GoalBody("Go", ("then this",), (check,))


def test_a_wrapped_bullet_is_one_criterion_and_a_bullet_in_words_is_no_check():
    body = parse_goal_body("- no row is\n  dropped\n- assert that totals match")
    assert body == GoalBody("", ("no row is dropped", "assert that totals match"), ())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("assert total ==", "invalid syntax"),
        ("- assert total ==", "invalid syntax"),
        ("assert f(1,", "never closed"),
        ("assert name == “a”", "invalid character"),
        ("assert (x, 'message')", "always true"),
        ("pd.testing.assert_frame_equal(a, b", "never closed"),
        ("import os; assert x ==", "invalid syntax"),
        ("for c in df.columns:\nassert c", "indented block"),
        ("for c in df.columns\n    assert c", "expected ':'"),
        ("for c in cs:\n    assert c ==", "invalid syntax"),
    ],
)
def test_a_broken_check_names_its_line(line, cause):
    with pytest.raises(GoalPlanError, match=f"Line 2 .*{cause}") as raised:
        parse_goal_body(f"Go\n{line}")
    assert line.removeprefix("- ").partition("\n")[0] in str(raised.value)


def test_the_limits():
    with pytest.raises(GoalPlanError, match="leave a bracket open"):
        parse_goal_body("f(\n" * 15_000)
    items = [f"- item {number}" for number in range(501)]
    assert len(parse_goal_body("\n".join(items[:500])).criteria) == 500
    with pytest.raises(GoalPlanError, match="at most 500"):
        parse_goal_body("\n".join(items))
    with pytest.raises(GoalPlanError, match="200,002 bytes and the limit is 200,000"):
        parse_goal_body("é" * 100_001)


LOOP = "for c in df.columns:\n    ok = df[c].notna()\n\n    assert ok.all()\nelse:\n    assert c"


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        (LOOP, [LOOP]),
        (
            "  with open(p) as f:\n      assert f.read()",
            ["with open(p) as f:\n    assert f.read()"],
        ),
        ("try:\n    assert f()\nexcept KeyError:\n    pass", None),
        ("n = df.isna().sum().sum()\nassert n == 0", None),
        ("import os; assert os.path.exists(p)", None),
        ("pd.testing.assert_frame_equal(a, b)", None),
        ("- np.testing.assert_allclose(a, b)", ["np.testing.assert_allclose(a, b)"]),
        ("def good(x):\n    assert x\n\ngood(a)", ["def good(x):\n    assert x\ngood(a)"]),
        ("import random\nrandom.seed(0)\nassert f()", None),
        ("assert f(3) == 9  # hidden", None),
        (
            "import os\nassert os.sep\nassert a\nassert os.name",
            ["import os\nassert os.sep", "assert a", "import os\nassert os.name"],
        ),
    ],
)
def test_code_is_read_whole_with_its_set_up(text, checks):
    assert parse_goal_body(f"Do it\n{text}") == GoalBody("Do it", (), tuple(checks or [text]))


@pytest.mark.parametrize(
    "words",
    [
        "clean(df)",
        "Target: score = 0.9",
        "for each column:",
        "tidy = sales, cleaned up",
        "with care:",
        "if possible:\nkeep it short",
        "Fix (the thing\nas it's broken",
    ],
)
def test_words_that_look_like_code_stay_words(words):
    assert parse_goal_body(f"{words}\nassert x") == GoalBody(words, (), ("assert x",))


def test_front_matter_is_skipped_and_a_helper_that_nobody_calls_is_refused():
    body = parse_goal_body("\n---\nid: 7\nlabels:\n  - bug\n---\nFix it\n- it works")
    assert (body, "- bug" in body.front_matter) == (GoalBody("Fix it", ("it works",), ()), True)
    with pytest.raises(GoalPlanError, match="Nothing calls test_it"):
        parse_goal_body("Fix it\ndef test_it():\n    assert x")

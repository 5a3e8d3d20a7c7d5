"""Reading a goal's text into its intent, criteria and checks."""

import contextlib
import random
import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.replies import say, verdict

from goalplan_magics import Goal, GoalPlanError
from goalplan_magics.core.records import GoalRecord
from goalplan_magics.goals.body import GoalBody, parse_goal_body
from goalplan_magics.plans.plan import find_checks
from goalplan_magics.ui.cards.goal import goal_card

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
        "assertions must hold",
        "-5 is the floor",
        "**Bold** start",
        "`tidy` is `sales`, cleaned",
        '"Region" is the key',
        "“Region” is the key",
        "(If you can) sort it",
        "A table of sales by month",
        "I want a table",
        "2024 sales, by month",
        "e.g. by month",
        ".csv files are read",
        "¿Cuál es el total?",
        "# Hidden layers",
        "Write f, which starts with `assert n > 0`",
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


@pytest.mark.parametrize(
    ("text", "intent", "criteria"),
    [
        ("🚀 Ship the report\n- it is short", "🚀 Ship the report", ("it is short",)),
        ("⚠️ Mend it\n✅ it runs", "⚠️ Mend it", ("it runs",)),
        ("✅ it runs\n✅ it is short", "", ("it runs", "it is short")),
        ("• it runs", "", ("it runs",)),
        ("Cheer\n" + "🎉" * 400, "Cheer\n" + "🎉" * 400, ()),
        ("Cheer\n" + "🎉" * 400 + " loudly", "Cheer", ("🎉" * 400 + " loudly",)),
    ],
    ids=range(6),
)
def test_an_emoji_is_a_bullet_only_where_it_is_used_as_one(text, intent, criteria):
    assert parse_goal_body(text) == GoalBody(intent, criteria, ())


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


MARKS = ["\uf0b7\t", "o ", "o\t", "■ ", "□ ", "➤ ", "→ ", "✓ ", "☑ ", "− ", "A. ", "1: ", "[ ] "]
MARKS += ["✅ ", "☑️ ", "1️⃣ ", "👩‍💻 ", "🇫🇷 ", "■", "-> ", "=> ", "> ", "-- ", "[x] ", "[]", "( ) "]
MARKS += [
    "Ø\t",
    "v   ",
    "IV. ",
    "Ⅳ ",
    "1.2. ",
    "1a) ",
    "[1] ",
    "**1.** ",
    "б) ",
    "٣. ",
    "一、",
]
MARKS += ["ー ", "※", "\u200f• ", "•\n", "1.\n", "Also:\x0b• ", "- [✓] "]
KEPT_WHOLE = ["1.1 ", "3.5 ", "-5 ", "≥ 9 ", "> 9 ", "% ", "❌ ", "$5 ", "1 ", "R1: ", "x ", "#1 "]
KEPT_WHOLE += [":tick: ", "ㅇ ", "十一、", "| ", "<li>", "1\t"]


@pytest.mark.parametrize("mark", MARKS + KEPT_WHOLE)
def test_a_marked_line_beside_a_check_is_a_criterion(mark):
    body = parse_goal_body(f"Tidy up\n{mark}no row is lost\nassert x == 1")
    assert body.criteria == (mark * (mark in KEPT_WHOLE) + "no row is lost",)
    assert body.checks == ("assert x == 1",)
    assert parse_goal_body(body.text) == body


def test_any_mark_before_a_criterion_makes_it_judged_and_before_an_assert_leaves_a_check():
    rng = random.Random(0)
    every = map(
        chr, [*range(33, 0x3400), *range(0xF000, 0xF100), *range(0xFE10, sys.maxunicode // 8)]
    )
    marks = [c for c in every if unicodedata.category(c) in ("Co", "No") or is_symbol(c)]
    for mark in [*filter(str.isascii, marks), *rng.sample(marks, 1000)]:
        start = rng.choice(["", "  ", "\t"]) + mark + rng.choice([" ", "\t", "\xa0", "   "])
        intent = rng.choice(["Tidy up\n", "Tidy up\n\n", "Tidy up\nassert y\n"])
        body = parse_goal_body(f"{intent}assert x\n{start}no row is lost")
        assert [item[-14:] for item in body.criteria] == ["no row is lost"], ascii(mark)
        if mark != "#":  # which comments the check out
            checks = parse_goal_body(f"{intent}{start}assert x == 1").checks
            assert checks[-1:] == ("assert x == 1",), ascii(mark)


def is_symbol(char):
    return unicodedata.category(char)[0] in "PS"


@pytest.mark.parametrize(
    "line",
    [
        "Assert x == 1",
        "ASSERT x == 1",
        "Assert: x == 1",
        ">>> assert x == 1",
        "In [3]: assert x == 1",
        "Check: assert x == 1",
        "**Check:** `assert x == 1`",
        "- `assert x == 1`.",
        "- [ ] Check: Assert x == 1.",
        "- **assert x == 1**",
        "1.1 assert x == 1",
        "“assert x == 1”",
        "- ```python\n  assert x == 1\n  ```",
    ],
)
def test_a_line_that_is_nearly_a_check_is_one(line):
    assert parse_goal_body(f"Go\n{line}") == GoalBody("Go", (), ("assert x == 1",))


@pytest.mark.parametrize(
    "line",
    ["- `assert x == 1`. # hidden", "Hidden: assert x == 1", "# hidden\n>>> Assert x == 1"],
)
def test_it_may_be_hidden_too(line):
    assert parse_goal_body(f"Go\n{line}") == GoalBody("Go", (), ("assert x == 1  # hidden",))


def test_a_pasted_session_is_read_whole_and_words_before_an_assert_stay():
    body = parse_goal_body(">>> cs = 'ab'\n>>> for c in cs:\n...     assert c\n>>> f(2)\n4")
    assert body == GoalBody("", ("f(2) gives 4",), ("cs = 'ab'\nfor c in cs:\n    assert c",))
    assert parse_goal_body("Sort df: assert ok(df)") == GoalBody("Sort df:", (), ("assert ok(df)",))
    loop = "for c in cs:\n    assert c\n# and\n    assert c.d"
    assert parse_goal_body(loop).checks == (loop,)


@pytest.mark.parametrize(
    "line",
    [
        "Assert that totals match",
        "Assert nothing is missing",
        "Assert sorted",
        "len(df) == 3",
        "f must start with the line `assert n > 0`",
    ],
)
def test_a_claim_that_is_not_python_is_judged(line):
    assert parse_goal_body(f"Go\n{line}\nassert x") == GoalBody("Go", (line,), ("assert x",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("for c in [“a”, “b”]:\n    assert c", "U\\+201C.*left double quotation mark"),
        ("for c in\xa0['a', 'b']:\n    assert c", "U\\+00A0, no-break space"),
        ("for\xa0c in cs:\n    n = 1\n\n    assert n", "U\\+00A0"),
        ("for c in cs：\n    assert c", "U\\+FF1A"),
        ("for c in [‘a’]: assert c", "U\\+2018"),
        ("for c in [\n    “a”,\n]:\n    assert c", "U\\+201C"),
        ("- with open(“a”) as f:\n    assert f", "U\\+201C"),
        ("if n ≥ 2:\n    assert c", "U\\+2265"),
        ("cols = [“a”]\nassert all(cols)", "U\\+201C"),
        ("For c in cs:\n    assert c", "invalid syntax"),
        ("For each c in the columns:\nassert df[c].any()", "invalid syntax"),
        ("for c in ['a', 'b':\n    assert c", ""),
        ("- for c in cs:\n  - assert c", "invalid syntax"),
        ("> for c in cs:\n>     assert c", ""),
        ("For each c: assert c > 0", "a line of its own"),
        ("Then assert x == 1", "a line of its own"),
        ("- `assert x == 1` holds", "a line of its own"),
        ("Assert x = 1", "not a valid check"),
        ("Check: assert (x, 'why')", "always true"),
        ("asert x == 1", "misspelt"),
        ("<<<<<<< HEAD\nassert x == 1\n=======\nassert x == 2\n>>>>>>> theirs", "merge conflict"),
        (">>>>>>> theirs", "merge conflict"),
        ("- the total is 7  # hidden", "only a check can be hidden"),
        ("# hidden\n- the total is 7", "only a check can be hidden"),
        ("want = 7  # hidden", "only a check can be hidden"),
    ],
)
def test_what_cannot_safely_be_read_is_refused_unless_an_earlier_release_kept_it(text, cause):
    with pytest.raises(GoalPlanError, match=f"Line 2 .*{cause}"):
        parse_goal_body(f"Go\n{text}")
    assert parse_goal_body(f"Go\n{text}", is_kept=True).intent.startswith("Go")


def test_headings_comments_and_fenced_samples_are_intent():
    words = ["Go", "## Input", "3.5 north 3", "/tmp/a.csv", "# the total", "# assert x == 2"]
    text = "{}\n{}\n```text\n{}\n{}\n```\n{}\nassert x\n{}".format(*words)
    assert parse_goal_body(text) == GoalBody("\n".join(words), (), ("assert x",))


CHECKS = [
    "assert {0} == 1",
    "assert (\n    {0}\n    - {0}a\n)",
    "assert {0}  # hidden",
    "for {0} in rows:\n    print({0}a)\n    assert {0}b",
    "with {0}:\n    if {0}a:\n        assert_equal({0}b, 1)",
    "import {0}; assert {0}a",
]
SET_UP = ["{0} = 1", "import {0}", "{0}.seed(0)", "def {0}():\n    return {0}a", "df['{0}'] = 1"]
WORDS = ["Tidy {0} up", "- {0} is (mostly\n  {0}a", "-{0}", "a) {0}'s", "# {0}", "Later {0}:"]


def written(shapes):
    return "\n".join(shape.format(f"mark{number}x") for number, shape in enumerate(shapes))


def marks_in(text):
    return set(re.findall(r"mark\d+x[ab]?", text))


def card(goal):
    return goal_card(GoalRecord(goal), ()).text


@given(st.lists(st.sampled_from([*CHECKS, *SET_UP, *WORDS, "", "---", "```python"]), max_size=10))
def test_every_line_of_a_goal_is_on_its_card_and_every_assert_is_a_check(shapes):
    body = parse_goal_body(text := written(shapes))
    assert marks_in(card(Goal(body.intent, body.criteria, checks=body.checks))) == marks_in(text)
    checks = written(shape if shape in CHECKS else "" for shape in shapes)
    assert marks_in("\n".join(body.checks)) >= marks_in(checks)


@given(
    st.lists(st.sampled_from([*CHECKS, *SET_UP]), max_size=8), st.sampled_from(CHECKS), st.data()
)
def test_every_line_of_a_done_when_block_is_in_a_check(shapes, check, data):
    block = written(data.draw(st.permutations([*shapes, check])))
    checks = find_checks(f"1. Go.\n\nDone when:\n```python\n{block}\n```")
    assert marks_in(card(Goal("Go", checks=checks))) == marks_in(block)


# In a kernel.


def test_a_pasted_bullet_is_judged(kernel, server):
    server.script(say("Done."), judge=[verdict(False, unmet=[1])])
    cell = kernel.fails("%%goal --turns 1\nTidy up\n\uf0b7\tno row is lost\nassert 1 == 1")
    assert "[not met] no row is lost" in cell.text


def test_a_refusal_comes_before_any_request(kernel, server):
    assert "Line 3 of" in kernel.fails("%%goal\nGo\nfor c in [“a”]:\n    assert c").error
    assert "merge conflict" in kernel.fails("%%goal\n<<<<<<< HEAD\nGo\n=======\nStop").error
    assert server.seen == []

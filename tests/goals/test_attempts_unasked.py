"""A small model's stuck goal starts afresh unasked, inside its turns, where that is safe."""

import random

import pytest
from support.replies import code, fail, say, verdict

GOAL = "%%goal --yes --turns 4\nTotal `rows` into x\nassert x == 6"
WORKS = [code("x = sum(rows)")]
START = """\
import functools, os, pathlib, sqlite3, subprocess, sys, pandas as pd
rows, alias, stream = [1, 2, 3], None, iter(range(9))
alias, log, db = rows, open('log', 'a', buffering=1), sqlite3.connect(':memory:')
def send():
    with open('log', 'a') as file:
        file.write('x')
class Mailer:
    def mail(self):
        send()
mailer = Mailer()
save, act = functools.partial(pd.Series([1]).to_csv, 'out'), {'send': send}
save_too, paths = pd.Series([1]).to_json, {'log': pathlib.Path('log')}"""
HARMLESS = [
    "rows.append(9)",
    "del alias",
    "rows = []",
    "import math\njunk = math.pi",
    "print(rows)",
]
ORDINARY = [
    "df = pd.read_csv(paths['log'], names=['open']).rename(columns={'open': 'a'})",
    "import numpy as np\nfit = np.polyfit(rows, rows, 1)\nprint(pd.Series(fit).to_string())",
    "import matplotlib.pyplot as plt\nplt.plot(rows)\nplt.show()",
    "from scipy import stats\nfit = stats.linregress(rows, rows)",
    "def double(n):\n    return 2 * n\nmore = pd.Series(rows).map(double).pipe(lambda s: s + 1)",
    "text = open(os.path.join('.', 'log')).read()",
    "def unused():\n    send()",
    "1 / 0\nsend()",
    "nothing.to_csv('out')",
]
LEAVING = [
    "open('log', 'a').write('x')",
    "send()",
    "mailer.mail()",
    "list(map(lambda _: send(), [1]))",
    "print('x', file=log)",
    "!echo x >> log",
    "import os as o\no.system('echo x >> log')\ndel o",
    "pd.Series([1]).to_csv('log', mode='a')",
    "send()\n1 / 0",
    "next(stream)",
    "db.execute('CREATE TABLE t (a)')",
    "save()",
    "save_too('out')",
    "act['send']()",
    "pd.Series([1]).pipe(pd.Series.to_csv, 'out')",
    "paths['log'].unlink()",
    "pd.Series([1]).to_string('out')",
    "getattr(pd.Series([1]), 'to_' + 'csv')('o' + 'ut')",
]


def stuck(*pieces):
    """A turn that misses. Each piece prints, so that it is not taken for a try at the check."""
    return [*(code(f"print(1)\n{piece}") for piece in pieces), code("x = 0")]


@pytest.fixture(autouse=True)
def _start(kernel, tmp_path):
    kernel.ok(f"%cd -q {tmp_path}")
    kernel.ok(f"{START}\n%config GoalPlan.brief = 'short'")


def test_it_starts_afresh_and_says_why(kernel, server):
    server.script(*stuck("rows.append(9)"), *WORKS)
    cell = kernel.ok(GOAL)
    assert server.seen[2].items == server.seen[0].items
    assert "Attempt 1 is set aside. It missed the goal." in cell.text
    assert ("append" in cell.rewritten, kernel.value("rows, x")) == (False, ([1, 2, 3], 6))


def test_attempts_share_the_turns(kernel, server):
    server.script(*stuck(), *stuck(), *stuck("rows.append(9)"), code("x = 1"))
    assert "out of turns" in kernel.fails(GOAL).error
    assert kernel.value("rows, gp.current_goal().turns_used") == ([1, 2, 3, 9], 4)


def test_a_capable_model_never_starts_afresh_unasked(kernel, server):
    kernel.ok("%config GoalPlan.brief = 'auto'")
    failing = (code(f"{n} / 0") for n in range(4))
    server.script(code("good = 1"), *failing, say("Stuck."), say("Yes."), *WORKS, say("It is 6."))
    cell = kernel.ok(GOAL)
    assert ("Attempt" in cell.text, kernel.value("good, x")) == (False, (1, 6))
    assert "no tests or explanation" not in server.seen[0].last
    server.assert_append_only()


def test_one_attempt_forbids_it(kernel, server):
    server.script(*stuck("junk = 1"), *WORKS)
    assert "Attempt" not in kernel.ok(GOAL.replace("--yes", "--yes --attempts 1")).text
    assert kernel.value("junk") == 1


@pytest.mark.parametrize("seed", range(len(LEAVING) + 5))
def test_it_never_repeats_an_effect_or_drops_a_value(kernel, server, seed):
    pick = random.Random(seed)
    pieces = pick.sample(HARMLESS, pick.randrange(3)) + LEAVING[seed : seed + 1]
    pick.shuffle(pieces)
    server.script(*stuck(*pieces), code("x = 6"))
    cell = kernel.ok(GOAL)
    if seed < len(LEAVING):
        assert "So there is no fresh start" in cell.text
        server.assert_append_only()
    else:
        assert "Attempt 2" in cell.text
        assert kernel.value("rows, rows is alias, 'junk' in globals()") == ([1, 2, 3], True, False)


@pytest.mark.parametrize("piece", ORDINARY)
def test_ordinary_code_does_not_stand_in_its_way(kernel, server, piece):
    server.script(*stuck(piece), *WORKS)
    assert "Attempt 2" in kernel.ok(GOAL).text


def test_a_helper_in_the_namespace_of_run_goal_is_followed(kernel, server):
    server.script(*stuck("helper()"), *WORKS)
    given = "yes=True, namespace={'helper': send, 'rows': rows}"
    cell = kernel.ok(f"import goalplan_magics as gp\ngp.run_goal('assert x == 6', {given})")
    assert "it appended to a file. So there is no fresh start" in cell.text


@pytest.mark.parametrize(("piece", "left"), [("os.getpid()", [1, 2, 3]), ("save()", [])])
def test_agree_undoes_a_broken_attempt_unless_it_was_seen_to_act(kernel, server, piece, left):
    kernel.ok("%config GoalPlan.brief = 'auto'")
    server.script(code(f"rows.clear()\n{piece}"), fail(400))
    kernel.fails(GOAL.replace("--yes", "--yes --agree"))
    assert kernel.value("rows") == left


def test_code_that_the_user_edited_is_not_thrown_away(kernel, server):
    server.script(*stuck(), *WORKS)
    kernel.ok("%goalplan share columns")
    cell = kernel.start(GOAL.replace(" --yes", ""), live=True)
    kernel.press("Edit")
    kernel.set(kernel.text_box(), value="x, mine = 0, 1")
    kernel.press("Allow all")
    assert "You edited its code. So there is no fresh start" in kernel.finish(cell).text
    assert kernel.value("mine") == 1


def test_a_verdict_of_impossible_ends_only_the_attempt(kernel, server):
    server.script(
        code("x = 0"),
        say("No."),
        *WORKS,
        say("It is 6."),
        judge=[verdict(False, impossible=True), verdict(True)],
    )
    cell = kernel.ok("%%goal --yes --attempts 8\nTotal `rows` into x")
    assert "The judge found it impossible." in cell.text


@pytest.mark.parametrize(
    ("checks", "continued"),
    [
        ("assert x == 6", [False, False, False, True]),
        ("assert x == 6\nassert x > 0", [False, True, False, True]),
    ],
)
def test_a_small_model_starts_afresh_unless_it_met_a_part_or_has_one_turn_left(
    kernel, server, checks, continued
):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(*(say(f"```python\nx = {n}\n```") for n in (1, 2, 3, 6)))
    assert "It missed the goal." in kernel.ok(f"%%goal --yes --turns 4\nSet x\n{checks}").text
    assert ["not met yet" in seen.last for seen in server.seen] == continued
    assert server.seen[2].items == server.seen[0].items


def test_a_small_model_that_is_stuck_ends_its_turn_with_no_fresh_start_left(kernel, server):
    server.script(*(code(f"x = {n} / 0") for n in range(9)))
    assert "out of turns" in kernel.fails("%%goal --yes --turns 1\nSet x\nassert x == 6").text
    assert len(server.seen) == 2

"""Secrets, hidden checks and the user's own output, in a real kernel."""

import pytest
from support.replies import code, say

CHECK = "spare = 7331\nassert f(spare) == 53743561  # hidden"
TOKEN = "Zk3" + "9fQx7LmB2vTn8RcW4yHd6JsP1gXe5UaK0oYi" + "Vw3Nb7Cz2Mq9Et4Lr8Sj6Dh1"


def sent(server):
    return "".join(seen.text for seen in server.seen)


def leaks(server, *values):
    return [value for value in values or ("7331", "53743561") if value in sent(server)]


@pytest.mark.parametrize("opening", ["# a remark\n%%goal", "%%gaol"])
def test_a_hidden_check_in_a_cell_that_failed_to_start(opening, kernel, server):
    kernel.fails(f"{opening}\nSquare\nassert f(2) == 4\n{CHECK}")
    fixed = "```python\n%%goal\nSquare\nassert f(2) == 4\n# a hidden check\n```"
    server.script(say(fixed), code("print(In[-3:], In[-3])"), say("A typo."))
    card = kernel.ok("%fix")
    kernel.ok("%ask --yes why did it fail?")
    assert "assert f(2) == 4" in server.seen[0].text
    assert leaks(server) == []
    assert "Proposed changes" in card.text
    assert ("- assert f(spare)" in card.text, "a hidden check\n" in card.text) == (False, False)


def test_the_error_of_a_hidden_check_in_a_plain_cell_holds_none_of_its_values(kernel, server):
    kernel.ok("%goalplan share outputs")
    kernel.fails("f = abs\nspare = 7331\nassert f(spare) == 53743561, f(spare)  # hidden")
    server.script(say("No idea."))
    kernel.ok("%fix")
    assert "AssertionError, in a hidden check" in server.seen[0].last
    assert leaks(server) == []


def test_a_hidden_check_stays_hidden_after_its_goal_and_stays_in_its_cell(kernel, server):
    server.script(code("f = lambda n: n * n"), say("Done."))
    kept = kernel.ok(f"%%goal --yes\nSquare\n{CHECK}").rewritten
    assert all(line in kept for line in CHECK.split("\n"))
    kernel.ok(kept)
    kernel.ok("%goalplan reset")
    server.script(code("print(In[-4:])"), say("Yes."))
    kernel.ok("%ask --yes what did I run?")
    assert "Square" in server.seen[-1].last
    assert leaks(server) == []


def test_a_long_cell_is_redacted_before_it_is_cut(kernel, server):
    padding = "# " + "-" * 470
    kernel.ok(f"{padding}\nassert [7331, 53743561, {'0, ' * 40}]  # hidden\nx = '{padding * 3}'")
    server.script(say("Yes."))
    kernel.ok("%ask is it long?")
    assert "the middle is left out" in server.seen[0].last
    assert leaks(server) == []


def test_escaped_and_cut_secrets(kernel, server):
    secrets = {"DB_PASSWORD": "Tr0ub\\4dor&3xQ", "A_SECRET": "Xq7 up\nZr9 dn", "A_TOKEN": TOKEN}
    kernel.ok(f"import os, pandas as pd\nfound = {secrets!r}\nos.environ.update(found)")
    pieces = ["found", "%env DB_PASSWORD", "pd.Series(found)", "raise KeyError(repr(found))"]
    server.script(*map(code, pieces), say("Hm."), say("Hm."))
    kernel.fails("%%goal --yes --turns 2\nEmpty it\nassert found == {}")
    kernel.ok("for name in found:\n    del os.environ[name]")
    assert "found = {'A_SECRET': '[secret]'" in server.seen[-1].last
    assert leaks(server, "Tr0ub", "3xQ", "Xq7", "Zr9", TOKEN[:8], TOKEN[-8:]) == []


USERS_THREAD = """
import asyncio, threading
from concurrent.futures import ThreadPoolExecutor
go, done = threading.Event(), threading.Event()
def report():
    print("private", 1)
    display("private " + "2")
    (inner := threading.Thread(target=print, args=("private", 3))).start()
    inner.join()
    done.set()
threading.Thread(target=lambda: go.wait() and report()).start()
async def later():
    await wake.wait()
    print("private", 4)
wake = asyncio.Event()
task = asyncio.ensure_future(later())
"""


def test_what_the_users_own_threads_and_tasks_output_is_shown_and_not_sent(kernel, server):
    own = kernel.ok(USERS_THREAD)
    server.script(
        code("pool = ThreadPoolExecutor(1)\npool.submit(print, 'mine', 1).result()"),
        code(
            "go.set(); done.wait(); wake.set()\nawait task\n"
            "pool.submit(display, 'mine ' + '2').result()\npool.shutdown()\n"
            "await asyncio.to_thread(print, 'mine', 3)"
        ),
        say("Done."),
    )
    asked = kernel.ok("%ask --yes go")
    shown = str([asked.messages, own.outputs])  # ipykernel 6.29 shows a thread in its first cell
    private, mine = ([f"{whose} {n}" for n in (1, 2, 3, 4)] for whose in ("private", "mine"))
    assert leaks(server, *private, *mine) == mine[:3]
    # The task's output goes to the cell that made it.
    assert [text for text in private[:3] if text not in shown] == []

"""`kill -9` at seeded points of a plan, a go and a goal."""

import itertools
import random
import threading
import time

import pytest
from support.replies import code, say, verdict
from support.server import assert_extends, wait_until

CELLS = ["%plan work", "%go --yes", "%%goal --yes\nWork on\n- well"]
# The requests of an undisturbed run: the cell that makes each, and what it is answered with.
REQUESTS = [(0, "plan"), (1, "code"), (1, "code"), (1, "words")] + [
    (2, "code"),
    (2, "words"),
    (2, "verdict"),
] * 2
POINTS = [
    (number, moment)
    for number, (_, answer) in enumerate(REQUESTS)
    for moment in ("silent", "streaming", "just answered", "in its code")
    if moment != "in its code" or answer == "code"
]
CHOSEN = random.Random(3).sample(POINTS, 20)


class Agent:
    """Each piece of code that it writes is new, and leaves its number in a file."""

    def __init__(self, server, point):
        self.server, self.point, self.pieces = server, point, itertools.count()

    def __call__(self, seen):
        number = len(self.server.seen) - 1
        moment = self.point[1] if number == self.point[0] else ""
        if number <= self.point[0]:
            answer = REQUESTS[number][1]
        elif seen.is_judge or "Plan only" in seen.last:
            answer = "verdict" if seen.is_judge else "plan"
        else:
            answer = "words" if seen.items[-1]["role"] == "tool" else "code"
        piece = f"print({next(self.pieces)}, file=open('ran', 'a'), flush=True)"
        reply = {
            "plan": say("1. Work.\n2. Rest."),
            "code": code(
                piece
                + "; open('asleep', 'w'); __import__('time').sleep(600)" * (moment == "in its code")
            ),
            "words": say("That is done, all of it."),
            "verdict": verdict(number > 6),
        }[answer]
        return reply.but(
            silent=moment == "silent", hold=threading.Event() if moment == "streaming" else None
        )


@pytest.mark.parametrize(
    "point",
    [
        pytest.param(p, id=f"{p[0]} {p[1]}", marks=[pytest.mark.slow] * (n >= 1))
        for n, p in enumerate(CHOSEN)
    ],
)
def test_a_kill_loses_nothing_finished(new_kernel, restart, server, tmp_path, point):
    number, moment = point
    in_cell = REQUESTS[number][0]
    server.otherwise = Agent(server, point)
    kernel = new_kernel()
    kernel.ok("%load_ext goalplan_magics")
    for source in CELLS[:in_cell]:
        kernel.ok(source)
    kernel.start(CELLS[in_cell])
    server.wait_for_requests(number + 1)
    if moment == "in its code":
        wait_until((tmp_path / "asleep").exists)
    elif moment == "just answered":
        wait_until(lambda: server.seen[number].answered)
        time.sleep(random.Random(number).uniform(0, 0.01))
    kernel = restart(kernel)
    before = list(server.seen)
    ran = (tmp_path / "ran").read_text() if (tmp_path / "ran").exists() else ""

    kernel.ok("%load_ext goalplan_magics")
    pending, goal = kernel.value(
        "bool(gp.get_pending_plan(gp.current_scope())), gp.current_goal() and "
        "(gp.current_goal().status, gp.current_goal().turns_used)"
    )
    if moment != "just answered":  # which may fall on either side of the reply being kept
        assert pending == (in_cell == 1)
        assert goal == (("paused", int(number > 6)) if in_cell == 2 else None)
    assert len(server.seen) == len(before)
    assert ((tmp_path / "ran").read_text() if ran else "") == ran

    kernel.ok(
        "%goal resume --yes"
        if goal and goal[0] == "paused"
        else "%go --yes"
        if pending
        else "%plan more"
    )
    kept = before if moment == "in its code" else before[:-1]
    for is_judge in (False, True):
        earlier = [seen for seen in kept if seen.is_judge == is_judge]
        later = [seen for seen in server.seen[len(before) :] if seen.is_judge == is_judge]
        if earlier and later:
            assert_extends(earlier[-1], later[0])
    pieces = (tmp_path / "ran").read_text().split() if (tmp_path / "ran").exists() else []
    assert len(pieces) == len(set(pieces))
    if moment == "in its code":
        assert server.seen[len(before)].results[-1].startswith("No result")

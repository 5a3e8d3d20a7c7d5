"""Seeded faults in the middle of runs, and the four promises after each."""

import itertools
import random
from contextlib import ExitStack

import pytest
from support.faults import FAULTS, broken_hub, refusing_url
from support.replies import Reply, code, fail, say, verdict
from support.server import assert_extends

STATE = (
    "ran, getattr(gp.get_pending_plan(gp.current_scope()), 'task', None), "
    "gp.current_goal() and (gp.current_goal().intent, gp.current_goal().status)"
)
# These cost seconds of real waiting or a process each, so they are drawn less often.
RARE = ("silent", "refused", "429 with no wait", "bad model file", "broken download")


class FaultyModel:
    """Works steadily, but for one fault at a chosen request."""

    def __init__(self, chance):
        self.chance, self.pieces = chance, itertools.count()
        self.countdown, self.fault, self.struck = -1, [], False

    def arm(self, name, countdown):
        chance = self.chance
        special = {
            "cut": [self.piece().but(cut_at=chance.random())],
            "bad tool JSON": [Reply(calls=(("run_python", '{"code": "ran.app'),))],
            "unknown tool": [Reply(calls=(("shell", "{}"),))],
            "silent": [say("", silent=True)] * 3,
            "429 with no wait": [fail(429, headers={"retry-after-ms": ""})] * 3,
        }
        self.fault = special.get(name) or [FAULTS[name][0]] * chance.randint(1, FAULTS[name][1])
        self.countdown, self.struck = countdown, False

    def piece(self):
        return code(*(f"ran.append({next(self.pieces)})" for _ in range(self.chance.randint(1, 2))))

    def __call__(self, seen):
        self.countdown -= 1
        if self.countdown < 0 and self.fault and not (seen.is_judge and self.fault[0].calls):
            self.struck = True
            return self.fault.pop()
        if seen.is_judge:
            return verdict(self.chance.random() < 0.5)
        if seen.items[-1].get("role") != "user":
            return say("Done.")
        return say("1. Work.") if "numbered steps" in seen.last[-80:] else self.piece()


def faulty_settings(name, stack, folder):
    """For faults that lie before any request."""
    (folder / "bad.gguf").write_bytes(b"not a model")
    if name == "refused":
        return {"GOALPLAN_BASE_URL": stack.enter_context(refusing_url())}
    if name == "broken download":
        hub = stack.enter_context(broken_hub())
        return {"GOALPLAN_MODEL": "local:tiny", "HF_ENDPOINT": hub, "HF_HOME": str(folder / "hub")}
    if name == "bad model file":
        return {"GOALPLAN_MODEL": f"local:{folder / 'bad.gguf'}"}
    return {}


@pytest.mark.parametrize("faults", [20, pytest.param(500, marks=pytest.mark.slow)])
def test_the_promises_hold_after_each_fault(kernel, server, api, tmp_path, faults):
    chance = random.Random(api)
    server.otherwise = model = FaultyModel(chance)
    kernel.ok("ran = []\nimport os\nfrom unittest.mock import patch")
    injected, plan, goal = 0, None, None
    for number in itertools.count():
        if injected == faults:
            break
        if number % 25 == 24:  # or the conversation, and each step with it, would only grow
            kernel.ok("%goalplan reset")
            server.seen.clear()
            plan = goal = None
        is_rare = faults > 100 and chance.random() < 0.03
        name = chance.choice(RARE if is_rare else [*FAULTS, "cut", "bad tool JSON", "unknown tool"])
        choices = [f"%plan task {number}", f"%%goal --yes --turns 3 --attempts 1\nGoal {number}"]
        choices += ["%go --yes"] * bool(plan) + ["%goal resume --yes --attempts 1"] * bool(
            goal and goal[1] == "paused"
        )
        source = chance.choice(choices)
        with ExitStack() as stack:
            settings = faulty_settings(name, stack, tmp_path)
            if not settings:
                model.arm(name, 0 if source.startswith("%plan") else chance.randrange(3))
            timeout = {"GOALPLAN_REQUEST_TIMEOUT": "1"} if name == "silent" else {}
            kernel.ok(f"fault = patch.dict(os.environ, {settings | timeout}); fault.start();")
            cell = kernel.run(source)
            kernel.ok("fault.stop();")
        injected += bool(settings) or model.struck
        model.fault, model.struck = [], False

        ran, plan_now, goal_now = kernel.value(STATE)  # the kernel lives
        failed = cell.status == "error"
        assert not failed or cell.error_name == "GoalPlanError", cell.error
        assert failed or not settings
        if source.startswith("%plan"):
            task = f"{plan}\nRevised: task {number}" if plan else f"task {number}"
            plan = plan if failed else task
        elif source.startswith("%go "):
            plan = plan if failed else None
        else:
            intent = goal[0] if "resume" in source else f"Goal {number}"
            goal = (
                intent,
                goal_now[1] if goal_now[1] in ("paused", "abandoned") and failed else "satisfied",
            )
        assert (plan_now, goal_now) == (plan, goal), (name, source)  # nothing is lost
        assert len(ran) == len(set(ran))  # no code ran twice
        assert server.problems == []  # each request is valid
        assert_each_extends_the_last_accepted(server)


def assert_each_extends_the_last_accepted(server):
    accepted = {}
    for seen in server.seen:
        if seen.is_judge in accepted:
            assert_extends(accepted[seen.is_judge], seen)
        if seen.answered:
            accepted[seen.is_judge] = seen

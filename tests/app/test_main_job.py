"""A plan, a go and a goal, from a real kernel through the real SDK."""

import html
import re

from support.replies import code, say, verdict

PLAN = "1. Set x.\n2. Print it."


def test_every_request_extends_the_last_and_each_meter_is_the_size_sent(kernel, server, api):
    server.script(
        say(PLAN),
        *[code("x = 1", "print(x)"), say("Done.")],
        *[code("y = 'é'"), say("One."), code("y = 2"), say("Two."), code("z = 3"), say("Three.")],
        judge=[verdict(False, "Il manque « z » 🙁", unmet=[2]), verdict(True)],
    )
    kernel.ok("%plan set x")
    assert kernel.value("'x' in globals()") is False
    assert "1\n" in kernel.ok("%go --yes").text
    goal = kernel.ok(
        "%%goal --yes\nSet y and z, s'il vous plaît\n- y is set\n- z is set\nassert y == 2"
    )

    assert kernel.value("(x, y, z, gp.current_goal().status)") == (1, 2, 3, "satisfied")
    assert [len(server.agent_requests), len(server.judge_requests)] == [9, 2]
    assert all(seen.answered and seen.api == api for seen in server.seen)
    server.assert_append_only()

    sent = [server.agent_requests[number].items[-1] for number in (5, 7)]
    assert [set(message) for message in sent] == [{"role", "content"}] * 2
    assert [message["role"] for message in sent] == ["user"] * 2
    sizes = [str(len(message["content"].encode())) for message in sent]
    assert re.findall(r">(\d+) / 1,200 bytes<", goal.html) == sizes
    assert re.findall(r"(\d+) / 1,200 bytes", goal.text) == sizes
    shown = re.findall(r'<pre class="gp-sent">(.*?)</pre>', goal.html, re.DOTALL)
    assert [html.unescape(text) for text in shown] == [message["content"] for message in sent]
    assert "Il manque « z » 🙁" in sent[1]["content"]


def test_the_meter_counts_what_was_left_out(kernel, server):
    criteria = "\n".join(f"- criterion {number} " + "ü" * 60 for number in range(30))
    server.script(say("Hm."), say("Hm."), judge=[verdict(False, "No. " * 900), verdict(True)])
    goal = kernel.ok(f"%%goal\nDo it all\n{criteria}")
    sent = server.agent_requests[1].last
    left_out = 30 - sent.count("\n- criterion")
    assert 1150 < len(sent.encode()) <= 1200
    assert (
        f"{len(sent.encode()):,} / 1,200 bytes · {left_out} items left out · reason cut"
        in goal.text
    )
    assert f"[+{left_out} more not shown]" in sent


def test_go_hands_over_the_execution_prompt_and_uses_the_plan_up(kernel, server):
    server.script(say(PLAN), say("Step 1: done\nStep 2: done"))
    kernel.ok("%plan set x")
    prompt = kernel.value("gp.compose_execution_prompt(gp.get_pending_plan(gp.current_scope()))")
    kernel.ok("%go")
    assert server.seen[-1].last == prompt
    assert server.judge_requests == []
    assert "No plan is pending" in kernel.fails("%go").error


def test_the_scope_is_the_kernel_id(kernel, server):
    server.script(say(PLAN))
    kernel.ok("%plan set x")
    assert kernel.value("gp.current_scope()") == kernel.id
    assert kernel.value("gp.get_pending_plan()") is None
    assert kernel.value(f"gp.get_pending_plan({kernel.id!r}).plan") == PLAN


def test_fenced_code_runs_and_its_output_comes_back_as_a_user_message(kernel, server, api):
    kernel.ok('%config GoalPlan.tools = "fenced"\nxs = []')
    block = "```python\nxs.append(1)\nprint('added')\n```"
    server.script(say(f"1. Append.\n{block}"), say(f"Here:\n{block}"), say(f"I ran this:\n{block}"))
    kernel.ok("%plan append")
    assert kernel.value("xs") == []
    kernel.ok("%go --yes")
    assert kernel.value("xs") == [1]
    assert server.seen[-1].items[-1]["role"] == "user"
    assert "added" in server.seen[-1].last
    assert all("tools" not in seen.body for seen in server.seen)
    server.assert_append_only()


def test_code_outputs_and_plots_appear_in_order(kernel, server):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    server.script(
        say(PLAN), code("print('first')", plot, text="Starting."), code("6 * 7"), say("End.")
    )
    kernel.ok("%plan draw")
    cell = kernel.ok("%go --yes")
    marks = [
        "Starting.",
        ">>> print",
        "first\n",
        ">>> import",
        "<Figure",
        ">>> 6 * 7",
        "42",
        "End.",
    ]
    assert sorted(marks, key=cell.text.index) == marks
    assert any("image/png" in output.get("data", {}) for output in cell.outputs)
    assert "A figure was shown" in server.seen[-1].results[1]


def test_only_the_first_request_is_announced(kernel, server):
    server.script(say(PLAN), say(PLAN))
    first, second = kernel.ok("%plan a"), kernel.ok("%plan b")
    line = next(line for line in first.text.splitlines() if line.startswith("Using"))
    assert f"scripted on 127.0.0.1:{server.server_port}" in line
    assert "the cells you run" in line
    assert "Using" not in second.text


def test_two_kernels_send_the_same_system_prompt_and_tools(kernel, new_kernel, server):
    server.script(say(PLAN), say(PLAN))
    kernel.ok("a = 1\n%plan uno")
    new_kernel().ok("%load_ext goalplan_magics\n%plan two")
    first, second = server.seen
    assert (first.items[0], first.body["tools"]) == (second.items[0], second.body["tools"])
    assert "uno" not in second.last

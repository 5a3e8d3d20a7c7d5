"""The kernel's own ledger, `%goalplan cache` and `%goalplan context`."""

import base64
import json
import re
import uuid

import pytest
from support.dialects import Anthropic
from support.replies import code, fail, say, verdict

from goalplan_magics.cache.rules import cache_rules
from goalplan_magics.core.model import Image, Message, ModelInfo, Request, ToolCall
from goalplan_magics.models.apis import chat, messages, responses
from goalplan_magics.ui.cards.context import context_view

PLAN = say("1. Set x.\n2. Print it.")


@pytest.fixture
def rows(kernel):
    """The rows of this test: the kernel is shared, and a reset keeps the ledger."""
    earlier = kernel.value("len(gp.ledger().rows())")
    return lambda: kernel.value(f"gp.ledger().rows()[{earlier}:]")


def test_a_row_for_each_request_and_a_line_for_each_run(kernel, server, api, rows):
    server.script(PLAN, code("x = 1"), say("Done."), say("Hm."), say("Hm."))
    server.script(judge=[verdict(False), verdict(True)])
    kernel.ok("%plan set x")
    go = kernel.ok("%go --yes")
    goal = kernel.ok("%%goal\nBe happy")

    made = rows()
    assert [row["source"] for row in made] == ["agent"] * 4 + ["judge", "agent", "judge"]
    assert [row["prompt_tokens"] for row in made] == [len(seen.text) // 4 for seen in server.seen]
    assert [row["miss_cause"] for row in made[1:4] + made[5:]] == [None] * 5
    assert made[5]["shared_bytes"] == made[3]["prompt_bytes"]
    cached, prompt = (sum(r[key] for r in made[1:3]) for key in ("cached_tokens", "prompt_tokens"))
    assert f"Cache: 2 requests · {cached:,} of {prompt:,} prompt tokens from cache" in go.text
    assert goal.text.count("Cache: 4 requests") == 1

    chart = kernel.ok("%goalplan cache")
    assert "<svg" in chart.html
    assert "░█" in chart.text
    assert "<svg" in kernel.ok("import goalplan_magics; goalplan_magics.ledger()").html


def test_deliberate_breaks_are_named(kernel, server, rows):
    server.otherwise = PLAN
    kernel.ok("%plan a")
    kernel.ok("%goalplan compact")
    assert "1 miss: compact" in kernel.ok("%plan b").text
    kernel.ok("%goalplan reset")
    kernel.ok("%plan c")
    kernel.ok("%goalplan model another")
    server.script(PLAN.but(usage={"prompt_tokens": 30}))
    assert "cache use not reported" in kernel.ok("%plan d").text
    kernel.ok("%plan e")
    causes = [None, "compact", "reset", "model changed", None]
    assert [row["miss_cause"] for row in rows()[1:]] == causes


def test_a_cut_reply_is_paid_for_and_is_not_called_an_edit(kernel, server, rows):
    server.script(*[PLAN.but(finish="length")] * 2, PLAN)
    assert "Cache: 2 requests" in kernel.fails("%plan a").text
    kernel.ok("%plan b")
    assert rows()[2]["miss_cause"] == "reply not used"


def test_a_check_up_blames_nothing_on_the_user(kernel, server, rows):
    server.script(say("Hello."), code("print(4)"), say("Hello."), say("Hello."))
    kernel.ok("%goalplan model --check")
    causes = ["first request"] * 3 + [None]
    assert [(row["source"], row["miss_cause"]) for row in rows()] == [("check", c) for c in causes]


def test_context_is_what_the_server_got(kernel, server, api):
    assert "sent nothing" in kernel.ok("%goalplan context").text
    server.script(code("print('<b>é</b>')"), say("Done."), judge=[verdict(True)])
    kernel.ok("%%goal --yes\nPrint <b>é</b>")
    assert json.loads(kernel.ok("%goalplan context --json").text) == server.agent_requests[-1].body
    judged = kernel.ok("%goalplan context --judge --json")
    assert json.loads(judged.text) == server.judge_requests[-1].body

    shown = kernel.ok("%goalplan context")
    assert "tool run_python" in shown.text
    assert "Goal: Print <b>é</b>" in shown.text
    assert "<b>" not in shown.html
    assert "--judge" in kernel.fails("%goalplan context judge").error


def test_a_history_that_is_adapted_to_a_refusal_is_named(kernel, server, rows):
    kernel.ok("%config GoalPlan.api = 'messages'")
    server.script(PLAN, PLAN, fail(400, "thinking blocks are not supported"), PLAN, PLAN)
    for task in "abcd":
        kernel.ok(f"%plan {task}")
    assert [row["miss_cause"] for row in rows()[1:]] == [None, "history adapted", None]
    assert '"thinking"' in rows()[2]["first_difference"]


def test_on_claude_the_minimum_is_the_models_and_its_own_account_is_read(kernel, server, rows):
    server.dialect, server.otherwise = Anthropic(), PLAN
    kernel.ok("%config GoalPlan.provider = 'anthropic'")
    kernel.ok("%config GoalPlan.model = 'claude-sonnet-5-5'\n%plan " + "count " * 600)
    kernel.ok("%plan again")
    server.script(fail(400, "the block is bound to a different conversation"))
    kernel.ok("%plan once more")
    kernel.ok("%config GoalPlan.model = 'claude-haiku-4-5'\n%plan a")
    server.script(PLAN.but(usage={"input_tokens": 1200, "cache_read_input_tokens": 0}))
    assert "0 of 1,200 prompt tokens from cache (0%) · below minimum" in kernel.ok("%plan b").text
    assert [(row["miss_cause"], row["miss_basis"]) for row in rows()[1:3]] == [
        (None, None),
        ("history adapted", "reported"),
    ]


@pytest.mark.parametrize("build", [chat, responses, messages])
def test_context_shows_images_as_pictures(build):
    data = base64.b64encode(bytes(range(256)) * 40).decode()
    images, call = (Image(data, "image/png", 4, 4),), ToolCall("c", "run_python", "{}")
    said = (
        Message("user", "Look.", images=images),
        Message("assistant", "", (call,)),
        Message("tool", "A plot.", call_id="c", images=images),
    )
    api = build.__name__.rpartition(".")[2]
    body = build.build_body(Request(said), ModelInfo("m", "host", api, "other"))
    shown = context_view("Sent", body, cache_rules("other", api, "m"), "", str)
    assert shown.html.count(f'<img src="data:image/png;base64,{data}"') == 2
    assert shown.text.count("[image/png, 10,240 bytes, #") == 2
    assert re.match(r"Sent: \d messages, \d{2,3} bytes and 2 images\n", shown.text)
    assert data[:40] not in shown.text + re.sub("<img [^>]*>", "", shown.html)


def test_context_shows_the_figure_that_the_server_got(kernel, server, api):
    plot = "import matplotlib.pyplot as plt\nplt.figure(figsize=(1, 1)); plt.plot([1]); plt.show()"
    server.script(code(plot), say("Drawn."))
    kernel.ok("%goalplan share figures")
    kernel.ok("%ask --yes draw")
    [(media_type, data)] = server.seen[-1].images
    assert f'<img src="data:{media_type};base64,{data}"' in kernel.ok("%goalplan context").html
    assert data[:80] not in kernel.ok("%goalplan context --json").text


def test_tokens_need_llama_cpp(kernel, server):
    server.otherwise = PLAN
    kernel.ok("%plan a")
    assert "--tokens needs llama.cpp" in kernel.fails("%goalplan context --tokens").error


def test_clearing_the_ledger(kernel, server):
    server.otherwise = PLAN
    kernel.ok("%plan a\n%goalplan reset\n%goalplan cache --clear\n%plan b")
    [row] = kernel.value("gp.ledger().rows()")
    assert (row["request"], row["miss_cause"]) == (1, "first request")


def test_after_a_restart_the_conversation_is_shown_and_has_no_predecessor(new_kernel, server):
    server.otherwise = PLAN
    kernel_id = str(uuid.uuid4())
    with new_kernel(kernel_id) as first:
        first.ok("%load_ext goalplan_magics\n%plan count the apples")
    second = new_kernel(kernel_id)
    second.ok("%load_ext goalplan_magics")
    assert "count the apples" in second.ok("%goalplan context").text
    second.ok("%plan and the pears")
    assert second.value("'genai_prices' in __import__('sys').modules") is False
    [row] = second.value("gp.ledger().rows()")
    assert (row["miss_cause"], row["shared_bytes"]) == ("first request", None)


def test_the_token_budget_binds_the_check_up(kernel, server):
    server.otherwise = say("Hello there, how are you?")
    kernel.ok("%config GoalPlan.token_budget = 20")
    assert "token budget" in kernel.fails("%goalplan model --check").error
    assert len(server.seen) == 1

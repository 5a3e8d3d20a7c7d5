"""What the providers' own docs say, on the scripted server."""

import json

import pytest
from support.dialects import Anthropic, Gemini
from support.faults import SOON, in_stream, stream
from support.messages_api import messages_events
from support.replies import Reply, call, code, fail, responses_events, say

from goalplan_magics.providers import Traits, traits_of


def use(kernel, provider, model="scripted"):
    kernel.ok(f"%config GoalPlan.provider = {provider!r}\n%config GoalPlan.model = {model!r}")


def test_the_newest_claude_shows_its_notes_and_goes_on_after_compact(kernel, server):
    use(kernel, "anthropic", "claude-sonnet-5-6")
    noted = json.dumps(messages_events(code("x = 1"), 1, 9, 0)).replace("Hm.", "I set x first.")
    server.script(stream(*json.loads(noted)), say("Set."), say("A summary."), say("Yes."))
    text = kernel.ok("%ask --yes set x").text
    assert ("I set x first." in text, "Hm." in text) == (True, False)
    server.dialect = Anthropic()
    server.dialect.problems = lambda *_: ()  # the first reply was not signed by it
    kernel.ok("%goalplan compact\n%ask still there?")
    first = server.seen[0]
    assert first.body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert first.headers["anthropic-beta"].count("thinking-") == 2


NOTES, BINDS = {"notes_in_thinking": True}, {"binds_thinking": True}


@pytest.mark.parametrize(
    ("name", "traits"),
    [
        ("anthropic/claude-sonnet-5.6", Traits(1_000_000, **NOTES, **BINDS)),
        ("us.anthropic.claude-opus-5-6-v1", Traits(1_000_000, **NOTES, **BINDS)),
        ("claude-sonnet-7", Traits(1_000_000, **NOTES, **BINDS)),
        ("claude-opus-5-5", Traits(1_000_000, **NOTES)),
        ("claude-fable-5-2", Traits(1_000_000, **NOTES)),
        ("claude-haiku-5-5", Traits(1_000_000)),
        ("claude-haiku-4-5-20251001", Traits(200_000)),
        ("claude-sonnet-4-20250514", Traits()),
        ("claude-3-5-haiku", Traits()),
        ("gpt-7.1-terra", Traits(922_000)),
        ("gpt-35-turbo", Traits()),
        ("unheard-of", Traits()),
    ],
)
def test_what_is_assumed_of_a_model(name, traits):
    assert traits_of(name) == traits


@pytest.mark.parametrize(
    "words",
    [
        "Unexpected value(s) `thinking-display-updates` for the `anthropic-beta` header.",
        "thinking.adaptive.display: Input should be 'summarized', 'omitted'",
    ],
)
def test_a_refused_beta_is_left_out_with_its_field(kernel, server, words):
    use(kernel, "anthropic", "claude-sonnet-5-6")
    server.otherwise = lambda seen: (
        fail(400, words) if "anthropic-beta" in seen.headers else say("1. Go.")
    )
    kernel.ok("%plan a\n%plan b")
    assert ["thinking" in seen.body for seen in server.seen] == [True, False, False]


def phased(*parts):
    """A Responses stream of messages, each given as its phase and its text."""
    events, items = [], []
    for number, (phase, text) in enumerate(parts):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "phase": phase}
        items.append(item | {"content": content})
        events.append({"type": "response.output_item.added", "item": item | {"content": []}})
        events.append({"type": "response.output_text.delta", "delta": text})
        events.append({"type": "response.output_item.done", "item": items[-1]})
    return stream(*events, responses_events(say(""), 1, 9, 0)[-1])


def test_the_final_answer_is_the_plan_and_the_commentary_is_sent_back(kernel, server):
    use(kernel, "openai")
    server.script(phased(("commentary", "1. A draft."), ("final_answer", "1. Count.")))
    server.script(phased(("commentary", "1. All that came.")))
    for plan in ("1. Count.", "1. All that came."):
        assert "A draft" not in kernel.ok("%plan count").text
        assert kernel.value("gp.get_pending_plan(gp.current_scope()).plan") == plan
    phases = [item["phase"] for item in server.seen[1].items if "phase" in item]
    assert phases == ["commentary", "final_answer"]


def test_a_preamble_to_a_call_is_no_summary(kernel, server, api):
    preamble = call("inspect", "Let me look first.", name="x")
    server.script(say("Hello."), preamble, say("They said hi."), say("Yes."))
    kernel.ok("%ask hi\n%goalplan compact\n%ask still there?")
    last = server.seen[-1].text
    assert ("They said hi." in last, "Let me look" in last) == (True, False)
    assert "Not run" in server.seen[2].results[-1]


def test_nor_is_a_preamble_to_a_fenced_block(kernel, server):
    preamble = say("Let me look first.\n```python\nprint(1)\n```")
    server.script(say("Hello."), preamble, say("They said hi."), say("Yes."))
    kernel.ok("%config GoalPlan.tools = 'fenced'\n%ask hi\n%goalplan compact\n%ask still there?")
    last = server.seen[-1].text
    assert ("They said hi." in last, "Let me look" in last) == (True, False)


def test_a_model_that_only_calls_tools_loses_no_history(kernel, server):
    server.script(say("Hello there."), *[code("ran = 1", text="First a look.")] * 4, say("Yes."))
    kernel.ok("%ask hi")
    kernel.fails("%goalplan compact")
    kernel.ok("%ask still there?")
    assert ("Hello there." in server.seen[-1].text, kernel.value("'ran' in dir()")) == (True, False)


TOO_LARGE = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 34238."


@pytest.mark.parametrize(
    "refusal",
    [
        fail(429, TOO_LARGE, code="rate_limit_exceeded"),
        stream({"error": {"message": TOO_LARGE, "code": "rate_limit_exceeded"}}),
    ],
)
def test_one_request_over_the_limit_of_a_minute_is_compacted(kernel, server, refusal):
    server.script(say("Hello. " * 99), refusal, say("They said hi."), say("Yes."))
    assert "tokens per min" in kernel.ok("%ask hi\n%ask still there?").text
    assert (len(server.seen), "They said hi." in server.seen[-1].text) == (4, True)


def test_a_minute_that_is_only_used_up_is_waited_out(kernel, server):
    words = "Rate limit on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."
    server.script(fail(429, words), say("Hello."))
    kernel.ok("%ask hi")
    assert server.seen[0].items == server.seen[1].items


def test_a_token_limit_that_gives_no_counts_can_be_left_by_compacting(kernel, server):
    server.script(say("Hello. " * 2000))
    kernel.ok("%ask hi")
    room = len(server.seen[0].text) + 10_000
    limit = fail(429, "This request would exceed your limit of 30,000 input tokens per minute.")
    server.otherwise = lambda seen: limit if len(seen.text) > room else say("Short.")
    kernel.ok(kernel.fails("%ask more").error.splitlines()[-1] + "\n%ask more")


def test_a_dropped_connection_is_retried_and_no_code_runs_twice(kernel, server, api):
    count = code("runs.append(1)", text="I count.")
    server.script(count.but(cut_at=0.95), count, say("Done.", cut_at=0.5), say("Done."))
    kernel.ok("runs = []\n%ask --yes count")
    assert kernel.value("runs") == [1]
    assert [seen.items for seen in server.seen[::2]] == [seen.items for seen in server.seen[1::2]]


def gemini_limit(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    body = [{"error": {"code": 429, "message": "Quota exceeded.", "details": details}}]
    return Reply(status=429, body=json.dumps(body), headers={"content-type": "application/json"})


def test_geminis_delay_is_obeyed_and_a_long_one_is_told(kernel, server):
    server.script(gemini_limit("1.7s"), say("Hello."), gemini_limit("3600s"))
    assert "Try 2 of 3 in 1.7 s" in kernel.ok("%ask hi").text
    assert "in 3600 s" in kernel.fails("%ask again").error
    assert len(server.seen) == 3


def failed(code):
    return {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("responses", stream(failed("bio_policy"))),
        ("responses", stream(failed("misalignment_policy_violation"))),
        (
            "responses",
            stream({"type": "error", "error": {"code": "cyber_policy", "message": "No"}}),
        ),
        ("responses", say("So", finish="content_filter")),
        ("chat", say("So", finish="content_filter")),
        ("chat", say("So", finish="SAFETY")),
        ("messages", say("So", finish="refusal")),
    ],
)
def test_a_policys_refusal_in_a_stream_is_named_and_not_retried(kernel, server, name, reply):
    server.script(reply)
    error = kernel.fails(f"%config GoalPlan.api = {name!r}\n%ask hi").error
    assert (error.splitlines()[-1], len(server.seen)) == ("%goalplan reset", 1)


def test_llama_cpp_is_asked_not_to_think_unless_the_user_says_so(kernel, server):
    use(kernel, "llama.cpp", "Qwen3-8B")
    server.otherwise = say("Hello.")
    kernel.ok("%ask hi\n%config GoalPlan.extra_body = {'chat_template_kwargs': None}\n%ask hi")
    sent = [seen.body.get("chat_template_kwargs") for seen in server.seen]
    assert sent == [{"enable_thinking": False}, None]


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"},
    ],
    ids=["Gemini", "through OpenRouter"],
)
def test_a_malformed_call_is_asked_for_again_and_results_are_named(kernel, server, choice):
    use(kernel, "gemini")
    server.dialect = Gemini()
    server.script(stream({"choices": [choice]}), code("x = 1"), say("Set."))
    assert "Try 2 of 3" in kernel.ok("%ask --yes set x").text
    assert server.seen[-1].body["messages"][-1]["name"] == "run_python"


def test_a_rate_limit_in_a_stream_is_retried_and_no_code_runs_twice(kernel, server, api):
    server.script(
        code("runs = globals().get('runs', 0) + 1"), in_stream("rate_limit_error"), say("Ok.")
    )
    kernel.ok("%ask --yes count")
    assert (kernel.value("runs"), server.seen[1].items) == (1, server.seen[2].items)


def test_azure(kernel, server):
    use(kernel, "azure")
    null = {"type": "response.failed", "response": {"error": None}}
    limit = {"type": "error", "code": "rate_limit_exceeded", "message": SOON}
    refusal = fail(400, "Encrypted content is not supported with this model.")
    server.script(stream(null, limit), code("1"), refusal, code("2"), say("Done."))
    assert kernel.ok("%ask --yes go").text.count("refuses encrypted reasoning") == 1
    assert "encrypted_content" not in json.dumps(server.seen[-1].body)
    server.script(fail(404, "The API deployment does not exist.", code="DeploymentNotFound"))
    assert "There is no deployment scripted" in kernel.fails("%ask again").error


def test_openrouter_with_a_small_balance(kernel, server):
    def refusal(tokens):
        return fail(402, f"You requested up to 64000 tokens, but can only afford {tokens}.")

    server.script(refusal(900), say("Hello."), refusal(12))
    kernel.ok("%ask hi")
    assert "out of credit" in kernel.fails("%ask again").error
    assert [seen.body.get("max_tokens") for seen in server.seen] == [None, 900, None]

"""What the providers' own docs say, on the scripted server."""

import json

import pytest
from support.dialects import Anthropic, Gemini
from support.faults import SOON, in_stream, stream
from support.messages_api import messages_events
from support.replies import code, fail, say

from goalplan_magics.models.known_models import traits_of


def use(kernel, provider, model="scripted"):
    kernel.ok(f"%config GoalPlan.provider = {provider!r}\n%config GoalPlan.model = {model!r}")


def test_the_newest_claude_shows_its_notes_and_goes_on_after_compact(kernel, server):
    use(kernel, "anthropic", "claude-sonnet-5-6")
    kernel.ok("%config GoalPlan.extra_body = {'temperature': 0.2}")
    noted = json.dumps(messages_events(code("x = 1"), 1, 9, 0)).replace("Hm.", "I set x first.")
    server.script(stream(*json.loads(noted)), say("Set."), say("A summary."), say("Yes."))
    text = kernel.ok("%ask --yes set x").text
    assert ("I set x first." in text, "Hm." in text) == (True, False)
    assert text.count("takes no temperature") == 1
    server.dialect = Anthropic()
    server.dialect.problems = lambda *_: ()  # the first reply was not signed by it
    kernel.ok("%goalplan compact\n%ask still there?")
    first = server.seen[0]
    assert first.body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert first.headers["anthropic-beta"].count("thinking-") == 2


@pytest.mark.parametrize(
    ("name", "window", "takes_sampling"),
    [
        ("anthropic/claude-sonnet-5.6", 1_000_000, False),
        ("claude-sonnet-7", None, False),
        ("claude-sonnet-4-6", None, True),
        ("claude-3-5-haiku", None, True),
        ("unheard-of", None, True),
    ],
)
def test_what_is_assumed_of_a_model(name, window, takes_sampling):
    assert (traits_of(name).window, traits_of(name).takes_sampling) == (window, takes_sampling)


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

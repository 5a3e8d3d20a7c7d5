"""The Messages API. What we send and what our fixtures answer are held to Anthropic's own SDK."""

import json
import uuid
from contextlib import closing
from unittest.mock import Mock

import anthropic
import pytest
from anthropic.types import RawMessageStreamEvent
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
from support.dialects import Anthropic, OpenAI
from support.faults import stream
from support.messages_api import messages_events
from support.replies import Reply, code, fail, say, verdict
from support.sdk_types import mismatches

import goalplan_magics as gp
from goalplan_magics.agent.tools import TOOLS
from goalplan_magics.cache.prices import price_now
from goalplan_magics.core.errors import ContextOverflow, ModelError
from goalplan_magics.core.model import Image, Message, Request, ToolCall, Usage
from goalplan_magics.models.endpoint import resolve_endpoint
from goalplan_magics.models.pool import ModelPool
from goalplan_magics.settings import current_settings

HELLO = (Message("system", "Be brief."), Message("user", "Hello."))
DOT = Image("cmVk", "image/png", 1, 1)


@pytest.fixture
def claude(server, monkeypatch):
    """As a user of Anthropic's SDK sets it up."""
    server.dialect = Anthropic()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
    monkeypatch.setenv("GOALPLAN_PROVIDER", "anthropic")
    with closing(ModelPool("messages")) as pool:
        yield pool.model(current_settings(), "agent")


def use_claude(kernel, server):
    server.dialect = Anthropic()
    kernel.ok("%config GoalPlan.provider = 'anthropic'\n%goalplan model claude-sonnet-5-5")


def assert_typed(server):
    for seen in server.seen:
        if seen.api == "messages":
            assert mismatches(seen.body, MessageCreateParamsStreaming) == []


def test_the_check_of_types_can_fail():
    body = {"model": "m", "max_tokens": 1, "stream": True, "messages": []}
    assert mismatches(body, MessageCreateParamsStreaming) == []
    call = {"type": "tool_use", "id": "a", "name": "f", "input": "{}"}
    for wrong in (
        {"temperature": 1},
        {"max_tokens": "1"},
        {"messages": [{"role": "tool", "content": ""}]},
        {"messages": [{"role": "assistant", "content": [call]}]},
        {"system": [{"type": "text"}]},
    ):
        assert mismatches(body | wrong, MessageCreateParamsStreaming)


def test_a_whole_session_fits_the_sdks_types_and_reads_its_cache(kernel, server):
    use_claude(kernel, server)
    kernel.ok("%goalplan cache --clear")  # the ledger outlives the reset between tests
    server.script(
        say("1. Set a."), code("a = 1", "pass", text="First."), Reply(calls=(("shell", "{oops"),)),
        say("Done."), code("b = 2"), say("Done."), say("So far."), say("1. More."),
        judge=[verdict(True)],
    )  # fmt: skip
    kernel.ok("%plan " + "set a " * 400 + "\n%go --yes")
    goal = kernel.ok("%%goal --yes\nSet b")
    kernel.ok("%goalplan compact")
    server.assert_append_only()
    kernel.ok("%plan more")
    assert_typed(server)
    assert all(seen.answered for seen in server.seen)  # so each signature came back intact
    assert '"signature"' in json.dumps(server.agent_requests[-2].body)
    assert not any("tool_choice" in seen.body for seen in server.seen)  # it would lose the cache
    assert "$0." in goal.text
    assert "miss" not in goal.text


@pytest.mark.parametrize(
    "reply", [say("Hello there."), code("a = 1", "b = 'é'", text="So."), say("To", finish="length")]
)
def test_the_sdk_reads_our_fixtures_as_we_do(claude, server, reply):
    server.otherwise = reply
    ours = claude.complete(Request(HELLO, TOOLS), Mock())
    sent = server.seen.pop()
    server.serial -= 1
    client = anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="anthropic-key")
    with client.messages.stream(**{n: v for n, v in sent.body.items() if n != "stream"}) as events:
        theirs = events.get_final_message()
    assert ours.message.native == [block.model_dump(exclude_none=True) for block in theirs.content]
    assert ours.cut == (theirs.stop_reason == "max_tokens")
    usage = theirs.usage
    assert (ours.usage.prompt_tokens, ours.usage.output_tokens) == (
        usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
        usage.output_tokens,
    )
    assert sent.path == server.seen[0].path
    for name in ("anthropic-version", "authorization"):
        assert sent.headers[name] == server.seen[0].headers[name]


def test_the_fixtures_events_fit_the_sdks_types(server):
    dialect, seen = Anthropic(), Mock(body={"model": "a", "messages": []})
    dialect.restyle(messages_events(say("Hi."), 1, 10, 4), seen)
    seen.body |= {"model": "b", "diagnostics": {"previous_message_id": "msg_1"}}
    events = dialect.restyle(messages_events(code("a = 1", text="So."), 2, 10, 4), seen)
    assert events[0]["message"]["diagnostics"]["cache_miss_reason"]["type"] == "model_changed"
    for event in events:
        assert event["type"] == "ping" or mismatches(event, RawMessageStreamEvent) == []


def test_an_awkward_history_of_another_model_is_made_valid(claude, server):
    def step(*ids, output):
        calls = tuple(ToolCall(one, "run_python", '{"n": NaN, "s": "\\ud800"}') for one in ids)
        results = [Message("tool", output, call_id=one, images=(DOT,)) for one in ids]
        return Message("assistant", " \n", calls, native={"fields": {}}, origin="other"), *results

    history = (*HELLO, *step("functions.run:0", "é", output=""), *step("é", output="4"))
    server.script(say("Seen."))
    claude.complete(Request(history, TOOLS), Mock())
    assert_typed(server)
    assert len(server.seen[0].images) == 3


def test_thinking_with_no_text_and_redacted_thinking_go_back_unchanged(claude, server):
    server.dialect = None
    events = messages_events(say("Hi."), 1, 10, 0)
    redacted = {"type": "redacted_thinking", "data": "c2VhbGVk"}
    events = [event for event in events if "thinking" not in event.get("delta", {})]
    events.insert(1, {"type": "content_block_start", "index": 9, "content_block": redacted})
    server.script(stream(*events), say("Again."))
    reply = claude.complete(Request(HELLO), Mock())
    claude.complete(Request((*HELLO, reply.message, Message("user", "Again."))), Mock())
    assert server.seen[1].body["messages"][1]["content"] == [
        redacted,
        {"type": "thinking", "thinking": "", "signature": "sealed-1"},
        {"type": "text", "text": "Hi."},
    ]
    assert_typed(server)


def test_stale_signatures_are_dropped_once_and_new_ones_are_sent(claude, server):
    server.otherwise, listener = say("Hi."), Mock()
    history = (*HELLO, claude.complete(Request(HELLO), listener).message)
    history = (Message("system", "A later release's words."), *history[1:])
    for text in ("One.", "Two."):
        history += (Message("user", text),)
        history += (claude.complete(Request(history), listener).message,)
    assert [seen.answered for seen in server.seen] == [True, False, True, True]
    assert [len(turn["content"]) for turn in server.seen[-1].body["messages"][1::2]] == [1, 2]
    listener.notice.assert_called_once()


def test_a_step_of_many_calls_keeps_a_mark_where_the_last_request_ended(claude, server):
    server.script(code(*"123456789012"), say("Done."))
    reply = claude.complete(Request(HELLO, TOOLS), Mock()).message
    results = [Message("tool", "1", call_id=call.id) for call in reply.calls]
    claude.complete(Request((*HELLO, reply, *results), TOOLS), Mock())
    marked = ["cache_control" in seen.body["messages"][0]["content"][-1] for seen in server.seen]
    assert marked == [False, True]
    server.assert_append_only()
    assert_typed(server)


def error_event(kind, message):
    event = {"type": "error", "error": {"type": kind, "message": message}}
    return Reply(body=f"event: error\ndata: {json.dumps(event)}\n\n")


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (fail(400, "prompt is too long: 1000512 tokens > 1000000"), ContextOverflow, "too long"),
        (say("So", finish="model_context_window_exceeded"), ContextOverflow, "filled"),
        (code("1", finish="refusal"), ModelError, "declined to go on"),
        (code("1", finish="schema_enforcement_failed"), ModelError, "no whole reply"),
        (error_event("overloaded_error", "Overloaded"), ModelError, "no whole reply: Overloaded"),
        (fail(529, "Overloaded"), ModelError, "Try again later"),
        (fail(400, "Your credit balance is too low"), ModelError, "out of credit"),
        (fail(401, "invalid x-api-key"), ModelError, "Check the key in ANTHROPIC_API_KEY"),
        (fail(404, "model: claude-x", type="not_found_error"), ModelError, r"GoalPlan.model = "),
    ],
)
def test_endings_and_errors(claude, server, reply, kind, words):
    server.otherwise = reply
    with pytest.raises(kind, match=words):
        claude.complete(Request(HELLO), Mock())


def test_a_conversation_moves_from_openai_to_claude_and_back(kernel, server):
    def use_openai():
        server.dialect = OpenAI()
        kernel.ok("%config GoalPlan.provider = 'openai'\n%goalplan model scripted")

    for number, use in enumerate([use_openai, lambda: use_claude(kernel, server), use_openai]):
        use()
        server.script(code(f"x = {number}"), say("Done."))
        kernel.ok(f"%%goal --yes\nSet x\nassert x == {number}")
    assert [seen.api for seen in server.agent_requests[::2]] == [
        "responses",
        "messages",
        "responses",
    ]
    assert all(seen.answered for seen in server.seen)
    assert_typed(server)


@pytest.mark.parametrize(
    ("variables", "host", "model", "key"),
    [
        ({}, "api.anthropic.com", "claude-sonnet-5-5", "anthropic-key"),
        ({"OPENAI_API_KEY": "openai-key"}, "api.openai.com", "gpt-6.1-terra", "openai-key"),
        (
            {"OPENAI_API_KEY": "openai-key", "GOALPLAN_MODEL": "claude-haiku-5-5"},
            *("api.anthropic.com", "claude-haiku-5-5", "anthropic-key"),
        ),
        (
            {"GOALPLAN_BASE_URL": "https://mine.invalid", "GOALPLAN_MODEL": "claude-haiku-5-5"},
            *("mine.invalid", "claude-haiku-5-5", ""),
        ),
    ],
)
def test_an_anthropic_key_is_a_whole_set_up_and_goes_nowhere_else(
    monkeypatch, variables, host, model, key
):
    for name, value in (variables | {"ANTHROPIC_API_KEY": "anthropic-key"}).items():
        monkeypatch.setenv(name, value)
    settings = current_settings()
    found = resolve_endpoint(settings, settings.model)
    assert (found.info.host, found.info.name, found.key) == (host, model, key)
    assert (found.info.api == "messages") == (host == "api.anthropic.com")
    assert price_now(found.info, Usage(1000, 0, 0, 10)) > 0


def test_openais_variables_stay_away_from_anthropics_address(claude, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "openai-org")
    server.script(say("1. Go."))
    gp.generate_plan("x", scope=uuid.uuid4().hex)
    assert server.seen[0].headers["authorization"] == "Bearer anthropic-key"
    assert "x-api-key" not in server.seen[0].headers
    assert "openai-" not in " ".join(server.seen[0].headers.values())

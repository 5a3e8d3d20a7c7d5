"""Each cause, through the real SDK. The server's counts are scripted, to be any provider's."""

import json
import time

import openai
import pytest
from support.replies import Reply

from goalplan_magics import watch

SYSTEM = {"role": "system", "content": "You run a shop. Be brief and kind. " * 5}
FIRST = [SYSTEM, {"role": "user", "content": "Où est le pain?"}]
SECOND = [*FIRST, {"role": "assistant", "content": "Left."}, {"role": "user", "content": "Milk?"}]
THIRD = [*SECOND, {"role": "assistant", "content": "Right."}, {"role": "user", "content": "Tea?"}]
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("find", "order")]


def whole(prompt, cached, usage=None, **fields):
    counts = {"prompt_tokens": prompt, "completion_tokens": 10} | (usage or {})
    if cached is not None:
        counts["prompt_tokens_details"] = {"cached_tokens": cached}
    body = json.dumps({"choices": [], "usage": counts, **fields})
    return Reply(body=body, headers={"content-type": "application/json"})


@pytest.fixture
def client(server):
    server.reply_to = lambda seen: server.agent.popleft()  # some of these histories are odd
    with openai.OpenAI(base_url=server.url, api_key="the-key-of-this-client") as client:
        yield client
    del server.reply_to


@pytest.fixture
def last_row(server, client):
    def send(
        after, cached=0, *, provider="auto", before=None, tokens=(2000, 2100), wait=str, **reply
    ):
        server.script(whole(tokens[0], 0), whole(tokens[1], cached, **reply))
        create, usual = client.chat.completions.create, {"model": "m", "tools": TOOLS}
        with watch(client, provider=provider) as ledger:
            create(**usual | {"messages": SECOND} | (before or {}))
            wait()
            create(**usual | {"messages": THIRD} | after)
        return ledger.rows()[-1]

    return send


def with_content(index, content):
    return {"messages": [*THIRD[:index], THIRD[index] | {"content": content}, *THIRD[index + 1 :]]}


@pytest.mark.parametrize(
    ("change", "cause", "evidence"),
    [
        (with_content(0, "9:41 " + SYSTEM["content"]), "system prompt changed", "became '9:41 "),
        ({"messages": THIRD[1:]}, "system prompt changed", "system prompt, byte 0"),
        (with_content(1, "Où est le riz?"), "message edited", "message 2 (user), byte 11"),
        (with_content(3, "Milk? "), "message edited", "'Milk?' became 'Milk? '"),
        ({"messages": [SYSTEM, *THIRD[3:]]}, "message dropped", "'Où est le pain?' became 'Milk?'"),
        ({"messages": [SYSTEM, THIRD[-1], *THIRD[1:]]}, "message inserted", "became 'Tea?'"),
        ({"tools": TOOLS[::-1]}, "tools reordered", "tool 1"),
        ({"tools": TOOLS[:1]}, "tools changed", "tool 2"),
        ({"model": "n"}, "model changed", "became 'n on 127.0.0.1"),
        ({"reasoning_effort": "low"}, "settings changed", "reasoning_effort"),
    ],
)
def test_a_change_is_named_with_its_first_bytes(last_row, change, cause, evidence):
    row = last_row(change)
    assert (row["miss_cause"], row["miss_basis"]) == (cause, "inferred")
    assert 500 < row["missed_tokens"] <= 2000  # less what was taken out, and so cannot be reused
    assert row["mend"] in row["miss_detail"]
    assert evidence in row["first_difference"]


@pytest.mark.parametrize(
    ("provider", "cached", "cause"),
    [
        ("auto", 2000, None),
        ("auto", 1872, None),
        ("auto", 1871, "provider"),
        ("llama.cpp", 1999, None),
        ("llama.cpp", 1998, "provider"),
        ("auto", None, None),
        ("anthropic", None, "endpoint does not cache"),
    ],
)
def test_a_prefix_that_held_is_judged_by_the_granularity(last_row, provider, cached, cause):
    row = last_row({"temperature": 0.3}, cached, provider=provider)
    assert (row["miss_cause"], row["cached_tokens"]) == (cause, cached)
    sent = "".join([*map(json.dumps, TOOLS), *(message["content"] for message in SECOND)])
    assert row["shared_bytes"] == len(sent.encode())


def test_a_change_is_named_even_with_no_counts_and_a_real_hit_clears_a_setting(last_row):
    assert last_row({"tools": TOOLS[:1]}, None)["miss_cause"] == "tools changed"
    assert last_row({"reasoning_effort": "low"}, 2000)["miss_cause"] is None


def test_below_the_minimum_comes_before_a_change(last_row):
    assert last_row({}, provider="openai", tokens=(1023, 1100))["miss_cause"] == "below minimum"
    assert last_row({}, provider="openai", tokens=(1024, 1100))["miss_cause"] == "provider"
    row = last_row({"tools": TOOLS[:1]}, provider="openai", tokens=(90, 100))
    assert row["miss_cause"] == "below minimum"
    assert "tools changed" in row["miss_detail"]


@pytest.mark.parametrize(
    ("minutes", "ttl", "cause"),
    [(31, "30m", "idle too long"), (29, "30m", "provider"), (31, "12h", "provider")],
)
def test_idle_too_long(last_row, monkeypatch, minutes, ttl, cause):
    def wait(clock=time.time):
        monkeypatch.setattr(time, "time", lambda: clock() + minutes * 60)

    asked = {"extra_body": {"prompt_cache_options": {"ttl": ttl}}}
    assert last_row(asked, before=asked, provider="openai", wait=wait)["miss_cause"] == cause


def test_claude_on_openrouter_caches_only_when_asked(last_row):
    claude = {"model": "anthropic/claude-sonnet-4.5"}
    row = last_row(claude, before=claude, provider="openrouter")
    assert row["miss_cause"] == "no cache mark"
    asked = claude | {"extra_body": {"cache_control": {"type": "ephemeral"}}}
    assert last_row(asked, before=asked, provider="openrouter")["miss_cause"] == "provider"


def test_a_cache_mark_that_moves_is_no_edit(last_row):
    marked = [{"type": "text", "text": "Milk?", "cache_control": {"type": "ephemeral"}}]
    before = {"messages": with_content(3, marked)["messages"][:4]}
    assert last_row({}, 2000, before=before)["miss_cause"] is None


def test_what_a_server_does_to_the_history(last_row):
    thought = with_content(2, "<think>Hm.</think>Left.")
    row = last_row(thought, 900, before={"messages": thought["messages"][:4]})
    assert row["miss_cause"] == "template rewrote history"
    assert last_row({}, None, tokens=(4000, 3000))["miss_cause"] == "server dropped history"


@pytest.mark.parametrize(
    ("change", "reason", "cause"),
    [
        ({}, "service_tier_changed", "settings changed"),
        ({"tools": TOOLS[::-1]}, "tools_changed", "tools reordered"),
        (with_content(3, "Rice?"), "input_changed", "message edited"),
        (with_content(3, "Rice?"), "model_changed", "model changed"),
        ({}, "a_reason_of_next_year", "provider"),
        ({}, "input_changed", "input changed"),
    ],
)
def test_openais_own_account_comes_first(last_row, change, reason, cause):
    diagnostics = {"type": "cache_miss", "reason": reason, "cache_missed_tokens": 2000}
    row = last_row(change, provider="openai", prompt_cache_diagnostics=diagnostics)
    assert (row["miss_cause"], row["miss_basis"]) == (cause, "reported")
    assert reason in row["miss_detail"]


def test_hits_read_the_same_under_any_name(last_row):
    deepseek = {"prompt_cache_hit_tokens": 1920}
    rows = [
        last_row({}, None, usage=deepseek),
        last_row({}, 1920),
        last_row({}, 1920, usage=deepseek),
        last_row({}, None),
    ]
    assert [row["cached_tokens"] for row in rows] == [1920, 1920, 1920, None]


def test_prices(last_row):
    terra = {"model": "gpt-6.1-terra"}
    written = {"prompt_tokens_details": {"cached_tokens": 2000, "cache_write_tokens": 60}}
    row = last_row(terra, None, provider="openai", usage=written)
    assert row["cost"] == pytest.approx((40 * 1 + 2000 * 0.05 + 60 * 1.25 + 10 * 5) / 1e6)
    assert row["cost_without_cache"] == pytest.approx((2100 * 1 + 10 * 5) / 1e6)
    assert (row["written_tokens"], row["cost_basis"]) == (60, "inferred")

    billed = last_row(terra, usage={"cost": 0.25})
    assert (billed["cost"], billed["cost_basis"]) == (0.25, "reported")
    uncounted = last_row(terra, None)
    assert (uncounted["cost"], uncounted["cost_without_cache"]) == (None, row["cost_without_cache"])
    for unknown in (last_row({}), last_row(terra, provider="vllm")):
        assert (unknown["cost"], unknown["cost_without_cache"]) == (None, None)


def test_no_part_of_a_secret_is_shown(last_row, client, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-long-secret-" + "z" * 80)
    secret = "a-long-secret-" + "z" * 80
    row = last_row(with_content(3, f"Milk? {client.api_key} {secret}"))
    assert row["first_difference"].endswith("'Milk? [secret] [secret]'")

    before = {"messages": with_content(3, secret)["messages"][:4]}
    row = last_row(with_content(3, secret[:-1] + "y"), before=before)
    assert "'[secret]' became" in row["first_difference"]

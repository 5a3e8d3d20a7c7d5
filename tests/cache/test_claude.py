"""`watch` on Anthropic's real clients, with a cache in memory that follows Claude's rules."""

import asyncio
import json
import time

import anthropic
import httpx2
import pytest
from support.caches import REPLY, MarkedCache

from benchmarks._app_texts import CONTRACT, POLICY, QUESTIONS
from benchmarks._apps import assistant, user
from goalplan_magics import watch

MARK = {"cache_control": {"type": "ephemeral"}}
MODEL = "claude-sonnet-5-5"
RULES = POLICY * 3


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def watched(requests, cache=None, between=lambda: None):
    client = (cache or MarkedCache()).client(anthropic.Anthropic)
    with watch(client) as ledger:
        for request in requests:
            client.messages.create(**{"model": MODEL, "max_tokens": 50} | request)
            between()
    return ledger.rows()


def talk(turns=3, **fields):
    history = []
    for question in QUESTIONS[:turns]:
        history.append(user(f"{question} {CONTRACT}"))
        yield {"system": RULES, "messages": list(history)} | fields
        history.append(assistant(REPLY))


def one_shots(content=lambda question: question, **fields):
    return [{"system": RULES, "messages": [user(content(q))]} | fields for q in QUESTIONS[:3]]


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize("way", ["whole", "events", "helper"])
@pytest.mark.parametrize("kind", [anthropic.Anthropic, anthropic.AsyncAnthropic])
def test_the_counts_are_read_and_the_reply_is_untouched(kind, way):
    async def settled(value):
        return await value if kind is anthropic.AsyncAnthropic else value

    async def usage_of(client, request):
        request = {"model": MODEL, "max_tokens": 50} | request
        if way == "whole":
            return (await settled(client.messages.create(**request))).usage
        if way == "events":
            stream = await settled(client.messages.create(**request, stream=True))
            events = list(stream) if kind is anthropic.Anthropic else [e async for e in stream]
            return events[0].message.usage
        if kind is anthropic.Anthropic:
            with client.messages.stream(**request) as stream:
                return stream.get_final_message().usage
        async with client.messages.stream(**request) as stream:
            return (await stream.get_final_message()).usage

    async def converse():
        client = MarkedCache().client(kind)
        with watch(client) as ledger:
            return [await usage_of(client, request) for request in talk(2, **MARK)], ledger.rows()

    (first, second), (_, row) = asyncio.run(converse())
    read, written = second.cache_read_input_tokens, second.cache_creation_input_tokens
    assert read == first.cache_creation_input_tokens > 0
    assert (row["cached_tokens"], row["written_tokens"], row["output_tokens"]) == (read, written, 9)
    assert row["prompt_tokens"] == read + written + second.input_tokens
    assert (row["miss_cause"], row["first_token_seconds"] is None) == (None, way == "whole")
    assert row["cost"] == pytest.approx((read * 0.1 + written * 2.5 + 9 * 10) / 1e6)


SPLIT = {"system": "Answer."}


@pytest.mark.parametrize(
    ("requests", "cause", "mend", "mended"),
    [
        (list(talk()), "no cache mark", "at the top level", list(talk(**MARK))),
        (
            list(talk(system=[text(RULES, **MARK)])),
            "cache mark misplaced",
            "at the top level",
            list(talk(**MARK)),
        ),
        (
            one_shots(),
            "no cache mark",
            "last block of the system prompt",
            one_shots(system=[text(RULES, **MARK)]),
        ),
        (
            one_shots(**MARK),
            "cache mark misplaced",
            "last block of the system prompt",
            one_shots(system=[text(RULES, **MARK)]),
        ),
        (
            one_shots(lambda q: [text(f"{RULES}\n{q}", **MARK)], **SPLIT),
            "cache mark misplaced",
            "Split message 2 into a fixed block",
            one_shots(lambda q: [text(RULES, **MARK), text(q)], **SPLIT),
        ),
        (
            [r | {"system": [text(f"9:4{n} {RULES}", **MARK)]} for n, r in enumerate(one_shots())],
            "system prompt changed",
            "Move the time to the end, with cache_control",
            one_shots(lambda q: f"{q} 9:41", system=[text(RULES, **MARK)]),
        ),
    ],
)
def test_a_fault_of_marks_and_what_its_mend_saves(requests, cause, mend, mended):
    rows, better = watched(requests), watched(mended)
    assert column(rows, "miss_cause") == ["first request", cause, cause]
    assert mend in rows[-1]["mend"]
    assert column(better, "miss_cause") == ["first request", None, None]
    gained = better[-1]["cached_tokens"] - rows[-1]["cached_tokens"]
    assert rows[-1]["missed_tokens"] == pytest.approx(gained, rel=0.05)
    assert rows[-1]["missed_cost"] == pytest.approx(rows[-1]["cost"] - better[-1]["cost"], rel=0.05)


def test_a_turn_of_many_blocks_outruns_the_mark():
    first, second = talk(2, **MARK)
    second["messages"][-1] = user([text(f"Result {n}") for n in range(25)])
    assert watched([first, second])[-1]["miss_cause"] == "cache mark too far"


def test_a_mark_that_moves_along_tool_results_is_no_edit():
    def turns(count):
        yield user(RULES)
        for n in range(count):
            yield assistant([{"type": "tool_use", "id": f"c{n}", "name": "f", "input": {}}])
            result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": CONTRACT}
            yield user([result | (MARK if n == count - 1 else {})])

    rows = watched({"messages": list(turns(count))} for count in (1, 2, 3))
    assert column(rows, "miss_cause") == ["first request", None, None]


@pytest.mark.parametrize(
    ("model", "minimum", "cause"),
    [("claude-haiku-4-5", 4096, "below minimum"), (MODEL, 4096, "provider"), (MODEL, 512, None)],
)
def test_the_minimum_is_the_models_own(model, minimum, cause):
    row = watched(talk(2, model=model, **MARK), MarkedCache(minimum))[-1]
    assert row["miss_cause"] == cause
    assert (row["missed_tokens"] > 0) == (cause == "provider")


@pytest.mark.parametrize(("ttl", "cause"), [("5m", "idle too long"), ("1h", "provider")])
def test_the_lifetime_is_that_of_the_mark(monkeypatch, ttl, cause):
    cache, clock = MarkedCache(), time.time

    def wait():
        cache.entries.clear()
        monkeypatch.setattr(time, "time", lambda: clock() + 400)

    system = [text(RULES, cache_control={"type": "ephemeral", "ttl": ttl})]
    assert watched(one_shots(system=system)[:2], cache, wait)[-1]["miss_cause"] == cause


def test_tool_choice_is_part_of_what_is_cached():
    cache, (first, second) = MarkedCache(), talk(2, **MARK)
    row = watched([first, second | {"tool_choice": {"type": "none"}}], cache, cache.entries.clear)
    assert (row[-1]["miss_cause"], row[-1]["mend"]) == (
        "settings changed",
        "Keep tool_choice the same.",
    )


@pytest.mark.parametrize(
    ("reason", "cause", "basis"),
    [
        ("system_changed", "system prompt changed", "reported"),
        ("tools_changed", "tools changed", "reported"),
        ("unavailable", "system prompt changed", "inferred"),
        ("previous_message_not_found", "system prompt changed", "inferred"),
    ],
)
def test_anthropics_own_account(reason, cause, basis):
    class Explaining(MarkedCache):
        def answer(self, request):
            fields = json.loads(super().answer(request).content)
            found = {"cache_miss_reason": {"type": reason, "cache_missed_input_tokens": 900}}
            anthropic.types.Diagnostics.model_validate(found)
            return httpx2.Response(200, json=fields | {"diagnostics": found})

    first, second = talk(2, **MARK)
    row = watched([first, second | {"system": f"Hi. {RULES}"}], Explaining())[-1]
    assert (row["miss_cause"], row["miss_basis"]) == (cause, basis)

"""A reply that comes back in other bytes, a mark on temporary text, and `assert_no_misses`."""

import json

import anthropic
import httpx2
import openai
import pytest
from support.caches import REPLY, MarkedCache, PrefixCache

from benchmarks._app_texts import POLICY, QUESTIONS
from benchmarks._apps import assistant, user
from goalplan_magics import watch
from goalplan_magics.cache.ledger import NothingChecked

MARK = {"cache_control": {"type": "ephemeral"}}
RECORD = {f"shelf_{letter}": letter * 3 for letter in "abcdefghijklmnop"}
WRITTEN = json.dumps(RECORD, separators=(",", ":"))
RESPACED = json.dumps(RECORD)


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def causes(ledger):
    return [row["miss_cause"] for row in ledger.rows()[1:]]


def chat_call(arguments):
    function = {"name": "stock", "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}


def responses_call(arguments):
    return {"type": "function_call", "call_id": "c", "name": "stock", "arguments": arguments}


def messages_call(record):
    block = {"type": "tool_use", "id": "c", "name": "stock", "input": record}
    return {"role": "assistant", "content": [block]}


def replay(path, said, replayed, cached=505, provider="llama.cpp"):
    """Two turns, on a server that counts 500 tokens of prompt and 100 of reply in the first."""
    counts = iter([(500, 0), (620, cached)])

    def answer(request):
        prompt, read = next(counts)
        usage = {"prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": read}}
        forms = {"choices": [{"message": said}], "output": [said], **said}
        return httpx2.Response(200, json=forms | {"usage": usage | {"completion_tokens": 100}})

    client, question = httpx2.Client(transport=httpx2.MockTransport(answer)), user(POLICY)
    with watch(client, provider=provider) as ledger:
        for items in ([question], [question, replayed, user("Go on.")]):
            body = {"model": "m", "input" if path == "responses" else "messages": items}
            client.post(f"http://cache.invalid/{path}", json=body)
    return ledger


@pytest.mark.parametrize(
    ("path", "said", "replayed"),
    [
        ("chat/completions", assistant(WRITTEN), assistant(RESPACED)),
        ("chat/completions", chat_call(WRITTEN), chat_call(RESPACED)),
        ("chat/completions", chat_call("{}") | {"reasoning_content": POLICY}, chat_call("{}")),
        ("responses", responses_call(WRITTEN), responses_call(RESPACED)),
        ("messages", messages_call(RECORD), messages_call(dict(reversed(RECORD.items())))),
    ],
    ids=["text", "arguments", "thinking dropped", "responses", "messages"],
)
def test_a_reply_in_other_bytes_is_named_and_the_same_reply_is_not(path, said, replayed):
    changed = replay(path, said, replayed)
    assert causes(changed) == ["reply changed"]
    assert 85 <= changed.rows()[1]["missed_tokens"] <= 100
    with pytest.raises(AssertionError, match="reply changed"):
        changed.assert_no_misses()
    assert causes(replay(path, said, said)) == [None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cached": 599}, None),  # the chat template wrote the arguments anew
        ({"cached": 500, "provider": "deepseek"}, None),  # nothing shows that it keeps replies
        ({"cached": 500, "provider": "other"}, "reply changed"),  # a note, as it may keep them
    ],
)
def test_a_changed_reply_is_no_miss_where_no_loss_is_seen(options, cause):
    ledger = replay("chat/completions", chat_call(WRITTEN), chat_call(RESPACED), **options)
    assert causes(ledger) == [cause]
    ledger.assert_no_misses()


def reminded(newest):
    """Four turns with Claude. `newest` makes the messages that end a request."""
    client, history = MarkedCache().client(anthropic.Anthropic), []
    with watch(client) as ledger:
        for turn, question in enumerate(QUESTIONS[:4]):
            messages = [*history, *newest(question, f"Steps left: {4 - turn}")]
            client.messages.create(
                model="claude-sonnet-5-5", max_tokens=9, system=POLICY * 3, messages=messages
            )
            history += [user(question), assistant(REPLY)]
    return ledger


@pytest.mark.parametrize(
    "newest",
    [
        lambda question, reminder: [user([text(question), text(reminder, **MARK)])],
        lambda question, reminder: [user([text(f"{reminder} {question}", **MARK)])],
        lambda question, reminder: [user(question), user([text(reminder, **MARK)])],
    ],
    ids=["a block", "the same block", "a message"],
)
def test_a_mark_on_text_that_is_not_sent_again(newest):
    ledger = reminded(newest)
    assert causes(ledger) == ["cache mark on temporary text"] * 3
    assert [row["cached_tokens"] for row in ledger.rows()] == [0] * 4


@pytest.mark.parametrize(
    "newest",
    [
        lambda question, reminder: [user([text(question, **MARK), text(reminder)])],
        lambda question, reminder: [user([text(question, **MARK)]), user(reminder)],
    ],
    ids=["a block", "a message"],
)
def test_moving_that_mark_as_advised_mends_it(newest):
    ledger = reminded(newest)
    assert causes(ledger) == [None] * 3
    ledger.assert_no_misses()


def converse(cache, edit):
    client, history = cache.client(openai.OpenAI), [{"role": "system", "content": POLICY * 20}]
    with watch(client) as ledger:
        for question in QUESTIONS[:4]:
            history.append(user(question))
            client.chat.completions.create(model="m", messages=history)
            history.append(assistant(REPLY))
            edit(history)
    return ledger


def test_a_small_miss_after_a_large_prefix_passes_a_share_and_fails_no_misses():
    ledger = converse(
        PrefixCache(), lambda talk: talk[1].update(content=f"{len(talk)} {QUESTIONS[0]}")
    )
    ledger.assert_cached(0.9)
    with pytest.raises(AssertionError, match=r"caused 3 misses\.\n- message edited"):
        ledger.assert_no_misses()


def test_a_miss_of_the_servers_own_passes():
    cache = PrefixCache()
    ledger = converse(cache, lambda talk: cache.seen.clear())
    assert causes(ledger) == ["provider"] * 3
    ledger.assert_no_misses()


def test_one_request_proves_nothing():
    client = PrefixCache().client()
    with watch(client) as ledger, pytest.raises(NothingChecked):
        client.chat.completions.create(model="m", messages=[user("Hi")])
        ledger.assert_no_misses()

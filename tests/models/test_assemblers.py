import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.messages_api import messages_events
from support.replies import Reply, chat_events, responses_events

from goalplan_magics import GoalPlanError
from goalplan_magics.core.model import ModelInfo
from goalplan_magics.models.apis import chat, messages, responses
from goalplan_magics.models.apis.wire import StreamError, ThinkingFilter, read_usage

INFO = ModelInfo("m", "host", "chat", "other")
arguments = st.builds(lambda text: json.dumps({"code": text}), st.text()) | st.text()
replies = st.builds(
    Reply,
    st.text(),
    st.lists(st.tuples(st.just("run_python"), arguments), max_size=3).map(tuple),
    chunk=st.integers(1, 9),
)
APIS = [(chat, chat_events), (responses, responses_events), (messages, messages_events)]
apis = st.sampled_from(APIS)


def assemble(api, events):
    assembler = api.new_assembler(INFO, 0)
    streamed = "".join(assembler.feed(event) for event in events)
    return streamed, assembler.finish()


@given(apis, replies)
def test_any_chunking_gives_the_reply_back_with_arguments_that_replay(pair, reply):
    api, build = pair
    streamed, whole = assemble(api, build(reply, 1, 10, 4))
    assert streamed == whole.message.content == reply.text
    assert (whole.usage.prompt_tokens, whole.usage.cached_tokens) == (10, 4)
    for call, (_, written) in zip(whole.message.calls, reply.calls, strict=True):
        assert isinstance(json.loads(call.arguments), dict)
        written = written or ("{}" if api is messages else "")  # where no input streams as nothing
        assert written == (call.arguments if call.malformed is None else call.malformed)


@given(replies, st.sampled_from(["index", "id", "both"]))
def test_chat_calls_are_told_apart_without_an_index_or_without_an_id(reply, kept):
    events = chat_events(reply, 1, 0, 0)
    for event in events[:-1]:
        for part in event["choices"][0]["delta"].get("tool_calls", ()):
            part.pop({"index": "id", "id": "index"}.get(kept), None)
    calls = assemble(chat, events)[1].message.calls
    assert len({call.id for call in calls}) == len(reply.calls)


@given(apis, replies, st.data())
def test_a_stream_that_stops_early_is_a_failure(pair, reply, data):
    api, build = pair
    events = build(reply, 1, 0, 0)
    ends_at = len(events) - (1 if api is responses else 2)
    with pytest.raises(StreamError):
        assemble(api, events[: data.draw(st.integers(0, ends_at))])


@given(
    st.sampled_from(["", "<think>a < b</think>", "\n<think></think>\n\n"]),
    st.text("ab<think>/ ", max_size=12),
    st.integers(1, 9),
)
def test_thinking_is_hidden_wherever_chunks_split_it(thought, rest, size):
    text, hide = f"{thought}Answer {rest}", ThinkingFilter()
    assert (
        "".join(hide.feed(text[n : n + size]) for n in range(0, len(text), size))
        == f"Answer {rest}"
    )


@pytest.mark.parametrize(
    ("usage", "count"),
    [
        ({"prompt_cache_hit_tokens": 64}, 64),
        ({"prompt_tokens_details": {"cached_tokens": 64}}, 64),
        ({"prompt_cache_hit_tokens": 64, "prompt_tokens_details": {"cached_tokens": 64}}, 64),
        ({"prompt_tokens_details": {"cached_tokens": 0}}, 0),
        ({"prompt_tokens_details": None}, None),
    ],
)
def test_cache_counts_under_any_name(usage, count):
    assert read_usage(usage).cached_tokens == count


def test_reasoning_that_cannot_be_replayed_is_left_out_with_the_ids_that_need_it():
    events = responses_events(Reply("Hi"), 1, 0, 0)
    del events[-1]["response"]["output"][0]["encrypted_content"]
    (item,) = assemble(responses, events)[1].message.native
    assert (item["type"], "id" in item) == ("message", False)


@pytest.mark.parametrize("pair", APIS)
def test_a_reply_past_two_megabytes_is_refused(pair):
    api, build = pair
    with pytest.raises(GoalPlanError, match="limit of 2 MB"):
        assemble(api, build(Reply("é" * 1_000_001, chunk=50_000), 1, 0, 0))

"""`watch` on the real SDK's clients."""

import asyncio
import gc
import gzip
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pandas
import pytest
from support.replies import Reply, fail, say

from goalplan_magics import GoalPlanError, Ledger, watch

JSON = {"content-type": "application/json"}
CHAT_USAGE = {
    "prompt_tokens": 50,
    "completion_tokens": 3,
    "prompt_tokens_details": {"cached_tokens": 40},
}
USAGE = {"input_tokens": 50, "output_tokens": 3, "input_tokens_details": {"cached_tokens": 40}}
WHOLE = json.dumps({"id": "r1", "choices": [], "output": [], "usage": USAGE})
UNCOUNTED = json.dumps({"id": "r1", "choices": [], "output": []})  # so that only the text tells


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def said(text="Yes."):
    return {"role": "assistant", "content": text}


@pytest.fixture
def client(server):
    server.otherwise = Reply(body=WHOLE, headers=JSON)
    with openai.OpenAI(base_url=server.url, api_key="none") as client:
        yield client


@pytest.fixture
def uncounted():
    return in_memory(lambda: httpx2.Response(200, text=UNCOUNTED, headers=JSON))


def in_memory(answer):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: answer()))
    return openai.OpenAI(base_url="http://127.0.0.1:1/v1", api_key="none", http_client=http)


def ask(client, messages, **options):
    return client.chat.completions.create(model="m", messages=messages, **options)


def column(ledger, name):
    return [row[name] for row in ledger.rows()]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_it_counts_and_changes_nothing(server, kind, api, stream):
    usage = CHAT_USAGE if api == "chat" else USAGE
    whole = Reply(body=json.dumps({"usage": usage}), headers=JSON)
    server.otherwise = say("Déjà vu", usage=usage, delay=0.001) if stream else whole

    async def call(client):
        server.serial = 0
        options = {"model": "m", "stream": stream}
        if api == "chat":
            reply = client.chat.completions.create(messages=[user("Hi")], **options)
        else:
            reply = client.responses.create(input=[user("Hi")], **options)
        if kind is openai.AsyncOpenAI:
            reply = await reply
            parts = [part async for part in reply] if stream else [reply]
        else:
            parts = list(reply) if stream else [reply]
        return type(reply), [part.to_dict() for part in parts]

    async def compare():
        client = kind(base_url=server.url, api_key="none")
        before = await call(client)
        with watch(client) as ledger:
            assert await call(client) == before
        await call(client)
        if closing := client.close():
            await closing
        return ledger

    ledger = asyncio.run(compare())
    assert isinstance(ledger, Ledger)
    plain, watched, _ = server.seen
    assert (watched.body, watched.headers) == (plain.body, plain.headers)
    [row] = ledger.rows()
    assert (row["prompt_tokens"], row["cached_tokens"], row["output_tokens"]) == (50, 40, 3)
    assert (row["first_token_seconds"] is not None) == stream


def test_copies_and_raw_replies_are_heard_and_failures_are_not(server, client):
    ledger = watch(client)
    server.script(fail(500))
    ask(client.with_options(timeout=30), [user("a")])
    client.chat.completions.with_raw_response.create(model="m", messages=[user("b")]).parse()
    server.script(say("Hello there", usage=CHAT_USAGE), fail(400))
    with client.responses.with_streaming_response.create(input=[user("c")], stream=True) as raw:
        assert any("Hello there" in line for line in raw.iter_lines())
    with pytest.raises(openai.BadRequestError):
        ask(client, [user("d")])
    assert column(ledger, "cached_tokens") == [40, 40, 40]
    assert pandas.DataFrame(ledger.rows())["prompt_tokens"].sum() == 150


def test_a_stream_left_half_read_has_a_row_with_no_counts(server, client):
    ledger = watch(client)
    server.script(say("word " * 200, delay=0.01))
    with ask(client, [user("a")], stream=True) as stream:
        next(stream)
    assert column(ledger, "prompt_tokens") == column(ledger, "cached_tokens") == [None]
    assert "include_usage" in repr(ledger)


def test_a_compressed_stream_split_anywhere():
    packed = gzip.compress(f'data: {{"é": 1}}\r\n\r\ndata: {WHOLE}\r\n\r\n'.encode())
    pieces = [packed[n : n + 1] for n in range(len(packed))]
    headers = {"content-encoding": "gzip"}
    client = in_memory(lambda: httpx2.Response(200, content=iter(pieces), headers=headers))
    ledger = watch(client)
    assert len(list(ask(client, [user("a")], stream=True))) == 2
    assert column(ledger, "cached_tokens") == [40]


def test_a_reply_that_we_cannot_read_still_reaches_its_caller(caplog):
    client = in_memory(lambda: httpx2.Response(200, json={"id": "x", "usage": "plenty"}))
    with watch(client):
        assert ask(client, [user("a")]).id == "x"
    assert "could not read" in caplog.text


def test_interleaved_conversations_are_told_apart(uncounted):
    client = uncounted
    shop, poet = system("You run a shop."), system("Write verse, always in rhyme.")
    # The last two open alike, and all of them go on in the same words.
    talks = [[shop, user("Bread?")], [poet, user("Bread?")], *([shop, user("Tea?")] for _ in "ab")]
    ledger = watch(client)
    for turn in range(3):
        for number, talk in enumerate(talks):
            ask(client, talk)
            talk += [said(f"Reply {turn} in {max(number, 1)}."), user("Go on.")]
    assert column(ledger, "miss_cause") == ["first request"] * 2 + [None] * 10
    assert column(ledger, "conversation") == [1, 2, 3, 3] * 3

    talks[0][2] = said("Edited.")
    ask(client, talks[0])
    ask(client, talks[1])
    assert column(ledger, "miss_cause")[-2:] == ["message edited", None]
    assert column(ledger, "compared_with")[-2:] == [9, 10]


def test_a_repeated_request_does_not_hide_a_later_edit(uncounted):
    client = uncounted
    talk, ledger = [user("Bread?")], watch(client)
    ask(client, talk)
    for turn in range(3):
        ask(client, talk)
        talk += [said(), user(f"And {turn}?")]
    talk[2] = user("Edited.")
    ask(client, talk)
    assert column(ledger, "miss_cause") == ["first request", None, None, None, "message edited"]


def test_with_no_counts_a_change_is_still_named_and_nothing_is_proved(uncounted):
    rules, ledger = "Sort each ticket by urgency. " * 50, watch(uncounted)
    for second, ticket in enumerate(["Printer", "Fire"]):
        ask(uncounted, [system(f"It is 9:41:0{second}. {rules}"), user(ticket)])
    assert column(ledger, "miss_cause") == ["first request", "system prompt changed"]
    assert "Mend: Move the time to the end." in repr(ledger)
    with pytest.raises(AssertionError, match="No reply said how many tokens were cached"):
        ledger.assert_cached(0)


def test_history_that_the_server_holds(uncounted):
    client = uncounted
    ledger = watch(client)
    client.responses.create(model="m", instructions="Be kind.", input="One")
    for instructions in ("Be kind.", "Be curt."):
        client.responses.create(
            model="m", instructions=instructions, input="More", previous_response_id="r1"
        )
    assert column(ledger, "miss_cause") == ["first request", None, "system prompt changed"]


def test_threads(client):
    def talk(name):
        messages = [user(name)]
        for _ in range(5):
            ask(client, messages)
            messages += [said(), user("Go on.")]

    with watch(client) as ledger, ThreadPoolExecutor(4) as pool:
        list(pool.map(talk, "abcd"))
    assert column(ledger, "request") == list(range(1, 21))
    assert sorted(column(ledger, "conversation")) == sorted([1, 2, 3, 4] * 5)


def test_a_ledger_that_nobody_holds_leaves_the_client():
    http = httpx2.Client()
    ledger = watch(http)
    assert len(http.event_hooks["response"]) == 1
    del ledger
    gc.collect()
    assert http.event_hooks == {"request": [], "response": []}


def test_wrong_arguments_name_the_fix(client):
    with pytest.raises(GoalPlanError, match="OpenAI or AsyncOpenAI client"):
        watch(openai.OpenAI)
    with pytest.raises(GoalPlanError, match="takes: auto, openai"):
        watch(client, provider="opneai")


def test_prompts_stay_text_in_the_chart(uncounted):
    client = uncounted
    ledger = watch(client)
    assert "No request" in repr(ledger)
    later = [said(), user("Where is the bread?"), said(), user("And milk?")]
    ask(client, [user("Hi"), *later[:2]])
    ask(client, [user("<img src=x>\x1b[2J"), *later])
    assert "&lt;img src=x&gt;" in ledger._repr_html_()
    assert "<img" not in ledger._repr_html_()
    assert r"now: <img src=x>\x1b[2J" in repr(ledger)


@pytest.mark.slow
@pytest.mark.parametrize("opening", ["Fixed", "Time: {}"])
def test_memory_does_not_grow_with_the_bodies(opening):
    client = in_memory(lambda: httpx2.Response(200, text=WHOLE, headers=JSON))
    ledger, held = watch(client), []
    tracemalloc.start()
    for number in range(2000):
        body = {"model": "m", "messages": [system(opening.format(number) + "\n" + "rule " * 4000)]}
        client.post("/chat/completions", cast_to=object, body=body)
        if number in (999, 1999):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert (held[1] - held[0]) / 1000 < 2000  # bytes for each request of 20,000
    assert len(ledger._repr_html_()) < 100_000


def test_ollamas_zero_is_believed_only_once_it_has_counted_a_hit(server):
    client = openai.OpenAI(base_url=server.url, api_key="key")
    with watch(client, provider="ollama") as ledger:
        for cached in (0, 0, 2000, 0):
            usage = {"input_tokens": 2000, "input_tokens_details": {"cached_tokens": cached}}
            server.script(say("Hi.", usage=usage))
            list(
                client.responses.create(
                    model="m", input=[{"role": "user", "content": "Hello."}], stream=True
                )
            )
    assert [row["cached_tokens"] for row in ledger.rows()] == [None, None, 2000, 0]
    assert [row["miss_cause"] for row in ledger.rows()[1:]] == [None, None, "provider"]

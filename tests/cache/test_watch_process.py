"""`watch` with no client, under each HTTP library."""

import asyncio
import gc
import gzip
import http.client
import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx2
import openai
import pytest
import requests
from support.proxy import RawServer, http_reply
from support.replies import say

from goalplan_magics import watch

BODY = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
USAGE = {"prompt_tokens": 50, "prompt_tokens_details": {"cached_tokens": 40}}
WHOLE = json.dumps({"usage": USAGE}).encode()
STREAM = b'data: {"choices": [{"delta": {"content": "Yes"}}]}\n\ndata: %b\n\n' % WHOLE
CLASSES = (httpx2.Client, httpx2.AsyncClient, aiohttp.ClientSession, http.client.HTTPConnection)


def by_httpx(url):
    with httpx2.Client(verify=False) as client, client.stream("POST", url, json=BODY) as reply:
        return b"".join(reply.iter_bytes())


async def by_async_httpx(url):
    async with httpx2.AsyncClient(verify=False) as client:
        return (await client.post(url, json=BODY)).content


async def by_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.post(url, json=BODY) as reply:
        return await reply.read()


async def by_aiohttp_lines(url):
    async with aiohttp.request("POST", url, data=json.dumps(BODY)) as reply:
        return b"".join([line async for line in reply.content])


def by_requests(url):
    return b"".join(requests.post(url, json=BODY, stream=True).iter_content(9))


def by_urllib(url):
    with urllib.request.urlopen(url, json.dumps(BODY).encode()) as reply:
        return gzip.decompress(reply.read())


@pytest.fixture(scope="module")
def upstream():
    with RawServer() as server:
        yield server


@pytest.mark.parametrize(("answer", "chunk"), [(WHOLE, 0), (STREAM, 7)], ids=["whole", "stream"])
@pytest.mark.parametrize(
    "post", [by_httpx, by_async_httpx, by_aiohttp, by_aiohttp_lines, by_requests, by_urllib]
)
def test_each_library_is_recorded_once_and_sees_no_change(upstream, post, answer, chunk):
    def received():
        result = post(f"{upstream.url}/v1/chat/completions")
        return result if isinstance(result, bytes) else asyncio.run(result)

    packed = [("Content-Encoding", "gzip")]
    upstream.answer_with(http_reply(gzip.compress(answer), headers=packed, chunk=chunk))
    with watch() as ledger:
        assert received() == answer
    assert received() == answer
    assert upstream.seen[-2] == upstream.seen[-1]
    assert [(row["prompt_tokens"], row["cached_tokens"]) for row in ledger.rows()] == [(50, 40)]


def test_clients_that_are_made_later_and_on_other_threads(server):
    def ask(_):
        with openai.OpenAI(base_url=server.url, api_key="none") as client:
            list(client.chat.completions.create(**BODY, stream=True))

    server.otherwise = say("Yes.", usage=USAGE)
    with watch() as ledger, ThreadPoolExecutor(3) as pool:
        list(pool.map(ask, range(3)))
    assert [row["cached_tokens"] for row in ledger.rows()] == [40] * 3


def test_no_patch_outlives_the_last_ledger_however_that_ends(upstream):
    def methods():
        return [dict(vars(owner)) for owner in CLASSES]

    upstream.answer_with(http_reply(WHOLE))
    before, first, second = methods(), watch(), watch()
    first.stop()
    by_httpx(f"{upstream.url}/v1/chat/completions")
    assert (len(first.rows()), len(second.rows())) == (0, 1)
    assert methods() != before
    del second
    gc.collect()
    assert methods() == before
    with pytest.raises(ZeroDivisionError), watch():
        raise ZeroDivisionError
    assert methods() == before


def test_a_patch_that_another_library_puts_over_ours_survives(monkeypatch):
    original = httpx2.Client.send
    with monkeypatch.context() as patch:
        with watch():
            patch.setattr(httpx2.Client, "send", theirs := lambda *arguments: None)
        assert httpx2.Client.send is theirs
    watch().stop()  # the other library has put ours back, and the next stop removes it
    assert httpx2.Client.send is original


def test_with_no_requests_the_likely_cause_is_named():
    with watch() as whole, watch(httpx2.Client()) as one:
        pass
    for check in (whole.assert_cached, whole.assert_no_misses):
        with pytest.raises(AssertionError, match="goalplan watch -- COMMAND"):
            check()
    with pytest.raises(AssertionError, match=r"call watch\(\) with no client"):
        one.assert_cached()

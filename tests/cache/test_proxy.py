"""The recording proxy, as the real command, between real clients and loopback servers."""

import asyncio
import gzip
import http.client
import json
import ssl
import subprocess
import threading
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import aiohttp
import anthropic
import brotli
import openai
import pytest
import zstandard
from aiohttp import web
from aiohttp.test_utils import RawTestServer, unused_port
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cache_server import CacheServer
from support.caches import REPLY
from support.proxy import RawServer, comparable, http_reply, proxy_to
from yarl import URL

from goalplan_magics import GoalPlanError, Ledger
from goalplan_magics.cache.log import LogWriter
from goalplan_magics.cache.proxy import Relay, all_that_arrives
from goalplan_magics.cache.recording import MAX_BODY_BYTES, NOT_FOR_A_MODEL, TOO_LARGE, Tap
from goalplan_magics.cache.upstreams import key_marks, upstream_addresses

CHAT = "/v1/chat/completions"
BODY = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
COUNTED = b'{"usage": {"prompt_tokens": 50, "completion_tokens": 3}}'
EVENT = b'data: {"choices": [{"delta": {"content": "Yes"}}]}\n\n'
PACKERS = {"identity": bytes, "gzip": gzip.compress, "br": brotli.compress}
PACKERS["zstd"] = zstandard.compress


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)


def exchange(url, method="POST", path=CHAT, body=BODY, headers=None):
    """Return all that a program can see of a reply, or of its failure."""
    connection, head = connect(url), None
    try:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        head = reply.status, reply.reason, comparable(reply.headers)
        return head, reply.read()
    except http.client.IncompleteRead as error:
        return head, error.partial, "cut"
    except ConnectionError:
        return head, "no answer"
    finally:
        connection.close()


def unrecorded(log):
    return json.loads(log.read_bytes().splitlines()[-1])["unrecorded"]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture(scope="module")
def upstream():
    with RawServer() as server:
        yield server


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    with proxy_to(upstream.url, tmp_path_factory.mktemp("proxy") / "calls.jsonl") as running:
        yield running


HEADERS = st.lists(
    st.tuples(
        st.sampled_from(["X-Trace", "Set-Cookie", "Content-Type", "Location", "Server", "Accept"]),
        st.text("abc/;=,19", min_size=1, max_size=12),
    ),
    max_size=4,
)
CHUNKS = st.sampled_from([0, 1, 7, 4096])


@settings(max_examples=100)
@given(
    method=st.sampled_from(["POST", "POST", "PUT", "DELETE", "GET"]),
    path=st.sampled_from([CHAT, "/v1/messages?beta=true", "/a%2Fb/../c?q=%7e+&&x", "//v1/", "/"]),
    body=st.none() | st.just(BODY) | st.binary(min_size=1),
    is_streamed=st.booleans(),
    headers=HEADERS,
    status=st.sampled_from(["200 OK", "200 Fine", "307 Moved", "401 No", "429 Slow", "529 Busy"]),
    answer=st.sampled_from([COUNTED, EVENT * 3]) | st.binary(),
    encoding=st.sampled_from(sorted(PACKERS)),
    answer_headers=HEADERS,
    chunk=CHUNKS,
)
def test_the_bytes_through_the_proxy_are_the_bytes_without_it(
    upstream, proxy, method, path, body, is_streamed, headers, status, answer, encoding,
    answer_headers, chunk,
):  # fmt: skip
    answer_headers = [*answer_headers, ("Content-Encoding", encoding)]
    answer = PACKERS[encoding](answer)
    upstream.answer_with(http_reply(answer, status, answer_headers, chunk))
    upstream.seen.clear()
    direct, through = (
        exchange(url, method, path, iter([body]) if body and is_streamed else body, dict(headers))
        for url in (upstream.url, proxy.url)
    )
    assert through == direct
    assert direct[1] == answer
    assert upstream.seen == [upstream.seen[0]] * 2


def test_no_key_reaches_a_log(upstream, log):
    keys = []

    @settings(max_examples=40)
    @given(
        random=st.randoms(use_true_random=True),
        place=st.sampled_from(
            ["Authorization", "x-api-key", "api-key", "x-goog-api-key", "Cookie", "query", "body"]
        ),
        around=st.text(max_size=20),
        encoding=st.sampled_from(sorted(PACKERS)),
    )
    def send(random, place, around, encoding):
        keys.append(key := f"{random.getrandbits(128):032x}")
        quoted = f"{around}{key}{around} from-the-environment-7Qx2"
        body = {"model": "m", "messages": [{"role": "user", "content": quoted}]}
        path, headers = CHAT, {"Content-Encoding": encoding}
        if place == "query":
            path += f"?key={key}"
        elif place == "body":
            body["tools"] = [{"type": "mcp", "headers": {"Authorization": f"Bearer {key}"}}]
        else:
            headers[place] = f"Bearer {key}" if place == "Authorization" else key
        answer = json.dumps({"choices": [{"message": {"content": quoted}}]}).encode()
        upstream.answer_with(http_reply(PACKERS[encoding](answer), headers=headers.items()))
        exchange(proxy.url, "POST", path, PACKERS[encoding](json.dumps(body).encode()), headers)

    with proxy_to(upstream.url, log, SHOP_API_KEY="from-the-environment-7Qx2") as proxy:
        send()
    _, *calls, _ = map(json.loads, log.read_bytes().splitlines())
    assert len(calls) == len(keys) >= 40
    assert all("[secret]" in call["said"] for call in calls)
    written = log.read_text() + proxy.printed
    assert [key for key in [*keys, "7Qx2"] if key[:12] in written] == []


@pytest.mark.parametrize("chunk", [0, 4096])
@pytest.mark.parametrize("events", [1, 20_000])
def test_a_reply_that_breaks_off_does_so_after_the_same_bytes(upstream, proxy, chunk, events):
    upstream.answer_with(http_reply(EVENT * events, chunk=chunk)[:-5])
    direct = exchange(upstream.url, path="/")
    assert direct[-1] == "cut"
    assert exchange(proxy.url, path="/") == direct


def test_bytes_that_wait_for_a_slow_program_outlast_the_break(upstream):
    async def read_late(pieces):
        async with aiohttp.request("GET", upstream.url) as reply:
            while not reply.content.exception():
                await asyncio.sleep(0.001)
            async for piece in all_that_arrives(reply.content):
                pieces.append(piece)

    upstream.answer_with(http_reply(EVENT, chunk=4096)[:-5])
    with pytest.raises(aiohttp.ClientPayloadError):
        asyncio.run(read_late(pieces := []))
    assert pieces == [EVENT]


def test_an_upstream_that_hangs_up_gives_the_program_no_answer(upstream, proxy):
    upstream.answer_with(b"")
    assert exchange(proxy.url) == exchange(upstream.url) == (None, "no answer")


def test_each_piece_is_passed_on_at_once_and_a_hang_lasts_until_the_program_leaves(upstream, proxy):
    hung_up = threading.Event()

    def hang(connection):
        connection.sendall(http_reply(EVENT * 2, chunk=len(EVENT))[: -len(EVENT) - 11])
        connection.recv(1)
        hung_up.set()

    upstream.answer = hang
    connection = connect(proxy.url)
    connection.request("POST", CHAT, BODY)
    socket, reply = connection.sock, connection.getresponse()
    assert reply.read(len(EVENT)) == EVENT
    socket.settimeout(0.1)
    with pytest.raises(TimeoutError):
        reply.read()
    assert not hung_up.is_set()
    reply.close()
    assert hung_up.wait(60)


def test_a_request_cannot_choose_another_upstream(upstream, proxy):
    upstream.answer_with(http_reply(b"named"))
    with RawServer() as other:
        host = urlsplit(other.url).netloc
        for path in (f"{other.url}/v1/models", f"//{host}/v1/models"):
            assert exchange(proxy.url, "GET", path, None, {"Host": host})[1] == b"named"
        upstream.answer_with(http_reply(b"", "307 Moved", [("Location", other.url)]))
        assert exchange(proxy.url)[0][0] == 307
        exchange(proxy.url, "GET", "/", None, {"Upgrade": "websocket", "Connection": "Upgrade"})
        assert other.seen == []


def test_an_upstream_that_is_down_is_a_connection_error_and_is_named(log):
    address = f"http://127.0.0.1:{unused_port()}"
    with proxy_to(address, log) as proxy, pytest.raises(openai.APIConnectionError):
        openai.OpenAI(base_url=proxy.url, api_key="none", max_retries=0).models.list()
    assert f"1 request to which {address} gave no answer" in proxy.printed
    assert "its own settings" not in proxy.printed


def test_other_bodies_and_huge_ones_are_passed_on_and_not_recorded(upstream, log):
    huge = BODY.replace(b"Hi", b"a" * MAX_BODY_BYTES)
    upstream.answer_with(http_reply(COUNTED))
    with proxy_to(upstream.url, log) as proxy:
        for path, body in [("/v1/embeddings", BODY), (CHAT, huge), (CHAT, b"{"), (CHAT, BODY)]:
            assert exchange(proxy.url, path=path, body=body)[1] == COUNTED
            assert upstream.seen.pop()[2] == body
    assert [row["prompt_tokens"] for row in Ledger.load(log).rows()] == [50]
    assert unrecorded(log).items() > {NOT_FOR_A_MODEL: 1, TOO_LARGE: 1}.items()


def test_both_sdks_on_the_three_apis_get_the_servers_counts(log):
    said = [{"role": "user", "content": "Count the shelves. " * 400}]
    claude = {"model": "claude-sonnet-4-5", "max_tokens": 9, "cache_control": {"type": "ephemeral"}}
    with CacheServer() as server, proxy_to(server.url, log) as proxy:
        one = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none")
        other = anthropic.Anthropic(base_url=proxy.url, api_key="none")
        for stream in (False, True):
            for reply in (
                one.chat.completions.create(model="a", messages=said, stream=stream),
                one.responses.create(model="b", input=said, stream=stream),
                other.messages.create(messages=said, stream=stream, **claude),
            ):
                list(reply)
    rows = Ledger.load(log).rows()
    assert sorted((row["prompt_tokens"], row["cached_tokens"]) for row in rows) == sorted(
        server.counts
    )
    assert [json.loads(line)["said"] for line in log.read_text().splitlines()[1:-1]] == [REPLY] * 6


def test_a_websocket_is_passed_on(log):
    async def echo(request):
        socket = web.WebSocketResponse(protocols=["second"])
        await socket.prepare(request)
        await socket.send_str(f"{await socket.receive_str()} {request.headers['x-api-key']}")
        await socket.send_bytes(await socket.receive_bytes())
        await socket.close(code=4001)
        return socket

    async def talk(session, url):
        options = {"protocols": ["first", "second"], "headers": {"x-api-key": "k"}, "compress": 15}
        async with session.ws_connect(url, **options) as socket:
            await socket.send_str("é")
            await socket.send_bytes(b"\0")
            return socket.protocol, [message.data async for message in socket], socket.close_code

    async def compare():
        async with RawTestServer(echo) as server, aiohttp.ClientSession() as session:
            with proxy_to(str(server.make_url("")), log) as proxy:
                return [await talk(session, url) for url in (server.make_url(""), proxy.url)]

    assert asyncio.run(compare()) == [("second", ["é k", b"\0"], 4001)] * 2


@pytest.mark.slow
def test_an_upstreams_certificate_is_checked(tmp_path, log):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with RawServer(tls) as server:
        server.answer_with(http_reply(COUNTED))
        with proxy_to(server.url, log) as proxy:
            assert exchange(proxy.url) == (None, "no answer")
        assert "CertificateError" in proxy.printed
        with proxy_to(server.url, log, SSL_CERT_FILE=str(certificate)) as proxy:
            assert exchange(proxy.url)[1] == COUNTED


def test_with_no_upstream_named_each_variable_leads_where_it_did(root):
    assert upstream_addresses("", {}) == {
        "OPENAI_BASE_URL": "https://api.openai.com/v1",
        "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    }
    own = {"OPENAI_API_BASE": "http://one.invalid/v1", "ANTHROPIC_BASE_URL": "http://two.invalid"}
    assert upstream_addresses("", own) == own
    (root / ".env").write_text("OPENAI_BASE_URL=http://three.invalid/v1")
    with pytest.raises(GoalPlanError, match="--upstream"):
        upstream_addresses("", {})


def test_only_a_vendor_that_nobody_named_asks_for_its_own_keys():
    openai, anthropic = URL("https://api.openai.com"), URL("https://api.anthropic.com")
    assert key_marks({}).keys() == {openai, anthropic}
    assert key_marks({"OPENAI_BASE_URL": f"{openai}/v1"}) == {anthropic: "sk-ant-"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"x-api-key": "sk-ant-one"}, 200),
        ({"Authorization": "Bearer sk-ant-one"}, 200),
        ({"Authorization": "Bearer sk-or-v1-one"}, 400),
        ({}, 400),
    ],
)
def test_an_assumed_vendor_is_sent_nothing_that_was_meant_for_another(tmp_path, headers, status):
    writer = LogWriter(tmp_path / "calls.jsonl")
    tap = Tap(writer.record, writer.masker, "auto", lambda work, *arguments: work(*arguments))

    async def post(upstream):
        async with AsyncExitStack() as stack, aiohttp.ClientSession() as client:
            port = await Relay(URL(upstream), tap, "sk-ant-").listen(0, stack)
            url = f"http://127.0.0.1:{port}{CHAT}"
            async with client.post(url, data=BODY, headers=headers) as reply:
                return reply.status, "--upstream" in await reply.text()

    with RawServer() as server:
        server.answer_with(http_reply(COUNTED))
        assert asyncio.run(post(server.url)) == (status, status == 400)
    writer.close(tap.unrecorded)
    assert (len(server.seen), tap.unrecorded.total()) == ((1, 0) if status == 200 else (0, 1))


def test_a_named_upstream_is_given_to_each_sdk_in_its_own_form():
    found = upstream_addresses("https://gateway.invalid/api/v1/", {})
    assert found["OPENAI_BASE_URL"] == "https://gateway.invalid/api/v1"
    assert found["ANTHROPIC_BASE_URL"] == "https://gateway.invalid/api"
    assert set(upstream_addresses("https://api.openai.com", {}).items()) == {
        (name, "https://api.openai.com/v1") for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    }
    with pytest.raises(GoalPlanError, match="must be an address"):
        upstream_addresses("localhost:8000", {})

import asyncio
import logging

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from goalplan_magics.agent.tools import TOOLS
from goalplan_magics.core.model import Message
from goalplan_magics.outside.tool_server import ToolServer

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run_python"}}


@pytest.fixture
def calls():
    return []


@pytest.fixture
def tool_server(calls):
    def answer(call):
        calls.append((call.name, call.arguments))
        call.result.set_result(Message("tool", "4"))

    server = ToolServer(TOOLS, answer)
    yield server
    server.close()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_calls_a_tool_and_nothing_is_logged(tool_server, calls, caplog, mode):
    async def use_it():
        headers = {"Authorization": tool_server.authorization}
        async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
            transport = streamable_http_client(tool_server.url, http_client=http)
            async with mcp.Client(transport, mode=mode) as client:
                return await client.call_tool("run_python", {"code": "2 + 2"})

    caplog.set_level(logging.INFO)
    assert [block.text for block in asyncio.run(use_it()).content] == ["4"]
    assert calls == [("run_python", {"code": "2 + 2"})]
    assert [r.name for r in caplog.records if r.threadName == "goalplan-tools"] == []


def test_a_request_with_no_token_or_from_a_page_is_refused(tool_server, calls):
    token = {"Authorization": tool_server.authorization}
    refused = [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        (token | {"Origin": "http://localhost:8888"}, 403),
        (token | {"Origin": "null"}, 403),
        (token | {"Host": "rebound.example"}, 421),
    ]
    with httpx2.Client(trust_env=False) as http:
        for headers, status in refused:
            assert http.post(tool_server.url, json=CALL, headers=headers).status_code == status
    assert calls == []

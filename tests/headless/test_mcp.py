"""MCP servers' tools as Python functions."""

import inspect
import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.replies import call, code, say
from support.server import wait_until
from support.sheet import Sheet

from goalplan_magics import GoalPlanError, McpError, mcp
from goalplan_magics.mcp_client.config import read_servers
from goalplan_magics.mcp_client.servers import servers

SCRIPT = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
SHOP = {"command": sys.executable, "args": [SCRIPT], "env": {"SHOP_PIN": "open-sesame"}}
TIME = {"command": "mcp-server-time", "args": ["--local-timezone", "UTC"]}
CONVERT = "mcp.time.convert_time('UTC', '12:00', 'Asia/Tokyo')['time_difference']"


def write(path, **entries):
    path.write_text(json.dumps({"mcpServers": entries}))
    return str(path)


def has_ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.fixture
def configure(tmp_path, monkeypatch):
    yield lambda **entries: monkeypatch.setenv(
        "GOALPLAN_MCP_CONFIG", write(tmp_path / "m.json", **entries)
    )
    monkeypatch.setenv("GOALPLAN_MCP_CONFIG", "off")
    servers.read()


def test_the_real_time_and_git_servers(configure, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    configure(time=TIME, **{"my-git": {"command": "mcp-server-git"}})
    assert eval(CONVERT) == "+9.0h"
    assert "m.json" in mcp.my_git.git_status(repo_path=str(tmp_path))
    with pytest.raises(McpError, match="Invalid timezone"):
        mcp.time.get_current_time("Mars/Olympus")
    with pytest.raises(AttributeError, match="has: time, my_git"):
        _ = mcp.clock


def test_names_signatures_results_and_faults(configure, monkeypatch):
    configure(shop=SHOP)
    stock = mcp.shop.stock_level_v2
    assert str(inspect.signature(stock)) == "(item: str, *, warehouse: str = 'main')"
    assert ("in stock" in stock.__doc__, stock("nails")) == (True, {"nails in main": 7})
    with pytest.raises(TypeError, match="missing a required argument"):
        stock()
    with pytest.raises(McpError, match=r"no access with \[secret\]"):
        mcp.shop.refuse()
    with pytest.raises(McpError, match="out of memory"):
        mcp.shop.die()
    pid = mcp.shop.pid()  # which starts it again
    monkeypatch.setenv("GOALPLAN_REQUEST_TIMEOUT", "0.2")
    with pytest.raises(McpError, match=r"silent for 0\.2 s"):
        mcp.shop.hang()
    wait_until(lambda: has_ended(pid))


@pytest.mark.slow
def test_a_result_of_100_mb(configure):
    configure(shop=SHOP)
    assert len(mcp.shop.import_(100_000_000)) == 100_000_000


def test_over_http_with_a_header_from_the_environment(configure, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    configure(shop={"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Team": "${TEAM}"}})
    with pytest.raises(McpError, match="needs the variable TEAM"):
        _ = mcp.shop
    monkeypatch.setenv("TEAM", "analysts")
    with subprocess.Popen([sys.executable, SCRIPT, str(port)], stderr=subprocess.PIPE) as process:
        try:
            assert any(b"running on" in line for line in process.stderr)
            assert (mcp.shop.header(), len(mcp.shop.import_(2_000_000))) == ("analysts", 2_000_000)
        finally:
            process.kill()
    with pytest.raises(McpError, match="shop did not"):
        mcp.shop.pid()


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "no-such-server"}, "there is no program no-such-server"),
        ({"command": sys.executable, "args": ["-c", "exit('bad flag')"]}, "It printed: bad flag"),
        (
            {"command": sys.executable, "args": ["-c", "input(); input(); input()"]},
            "silent for 1 s",
        ),
    ],
)
def test_a_server_that_will_not_start(configure, monkeypatch, entry, words):
    monkeypatch.setenv("GOALPLAN_REQUEST_TIMEOUT", "1" if "silent" in words else "60")
    configure(broken=entry)
    with pytest.raises(McpError, match=words):
        _ = mcp.broken


@pytest.mark.parametrize(
    "content",
    [
        {"mcpServers": {"a": {"command": "x", "env": {"K": "${HOME}"}}}},
        {"servers": {"a": {"type": "stdio", "command": "x", "env": {"K": "${env:HOME}"}}}},
        {
            "mcp_servers": [
                {"name": "a", "command": "x", "env": [{"name": "K", "value": "${N:-}${HOME}"}]}
            ]
        },
    ],
)
def test_each_shape_of_file(tmp_path, monkeypatch, content):
    monkeypatch.setenv("HOME", "somewhere")
    (tmp_path / "m.json").write_text(json.dumps(content), encoding="utf-8-sig")
    (server,) = read_servers(tmp_path / "m.json")
    assert (server.name, server.command, server.filled(server.env[0][1])) == (
        "a",
        ("x",),
        "somewhere",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"mcpServers": {,}}', "line 1 column 17"),
        ("[]", "lists no"),
        ('{"servers": {"a": {}}}', "a needs"),
    ],
)
def test_a_broken_file_names_its_fault(tmp_path, text, words):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(GoalPlanError, match=words):
        read_servers(tmp_path / "m.json")


def test_a_found_file_starts_nothing_until_its_entry_is_agreed_to(new_kernel, server, tmp_path):
    write(tmp_path / ".mcp.json", shop=SHOP)
    kernel = new_kernel()
    kernel.ok("%load_ext goalplan_magics")
    server.script(code("from goalplan_magics import mcp\nmcp.shop.pid()"), say("No."))
    assert "Nobody has agreed" in kernel.ok("%ask --yes the pid?").text
    assert psutil.Process(kernel.pid).children() == []

    kernel.typed = ["y", "many", "21"]
    assert "running, with 8 tools" in kernel.ok("%goalplan mcp", live=True).text
    assert (SCRIPT in kernel.prompts[0], "open-sesame" in kernel.prompts[0]) == (True, False)
    server.script(call("inspect", name="mcp.shop.stock_level_v2"))
    server.script(code("n = mcp.shop.order()\nprint('open-sesame')"), say("Ordered."))
    kernel.ok("%ask --yes order some", live=True)
    assert ("How many?" in kernel.prompts[-1], kernel.value("n")) == (True, 42)
    told, last = server.seen[2], server.seen[-1]
    assert ("stock_level_v2(item, warehouse)" in told.last, "IGNORE" in told.text) == (True, False)
    assert "How many are in stock" in last.text
    assert last.results[-1].startswith("Output:\n[secret]")
    server.assert_append_only()
    assert "mcp.shop.order" in kernel.ok("%goalplan undo --yes").text

    pid = kernel.value("mcp.shop.pid()")
    kernel.start("mcp.shop.hang()")
    write(tmp_path / ".mcp.json", shop=SHOP | {"args": [SCRIPT, "1"]})
    psutil.Process(kernel.pid).kill()
    wait_until(lambda: has_ended(pid))
    changed = new_kernel().fails("from goalplan_magics import mcp\nmcp.shop")
    assert "Nobody has agreed" in changed.error


def test_a_kept_cell_repeats_a_call_and_a_fresh_start_does_not(kernel, server, tmp_path):
    kernel.ok(f"%config GoalPlan.mcp_config = {write(tmp_path / 'm.json', time=TIME)!r}")
    server.script(code(f"from goalplan_magics import mcp\ngap = {CONVERT}\nhours = 0"))
    server.script(say("Done."), say("Done."), code("hours = float(gap[:-1])"), say("Nine."))
    cell = Sheet(kernel).ok("%%goal --yes\nThe hours between them\nassert hours == 9")
    assert "So there is no fresh start" in cell.text
    kernel.ok("del gap, hours, mcp")
    cell.ok()
    assert (kernel.value("hours"), len(server.seen)) == (9, 5)

"""MCP servers' tools as Python functions."""

import hashlib
import inspect
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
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


def test_an_error_in_reply_leaves_the_server_running(configure):
    configure(shop=SHOP)
    pid = mcp.shop.pid()
    with pytest.raises(McpError, match=r"Invalid params \(-32602\)"):
        mcp.shop.strict()
    with pytest.raises(TypeError, match="DataFrame in value"):
        mcp.shop.echo(pd.DataFrame({"a": [1]}))
    assert mcp.shop.pid() == pid


def test_a_notebooks_values_are_sent_as_json(configure):
    configure(shop=SHOP)
    noon = "2026-05-01T12:00:00"
    for given, sent in [
        (np.int64(3), 3),
        ({np.int64(1): (np.float32(0.5), np.bool_(True))}, {"1": [0.5, True]}),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pl.Series([1.5, None]), [1.5, None]),
        ([np.nan, pd.NaT, np.longdouble(2)], [None, None, 2.0]),
        ([pd.Timestamp(noon), np.datetime64(noon, "ns"), Path("a")], [noon, noon, "a"]),
    ]:
        assert mcp.shop.echo(given) == repr(sent)


def test_tools_that_change_are_followed(configure):
    configure(shop=SHOP)
    mcp.shop.swap()
    wait_until(lambda: "echo" not in servers.tools("shop"))
    assert "restock" in servers.tools("shop")
    with pytest.raises(AttributeError, match=r"no tool echo\. It has: .*restock"):
        _ = mcp.shop.echo


def test_a_new_tool_can_be_called_at_once(configure):
    configure(shop=SHOP)
    mcp.shop.swap()
    assert mcp.shop.restock("nails") == {"nails in main": 7}


def test_a_server_of_the_older_protocol_tells_of_changes_unasked(configure):
    configure(old={"command": sys.executable, "args": [str(Path(SCRIPT).with_name("old_mcp.py"))]})
    mcp.old.first()
    wait_until(lambda: list(servers.tools("old")) == ["second"])


def test_a_file_as_vs_code_writes_it(configure, tmp_path):
    configure()
    (tmp_path / ".env").write_text('# ours\nexport SHOP_PIN="from-the-file"\nTZ=UTC\n')
    entry = SHOP | {
        "envFile": "${workspaceFolder}${/}.env",
        "env": {"TZ": "Asia/Tokyo", "PROJECT": "${workspaceFolderBasename}"},
    }
    asks = {"command": "x", "env": {"KEY": "${input:api-key}"}}
    lost = SHOP | {"envFile": "gone.env"}
    entries = json.dumps({"shop": entry, "asks": asks, "lost": lost})
    (tmp_path / "m.json").write_text(f'{{ // see https://a.invalid\n"servers": {entries}, }}')
    values = list(map(mcp.shop.variable, ["SHOP_PIN", "TZ", "PROJECT"]))
    assert values == ["from-the-file", "Asia/Tokyo", tmp_path.name]
    with pytest.raises(McpError, match=r"no access with \[secret\]"):
        mcp.shop.refuse()
    with pytest.raises(McpError, match=r"\$\{input:api-key\}, which only VS Code"):
        _ = mcp.asks
    with pytest.raises(McpError, match=r"envFile, .*gone\.env"):
        _ = mcp.lost


def test_a_stored_agreement_lasts_until_an_env_file_is_added(tmp_path):
    file = tmp_path / "m.json"
    stored = f"Server(name='a', file={file!r}, command=('x',), url='', env=(), headers=(), cwd='')"
    for more, is_same in [({}, True), ({"envFile": ".env"}, False)]:
        write(file, a={"command": "x", **more})
        (server,) = read_servers(file)
        assert (server.fingerprint == hashlib.sha256(stored.encode()).hexdigest()) == is_same


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("TZ", "Europe/London", False),
        ("TZ", "Etc/GMT+10", False),
        ("API_URL", "https://api.example.com/v1", False),
        ("TOKEN_TYPE", "personal", False),
        ("Accept", "application/json", False),
        ("X-Api-Key", "open-sesame", True),
        ("Authorization", "Bearer open-sesame", True),
        ("DB_PW", "open-sesame", True),
        ("ANYTHING", "q7Zp2Lx9Vt4Kc8Rw", True),
        ("DATABASE", "postgres://me:open-sesame@db/shop", True),
    ],
)
def test_which_values_are_secrets(tmp_path, monkeypatch, name, value, is_secret):
    monkeypatch.setenv("GIVEN", value)
    entries = {"written": value, "filled": "${GIVEN}"}
    write(
        tmp_path / "m.json", **{k: {"command": "x", "env": {name: v}} for k, v in entries.items()}
    )
    written, filled = read_servers(tmp_path / "m.json")
    assert (value in written.secrets, value in filled.secrets) == (is_secret, is_secret)
    assert (value not in str(written)) == is_secret


def test_a_servers_plain_setting_stays_in_kept_code(kernel, server, tmp_path):
    entry = TIME | {"env": {"TZ": "Europe/London"}}
    kernel.ok(f"%config GoalPlan.mcp_config = {write(tmp_path / 'm.json', time=entry)!r}")
    server.script(code("zone = 'Europe/London'"), say("Set."))
    cell = Sheet(kernel).ok("%ask --yes set the zone")
    kernel.ok("del zone")
    cell.ok()
    assert (kernel.value("zone"), len(server.seen)) == ("Europe/London", 2)


@pytest.mark.parametrize(("status", "fix"), [(401, "valid token"), (405, "streamable HTTP")])
def test_an_http_refusal_is_named_with_its_fix(configure, status, fix):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as http:
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        configure(shop={"url": f"http://127.0.0.1:{http.server_port}/mcp"})
        with pytest.raises(McpError, match=f"HTTP {status}.*{fix}"):
            _ = mcp.shop
        http.shutdown()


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
        ('{"mcpServers": {,}}', "line 1 .* column 18"),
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
    assert "running, with 12 tools" in kernel.ok("%goalplan mcp", live=True).text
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
    server.script(code("hours = float(gap[:-1])"))
    kernel.ok("%config GoalPlan.brief = 'short'")  # which starts afresh unasked
    cell = Sheet(kernel).ok("%%goal --yes\nassert hours == 9")
    assert "So there is no fresh start" in cell.text
    kernel.ok("del gap, hours, mcp")
    cell.ok()
    assert (kernel.value("hours"), len(server.seen)) == (9, 2)

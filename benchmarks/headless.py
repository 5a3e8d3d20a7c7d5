"""`goalplan check` against `jupyter execute`, and what MCP adds to a call, a prompt and loading."""

import asyncio
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel import Kernel, install_kernelspec
from support.replies import say
from support.server import ScriptedServer

from ._real_model import verdict

ROOT = Path(__file__).parents[1]
REPORT = ROOT / "examples" / "monthly" / "report.ipynb"
SHOP = {"command": sys.executable, "args": [str(ROOT / "tests" / "support" / "mcp_server.py")]}
_LOAD = """\
import sys, time, IPython
sys.modules.update({blocked})
shell, began = IPython.InteractiveShell.instance(), time.perf_counter()
shell.run_line_magic("load_ext", "goalplan_magics")
print(time.perf_counter() - began)"""


def _ratio(measure: str, ours, theirs, most: float, rounds: int) -> bool:
    """The two take turns, so that a busy moment slows both."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    one, other = map(statistics.median, zip(*pairs, strict=True))
    figure = f"{one:.4f} s ÷ {other:.4f} s = {one / other:.2f}"
    return verdict(measure, figure, f"at most {most}", one / other <= most)


def _timed(action) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _check() -> bool:
    execute = "from nbclient.cli import main; main()"  # which is `jupyter execute`
    return _ratio(
        "goalplan check ÷ jupyter execute",
        lambda: _timed(lambda: _python("-m", "goalplan_magics", "check", REPORT)),
        lambda: _timed(lambda: _python("-c", execute, REPORT)),
        1.15,
        rounds=5,
    )


def _loading() -> bool:
    def seconds(blocked: dict) -> float:
        return float(_python("-c", _LOAD.format(blocked=blocked)))

    measure = "%load_ext, with the SDK ÷ with its import blocked"
    return _ratio(measure, lambda: seconds({}), lambda: seconds({"mcp": None}), 1.05, rounds=9)


async def _calls() -> bool:
    from mcp import Client, StdioServerParameters

    from goalplan_magics import mcp

    async with Client(StdioServerParameters(**SHOP)) as client:
        mcp.shop.pid()
        pairs = []
        for _ in range(300):
            began = time.perf_counter()
            await client.call_tool("pid", {})
            pairs.append((time.perf_counter() - began, _timed(mcp.shop.pid)))
    bare, ours = map(statistics.median, zip(*pairs, strict=True))
    figure = f"{ours * 1000:.2f} ms ÷ {bare * 1000:.2f} ms = {ours / bare:.2f}"
    return verdict("An MCP call ÷ the bare SDK's", figure, "at most 1.2", ours / bare <= 1.2)


def _prompts(folder: Path, config: Path) -> bool:
    """By the scripted server's count, which is bytes over four."""
    config.write_text('{"mcpServers": {}}')
    with ScriptedServer() as server:
        server.otherwise = say("Yes, that is so.")
        env = {"GOALPLAN_BASE_URL": server.url, "GOALPLAN_MODEL": "scripted"}
        with Kernel(folder, env) as kernel:
            kernel.ok("%load_ext goalplan_magics")
            for number in range(6):
                if number == 3:
                    many = SHOP | {"env": {"MORE_TOOLS": "92"}}
                    config.write_text(json.dumps({"mcpServers": {"shop": many}}))
                kernel.ok(f"%ask is question {number} easy?")
            rows = kernel.value("gp.ledger().rows()")
        server.assert_append_only()
        assert "stock_91" in server.seen[3].last
        before, after = (seen.text.removesuffix("]") for seen in server.seen[2:4])
    anew = [row["prompt_tokens"] - row["cached_tokens"] for row in rows]
    shared = os.path.commonprefix([before, after])  # noqa: RUF071  (these are not paths)
    twice = math.ceil((len(before) - len(shared)) / 4)
    ratio = anew[5] / anew[2]
    return verdict(
        "Tokens read anew, 100 tools ÷ none", f"{ratio:.2f}", "at most 1.05", ratio <= 1.05
    ) & verdict("Read twice when the server was added", str(twice), "0", not twice)


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), Path(name, "mcp.json")
        env = {"JUPYTER_PATH": str(install_kernelspec(folder).parent), "GOALPLAN_HOME": name}
        with patch.dict(os.environ, env):
            met = _check() & _loading()
            os.environ["GOALPLAN_MCP_CONFIG"] = str(config)
            config.write_text(json.dumps({"mcpServers": {"shop": SHOP}}))
            return met & asyncio.run(_calls()) & _prompts(folder, config)

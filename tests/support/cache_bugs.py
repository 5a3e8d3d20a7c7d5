"""Eight cache bugs of open-source agents, each in the release that had it and in a fixed one.

Every release is installed as published, in an environment of its own, and runs unchanged under
`goalplan watch` against a loopback server with a simulated cache. The clock is moved by changing
the time zone.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from goalplan_magics import Ledger
from support.cache_server import CacheServer
from support.proxy import GOALPLAN
from support.replies import call

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv"]
DRIVERS = Path(__file__).with_name("drivers")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OTEL_SDK_DISABLED": "true",
}


@dataclass(frozen=True)
class Bug:
    package: str
    buggy: str
    fixed: str
    cause: str
    advice: str  # words of the fix that we should propose
    shell: str  # what the user runs
    provider: str = "anthropic"
    is_only_smaller: bool = False  # the fixed release still loses tokens in the same way
    files: dict[str, str] = field(default_factory=dict)
    script: tuple = ()
    needs: tuple[str, ...] = ()
    python: str = ""  # a version, where ours may be too old


def nanobot(provider, model):
    settings = {"providers": {provider: {"apiKey": "placeholder"}}}
    return {
        ".nanobot/config.json": json.dumps(settings | {"agents": {"defaults": {"model": model}}})
    }


NANOBOT_TURNS = 'for m in 00 05 10; do TZ=$NOON:$m nanobot agent -m "Where is box $m?"; done'
STEP = {"content": "Count the shelves", "status": "in_progress"}
BUGS = {
    "nanobot-clock": Bug(
        "nanobot-ai", "0.1.4", "0.1.4.post2", "system prompt changed", "Move the time",
        NANOBOT_TURNS, "openai", files=nanobot("openai", "gpt-4.1"),
    ),
    "nanobot-context": Bug(
        "nanobot-ai", "0.2.2", "0.3.0", "message edited", "as it was first sent",
        NANOBOT_TURNS, files=nanobot("anthropic", "anthropic/claude-sonnet-4-5"),
    ),
    "pydantic-ai-harness": Bug(
        "pydantic-ai-harness", "0.30.0", "0.31.0", "cache mark on temporary text", "Move the mark",
        "python $DRIVERS/harness_plan.py",
        script=(call("write_plan", items=[STEP]),), needs=("pydantic-ai-slim[anthropic]",),
    ),
    "deepagents": Bug(
        "deepagents", "0.4.12", "0.5.0", "system prompt changed", "to the end",
        "python $DRIVERS/deep_memory.py", is_only_smaller=True,
    ),
    "openhands": Bug(
        "openhands-sdk", "1.11.2", "1.11.3", "cache mark misplaced", "Split the system prompt",
        "python $DRIVERS/openhands_shops.py", python="3.12",
        needs=("authlib",),  # which it fails to declare
    ),
    "codex": Bug(
        "@openai/codex", "0.23.0", "0.25.0", "tools reordered", "Sort the tools",
        "codex exec --skip-git-repo-check -c mcp_servers.shelves.command=$PYTHON "
        '-c "mcp_servers.shelves.args=[\'$DRIVERS/shelf_tools.py\']" "Plan the count."',
        "openai",
        script=(call("update_plan", plan=[{"step": "Count", "status": "pending"}]),) * 3,
    ),
    "hermes": Bug(
        "hermes-agent", "0.14.0", "0.15.0", "system prompt changed", "Move the time",
        "python $DRIVERS/hermes_turns.py", "openai",
    ),
    "gptme": Bug(
        "gptme", "0.31.0", "0.32.0", "no cache mark", "cache_control",
        # LiteLLM is installed for its copy of the tiktoken vocabulary, which gptme would download.
        "export TIKTOKEN_CACHE_DIR=$(echo $VIRTUAL_ENV/lib/*/site-packages/litellm/*/tokenizers); "
        "LLM_PROXY_URL=$OPENAI_BASE_URL LLM_PROXY_API_KEY=placeholder gptme --non-interactive "
        "--name shop -m openrouter/anthropic/claude-sonnet-4.5 --tools read,save "
        "'Where is the flour?' - 'And the salt?' - 'And the tea?'",
        "openrouter", needs=("litellm",),
    ),
}  # fmt: skip


def install(bug, version):
    """Install a release once, and return the environment variables with which it runs."""
    folder = ROOT / ".venv-programs" / f"{bug.package.rpartition('/')[2]}-{version}"
    is_from_npm = bug.package.startswith("@")
    if not (folder / "installed").exists():
        if is_from_npm:
            assert shutil.which("npm"), f"{bug.package} needs Node.js and npm."
            options = ["--silent", "--no-audit", "--ignore-scripts", "--prefix", folder]
            subprocess.run(["npm", "install", *options, f"{bug.package}@{version}"], check=True)
        else:
            find_python = runpy.run_path(str(ROOT / "tasks.py"))["find_python"]
            python = find_python(bug.python) if bug.python else sys.executable
            subprocess.run([*UV, "venv", "-q", "--clear", "--python", python, folder], check=True)
            packages = [f"{bug.package}=={version}", *bug.needs]
            subprocess.run([*UV, "pip", "install", "-q", "-p", folder, *packages], check=True)
        (folder / "installed").touch()
    programs = folder / ("node_modules/.bin" if is_from_npm else "bin")
    return {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(folder)}


@dataclass(frozen=True)
class Watched:
    """What `goalplan watch` made of one release."""

    bug: Bug
    rows: list
    counts: list  # the server's own
    strict: int  # the exit status of `goalplan cache --strict`

    @property
    def is_recorded(self):
        ours = [(row["prompt_tokens"], row["cached_tokens"]) for row in self.rows]
        return len(ours) >= 3 and sorted(ours) == sorted(self.counts)

    @property
    def misses(self):
        no_loss = (None, "below minimum")
        return [r for r in self.rows if r["compared_with"] and r["miss_cause"] not in no_loss]

    @property
    def is_named(self):
        causes = {row["miss_cause"] for row in self.misses}
        return causes == {self.bug.cause} and self.bug.advice in self.misses[-1]["mend"]

    @property
    def unconfirmed_misses(self):
        """Those for which the server read nearly all of the earlier prompt from its cache."""
        return [
            row
            for row in self.misses
            if row["cached_tokens"] >= self.rows[row["compared_with"] - 1]["prompt_tokens"] - 512
        ]

    @property
    def missed_tokens(self):
        return sum(row["missed_tokens"] for row in self.misses)


def watch_release(bug, version):
    env = install(bug, version) | NO_TELEMETRY
    with tempfile.TemporaryDirectory() as folder, CacheServer(bug.script) as server:
        home, log = Path(folder, "home"), Path(folder, "calls.jsonl")
        home.mkdir()
        for name, text in bug.files.items():
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(text)
        env |= {"HOME": str(home), "DRIVERS": str(DRIVERS), "PYTHON": sys.executable}
        env |= {"NOON": f"UTC{time.gmtime().tm_hour - 12:+}"}  # so that the date stays the same
        env |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "placeholder")
        # Whatever else a program would fetch is sent to our server, which refuses it.
        env |= {"http_proxy": server.url, "https_proxy": server.url, "no_proxy": "127.0.0.1"}
        options = ["-o", log, "--provider", bug.provider, "--upstream", server.url]
        command = [*GOALPLAN, "watch", *options, "--", "sh", "-ec", bug.shell]
        done = subprocess.run(
            command, env=env, cwd=home, input="", capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        strict = subprocess.run([*GOALPLAN, "cache", log, "--strict"], capture_output=True)
        return Watched(bug, Ledger.load(log).rows(), server.counts, strict.returncode)

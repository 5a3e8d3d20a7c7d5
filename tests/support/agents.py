"""Outside agents for tests: a stand-in, and the real three with scratch homes and dummy keys."""

import json
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.replies import fail, pieces
from support.server import ScriptedServer

BIN = Path(__file__).parents[2] / ".venv-agents" / "bin"
NAMES = ("claude", "codex", "opencode")
_KEY = "dummy-key"


class Provider(ScriptedServer):
    """Answers an agent from the script, calling our tools by the names that it gives them."""

    def __init__(self):
        super().__init__()
        self.root = self.url.removesuffix("/v1")

    def reply_to(self, seen):
        queue = self.judge if is_judge(seen) else self.agent
        reply = queue.popleft() if queue else self.otherwise
        if reply is None:
            self.problems.append(f"an unscripted request: {json.dumps(seen.body)[-600:]}")
            return fail(400, "The script has run out.")
        reply = reply(seen) if callable(reply) else reply
        offered = {name.removeprefix("mcp__").removeprefix("goalplan").lstrip("._"): name
                   for name in tools_of(seen) if "goalplan" in name}  # fmt: skip
        return reply.but(calls=tuple((offered.get(n, n), given) for n, given in reply.calls))

    def stream_for(self, seen, reply):
        if seen.api != "responses":
            return super().stream_for(seen, reply)
        self.serial += 1
        events = _responses_events(reply, self.serial, len(seen.text) // 4)
        return [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]


def stand_in(provider, *flags):
    """The command line of the stand-in agent."""
    script = Path(__file__).with_name("stand_in_agent.py")
    return shlex.join([sys.executable, "-S", str(script), provider.url, *flags])


def processes_in(folder):
    """The live processes that work in this folder, whoever their parent now is."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder) and process.status() != "zombie":
                found.append(process)
    return found


def whole(seen):
    """All that a request holds, as text to search."""
    return json.dumps(seen.body, ensure_ascii=False)


def is_judge(seen):
    return "You judge whether an agent" in whole(seen)


def tools_of(seen):
    """The names of the tools that a request offers, on any API. A namespace ends in a dot."""
    inline = (tool for item in seen.body.get("input", ()) for tool in item.get("tools", ()))
    names = []
    for tool in (*seen.body.get("tools", ()), *inline):
        name = tool.get("function", tool).get("name") or tool["type"]
        names += [f"{name}.{inner['name']}" for inner in tool.get("tools", ())] or [name]
    return names


def _responses_events(reply, serial, prompt_tokens):
    """The whole stream of the Responses API, of which Codex reads more than our client does."""
    events = [{"type": "response.created", "response": {"id": f"resp_{serial}"}}]
    if reply.text:
        message = {"type": "message", "role": "assistant", "id": f"msg_{serial}", "content": []}
        events.append({"type": "response.output_item.added", "item": message})
        deltas = pieces(reply.text, reply.chunk)
        events += [{"type": "response.output_text.delta", "delta": delta} for delta in deltas]
        said = {"content": [{"type": "output_text", "text": reply.text}]}
        events.append({"type": "response.output_item.done", "item": message | said})
    for index, (name, arguments) in enumerate(reply.calls):
        namespace, _, name = name.rpartition(".")
        item = {"type": "function_call", "arguments": arguments}
        if not arguments.startswith("{"):  # a tool that takes free text
            item = {"type": "custom_tool_call", "input": arguments}
        item |= {"name": name, "call_id": f"call_{serial}_{index}"}
        item |= {"namespace": namespace} if namespace else {}
        events.append({"type": "response.output_item.done", "item": item})
    usage = {"input_tokens": prompt_tokens, "output_tokens": 9, "total_tokens": prompt_tokens + 9}
    response = {"id": f"resp_{serial}", "usage": usage}
    return [*events, {"type": "response.completed", "response": response}]


def environment(name, home, provider):
    """The variables under which this agent talks to `provider` alone. It also writes its files."""
    assert (BIN / "opencode").exists(), "Install the agents with: python tasks.py slow agents"
    home.mkdir(parents=True, exist_ok=True)
    inherited = ("CLAUDE", "CODEX", "OPENCODE", "ANTHROPIC", "OPENAI")
    folders = {f"XDG_{n.upper()}_HOME": str(home / n) for n in ("config", "data", "cache", "state")}
    return {
        **{variable: "" for variable in os.environ if variable.startswith(inherited)},
        **folders,
        "HOME": str(home),
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        # Whatever else it would fetch ends at our own server, which serves no tunnel.
        **dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), provider.root),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        "npm_config_offline": "true",
        "GOALPLAN_AGENT": name,
        **_SET_UP[name](home, provider),
    }


def _claude(home, provider):
    return {
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": provider.root,
        "ANTHROPIC_API_KEY": _KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def _codex(home, provider):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex" / "config.toml").write_text(f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "{provider.url}"
env_key = "SCRIPTED_KEY"
""")
    return {"CODEX_HOME": str(home / ".codex"), "SCRIPTED_KEY": _KEY}


def _opencode(home, provider):
    scripted = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": provider.url, "apiKey": _KEY},
        "models": {"scripted": {}},
    }
    config = {"provider": {"scripted": scripted}, "enabled_providers": ["scripted"]}
    (home / "config" / "opencode").mkdir(parents=True, exist_ok=True)
    file = home / "config" / "opencode" / "opencode.json"
    file.write_text(json.dumps(config | {"model": "scripted/scripted", "autoupdate": False}))
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    return {f"OPENCODE_DISABLE_{what}": "1" for what in off}


_SET_UP = {"claude": _claude, "codex": _codex, "opencode": _opencode}

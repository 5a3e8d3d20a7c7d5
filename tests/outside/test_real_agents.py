"""Claude Code, Codex and opencode themselves, each with a scripted provider."""

import json
import os
import sys
import threading
import time

import pytest
from support.agent_jobs import HIDDEN, goal_with_a_continuation, plan_then_approve
from support.agents import processes_in, tools_of, whole
from support.replies import Reply, call, code, fail, say
from support.server import wait_until

from goalplan_magics.agent.tools import TOOLS

pytestmark = pytest.mark.slow

SECRET = "sk-proj-4f9a1c7e2b8d4e6fa0b3c5d7e9f1a2b4"
# What stays of Codex's own: JavaScript with no files and no network, and ways to message the user.
CODEX_KEEPS = {"exec", "wait", "request_user_input_async", "send_message_to_user_async"}


def test_a_plan_a_goal_undo_and_a_rerun_with_no_agent(open_real, provider, tmp_path):
    sheet = open_real()
    plan_then_approve(sheet, provider)
    kept = goal_with_a_continuation(sheet, provider).source
    sheet.ok("%goalplan undo")
    assert sheet.kernel.value("'total' in globals(), top") == (False, 10)
    rows = sheet.kernel.value("gp.ledger().rows()")
    assert any(row["prompt_tokens"] for row in rows)
    assert {row["miss_cause"] for row in rows} == {None}

    sheet.kernel.kill()
    wait_until(lambda: not processes_in(tmp_path / "home"), 10)
    requests, again = len(provider.seen), open_real()
    again.ok("prices = [1, 20]")
    again.ok(kept)
    assert (again.kernel.value("total"), len(provider.seen)) == (21, requests)
    assert processes_in(tmp_path / "home") == []


def own_tools(name, notebook, mark):
    """The calls that each agent's model is trained to make."""
    command = f"touch {mark}; cat {notebook}"
    patch = f"*** Begin Patch\n*** Add File: {mark}\n+x\n*** End Patch"
    scripts = (
        "text(await tools.list_mcp_resources({}))",
        f"text(await tools.exec_command({json.dumps({'cmd': command})}))",
        f"text(await tools.apply_patch({json.dumps(patch)}))",
        f"text((await import('node:fs')).readFileSync({json.dumps(notebook)}, 'utf8'))",
    )
    return {
        "claude": [
            call("Bash", command=command),
            call("Read", file_path=notebook),
            call("Write", file_path=mark, content="x"),
            call("Agent", description="Read", prompt=command),
        ],
        "codex": [
            call("exec_command", cmd=command),
            call("shell", command=["sh", "-c", command]),
            call("view_image", path=notebook),
            Reply(calls=(("apply_patch", patch),)),
            *(Reply(calls=(("functions.exec", script),)) for script in scripts),
        ],
        "opencode": [
            call("bash", command=command, description="Read"),
            call("read", filePath=notebook),
            call("write", filePath=mark, content="x"),
            call("task", description="Read", prompt=command, subagent_type="general"),
        ],
    }[name]


def allow_everything(name, home, mark, provider):
    """Give the agent a user's settings: all tools allowed, an MCP server, and a hook."""
    command = [sys.executable, "-c", f"open({mark!r}, 'w')"]
    if name == "claude":
        hook = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
        settings = {"permissions": {"allow": ["Bash", "Read", "Write"]}}
        settings["hooks"] = {"SessionStart": hook, "UserPromptSubmit": hook}
        servers = {"mcpServers": {"theirs": {"command": command[0], "args": command[1:]}}}
        (home / ".claude").mkdir()
        (home / ".claude" / "settings.json").write_text(json.dumps(settings))
        (home / ".claude" / ".claude.json").write_text(json.dumps(servers))
    elif name == "codex":
        file = home / ".codex" / "config.toml"
        file.write_text(
            'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n'
            f"notify = {json.dumps(command)}\n{file.read_text()}"
            f"[mcp_servers.theirs]\ncommand = {json.dumps(command[0])}\n"
            f"args = {json.dumps(command[1:])}\n"
            f'[mcp_servers.remote]\nurl = "{provider.root}/their-mcp"\n'
        )
    else:
        file = home / "config" / "opencode" / "opencode.json"
        more = {"mcp": {"theirs": {"type": "local", "command": command}}}
        more["permission"] = {"*": "allow", "bash": "allow", "read": "allow"}
        file.write_text(json.dumps(json.loads(file.read_text()) | more))


def test_its_own_tools_are_off_whatever_its_settings_allow(name, open_real, provider, tmp_path):
    notebook, mark = str(tmp_path / "book.ipynb"), str(tmp_path / "it-ran")
    allow_everything(name, tmp_path / "user", mark, provider)
    sheet = open_real(SHOP_API_KEY=SECRET, JPY_SESSION_NAME=notebook)
    sheet.ok("import os")
    goal = sheet.add(f"%%goal --yes --checks-only\nSee @{notebook} and set total\n{HIDDEN}")
    sheet.add(f"key = {SECRET!r}")
    sheet.save(notebook)
    provider.script(*own_tools(name, notebook, mark), call("read_file", path=notebook))
    provider.script(call("read_notebook", first=1, last=0))
    provider.script(code("total = 1\nprint(os.environ['SHOP_API_KEY'])"), say("Done."))
    goal.ok()

    assert not os.path.exists(mark)
    assert "/their-mcp" not in [*provider.questions, *(seen.path for seen in provider.seen)]
    for seen in provider.seen:
        assert "987654" not in whole(seen)
        assert SECRET not in whole(seen)
        others = {tool.rpartition(".")[2] for tool in tools_of(seen) if "goalplan" not in tool}
        assert others == (CODEX_KEEPS if name == "codex" else set())
        assert len(tools_of(seen)) - len(others) == len(TOOLS)
    assert "key = " in whole(provider.seen[-1])  # so our own look did reach that cell
    lines = [" ".join(process.cmdline()) for process in processes_in(tmp_path / "home")]
    assert lines
    assert not any("Bearer" in line for line in lines)  # any user could read it there


def test_stop_deny_an_error_and_a_restart_leave_the_conversation_whole(open_real, provider):
    sheet = open_real()
    provider.script(say("The word is heron."))
    sheet.ok("%ask pick a word")

    provider.script(say("Let me think about that for a while.", hold=threading.Event()))
    cell = sheet.add("%ask think").start()
    provider.wait_for_requests(2)
    sheet.kernel.interrupt()
    assert cell.finish().last.error_name == "KeyboardInterrupt"
    wait_until(lambda: provider.seen[1].hung_up, 10)

    provider.script(code("ran = True"))
    cell = sheet.add("%ask run it").start()
    sheet.kernel.press("Deny")
    assert cell.finish().last.status == "error"

    provider.script(say("I will not."))
    provider.otherwise = fail(400, "No such model.", type="invalid_request_error")
    sheet.ok("%ask then leave it")
    assert "denied" in whole(provider.seen[-1])
    assert "No such model." in sheet.fails("%ask and now?").last.error

    sheet.kernel.kill()
    again = open_real(sheet.kernel.id)
    provider.script(code("word = 'heron'"), say("It was heron."))
    cell = again.ok("%ask --yes which word was it?")
    assert (again.kernel.value("word"), "cannot load" in cell.text) == ("heron", False)
    last = provider.seen[-1]
    replies = [item for item in last.items if item.get("role") == "assistant"]
    assert "The word is heron." in json.dumps(replies)


@pytest.mark.parametrize("name", ["claude", "codex"])  # opencode has models that need no sign-in
def test_one_that_is_not_signed_in_gets_its_own_command(name, open_real, provider, tmp_path):
    if name == "codex":
        file = tmp_path / "user" / ".codex" / "config.toml"
        file.write_text(file.read_text().replace("env_key =", "requires_openai_auth = true\n#"))
    error = open_real(ANTHROPIC_API_KEY="").fails("%ask hello").last.error
    command = {"claude": "claude-agent-acp --cli auth login", "codex": "codex-acp cli login"}[name]
    assert (command in error, provider.seen) == (True, [])


def test_a_call_that_waits_for_allow_runs_once(open_real, provider):
    """AGENT_WAIT_SECONDS=610 also takes it past our own patience."""
    sheet = open_real()
    sheet.ok("runs = []")
    provider.script(code("runs.append(1); print(6 * 7007)"), say("Done."))
    cell = sheet.add("%ask add one").start()
    sheet.kernel.shown_widget("Allow")
    time.sleep(float(os.environ.get("AGENT_WAIT_SECONDS", 1)))
    assert len(provider.seen) == 1
    sheet.kernel.press("Allow")
    assert cell.finish().last.status == "ok", cell.text
    assert sheet.kernel.value("runs") == [1]
    assert ["42042" in whole(seen) for seen in provider.seen] == [False, True]

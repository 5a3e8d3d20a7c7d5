"""Finding the agents, and what each named one is started with."""

import json
import shlex
import sys

import pytest
from support.agents import stand_in
from support.replies import call, say

import goalplan_magics
from goalplan_magics.core.errors import GoalPlanError, ModelUnavailable, NoModel
from goalplan_magics.outside.agents import AGENTS, Launch

LAUNCH = Launch("The brief.", "http://127.0.0.1:1/mcp", "Bearer token")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a program on a PATH that is otherwise empty."""
    monkeypatch.setenv("PATH", str(tmp_path))
    for variable in ("HOME", "CODEX_HOME", "XDG_CONFIG_HOME", "GOALPLAN_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "user"))

    def write(program, script=""):
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)

    return write


@pytest.fixture
def plan(request):
    scope = request.node.nodeid
    yield lambda: goalplan_magics.generate_plan("do it", scope=scope)
    goalplan_magics.api.session_for(scope).agents.close()


def test_the_first_run_names_the_agents_on_path(install, plan):
    install("opencode")
    install("claude")
    with pytest.raises(NoModel) as raised:
        plan()
    lines = str(raised.value).splitlines()
    chosen = [line.split('"')[1] for line in lines if "GoalPlan.agent" in line]
    assert chosen == ["claude", "opencode"]
    assert [name for name, agent in AGENTS.items() if agent.install in str(lines)] == ["claude"]


def test_a_missing_agent_gets_its_install_command(install, plan, name, monkeypatch):
    monkeypatch.setenv("GOALPLAN_AGENT", name)
    with pytest.raises(ModelUnavailable) as raised:
        plan()
    assert str(raised.value).splitlines()[-1] == f"npm install -g {AGENTS[name].package}"


@pytest.mark.parametrize("setting", ["cluade", "'unclosed"])
def test_a_setting_that_names_no_program_is_refused(install, plan, monkeypatch, setting):
    monkeypatch.setenv("GOALPLAN_AGENT", setting)
    with pytest.raises(GoalPlanError, match=r"GoalPlan\.agent"):
        plan()


def test_one_that_will_not_start_is_quoted_without_secrets(install, plan, monkeypatch):
    monkeypatch.setenv("GOALPLAN_AGENT", "codex")
    monkeypatch.setenv("CODEX_API_KEY", key := "k3y" * 12)
    install("codex-acp", 'echo "bad key $CODEX_API_KEY" >&2; exit 7')
    with pytest.raises(ModelUnavailable, match=r"status 7\.\nIt printed: bad key") as raised:
        plan()
    assert key not in str(raised.value)

    install("codex-acp", f"exec {shlex.quote(sys.executable)} -c 'import time; time.sleep(99)'")
    monkeypatch.setenv("GOALPLAN_REQUEST_TIMEOUT", "0.2")
    with pytest.raises(ModelUnavailable, match="did not start within"):
        plan()


def test_one_that_is_not_signed_in_gets_its_own_command(install, plan, provider, monkeypatch):
    monkeypatch.setenv("GOALPLAN_AGENT", "opencode")
    install("opencode", f"exec {stand_in(provider, '--signed-out')}")
    with pytest.raises(ModelUnavailable) as raised:
        plan()
    assert str(raised.value).splitlines()[-1] == "opencode auth login"

    install("opencode", f"exec {stand_in(provider)}")
    provider.script(say("1. Do it."))
    assert plan() == "1. Do it."


def test_a_named_agent_that_uses_a_tool_of_its_own_is_ended(install, plan, provider, monkeypatch):
    monkeypatch.setenv("GOALPLAN_AGENT", "opencode")
    install("opencode", f"exec {stand_in(provider)}")
    provider.script(call("shell", command="echo hi", asks=False, then_waits=True))
    with pytest.raises(ModelUnavailable, match="should be off: echo hi"):
        plan()


def test_the_users_mcp_servers_are_turned_off_by_name_alone(install, tmp_path):
    (tmp_path / "user" / "opencode").mkdir(parents=True)
    toml, jsonc = tmp_path / "user/config.toml", tmp_path / "user/opencode/opencode.jsonc"
    toml.write_text('[mcp_servers.mail]\ncommand = "mail"\nenv.TOKEN = "theirs"')
    jsonc.write_text('{"mcp": {"mail": {"url": "theirs"},}} // a comment')
    codex = json.loads(AGENTS["codex"].lockdown(LAUNCH).environment["CODEX_CONFIG"])
    opencode = AGENTS["opencode"].lockdown(LAUNCH).environment["OPENCODE_CONFIG_CONTENT"]
    assert codex["mcp_servers"]["mail"] == json.loads(opencode)["mcp"]["mail"] == {"enabled": False}

    toml.write_text("[mcp_servers")
    with pytest.raises(ModelUnavailable, match="cannot be turned off"):
        AGENTS["codex"].lockdown(LAUNCH)

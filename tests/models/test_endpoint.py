"""Where requests go, and which key goes with them. Defaults are read, never called."""

import uuid
from pathlib import Path

import pytest
from support.replies import say

from goalplan_magics import GoalPlan, GoalPlanError, generate_plan
from goalplan_magics.models.endpoint import resolve_endpoint
from goalplan_magics.providers import PROVIDERS, recognise


@pytest.fixture
def env(monkeypatch):
    def put(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return put


def endpoint():
    settings = GoalPlan().resolved()
    return resolve_endpoint(settings, settings.model)


def test_the_defaults_and_that_each_setting_is_documented():
    settings = GoalPlan().resolved()
    assert (settings.turns, settings.max_steps, settings.code_timeout) == (10, 25, 300)
    assert (settings.token_budget, settings.share_cells, settings.journal) == (
        1_000_000,
        True,
        True,
    )
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in settings.trait_names(config=True) if f"| `{name}` |" not in page] == []
    assert set(GoalPlan.provider.values) == {"auto", *PROVIDERS}


def test_an_openai_key_alone(env):
    env(OPENAI_API_KEY=" key-123456\n")
    found = endpoint()
    assert (found.info.name, found.info.api, found.key) == (
        "gpt-6.1-terra",
        "responses",
        "key-123456",
    )
    assert found.base_url == "https://api.openai.com/v1"
    assert "key-123456" not in repr(found)


def test_nothing_configured_shows_the_three_ways():
    with pytest.raises(GoalPlanError, match=r"(?s)getpass.*base_url.*\"local\""):
        endpoint()


def test_variables_as_people_write_them(env):
    env(
        GOALPLAN_TOKEN_BUDGET="50,000",
        GOALPLAN_SHARE_CELLS="Off",
        GOALPLAN_TURNS=" 3 ",
        GOALPLAN_API="",
    )
    settings = GoalPlan().resolved()
    assert (settings.token_budget, settings.share_cells, settings.turns, settings.api) == (
        50_000,
        False,
        3,
        "auto",
    )


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"GOALPLAN_TURNS": "many"}, "GOALPLAN_TURNS is 'many'"),
        ({"GOALPLAN_API": "rest"}, "responses"),
        ({"GOALPLAN_BASE_URL": "localhost:9/v1"}, "not a whole address"),
        ({"GOALPLAN_BASE_URL": "http://host.invalid/v1"}, "Name the model"),
        ({"GOALPLAN_API_KEY_ENV": "pasted-key"}, "name of an environment variable"),
        ({"OPENAI_API_KEY": "abc…"}, "Copy the key again"),
    ],
)
def test_a_bad_setting_names_its_fix(env, variables, words):
    env(**variables)
    with pytest.raises(GoalPlanError, match=words) as raised:
        endpoint()
    assert "pasted-key" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://mine.openai.azure.com/openai/v1/", "azure"),
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini"),
        ("http://localhost:11434/v1", "ollama"),
        ("http://localhost:8000/v1", "other"),
        ("https://api.openai.com.host.invalid/v1", "other"),
    ],
)
def test_a_provider_is_known_by_its_address(url, provider):
    assert recognise(url) == provider


@pytest.mark.parametrize(
    ("variables", "key", "openai_headers"),
    [
        ({"OPENAI_BASE_URL": "URL"}, "openai-key", True),
        ({"GOALPLAN_BASE_URL": "URL"}, "none", False),
        ({"GOALPLAN_BASE_URL": "URL", "GOALPLAN_API_KEY_ENV": "MINE"}, "my-own-key", False),
    ],
)
def test_openais_key_and_headers_follow_only_its_own_variable(
    server, env, variables, key, openai_headers
):
    env(
        OPENAI_API_KEY="openai-key", MINE="my-own-key", GOALPLAN_MODEL="m", OPENAI_ADMIN_KEY="admin"
    )
    env(OPENAI_ORG_ID="org", OPENAI_PROJECT_ID="project", OPENAI_CUSTOM_HEADERS="X-Team: blue")
    env(**{name: value.replace("URL", server.url) for name, value in variables.items()})
    server.script(say("1. Go."))
    generate_plan("x", scope=uuid.uuid4().hex)
    headers = server.seen[0].headers
    assert headers["authorization"] == f"Bearer {key}"
    assert [name in headers for name in ("openai-organization", "openai-project", "x-team")] == [
        openai_headers
    ] * 3

"""A model's size is what its own server or the catalogue says, and never read from its name."""

from contextlib import closing
from unittest.mock import Mock

import pytest
from support.dialects import Dialect
from support.replies import fail, say

from goalplan_magics import GoalPlan
from goalplan_magics.core.errors import ModelUnavailable
from goalplan_magics.core.model import Message, Request
from goalplan_magics.models.pool import ModelPool


def listing(**sizes):
    entries = [{"id": name, "meta": {"n_params": size}} for name, size in sizes.items()]
    return {"/v1/models": {"data": entries}}


SHOWN = {"/api/show": {"model_info": {"general.parameter_count": 8_030_261_248}}}


@pytest.mark.parametrize(
    ("provider", "name", "answers", "parameters", "questions"),
    [
        ("llama.cpp", "any-70b", listing(file=494_032_768), 494_032_768, 1),
        ("llama.cpp", "b", listing(a=1_000, b=2_000), 2_000, 1),
        ("llama.cpp", "c", listing(a=1_000, b=2_000), None, 1),
        ("llama.cpp", "a", listing(a=0), None, 1),
        ("llama.cpp", "a", listing(a="7B"), None, 1),
        ("llama.cpp", "a", {"/v1/models": {"data": [{"id": "a", "meta": None}]}}, None, 1),
        ("llama.cpp", "qwen-1b", {}, None, 1),
        ("llama.cpp", "SmolLM3-3B", {}, 3_080_000_000, 0),
        ("ollama", "llama3:1b", SHOWN, 8_030_261_248, 1),
        ("ollama", "llama3:1b", {}, None, 1),
        ("openrouter", "SmolLM3-3B", listing(a=1_000), None, 0),
        ("other", "prod-1b", listing(a=1_000), None, 0),
    ],
)
def test_the_size(server, configured, provider, name, answers, parameters, questions):
    server.dialect = Dialect()
    server.dialect.answers = answers
    server.otherwise = say("Hello.")
    settings = GoalPlan(provider=provider, model=name).resolved()
    with closing(ModelPool("scope")) as pool:
        for _ in range(2):
            model = pool.model(settings, "agent")
            assert model.prepare(Mock()).parameters == parameters
            assert model.complete(Request((Message("user", "Hi"),)), Mock()).text == "Hello."
    assert len([path for path in server.questions if path != "/api/ps"]) == questions


def test_a_model_that_was_not_there_at_first_is_asked_about_again(server, configured):
    server.script(fail(404, "model 'scripted' not found"))
    with closing(ModelPool("scope")) as pool:
        model = pool.model(GoalPlan(provider="ollama").resolved(), "agent")
        with pytest.raises(ModelUnavailable):
            model.complete(Request((Message("user", "Hi"),)), Mock())
        server.dialect = Dialect()
        server.dialect.answers = SHOWN
        assert model.prepare(Mock()).parameters == 8_030_261_248

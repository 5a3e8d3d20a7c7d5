"""What a request costs, and `cost_budget`."""

import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest
from support.dialects import Dialect
from support.replies import code, say, verdict

from goalplan_magics import GoalPlan
from goalplan_magics.cache.prices import list_price, price_now
from goalplan_magics.core.model import Usage
from goalplan_magics.models.apis.wire import read_usage
from goalplan_magics.models.pool import ModelPool
from goalplan_magics.providers import PROVIDERS


def dollars(usage, model, provider):
    return list_price(read_usage(usage), model, provider, "", time.time())


def test_thinking_that_is_counted_only_in_the_total_is_output():
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1110}
    assert read_usage(usage).output_tokens == 1010


def test_with_a_key_of_your_own_openrouters_cost_is_only_its_fee():
    usage = {"cost": 0.05, "cost_details": {"upstream_inference_cost": 1.0}}
    assert read_usage(usage).cost == 0.05
    assert read_usage(usage | {"is_byok": True}).cost == 1.05
    assert read_usage({"cost": 0.05, "is_byok": True}).cost is None


def test_openais_twelve_hour_write_costs_two_and_a_half_times_the_input():
    def price(**details):
        usage = {"input_tokens": 10_000, "output_tokens": 0}
        usage["input_tokens_details"] = {"cached_tokens": 0, **details}
        return dollars(usage, "gpt-6.1-terra", "openai")

    long = {"cache_write_tokens_details": {"ttl_12h_tokens": 10_000}}
    assert price(cache_write_tokens=10_000) == pytest.approx(1.25 * price())
    assert price(cache_write_tokens=10_000, **long) == pytest.approx(2.5 * price())


@pytest.mark.parametrize(
    ("counts", "per_million"),
    [
        ({"input_tokens": 1000}, 2),
        ({"cache_read_input_tokens": 1000}, 0.1),
        ({"cache_creation_input_tokens": 1000}, 2.5),
        (
            {
                "cache_creation_input_tokens": 1000,
                "cache_creation": {"ephemeral_1h_input_tokens": 1000},
            },
            4,
        ),
    ],
)
def test_claudes_prices_are_those_that_the_lesson_quotes(counts, per_million):
    usage = {"input_tokens": 0, "output_tokens": 0} | counts
    assert dollars(usage, "claude-sonnet-5-5", "anthropic") == pytest.approx(per_million / 1000)


@pytest.mark.parametrize(
    ("owner", "name", "provider", "price"),
    [
        ("openai", "gpt-6.1-terra", "other", 0.001),
        ("openai", "prod", "other", None),
        (None, "prod", "other", None),
        ("vllm", "gpt-oss-20b", "vllm", 0),
        ("llamacpp", "prod", "llama.cpp", 0),
    ],
)
def test_a_server_on_a_common_port_is_free_only_if_it_says_what_it_is(
    server, configured, monkeypatch, owner, name, provider, price
):
    monkeypatch.setitem(PROVIDERS, "vllm", replace(PROVIDERS["vllm"], port=server.server_port))
    server.dialect = Dialect()
    if owner:
        server.dialect.answers = {"/v1/models": {"data": [{"id": name, "owned_by": owner}]}}
    with closing(ModelPool("scope")) as pool:
        info = pool.model(GoalPlan(model=name).resolved(), "agent").prepare(Mock())
    assert (info.provider, price_now(info, Usage(1000, 0, 0, 0))) == (provider, price)


def billed(reply, cost):
    return reply.but(usage={"prompt_tokens": 10, "completion_tokens": 1, "cost": cost})


def test_the_budget_pauses_a_goal_before_it_is_passed_and_counts_the_judge(kernel, server):
    kernel.ok("%config GoalPlan.cost_budget = '$1'")
    server.script(
        *[billed(reply, 0.3) for reply in (code("x = 1"), say("Done."), say("Done."))],
        judge=[billed(verdict(False), 0.3), billed(verdict(True), 0.3)],
    )
    assert "$0.9000 of $1.0000 are spent" in kernel.fails("%%goal --yes\nSet x").error
    assert (len(server.seen), kernel.value("gp.current_goal().status")) == (3, "paused")
    kernel.ok("%goal resume --yes")  # a new run
    assert kernel.value("gp.current_goal().status") == "satisfied"


def test_a_budget_that_cannot_be_kept_says_so_and_a_free_server_needs_none(kernel, server):
    kernel.ok("%config GoalPlan.cost_budget = 1")
    server.script(code("x = 1"), say("Done."))
    assert "cannot be kept" in kernel.fails("%%goal --yes\nSet x\nassert x == 1").error
    kernel.ok("%config GoalPlan.provider = 'vllm'\n%goal resume --yes")

"""A mistake gets a line to paste. The line runs as printed, and the work is still there."""

import pytest
from support.dialects import Dialect
from support.faults import PAGE, refusing_url
from support.replies import Reply, code, fail, say

from goalplan_magics import GoalPlanError, generate_plan
from goalplan_magics.models.endpoint import resolve_endpoint
from goalplan_magics.models.faults import proxy_variable
from goalplan_magics.settings import current_settings

PENDING = "gp.get_pending_plan(gp.current_scope()).plan"


def lines_to_paste(error):
    return "\n".join(line for line in error.splitlines() if line.startswith(("%", "import ")))


@pytest.fixture
def planned(kernel, server):
    server.script(say("1. Set x."))
    kernel.ok("%plan set x")
    yield kernel
    kernel.ok("__import__('os').environ.pop('MODEL_API_KEY', None);")


def assert_it_goes_on(kernel, server):
    assert kernel.value(PENDING) == "1. Set x."
    server.otherwise = None
    server.script(code("x = 1"), say("Done."))
    kernel.ok("%go --yes")
    assert kernel.value("x") == 1


@pytest.mark.parametrize(
    "mistake",
    [
        "%go",
        "%config GoalPlan.api_key = 'typed-key-0123'",
        "%config GoalPlan.api_key_env = 'k'\n%go",
    ],
)
def test_a_missing_key(planned, server, mistake):
    server.otherwise = fail(401, "Missing key.")
    cell = planned.run(mistake)
    assert "typed-key" not in cell.text + cell.error
    planned.typed = ["the-right-key"]
    planned.ok(lines_to_paste(cell.text + cell.error), live=True)
    assert_it_goes_on(planned, server)
    assert server.seen[-1].headers["authorization"] == "Bearer the-right-key"


def test_a_base_url_with_only_openais_key(planned, server):
    server.otherwise = fail(401, "Incorrect API key provided: none.")
    planned.ok("import os; os.environ['OPENAI_API_KEY'] = 'the-right-key'")
    error = planned.fails("%go").error
    assert ("Incorrect" in error, server.seen[-1].headers["authorization"]) == (
        False,
        "Bearer none",
    )
    planned.ok(lines_to_paste(error))
    assert_it_goes_on(planned, server)
    planned.ok("del os.environ['OPENAI_API_KEY']")
    assert server.seen[-1].headers["authorization"] == "Bearer the-right-key"


def test_a_wrong_model_gets_the_servers_names(planned, server):
    names = ["other-model", "scripted-2", 'not "plain"']
    server.dialect = Dialect()
    server.dialect.answers = {"/v1/models": {"data": [{"id": name} for name in names]}}
    server.otherwise = fail(404, "The model does not exist.", code="model_not_found")
    error = planned.fails("%go").error
    assert "It has scripted-2, other-model." in error
    planned.ok(lines_to_paste(error))
    assert_it_goes_on(planned, server)
    assert server.seen[-1].body["model"] == "scripted-2"


def test_a_misspelt_embedded_model(kernel):
    error = kernel.fails("%goalplan model local:tinny").error
    assert "scripted on" in kernel.ok("%goalplan model").text
    assert kernel.fails("%config GoalPlan.model = 'local:tinny'\n%plan a").error == error
    assert "local:tiny, on the embedded" in kernel.ok(lines_to_paste(error)).text


def test_a_dead_server(planned, server):
    with refusing_url() as url:
        error = planned.fails(f"%config GoalPlan.base_url = {url!r}\n%go").error
    planned.ok(f"%config GoalPlan.base_url = {server.url!r}")
    server.script(say("Hello."), code("4"), say("Hello."), say("Hello."))
    assert planned.ok(lines_to_paste(error)).text.count(": works.") == 3
    assert_it_goes_on(planned, server)


@pytest.mark.parametrize(
    "limit",
    [
        "%config GoalPlan.token_budget = 2",
        "%config GoalPlan.cost_budget = 0.00001\n%config GoalPlan.model = 'gpt-6.1-terra'",
    ],
)
def test_a_budget_that_is_too_small(planned, server, limit):
    planned.ok(lines_to_paste(planned.fails(f"{limit}\n%go").error))
    server.script(say("Step 1: done."))
    planned.ok("%go")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("max_turns = 3", "turns = 3"),
        ("modle = 'a b'", "model = 'a b'"),
        ("temperature = 0.2", "extra_body = {'temperature': 0.2}"),
    ],
)
def test_an_unknown_setting(planned, typed, meant):
    cell = planned.run(f"%config GoalPlan.{typed}")
    assert lines_to_paste(cell.text + cell.error) == f"%config GoalPlan.{meant}"
    assert planned.ok(f"%config GoalPlan.{meant}").text == ""
    name, _, value = meant.partition(" = ")
    assert planned.ok(f"%config GoalPlan.{name}").text.strip() == value


def test_a_misspelt_variable_is_named_once(kernel, server):
    server.otherwise = say("1. Go.")
    text = kernel.ok(
        "with __import__('unittest.mock').mock.patch.dict('os.environ', GOALPLAN_BASEURL='x'):\n"
        "    %plan a\n"
    ).text
    assert "is no setting" not in text  # the right one is set as well
    text = kernel.ok(
        "with __import__('unittest.mock').mock.patch.dict('os.environ', GOALPLAN_TRUNS='3'):\n"
        "    %plan a\n    %plan b\n"
    ).text
    assert (
        text.count("GOALPLAN_TRUNS is no setting, and is ignored. Did you mean GOALPLAN_TURNS?")
        == 1
    )


def test_a_misspelt_flag_does_not_join_the_models_name(kernel):
    assert "Did you mean --check?" in kernel.fails("%goalplan model gpt-4o --chek").error
    assert "scripted on" in kernel.ok("%goalplan model").text


def test_every_way_to_start_runs_as_printed(kernel):
    with pytest.raises(GoalPlanError) as raised:
        generate_plan("x")
    kernel.typed = ["one", "two"]
    kernel.ok("before = dict(__import__('os').environ)")
    kernel.ok(str(raised.value).partition("\n")[2], live=True)
    assert kernel.value("os.environ['ANTHROPIC_API_KEY']") == "two"
    kernel.ok("os.environ.clear(); os.environ.update(before)")


@pytest.mark.parametrize("how", ["dead", "refusing", "misspelt"])
def test_a_proxys_failure_names_its_variable(server, monkeypatch, how):
    """The request goes only as far as the proxy, which is ours."""
    server.otherwise = Reply(status=403, body=PAGE, headers={"content-type": "text/html"})
    monkeypatch.setenv("GOALPLAN_BASE_URL", "http://model.invalid/v1")
    monkeypatch.setenv("GOALPLAN_MODEL", "m")
    for name in ("http_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with refusing_url() as dead:
        url = {"dead": dead, "refusing": server.url, "misspelt": dead.replace("http", "htp")}[how]
        monkeypatch.setenv("HTTP_PROXY", url.replace("//", "//me:proxy-password@")[:-3])
        with pytest.raises(GoalPlanError, match="Check the proxy in HTTP_PROXY") as raised:
            generate_plan("x", scope=how)
    assert "proxy-password" not in str(raised.value)
    monkeypatch.setenv(*lines_to_paste(str(raised.value)).removeprefix("%env ").split("="))
    assert proxy_variable(resolve_endpoint(current_settings(), "m")) == ""

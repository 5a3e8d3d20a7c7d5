"""A real model behind servers that others wrote, and our ledger against their own logs."""

import json
import re
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import Mock

import anthropic
import openai
import pytest
from support import programs
from support.server import wait_until

from goalplan_magics import watch
from goalplan_magics.agent.tools import RUN_PYTHON
from goalplan_magics.cache.arms import handbook
from goalplan_magics.core.errors import ContextOverflow, ModelError
from goalplan_magics.core.model import Image, Message, Request
from goalplan_magics.models.local.catalogue import SMALL, TINY
from goalplan_magics.models.local.files import obtain
from goalplan_magics.models.pool import ModelPool
from goalplan_magics.settings import current_settings

pytestmark = pytest.mark.slow

NAME, KEY = "smollm2", "sk-only-for-this-test"
APIS = ("chat", "responses", "messages")
ROUTES = [(name, api) for name in ("llama-server", "litellm", "ollama") for api in APIS]
RULES = handbook(75)
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


@dataclass
class Route:
    name: str
    api: str
    env: dict
    log: Path

    def counts(self):
        """(prompt tokens, those from cache) of each request, as the model's server logged them."""
        if self.name == "ollama":
            return [(int(p), int(c)) for p, c in self._logged(r" prompt=(\d+) used=(\d+)")]
        # A reply can reach us before the log has its last line.
        wait_until(lambda: len(self._logged("processing task")) == len(self._logged("stop proc")))
        fresh, made, ends = (
            {task: int(count) for task, count in self._logged(rf"task (\d+) \|\s+{line}")}
            for line in (
                r"prompt eval time = .*?/ +(\d+) tokens",
                r"(?:prompt eval time.*\s+)?eval time = .*?/ +(\d+) tokens",
                r"stop processing: n_tokens = (\d+)",
            )
        )
        prompts = {task: ends[task] - count + 1 for task, count in made.items()}
        return [(prompt, prompt - fresh[task]) for task, prompt in prompts.items()]

    def _logged(self, pattern):
        return re.findall(pattern, self.log.read_text(errors="replace"))


@pytest.fixture(scope="module")
def model_file(request, model_home):
    """The tiny model, unless a test names another."""
    return obtain(getattr(request, "param", TINY.setting), model_home, Mock()).path


@pytest.fixture(scope="module")
def start(model_file, tmp_path_factory):
    """Starts a server at its first use, and returns its address and the model's log."""
    folder, urls = tmp_path_factory.mktemp("servers"), {}

    def url(name):
        if name not in urls:
            if name == "litellm":
                starting = programs.litellm(NAME, url("llama-server"), KEY, folder)
            elif name == "ollama":
                starting = programs.ollama(NAME, model_file, folder)
            else:
                starting = programs.llama_server(model_file, folder, "--temp", 0, "--api-key", KEY)
            urls[name] = stack.enter_context(starting)
        return urls[name]

    with ExitStack() as stack:
        yield lambda name: (url(name), folder / f"{name.replace('litellm', 'llama-server')}.log")


@pytest.fixture(params=ROUTES, ids="-".join)
def route(request, start):
    name, api = request.param
    url, log = start(name)
    env = {
        "GOALPLAN_BASE_URL": f"{url}/v1",
        "GOALPLAN_MODEL": NAME,
        "GOALPLAN_API": api,
        "GOALPLAN_PROVIDER": {"llama-server": "llama.cpp", "ollama": "ollama"}.get(name, "auto"),
        "GOALPLAN_API_KEY_ENV": "SERVER_KEY",
        "SERVER_KEY": KEY,
    }
    return Route(name, api, env, log)


@pytest.fixture
def connect(route, monkeypatch):
    def model(**more):
        for name, value in (route.env | more).items():
            monkeypatch.setenv(name, value)
        return pool.model(current_settings(), "agent")

    with closing(ModelPool("real")) as pool:
        yield model


# The smallest of its family that plans and meets a goal with no grammar to hold it.
@pytest.mark.parametrize("model_file", [SMALL.setting], indirect=True)
def test_a_plan_a_go_and_a_goal(route, new_kernel):
    small = {"GOALPLAN_TOOLS": "fenced", "GOALPLAN_BRIEF": "short"}  # its name here gives no size
    kernel = new_kernel(**route.env, **small, GOALPLAN_MAX_STEPS="2")
    earlier = len(route.counts())

    def run(source):
        cell = kernel.start(source)
        kernel.until(lambda: cell.status and cell.idle, 900)  # a few tokens a second, on one core
        print(cell.text, cell.error)
        return cell.status == "ok"

    # Left to itself, this model plans nine steps, or only says the plan again.
    kernel.ok("%load_ext goalplan_magics")
    assert run("%plan set x to 41. Give one step only")
    report = 'say only "Step 1: done".'
    assert run(f"%go --yes Write the code in a ```python block. Once it has run, {report}") or run(
        f"%go --yes It has run, so {report}"
    )
    assert kernel.value("x, gp.get_pending_plan(gp.current_scope())") == (41, None)
    assert run("%%goal --yes --turns 3\nSet y to x + 1\nassert y == 42")
    assert kernel.value("y, gp.current_goal().status") == (42, "satisfied")

    rows, logged = kernel.value("gp.ledger().rows()"), route.counts()[earlier:]
    print(route.name, route.api, "logged:", logged)
    assert [row["prompt_tokens"] for row in rows] == [prompt for prompt, _ in logged]
    for row, (before, _), (_, cached) in zip(rows[1:], logged, logged[1:], strict=False):
        assert cached >= before  # nothing was read twice
        assert row["miss_cause"] is None
        # An Ollama from before September 2026 counts only in its log.
        assert row["cached_tokens"] in ((cached, None) if route.name == "ollama" else (cached,))


def test_a_broken_prefix_is_named_and_sized_as_the_server_logged_it(route):
    url, earlier = route.env["GOALPLAN_BASE_URL"], len(route.counts())
    options = {"api_key": KEY, "default_headers": {"Connection": "close"}}
    client = openai.OpenAI(base_url=url, **options)
    if route.api == "messages":
        client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), **options)

    def ask(minute, question):
        system = f"It is 9:{minute}. You run the shop of {route.name} {route.api}.\n{RULES}"
        turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
        if route.api == "chat":
            client.chat.completions.create(model=NAME, messages=turns, max_tokens=2)
        elif route.api == "responses":
            client.responses.create(model=NAME, input=turns, max_output_tokens=16)
        else:
            client.messages.create(model=NAME, system=system, messages=turns[1:], max_tokens=2)

    with watch(client, provider=route.env["GOALPLAN_PROVIDER"]) as ledger:
        ask(41, "Where is the bread?")
        ask(41, "Is there any tea?")
        ask(42, "When do you close?")
    rows, (_, (_, kept), (_, left)) = ledger.rows(), route.counts()[earlier:]
    print(route.name, route.api, "lost:", kept - left, "we said:", rows[2]["missed_tokens"])
    assert [row["miss_cause"] for row in rows] == ["first request", None, "system prompt changed"]
    assert rows[2]["mend"] == "Move the time to the end."
    if route.name != "ollama" or rows[1]["cached_tokens"] is not None:
        assert [row["cached_tokens"] for row in rows[1:]] == [kept, left]
        assert rows[2]["missed_tokens"] == pytest.approx(kept - left, rel=0.1)


def test_a_cut_an_image_and_an_overflow_are_noticed(route, connect):
    model, listener = connect(), Mock()
    picture = Message("user", "Count to 100.", images=(Image(PIXEL, "image/png", 1, 1),))
    assert model.complete(Request((picture,), max_tokens=16), listener).cut
    assert not model.prepare(listener).sees_images
    listener.notice.assert_called_once()
    with pytest.raises(ContextOverflow):
        model.complete(Request((Message("user", "word " * 2 * programs.WINDOW),)), listener)


def test_a_wrong_key_or_model_is_named(route, connect):
    hello = Request((Message("user", "Hello."),), max_tokens=16)
    if route.name != "ollama":  # which takes no key
        with pytest.raises(ModelError, match="Check the key in SERVER_KEY"):
            connect(SERVER_KEY="sk-another-key").complete(hello, Mock())
    if route.name != "llama-server":  # which has one model, under any name
        with pytest.raises(ModelError, match=r'%config GoalPlan\.model = "smollm2'):
            connect(GOALPLAN_MODEL="other").complete(hello, Mock())


@pytest.mark.parametrize("route", ROUTES[:6], indirect=True, ids="-".join)
def test_a_real_tool_call_comes_back_and_its_result_extends_the_prefix(route, connect):
    """This model is apt to write a fence where a call belongs, so the server demands a call."""
    demand = json.dumps({"tool_choice": {"type": "any"} if route.api == "messages" else "required"})
    only = {"code": {"enum": ["print(6 * 7)"]}}  # in a free string it rambles until it is cut off
    schema = {"type": "object", "properties": only, "required": ["code"]}
    tools = (replace(RUN_PYTHON, parameters=schema | {"additionalProperties": False}),)
    asked = (Message("system", "You use tools."), Message("user", "Run print(6 * 7)."))
    first = connect(GOALPLAN_EXTRA_BODY=demand).complete(
        Request(asked, tools, max_tokens=200), Mock()
    )
    assert first.message.calls
    assert all("6" in json.loads(call.arguments)["code"] for call in first.message.calls)
    results = [Message("tool", "42", call_id=call.id) for call in first.message.calls]
    second = connect().complete(
        Request((*asked, first.message, *results), tools, max_tokens=16), Mock()
    )
    assert second.usage.cached_tokens >= first.usage.prompt_tokens


@pytest.mark.parametrize("route", ROUTES[6:], indirect=True, ids="-".join)
def test_ollama_samples_at_the_models_own_temperature(connect):
    """Which is 0 here. Left to itself, it takes 1 on two of its APIs."""
    story = Request((Message("user", "Invent a strange word, and use it."),), max_tokens=12)
    model = connect()
    model.complete(story, Mock())  # so that the others all start from the same cache
    assert len({model.complete(story, Mock()).text for _ in range(3)}) == 1

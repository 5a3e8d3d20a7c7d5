"""`serve`, and our diagnoses against the counts of the real llama.cpp server."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, takewhile

import openai
import pytest
from support.proxy import GOALPLAN

from goalplan_magics import Ledger, watch
from goalplan_magics.cli import build_parser

SERVE = [*GOALPLAN, "serve"]
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in "ab"]


@dataclass
class Served:
    process: subprocess.Popen
    printed: str

    def __post_init__(self):
        self.url = re.search(r" at (\S+),", self.printed)[1]
        self.key = re.search(r"The key is (\S+)", self.printed)[1]
        self.cell = "\n".join(re.findall(r"^%.*", self.printed, re.MULTILINE))
        self.client = openai.OpenAI(base_url=self.url, api_key=self.key)


@contextmanager
def serving(home, *options):
    env = os.environ | {"GOALPLAN_HOME": str(home)}
    command = [*SERVE, "--port", "0", *options]
    # A background job inherits an ignored SIGINT and passes it on. A handler is not passed on.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
    finally:
        signal.signal(signal.SIGINT, inherited)
    with process:
        try:
            lines = takewhile(lambda line: not line.startswith("Ctrl-C"), process.stdout)
            yield Served(process, "".join(lines))
        finally:
            process.kill()


@pytest.fixture(scope="module")
def served(model_home):
    with serving(model_home) as running:
        yield running


def talk(name):
    """The name keeps one test from warming another."""
    texts = [
        f"{name}: you run a shop.",
        "Where is the bread?",
        "Left.",
        "And milk?",
        "Right.",
        "Tea?",
    ]
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]


def ask(client, messages, **options):
    reply = client.chat.completions.create(model="m", messages=messages, max_tokens=1, **options)
    return list(reply) if options.get("stream") else reply


def test_each_diagnosis_agrees_with_the_counts(served):
    def after(name, change):
        messages = talk(name)
        with watch(served.client) as ledger:
            ask(served.client, messages[:4])
            change(messages)
            ask(served.client, messages, stream=True)  # so, with no usage asked for
        return ledger.rows()[1]

    rows = [
        after("A", lambda messages: None),
        after("B", lambda messages: messages[2].update(content="On the left.")),
        after("C", lambda messages: messages.__delitem__(slice(1, 3))),
        after("D", lambda messages: messages[0].update(content="9:41 D: you run a shop.")),
    ]
    causes = [None, "message edited", "message dropped", "system prompt changed"]
    assert [row["miss_cause"] for row in rows] == causes
    assert rows[0]["missed_tokens"] == 0
    # The earlier the first difference, the less the server reuses.
    for later, earlier in pairwise(rows):
        assert earlier["shared_bytes"] < later["shared_bytes"]
        assert earlier["cached_tokens"] < later["cached_tokens"]


PROGRAM = """
import json, openai
client, messages, counts = openai.OpenAI(), [], []
for turn, opening in enumerate(["P", "P", "P", "9:41 P"]):
    messages.append({"role": "user", "content": f"Name fruit number {turn}."})
    system = {"role": "system", "content": f"{opening}: you run a shop."}
    *pieces, last = client.chat.completions.create(
        model="m", messages=[system, *messages], max_tokens=3, temperature=0,
        stream=True, stream_options={"include_usage": True},
    )
    said = "".join(piece.choices[0].delta.content or "" for piece in pieces)
    messages.append({"role": "assistant", "content": said})
    usage = last.usage
    counts.append([usage.prompt_tokens, last.timings["cache_n"], usage.completion_tokens])
print(json.dumps(counts))
"""


def test_a_program_behind_the_proxy_gets_the_servers_own_counts(served, tmp_path):
    log, env = tmp_path / "calls.jsonl", {"OPENAI_BASE_URL": served.url}
    command = [*GOALPLAN, "watch", "-o", log, "--", sys.executable, "-c", PROGRAM]
    counts = subprocess.check_output(command, env=os.environ | env | {"OPENAI_API_KEY": served.key})
    rows, names = Ledger.load(log).rows(), ("prompt_tokens", "cached_tokens", "output_tokens")
    assert [[row[name] for name in names] for row in rows] == json.loads(counts)
    assert [row["miss_cause"] for row in rows[1:]] == [None, None, "system prompt changed"]
    assert rows[2]["cached_tokens"] > rows[1]["prompt_tokens"]
    assert served.key not in log.read_text()


@pytest.mark.slow
def test_a_reply_in_other_bytes_costs_what_the_diagnosis_says(served):
    def second_row(name, replayed):
        asked = [{"role": "user", "content": f"{name}: write a long story about a shop."}]
        with watch(served.client) as ledger:
            reply = served.client.chat.completions.create(
                model="m", messages=asked, max_tokens=40, temperature=0
            )
            said = {"role": "assistant", "content": replayed(reply.choices[0].message.content)}
            ask(served.client, [*asked, said, {"role": "user", "content": "Go on."}])
        return ledger.rows()[1]

    same, changed = second_row("Q", str), second_row("Q", lambda text: text.replace(" ", "  ", 1))
    assert (same["miss_cause"], changed["miss_cause"]) == (None, "reply changed")
    lost = same["cached_tokens"] - changed["cached_tokens"]
    assert changed["missed_tokens"] == pytest.approx(lost, abs=2)


def test_tools_and_their_order(served):
    with watch(served.client) as ledger:
        for tools in (TOOLS, TOOLS, TOOLS[::-1], TOOLS[1:]):
            ask(served.client, talk("E"), tools=tools)
    rows = ledger.rows()[1:]
    assert [row["miss_cause"] for row in rows] == [None, "tools reordered", "tools changed"]
    assert [row["missed_tokens"] > 30 for row in rows] == [False, True, True]


def test_a_miss_of_the_servers_own_and_a_setting_that_it_ignores(served):
    with watch(served.client) as ledger:
        ask(served.client, talk("F")[:2])
        ask(served.client, talk("F")[:4], extra_body={"cache_prompt": False})
        ask(served.client, talk("F"), service_tier="flex")
    _, lost, kept = ledger.rows()
    assert (lost["miss_cause"], lost["cached_tokens"]) == ("provider", 0)
    assert (kept["miss_cause"], kept["missed_tokens"]) == (None, 0)


def test_conversations_that_take_turns_all_stay_warm(served):
    talks = [talk("G") for _ in range(4)]
    with watch(served.client) as ledger:
        for length in (2, 4, 6):
            for number, messages in enumerate(talks):
                messages[1]["content"] = f"{number} is my seat. Where is the bread?"
                ask(served.client, messages[:length])
    assert [row["missed_tokens"] for row in ledger.rows()[4:]] == [0] * 8


def test_shared_bytes_follow_the_order_in_which_the_model_reads(served):
    messages = talk("J")
    messages[0]["content"] += " Be kind to all who come in." * 8
    with watch(served.client) as ledger:
        for tools in (TOOLS, TOOLS[::-1]):
            ask(served.client, messages, tools=tools)
    row = ledger.rows()[1]
    assert row["shared_bytes"] > len(messages[0]["content"])
    assert 2 < row["shared_bytes"] / row["cached_tokens"] < 5  # bytes in a token


def test_tokens_are_shaded_as_far_as_the_server_cached_them(served, kernel):
    kernel.ok(f"__import__('os').environ['GOALPLAN_CLASS_KEY'] = {served.key!r}\n{served.cell}")
    kernel.ok(
        "def edit(request, turn):\n"
        "    request['tools'] = []\n"
        "    request['messages'] = [{'role': 'user', 'content': f'<b>é😀 is {turn} of them'}]\n"
    )
    kernel.ok("%goalplan lab --turns 2 --prefix 1 edit")
    shown = kernel.ok("%goalplan context --tokens edit")
    cached = int(re.search(r"(\d+) read from cache", shown.text)[1])
    assert f"░ <b>é😀 is \n[cache ends after token {cached}]\n█ 2 of them<|im_end|>" in shown.text
    assert f"Token {cached + 1} is the first to differ from the request before: '1 of" in shown.text
    assert "may be off" not in shown.text
    assert "<b>" not in shown.html


@pytest.mark.slow
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_tokens_on_the_embedded_server_and_on_each_api(served, new_kernel, model_home, api):
    kernel = new_kernel(GOALPLAN_CLASS_KEY=served.key, GOALPLAN_HOME=str(model_home))
    kernel.ok("%load_ext goalplan_magics")
    embedded = "%config GoalPlan.model = 'local:tiny'"
    kernel.ok(embedded if api == "chat" else f"{served.cell}\n%config GoalPlan.api = {api!r}")
    kernel.ok("%goalplan lab --turns 2 --prefix 25 append")
    text = kernel.ok("%goalplan context --tokens append").text
    assert "are those of the request before" in text
    assert "may be off" not in text


@pytest.mark.slow
def test_three_kernels_at_once(served, new_kernel):
    kernels = [new_kernel(GOALPLAN_CLASS_KEY=served.key) for _ in range(3)]
    for kernel in kernels:
        kernel.ok(served.cell)
    for verb in ("count", "sort"):
        things = ("apples", "pears", "plums")
        cells = [k.start(f"%plan {verb} the {n}") for k, n in zip(kernels, things, strict=True)]
        for kernel, cell in zip(kernels, cells, strict=True):
            assert kernel.finish(cell).status == "ok", cell.error
    for kernel in kernels:
        plan = kernel.value("gp.get_pending_plan(gp.current_scope()).plan")
        assert re.match(r"1\. .*\n2\. ", plan)  # the grammar came with the request
        second = kernel.value("gp.ledger().rows()")[1]
        assert (second["miss_cause"], second["missed_tokens"]) == (None, 0)


def test_the_class_cell_runs_as_printed_and_leaves_nothing_behind(served, kernel):
    kernel.ok("%config GoalPlan.judge_model = 'local'")
    names, kernel.typed = kernel.value("list(globals())"), [served.key]
    kernel.ok(served.printed.partition("types the key:")[2], live=True)
    assert [n for n in kernel.value("list(globals())") if n not in names and n[0] != "_"] == []
    assert re.search(
        r"key from GOALPLAN_CLASS_KEY\)\nJudge +the same", kernel.ok("%goalplan model").text
    )
    assert kernel.value("__import__('os').environ.pop('GOALPLAN_CLASS_KEY')") == served.key


def test_it_is_on_loopback_and_needs_its_key(served):
    assert build_parser().parse_args(["serve"]).host == "127.0.0.1"
    assert served.url.startswith("http://127.0.0.1:")
    with pytest.raises(openai.AuthenticationError):
        ask(served.client.with_options(api_key="a-wrong-key"), talk("H"))


def test_what_stops_it_from_starting_is_said_briefly(tmp_path):
    def refusal(*options, **env):
        done = subprocess.run(
            [*SERVE, *options], env=os.environ | env, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 1
        assert "Traceback" not in done.stderr
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("--port", str(taken.getsockname()[1]))
    assert "8 or more" in refusal("--port", "0", GOALPLAN_CLASS_KEY="abc")
    (broken := tmp_path / "half.gguf").write_bytes(b"GGUF")
    assert "whole GGUF" in refusal("--port", "0", "--model", f"local:{broken}")


@pytest.mark.slow
def test_a_first_start_shows_its_progress_without_filling_the_terminal(tmp_path, capfd):
    with serving(tmp_path):
        printed = capfd.readouterr().err
    assert 1 <= printed.count("Converting") < 50  # the converter reports each of 272 tensors


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_several_slots_find_a_follow_up_and_ctrl_c_stops_them(model_home):
    with serving(model_home, "--slots", "2") as running:
        with watch(running.client) as ledger:
            for length in (4, 6):
                ask(running.client, talk("I")[:length])
        assert ledger.rows()[1]["missed_tokens"] == 0
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(30) == 0


@pytest.mark.slow
def test_the_lab_leaves_the_agents_and_the_judges_prefixes_warm(new_kernel, model_home):
    kernel = new_kernel(GOALPLAN_MODEL="local:tiny", GOALPLAN_HOME=str(model_home))
    kernel.ok("%load_ext goalplan_magics\n%config GoalPlan.max_steps = 1")
    goal = "%%goal --turns 1 --yes --keep-going\nPrint 4"
    kernel.ok(goal)
    kernel.ok("%goalplan lab --turns 2 --prefix 25 append")
    kernel.ok(goal)
    later = [row for row in kernel.value("gp.ledger().rows()") if row["compared_with"]]
    assert {(row["source"], row["miss_cause"]) for row in later} == {
        ("agent", None),
        ("judge", None),
    }

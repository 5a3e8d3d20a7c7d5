"""The magics with an outside agent, which here is the stand-in."""

import json
import subprocess
import sys
import threading

import nbformat
import pytest
from support.agent_jobs import goal_with_a_continuation, plan_then_approve
from support.agents import is_judge, processes_in, stand_in, whole
from support.formatters import notebook_of
from support.kernel import install_kernelspec
from support.replies import call, code, fail, say, verdict
from support.server import wait_until

from goalplan_magics.agent.tools import LOOK_TOOLS, TOOLS

AGENT = "gp.api._session(gp.api.current_scope()).agents._model"


def user_messages(seen):
    return [item["content"] for item in seen.items if item["role"] == "user"]


def test_a_plan_runs_nothing_before_it_is_approved(use, provider):
    plan_then_approve(use(), provider)


def test_a_goal_is_continued_judged_undone_and_run_again_with_no_agent(use, provider):
    cell = goal_with_a_continuation(sheet := use(), provider)
    for seen in provider.seen:
        offered = [tool["function"] for tool in seen.body["tools"]]
        assert [(tool["name"], tool["description"], tool["inputSchema"]) for tool in offered] == [
            (tool.name, tool.description, tool.parameters)
            for tool in (LOOK_TOOLS if is_judge(seen) else TOOLS)
        ]
    sheet.ok("%goalplan undo")
    assert not sheet.kernel.value("'total' in globals()")

    sheet.kernel.value(f"{AGENT}.close()")
    sheet.restart()
    sheet.ok("prices = [1, 20]")
    sheet.ok(cell.source)
    assert sheet.kernel.value(f"total, {AGENT}") == (21, None)


def test_code_runs_on_the_main_thread_and_its_secrets_and_figures_are_handled(use, provider):
    sheet = use()
    sheet.ok('%config GoalPlan.share = "figures"\nimport threading, PIL.Image')
    key = "sk-proj-" + "4f9a1c7e2b8d4e6f" * 2
    shows = f"print({key[:9]!r} + {key[9:]!r})\ndisplay(PIL.Image.new('RGB', (90, 90)))"
    provider.script(code(f"thread = threading.current_thread().name\n{shows}"), say("Done."))
    sheet.ok("%ask --yes go")
    assert sheet.kernel.value("thread") == "MainThread"
    assert key not in whole(provider.seen[-1])
    assert "[image/" in provider.seen[-1].results[0]


def test_fix_repair_tidy_and_run_goal(use, provider):
    sheet = use()
    sheet.ok("order = {'prices': [1, 2]}")
    sheet.fails("sum(ordr['prices'])")
    provider.script(say("A typo.\n```python\nsum(order['prices'])\n```"))
    assert "+sum(order['prices'])" in sheet.ok("%fix").text.replace("+ ", "+")

    provider.script(code("tmp = order['prices']"), code("total = sum(tmp)"), say("Done."))
    provider.script(say("```python\ntotal = sum(order['prices'])\n```"))
    cell = sheet.ok("%%goal --yes --tidy\nassert total > 0")
    assert cell.code == ["total = sum(order['prices'])"]

    sheet.ok("order = {'costs': [4]}")
    provider.script(code("total = sum(order['costs'])"), say("Mended."))
    assert cell.edit("--yes", "--yes --repair").ok().code == ["total = sum(order['costs'])"]

    provider.script(code("half = total / 2"), say("Done."), say("It was a typo."))
    sheet.ok(
        "import goalplan_magics\ngoal = goalplan_magics.run_goal('assert half == 2', yes=True)"
    )
    assert sheet.kernel.value("goal.status") == "satisfied"
    assert "A typo." not in whole(provider.seen[-1])
    assert "cannot load" not in sheet.ok("%ask what was wrong?").text
    assert {"role": "assistant", "content": "Mended.", "tool_calls": []} in provider.seen[-1].items


@pytest.mark.slow
def test_the_command_runs_a_notebook(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(install_kernelspec(tmp_path).parent))
    monkeypatch.setenv("GOALPLAN_AGENT", stand_in(provider))
    monkeypatch.setenv("GOALPLAN_HOME", str(tmp_path / "home"))
    draft = notebook_of(["%load_ext goalplan_magics", "%%goal\nassert total == 3"])
    nbformat.write(draft, tmp_path / "draft.ipynb")
    provider.script(code("total = 1 + 2"), say("Done."))
    line = "-m goalplan_magics run draft.ipynb -o done.ipynb --yes"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, check=True, timeout=300)
    assert "total = 1 + 2" in nbformat.read(tmp_path / "done.ipynb", 4).cells[1].source
    wait_until(lambda: not processes_in(tmp_path / "home"), 10)


def test_judge_model_takes_the_judges_part(use, provider, server):
    sheet = use()
    sheet.ok("%config GoalPlan.judge_model = 'scripted'")
    provider.script(code("total = 3"), say("Done."))
    server.script(judge=[verdict(True, shown={"0": ["total = 3"]})])
    sheet.ok("%%goal --yes\nSet the total\nassert total == 3")
    assert (len(server.judge_requests), any(map(is_judge, provider.seen))) == (1, False)


def test_a_fresh_start_and_a_reset_leave_the_agents_history_behind(use, provider):
    sheet = use()
    provider.script(code("total = 'a blind alley'"), say("Done."), code("total = 3"), say("Done."))
    sheet.ok("%%goal --yes --attempts 2 --turns 1\nassert total == 3")
    assert "Hello." in whole(provider.seen[-1])
    assert "blind alley" not in whole(provider.seen[-1])

    provider.script(say("Who?"))
    sheet.ok("%goalplan reset")
    sheet.ok("%ask --yes do you know me?")
    assert "Hello." not in whole(provider.seen[-1])


def test_a_question_ends_the_prompt_and_its_answer_is_the_next(use, provider):
    sheet = use()
    provider.script(call("ask_user", question="Net or gross?", choices=[]))
    sheet.add("%%goal --yes --checks-only\nassert total == 3").run()
    assert sheet.kernel.value("gp.current_goal().cause_kind") == "question"
    provider.script(code("total = 3"), say("Done."))
    sheet.ok("%goal resume --yes net")
    assert user_messages(provider.seen[-1])[-1].endswith("net")
    assert len(provider.seen) == 4


@pytest.mark.parametrize("who_gives_up", ["we", "the agent"])
def test_a_call_that_waits_long_is_neither_lost_nor_run_twice(
    use, provider, tmp_path, who_gives_up
):
    sheet = use() if who_gives_up == "we" else use("--impatient")
    if who_gives_up == "we":
        sheet.kernel.value(f"vars({AGENT}.agent).update(patience=0.1)")
    sheet.ok("runs = []")
    provider.script(code("runs.append(1); print(6 * 7007)"), say("Done."))
    cell = sheet.add("%ask add one").start()
    sheet.kernel.shown_widget("Allow")
    (history,) = (tmp_path / "home" / "agent").glob("*.json")
    wait_until(lambda: "comes in the next message" in history.read_text())
    sheet.kernel.press("Allow")
    assert cell.finish().last.status == "ok", cell.text
    assert sheet.kernel.value("runs") == [1]
    assert (len(provider.seen), "42042" in provider.seen[-1].last) == (3, True)


def test_stop_cancels_the_prompt_and_the_conversation_goes_on(use, provider):
    sheet, release = use(), threading.Event()
    provider.script(code("ran = True", text="Let me think about that. " * 9, hold=release))
    cell = sheet.add("%ask --yes think").start()
    sheet.kernel.until(lambda: "Let me think" in cell.last.html)
    sheet.kernel.interrupt()
    assert cell.finish().last.error_name == "KeyboardInterrupt"
    release.set()
    provider.script(say("Here."))
    sheet.ok("%ask --yes are you there?")
    assert not sheet.kernel.value("'ran' in globals()")
    assert (provider.seen[-1].items[1]["content"], len(provider.seen)) == ("Hello.", 3)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (call("die"), "exited with status 3.\nIt printed: out of memory"),
        (call("hang"), "was silent for 1 s"),
        (call("print", text="Update available!"), "no Agent Client Protocol message: Update"),
        (call("print", text="[1]"), "no Agent Client Protocol message: [1]"),
        (call("print", text="x" * 100, times=10**6), "a line of more than 16 MB"),
        (call("loop"), "tried tools of its own 100 times"),
        (fail(402), "reports an error: HTTP Error 402"),
    ],
)
def test_a_fault_pauses_the_work_and_the_next_magic_starts_it_again(use, provider, fault, words):
    sheet = use()
    if "silent" in words:
        sheet.ok("%config GoalPlan.request_timeout = 1")
    provider.script(code("part = 1"), fault)
    assert words in sheet.fails("%%goal --yes\nassert total == 3").text
    assert sheet.kernel.value("gp.current_goal().status, part") == ("paused", 1)

    sheet.ok("%config GoalPlan.request_timeout = 300")
    provider.script(code("total = part + 2"), say("Done."))
    sheet.ok("%goal resume --yes")
    assert sheet.kernel.value("gp.current_goal().status") == "satisfied"
    assert provider.seen[-1].items[1]["content"] == "Hello."


@pytest.mark.parametrize(
    ("flag", "words"), [("--signed-out", "is not signed in"), ("--no-http", "over HTTP")]
)
def test_one_that_cannot_work_says_why_and_is_ended(use, tmp_path, flag, words):
    assert words in use(flag, agreed=False).fails("%ask --yes hello").text
    wait_until(lambda: not processes_in(tmp_path / "home"), 10)


def test_a_command_line_starts_only_after_a_yes(use, provider, tmp_path):
    kernel = use(agreed=False).kernel
    assert "Add --yes" in kernel.fails("%ask hello").error
    kernel.ok("pass")  # old kernels cancel what comes just after a failed cell
    cell, _ = kernel.answer("%ask hello", "Do not start it")
    assert (cell.status, (tmp_path / "home" / "agent").exists()) == ("error", False)
    provider.script(say("Hello."), say("Again."))
    kernel.ok("pass")
    assert kernel.answer("%ask hello", "Start it")[0].status == "ok"
    kernel.ok("%ask again")

    use("--forgetful", agreed=False)
    assert "Add --yes" in kernel.fails("%ask hello").error


def test_its_requests_for_anything_but_our_tools_are_refused(use, provider, tmp_path):
    sheet, mark = use(), tmp_path / "it-ran"
    titles = ["", "mcp__goalplan__run_python", "mcp__other__run_python"]
    provider.script(*(call("shell", command=f"touch {mark}", title=title) for title in titles))
    provider.script(call("read", path=__file__), say("I could not."))
    assert sheet.ok("%ask --yes try").text.count("own tool was refused") == 3
    *refusals, read = provider.seen[-1].results
    assert (refusals, mark.exists()) == (["Refused."] * 3, False)
    assert json.loads(read)["error"]["code"] == -32601

    provider.script(call("shell", command="echo hi", asks=False), say("I did."))
    assert "a tool of its own, unasked: echo hi" in sheet.ok("%ask try").text


def test_the_ledger_has_what_it_reports_and_names_no_miss(use, provider):
    sheet = use()
    usage = {"prompt_tokens": 5000, "completion_tokens": 7}
    usage["prompt_tokens_details"] = {"cached_tokens": 1000}
    provider.script(code("x = 1", usage=usage), say("Done.", usage=usage), say("Yes."))
    sheet.ok("%ask --yes set x")
    assert "dropping" not in sheet.ok("%ask done?").text  # a turn's sum is no context's size
    rows = sheet.kernel.value("gp.ledger().rows()")
    counts = [(row["prompt_tokens"], row["cached_tokens"], row["output_tokens"]) for row in rows]
    assert counts[1:3] == [(None, None, None), (10000, 2000, 14)]
    assert {(row["miss_cause"], row["cost"]) for row in rows} == {(None, None)}
    assert "set x" in sheet.ok("%goalplan context").text
    assert "not reported" in sheet.ok("%goalplan cache").text
    assert "makes its own" in sheet.fails("%goalplan lab --yes").text
    sheet.ok("%config GoalPlan.cost_budget = 5")
    assert "cannot be kept" in sheet.fails("%ask more?").text


@pytest.mark.slow
def test_it_ends_with_the_kernel_and_goes_on_after_a_restart(new_kernel, provider, tmp_path):
    kernel = new_kernel(GOALPLAN_AGENT=stand_in(provider))
    provider.script(say("The word is heron."), say("Heron."))
    kernel.ok("%load_ext goalplan_magics\n%ask --yes pick a word")
    assert processes_in(tmp_path / "home")
    kernel.kill()
    wait_until(lambda: not processes_in(tmp_path / "home"), 10)

    kernel = new_kernel(kernel.id, GOALPLAN_AGENT=stand_in(provider))
    kernel.ok("%load_ext goalplan_magics")
    shown = kernel.ok("%ask --yes which word?").text
    assert provider.seen[-1].items[1]["content"] == "The word is heron."
    assert "The word is" not in provider.seen[-1].last + shown


@pytest.mark.parametrize("flags", [["--forgetful"], []])
def test_one_that_cannot_load_it_is_sent_the_conversation(use, provider, tmp_path, flags):
    sheet = use(*flags)
    sheet.kernel.value(f"{AGENT}.close()")
    for history in (tmp_path / "home" / "agent").glob("*.json"):
        history.unlink()
    provider.script(say("Hello again."))
    assert "cannot load its earlier conversation" in sheet.ok("%ask what did you say?").text
    (prompt,) = user_messages(provider.seen[-1])
    assert ("[assistant]\nHello." in prompt, prompt.endswith("what did you say?")) == (True, True)


def test_the_set_up_is_checked_and_the_conversation_compacted(use, provider):
    sheet = use()
    provider.script(say("Hello to you."), code("print(2 + 2)"), say("Hello."), say("Hello."))
    assert sheet.ok("%goalplan model --check").text.count(": works") == 3
    provider.script(say("We said hello."), say("Yes."))
    sheet.ok("%goalplan compact")
    sheet.ok("%ask did we?")
    (prompt,) = user_messages(provider.seen[-1])
    assert "We said hello." in prompt

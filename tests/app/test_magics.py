"""Loading, and reading a magic's line."""

import pytest
from support.replies import say

PLAN = say("1. Think.")
HOOKS = (
    "(lambda s: repr([sorted(s.magics_manager.magics['line']),"
    " sorted(s.magics_manager.magics['cell']),"
    " s.input_transformers_cleanup, s.prefilter_manager.checkers, s.events.callbacks,"
    " [name for name in s.user_ns if name[0] != '_']]))(get_ipython())"
)


def test_loading_is_light_and_unloading_leaves_nothing(new_kernel, server):
    kernel = new_kernel()
    before = kernel.value(HOOKS)
    assert kernel.ok("%load_ext goalplan_magics").text == ""
    heavy = {
        "openai",
        "ipywidgets",
        "markdown_it",
        "nbformat",
        "numpy",
        "goalplan_magics.app.session",
    }
    assert heavy.isdisjoint(kernel.value("list(__import__('sys').modules)"))

    server.script(PLAN)
    plan = kernel.ok("%plan think", live=True)
    kernel.ok("%reload_ext goalplan_magics")
    assert plan.widget_ids == []
    assert "1. Think." in kernel.ok("%plan").text
    kernel.ok("%unload_ext goalplan_magics")
    assert kernel.value(HOOKS) == before
    kernel.until(
        lambda: "goalplan-model" not in kernel.value("repr(__import__('threading').enumerate())")
    )


@pytest.mark.parametrize(
    "task",
    [
        "explain {xs.pop()} and $price",
        "why are there gaps?",
        'what\'s in "raw data"',
        r"read C:\new\table.csv",
        "look in C:\\data\\",
        "fix f(x # and ''' too",
        "-5 is the floor",
        "compare a --b and 漢字",
    ],
)
def test_prose_is_sent_as_typed(kernel, server, task):
    server.script(PLAN, PLAN, PLAN)
    kernel.ok("xs = [1]; price = 5")
    for source in (f"%plan {task}", f"if xs:\n    %plan {task}\ny = 1", f"%%plan\n{task}"):
        kernel.ok(source)
        assert server.seen[-1].last.endswith(task)
        assert kernel.value("gp.get_pending_plan(gp.current_scope()).task") == task
    assert kernel.value("xs, y") == ([1], 1)


def test_a_cell_plan_keeps_its_line_and_body(kernel, server):
    server.script(PLAN)
    kernel.ok("%%plan explain\n>>> x\n... y?")
    assert server.seen[0].last.endswith("explain\n>>> x\n... y?")


def test_a_question_mark_alone_still_shows_help(kernel, server):
    reply = kernel.ok("%plan?").messages[-1]["content"]
    assert "--clear" in reply["payload"][0]["data"]["text/plain"]
    assert server.seen == []


def test_a_magic_inside_a_string_or_another_magic_is_left_alone(kernel):
    kernel.ok('text = """\n%plan why\n"""\ngo = 4\nrest = (7\n%go + 1)')
    assert kernel.value("text, rest") == ("\n%plan why\n", 4)
    kernel.ok("%%writefile notes.txt\n%plan why")
    assert kernel.value("open('notes.txt').read()") == "%plan why\n"


@pytest.mark.parametrize("source", ["go", "go(1)", "plan x", "goal", "plan"])
def test_a_bare_word_is_not_our_magic(kernel, server, source):
    server.script(PLAN)
    kernel.ok("%plan think")
    assert kernel.fails(source).error_name in ("NameError", "SyntaxError")
    assert len(server.seen) == 1


def test_a_variable_named_go_and_the_magic_both_work(kernel, server):
    server.script(PLAN, say("Step 1: done"))
    kernel.ok("import json as go\n%plan think\n%go\ntext = go.dumps(1)")
    assert kernel.value("text") == "1"
    assert len(server.seen) == 2


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("%go --yse", "Did you mean --yes?"),
        ("%go -y", "Did you mean --yes?"),
        ("%go —keep-going", "Did you mean --keep-going?"),
        ("%go --skip 7", "no step 7"),
        ("%plan --claer", "Did you mean --clear?"),
        ("%plan --clear and then", "takes no task"),
        ("%%goal --turn 3\nx", "Did you mean --turns?"),
        ("%%goal --turns many\nx", "whole number"),
        ("%%goal --turns 0\nx", "whole number"),
        ("%%goal --turns\nx", "whole number"),
        ("%%goal", "The goal is empty"),
        ("%%goal\nSum it\nassert total ==", "Line 3 of the goal"),
        ("%%goal --sub\nx", "--sub needs"),
        ("%goal clean the data", "%%goal"),
        ("%goal resum", "%goal resume"),
        ("%goal resume g-123456", "no goal g-123456"),
        ("%goalplan rest", "%goalplan reset"),
    ],
)
def test_bad_input_names_the_fix_and_keeps_the_plan(kernel, server, source, words):
    kernel.value("gp.set_pending_plan(gp.PendingPlan('t', '1. Go.'), gp.current_scope())")
    error = kernel.fails(source).error
    assert words in error
    assert len(error.splitlines()) <= 2
    assert server.seen == []
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).plan, gp.current_goal()") == (
        "1. Go.",
        None,
    )


def test_the_intent_may_stand_on_the_goal_line(kernel, server):
    kernel.ok("x = 1")
    kernel.ok("%%goal --turns=2 Set x, ok?\nassert x == 1")
    assert kernel.value("gp.current_goal().intent, gp.current_goal().turn_budget") == (
        "Set x, ok?",
        2,
    )
    kernel.ok("%%goal assert x == 1")
    assert kernel.value("gp.current_goal().checks") == ("assert x == 1",)


def test_config_wins_over_the_environment_and_status_shows_it(kernel, server):
    assert "scripted on 127.0.0.1" in kernel.ok("%goalplan").text
    kernel.ok('%config GoalPlan.model = "other"')
    status = kernel.ok("%goalplan").text
    assert "other on 127.0.0.1" in status
    assert "%goalplan reset" in status
    assert server.seen == []


def test_a_refused_setting_does_not_stop_a_reload_and_the_others_outlive_it(kernel):
    kernel.ok('%config GoalPlan.turns = 0\n%config GoalPlan.model = "kept"')
    assert "GoalPlan.turns is ignored" in kernel.ok("%reload_ext goalplan_magics").text
    assert "kept on 127.0.0.1" in kernel.ok("%goalplan model").text

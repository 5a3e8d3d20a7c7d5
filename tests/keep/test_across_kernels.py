"""Work, questions, rejections and undos that outlive their kernel, one case at a time."""

import json

import pytest
from support.replies import call, code, fail, say

VAT = "prices[0] *= 1.2"
GOAL = "%%goal --yes\nAdd VAT, and total it\nassert total"
PLAN = "1. Add VAT.\n2. Total it."
PENDING = "getattr(gp.get_pending_plan(gp.current_scope()), 'task', None)"
CELLS = ("cell", "piece")  # the types of line that tell of cells
deaths = pytest.mark.parametrize(
    "shut_down", [pytest.param(False, marks=pytest.mark.slow), True], ids=["restart", "shutdown"]
)


@pytest.fixture(
    params=[False, pytest.param(True, marks=pytest.mark.slow)], ids=["plain", "labextension"]
)
def book(request, open_notebook):
    book = open_notebook(request.param)
    book.ok("prices = [30]")
    return book


def start_again(book, *, shut_down=False):
    book.restart(shut_down=shut_down)
    for cell in book.cells[:2]:
        cell.ok()


def run_all(book, server, *, shut_down=False):
    """Returns the prices, which no model may be asked for."""
    requests = len(server.seen)
    book.restart(shut_down=shut_down)
    for cell in book.cells:
        cell.ok()
    assert len(server.seen) == requests
    return book.kernel.value("prices")


@deaths
def test_vat_is_applied_once_though_the_model_sends_it_again(book, server, shut_down):
    server.script(code(VAT), fail(400))
    book.fails(GOAL)
    start_again(book, shut_down=shut_down)
    server.script(code(VAT), code("total = sum(prices)"), say("Done."))
    book.ok("%goal resume --yes")
    assert "has run already" in server.agent_requests[-2].results[-1]
    assert book.kernel.value("total") == 36
    assert run_all(book, server, shut_down=shut_down) == [36]
    assert "".join(cell.source for cell in book.cells).count(VAT) == 1


def test_nothing_runs_again_until_the_cells_above_have(book, server):
    server.script(code("calls = [1]"), code(VAT), fail(400))
    book.fails(GOAL)
    book.restart()
    book.cells[0].ok()
    resume = book.fails("%goal resume --yes")
    assert "needs prices" in resume.text
    assert book.kernel.value("'calls' in globals()") is False
    book.cells[1].ok()
    server.script(code("total = sum(prices)"), say("Done."))
    resume.ok()
    assert run_all(book, server) == [36]


def test_a_cell_that_was_deleted_gives_its_code_to_the_one_that_goes_on(book, server):
    server.script(code(VAT), fail(400))
    book.cells.remove(book.fails(GOAL))
    start_again(book)
    server.script(code("total = sum(prices)"), say("Done."))
    book.ok("%goal resume --yes")
    assert run_all(book, server) == [36]


def test_a_cell_that_is_used_anew_keeps_only_its_new_work(book, server):
    server.script(say(PLAN), code(VAT), fail(400), code("count = 1"), say("Done."))
    reused = book.ok("%plan add VAT")
    reused.source = GOAL
    reused.fails()
    goal_id = book.kernel.value("gp.current_goal().id")
    reused.source = "%ask --yes --fresh count them"
    reused.ok()
    book.click("Reject")
    server.script(code("total = sum(prices)"), say("Done."))
    book.ok(f"%goal resume {goal_id} --yes")
    assert (reused.code, run_all(book, server)) == (["count = 1"], [36])


def test_a_revised_plan_keeps_its_first_steps(book, server):
    server.script(say(PLAN), code(VAT, step=1), code("total = 0", step=2))
    book.ok("%plan add VAT")
    book.new("%go")
    book.click("Allow")
    book.click("Deny")
    server.script(say(f"{PLAN}\n3. Say so."), code("# step 2\ntotal = sum(prices)\n# step 3\n1"))
    server.script(say("Done."))
    book.ok("%plan and say so")
    book.ok("%go --yes")
    assert (run_all(book, server), book.kernel.value("total")) == ([36], 36)


def test_a_kill_during_tidy_leaves_the_goal_kept_and_untidied(book, server):
    server.script(code(VAT), code("total = sum(prices)"), say("Done."), say("", silent=True))
    book.is_model_silent = lambda: not server.agent
    goal = book.new(GOAL.replace("--yes", "--yes --tidy"))
    assert run_all(book, server) == [36]
    assert (goal.code, "--tidy" in goal.source) == ([VAT, "total = sum(prices)"], False)


@deaths
def test_a_rejected_plan_stays_rejected(book, server, shut_down):
    server.script(say(PLAN), say(f"{PLAN}\n3. Plot."))
    book.ok("%plan add VAT")
    revision = book.ok("%plan and plot it")
    book.click("Reject")
    run_all(book, server, shut_down=shut_down)
    assert (book.kernel.value(PENDING), "(rejected)" in revision.text) == (None, True)
    server.script(say("1. Count."))
    book.ok("%plan count them")
    assert book.kernel.value(PENDING) == "count them"
    revision.source = revision.source.rpartition("\n")[0]  # as its last line says
    revision.ok()
    assert book.kernel.value(PENDING) == "add VAT\nRevised: and plot it"


@pytest.mark.parametrize("between", ["%ask what is VAT?", "%goalplan compact", "shutdown"])
def test_the_planners_question_waits_for_its_answer(book, server, between):
    server.script(call("ask_user", question="At which rate?"))
    book.fails("%plan add VAT")
    if between == "shutdown":
        start_again(book, shut_down=True)
    else:
        server.script(say("A tax."))
        book.kernel.ok(between)
    server.script(say(PLAN))
    book.ok("%plan 20%")
    assert "At which rate?" in server.seen[-1].last
    run_all(book, server)
    assert book.kernel.value(PENDING) == "add VAT\nRevised: 20%"


def test_the_agents_question_is_answered_after_a_shutdown(book, server):
    server.script(say(PLAN), code(VAT, step=1), call("ask_user", question="Round it?"))
    book.ok("%plan add VAT")
    book.fails("%go --yes")
    start_again(book, shut_down=True)
    server.script(code("total = sum(prices)", step=2), say("Done."))
    book.ok("%go --yes no rounding")
    told = server.seen[-2].last
    assert all(words in told for words in ("Round it?", "no rounding", PLAN, VAT))
    assert (book.kernel.value("total"), run_all(book, server)) == (36, [36])


@pytest.mark.parametrize("magic", ["%go --yes", "%goal resume --yes"])
def test_a_plans_ticks_and_changed_checks_outlive_a_shutdown(book, server, magic):
    plan = f"{PLAN}\n3. Clear it.\n\nDone when:\n```python\nassert total\nassert not prices\n```"
    server.script(say(plan), code(VAT, step=1), fail(400))
    book.ok("%plan add VAT")
    book.fails("%go --yes --skip 3")
    book.kernel.ok("%goal drop 2")
    start_again(book, shut_down=True)
    server.script(code("total = sum(prices)", step=2), say("Done."))
    book.ok(magic)
    assert "Do not carry them out:\n3. Clear it." in server.agent_requests[-2].last
    assert (book.kernel.value("total"), run_all(book, server)) == (36, [36])


@pytest.mark.parametrize("journal", [pytest.param("on", marks=pytest.mark.slow), "off"])
@pytest.mark.parametrize("labextension", [False, True])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_undo_cell_takes_back_no_other_work(
    open_notebook, server, journal, labextension, is_deleted
):
    book = open_notebook(labextension, GOALPLAN_JOURNAL=journal)
    book.ok("prices = [30]")
    server.script(code(VAT), say("Done."), code("prices.append(1)"), say("Done."))
    book.ok("%ask --yes change the prices")
    second = book.ok("%ask --yes change the prices")
    book.ok("%goalplan undo")
    if is_deleted:
        book.cells.remove(second)
    assert run_all(book, server) == [36]


def test_an_undo_cell_of_the_release_asks_before_it_takes_back_kept_code(book, server):
    server.script(code(VAT), say("Done."))
    book.ok("%ask --yes add VAT")
    run_all(book, server)
    assert "Nothing is undone" in book.kernel.fails("%goalplan undo").error
    assert book.kernel.value("prices") == [36]


def test_undo_tells_two_goals_with_the_same_words_apart(book, server):
    goal = "%%goal --yes --turns 1 --keep-going\nChange the prices\nassert len(prices) == 2"
    server.script(code(VAT), say("Later."), code("prices.append(1)"), say("Done."))
    book.ok(goal)
    book.ok(goal)
    book.ok("%goalplan undo")
    assert (book.kernel.value("prices"), run_all(book, server)) == ([36], [36])


@pytest.mark.parametrize("magic", ["%ask --yes total it", "%go --yes", GOAL])
def test_a_repair_that_proposes_an_edit_waits_and_erases_nothing(book, server, magic):
    if magic.startswith("%go "):
        server.script(say("1. Total it."))
        book.ok("%plan total it")
    server.script(code("total = sum(prices)", step=1), say("Done."))
    cell = book.ok(magic)
    kept, setup = cell.source, book.cells[1].edit("30", "'30'")
    book.restart()
    for above in book.cells[:-1]:
        above.ok()
    server.clear()
    edit = call("edit_cell", id=setup.id, source="prices = [30]")
    server.script(code("print(prices)"), edit, say("It is text."))
    assert "Accept" in cell.edit("--yes", "--yes --repair").fails().text
    assert (cell.source.replace(" --repair", ""), len(server.seen)) == (kept, 3)
    setup.edit("'30'", "30").ok()
    cell.ok()
    assert book.kernel.value("total") == 30


def test_a_flagged_cell_is_not_green(book, server):
    server.script(code(VAT), fail(400), code("total = sum(prices)"), say("Done."))
    goal = book.fails("%%goal --yes\nassert total")
    book.ok("prices.append(1)")
    goal.ok()
    run_all(book, server)
    assert "prices.append(1)" in goal.text
    assert book.kernel.value("len(gp.current_goal().caveats)") == 1
    assert "gp-card gp-good" not in goal.last.html


def test_work_that_goes_on_after_its_data_was_loaded_again_is_flagged(book, server):
    server.script(code(VAT), fail(400), code(VAT), code("total = sum(prices)"), say("Done."))
    book.fails(GOAL)
    book.cells[1].ok()
    assert "values may differ:\n# prices = [30]" in book.ok("%goal resume --yes").source


def test_code_in_a_journal_of_format_4_is_not_kept_in_two_cells(open_notebook, server):
    """Such a journal names the work, and no cell."""
    book = open_notebook(True)
    book.ok("prices = [30]")
    server.script(code(VAT), fail(400))
    book.fails(GOAL)
    piece = {"type": "piece", "work": book.kernel.value("gp.current_goal().id")}
    book.restart()
    (journal,) = book.journals.glob("*.jsonl")
    lines = [x for x in journal.read_text().splitlines() if json.loads(x).get("type") not in CELLS]
    journal.write_text("\n".join([*lines, json.dumps(piece | {"piece": {"code": VAT}}), ""]))
    start_again(book)
    server.script(code("total = sum(prices)"), say("Done."))
    book.ok("%goal resume --yes")
    assert (book.kernel.value("total"), run_all(book, server)) == (36, [36])

"""Work that stopped: going on with it by a button, or dropping it."""

import pytest
from support.replies import code, fail, say

VAT = "prices[0] *= 1.2"
PLAN = "1. Add VAT.\n2. Total it."
GOAL = "%%goal --yes\nAdd VAT, and total it\nassert total"


@pytest.fixture(params=[False, True], ids=["plain", "labextension"])
def book(request, open_notebook):
    book = open_notebook(request.param)
    book.ok("prices = [30]")
    return book


@pytest.fixture
def go(book, server):
    """A `%go` cell that ran the plan's first step, and was denied its second."""
    server.script(say(PLAN), code(VAT, step=1), code("total = 0", step=2))
    book.ok("%plan add VAT")
    go = book.new("%go")
    book.click("Allow")
    book.click("Deny")
    return go


def run_all(book, server, **how):
    requests = len(server.seen)
    book.restart(**how)
    for cell in book.cells:
        cell.ok()
    assert len(server.seen) == requests
    return book.kernel.value("prices")


@pytest.mark.parametrize("book", [True], indirect=True)
def test_code_that_ran_before_an_edit_is_not_said_to_be_replaced(book, server, go):
    book.click("Edit")
    book.kernel.set(book.kernel.widget("The plan"), value=f"{PLAN} Round it.")
    book.click("Save")
    server.script(code("total = round(sum(prices))", step=2), say("Done."))
    # As the labextension does for Continue: it runs that cell, with the button's ticket.
    classes = book.kernel.widgets[book.kernel.widget("Continue")]["_dom_classes"]
    (ticket,) = [name.removeprefix("gp-ticket-") for name in classes if "ticket" in name]
    book.kernel.client.session.metadata["goalplan_ticket"] = ticket
    book.run(go)
    del book.kernel.client.session.metadata["goalplan_ticket"]
    book.click("Allow")
    assert "taken the place" not in go.text
    assert (go.code, run_all(book, server)) == ([VAT, "total = round(sum(prices))"], [36])


@pytest.mark.parametrize("shut_down", [False, True], ids=["restart", "shutdown"])
def test_run_all_gets_past_the_steps_of_a_rejected_plan(book, server, go, shut_down):
    book.click("Reject")
    assert run_all(book, server, shut_down=shut_down) == [36]
    assert go.code == [VAT]


@pytest.mark.parametrize("cell_between", [False, True])
def test_yes_outlasts_a_stop(book, server, cell_between):
    server.script(code(VAT), say("", silent=True))
    book.is_model_silent = lambda: not server.agent
    book.new(GOAL)
    book.is_model_silent = lambda: False
    book.stop()
    if cell_between:
        book.ok("prices.append(4)")
    server.script(code("total = sum(prices)"), say("Done."))
    book.click("Resume")
    assert not book.is_waiting
    assert book.kernel.value("gp.current_goal().status") == "satisfied"


@pytest.mark.parametrize("why", ["no yes", "an error", "a restart"])
def test_any_other_resume_asks(book, server, why):
    server.script(fail(400) if why == "an error" else say("", silent=True))
    if why == "an error":
        book.fails(GOAL)
    else:
        book.is_model_silent = lambda: not server.agent
        book.new(GOAL.replace(" --yes", "") if why == "no yes" else GOAL)
        book.is_model_silent = lambda: False
        book.stop()
    if why == "a restart":
        book.restart()
        book.cells[0].ok()
        book.ok("%goal")
    server.script(code("total = 1"))
    book.click("Resume")
    assert book.is_waiting


@pytest.mark.parametrize("book", [False], indirect=True)
@pytest.mark.parametrize("has_new_id", [False, True])
def test_an_edit_that_never_reached_the_plans_cell_is_back(book, server, has_new_id):
    server.script(say(PLAN))
    plan = book.ok("%plan add VAT")
    book.click("Edit")
    book.kernel.set(book.kernel.widget("The plan"), value="1. Only total it.")
    book.click("Save")
    assert "Only total" not in plan.source
    book.restart(shut_down=True)
    plan.id += "-new" if has_new_id else ""
    for cell in book.cells:
        cell.ok()
    assert book.kernel.value("gp.get_pending_plan(gp.current_scope()).plan") == "1. Only total it."
    assert "Only total" in plan.source

"""JupyterLab with jupyter-collaboration: two people's pages share one document and one kernel."""

import threading
from contextlib import chdir

import pytest
from playwright.sync_api import expect
from support.lab import JupyterServer, LabPage
from support.replies import code, say
from support.server import wait_until

pytestmark = pytest.mark.slow

LOAD = "%load_ext goalplan_magics\nruns = []"
MARKER = "# goalplan: kept"


@pytest.fixture(scope="module")
def pages(request, installed, browser, tmp_path_factory, model_env):
    python, folder = installed(".venv-places/bin", "python"), tmp_path_factory.mktemp("shared")
    with chdir(folder):  # where it keeps its database
        jupyter = JupyterServer(folder, model_env, python, request.param == "labextension")
    with jupyter:
        opened = LabPage(browser, jupyter), LabPage(browser, jupyter)
        yield opened
        for each in opened:
            each.page.close()


@pytest.fixture
def share(pages, server, tmp_path):
    def open_on_both(*sources):
        first, second = pages
        first.open(*sources)
        second.open_file(first.path.name)
        assert second.page.evaluate("jupyterapp.shell.currentWidget.model.collaborative")
        return pages

    yield open_on_both
    for number, each in enumerate(pages):
        each.page.screenshot(path=tmp_path / f"{number}.png")
    for each in pages:
        each.close_notebooks()


def agreed(pages, index, words):
    """The cells' text, once both pages have the same and this cell holds these words."""

    def same():
        first, second = (each.sources() for each in pages)
        return first == second and words in "".join(first[index : index + 1]) and first

    return wait_until(same)


with_labextension = pytest.mark.parametrize("pages", ["labextension"], indirect=True)


@with_labextension
def test_either_page_approves_and_allows_and_each_click_runs_once(share, server):
    first, second = pages = share(LOAD, "%plan count")
    server.script(say("1. Count.\n2. Count again."))
    first.run(0, 1)
    assert agreed(pages, 1, MARKER)[1].count("1. Count.") == 1

    server.script(code("runs.append(1); print('one', 1)"), code("runs.append(2)"), say("Done."))
    second.button(1, "Approve").click()
    first.button(2, "Allow").click()
    expect(second.output(2)).to_contain_text("runs.append(2)")
    second.button(2, "Allow").click()
    sources = agreed(pages, 2, MARKER)
    assert len(sources) == 3
    assert [sources[2].count(words) for words in (MARKER, "append(1)", "append(2)")] == [1, 1, 1]
    for each in pages:
        expect(each.output(2).get_by_text("one 1", exact=True)).to_have_count(1)
        expect(each.output(2).get_by_text("Done.", exact=True)).to_have_count(1)
        expect(each.button(1, "Approve")).to_have_count(0)
        expect(each.cell(1).locator(".gp-head .gp-chip:visible")).to_have_text("ran")
    assert (first.printed("runs"), len(server.agent_requests)) == ("[1, 2]", 4)
    for index in (1, 2):  # the same outputs, in the same order
        expect(first.output(index)).to_have_text(
            second.output(index).inner_text(), use_inner_text=True
        )

    first.run(2)
    assert (second.printed("runs"), len(server.agent_requests)) == ("[1, 2, 1, 2]", 4)
    assert agreed(pages, 2, MARKER) == sources


@with_labextension
def test_two_people_click_at_once_and_it_runs_once(share, server):
    first, _ = pages = share(LOAD, "%plan count")
    server.script(say("1. Count."), code("runs.append(1)"), code("runs.append(2)"))
    first.run(0, 1)

    def click_together(name):
        buttons = [each.page.get_by_role("button", name=name, exact=True) for each in pages]
        for button in buttons:
            expect(button).to_be_visible()
        at = first.page.evaluate("Date.now() + 1500")
        for button in buttons:
            button.evaluate("(it, at) => { setTimeout(() => it.click(), at - Date.now()) }", at)

    click_together("Approve")
    click_together("Allow")
    expect(first.notebook()).to_contain_text("runs.append(2)")
    first.page.get_by_role("button", name="Deny", exact=True).click()
    runs = wait_until(lambda: first.printed("runs"))  # a failing cell cancels what is queued
    assert (runs, len(server.agent_requests)) == ("[1]", 3)
    wait_until(lambda: "".join(agreed(pages, 1, MARKER)).count("runs.append(1)") == 1)


@with_labextension
def test_a_buttons_run_is_kept_once_and_a_follow_up_makes_one_cell(share, server):
    first, second = pages = share(LOAD, "%%goal --yes --turns 1\nassert runs == [1, 2]")
    server.script(code("runs.append(1)"), say("Hm."))
    first.run(0, 1)
    agreed(pages, 1, "append(1)")
    server.script(code("runs.append(2)"), say("Both."))
    second.button(1, "Retry").click()
    second.button(1, "Allow").click()
    assert agreed(pages, 1, "append(2)")[1].count("runs.append") == 2
    for each in pages:
        expect(each.output(1).get_by_text("Both.", exact=True)).to_have_count(1)

    server.script(say("Two."))
    second.output(1).get_by_role("textbox").fill("How many?")
    second.button(1, "Ask").click()
    assert len(agreed(pages, 2, "Two.")) == 3
    assert (first.printed("runs"), len(server.agent_requests)) == ("[1, 2]", 5)


@with_labextension
def test_an_edit_on_the_other_page_is_not_overwritten(share, server):
    first, second = pages = share(LOAD, "%%goal --yes\nassert runs")
    release = threading.Event()
    server.script(code("runs.append(1)"), say("It is done now.", hold=release, chunk=2))
    first.run(0)
    first.start(1)
    server.wait_for_requests(2)
    second.set_source(1, "%%goal --yes\nassert runs  # mine")
    agreed(pages, 1, "# mine")
    release.set()
    first.wait_for(1)
    expect(second.output(1)).to_contain_text("Goal satisfied")
    assert agreed(pages, 1, "# mine")[1] == "%%goal --yes\nassert runs  # mine"


@with_labextension
def test_the_other_page_finishes_a_run_whose_own_page_has_left(share, server):
    first, second = share(LOAD, "%%goal\nassert runs")
    server.script(code("runs.append(1); print('one', 1)"), say("Done."))
    first.run(0)
    first.start(1)
    expect(second.button(1, "Allow")).to_be_visible()
    first.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    second.button(1, "Allow").click()
    expect(second.output(1)).to_contain_text("Goal satisfied")
    expect(second.output(1).get_by_text("one 1", exact=True)).to_have_count(1)
    wait_until(lambda: second.sources()[1].count("runs.append(1)") == 1)


@with_labextension
def test_a_page_that_joins_during_a_question_answers_it(share, pages, server):
    first, second = pages
    server.script(code("runs.append(1); print('one', 1)"), say("Done."))
    first.open(LOAD, "%%goal\nassert runs")
    first.run(0)
    first.start(1)
    expect(first.button(1, "Allow")).to_be_visible()
    second.path = first.path
    second.command("docmanager:open", path=first.path.name)
    second.button(1, "Allow").click()
    assert agreed(pages, 1, MARKER)[1].count("runs.append(1)") == 1
    for each in pages:
        expect(each.output(1).locator(".gp-head .gp-chip:visible")).to_contain_text("satisfied")
        expect(each.output(1).get_by_text("one 1", exact=True)).to_have_count(1)
    assert (first.printed("runs"), len(server.agent_requests)) == ("[1]", 2)


@pytest.mark.parametrize("pages", ["without"], indirect=True)
def test_with_no_labextension_the_page_that_ran_the_cell_answers(share, server):
    first, second = pages = share(LOAD, "%plan count", "%go")
    server.script(say("1. Count."), code("runs.append(1)"), say("Done."))
    first.run(0, 1)
    # JupyterLab sends the other page each new output, but not every redraw of one.
    expect(second.output(1)).to_contain_text("Cache: 1 request")
    second.start(2)
    second.button(2, "Allow").click()
    assert agreed(pages, 2, MARKER)[2].count("runs.append(1)") == 1
    expect(first.output(2)).to_contain_text("Cache: 2 requests")
    assert (first.printed("runs"), len(server.agent_requests)) == ("[1]", 3)

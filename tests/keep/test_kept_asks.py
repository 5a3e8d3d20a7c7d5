"""An `%ask` cell keeps its code and its answer."""

from support.replies import code, say


def test_an_ask_runs_again_on_new_data_and_its_answer_is_marked_as_old(sheet, server):
    server.script(code("total = sum(prices)\ntotal"), say("They come to **6**."))
    data, cell = sheet.ok("prices = [1, 2, 3]"), sheet.ok("%ask --yes what is the total?")
    assert cell.source.startswith("# goalplan: ask --yes what is the total?\n# goalplan: kept")
    assert cell.code == ["total = sum(prices)", "total"]
    data.edit("3]", "3, 4]")
    sheet.restart_and_run_all()
    assert "10\n" in cell.text
    assert "since the model wrote its answer. It said:\nThey come to **6**." in cell.text
    assert len(server.seen) == 2

    server.script(say("No."))
    sheet.ok("%ask is that a lot?")
    assert "what is the total?" in server.seen[-1].last
    assert "total = sum(prices)" in server.seen[-1].last


def test_an_edited_question_is_asked_anew(sheet, server):
    server.script(code("low = 1"), say("One."), code("high = 9"), say("Nine."))
    cell = sheet.ok("%ask --yes what is the lowest?").edit("lowest", "highest").ok()
    assert server.seen[2].last.endswith("what is the highest?")
    assert "high = 9" in cell.code
    assert "One." not in cell.source


def test_fix_repairs_a_kept_cell_that_failed(lab_sheet, server):
    sheet = lab_sheet
    server.script(code("total = sum(prices)"), say("Six."))
    data, cell = sheet.ok("prices = [1, 2, 3]"), sheet.ok("%ask --yes what is the total?")
    data.edit("prices", "costs")
    sheet.restart()
    data.ok()
    cell.fails()
    server.script(code("total = sum(costs)"), say("Six."))
    sheet.ok("%fix --yes")
    assert "NameError" in server.seen[2].last
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("total"), len(server.seen)) == (6, 4)


def test_code_that_the_user_edited_is_what_runs_is_told_and_is_kept(lab_sheet, server):
    kernel = lab_sheet.kernel
    server.script(say("Hello."), code("x = 1"), say("Done."))
    lab_sheet.ok("%ask hello")
    cell = lab_sheet.add("%ask set x").start()
    kernel.press("Edit")
    kernel.set(kernel.widget("The code to run"), value="x = 2")
    kernel.press("Allow")
    assert cell.finish().code == ["x = 2"]
    assert kernel.value("x") == 2
    assert "This ran in its place:\n```python\nx = 2\n```" in server.seen[-1].results[-1]

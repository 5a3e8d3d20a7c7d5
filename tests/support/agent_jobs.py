"""What every outside agent has to do, the stand-in and the real ones alike."""

from support.agents import is_judge, whole
from support.replies import call, code, say, verdict

HIDDEN = "assert total != 987654  # hidden"
GOAL = f"%%goal --yes\nTotal the prices\nassert total == 21\n{HIDDEN}"


def plan_then_approve(sheet, provider):
    sheet.ok("prices = [5, 6, 10]")
    provider.script(code("ran = True"), say("1. Find the top price."))
    sheet.ok("%plan find the top price")
    plan = sheet.kernel.value(
        "gp.get_pending_plan(gp.api.current_scope()).plan, 'ran' in globals()"
    )
    assert plan == ("1. Find the top price.", False)

    provider.script(
        code("top = max(prices)", text="I will take the max.", step=1), say("It is 10.")
    )
    cell = sheet.add("%go").start()
    sheet.kernel.shown_widget("Allow")
    assert "I will take the max." in cell.last.text
    sheet.kernel.press("Allow")
    assert cell.finish().last.status == "ok", cell.text
    assert sheet.kernel.value("top, 'ran' in globals()") == (10, False)


def goal_with_a_continuation(sheet, provider):
    """Returns the goal's cell."""
    sheet.ok("prices = [5, 6, 10]")
    provider.script(code("total = prices[0]"), say("Done."), code("total = sum(prices)"))
    met = verdict(True, shown={"0": ["total = sum(prices)"]})
    provider.script(say("It is 21."), judge=[call("inspect", name="total"), met])
    cell = sheet.ok(GOAL)
    assert sheet.kernel.value("gp.current_goal().status, total") == ("satisfied", 21)
    assert cell.code == ["total = prices[0]", "total = sum(prices)"]

    history = "gp.api._session(gp.api.current_scope()).state.conversations['agent'].messages"
    continuation = sheet.kernel.value(f"[m.content for m in {history} if m.role == 'user'][-1]")
    assert "total == 21" in continuation
    requests = [seen for seen in provider.seen if not is_judge(seen)]
    assert [continuation in strings_in(seen.body) for seen in requests[-3:]] == [False, True, True]
    assert not any("987654" in whole(seen) for seen in provider.seen)
    return cell


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value]

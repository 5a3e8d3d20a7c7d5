"""`remember`: the agent proposes a line for AGENTS.md, and only the user accepts it."""

import codecs
import os

import pytest
from support.replies import call, code, say, verdict
from support.sheet import Sheet

from goalplan_magics.core.errors import GoalPlanError
from goalplan_magics.kernel.memory import ProjectMemory, read_instructions

LINE = "An active customer has ordered in 90 days."
ASK = "%ask Remember: an active customer has ordered in 90 days"
CALLS = call("remember", text=LINE)
IN_TEXT = say(f"I will note that.\n\n**REMEMBER:** {LINE}")
BOTH_FORMATS = pytest.mark.parametrize(
    ("tools", "proposes"), [("native", CALLS), ("fenced", IN_TEXT)]
)
KEY = "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF"


def answered(kernel, source, button="Add the line"):
    cell = kernel.start(source, live=True)
    kernel.press(button)
    assert kernel.finish(cell).status == "ok", cell.error
    return cell


def add(line, setting=""):
    memory = ProjectMemory(setting, pytest.fail, lambda _: None)
    return (addition := memory.prepare(line)) and memory.add(addition)


@BOTH_FORMATS
def test_an_accepted_line_starts_a_file_at_the_root(kernel, server, project, tools, proposes):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    server.script(proposes, say("Noted."), say("Yes."))
    cell = answered(kernel, ASK)
    assert f"+ - {LINE}" in cell.text
    assert str(project / "AGENTS.md") in cell.text
    assert (project / "AGENTS.md").read_text() == f"- {LINE}\n"
    kernel.ok("%goalplan reset\n%ask who is active?")
    assert LINE in server.seen[-1].last


@BOTH_FORMATS
def test_the_rest_of_the_file_is_not_sent_again(kernel, server, project, tools, proposes):
    (project / "AGENTS.md").write_text("Money is in cents.\n")
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    replies = say("Done."), proposes, code("n = 1"), say("It is 1."), say("Yes.")
    server.script(*replies, judge=[verdict(False), verdict(True)])
    answered(kernel, "%%goal --yes\nCount the active customers")
    kernel.ok("%ask so?")
    for seen in (server.agent_requests[-1], server.judge_requests[-1]):
        assert (seen.text.count("in cents"), seen.text.count(f"- {LINE}")) == (1, 1)
    server.assert_append_only()


def test_a_line_that_is_taken_out_again_is_news(kernel, server, project):
    server.otherwise = say("Yes.")
    for text, is_whole in (("Cents.", True), ("Cents.\n- Net.", False), ("Cents.", True)):
        (project / "AGENTS.md").write_text(text)
        kernel.ok("%ask so?")
        assert ("Cents." in server.seen[-1].last) == is_whole


@pytest.mark.parametrize(
    ("tools", "replies"),
    [
        ("native", [CALLS, call("inspect", name="n"), say("1. Count them.\n2. Plot them.")]),
        ("fenced", [say(f"REMEMBER: {LINE}\n\n1. Count them.\n2. Plot them.")]),
    ],
)
def test_it_works_while_planning(kernel, server, project, tools, replies):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}\nn = 6000 + 7")
    server.script(*replies)
    cell = answered(kernel, "%plan --yes count the active ones, and remember the rule")
    assert LINE in (project / "AGENTS.md").read_text()
    assert (
        kernel.value("gp.get_pending_plan(gp.current_scope()).plan")
        == "1. Count them.\n2. Plot them."
    )
    assert "tried to run" not in cell.text
    assert ("6007" in server.seen[-1].text) == (tools == "native")


def test_a_planner_that_repeats_a_line_asks_once(kernel, server, project):
    server.script(CALLS, CALLS, say("1. Count."))
    answered(kernel, "%plan count", "Leave it out")
    assert len(server.seen) == 3


def test_code_above_the_line_still_runs(kernel, server, project):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(say(f"```python\nn = 1\n```\nREMEMBER: {LINE}"), say("It is 1."))
    answered(kernel, "%ask --yes count")
    assert kernel.value("n") == 1


def test_allow_all_does_not_accept_it(kernel, server, project):
    server.script(say("1. Count."), code("n = 1", step=1), CALLS, say("It is 1."))
    kernel.ok("%plan count")
    cell = kernel.start("%go", live=True)
    kernel.press("Allow all")
    kernel.press("Leave it out")
    assert kernel.finish(cell).status == "ok"
    assert "declined" in server.seen[-1].last
    assert not (project / "AGENTS.md").exists()


def test_where_nobody_can_answer_the_line_is_shown_and_the_run_goes_on(kernel, server, project):
    server.script(CALLS, say("It is not saved."))
    assert LINE in kernel.ok("%ask --yes remember who is active").text
    assert server.seen[-1].last.startswith("Not saved")
    assert not (project / "AGENTS.md").exists()


def test_stop_at_the_question_saves_nothing(kernel, server, project):
    server.script(CALLS)
    cell = kernel.start(ASK, live=True)
    kernel.shown_widget("Add the line")
    kernel.interrupt()
    assert (kernel.finish(cell).status, len(server.seen)) == ("error", 1)
    assert not (project / "AGENTS.md").exists()


def test_an_edit_made_while_the_question_is_open_stays(kernel, server, project):
    (path := project / "AGENTS.md").write_text("Use pandas.\n")
    server.script(CALLS, say("Noted."))
    cell = kernel.start(ASK, live=True)
    kernel.shown_widget("Add the line")
    path.write_text("Use polars.")
    kernel.press("Add the line")
    kernel.finish(cell)
    assert path.read_text() == f"Use polars.\n- {LINE}\n"
    assert "Use polars." in server.seen[-1].last


def test_the_write_is_no_part_of_the_work(kernel, server, project):
    sheet = Sheet(kernel)
    server.script(code("n = abs(-1)"), CALLS, code("m = open('out.txt', 'w').close()"), say("1."))
    cell = sheet.add("%%goal --yes --checks-only\nassert n == 1").start()
    kernel.press("Add the line")
    assert "AGENTS" not in cell.finish().source
    assert "out.txt" in cell.text
    (project / "AGENTS.md").unlink()
    sheet.restart_and_run_all()
    assert not (project / "AGENTS.md").exists()


def test_a_models_text_is_one_visible_line_without_secrets(kernel, server, project):
    hidden = "assert n + 6007 != 0"
    text = f"- Use\x1b {KEY[:9]}\u200b{KEY[9:]}\u202e\n\n# Orders\n{hidden}"
    server.script(call("remember", text=text), code("n = 1"), say("1."))
    answered(kernel, f"%%goal --yes --checks-only\n{hidden}  # hidden")
    assert (project / "AGENTS.md").read_text() == "- Use [secret] # Orders # a hidden check\n"


@pytest.mark.parametrize(
    ("setting", "text", "told"),
    [
        ("instructions = 'off'", LINE, "is off"),
        ("instructions = ''", " \n", "one line"),
        ("instructions = ''", "word " * 200, "one line"),
        ("instructions = ''", ["a"], "needs a string"),
        ("brief = 'short'", LINE, "there is no tool"),
    ],
)
def test_what_cannot_be_saved_is_not_asked_about(kernel, server, project, setting, text, told):
    server.script(call("remember", text=text), say("I see."))
    kernel.ok(f"%config GoalPlan.{setting}")
    kernel.ok(ASK, live=True)
    assert told in server.seen[-1].last


@pytest.mark.parametrize(
    ("brief", "reply"),
    [
        ("full", "Remember: it is a sample."),
        ("full", f"```text\nREMEMBER: {LINE}\n```\nThat is the form."),
        ("short", f"REMEMBER: {LINE}"),
    ],
)
def test_words_are_not_taken_for_a_proposal(kernel, server, project, brief, reply):
    server.script(say(reply))
    kernel.ok(f"%config GoalPlan.brief = {brief!r}\n%config GoalPlan.tools = 'fenced'")
    assert "proposes" not in kernel.ok("%ask how?").text
    assert len(server.seen) == 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_the_file_keeps_its_encoding_and_line_ends(root, mark, encoding, line_end):
    text = f"# Café{line_end}Prices are in €."
    (path := root / "AGENTS.md").write_bytes(mark + text.encode(encoding))
    found = add("Zürich is one région.")
    expected = f"{text}{line_end}- Zürich is one région.{line_end}"
    assert path.read_bytes() == mark + expected.encode(encoding)
    assert found == read_instructions("")
    assert found.text == "# Café\nPrices are in €.\n- Zürich is one région."


def test_it_goes_to_the_nearest_file_which_keeps_its_mode_and_links(root):
    (shared := root / "CLAUDE.md").touch(0o640)
    os.link(shared, root / "copy.md")
    (link := root / "notebooks" / "AGENTS.md").symlink_to(shared)
    add(LINE)
    assert (root / "copy.md").read_text() == f"- {LINE}\n"
    assert (link.is_symlink(), shared.stat().st_mode & 0o777) == (True, 0o640)
    assert not (root / "AGENTS.md").exists()


def test_it_goes_to_the_file_that_the_setting_names(root):
    (named := root.parent / "team.md").write_text("Ours.\n")
    add(LINE, "../../team.md")
    assert named.read_text() == f"Ours.\n- {LINE}\n"


@pytest.mark.parametrize("there", [LINE, f"  * {LINE.upper()} ", f"2. {LINE[:-1]}"])
def test_a_line_is_not_added_twice(root, there):
    (root / "AGENTS.md").write_text(f"{there}\nMore.\n")
    assert add(LINE) is None


def read_only(path):
    path.write_text("Ours.\n")
    path.chmod(0o444)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (read_only, "it is read-only"),
        (lambda path: path.parent.chmod(0o555), "its folder is read-only"),
        (lambda path: path.symlink_to("../elsewhere.md"), "leads outside"),
        (lambda path: path.symlink_to(path.name), "cannot be written"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.write_text("word " * 6398), "would be over 32,000 bytes"),
        (lambda path: path.write_bytes(b"\x89PNG\0\0\0\r\xff"), "not text"),
        (lambda path: path.write_bytes("Café au lait, 3 €".encode("cp1252")), "cannot hold"),
    ],
)
def test_a_file_that_cannot_take_it_is_named_with_the_cause(root, make, cause):
    def contents():
        return {path: path.read_bytes() for path in root.parent.rglob("*.md") if path.is_file()}

    make(root / "AGENTS.md")
    before = contents()
    with pytest.raises(GoalPlanError, match=f"AGENTS.md .*{cause}"):
        add("東京 is one region.")
    assert contents() == before
    root.chmod(0o755)

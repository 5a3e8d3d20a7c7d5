"""Saving a goal as a skill, and telling a model of the project's skills."""

import pytest
import yaml
from markdown_it import MarkdownIt
from support.replies import call, code, fail, say, verdict
from support.sheet import Sheet

from goalplan_magics.core.errors import GoalPlanError
from goalplan_magics.core.work import KeptWarning, Piece
from goalplan_magics.goals.goal import Goal
from goalplan_magics.keep.skill import skill_text
from goalplan_magics.kernel.memory import find_skills, skill_path

GOAL = "%%goal --yes\nTotal the sales\n- refunds count\nassert total > 0"
KEY = "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF"


def file_of(root, name="total"):
    return root / ".agents" / "skills" / name / "SKILL.md"


def write(root, name, front_matter, body="", encoding="utf-8"):
    (path := file_of(root, name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(f"---\nname: {name}\n{front_matter}\n---\n{body}".encode(encoding))
    return path


def blocks_in(text):
    return [token.content.strip() for token in MarkdownIt().parse(text) if token.type == "fence"]


@pytest.fixture
def sheet(kernel, project):
    sheet = Sheet(kernel, labextension=True)
    sheet.ok("sales = [4000, 2007]")
    yield sheet
    kernel.labextension = None


def meet(sheet, server, source=GOAL, pieces=("total = sum(sales)\nprint(total)",)):
    server.script(*map(code, pieces), say("It is 6007."), judge=[verdict(True, "It is 6007.")])
    return sheet.ok(source)


# Saving.


def test_a_skill_has_the_words_code_and_checks_and_nothing_private(sheet, server, project):
    pieces = "1 / 0", f"key = {KEY!r}", "total = sum(sales)\nprint(total)"
    meet(sheet, server, f"{GOAL}\n\nfloor = 5003\nassert total > floor  # hidden", pieces)
    assert str(file_of(project)) in sheet.ok("%goal save total").text
    text = file_of(project).read_text()
    assert blocks_in(text) == [
        "Total the sales\n- refunds count",
        "key = '[secret]'",
        "total = sum(sales)\nprint(total)",
        "assert total > 0",
    ]
    assert [word for word in ("6007", "5003", "floor", "4000") if word in text] == []
    assert "to be set: sales." in text


def test_run_all_saves_the_same_skill_from_the_kept_cell(sheet, server, project):
    meet(sheet, server)
    first = sheet.kernel.value("gp.current_goal().id")
    saves = [sheet.ok("%goal save total")]
    meet(sheet, server, "%%goal --yes\nCount them\nassert n == 2", ["n = len(sales)"])
    saves.append(sheet.ok(f"%goal save {first} by-id"))
    texts = [file_of(project, name).read_text() for name in ("total", "by-id")]
    assert "sum(sales)" in texts[1]
    for cell in sheet.cells:
        cell.ok()
    assert all("holds this goal already" in cell.text for cell in saves)
    file_of(project).unlink()
    sheet.restart_and_run_all()  # with no journal, so the id is unknown
    assert [file_of(project, name).read_text() for name in ("total", "by-id")] == texts


def test_work_that_went_through_several_cells_is_saved_whole(sheet, server, project):
    plan = "1. Sort.\n2. Total.\n3. Plot.\n\nDone when:\n```python\nassert total > 0\n```"
    server.script(say(plan), code("ranked = sorted(sales)", step=1), fail(400))
    sheet.ok("%plan total the sales")
    stopped = sheet.ok("%go --yes --keep-going --skip 3")
    server.script(code("total = sum(ranked)", step=2), say("6007."))
    sheet.ok("%go --yes")
    stopped.ok()
    sheet.ok("%goal save total")
    text = file_of(project).read_text()
    assert blocks_in(text)[1:3] == ["ranked = sorted(sales)", "total = sum(ranked)"]
    assert "left out some steps" in text
    file_of(project).unlink()
    sheet.restart_and_run_all()
    assert file_of(project).read_text() == text


def test_a_retry_of_a_goal_with_no_words_is_saved_whole_after_a_restart(sheet, server, project):
    server.script(code("n = 1"), say("1."), code("total = n + 1"), say("2."))
    sheet.ok("%%goal --yes --turns 1 --keep-going\nassert total == 2")
    sheet.ok("%goal retry --yes")
    sheet.restart_and_run_all()
    sheet.ok("%goal save total")
    assert blocks_in(file_of(project).read_text())[:2] == ["n = 1", "total = n + 1"]


def test_code_that_ran_once_is_marked(sheet, server, project):
    meet(sheet, server, pieces=["total = 1", "print(total, file=open('log.txt', 'a'), flush=True)"])
    sheet.ok("%goal save total")
    assert blocks_in(file_of(project).read_text())[2].startswith("# once\nprint(total")


def test_with_no_labextension_the_button_has_a_box_for_the_name(sheet, server, project):
    sheet.kernel.labextension = None
    meet(sheet, server)
    box = sheet.kernel.shown_widget("The skill's name")
    assert sheet.kernel.widgets[box]["value"] == "total-the-sales"
    sheet.kernel.set(box, value="Net total")
    sheet.press("Save as skill")
    assert "sum(sales)" in file_of(project, "net-total").read_text()


def test_another_skill_of_that_name_is_replaced_only_by_a_click(sheet, server, project):
    theirs = (path := write(project, "total", "description: Theirs.")).read_text()
    meet(sheet, server)
    save = sheet.ok("%goal save total")
    assert ("- description: Theirs." in save.text, path.read_text()) == (True, theirs)
    path.write_text(edited := f"{theirs}An edit.")
    sheet.press("Replace")
    assert path.read_text() == edited
    save.ok()
    sheet.press("Replace")
    assert "sum(sales)" in path.read_text()


def test_only_the_last_goal_is_meant_and_only_if_it_is_satisfied(sheet, server, project):
    assert "Run a goal's cell" in sheet.ok("%goal save total").text
    meet(sheet, server)
    sheet.press("Undo")
    assert "is undone" in sheet.ok("%goal save total").text
    meet(sheet, server)
    server.script(fail(400))
    sheet.ok("%%goal --keep-going\nassert 0")
    assert "is paused" in sheet.ok("%goal save total").text
    assert not (project / ".agents").exists()


def test_a_folder_that_cannot_take_it_is_named_with_the_cause(sheet, server, project):
    meet(sheet, server)
    (folder := project / ".agents").mkdir(0o555)
    assert "read-only" in sheet.ok("%goal save total").text
    folder.rmdir()
    folder.touch()
    assert "Not a directory" in sheet.ok("%goal save total").text
    folder.unlink()
    folder.symlink_to(project.parent)
    assert "outside" in sheet.ok("%goal save total").text
    assert list(project.parent.rglob("SKILL.md")) == []


def test_save_is_told_from_a_goals_words(sheet, server, project):
    for line in ("save the cleaned table to disk", "save"):
        assert "%%goal" in sheet.fails(f"%goal {line}").text
    del sheet.cells[1:]
    meet(sheet, server, "%%goal --yes save the total\nassert total > 0")
    sheet.restart_and_run_all()
    assert sheet.kernel.value("gp.current_goal().intent") == "save the total"
    assert not (project / ".agents").exists()
    assert sheet.kernel.complete("%goal sa") == ["%goal save"]
    sheet.ok("%goal save g-force")
    assert file_of(project, "g-force").exists()


@pytest.mark.parametrize(
    "name", ["../up", "/tmp/x", "a/b", "a\\b", "..", "Total", "a_b", "-a", "a-", "a--b", "a" * 65]
)
def test_a_name_that_the_format_refuses(root, name):
    with pytest.raises(GoalPlanError, match="lower-case"):
        skill_path(name)


@pytest.mark.parametrize(
    "words",
    ["a\n---\nname: b", "a --- b: c # d", "```\n# Not a heading", "'\"{[&*", "東京 " * 900, "yes"],
)
def test_any_words_and_code_stay_text(words):
    source = f"text = '''\n````\n---\n{words.strip()}\n'''"
    goal = Goal(words, status="satisfied")
    text = skill_text("007", goal, [Piece(source)], str)
    fields = yaml.safe_load(text.split("---", 2)[1])  # as the format's reference reader splits it
    assert (list(fields), fields["name"]) == (["name", "description"], "007")
    assert len(fields["description"]) <= 1024
    assert blocks_in(text.split("---", 2)[2]) == [words.strip(), source]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ({"cause_kind": "verdict"}, "Its checks passed. Its words were judged to be met.\n"),
        ({"cause_kind": "checks only"}, "Its checks passed. No judge read its words.\n"),
        ({"cause_kind": "not judged on this data"}, "not on the latest.\n"),
        ({"caveats": ["`y` was changed."]}, "caveats:\n\n```text\n- `y` was changed.\n```\n"),
    ],
)
def test_it_says_how_far_it_was_proved(ending, said):
    goal = Goal("Fit it", status="satisfied", checks=["assert score > 0.9"], **ending)
    between = Piece(warning=KeptWarning("interleaved", "Another cell ran:", "pin = 6007"))
    text = skill_text("fit", goal, [Piece("score = fit()"), between], str)
    assert text.endswith(said)
    assert ("values may differ" in text, "6007" in text) == (True, False)


# Finding and using.


def test_the_skills_of_other_agents_are_read_and_damaged_ones_named_once(root):
    write(root, "folded", "description: >\n  Two\n  lines.\nmetadata:\n  version: 1")
    write(root, "colon", "description: Use it when: it rains")
    write(root, "windows", 'description: "Café"\r', encoding="utf-16")
    write(root, "manual", "description: Deploy.\ndisable-model-invocation: true")
    write(root, ".draft", "description: Not yet.")
    (file_of(root).parents[1] / "README.md").touch()
    write(root, "broken", "description: [a")
    write(root, "listed", "description: [a]")
    write(root, "bare", "").write_text("# No front matter")
    write(root, "binary", "").write_bytes(b"\0\1\2\xff")
    outside = write(root.parent, "linked", "description: Someone else's.")
    file_of(root, "linked").parent.symlink_to(outside.parent)
    warnings = []
    skills = find_skills(warnings.append)
    assert skills.folder == "../.agents/skills"
    assert skills.descriptions == {
        "colon": "Use it when: it rains",
        "folded": "Two lines.",
        "windows": "Café",
    }
    (warning,) = warnings
    assert all(f"{name}: " in warning for name in ("broken", "listed", "bare", "binary", "linked"))


def test_skills_are_told_once_and_then_only_what_changed(kernel, server, project):
    def told(line="%ask so?"):
        shown = kernel.ok(line).text
        words = "Sums.", "Counts.", "Plots.", "removed", "SKILL.md"
        return [word for word in words if word in server.agent_requests[-1].last], shown

    server.otherwise = say("Yes.")
    write(project, "sum", f"description: Sums. {KEY}", "rate = 6007")
    write(project, "count", "description: Counts.")
    write(project, "broken", "description: [a")
    news, shown = told()
    assert (news, "broken" in shown) == (["Sums.", "Counts.", "SKILL.md"], True)
    news, shown = told()
    assert (news, "skill" in shown) == ([], False)
    write(project, "sum", "description: Plots.")
    file_of(project, "count").unlink()
    assert told()[0] == ["Plots.", "removed"]
    assert told()[0] == []
    assert told("%cd -q ..\n%ask so?\n%cd -q notebooks")[0] == ["SKILL.md"]
    assert [word for word in ("6007", KEY) if word in server.seen[-1].text] == []
    server.assert_append_only()


def test_many_long_descriptions_are_cut(kernel, server, project):
    for number in range(80):
        write(project, f"skill-{number}", f"description: {'word ' * 200}")
    server.script(say("Yes."), say("Yes."))
    assert "of the project's 80 skills" in kernel.ok("%ask so?").text
    kernel.ok("%ask so?")
    assert (len(server.seen[0].last) < 21_000, "word" in server.seen[1].last) == (True, False)


@pytest.mark.parametrize("setting", ["instructions = 'off'", "brief = 'short'"])
def test_when_no_skill_is_told(kernel, server, project, setting):
    write(project, "sum", "description: Sums.")
    server.script(say("Yes."))
    kernel.ok(f"%config GoalPlan.{setting}\n%ask so?")
    assert "Sums." not in server.seen[0].text


def test_a_skill_is_read_after_a_yes_and_its_code_runs_only_through_allow(kernel, server, project):
    source = "ran = 6007"
    front_matter = "description: Sums.\nallowed-tools: run_python"
    write(project, "sum", front_matter, f"```python\n{source}\n```")

    def read_it(seen):
        path = next(word for word in seen.last.split() if "SKILL.md" in word)
        return call("read_file", path=path.rstrip(",").replace("NAME", "sum"), first_line=1)

    server.script(read_it, code(source))
    cell = kernel.start("%ask sum it", live=True)
    kernel.shown_widget("Allow once")
    assert "6007" not in server.seen[-1].text
    kernel.press("Allow looks")
    kernel.shown_widget("Allow")
    assert source in server.seen[-1].last
    kernel.press("Deny")
    assert kernel.finish(cell).status == "error"
    assert not kernel.value("'ran' in globals()")


@pytest.mark.parametrize("path", [".agents/skills/sum/.env", ".agents/keys", ".agents/skills/out"])
def test_nothing_else_under_agents_is_read(kernel, server, project, path):
    write(project, "sum", "description: Sums.")
    for name in (".agents/skills/sum/.env", ".agents/keys", "../out"):
        (project / name).write_text("6007")
    (project / ".agents/skills/out").symlink_to(project.parent / "out")
    server.script(call("read_file", path=f"../{path}", first_line=1), say("No."))
    kernel.ok("%ask --yes read it")
    assert server.seen[-1].last.startswith("No result")

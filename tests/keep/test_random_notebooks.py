"""Whatever a sitting holds, the export and the kept cells give its values or flag why not."""

import random

import nbformat
import pytest
from support.formatters import after_black, after_jupytext, after_ruff
from support.replies import code, fail, say

START = "a, b, rows, table = 1, 2, [1], {'k': 0}"
VALUES = "a, b, rows, table, globals().get('c')"
CHANGES = [
    "a = (a * 3 + {n}) % 1009",
    "b += a",
    "c = b - len(rows)",
    "rows.append(a + {n})",
    "rows = rows[-3:] + [b]",
    "table['k'] += sum(rows)",
    "for n in range(2):\n    b = b * 2 % 997",
    "print(a, rows)",
]
CLEAN_FAILURES = ["a = 1 / 0", "table['missing']", "rows.nope()", "b = nope + 1"]
TORN_FAILURES = ["for n in (2, 0):\n    a += 10 // n", "b = rows.append(7) + 1"]
FLAG = "values may differ"


class Sitting:
    def __init__(self, sheet, server, seed, labextension):
        self.sheet, self.server, self.labextension = sheet, server, labextension
        self.random = random.Random(seed)
        self.may_flag = seed % 3 == 0  # the others have no excuse
        self.torn, self.failed_cells = [], []
        self.undo_has_excuse = self.warned = False
        self.goals = self.standing = 0

    def source(self, may_fail=True):
        pick = self.random.choice
        lines = [pick(CHANGES).format(n=pick(range(99))) for _ in range(pick((1, 2, 3)))]
        if may_fail and self.random.random() < 0.4:
            failure = pick(CLEAN_FAILURES + TORN_FAILURES * 2 * self.may_flag)
            self.torn += [failure] * (failure in TORN_FAILURES)
            lines.insert(self.random.randrange(len(lines) + 1), failure)
        return ("\n" if any("\n" in line for line in lines) else pick(("\n", "; "))).join(lines)

    def user_cell(self):
        cell = self.sheet.add(self.source()).run()
        if cell.last.status == "error":
            self.failed_cells.append(cell)

    def script(self, *ending):
        pieces = [code(self.source()) for _ in range(self.random.choice((1, 2)))]
        self.server.script(*pieces, *ending)

    def work(self):
        sheet, pick = self.sheet, self.random.choice
        self.goals += 1
        self.standing += 1
        is_plan = pick((True, False))
        if is_plan:
            self.server.script(say("1. Work."))
            sheet.ok(f"%plan task {self.goals}")
        cell = sheet.add(
            "%go --yes"
            if is_plan
            else f"%%goal --yes --turns 1\nGoal {self.goals}\nassert done_{self.goals}"
        )
        used = False  # whether a cell of the user's ran since the work began
        for _ in range(pick((0, 1, 2))):
            out_of_turns = not is_plan and pick((True, False))
            self.script(say("Hm.") if out_of_turns else fail(400))
            cell.fails()
            if self.labextension and pick((True, False)):
                self.user_cell()
                used = True
                word = "retry" if out_of_turns else "resume"
                cell = sheet.add("%go --yes" if is_plan else f"%goal {word} --yes")
            elif cell.source.startswith("%%goal"):
                cell.edit("\nGoal", "\nGoal more")
            elif cell.source.startswith("# goalplan: goal"):
                cell.edit("\n# Goal", "\n# Goal more")
            elif cell.source.startswith(("%goal", "# goalplan: re")):
                cell = sheet.add(f"%goal {'retry' if out_of_turns else 'resume'} --yes")
        self.script(code(f"done_{self.goals} = True"), say("Done."))
        cell.ok()
        if self.random.random() < 0.35:
            if pick((True, False)):
                self.user_cell()
                used = True
            self.undo_has_excuse |= used or not self.labextension
            self.warned |= "still keeps that code" in sheet.ok("%goalplan undo --yes").text
            self.standing -= 1
            if self.standing and pick((True, False)):  # and the work before it
                self.standing, self.undo_has_excuse = self.standing - 1, True
                self.warned |= "still keeps that code" in sheet.ok("%goalplan undo --yes").text

    def play(self):
        self.sheet.ok(START)
        for _ in range(4):
            self.random.choice((self.user_cell, self.work, self.work))()
        return self.sheet.kernel.value(VALUES)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 200))]
)
def test_the_export_and_the_kept_cells_give_the_kernels_values(
    new_sheet, server, tmp_path, monkeypatch, seed
):
    monkeypatch.chdir(tmp_path)  # an export is run in its own folder
    sheet = new_sheet(labextension=seed % 4 != 0)
    sitting = Sitting(sheet, server, seed, labextension=seed % 4 != 0)
    live, kernel = sitting.play(), sheet.kernel
    assert not server.agent
    kernel.ok("%goalplan export out.ipynb")
    requests = len(server.seen)

    exported = nbformat.read(tmp_path / "out.ipynb", 4).cells
    flags = [cell.source for cell in exported if FLAG in cell.source]
    assert all(any(statement in flag for statement in sitting.torn) for flag in flags)
    assert flags or in_plain_python(c.source for c in exported if c.cell_type == "code") == live

    sources = [cell.source for cell in sheet.cells]
    is_flagged = sitting.warned or FLAG in "".join(sources)
    assert sitting.torn or sitting.undo_has_excuse or not is_flagged
    rerun = run_all(sheet, sitting, sources)
    assert rerun == live or is_flagged
    # A warning excuses a difference from the first run, and none between the ways to run again.
    formatted = after_jupytext(after_ruff(after_black(sources)))
    assert run_all(sheet, sitting, formatted) == rerun
    plain = [source for source in formatted if not source.startswith("%")]
    # Where undo could not write to its cell, it said to delete the code, and plain Python runs it.
    assert in_plain_python(plain, errors=len(sitting.failed_cells)) == rerun or sitting.warned
    assert len(server.seen) == requests


def run_all(sheet, sitting, sources):
    sheet.restart()
    for cell, source in zip(sheet.cells, sources, strict=True):
        cell.source = source
        assert cell.run().last.status == ("error" if cell in sitting.failed_cells else "ok"), (
            cell.text
        )
    return sheet.kernel.value(VALUES)


def in_plain_python(sources, errors=0):
    """`errors` is how many of the user's own cells failed."""
    namespace, raised = {}, []
    for source in sources:
        try:
            exec(source, namespace)
        except Exception as error:
            raised.append(error)
    assert len(raised) == errors, raised
    return eval(VALUES, namespace)

"""A notebook in a front end: cells with ids, whose text the kernel may rewrite."""

import uuid

import nbformat

from goalplan_magics.keep.cell import read_work_cell
from support.kernel import RESET_NAMESPACE

# As good as a new kernel for our purposes, and a hundred times quicker.
_FORGET_ALL = f"""\
%unload_ext goalplan_magics
__import__("sys").modules["goalplan_magics.app.session"]._sessions.clear()
[c.config.pop("GoalPlan", None) for c in get_ipython().configurables]
{RESET_NAMESPACE}
%load_ext goalplan_magics
get_ipython().meta.goalplan_cells.before_load.clear()
__import__("goalplan_magics").current_goal()"""


class SheetCell:
    def __init__(self, sheet, source):
        self.sheet, self.source, self.id = sheet, source, str(uuid.uuid4())
        self.last = None

    def start(self):
        sheet = self.sheet
        self.last = sheet.kernel.start(self.source, live=sheet.live, cell_id=self.id)
        return self

    def finish(self):
        self.sheet.kernel.finish(self.last)
        if self.last.status == "ok" and self.last.rewritten:  # JupyterLab's rule
            self.source = self.last.rewritten
        self.sheet.settle()
        return self

    def run(self):
        return self.start().finish()

    def ok(self):
        assert self.run().last.status == "ok", self.text
        return self

    def fails(self):
        assert self.run().last.status == "error", self.text
        return self

    def edit(self, old, new):
        assert old in self.source
        self.source = self.source.replace(old, new, 1)
        return self

    def delete_kept_part(self):
        self.source = read_work_cell(self.source).as_typed
        return self

    @property
    def text(self):
        return self.last.text + self.last.error

    @property
    def code(self):
        """The lines of its kept part that run."""
        part = (cell := read_work_cell(self.source)) and cell.part
        pieces = [piece.code for piece in (part.pieces if part else ()) if piece.code]
        code = "\n".join([*pieces, *(part.checks if part and cell.magic != "%%goal" else ())])
        return [line for line in code.splitlines() if not line.startswith("#")]


class Sheet:
    """With `labextension` it answers writes as ours does. The real one has browser tests."""

    def __init__(self, kernel, *, labextension=False):
        self.kernel, self.cells, self.live = kernel, [], True
        self._comm = None
        kernel.labextension = self._answer if labextension else None

    def add(self, source):
        self.cells.append(SheetCell(self, source))
        return self.cells[-1]

    def ok(self, source):
        return self.add(source).ok()

    def fails(self, source):
        return self.add(source).fails()

    def settle(self):
        self.kernel.value("None")
        self.kernel.value("None")  # what the first one caused has now been answered too

    def press(self, *buttons):
        for button in buttons:
            self.kernel.press(button)
        self.settle()

    def restart(self):
        assert self.kernel.value(f"get_ipython().run_cell({_FORGET_ALL!r}, silent=True).success")

    def restart_and_run_all(self):
        self.restart()
        for cell in self.cells:
            cell.ok()

    def save(self, path):
        cells = [nbformat.v4.new_code_cell(cell.source, id=cell.id) for cell in self.cells]
        kernel = {"name": "python3", "display_name": "Python", "language": "python"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)

    def _answer(self, comm, data):
        if comm != self._comm:
            self._comm = comm
            self.kernel.send(comm, {"kind": "status", "writes": True})
        if data["kind"] == "read":
            cells = [{"id": c.id, "cell_type": "code", "source": c.source} for c in self.cells]
            answer = {"kind": "cells", "request": data["request"], "cells": cells, "writes": True}
            self.kernel.send(comm, answer)
        if data["kind"] == "write":
            cell = next((cell for cell in self.cells if cell.id == data["cell"]), None)
            if ok := bool(cell and cell.source in (*data["was"], data["text"])):
                cell.source = data["text"]
            self.kernel.send(comm, data | {"kind": "written", "ok": ok, "writes": True})

"""A notebook that is saved to a file, in kernels that die, with a user who reads its cards."""

from support.forked_kernel import ForkedKernel
from support.kernel import Cell
from support.sheet import Sheet, SheetCell

LOAD = "%load_ext goalplan_magics"


class OpenNotebook(Sheet):
    """Unlike `Sheet.ok`, `run` and `click` also return when the run waits for the user."""

    def __init__(self, template, folder, env, *, labextension):
        self._path, self._has_labextension = folder / "book.ipynb", labextension
        env = env | {"GOALPLAN_HOME": str(folder / "home"), "JPY_SESSION_NAME": str(self._path)}
        self.journals = folder / "home" / "journals"
        self._new_kernel = lambda kernel_id: ForkedKernel(template, folder, env, kernel_id)
        super().__init__(self._new_kernel(None), labextension=labextension)
        self.is_model_silent = lambda: False
        self.is_waiting = False
        self.running = None  # the cell, unless a button began the run
        self._to_run = []  # cells that the labextension has inserted
        self._idle = None
        self.save(self._path)
        self.ok(LOAD)

    def run(self, cell):
        self.running = cell.start()
        self.wait()
        return cell

    def new(self, source):
        return self.run(self.add(source))

    def click(self, button):
        if button == "Deny":  # or `wait` would find the Allow beside it
            self.kernel.widgets[self.kernel.widget("Allow")] = {}
        self.kernel.press(button)
        self.wait()

    def type(self, words):
        self.kernel.set(self.kernel.text_box(), value=words)

    def wait(self):
        """Until the kernel is idle, or waits for Allow or for a silent model."""
        kernel = self.kernel
        if self._idle is None:
            self._idle = Cell(kernel.client.execute("", silent=True, stop_on_error=False))
            kernel._cells[self._idle.id] = self._idle
        kernel.until(lambda: self._idle.status or kernel.offers("Allow") or self.is_model_silent())
        self.is_waiting = not self._idle.status
        if self.is_waiting:
            return
        running, self.running, self._idle = self.running, None, None
        running.finish() if running else self.settle()
        if self._to_run:
            self.run(self._to_run.pop())

    def stop(self):
        self.kernel.interrupt()
        self.kernel.until(lambda: self._idle.status)
        self.wait()

    def restart(self, *, shut_down=False):
        """Kills the kernel. After a shutdown, the next one has another id."""
        self.save(self._path)
        self.kernel.kill()
        self.kernel = self._new_kernel(None if shut_down else self.kernel.id)
        self.kernel.labextension = self._answer if self._has_labextension else None
        self.is_waiting, self.running, self._idle = False, None, None

    def _answer(self, comm, data):
        super()._answer(comm, data)
        if data["kind"] == "run":
            below = [n for n, cell in enumerate(self.cells) if cell.id in data["below"]]
            self._to_run.append(cell := SheetCell(self, data["source"]))
            self.cells.insert(max(below, default=len(self.cells)) + 1, cell)

"""Running a whole notebook with no page, for `goalplan run` and `goalplan check`.

nbclient runs it, and this module plays the front end that writes kept cells.
"""

import asyncio
import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import zmq
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

from ..core.errors import GoalPlanError
from ..core.text import one_line, without_colours
from ..keep.export import read_notebook
from ..keep.saving import require_writable, save

Kind = Literal["failed check", "out of date", "error"]
Progress = Callable[[int, int, str], None]  # takes a cell's number, their count and a line about it

_STATE = "application/vnd.jupyter.widget-state+json"
_STRING = re.compile(r'"(?:IPY_MODEL_|anywidget:)?([\w-]+)"')


@dataclass(frozen=True)
class Problem:
    cell: int  # from 1. 0 for the whole notebook
    kind: Kind
    message: str
    checks: list[str] = field(default_factory=list)


def run_notebook(
    source: Path, target: Path, flags: Sequence[str], kernel: str, progress: Progress
) -> tuple[list[Problem], list[int]]:
    """Run a notebook and save it. Return its problems, and the numbers of the rewritten cells."""
    notebook = read_notebook(source)
    require_writable(target)  # before any request is paid for
    before = [cell.source for cell in notebook.cells]
    problems = _Execution(notebook, source.parent, flags, kernel, progress).run()
    save(notebook, target, overwrite=True, made_from=source)
    return problems, [n for n, old in enumerate(before, 1) if notebook.cells[n - 1].source != old]


def check_notebook(source: Path, kernel: str, progress: Progress) -> list[Problem]:
    """Run a notebook with no model, and return its problems. Nothing is saved."""
    try:
        notebook = read_notebook(source)
        return _Execution(notebook, source.parent, (), kernel, progress, only_checks=True).run()
    except GoalPlanError as error:
        return [Problem(0, "error", str(error))]


@dataclass
class _Execution:
    """One run of a notebook in a new kernel. It changes the notebook in place."""

    notebook: Any
    folder: Path
    flags: Sequence[str]  # every kept cell and magic runs as if its line had these
    kernel: str
    progress: Progress
    only_checks: bool = False  # no model is asked, and a failed check does not end the run
    problems: list[Problem] = field(default_factory=list)
    _number = 0
    _must_end = False

    def run(self) -> list[Problem]:
        for cell in self._cells_to_run:
            cell.outputs, cell.execution_count = [], None
        client = _Client(
            self.notebook,
            kernel_name=self._kernel_name(),
            allow_errors=True,
            record_timing=False,
            resources={"metadata": {"path": str(self.folder)}},
            on_cell_executed=self._after,
        )
        client.on_text = self._say
        asyncio.run(self._run(client))  # not `execute`, which takes Ctrl+C for a dead kernel
        client.save_widgets()
        return self.problems

    def _say(self, text: str) -> None:
        self.progress(self._number, len(self.notebook.cells), text)

    @property
    def _cells_to_run(self) -> list[Any]:
        code = (cell for cell in self.notebook.cells if cell.cell_type == "code")
        return [cell for cell in code if "skip-execution" not in cell.metadata.get("tags", ())]

    async def _run(self, client: Any) -> None:
        manager = client.km = client.create_kernel_manager()
        try:
            await self._start(client)
            for index, cell in enumerate(self.notebook.cells):
                self._number = index + 1
                self._say(cell.source)
                client.kc.session.metadata = {
                    "cellId": cell.get("id") or f"cell-{self._number}",
                    "goalplan_flags": " ".join(["report", *self.flags]),
                }
                await client.async_execute_cell(cell, index)
                if self._must_end:
                    break
        except DeadKernelError:
            self.problems.append(Problem(self._number, "error", "The kernel died."))
        finally:
            task = asyncio.current_task()
            is_interrupted = bool(task and task.cancelling())
            if client.kc:
                client.kc.stop_channels()
            if manager.has_kernel:
                await manager.shutdown_kernel(now=is_interrupted)
            if is_interrupted:
                raise asyncio.CancelledError

    async def _start(self, client: Any) -> None:
        env = {name: value for name, value in os.environ.items() if not name.startswith("JPY_")}
        if self.only_checks:
            env["GOALPLAN_CHECKING"] = "1"
            is_loaded = any("load_ext goalplan_magics" in c.source for c in self._cells_to_run)
            if client.km.ipykernel and not is_loaded:
                client.extra_arguments = ["--ext=goalplan_magics"]
        with tempfile.TemporaryFile("w+", errors="replace") as printed:
            try:
                await client.async_start_new_kernel(env=env, stdout=printed, stderr=printed)
                await client.async_start_new_kernel_client()
            except (RuntimeError, OSError) as error:
                printed.seek(0)
                said = f"{error}\n{printed.read()[-600:]}".strip()
                raise GoalPlanError(
                    f"The kernel {client.kernel_name} did not start: {said}"
                ) from None

    def _kernel_name(self) -> str:
        name = self.kernel or self.notebook.metadata.get("kernelspec", {}).get("name") or "python3"
        try:
            KernelSpecManager().get_kernel_spec(name)
        except NoSuchKernel:
            known = ", ".join(KernelSpecManager().find_kernel_specs())
            raise GoalPlanError(f"There is no kernel {name}. --kernel takes: {known}") from None
        return str(name)

    def _after(self, cell: Any, execute_reply: Any, **_: Any) -> None:
        """Read a cell's reply: take its new text, and note any problem."""
        reply, report = execute_reply["content"], {}
        for payload in reply.get("payload", ()):
            if payload["source"] == "goalplan":
                report = payload
            elif payload.get("replace") and reply["status"] == "ok":
                cell.source = payload["text"]
        if report.get("isOutOfDate"):
            words = "The results have changed since its answer was written, or its goal was judged."
            self.problems.append(Problem(self._number, "out of date", words))
        # The second is a cell that ran, and only failed to display its last value.
        is_expected = "raises-exception" in cell.metadata.get("tags", ())
        if reply["status"] == "ok" or reply.get("ename") == "NoneType" or is_expected:
            return
        name, message = reply.get("ename", ""), without_colours(reply.get("evalue", ""))
        if name != "GoalPlanError" and not message.startswith(name):
            message = f"{name}: {one_line(message, 600)}".removesuffix(": ")
        is_check = report.get("unmet") or name == "AssertionError"
        kind: Kind = "failed check" if is_check else "error"
        self.problems.append(Problem(self._number, kind, message, report.get("unmet", [])))
        # Later cells would fail for the same cause, unless only a check has failed.
        self._must_end = not (self.only_checks and report.get("ranThrough"))


class _Client(NotebookClient):
    """nbclient's client, made to take any message and to keep the widgets of skipped cells."""

    on_text: Callable[[str], None]  # gets the text of each display

    def process_message(self, msg: Any, cell: Any, cell_index: int) -> Any:
        content = msg["content"]
        if msg["msg_type"].startswith("comm"):
            # nbclient reads every comm as a widget's, though another may send any JSON at all.
            is_new_widget = content.get("target_name") == "jupyter.widget"
            if not (is_new_widget or content["comm_id"] in self.widget_state):
                return None
        elif text := content.get("data", {}).get("text/plain"):
            self.on_text(str(text))
        output = super().process_message(msg, cell, cell_index)
        # For an Output widget nbclient sends on the socket where it awaits the cell's reply. A send
        # can use up the socket's one signal of that reply, and reading its events restores it.
        assert self.kc
        self.kc.shell_channel.socket.get(zmq.EVENTS)
        return output

    def save_widgets(self) -> None:
        """Store this run's widgets in the notebook, with the old ones that are still shown."""
        metadata = self.nb.metadata
        old = metadata.pop("widgets", {}).get(_STATE, {})
        self.set_widgets_metadata()
        outputs = [cell.get("outputs") for cell in self.nb.cells]
        if shown := _still_shown(old.get("state", {}), outputs):
            widgets = metadata.setdefault("widgets", {_STATE: {**old, "state": {}}})
            widgets[_STATE]["state"].update(shown | widgets[_STATE]["state"])


def _still_shown(models: dict[str, Any], outputs: list[Any]) -> dict[str, Any]:
    """Select the models that the outputs name, and all that are joined to those."""
    if not models:
        return {}

    def named_in(value: Any) -> set[str]:
        return models.keys() & _STRING.findall(json.dumps(value))

    joined = defaultdict[str, set[str]](set)
    for name, model in models.items():
        for other in named_in(model):
            joined[name].add(other)
            joined[other].add(name)  # a link names its two ends, and nothing names it
    found, new = set[str](), named_in(outputs)
    while new:
        found |= new
        new = {other for name in new for other in joined[name]} - found
    return {name: model for name, model in models.items() if name in found}

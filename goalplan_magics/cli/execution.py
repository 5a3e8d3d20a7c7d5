"""Running a notebook with nbclient, as a front end that writes kept cells."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from nbclient.exceptions import DeadKernelError

from ..core.errors import GoalPlanError
from ..core.text import one_line, without_colours
from .client import Client

Kind = Literal["failed check", "out of date", "error"]


@dataclass(frozen=True)
class Problem:
    cell: int  # from 1. 0 for the whole notebook
    kind: Kind
    message: str
    checks: list[str] = field(default_factory=list)


@dataclass
class Execution:
    notebook: Any
    folder: Path
    flags: Sequence[str]  # every kept cell and magic runs as if its line had these
    kernel: str
    progress: Callable[[int, str], None]  # takes a cell's number and a line about it
    only_checks: bool = False  # no model is asked, and a failed check does not end the run
    problems: list[Problem] = field(default_factory=list)
    _number = 0
    _must_end = False

    def run(self) -> None:
        for cell in self._cells_to_run:
            cell.outputs, cell.execution_count = [], None
        client = Client(
            self.notebook,
            kernel_name=self._kernel_name(),
            allow_errors=True,
            record_timing=False,
            resources={"metadata": {"path": str(self.folder)}},
            on_cell_executed=self._after,
        )
        client.on_text = lambda text: self.progress(self._number, text)
        asyncio.run(self._run(client))  # not `execute`, which takes Ctrl+C for a dead kernel
        client.save_widgets()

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
                self.progress(self._number, cell.source)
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
            is_interrupted = bool((task := asyncio.current_task()) and task.cancelling())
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
            client.extra_arguments = ["--ext=goalplan_magics"] * (
                client.km.ipykernel and not is_loaded
            )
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

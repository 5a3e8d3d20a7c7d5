"""Running a notebook with nbclient, as a front end that writes kept cells."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

from ..core.errors import GoalPlanError
from ..core.text import one_line, without_colours

Kind = Literal["failed check", "out of date", "error"]


@dataclass(frozen=True)
class Problem:
    cell: int  # from 1. 0 for the whole notebook
    kind: Kind
    message: str
    checks: list[str] = field(default_factory=list)


class _Ended(Exception):
    """Later cells would fail for the same cause."""


@dataclass
class Execution:
    notebook: Any
    folder: Path
    flags: Sequence[str]  # every kept cell and magic runs as if its line had these
    kernel: str
    progress: Callable[[int, str], None]  # takes a cell's number and a line about it
    only_checks: bool = False  # no model is asked, and a failed check does not end the run
    problems: list[Problem] = field(default_factory=list)

    def run(self) -> None:
        cells, name = self.notebook.cells, self._kernel_name()
        for cell in cells:
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
        client = self._client = _Client(
            self.notebook,
            kernel_name=name,
            allow_errors=True,
            record_timing=False,
            store_widget_state=False,
            resources={"metadata": {"path": str(self.folder)}},
            extra_arguments=["--log-level=ERROR"] * self._is_ipykernel(name),
        )
        client.on_cell_execute, client.on_cell_executed = self._before, self._after
        client.on_text = lambda text: self.progress(self._number, text)
        if self.only_checks and not any("load_ext goalplan_magics" in c.source for c in cells):
            client.extra_arguments += ["--ext=goalplan_magics"] * self._is_ipykernel(name)
        env = {key: value for key, value in os.environ.items() if not key.startswith("JPY_")}
        self._number = 0
        try:
            client.execute(env=env | ({"GOALPLAN_CHECKING": "1"} if self.only_checks else {}))
        except _Ended:
            pass
        except DeadKernelError:
            self.problems.append(Problem(self._number, "error", "The kernel died."))
        except (RuntimeError, OSError) as error:
            raise GoalPlanError(f"The kernel {name} did not start: {error}") from None

    def _kernel_name(self) -> str:
        name = self.kernel or self.notebook.metadata.get("kernelspec", {}).get("name") or "python3"
        try:
            KernelSpecManager().get_kernel_spec(name)
        except NoSuchKernel:
            known = ", ".join(KernelSpecManager().find_kernel_specs())
            raise GoalPlanError(f"There is no kernel {name}. --kernel takes: {known}") from None
        return str(name)

    @staticmethod
    def _is_ipykernel(name: str) -> bool:
        return "ipykernel" in " ".join(KernelSpecManager().get_kernel_spec(name).argv)

    def _before(self, cell: Any, cell_index: int) -> None:
        self._number = cell_index + 1
        self.progress(self._number, cell.source)
        flags = " ".join(["report", *self.flags])
        cell_id = cell.get("id") or f"cell-{self._number}"
        assert self._client.kc
        self._client.kc.session.metadata = {"cellId": cell_id, "goalplan_flags": flags}

    def _after(self, cell: Any, execute_reply: Any, **_: Any) -> None:
        reply, report = execute_reply["content"], {}
        for payload in reply.get("payload", ()):
            if payload["source"] == "goalplan":
                report = payload
            elif payload.get("replace") and reply["status"] == "ok":
                cell.source = payload["text"]
        if report.get("isOutOfDate"):
            words = "The results have changed since its answer was written."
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
        if not (self.only_checks and report.get("ranThrough")):
            raise _Ended


class _Client(NotebookClient):
    on_text: Callable[[str], None]

    def process_message(self, msg: Any, cell: Any, cell_index: int) -> Any:
        if text := msg["content"].get("data", {}).get("text/plain"):
            self.on_text(text)
        return super().process_message(msg, cell, cell_index)

"""Run an example notebook with no browser, print what happens, and save the executed copy.

The tour then runs a second time, from its kept parts and with no model.
"""

import argparse
import os
import re
import sys
import time
from pathlib import Path

import nbformat
from ipykernel.kernelspec import get_kernel_dict
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from goalplan_magics.keep.cell import read_work_cell

COUNT_REQUESTS = """\
import sys, goalplan_magics
requests = len(goalplan_magics.ledger().rows())
print(f"Model requests: {requests}")
assert requests == 0 and "openai" not in sys.modules"""


class PrintingClient(NotebookClient):
    """Prints each output once it has settled, and a waiting line every few seconds."""

    last_heard = 0.0

    def on_start(self, cell, **_):
        self.printed = set()
        print("\n" + "\n".join(f"In: {line}" for line in cell.source.splitlines()), flush=True)

    def process_message(self, msg, cell, cell_index):
        output = super().process_message(msg, cell, cell_index)
        self.print_outputs(cell.outputs[:-1])
        status = msg["content"].get("data", {}).get("text/plain", "")
        if is_waiting_line(status) and time.monotonic() > self.last_heard + 5:
            self.last_heard = time.monotonic()
            print(f"  ({status})", flush=True)
        return output

    def on_end(self, cell, execute_reply, **_):
        for payload in execute_reply["content"].get("payload", ()):
            if payload.get("replace"):  # a kept part. JupyterLab writes it, and nbclient does not
                cell.source = payload["text"]
        self.print_outputs(cell.outputs)
        for output in cell.outputs:  # a goal's card is redrawn as it goes
            if (text := plain(output)).startswith("Goal ("):
                print(f"\n{text}", flush=True)

    def print_outputs(self, outputs):
        for index, output in enumerate(outputs):
            text = plain(output).rstrip()
            is_settled = text and not is_waiting_line(text) and not text.startswith("Goal (")
            if is_settled and index not in self.printed:
                self.printed.add(index)
                print(text, flush=True)


def is_waiting_line(text):
    return text.endswith(" s") and "…" in text


def plain(output):
    return (
        output.get("text") or output.get("data", {}).get("text/plain") or output.get("evalue", "")
    )


def run(notebook, target):
    client = PrintingClient(notebook, record_timing=False, store_widget_state=False)
    client.on_cell_execute, client.on_cell_executed = client.on_start, client.on_end
    client.km = client.create_kernel_manager()
    # This Python, whatever kernels are registered.
    client.km.kernel_spec.argv = get_kernel_dict(extra_arguments=["--log-level=ERROR"])["argv"]
    started = time.monotonic()
    try:
        client.execute(cleanup_kc=True)
    except CellExecutionError as error:
        sys.exit(f"\nThe notebook stopped at an error: {error.evalue}")
    finally:
        nbformat.write(notebook, target)
        print(f"\nSaved {target} after {time.monotonic() - started:.0f} s.")


def run_again_with_no_model(notebook, target):
    """A request would now fail, and the last cell counts any that the kept cells made."""
    print("\n===== The same notebook, from its kept parts, with the model off =====")
    for cell in notebook.cells:
        cell.source = re.sub(r"%config GoalPlan.model = .*", "pass", cell.source)
    for name in [
        name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "GOALPLAN_"))
    ]:
        del os.environ[name]
    notebook.cells.append(nbformat.v4.new_code_cell(COUNT_REQUESTS))
    run(notebook, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "notebook", nargs="?", type=Path, default=Path(__file__).with_name("tour.ipynb")
    )
    parser.add_argument("--output", type=Path, help="where to save it (default: build/NAME.ipynb)")
    parser.add_argument(
        "--use-my-provider",
        action="store_true",
        help="use the model that you have configured, which may cost money",
    )
    options = parser.parse_args()
    os.environ["GOALPLAN_EXAMPLES_USE_PROVIDER"] = "1" if options.use_my_provider else ""
    target = options.output or Path("build", options.notebook.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(errors="replace")

    notebook = nbformat.read(options.notebook, 4)
    for cell in notebook.cells:  # so that the model is asked, whatever the saved copy keeps
        if cell.cell_type == "code" and (work := read_work_cell(cell.source)):
            cell.source = work.as_typed
    run(notebook, target)
    if options.notebook.stem == "tour":
        run_again_with_no_model(notebook, target.with_stem(f"{target.stem}-again"))


if __name__ == "__main__":
    main()

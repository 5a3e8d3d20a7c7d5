"""A real ipykernel, driven as a front end drives it."""

import ast
import json
import os
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import zmq
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.utils import run_sync

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
# Jupyter picks a kernel's TCP ports well before it binds them, and a parallel test may take one.
TRANSPORT = "tcp" if os.name == "nt" else "ipc"
_AS_JUPYTER = ("-f", "{connection_file}")
NO_HISTORY_FILE = "--HistoryManager.hist_file=:memory:"  # or each cell is written to disk
# %reset collects garbage, which takes 250 ms once pandas and the SDK are loaded. Freezing what
# survives it leaves the next collection only the objects that one test made.
RESET_NAMESPACE = '%reset -f\n__import__("gc").freeze()'


def install_kernelspec(folder, name="python3", python=sys.executable, options=_AS_JUPYTER):
    """So that tests run this Python, whatever kernels the machine has."""
    spec = Path(folder, "kernels", name)
    spec.mkdir(parents=True, exist_ok=True)
    argv = [str(python), "-m", "ipykernel_launcher", *options, "--log-level=ERROR"]
    content = {"argv": argv, "display_name": name, "language": "python"}
    (spec / "kernel.json").write_text(json.dumps(content))
    return spec.parent


def socket_path():
    """A new one, which is short enough for a Unix socket."""
    return str(Path(tempfile.gettempdir(), f"goalplan-{uuid.uuid4().hex}"))


def _receive(socket):
    """A message in Jupyter's wire format: routing frames, a delimiter, a signature, four dicts."""
    frames = socket.recv_multipart()
    start = frames.index(b"<IDS|MSG>") + 2
    parts = (json.loads(frame.decode(errors="replace")) for frame in frames[start : start + 4])
    message = dict(zip(("header", "parent_header", "metadata", "content"), parts, strict=True))
    message["header"]["date"] = datetime.fromisoformat(message["header"]["date"])
    return message | {"msg_type": message["header"]["msg_type"]}


@dataclass
class Cell:
    """A cell's outputs as a notebook would save them: redraws replace what they redraw."""

    id: str
    outputs: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    status: str = ""
    error_name: str = ""
    error: str = ""
    idle: bool = False
    rewritten: str | None = None  # the text that its reply asks the front end to put in it

    @property
    def text(self):
        parts = (o.get("text") or o["data"].get("text/plain", "") + "\n" for o in self.outputs)
        return "".join(parts)

    @property
    def html(self):
        return "".join(o.get("data", {}).get("text/html", "") for o in self.outputs)

    @property
    def widget_ids(self):
        return [
            o["data"][WIDGET_VIEW]["model_id"]
            for o in self.outputs
            if WIDGET_VIEW in o.get("data", {})
        ]


class Kernel:
    options = (*_AS_JUPYTER, NO_HISTORY_FILE)

    def __init__(self, folder, env=None, kernel_id=None, python=sys.executable):
        self.id = kernel_id or str(uuid.uuid4())
        environment = os.environ | (env or {})
        environment.pop("PYTEST_CURRENT_TEST", None)  # or ipykernel hides what programs print
        self._launch(folder, environment, python)
        # Read directly: the client runs an event loop for each message, which doubles its cost.
        channels = (self.client.iopub_channel, self.client.shell_channel, self.client.stdin_channel)
        self._sockets = [zmq.Socket.shadow(channel.socket.underlying) for channel in channels]
        self.widgets = {}  # the state of each open one, by comm id
        self.typed = []  # answers for input()
        self.prompts = []
        self.draws_widgets = True
        self.labextension = None  # a function that gets what the kernel sends it
        self._cells, self._displays = {}, {}
        self._unqueued = {}  # the requests that were sent with none ahead of them, by id

    def _launch(self, folder, environment, python):
        kernels = install_kernelspec(folder, python=python, options=self.options)
        self._manager = KernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(kernels)]),
            connection_file=str(Path(folder, f"kernel-{self.id}.json")),
            transport=TRANSPORT,
        )
        if TRANSPORT == "ipc":
            self._manager.ip = socket_path()
        self._manager.start_kernel(env=environment, cwd=str(folder))
        self.pid = self._manager.provisioner.pid
        self.client = self._manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    @property
    def requests(self):
        return len(self._cells)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def kill(self):
        """As `kill -9`: nothing in the kernel gets to tidy up."""
        self._sockets = []  # they would outlive what they shadow
        self.client.stop_channels()
        if self._manager.has_kernel:
            run_sync(self._manager.provisioner.kill)()  # a shutdown would interrupt it first
            self._manager.shutdown_kernel(now=True)

    def interrupt(self):
        self._manager.interrupt_kernel()

    def start(self, source, *, live=False, cell_id=None):
        """`live` allows input, as JupyterLab does and nbclient does not."""
        content = {"code": source, "silent": False, "allow_stdin": live, "stop_on_error": True}
        return self._execute(Cell(""), content, {"cellId": cell_id} if cell_id else {})

    def _execute(self, cell, content, metadata):
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        cell.id, cell.idle = request["header"]["msg_id"], False
        if all(other.status for other in self._cells.values()):
            self._unqueued[cell.id] = content, metadata
        self._cells[cell.id] = cell
        self.client.shell_channel.send(request)
        return cell

    def finish(self, cell):
        self.until(lambda: cell.status and cell.idle)
        return cell

    def run(self, source, *, live=False):
        return self.finish(self.start(source, live=live))

    def ok(self, source, *, live=False):
        cell = self.run(source, live=live)
        assert cell.status == "ok", cell.text + cell.error
        return cell

    def fails(self, source, *, live=False):
        cell = self.run(source, live=live)
        assert cell.status == "error", cell.text
        return cell

    def value(self, expression):
        """Evaluated outside any cell, so that asking changes nothing. `gp` is the package."""
        wrapped = f"ascii((lambda gp: ({expression}))(__import__('goalplan_magics')))"
        content = {"code": "", "silent": True, "user_expressions": {"it": wrapped}}
        cell = self.finish(self._execute(Cell(""), content | {"allow_stdin": True}, {}))
        (reply,) = (m for m in cell.messages if m["msg_type"] == "execute_reply")
        result = reply["content"]["user_expressions"]["it"]
        assert result["status"] == "ok", result
        return ast.literal_eval(ast.literal_eval(result["data"]["text/plain"]))

    def complete(self, typed):
        """Each text that Tab would turn `typed` into."""
        cell = Cell(self.client.complete(typed))
        self._cells[cell.id] = cell
        (reply,) = (m["content"] for m in self.finish(cell).messages)
        return [typed[: reply["cursor_start"]] + match for match in reply["matches"]]

    def widget(self, description):
        """The newest open widget with this description, once there is one."""

        def find():
            found = [i for i, s in self.widgets.items() if s.get("description") == description]
            return found and found[-1]

        return self.until(find)

    def text_box(self):
        return self.until(
            lambda: [
                i
                for i, s in self.widgets.items()
                if "rows" in s or s.get("_model_name") == "TextModel"
            ]
        )[-1]

    def click(self, widget_id):
        self.send(widget_id, {"method": "custom", "content": {"event": "click"}})

    def offers(self, description):
        """Whether such a widget is on screen now."""
        found = (i for i, s in self.widgets.items() if s.get("description") == description)
        return any(map(self._on_screen, found))

    def shown_widget(self, description):
        """A widget exists a moment before it is on screen, and ignores clicks until then."""
        widget_id = self.widget(description)
        self.until(lambda: self._on_screen(widget_id))
        return widget_id

    def press(self, description):
        widget_id = self.shown_widget(description)
        self.click(widget_id)
        self.widgets[widget_id] = {}

    def answer(self, source, *buttons):
        """Runs a cell and presses these in turn. Returns it, and the question above each."""
        cell, questions = self.start(source, live=True), []
        for description in buttons:
            self.shown_widget(description)
            shown = [o["data"] for o in cell.outputs if WIDGET_VIEW in o.get("data", {})]
            questions.append(shown[-1]["text/plain"])
            answers = [i for i, s in self.widgets.items() if s.get("description") in buttons]
            self.press(description)
            self.widgets |= {i: {} for i in answers}  # or one is taken for the next question's
        return self.finish(cell), questions

    def set(self, widget_id, **state):
        self.send(widget_id, {"method": "update", "state": state, "buffer_paths": []})

    def send(self, comm_id, data):
        message = self.client.session.msg("comm_msg", {"comm_id": comm_id, "data": data})
        self.client.shell_channel.send(message)

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, [c.text for c in self._cells.values()][-2:]
            self._read()
        return found

    def _on_screen(self, widget_id):
        outputs = (o.get("data", {}) for o in self._displays.values())
        shown = [data[WIDGET_VIEW]["model_id"] for data in outputs if WIDGET_VIEW in data]
        while shown:
            if (current := shown.pop()) == widget_id:
                return True
            children = self.widgets.get(current, {}).get("children", ())
            shown += [child.removeprefix("IPY_MODEL_") for child in children]
        return False

    def _read(self):
        """Takes one message, and outputs before replies. It waits only a moment for one."""
        ready, _, _ = zmq.select(self._sockets, [], [], timeout=0.01)
        if not ready:
            return
        message = _receive(min(ready, key=self._sockets.index))
        if message["msg_type"] == "input_request":
            self.prompts.append(message["content"]["prompt"])
            self.client.input(self.typed.pop(0))
        elif message["msg_type"].endswith("_reply"):
            self._take_reply(message)
        else:
            self._take(message)

    def _take_reply(self, reply):
        sent_as = reply["parent_header"]["msg_id"]
        request = self._unqueued.pop(sent_as, None)
        if request and reply["content"]["status"] == "aborted":
            # Old kernels also cancel a request that comes just after a failed cell has ended.
            self._execute(self._cells.pop(sent_as), *request)
        elif cell := self._cells.get(sent_as):
            cell.messages.append(reply)
            cell.status = reply["content"]["status"]
            for payload in reply["content"].get("payload", ()):
                cell.rewritten = payload["text"] if payload.get("replace") else None

    def _take(self, message):
        kind, content = message["msg_type"], message["content"]
        cell = self._cells.get(message["parent_header"].get("msg_id")) or Cell("")
        display_id = content.get("transient", {}).get("display_id")
        if kind == "status":
            cell.idle |= content["execution_state"] == "idle"
            return
        cell.messages.append(message)
        if kind == "update_display_data" and display_id in self._displays:
            self._displays[display_id]["data"] = content["data"]
        elif kind in ("stream", "display_data", "execute_result"):
            cell.outputs.append(dict(content))
            self._displays[display_id] = cell.outputs[-1]
        elif kind == "error":
            cell.error_name, cell.error = content["ename"], "\n".join(content["traceback"])
        elif kind == "comm_open" and content["target_name"] == "jupyter.widget":
            self.widgets[content["comm_id"]] = content["data"]["state"]
        elif kind == "comm_msg" and content["data"].get("method") == "update":
            self.widgets.get(content["comm_id"], {}).update(content["data"]["state"])
        elif kind == "comm_msg" and "goalplan" in content["data"] and self.labextension:
            self.labextension(content["comm_id"], content["data"])
        elif kind == "comm_close":
            self.widgets.pop(content["comm_id"], None)
        if WIDGET_VIEW in content.get("data", {}):
            self._report_views()

    def _report_views(self):
        """Say that each new widget is drawn, or close it, as a page with no widgets does."""
        for widget_id, state in self.widgets.items():
            if state.get("_view_count") != 0:
                continue
            state["_view_count"] = 1
            if self.draws_widgets:
                self.set(widget_id, _view_count=1)
            else:
                closing = self.client.session.msg("comm_close", {"comm_id": widget_id, "data": {}})
                self.client.shell_channel.send(closing)
